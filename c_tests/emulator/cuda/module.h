#pragma once

#include "driver.h"
#include "kernels/program.h"

namespace emu {

struct Module {
    CUcontext context;
    const Program *program;
    /// Those that have been asked for.
    std::map<const Kernel *, CUfunction> functions = {};
};

} // namespace emu
