// Linked into each library of kernels: runs their threads, and reports misaligned accesses.
#include <cfenv>

#include "shim.h"
#include "support.h"

__thread emu::Dim3 threadIdx, blockIdx, blockDim, gridDim;
static __thread const char *running;

/// Backwards, since no kernel may count on the order.
template <class Body> static void for_each(emu::Dim3 &index, emu::Dim3 size, Body body) {
    for (index.z = size.z; index.z--;)
        for (index.y = size.y; index.y--;)
            for (index.x = size.x; index.x--;) body();
}

void emu::emu_run_grid(const char *name, Kernel kernel, const Launch &launch, Dim3 grid,
                       Dim3 block) {
    // A thread inherits its creator's rounding and flushing, and a GPU does not.
    fesetenv(FE_DFL_ENV);
    running = name;
    gridDim = grid;
    blockDim = block;
    for_each(blockIdx, grid, [&] { for_each(threadIdx, block, [&] { kernel(launch); }); });
}

/// Called by what -fsanitize=alignment puts in the kernels, in place of the sanitiser's library.
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void *, void *) {
    emu::die("%s makes a misaligned access, in thread %u of block %u", running, threadIdx.x,
             blockIdx.x);
}
