// Between libcuda and a library of kernels that were compiled for the host.
#pragma once

namespace emu {

struct Dim3 {
    unsigned x, y, z;
};

/// The one parameter of every kernel, as in src/cuda/kernels.cu.
struct Launch {
    void *into;
    const void *inputs[8];
    unsigned long long count;
    unsigned n_inputs;
    unsigned ranks;
};

using Kernel = void (*)(Launch);

/// Runs every thread of the grid, one after another.
extern "C" __attribute__((visibility("default"))) void emu_run_grid(const char *name, Kernel kernel,
                                                                    const Launch &launch, Dim3 grid,
                                                                    Dim3 block);

} // namespace emu
