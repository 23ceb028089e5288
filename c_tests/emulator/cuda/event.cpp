// Events.
#include "event.h"

using namespace emu;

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
        event->time = std::make_shared<Clock::time_point>();
        event->mark = stream->submit([time = event->time] { *time = Clock::now(); });
    });
}

CUresult cuEventQuery(CUevent handle) {
    return call([&] {
        auto event = driver.events[handle];
        usable(event->context);
        require(event->mark.reached(), CUDA_ERROR_NOT_READY);
        driver.counters[EMU_EVENT_QUERIES]++;
    });
}

CUresult cuEventSynchronize(CUevent handle) {
    return call_in_context([&] {
        auto event = driver.events[handle];
        await(event->context, {event->mark});
    });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return call_in_context([&] {
        auto from = driver.events[start], to = driver.events[end];
        require(from->timed && from->time && to->timed && to->time, CUDA_ERROR_INVALID_HANDLE);
        require(from->mark.reached() && to->mark.reached(), CUDA_ERROR_NOT_READY);
        out(milliseconds) =
            std::chrono::duration<float, std::milli>(*to->time - *from->time).count();
    });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
    return call_in_context([&] {
        require(flags == 0);
        stream_of(stream)->submit(Work{}, driver.events[event]->mark);
    });
}
