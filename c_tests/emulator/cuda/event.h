#pragma once

#include "stream.h"

namespace emu {

/// Holds only its latest record. Waits that were queued earlier keep the mark that they saw.
struct Event {
    CUcontext context;
    bool timed;
    Mark mark = {};
    std::shared_ptr<Clock::time_point> time = {};
    /// Set if the latest record was captured, and so never runs.
    std::shared_ptr<Capture> capture = {};
};

} // namespace emu
