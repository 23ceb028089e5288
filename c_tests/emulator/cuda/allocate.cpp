// The calls that allocate, register and free memory.
#include <cstring>

#include "graph.h"
#include "memory.h"

namespace emu {

static std::shared_ptr<Allocation> begin_allocation(Kind kind, size_t bytes) {
    forbid_unsafe_call();
    require(bytes > 0);
    require(bytes < size_t(1) << 40, CUDA_ERROR_OUT_OF_MEMORY);
    maybe_fail(EMU_FAIL_ALLOCATION, CUDA_ERROR_OUT_OF_MEMORY);
    return std::make_shared<Allocation>(kind, bytes);
}

static CUdeviceptr finish_allocation(std::shared_ptr<Allocation> allocation) {
    // New memory is not zero. Spoiling only its start keeps a large allocation free until used.
    if (allocation->kind != Kind::Registered)
        memset(allocation->backing, poison, std::min<size_t>(allocation->size, 64 << 10));
    driver.counters[EMU_ALLOCATIONS]++;
    return enter(allocation);
}

static CUdeviceptr allocate_on_device(Kind kind, size_t bytes) {
    // The file is sparse, and no part of it is used twice: a stale IPC handle names a hole.
    static const SharedFile heap = SharedFile::create("emulated-gpu-memory", off_t(1) << 50);
    static off_t used;

    auto allocation = begin_allocation(kind, bytes);
    allocation->file = heap;
    allocation->offset = used;
    require(allocation->attach(), CUDA_ERROR_OUT_OF_MEMORY);
    used += (allocation->mapped_bytes() / label_bytes + 1) * label_bytes;
    finish_allocation(allocation);
    allocation->owner_id = allocation->id;
    memcpy(allocation->backing - label_bytes, &allocation->id, sizeof allocation->id);
    return allocation->base;
}

static CUdeviceptr allocate_on_host(Kind kind, size_t bytes) {
    auto allocation = begin_allocation(kind, bytes);
    void *memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(memory != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    allocation->backing = static_cast<char *>(memory);
    allocation->base = address(memory);
    return finish_allocation(allocation);
}

static void synchronise_and_release(std::shared_ptr<Allocation> allocation, const char *caller) {
    forbid_unsafe_call();
    synchronise_device(allocation->context, caller);
    release(allocation);
}

static std::shared_ptr<Stream> stream_of_pool(CUstream handle) {
    auto stream = stream_of(handle);
    if (stream->capture) die("memory that a graph allocates or frees is not emulated");
    return stream;
}

} // namespace emu

using namespace emu;

CUresult cuMemAlloc(CUdeviceptr *pointer, size_t bytes) {
    return call_in_context([&] {
        require(pointer);
        *pointer = allocate_on_device(Kind::Device, bytes);
    });
}

CUresult cuMemAllocManaged(CUdeviceptr *pointer, size_t bytes, unsigned flags) {
    return call_in_context([&] {
        require(pointer && (flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST));
        *pointer = allocate_on_host(Kind::Managed, bytes);
    });
}

CUresult cuMemAllocAsync(CUdeviceptr *pointer, size_t bytes, CUstream stream) {
    return call_in_context([&] {
        require(pointer);
        stream_of_pool(stream);
        *pointer = allocate_on_device(Kind::Pool, bytes);
    });
}

CUresult cuMemFree(CUdeviceptr pointer) {
    return call_in_context([&] {
        if (!pointer) return;
        auto allocation = allocation_from(pointer, {Kind::Device, Kind::Managed, Kind::Pool});
        // CUDA leaves it to the caller to know that pool memory is idle.
        if (allocation->kind == Kind::Pool) return release(allocation);
        synchronise_and_release(allocation, "cuMemFree");
    });
}

CUresult cuMemFreeAsync(CUdeviceptr pointer, CUstream stream) {
    return call_in_context([&] {
        stream_of_pool(stream)->submit(
            [allocation = allocation_from(pointer, {Kind::Device, Kind::Pool})] {
                std::lock_guard guard(driver.lock);
                release(allocation);
            });
    });
}

CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) {
    return call_in_context([&] {
        require(pointer && flags < 2 * CU_MEMHOSTALLOC_WRITECOMBINED);
        *pointer = reinterpret_cast<void *>(allocate_on_host(Kind::Pinned, bytes));
    });
}

CUresult cuMemAllocHost(void **pointer, size_t bytes) { return cuMemHostAlloc(pointer, bytes, 0); }

CUresult cuMemFreeHost(void *pointer) {
    return call_in_context([&] {
        if (!pointer) return;
        synchronise_and_release(allocation_from(address(pointer), {Kind::Pinned}), "cuMemFreeHost");
    });
}

CUresult cuMemHostRegister(void *pointer, size_t bytes, unsigned flags) {
    return call_in_context([&] {
        CUdeviceptr base = address(pointer);
        require(flags < 2 * CU_MEMHOSTREGISTER_DEVICEMAP);
        auto next = driver.allocations.lower_bound(base);
        require(!span_of(base, 0).allocation &&
                    (next == driver.allocations.end() || next->first - base >= bytes),
                CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        auto allocation = begin_allocation(Kind::Registered, bytes);
        allocation->backing = static_cast<char *>(pointer);
        allocation->base = base;
        finish_allocation(allocation);
    });
}

CUresult cuMemHostUnregister(void *pointer) {
    return call_in_context([&] {
        synchronise_and_release(allocation_from(address(pointer), {Kind::Registered},
                                                CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED),
                                "cuMemHostUnregister");
    });
}
