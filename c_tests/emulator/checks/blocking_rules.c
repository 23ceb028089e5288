/* What holds up what: stream values, the context lock, hardware queues and traps. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "rule.h"

static CUcontext context;
static CUstream stream, other;
static CUevent event;
static CUdeviceptr memory, spare;
static volatile uint32_t *word;

static void begin(void) {
    context = start_cuda(0);
    stream = new_stream();
    other = new_stream();
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    memory = on_device(NULL, 8);
    spare = on_device(NULL, 8);
    word = new_word();
}

static CUstreamBatchMemOpParams wait_for(volatile uint32_t *at, uint32_t value) {
    return (CUstreamBatchMemOpParams){
        .waitValue = {CU_STREAM_MEM_OP_WAIT_VALUE_32, (CUdeviceptr)at, {value}}};
}

static CUstreamBatchMemOpParams write_of(volatile uint32_t *at, uint32_t value) {
    return (CUstreamBatchMemOpParams){
        .writeValue = {CU_STREAM_MEM_OP_WRITE_VALUE_32, (CUdeviceptr)at, {value}}};
}

static void batches_run_in_order(void) {
    begin();
    volatile uint32_t *gate = new_word();
    *gate = UINT32_MAX;
    CUstreamBatchMemOpParams batch[256] = {write_of(word, 1), wait_for(gate, 2)};
    for (int i = 2; i < 256; i++) batch[i] = write_of(word, i);
    IS(cuStreamBatchMemOp(stream, 0, batch, 0), CUDA_ERROR_INVALID_VALUE);
    IS(cuStreamBatchMemOp(stream, 256, batch, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuStreamBatchMemOp(stream, 255, batch, 0));
    while (!*word) usleep(100);
    IS(is_stuck(stream), true);
    IS(*word, 1);
    *gate = 3;
    OK(cuStreamSynchronize(stream));
    IS(*word, 254);
    setenv("EMU_CUDA_STREAM_VALUES", "0", 1);
    IS(cuStreamBatchMemOp(stream, 1, batch, 0), CUDA_ERROR_NOT_SUPPORTED);
}

static void processes_signal_through_registered_pages(void) {
    begin();
    char path[64] = "";
    if (rank == 0) {
        int file = memfd_create("flags", 0);
        OK(ftruncate(file, 4096));
        snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    }
    share(path, sizeof path);
    uint32_t *flags =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fileno(fopen(path, "r+")), 0);
    IS(cuStreamWriteValue32(stream, (CUdeviceptr)flags, 0, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemHostRegister(flags, 4096, CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(&memory, flags, 0));
    IS(memory, flags);
    for (int turn = rank; turn < 20; turn += ranks) {
        CUstreamBatchMemOpParams batch[] = {wait_for(flags, turn), write_of(flags, turn + 1)};
        OK(cuStreamBatchMemOp(stream, 2, batch, 0));
    }
    OK(cuMemHostUnregister(flags));
    barrier();
    IS(*flags, 20);
}

static void a_waiting_stream_sleeps(void) {
    begin();
    hold(stream);
    clock_t before = clock();
    usleep(300000);
    IS(clock() - before < CLOCKS_PER_SEC / 20, true);
}

/* A call that another thread makes. */
typedef struct {
    CUresult (*call)(void);
    pthread_t thread;
    atomic_bool ready, go, ended;
    CUresult result;
} caller_t;

static void *make_call(void *argument) {
    caller_t *caller = argument;
    OK(cuCtxSetCurrent(context));
    caller->ready = true;
    while (!caller->go) usleep(100);
    caller->result = caller->call();
    caller->ended = true;
    return NULL;
}

static caller_t *prepare(CUresult (*call)(void)) {
    caller_t *caller = calloc(1, sizeof *caller);
    caller->call = call;
    OK(pthread_create(&caller->thread, NULL, make_call, caller));
    while (!caller->ready) usleep(100);
    return caller;
}

