// The threads behind streams, the default stream's rules, and waiting.
#include "stream.h"

#include <algorithm>
#include <random>
#include <thread>

#include "memory.h"

namespace emu {

bool Mark::reached() const { return !stream || stream->completed >= position; }

static bool all_reached(const std::vector<Mark> &marks) {
    return std::all_of(marks.begin(), marks.end(), [](auto &mark) { return mark.reached(); });
}

/// Mostly nothing, and now and then long enough for the host and other streams to overtake.
static void dawdle(std::minstd_rand &random) {
    static const long longest = setting("EMU_CUDA_DELAY_US", 200);
    if (longest && random() % 4 == 0) usleep(random() % longest);
}

static void work(std::shared_ptr<Stream> stream, unsigned seed) {
    std::minstd_rand random(seed);
    std::lock_guard guard(driver.lock);
    for (;;) {
        stream->wake.wait(driver.lock, [&] { return stream->destroyed || !stream->queue.empty(); });
        if (stream->queue.empty()) break;
        Stream::Work next = std::move(stream->queue.front());
        stream->queue.pop_front();
        await(next.after);

        driver.lock.unlock();
        dawdle(random);
        if (next.run) next.run();
        driver.lock.lock();

        stream->completed++;
        driver.progress.notify_all();
    }
    stream->context->streams.erase(stream);
}

std::shared_ptr<Stream> Stream::start(CUcontext context, bool blocking) {
    static std::mt19937 seeds(setting("EMU_SEED", 1));
    auto stream = std::make_shared<Stream>();
    stream->context = context;
    stream->blocking = blocking;
    context->streams.insert(stream);
    std::thread(work, stream, seeds()).detach();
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

Mark Stream::submit(std::function<void()> run, Mark after) {
    queue.push_back({predecessors(), std::move(run)});
    queue.back().after.push_back(after);
    submitted++;
    wake.notify_one();
    return end();
}

void Stream::destroy() {
    destroyed = true;
    wake.notify_one();
}

std::shared_ptr<Stream> stream_of(CUstream handle) {
    CUcontext context = current();
    if (handle == CU_STREAM_PER_THREAD) die("the per-thread default stream is not emulated");
    if (handle && handle != CU_STREAM_LEGACY) return driver.streams[handle];
    if (!context->legacy) context->legacy = Stream::start(context, true);
    return context->legacy;
}

void await(const std::vector<Mark> &marks) {
    driver.progress.wait(driver.lock, [&] { return all_reached(marks); });
}

void await_or_die(const std::vector<Mark> &marks, const char *caller) {
    while (!all_reached(marks))
        if (driver.progress.wait_for(driver.lock, patience()) == std::cv_status::timeout &&
            !all_reached(marks))
            die("deadlock: %s waits for a stream that has not moved in %ld ms", caller,
                long(patience().count()));
}

void synchronise_device(CUcontext context, const char *caller) {
    driver.counters[EMU_DEVICE_SYNCS]++;
    std::vector<Mark> ends;
    for (auto &stream : context->streams) ends.push_back(stream->end());
    await_or_die(ends, caller);
}

static Span word_at(CUdeviceptr word) {
    require(setting("EMU_CUDA_STREAM_VALUES", 1), CUDA_ERROR_NOT_SUPPORTED);
    Span span = span_of(word, 4);
    require(word % 4 == 0 && span.allocation && span.allocation->kind != Kind::Managed);
    return span;
}

static std::atomic<uint32_t> &word_in(const Span &span, const char *user) {
    return *reinterpret_cast<std::atomic<uint32_t> *>(span.bytes(user));
}

static bool satisfies(uint32_t word, uint32_t value, unsigned condition) {
    switch (condition) {
    case CU_STREAM_WAIT_VALUE_GEQ: return int32_t(word - value) >= 0;
    case CU_STREAM_WAIT_VALUE_EQ: return word == value;
    case CU_STREAM_WAIT_VALUE_AND: return word & value;
    default: return ~(word | value);
    }
}

} // namespace emu

using namespace emu;

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return call_in_context([&] {
        require(stream && flags <= CU_STREAM_NON_BLOCKING);
        *stream = driver.streams.add(Stream::start(current(), flags == CU_STREAM_DEFAULT));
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
        out(context) = is_default ? current() : driver.streams[stream]->context;
    });
}

CUresult cuStreamQuery(CUstream handle) {
    return call([&] {
        auto stream = stream_of(handle);
        bool legacy = stream == stream->context->legacy;
        require(legacy ? all_reached(stream->predecessors()) : stream->end().reached(),
                CUDA_ERROR_NOT_READY);
    });
}

CUresult cuStreamSynchronize(CUstream handle) {
    return call([&] {
        auto stream = stream_of(handle);
        await(stream == stream->context->legacy ? stream->predecessors()
                                                : std::vector{stream->end()});
    });
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr word, uint32_t value, unsigned flags) {
    return call_in_context([&] {
        require(flags <= CU_STREAM_WAIT_VALUE_NOR);
        stream_of(stream)->submit([=, span = word_at(word)] {
            while (!satisfies(word_in(span, "cuStreamWaitValue32"), value, flags)) usleep(100);
        });
    });
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr word, uint32_t value, unsigned flags) {
    return call_in_context([&] {
        require(flags <= 1);
        stream_of(stream)->submit(
            [=, span = word_at(word)] { word_in(span, "cuStreamWriteValue32") = value; });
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
