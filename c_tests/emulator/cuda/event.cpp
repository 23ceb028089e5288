// Events.
#include "event.h"

#include "graph.h"

using namespace emu;

/// An event that the host queries or synchronises.
static std::shared_ptr<Event> observed(CUevent handle) {
    auto event = driver.events[handle];
    usable(event->context);
    if (event->capture) event->capture->fail(CUDA_ERROR_CAPTURED_EVENT);
    forbid_unsafe_call();
    return event;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    return call_in_context([&] {
        require(event);
        if (flags > (CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING))
            die("event flags %#x are not emulated", flags);
        bool timed = !(flags & CU_EVENT_DISABLE_TIMING);
        *event = driver.events.add(std::make_shared<Event>(Event{current(), timed}));
    });
}

CUresult cuEventDestroy(CUevent event) {
    return call_in_context([&] {
        driver.events[event];
        driver.events.remove(event);
    });
}

CUresult cuEventRecord(CUevent handle, CUstream on) {
    return call([&] {
        auto stream = stream_of(on);
        auto event = driver.events[handle];
        require(event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
        auto time = std::make_shared<Clock::time_point>();
        event->mark = stream->submit([time] { *time = Clock::now(); });
        event->time = time;
        event->capture = stream->capture;
    });
}

CUresult cuEventQuery(CUevent handle) {
    return call([&] {
        require(observed(handle)->mark.reached(), CUDA_ERROR_NOT_READY);
        driver.counters[EMU_EVENT_QUERIES]++;
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    return call_in_context([&] {
        auto event = observed(handle);
        await(event->context, {event->mark});
    });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return call_in_context([&] {
        auto from = observed(start), to = observed(end);
        require(from->timed && from->time && to->timed && to->time, CUDA_ERROR_INVALID_HANDLE);
        require(from->mark.reached() && to->mark.reached(), CUDA_ERROR_NOT_READY);
        out(milliseconds) =
            std::chrono::duration<float, std::milli>(*to->time - *from->time).count();
    });
}

CUresult cuStreamWaitEvent(CUstream on, CUevent handle, unsigned flags) {
    return call_in_context([&] {
        require(flags == 0);
        auto stream = stream_of(on);
        auto event = driver.events[handle];
        if (event->capture && event->capture != stream->capture) {
            require(!event->capture->ended, CUDA_ERROR_CAPTURED_EVENT);
            die("a capture of several streams is not emulated");
        }
        if (stream->capture && event->mark.stream)
            stream->capture->fail(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        stream->submit(Work{}, event->mark);
    });
}
