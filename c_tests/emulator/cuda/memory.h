// Allocations. Device addresses lie in a range that the host can never touch; their bytes lie
// elsewhere, in a file that other processes can map.
#pragma once

#include "driver.h"

namespace emu {

enum class Kind { Device, Pool, Reserved, Imported, Managed, Pinned, Registered };

/// Device memory is backed by [label page][bytes]. A label holds the owner's buffer id until the
/// memory is freed.
constexpr size_t label_bytes = 4096;
constexpr char poison = '\xdb';

/// Physical memory that cuMemMap has put into a reserved range.
struct Mapping {
    CUdeviceptr base;
    size_t size;
    uint64_t id;
    bool accessible = false;
};

struct Allocation {
    Kind kind;
    CUcontext context;
    size_t size;
    CUdeviceptr base = 0;
    char *backing = nullptr;
    uint64_t id = 0;
    std::atomic<bool> live = true;
    // Of device memory: where the owner keeps it, and under which id.
    SharedFile file = {};
    off_t offset = 0;
    uint64_t owner_id = 0;
    int opens = 1;
    /// Of a reserved range, by base. Its backing has no label, and faults without access.
    std::map<CUdeviceptr, Mapping> mappings = {};

    Allocation(Kind kind, size_t size) : kind(kind), context(current()), size(size) {}
    ~Allocation();
    bool on_host() const { return kind == Kind::Pinned || kind == Kind::Registered; }
    bool hidden() const { return !on_host() && kind != Kind::Managed; }
    size_t mapped_bytes() const { return label_bytes + size; }
    /// Maps `file` and finds a device address. False if the file is gone.
    bool attach();
    bool freed_by_owner() const;
    Mapping *mapping_at(CUdeviceptr pointer);
};

/// Memory that queued work will use. Pageable memory has no allocation.
struct Span {
    std::shared_ptr<Allocation> allocation;
    char *start = nullptr;
    /// Aborts if the memory has gone since the work was queued.
    char *bytes(const char *user) const;
};

/// As `allocation_at`, but also finds the parts of a reserved range that are not mapped.
std::shared_ptr<Allocation> range_at(CUdeviceptr pointer);
std::shared_ptr<Allocation> allocation_at(CUdeviceptr pointer);
/// The allocation that starts exactly there and is of one of these kinds, or a refusal.
std::shared_ptr<Allocation> allocation_from(CUdeviceptr base, std::set<Kind> kinds,
                                            CUresult otherwise = CUDA_ERROR_INVALID_VALUE);
/// Refuses a range that leaves its allocation, or lies in freed device memory.
Span span_of(CUdeviceptr pointer, size_t bytes);
/// As a kernel sees it: aborts where `span_of` refuses, and on pageable memory.
Span kernel_span(CUdeviceptr pointer, size_t bytes, const char *user);

/// The lowest that fits, so that a freed address comes back at once.
CUdeviceptr free_address(size_t size, size_t alignment);
uint64_t new_buffer_id();
CUdeviceptr enter(std::shared_ptr<Allocation> allocation);
void release(std::shared_ptr<Allocation> allocation);

inline CUdeviceptr address(const void *pointer) { return reinterpret_cast<CUdeviceptr>(pointer); }

} // namespace emu
