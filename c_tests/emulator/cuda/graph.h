// Graphs, and the captures of one stream that make them.
#pragma once

#include <thread>

#include "stream.h"

namespace emu {

struct Graph {
    CUcontext context;
    std::vector<Work> nodes = {};
    /// Of its latest launch, which the next one follows on any stream.
    Mark end = {};
};

struct Capture {
    Graph graph;
    CUstreamCaptureMode mode;
    std::thread::id thread = std::this_thread::get_id();
    bool invalidated = false, ended = false;

    void record(Work work);
    /// Refuses the current call, and invalidates the capture.
    [[noreturn]] void fail(CUresult with);
};

/// For a call that no capture of the stream allows.
void forbid_in_capture(const Stream &stream);
/// For a use of the stream: the default one would have to wait for a blocking one's captured work.
void forbid_implicit_capture(const Stream &stream);
/// For what cuThreadExchangeStreamCaptureMode's manual calls "potentially unsafe".
void forbid_unsafe_call();

} // namespace emu
