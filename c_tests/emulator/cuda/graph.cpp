// Capturing and launching graphs, and the calls that a capture forbids.
#include "graph.h"

#include <utility>

namespace emu {

static thread_local CUstreamCaptureMode mode_of_thread = CU_STREAM_CAPTURE_MODE_GLOBAL;

void Capture::record(Work work) {
    require(!invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    graph.nodes.push_back(std::move(work));
}

void Capture::fail(CUresult with) {
    invalidated = true;
    throw with;
}

void forbid_in_capture(const Stream &stream) {
    if (stream.capture) stream.capture->fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

/// The capture that a use of this stream would join unasked, if any.
static Capture *implicit_capture(const Stream &stream) {
    if (&stream != stream.context->legacy.get()) return nullptr;
    for (auto &other : stream.context->streams)
        if (other->blocking && other->capture) return other->capture.get();
    return nullptr;
}

void forbid_implicit_capture(const Stream &stream) {
    if (auto capture = implicit_capture(stream)) capture->fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
}

static bool forbids_unsafe_calls(const Capture &capture) {
    if (mode_of_thread == CU_STREAM_CAPTURE_MODE_RELAXED) return false;
    if (capture.thread == std::this_thread::get_id())
        return capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture.mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           mode_of_thread == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

void forbid_unsafe_call() {
    for (auto &device : driver.devices)
        for (auto &stream : device.streams)
            if (stream->capture && forbids_unsafe_calls(*stream->capture))
                forbid_in_capture(*stream);
}

} // namespace emu

using namespace emu;

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
    return call([&] {
        auto stream = stream_of(handle);
        require(unsigned(mode) <= CU_STREAM_CAPTURE_MODE_RELAXED);
        require(stream != stream->context->legacy, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        require(!stream->capture, CUDA_ERROR_ILLEGAL_STATE);
        stream->capture = std::make_shared<Capture>(Capture{{stream->context}, mode});
    });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph *graph) {
    return call([&] {
        auto stream = stream_of(handle);
        out(graph) = nullptr;
        require(stream->capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
        auto capture = std::exchange(stream->capture, nullptr);
        capture->ended = true;
        require(capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                    capture->thread == std::this_thread::get_id(),
                CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        *graph = driver.graphs.add(std::make_shared<Graph>(std::move(capture->graph)));
    });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus *status) {
    return call([&] {
        auto stream = stream_of(handle);
        require(!implicit_capture(*stream), CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        out(status) = !stream->capture               ? CU_STREAM_CAPTURE_STATUS_NONE
                      : stream->capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    });
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    return call([&] {
        require(unsigned(out(mode)) <= CU_STREAM_CAPTURE_MODE_RELAXED);
        std::swap(*mode, mode_of_thread);
    });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    return call_in_context([&] {
        require(executable && graph);
        if (flags) die("graph instantiation flags %#llx are not emulated", flags);
        *executable = driver.executables.add(std::make_shared<Graph>(*driver.graphs[graph]));
    });
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream on) {
    return call([&] {
        auto stream = stream_of(on);
        auto graph = driver.executables[executable];
        if (graph->context != stream->context) die("a graph on another device is not emulated");
        forbid_in_capture(*stream);
        for (auto &node : graph->nodes) graph->end = stream->submit(node, graph->end);
    });
}

CUresult cuGraphDestroy(CUgraph graph) {
    return call([&] {
        usable(driver.graphs[graph]->context);
        driver.graphs.remove(graph);
    });
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
    return call([&] {
        usable(driver.executables[executable]->context);
        driver.executables.remove(executable);
    });
}
