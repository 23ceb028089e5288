/* Captures and graphs. */
#include <pthread.h>

#include "rule.h"

static CUcontext context;
static CUstream stream, other;
static CUevent event, outside;
static CUdeviceptr memory;
static CUgraph graph;

static void begin(void) {
    context = start_cuda(0);
    OK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    other = new_stream();
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    OK(cuEventCreate(&outside, CU_EVENT_DEFAULT));
    OK(cuEventRecord(outside, other));
    memory = on_device(NULL, 8);
}

static CUstreamCaptureStatus status(void) {
    CUstreamCaptureStatus status;
    OK(cuStreamIsCapturing(stream, &status));
    return status;
}

static void increment(void *word) { ++*(uint32_t *)word; }

static void captured_work_runs_only_at_each_launch(void) {
    begin();
    volatile uint32_t *count = new_word(), *copy = new_word(), *written = new_word();
    uint32_t pageable = 0, fetched = 0;
    IS(status(), CU_STREAM_CAPTURE_STATUS_NONE);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    IS(status(), CU_STREAM_CAPTURE_STATUS_ACTIVE);
    OK(cuLaunchHostFunc(stream, increment, (void *)count));
    OK(cuEventRecord(event, stream));
    OK(cuStreamWaitEvent(stream, event, 0));
    OK(cuMemcpyAsync((CUdeviceptr)copy, (CUdeviceptr)count, 4, stream));
    OK(cuMemcpyHtoDAsync(memory, &pageable, 4, stream));
    OK(cuMemcpyDtoHAsync(&fetched, memory, 4, stream));
    OK(cuStreamWriteValue32(stream, (CUdeviceptr)written, 7, 0));
    CUgraphExec executable = end_capture(stream);
    OK(cuCtxSynchronize());
    IS(*count + *written, 0);
    for (pageable = 1; pageable <= 3; pageable++) {
        *written = 0;
        OK(cuGraphLaunch(executable, other));
        OK(cuStreamSynchronize(other));
        IS(*copy == pageable && fetched == pageable && *written == 7, true);
    }
    volatile uint32_t *gate = hold(other);
    OK(cuGraphLaunch(executable, other));
    OK(cuGraphLaunch(executable, stream));
    OK(cuGraphExecDestroy(executable));
    IS(is_stuck(stream), true);
    *gate = 1;
    OK(cuStreamSynchronize(stream));
    IS(*copy, 5);
}

#define INVALIDATES(mode, call, error)                                             \
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_##mode));               \
    OK(cuEventRecord(event, stream));                                              \
    IS(call, CUDA_ERROR_##error);                                                  \
    IS(status(), CU_STREAM_CAPTURE_STATUS_INVALIDATED);                            \
    IS(cuEventRecord(event, stream), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);       \
    IS(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED); \
    IS(graph, NULL)

static void forbidden_calls_invalidate_a_capture(void) {
    begin();
    INVALIDATES(RELAXED, cuStreamQuery(stream), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(RELAXED, cuStreamSynchronize(stream), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(RELAXED, cuCtxSynchronize(), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(RELAXED, cuEventQuery(event), CAPTURED_EVENT);
    INVALIDATES(RELAXED, cuStreamWaitEvent(stream, outside, 0), STREAM_CAPTURE_ISOLATION);
    INVALIDATES(RELAXED, cuMemsetD8(memory, 0, 1), STREAM_CAPTURE_IMPLICIT);
    INVALIDATES(GLOBAL, cuMemAlloc(&memory, 8), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(GLOBAL, cuEventQuery(outside), STREAM_CAPTURE_UNSUPPORTED);
    INVALIDATES(THREAD_LOCAL, cuMemFree(memory), STREAM_CAPTURE_UNSUPPORTED);
    IS(cuStreamEndCapture(stream, &graph), CUDA_ERROR_ILLEGAL_STATE);
    IS(cuStreamBeginCapture(NULL, CU_STREAM_CAPTURE_MODE_GLOBAL),
       CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    OK(cuStreamSynchronize(stream));
}

static void *allocate_in_mode(void *mode) {
    OK(cuCtxSetCurrent(context));
    OK(cuThreadExchangeStreamCaptureMode(mode));
    return (void *)cuMemAlloc(&memory, 8);
}

static CUresult allocate_on_new_thread(CUstreamCaptureMode mode) {
    pthread_t thread;
    void *result;
    OK(pthread_create(&thread, NULL, allocate_in_mode, &mode));
    OK(pthread_join(thread, &result));
    return (uintptr_t)result;
}

static void modes_decide_who_may_make_unsafe_calls(void) {
    begin();
    INVALIDATES(GLOBAL, allocate_on_new_thread(CU_STREAM_CAPTURE_MODE_GLOBAL),
                STREAM_CAPTURE_UNSUPPORTED);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(allocate_on_new_thread(CU_STREAM_CAPTURE_MODE_GLOBAL));
    end_capture(stream);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(allocate_on_new_thread(CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(allocate_in_mode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED}));
    end_capture(stream);
}

static void graph_outlives_its_memory(void) {
    begin();
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD8Async(memory, 0, 8, stream));
    CUgraphExec executable = end_capture(stream);
    OK(cuMemFree(memory));
    OK(cuGraphLaunch(executable, stream));
    cuStreamSynchronize(stream);
}

const rule_t rules[] = {
    RULE(captured_work_runs_only_at_each_launch, NULL),
    RULE(forbidden_calls_invalidate_a_capture, NULL),
    RULE(modes_decide_who_may_make_unsafe_calls, NULL),
    RULE(graph_outlives_its_memory, "after its memory was freed"),
    {0},
};
