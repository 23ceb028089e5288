/* Streams and events. */
#include "rule.h"

static CUstream stream;
static CUevent event;

static void begin(void) {
    start_cuda(0);
    stream = new_stream();
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
}

static void work_runs_later_and_in_order(void) {
    begin();
    volatile char *seen;
    OK(cuMemAllocHost((void **)&seen, 1));
    *seen = 0;
    char pageable = 7;
    CUdeviceptr memory = on_device(NULL, 1);
    volatile uint32_t *gate = hold(stream);
    OK(cuMemcpyHtoDAsync(memory, &pageable, 1, stream));
    pageable = 8;
    OK(cuMemcpyDtoHAsync((void *)seen, memory, 1, stream));
    IS(is_stuck(stream), true);
    IS(*seen, 0);
    *gate = 1;
    OK(cuStreamSynchronize(stream));
    IS(*seen, 7);
    IS(emu_count(EMU_PAGEABLE_ASYNC_COPIES), 1);
    IS(emu_count(EMU_DEVICE_SYNCS), 0);
}

static void only_blocking_streams_wait_for_the_default(void) {
    begin();
    CUstream blocking;
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    for (int turn = 0; turn < 2; turn++) {
        CUstream held = turn ? blocking : NULL, behind = turn ? NULL : blocking;
        volatile uint32_t *gate = hold(held);
        OK(cuEventRecord(event, stream));
        OK(cuEventSynchronize(event));
        OK(cuEventRecord(event, behind));
        IS(is_stuck(behind), true);
        IS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
        *gate = 1;
        OK(cuEventSynchronize(event));
    }
}

static void a_wait_sees_only_earlier_records(void) {
    begin();
    CUstream waiter = new_stream();
    CUevent end;
    float milliseconds;
    OK(cuEventCreate(&end, CU_EVENT_DEFAULT));
    volatile uint32_t *gate = hold(stream);
    OK(cuStreamWaitEvent(waiter, end, 0));
    OK(cuEventRecord(end, stream));
    OK(cuEventRecord(event, waiter));
    OK(cuStreamSynchronize(waiter));
    OK(cuStreamWaitEvent(waiter, end, 0));
    IS(is_stuck(waiter), true);
    IS(cuEventElapsedTime(&milliseconds, event, end), CUDA_ERROR_NOT_READY);
    OK(cuStreamWriteValue32(NULL, (CUdeviceptr)gate, 1, 0));
    OK(cuStreamSynchronize(waiter));
    OK(cuEventElapsedTime(&milliseconds, event, end));
    IS(milliseconds > 0, true);
}

static void value_waits_refuse_managed_and_pageable_memory(void) {
    begin();
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    IS(cuStreamWaitValue32(stream, managed, 0, 0), CUDA_ERROR_INVALID_VALUE);
    IS(cuStreamWaitValue32(stream, (CUdeviceptr)&managed, 0, 0), CUDA_ERROR_INVALID_VALUE);
}

static void call_cuda(void *result) { *(CUresult *)result = cuEventQuery(event); }

static void host_functions_may_not_call_cuda(void) {
    begin();
    CUresult result = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(stream, call_cuda, &result));
    OK(cuCtxSynchronize());
    IS(result, CUDA_ERROR_NOT_PERMITTED);
    IS(emu_count(EMU_DEVICE_SYNCS), 1);
}

static void destroyed_stream_is_used(void) {
    begin();
    OK(cuStreamDestroy(stream));
    IS(emu_count(EMU_LIVE_STREAMS), 0);
    cuStreamQuery(stream);
}

static void destroyed_event_is_used(void) {
    begin();
    OK(cuEventDestroy(event));
    IS(emu_count(EMU_LIVE_EVENTS), 0);
    cuEventRecord(event, stream);
}

/* A program that makes this call while a stream waits for the host. */
#define BEHIND_A_WAIT(name, call)          \
    static void name(void) {               \
        begin();                           \
        void *word = (void *)hold(stream); \
        (void)word;                        \
        call;                              \
    }
BEHIND_A_WAIT(frees_device_memory, cuMemFree(on_device(NULL, 8)))
BEHIND_A_WAIT(frees_pinned_memory, cuMemFreeHost(word))
BEHIND_A_WAIT(synchronises, cuCtxSynchronize())
BEHIND_A_WAIT(copies_to_pageable, cuMemcpyDtoHAsync(&(char){0}, on_device(NULL, 1), 1, stream))

const rule_t rules[] = {
    RULE(work_runs_later_and_in_order, NULL),
    RULE(only_blocking_streams_wait_for_the_default, NULL),
    RULE(a_wait_sees_only_earlier_records, NULL),
    RULE(value_waits_refuse_managed_and_pageable_memory, NULL),
    RULE(host_functions_may_not_call_cuda, NULL),
    RULE(destroyed_stream_is_used, "a stream that was destroyed"),
    RULE(destroyed_event_is_used, "an event that was destroyed"),
    RULE(frees_device_memory, "deadlock: cuMemFree waits"),
    RULE(frees_pinned_memory, "deadlock: cuMemFreeHost"),
    RULE(synchronises, "deadlock: cuCtxSynchronize"),
    RULE(copies_to_pageable, "deadlock: a synchronous copy"),
    {0},
};
