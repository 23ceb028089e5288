// The address space: placing, finding and removing allocations.
#include "memory.h"

namespace emu {

constexpr size_t arena_bytes = size_t(32) << 30;

static CUdeviceptr arena() {
    static void *start =
        mmap(nullptr, arena_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) die("cannot reserve device addresses: %m");
    return address(start);
}

CUdeviceptr free_address(size_t size, size_t alignment) {
    auto beyond = [&](CUdeviceptr end) { return end / alignment * alignment + alignment; };
    CUdeviceptr candidate = beyond(arena());
    for (auto &[base, other] : driver.allocations) {
        if (!other->hidden()) continue;
        if (candidate + size < base) break;
        candidate = beyond(base + other->size);
    }
    require(candidate + size <= arena() + arena_bytes, CUDA_ERROR_OUT_OF_MEMORY);
    return candidate;
}

bool Allocation::attach() {
    base = free_address(size, 256); // all that CUDA promises
    char *label = file.map(offset, mapped_bytes());
    if (label) backing = label + label_bytes;
    return label;
}

bool Allocation::freed_by_owner() const {
    return *reinterpret_cast<std::atomic<uint64_t> *>(backing - label_bytes) != owner_id;
}

Mapping *Allocation::mapping_at(CUdeviceptr pointer) {
    auto next = mappings.upper_bound(pointer);
    if (next == mappings.begin()) return nullptr;
    Mapping &mapping = std::prev(next)->second;
    return pointer - mapping.base < mapping.size ? &mapping : nullptr;
}

Allocation::~Allocation() {
    if (!backing || kind == Kind::Registered) return;
    bool labelled = hidden() && kind != Kind::Reserved;
    labelled ? munmap(backing - label_bytes, mapped_bytes()) : munmap(backing, size);
}

char *Span::bytes(const char *user) const {
    if (!allocation) return start;
    if (!allocation->live) die("%s ran after its memory was freed or closed", user);
    if (allocation->kind == Kind::Imported && allocation->freed_by_owner())
        die("%s uses an IPC mapping of memory that process %d has freed", user,
            allocation->file.process);
    return start;
}

std::shared_ptr<Allocation> range_at(CUdeviceptr pointer) {
    auto next = driver.allocations.upper_bound(pointer);
    if (next == driver.allocations.begin()) return nullptr;
    auto &allocation = std::prev(next)->second;
    return pointer - allocation->base < allocation->size ? allocation : nullptr;
}

std::shared_ptr<Allocation> allocation_at(CUdeviceptr pointer) {
    auto range = range_at(pointer);
    return range && range->kind == Kind::Reserved && !range->mapping_at(pointer) ? nullptr : range;
}

std::shared_ptr<Allocation> allocation_from(CUdeviceptr base, std::set<Kind> kinds,
                                            CUresult otherwise) {
    auto allocation = allocation_at(base);
    require(allocation && allocation->base == base && kinds.count(allocation->kind), otherwise);
    return allocation;
}

Span span_of(CUdeviceptr pointer, size_t bytes) {
    auto allocation = allocation_at(pointer);
    if (!allocation) {
        require(pointer && pointer - arena() >= arena_bytes);
        return {nullptr, reinterpret_cast<char *>(pointer)};
    }
    size_t offset = pointer - allocation->base;
    require(bytes <= allocation->size - offset);
    for (CUdeviceptr at = pointer; allocation->kind == Kind::Reserved && at < pointer + bytes;) {
        Mapping *mapping = allocation->mapping_at(at);
        require(mapping && mapping->accessible);
        at = mapping->base + mapping->size;
    }
    return {allocation, allocation->backing + offset};
}

Span kernel_span(CUdeviceptr pointer, size_t bytes, const char *user) {
    try {
        Span span = span_of(pointer, bytes);
        if (!span.allocation) die("%s touches pageable host memory at %#llx", user, pointer);
        return span;
    } catch (CUresult) {
        die("%s runs outside an allocation: %zu bytes at %#llx", user, bytes, pointer);
    }
}

static long &live_count(const Allocation &allocation) {
    return driver
        .counters[allocation.kind == Kind::Imported ? EMU_LIVE_IPC_MAPPINGS : EMU_LIVE_ALLOCATIONS];
}

uint64_t new_buffer_id() {
    static uint64_t last;
    return ++last;
}

CUdeviceptr enter(std::shared_ptr<Allocation> allocation) {
    allocation->id = new_buffer_id();
    live_count(*allocation)++;
    driver.allocations[allocation->base] = allocation;
    return allocation->base;
}

void release(std::shared_ptr<Allocation> allocation) {
    if (!allocation->live.exchange(false)) die("memory at %#llx was freed twice", allocation->base);
    live_count(*allocation)--;
    driver.allocations.erase(allocation->base);
    // Gives the pages back, and wipes the label for those who still map it.
    if (allocation->kind == Kind::Device || allocation->kind == Kind::Pool)
        madvise(allocation->backing - label_bytes, allocation->mapped_bytes(), MADV_REMOVE);
}

} // namespace emu
