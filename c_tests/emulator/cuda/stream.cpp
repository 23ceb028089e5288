// The threads behind streams, their hardware queues, and the default stream's rules.
#include "stream.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "graph.h"
#include "library.h"

namespace emu {

bool Mark::reached() const { return !stream || stream->completed >= position; }

bool all_reached(const std::vector<Mark> &marks) {
    return std::all_of(marks.begin(), marks.end(), [](auto &mark) { return mark.reached(); });
}

/// Of the stream that this thread runs.
static thread_local CUcontext running_in;

void trap() {
    std::lock_guard guard(driver.lock);
    running_in->trapped = true;
    driver.progress.notify_all();
}

bool has_trapped() { return running_in->trapped; }

static void run_stream(std::shared_ptr<Stream> stream, unsigned seed) {
    std::minstd_rand random(seed);
    CUcontext context = running_in = stream->context;
    Queue &queue = *stream->queue;
    std::lock_guard guard(driver.lock);
    for (;;) {
        stream->wake.wait(driver.lock,
                          [&] { return stream->destroyed || !stream->pending.empty(); });
        if (stream->pending.empty()) break;
        Stream::Submitted next = std::move(stream->pending.front());
        stream->pending.pop_front();
        driver.progress.wait(driver.lock, [&] {
            return queue.started == next.place_in_queue &&
                   (context->trapped || all_reached(next.after));
        });
        if (!next.work.blocks_queue && ++queue.started < queue.submitted)
            driver.progress.notify_all();

        driver.lock.unlock();
        if (!context->trapped) dawdle(random);
        if (!context->trapped && next.work.run) next.work.run();
        driver.lock.lock();

        queue.started += next.work.blocks_queue;
        queue.completed++;
        stream->completed++;
        driver.progress.notify_all();
    }
    context->streams.erase(stream);
}

std::shared_ptr<Stream> Stream::start(CUcontext context, size_t number, bool blocking) {
    static std::mt19937 seeds(setting("EMU_SEED", 1));
    auto stream = std::make_shared<Stream>();
    stream->context = context;
    stream->queue = &context->queues[number % context->queues.size()];
    stream->blocking = blocking;
    context->streams.insert(stream);
    std::thread(run_stream, stream, seeds()).detach();
    return stream;
}

std::vector<Mark> Stream::predecessors() {
    std::vector<Mark> marks = {end()};
    if (this == context->legacy.get()) {
        for (auto &other : context->streams)
            if (other->blocking) marks.push_back(other->end());
    } else if (blocking && context->legacy) {
        marks.push_back(context->legacy->end());
    }
    return marks;
}

Mark Stream::submit(Work work, Mark after) {
    if (capture) {
        capture->record(std::move(work));
        return {};
    }
    forbid_implicit_capture(*this);
    await_room(*this);
    std::vector<Mark> marks = predecessors();
    marks.push_back(after);
    submitted++;
    if (work.sequence) marks.push_back(std::exchange(*work.sequence, end()));
    pending.push_back({std::move(work), std::move(marks), queue->submitted++});
    wake.notify_one();
    return end();
}

void Stream::destroy() {
    destroyed = true;
    capture = nullptr;
    wake.notify_one();
}

std::shared_ptr<Stream> stream_of(CUstream handle) {
    CUcontext context = current();
    if (handle == CU_STREAM_PER_THREAD) die("the per-thread default stream is not emulated");
    if (handle && handle != CU_STREAM_LEGACY) {
        auto stream = driver.streams[handle];
        usable(stream->context);
        return stream;
    }
    if (!context->legacy) context->legacy = Stream::start(context, 0, true);
    return context->legacy;
}

/// What the host waits for when it queries or synchronises the stream.
static std::vector<Mark> outstanding(Stream &stream) {
    forbid_in_capture(stream);
    forbid_implicit_capture(stream);
    forbid_unsafe_call();
    return &stream == stream.context->legacy.get() ? stream.predecessors()
                                                   : std::vector{stream.end()};
}

} // namespace emu

using namespace emu;

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return call_in_context([&] {
        require(stream && flags <= CU_STREAM_NON_BLOCKING);
        CUcontext context = current();
        *stream = driver.streams.add(
            Stream::start(context, ++context->streams_created, flags == CU_STREAM_DEFAULT));
    });
}

// A priority is only a hint.
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int) {
    return cuStreamCreate(stream, flags);
}

CUresult cuStreamDestroy(CUstream stream) {
    return call_in_context([&] {
        driver.streams[stream]->destroy();
        driver.streams.remove(stream);
    });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    return call([&] {
        bool is_default = !stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
        out(context) = is_default ? current() : usable(driver.streams[stream]->context);
    });
}

CUresult cuStreamQuery(CUstream stream) {
    return call(
        [&] { require(all_reached(outstanding(*stream_of(stream))), CUDA_ERROR_NOT_READY); });
}

CUresult cuStreamSynchronize(CUstream handle) {
    return call([&] {
        auto stream = stream_of(handle);
        await(stream->context, outstanding(*stream));
    });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data) {
    return call_in_context([&] {
        require(function);
        stream_of(stream)->submit([=] {
            in_host_function = true;
            function(data);
            in_host_function = false;
        });
    });
}

int emu_launch_trap(CUstream stream) {
    return call([&] { stream_of(stream)->submit(trap); });
}