static caller_t *blocks(caller_t *caller) {
    long calls = emu_count(EMU_DRIVER_CALLS);
    caller->go = true;
    while (emu_count(EMU_DRIVER_CALLS) == calls) usleep(100);
    usleep(20000);
    IS(caller->ended, false);
    return caller;
}

static CUresult result_of(caller_t *caller) {
    caller->go = true;
    OK(pthread_join(caller->thread, NULL));
    return caller->result;
}

#define CALL(name, call) \
    static CUresult name(void) { return call; }
CALL(frees, cuMemFree(spare))
CALL(copies_to_pageable, cuMemcpyDtoHAsync(&(char){0}, memory, 1, stream))
CALL(synchronises_stream, cuStreamSynchronize(stream))
CALL(synchronises_event, cuEventSynchronize(event))
CALL(synchronises_context, cuCtxSynchronize())
CALL(copies, cuMemcpyAsync(memory, memory + 4, 4, other))
CALL(writes, cuStreamWriteValue32(other, (CUdeviceptr)word, 1, 0))
CALL(records, cuEventRecord(event, other))
CALL(queries, cuEventQuery(event))
CALL(pushes, cuCtxPushCurrent(context))
CALL(pops, cuCtxPopCurrent(NULL))
CALL(allocates, cuMemAlloc(&(CUdeviceptr){0}, 8))
CALL(describes, cuPointerGetAttribute(&(unsigned){0}, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, memory))

static void others_wait_for(CUresult (*holder)(void)) {
    begin();
    caller_t *callers[] = {prepare(holder),  prepare(copies), prepare(writes), prepare(records),
                           prepare(queries), prepare(pushes), prepare(pops),   prepare(allocates)};
    caller_t *exempt = prepare(describes);
    volatile uint32_t *gate = hold(stream);
    for (size_t i = 0; i < sizeof callers / sizeof *callers; i++) blocks(callers[i]);
    OK(result_of(exempt));
    *gate = 1;
    for (size_t i = 0; i < sizeof callers / sizeof *callers; i++) {
        CUresult result = result_of(callers[i]);
        if (callers[i]->call != queries) OK(result);
    }
}

static void a_free_holds_the_context_lock(void) { others_wait_for(frees); }
static void a_pageable_copy_holds_the_context_lock(void) { others_wait_for(copies_to_pageable); }

static void synchronising_does_not_hold_the_context_lock(void) {
    begin();
    volatile uint32_t *gate = hold(stream);
    OK(cuEventRecord(event, stream));
    caller_t *callers[] = {blocks(prepare(synchronises_stream)),
                           blocks(prepare(synchronises_event)),
                           blocks(prepare(synchronises_context))};
    OK(cuStreamWriteValue32(other, (CUdeviceptr)gate, 1, 0));
    for (int i = 0; i < 3; i++) OK(result_of(callers[i]));
}

static void release_needs_the_context_lock(void) {
    begin();
    volatile uint32_t *gate = hold(stream);
    blocks(prepare(frees));
    cuStreamWriteValue32(other, (CUdeviceptr)gate, 1, 0);
}

static void calls_are_counted_by_thread(void) {
    begin();
    volatile uint32_t *gate = hold(stream);
    OK(cuEventRecord(event, stream));
    long all = emu_count(EMU_DRIVER_CALLS), mine = emu_count(EMU_THREAD_DRIVER_CALLS);
    IS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
    *gate = 1;
    OK(result_of(prepare(synchronises_event)));
    OK(cuEventQuery(event));
    IS(emu_count(EMU_DRIVER_CALLS) - all, 4);
    IS(emu_count(EMU_THREAD_DRIVER_CALLS) - mine, 2);
    IS(emu_count(EMU_EVENT_QUERIES), 1);
}

