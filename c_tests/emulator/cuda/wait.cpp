// The ways in which a call blocks: for the device, for the context lock, and on a full queue.
#include "stream.h"

namespace emu {

static void refuse_if_trapped(CUcontext context) {
    require(!context->trapped, CUDA_ERROR_LAUNCH_FAILED);
}

// Needs no deadline, as the holder has one.
CUcontext await_unlocked(CUcontext context) {
    driver.progress.wait(driver.lock, [&] { return !context->locked; });
    return context;
}

CUcontext usable(CUcontext context) {
    refuse_if_trapped(await_unlocked(context));
    return context;
}

void await(CUcontext context, const std::vector<Mark> &marks) {
    driver.progress.wait(driver.lock, [&] { return all_reached(marks); });
    refuse_if_trapped(context);
}

template <class Condition> static void await_condition(Condition met, const char *caller) {
    while (!met())
        if (driver.progress.wait_for(driver.lock, patience()) == std::cv_status::timeout && !met())
            die("deadlock: %s waits for a stream that has not moved in %ld ms", caller,
                long(patience().count()));
}

static void await_marks(CUcontext context, const std::vector<Mark> &marks, const char *caller,
                        Lock lock) {
    auto reached = [&] { return all_reached(marks); };
    if (lock == Lock::Dropped || reached()) return await_condition(reached, caller);
    await_unlocked(context)->locked = true;
    await_condition(reached, caller);
    context->locked = false;
    driver.progress.notify_all();
}

void await_or_die(CUcontext context, const std::vector<Mark> &marks, const char *caller,
                  Lock lock) {
    await_marks(context, marks, caller, lock);
    refuse_if_trapped(context);
}

void await_room(const Stream &stream) {
    static const uint64_t capacity = setting("EMU_CUDA_QUEUE_DEPTH", 1024);
    const Queue &queue = *stream.queue;
    await_condition([&] { return queue.submitted - queue.completed < capacity; },
                    "a call on a full hardware queue");
    refuse_if_trapped(stream.context);
}

void drain(CUcontext context, const char *caller, Lock lock) {
    driver.counters[EMU_DEVICE_SYNCS]++;
    std::vector<Mark> ends;
    for (auto &stream : context->streams) ends.push_back(stream->end());
    await_marks(context, ends, caller, lock);
}

void synchronise_device(CUcontext context, const char *caller, Lock lock) {
    drain(context, caller, lock);
    refuse_if_trapped(context);
}

} // namespace emu
