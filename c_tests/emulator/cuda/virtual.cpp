// Virtual memory management: physical memory is a file, and a reserved range is an allocation into
// whose backing such files are mapped, so that a buffer can span several.
#include "memory.h"
#include "stream.h"

using namespace emu;

namespace {

constexpr size_t granule = 2 << 20;

struct Physical {
    CUcontext context;
    size_t size;
    SharedFile file;
};

auto &physicals = *new std::map<CUmemGenericAllocationHandle, Physical>;

CUcontext device_at(CUmemLocation location) {
    if (location.type != CU_MEM_LOCATION_TYPE_DEVICE)
        die("memory location type %d is not emulated", location.type);
    return device_context(location.id);
}

CUcontext device_of(const CUmemAllocationProp *properties) {
    require(out(properties).type == CU_MEM_ALLOCATION_TYPE_PINNED);
    return device_at(properties->location);
}

Physical physical_of(CUmemGenericAllocationHandle handle) {
    require(physicals.count(handle));
    return physicals[handle];
}

void require_granules(size_t bytes) { require(bytes > 0 && bytes % granule == 0); }

std::shared_ptr<Allocation> reservation_around(CUdeviceptr pointer, size_t bytes) {
    auto range = range_at(pointer);
    require_granules(bytes);
    require(range && range->kind == Kind::Reserved && pointer % granule == 0 &&
            bytes <= range->base + range->size - pointer);
    return range;
}

/// Refuses unless whole mappings fill these addresses.
std::vector<Mapping *> mappings_of(Allocation &range, CUdeviceptr pointer, size_t bytes) {
    std::vector<Mapping *> found;
    for (CUdeviceptr at = pointer; at != pointer + bytes; at += found.back()->size) {
        require(range.mappings.count(at));
        found.push_back(&range.mappings[at]);
    }
    return found;
}

char *backing_at(const Allocation &range, CUdeviceptr pointer) {
    return range.backing + (pointer - range.base);
}

/// Without access, and at `at` unless that is null. A file of -1 gives addresses alone.
char *map_backing(char *at, size_t bytes, int file) {
    int flags = (at ? MAP_FIXED : 0) | (file < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED);
    void *memory = mmap(at, bytes, PROT_NONE, flags, file, 0);
    require(memory != MAP_FAILED, CUDA_ERROR_OUT_OF_MEMORY);
    return static_cast<char *>(memory);
}

} // namespace

CUresult cuMemGetAllocationGranularity(size_t *bytes, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags) {
    return call([&] {
        device_of(properties);
        out(bytes) = granule;
    });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    return call_in_context([&] {
        CUcontext context = device_of(properties);
        require(handle && flags == 0);
        require_granules(bytes);
        require(bytes < size_t(1) << 40, CUDA_ERROR_OUT_OF_MEMORY);
        maybe_fail(EMU_FAIL_ALLOCATION, CUDA_ERROR_OUT_OF_MEMORY);
        auto file = SharedFile::create("emulated-gpu-memory", bytes);
        std::string spoilt(64 << 10, poison);
        if (write(file.descriptor, spoilt.data(), spoilt.size()) < 0) die("cannot fill memory: %m");
        driver.counters[EMU_ALLOCATIONS]++;
        physicals[*handle = new_buffer_id()] = {context, bytes, file};
    });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    return call_in_context([&] {
        close(physical_of(handle).file.descriptor);
        physicals.erase(handle);
    });
}

CUresult cuMemAddressReserve(CUdeviceptr *pointer, size_t bytes, size_t alignment, CUdeviceptr,
                             unsigned long long flags) {
    return call_in_context([&] {
        require(pointer && flags == 0 && (alignment & (alignment - 1)) == 0);
        require_granules(bytes);
        auto range = std::make_shared<Allocation>(Kind::Reserved, bytes);
        range->backing = map_backing(nullptr, bytes, -1);
        range->base = free_address(bytes, std::max(alignment, granule));
        *pointer = enter(range);
    });
}

CUresult cuMemAddressFree(CUdeviceptr pointer, size_t bytes) {
    return call_in_context([&] {
        auto range = reservation_around(pointer, bytes);
        require(bytes == range->size && range->mappings.empty());
        release(range);
    });
}

CUresult cuMemMap(CUdeviceptr pointer, size_t bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    return call_in_context([&] {
        auto range = reservation_around(pointer, bytes);
        Physical physical = physical_of(handle);
        require(offset == 0 && flags == 0 && bytes <= physical.size);
        for (size_t at = 0; at < bytes; at += granule) require(!range->mapping_at(pointer + at));
        if (!range->mappings.empty() && range->context != physical.context)
            die("a reserved range with the memory of several devices is not emulated");
        map_backing(backing_at(*range, pointer), bytes, physical.file.descriptor);
        range->context = physical.context;
        range->mappings[pointer] = {pointer, bytes, new_buffer_id()};
    });
}

CUresult cuMemUnmap(CUdeviceptr pointer, size_t bytes) {
    return call_in_context([&] {
        auto range = reservation_around(pointer, bytes);
        synchronise_device(range->context, "cuMemUnmap");
        for (Mapping *mapping : mappings_of(*range, pointer, bytes))
            range->mappings.erase(CUdeviceptr(mapping->base));
        map_backing(backing_at(*range, pointer), bytes, -1);
    });
}

CUresult cuMemSetAccess(CUdeviceptr pointer, size_t bytes, const CUmemAccessDesc *access,
                        size_t count) {
    return call_in_context([&] {
        auto range = reservation_around(pointer, bytes);
        auto mappings = mappings_of(*range, pointer, bytes);
        require(access && count > 0);
        bool allowed = access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        if (count > 1 || device_at(access->location) != range->context ||
            (!allowed && access->flags != CU_MEM_ACCESS_FLAGS_PROT_NONE))
            die("read-only access, and that of other devices, are not emulated");
        mprotect(backing_at(*range, pointer), bytes, allowed ? PROT_READ | PROT_WRITE : PROT_NONE);
        for (Mapping *mapping : mappings) mapping->accessible = allowed;
    });
}