static void a_wait_blocks_every_eighth_stream(void) {
    start_cuda(0);
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    CUstream streams[10];
    for (int i = 0; i < 10; i++) streams[i] = new_stream();
    volatile uint32_t *gate = hold(streams[0]);
    OK(cuEventRecord(event, streams[0]));
    OK(cuStreamWaitEvent(streams[1], event, 0));
    for (int i = 2; i < 10; i++) OK(cuEventRecord(event, streams[i]));
    for (int i = 2; i < 8; i++) OK(cuStreamSynchronize(streams[i]));
    IS(is_stuck(streams[8]) && is_stuck(streams[9]), true);
    *gate = 1;
    OK(cuCtxSynchronize());
}

static void linger(void *gate) {
    while (!*(volatile uint32_t *)gate) usleep(100);
}

static void a_queue_starts_its_operations_in_order(void) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    begin();
    OK(cuLaunchHostFunc(stream, linger, (void *)word));
    OK(cuEventRecord(event, other));
    OK(cuStreamSynchronize(other));
    OK(cuEventRecord(event, stream));
    OK(cuEventRecord(event, other));
    IS(is_stuck(other), true);
    *word = 1;
    OK(cuStreamSynchronize(other));
}

static volatile uint32_t *fill_queue(void) {
    setenv("EMU_CUDA_DELAY_US", "0", 1);
    begin();
    volatile uint32_t *gate = hold(other);
    for (int i = 1; i < 1024; i++) OK(records());
    return gate;
}

static void a_full_queue_blocks_its_caller(void) {
    volatile uint32_t *gate = fill_queue();
    caller_t *caller = blocks(prepare(writes));
    OK(cuStreamWriteValue32(stream, (CUdeviceptr)gate, 1, 0));
    OK(result_of(caller));
}

static void a_queue_stays_full(void) {
    fill_queue();
    writes();
}

static void a_trap_drops_all_work_of_its_context(void) {
    CUcontext unharmed = start_cuda(1);
    begin();
    CUstream trapping = new_stream();
    volatile uint32_t *gate = hold(trapping), *never = new_word();
    OK(emu_launch_trap(trapping));
    OK(cuStreamWriteValue32(trapping, (CUdeviceptr)word, 2, 0));
    CUstreamBatchMemOpParams batch[] = {wait_for(never, 1), write_of(word, 3)};
    OK(cuStreamBatchMemOp(stream, 2, batch, 0));
    OK(cuEventRecord(event, stream));
    caller_t *callers[] = {blocks(prepare(synchronises_stream)),
                           blocks(prepare(synchronises_event)), blocks(prepare(frees))};
    *gate = 1;
    for (int i = 0; i < 3; i++) IS(result_of(callers[i]), CUDA_ERROR_LAUNCH_FAILED);
    IS(*word, 0);
    IS(writes(), CUDA_ERROR_LAUNCH_FAILED);
    IS(allocates(), CUDA_ERROR_LAUNCH_FAILED);
    IS(cuEventQuery(event), CUDA_ERROR_LAUNCH_FAILED);
    OK(cuCtxPushCurrent(unharmed));
    OK(allocates());
    OK(cuDevicePrimaryCtxRelease(0));
}

const rule_t rules[] = {
    RULE(batches_run_in_order, NULL),
    RULE(processes_signal_through_registered_pages, NULL, 3),
    RULE(a_waiting_stream_sleeps, NULL),
    RULE(a_free_holds_the_context_lock, NULL),
    RULE(a_pageable_copy_holds_the_context_lock, NULL),
    RULE(synchronising_does_not_hold_the_context_lock, NULL),
    RULE(release_needs_the_context_lock, "deadlock: cuMemFree"),
    RULE(calls_are_counted_by_thread, NULL),
    RULE(a_wait_blocks_every_eighth_stream, NULL),
    RULE(a_queue_starts_its_operations_in_order, NULL),
    RULE(a_full_queue_blocks_its_caller, NULL),
    RULE(a_queue_stays_full, "deadlock: a call on a full hardware queue"),
    RULE(a_trap_drops_all_work_of_its_context, NULL),
    {0},
};
