// IPC memory handles, which name a whole allocation in its owner's file.
#include <cstring>

#include "memory.h"
#include "stream.h"

using namespace emu;

namespace {

struct Handle {
    uint64_t host;
    SharedFile file;
    off_t offset;
    size_t size;
    uint64_t id;
    CUdeviceptr base;
    int64_t physical_device;
};
static_assert(sizeof(Handle) == sizeof(CUipcMemHandle));

/// Where each mapping lies in its owner's address space.
std::map<uint64_t, CUdeviceptr> &owner_bases = *new std::map<uint64_t, CUdeviceptr>;

/// This context's mapping of the handle, if any. Refuses if a mapping of freed memory is in the
/// way.
std::shared_ptr<Allocation> existing_mapping(const Handle &handle) {
    for (auto &[base, mapping] : driver.allocations) {
        if (mapping->kind != Kind::Imported || mapping->file.inode != handle.file.inode) continue;
        if (mapping->context != current()) continue;
        if (mapping->owner_id == handle.id) return mapping;
        CUdeviceptr there = owner_bases[mapping->id];
        require(there + mapping->size <= handle.base || handle.base + handle.size <= there,
                CUDA_ERROR_ALREADY_MAPPED);
    }
    return nullptr;
}

} // namespace

CUresult cuIpcGetMemHandle(CUipcMemHandle *result, CUdeviceptr pointer) {
    return call_in_context([&] {
        require(setting("EMU_CUDA_IPC", 1), CUDA_ERROR_NOT_SUPPORTED);
        auto memory = allocation_at(pointer);
        require(memory && memory->kind == Kind::Device);
        Handle handle = {host_id(),  memory->file, memory->offset,           memory->size,
                         memory->id, memory->base, memory->context->physical};
        memcpy(&out(result), &handle, sizeof handle);
    });
}

CUresult cuIpcOpenMemHandle(CUdeviceptr *pointer, CUipcMemHandle bytes, unsigned flags) {
    return call_in_context([&] {
        Handle handle;
        memcpy(&handle, &bytes, sizeof handle);
        require(setting("EMU_CUDA_IPC", 1), CUDA_ERROR_NOT_SUPPORTED);
        require(pointer && flags <= CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
        require(handle.host == host_id(), CUDA_ERROR_INVALID_HANDLE);
        require(handle.file.process != getpid(), CUDA_ERROR_INVALID_CONTEXT);
        require(flags || handle.physical_device == current()->physical);
        maybe_fail(EMU_FAIL_IPC_OPEN, CUDA_ERROR_OUT_OF_MEMORY);

        auto mapping = existing_mapping(handle);
        if (mapping) {
            require(!mapping->freed_by_owner(), CUDA_ERROR_INVALID_HANDLE);
            mapping->opens++;
        } else {
            mapping = std::make_shared<Allocation>(Kind::Imported, handle.size);
            mapping->file = handle.file;
            mapping->offset = handle.offset;
            mapping->owner_id = handle.id;
            require(mapping->attach() && !mapping->freed_by_owner(), CUDA_ERROR_INVALID_HANDLE);
            enter(mapping);
            owner_bases[mapping->id] = handle.base;
        }
        driver.counters[EMU_IPC_OPENS]++;
        *pointer = mapping->base;
    });
}

CUresult cuIpcCloseMemHandle(CUdeviceptr pointer) {
    return call_in_context([&] {
        auto mapping = allocation_from(pointer, {Kind::Imported});
        if (--mapping->opens > 0) return;
        owner_bases.erase(mapping->id);
        // CUDA may wait here, and does not promise to. Both are held against the caller.
        release(mapping);
        synchronise_device(current(), "cuIpcCloseMemHandle");
    });
}
