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

struct Capture;

struct Work {
    /// Called without the driver's lock, and not at all after a trap.
    std::function<void()> run;
    /// Whether `run` waits in the hardware queue, so that nothing behind it there can start.
    bool blocks_queue = false;
    /// The end of other work, on any stream, that this follows and then replaces.
    std::shared_ptr<Mark> sequence = {};
};

struct Stream : std::enable_shared_from_this<Stream> {
    struct Submitted {
        Work work;
        std::vector<Mark> after;
        uint64_t place_in_queue;
    };

    CUcontext context;
    Queue *queue;
    bool blocking; // whether it takes turns with the legacy default stream
    bool destroyed = false;
    uint64_t submitted = 0, completed = 0;
    std::deque<Submitted> pending;
    std::condition_variable_any wake;
    std::shared_ptr<Capture> capture;

    static std::shared_ptr<Stream> start(CUcontext context, size_t number, bool blocking);
    /// Blocks while the hardware queue is full. During a capture, only records the work.
    Mark submit(Work work, Mark after = {});
    Mark submit(std::function<void()> run) { return submit(Work{std::move(run)}); }
    /// What work submitted now would have to wait for.
    std::vector<Mark> predecessors();
    Mark end() { return {shared_from_this(), submitted}; }
    void destroy();
};

/// Also knows the default stream's handles.
std::shared_ptr<Stream> stream_of(CUstream handle);
bool all_reached(const std::vector<Mark> &marks);

/// What a call does with the context lock while it waits.
enum class Lock { Held, Dropped };

/// A wait that the program asked for, which may last as long as it likes.
void await(CUcontext context, const std::vector<Mark> &marks);
/// A wait hidden in `caller`. Aborts if no stream moves for too long.
void await_or_die(CUcontext context, const std::vector<Mark> &marks, const char *caller, Lock lock);
void await_room(const Stream &stream);
void synchronise_device(CUcontext context, const char *caller, Lock lock = Lock::Held);
/// As `synchronise_device`, but does not refuse after a trap.
void drain(CUcontext context, const char *caller, Lock lock = Lock::Held);

} // namespace emu
