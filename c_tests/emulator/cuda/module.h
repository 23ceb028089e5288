#pragma once

#include "driver.h"
#include "kernels/grid.h"

namespace emu {

struct Module {
    CUcontext context;
    /// The `.entry` names of its PTX, each with its function once that has been asked for.
    std::map<std::string, CUfunction> entries;
};

} // namespace emu
