// Between libcuda and a library of kernels that translate.py has made from PTX.
#pragma once

#include <cstddef>
#include <cstdint>

namespace emu {

struct Dim3 {
    uint32_t x, y, z;
};

/// The device addresses of one allocation, and where the host has their bytes.
struct Region {
    uint64_t base, size;
    char *bytes;
};

/// A launch, as its running thread sees it.
struct Thread {
    Dim3 tid, ntid, ctaid, nctaid;
    const char *kernel;
    const char *parameter;
    /// The allocations that the launch has touched, and that passed the checks then.
    const Region *regions = nullptr, *regions_end = nullptr;

    /// Checks an access that lies in none of `regions`, and adds its allocation to them or aborts.
    virtual char *first_touch(uint64_t address, size_t bytes) = 0;
};

enum class Exit { Return, Trap };

struct Kernel {
    const char *name;
    size_t parameter_bytes;
    Exit (*run)(Thread &);
};

struct Program {
    /// The text that was translated.
    const char *ptx;
    /// The last has no name.
    const Kernel *kernels;
};

} // namespace emu

extern "C" __attribute__((visibility("default"))) const emu::Program emu_program;
