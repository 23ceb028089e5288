// Streams: queues of work, each run by a thread of its own after small random delays.
#pragma once

#include "driver.h"

namespace emu {

/// A point in a stream. One without a stream has always been reached.
struct Mark {
    std::shared_ptr<Stream> stream;
    uint64_t position = 0;
    bool reached() const;
};

struct Stream : std::enable_shared_from_this<Stream> {
    struct Work {
        std::vector<Mark> after;
        std::function<void()> run;
    };

    CUcontext context;
    bool blocking; // whether it takes turns with the legacy default stream
    bool destroyed = false;
    uint64_t submitted = 0, completed = 0;
    std::deque<Work> queue;
    std::condition_variable_any wake;

    static std::shared_ptr<Stream> start(CUcontext context, bool blocking);
    /// `run` is called later, without the driver's lock.
    Mark submit(std::function<void()> run, Mark after = {});
    /// What work submitted now would have to wait for.
    std::vector<Mark> predecessors();
    Mark end() { return {shared_from_this(), submitted}; }
    void destroy();
};

/// Also knows the default stream's handles.
std::shared_ptr<Stream> stream_of(CUstream handle);

/// A wait that the program asked for, which may last as long as it likes.
void await(const std::vector<Mark> &marks);
/// A wait hidden in `caller`. Aborts if no stream moves for too long.
void await_or_die(const std::vector<Mark> &marks, const char *caller);
void synchronise_device(CUcontext context, const char *caller);

} // namespace emu
