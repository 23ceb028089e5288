/* Communicators and their operations. */
#include <pthread.h>

#include "nccl_api.h"
#include "rule.h"

static ncclComm_t comm;
static CUstream stream;
static CUevent event;

static ncclResult_t settle(ncclResult_t state) {
    while (state == ncclInProgress) {
        usleep(100);
        OK(ncclCommGetAsyncError(comm, &state));
    }
    return state;
}

/* Makes `comm` and `stream`. */
static ncclResult_t start_nccl(int device, bool blocking) {
    start_cuda(device);
    stream = new_stream();
    ncclUniqueId id;
    if (rank == 0) OK(ncclGetUniqueId(&id));
    share(&id, sizeof id);
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = blocking;
    return ncclCommInitRankConfig(&comm, ranks, id, rank, &config);
}

static void *buffer(const void *bytes, size_t count) { return (void *)on_device(bytes, count); }

static void fetch(void *to, const void *from, size_t bytes) {
    OK(cuMemcpyDtoHAsync(to, (CUdeviceptr)from, bytes, stream));
}

static ncclResult_t sum_ints(size_t count) {
    void *data = buffer(NULL, 4 * count);
    return ncclAllReduce(data, data, count, ncclInt32, ncclSum, comm, stream);
}

/* A block is longer than a channel. */
enum { RANKS = 3, BLOCK = 270000, ALL = RANKS * BLOCK };
static int host[ALL];

static int value(int of, int i) { return (of + 1) * (i % 1009); }

#define EXPECT(data, count, formula)          \
    fetch(host, data, (count) * sizeof(int)); \
    for (int i = 0; i < (count); i++) IS(host[i], formula)

static void operations_give_their_results(void) {
    OK(settle(start_nccl(rank, false)));
    for (int i = 0; i < ALL; i++) host[i] = value(rank, i);
    int *from = buffer(host, sizeof host), *to = buffer(NULL, sizeof host);
    int next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;

    OK(settle(ncclBroadcast(rank == 1 ? from : NULL, to, BLOCK, ncclInt32, 1, comm, stream)));
    EXPECT(to, BLOCK, value(1, i));
    OK(settle(ncclReduce(from, rank == 2 ? to : NULL, BLOCK, ncclInt32, ncclMin, 2, comm, stream)));
    EXPECT(to, BLOCK, value(rank == 2 ? 0 : 1, i));
    OK(settle(ncclAllReduce(from, to, BLOCK, ncclInt32, ncclAvg, comm, stream)));
    EXPECT(to, BLOCK, 2 * (i % 1009));
    OK(settle(ncclAllGather(from, to, BLOCK, ncclInt32, comm, stream)));
    EXPECT(to, ALL, value(i / BLOCK, i % BLOCK));
    OK(ncclGroupStart());
    OK(ncclRecv(to, BLOCK, ncclInt32, previous, comm, stream));
    OK(ncclSend(from, BLOCK, ncclInt32, next, comm, stream));
    OK(settle(ncclGroupEnd()));
    EXPECT(to, BLOCK, value(previous, i));
    OK(settle(
        ncclReduceScatter(from, from + rank * BLOCK, BLOCK, ncclInt32, ncclSum, comm, stream)));
    EXPECT(from + rank * BLOCK, BLOCK, 6 * ((rank * BLOCK + i) % 1009));

    IS(emu_nccl_count(EMU_NCCL_COLLECTIVES), 5);
    IS(emu_nccl_count(EMU_NCCL_SENDS_AND_RECEIVES), 2);
    OK(settle(ncclCommFinalize(comm)));
    OK(ncclCommDestroy(comm));
    IS(emu_nccl_count(EMU_NCCL_LIVE_COMMUNICATORS), 0);
}

static void short_floats_round_to_even(void) {
    /* Operands and their sum: 1 + 2, two ties, subnormals, an overflow, and -1 + 0. */
    static const uint16_t cases[2][3][6] = {
        {{0x3c00, 0x6800, 0x6801, 1, 0x7bff, 0xbc00},
         {0x4000, 0x3c00, 0x3c00, 0x3ff, 0x7bff, 0},
         {0x4200, 0x6800, 0x6802, 0x400, 0x7c00, 0xbc00}},
        {{0x3f80, 0x4380, 0x4381, 1, 0x7f7f, 0xbf80},
         {0x4000, 0x3f80, 0x3f80, 0x7f, 0x7f7f, 0},
         {0x4040, 0x4380, 0x4382, 0x80, 0x7f80, 0xbf80}},
    };
    OK(start_nccl(rank, true));
    for (int brain = 0; brain < 2; brain++) {
        uint16_t sums[6];
        void *data = buffer(cases[brain][rank], sizeof sums);
        OK(ncclAllReduce(data, data, 6, brain ? ncclBfloat16 : ncclFloat16, ncclSum, comm, stream));
        fetch(sums, data, sizeof sums);
        for (int i = 0; i < 6; i++) IS(sums[i], cases[brain][2][i]);
    }
}

static void calls_are_in_progress_until_polled(void) {
    OK(settle(start_nccl(0, false)));
    IS(sum_ints(1), ncclInProgress);
    long calls = emu_count(EMU_THREAD_DRIVER_CALLS);
    OK(settle(ncclInProgress));
    IS(emu_count(EMU_THREAD_DRIVER_CALLS), calls);
    setenv("EMU_NCCL_VERSION", "22203", 1);
    OK(sum_ints(1));
    unsetenv("EMU_NCCL_VERSION");
    IS(sum_ints(1), ncclInProgress);
    IS(emu_nccl_count(EMU_NCCL_DEFERRED_LAUNCHES), 2);
    IS(sum_ints(1), ncclInvalidArgument);
    IS(strstr(ncclGetLastError(comm), "before the previous operation") != NULL, true);
}

/* From rank 0 to rank 1. */
static ncclResult_t pass(void *data, size_t bytes) {
    return rank == 0 ? ncclSend(data, bytes, ncclInt8, 1, comm, stream)
                     : ncclRecv(data, bytes, ncclInt8, 0, comm, stream);
}

static bool stays_in_progress(void) {
    ncclResult_t state;
    usleep(20000);
    OK(ncclCommGetAsyncError(comm, &state));
    return state == ncclInProgress;
}

static void only_the_first_message_waits_for_its_partner(void) {
    OK(settle(start_nccl(rank, false)));
    void *data = buffer(NULL, 1);
    if (rank == 1) barrier();
    IS(pass(NULL, 0), ncclInProgress);
    if (rank == 0) {
        IS(stays_in_progress(), true);
        OK(cuStreamQuery(stream));
        barrier();
    }
    OK(settle(ncclInProgress));
    if (rank == 1) barrier();
    OK(settle(pass(data, 1)));
    if (rank == 0) barrier();
    OK(cuStreamSynchronize(stream));
}

static void abort_ends_a_connection(void) {
    OK(settle(start_nccl(rank, false)));
    if (rank == 0) IS(pass(NULL, 0), ncclInProgress);
    OK(ncclCommAbort(comm));
}

static void *free_memory(void *memory) {
    start_cuda(0);
    OK(cuMemFree((CUdeviceptr)memory));
    return NULL;
}

static pthread_t take_context_lock(void *memory) {
    pthread_t thread;
    long syncs = emu_count(EMU_DEVICE_SYNCS);
    OK(pthread_create(&thread, NULL, free_memory, memory));
    while (emu_count(EMU_DEVICE_SYNCS) == syncs) usleep(100);
    return thread;
}

static void a_launch_waits_for_the_context_lock(void) {
    OK(settle(start_nccl(rank, false)));
    if (rank == 1) {
        barrier();
        OK(settle(pass(NULL, 0)));
        barrier();
        return;
    }
    volatile uint32_t *gate = hold(new_stream());
    IS(pass(NULL, 0), ncclInProgress);
    pthread_t thread = take_context_lock(buffer(NULL, 1));
    barrier();
    barrier();
    IS(stays_in_progress(), true);
    *gate = 1;
    OK(settle(ncclInProgress));
    OK(pthread_join(thread, NULL));
}

static void calls_on_different_streams_run_in_order(void) {
    OK(start_nccl(0, true));
    volatile uint32_t *gate = hold(stream);
    OK(sum_ints(1));
    stream = new_stream();
    OK(sum_ints(1));
    IS(is_stuck(stream), true);
    *gate = 1;
    OK(cuStreamSynchronize(stream));
}

static void captured_calls_replay(void) {
    OK(settle(start_nccl(rank, false)));
    int *data = buffer(&(int){1}, sizeof(int));
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(settle(ncclAllReduce(data, data, 1, ncclInt32, ncclSum, comm, stream)));
    CUgraphExec executable = end_capture(stream);
    for (int launches = 0; launches < 3; launches++) {
        EXPECT(data, 1, 1 << launches);
        OK(cuGraphLaunch(executable, stream));
    }
    OK(ncclCommDestroy(comm));
}

static void one_rank_captures(void) {
    OK(start_nccl(rank, true));
    if (rank == 0) OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    sum_ints(1);
}

static void a_trap_ends_pending_work(void) {
    OK(settle(start_nccl(rank, false)));
    if (rank == 1) return;
    void *data = buffer(NULL, 4);
    OK(settle(sum_ints(1)));
    IS(is_stuck(stream), true);
    OK(emu_launch_trap(new_stream()));
    IS(cuStreamSynchronize(stream), CUDA_ERROR_LAUNCH_FAILED);
    IS(settle(ncclAllReduce(data, data, 1, ncclInt32, ncclSum, comm, stream)),
       ncclUnhandledCudaError);
    OK(ncclCommAbort(comm));
}

static void configs_are_checked(void) {
    start_cuda(0);
    ncclUniqueId id;
    OK(ncclGetUniqueId(&id));
    ncclConfig_t zeroed = {0}, odd = NCCL_CONFIG_INITIALIZER, no_blocks = odd;
    odd.blocking = 2;
    no_blocks.maxCTAs = 0;
    IS(ncclCommInitRankConfig(&comm, 1, id, 0, &zeroed), ncclInvalidArgument);
    IS(ncclCommInitRankConfig(&comm, 1, id, 0, &odd), ncclInvalidArgument);
    IS(ncclCommInitRankConfig(&comm, 1, id, 0, &no_blocks), ncclInvalidArgument);
    OK(ncclCommInitRank(&comm, 1, id, 0));
}

static void a_gpu_is_shared_only_by_different_hosts(void) {
    IS(settle(start_nccl(0, false)), ncclInvalidUsage);
    OK(ncclCommAbort(comm));
    setenv("NCCL_HOSTID", rank ? "b" : "a", 1);
    OK(start_nccl(0, true));
}

static void abort_ends_pending_work(void) {
    OK(start_nccl(rank, true));
    if (rank == 0) {
        OK(sum_ints(1));
        OK(sum_ints(2));
        IS(is_stuck(stream), true);
        take_context_lock(buffer(NULL, 1));
    }
    OK(ncclCommAbort(comm));
    OK(cuStreamQuery(stream));
}

static void an_aborted_kernel_lets_its_peer_end(void) {
    OK(start_nccl(rank, true));
    if (rank == 0) {
        OK(sum_ints(BLOCK));
        IS(is_stuck(stream), true);
        OK(ncclCommAbort(comm));
    }
    share(&(char){0}, 1);
    if (rank == 1) OK(sum_ints(BLOCK));
    OK(cuStreamSynchronize(stream));
}

static void aborts_behind_a_wait(void) {
    OK(start_nccl(0, true));
    hold(new_stream());
    ncclCommAbort(comm);
}

static void failures_come_on_request(void) {
    emu_nccl_fail(EMU_NCCL_FAIL_INIT, 1);
    IS(settle(start_nccl(rank, false)), ncclSystemError);
    OK(ncclCommAbort(comm));
    OK(start_nccl(rank, true));
    emu_nccl_fail(EMU_NCCL_FAIL_ASYNC, 1);
    OK(sum_ints(1));
    ncclResult_t state = ncclSuccess;
    while (state == ncclSuccess) state = settle(ncclInProgress);
    IS(state, ncclRemoteError);
    IS(is_stuck(stream), true);
    OK(ncclCommAbort(comm));
    OK(cuStreamSynchronize(stream));
}

static void counts_differ(void) {
    OK(start_nccl(rank, true));
    sum_ints(1 + rank);
}

/* Each rank starts with another communicator, and gives the second its own stream or not. */
static void sum_on_two_communicators(bool one_stream) {
    ncclComm_t comms[2];
    CUstream streams[2];
    for (int i = 0; i < 2; i++) {
        OK(start_nccl(rank, true));
        comms[i] = comm;
        streams[i] = stream;
    }
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
    for (int i = 0; i < 2; i++) {
        comm = comms[i ^ rank];
        stream = streams[one_stream ? 0 : i];
        OK(sum_ints(1));
        OK(cuEventRecord(event, stream));
    }
    for (int i = 0; i < 2; i++) OK(cuStreamSynchronize(streams[i]));
}

static void communicators_run_at_once(void) { sum_on_two_communicators(false); }
static void communicators_cross_in_a_stream(void) { sum_on_two_communicators(true); }

static void communicators_cross_in_a_queue(void) {
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    sum_on_two_communicators(false);
}

/* Rank 0 waits for rank 1, whose kernel is behind one that waits for rank 2. */
static void a_late_rank_is_no_deadlock(void) {
    setenv("EMU_DEADLOCK_MS", "200", 1);
    OK(start_nccl(rank, true));
    ncclComm_t first = comm;
    OK(start_nccl(rank, true));
    void *data = buffer(NULL, 1);
    for (int late = 0; late < 2; late++) {
        if (rank == 2) usleep(late * 600000);
        if (rank == 2) OK(ncclSend(data, 1, ncclInt8, 1, first, stream));
        if (rank == 1) OK(ncclRecv(data, 1, ncclInt8, 2, first, stream));
        if (rank < 2) OK(pass(data, 1));
        OK(cuStreamSynchronize(stream));
    }
}

static void send_then_receive(bool grouped) {
    void *data = buffer(NULL, 2);
    if (grouped) OK(ncclGroupStart());
    OK(ncclSend(data, 1, ncclInt8, 1 - rank, comm, stream));
    OK(ncclRecv((char *)data + 1, 1, ncclInt8, 1 - rank, comm, stream));
    if (grouped) OK(ncclGroupEnd());
    OK(cuStreamSynchronize(stream));
}

static void both_connect_to_send_first(void) {
    OK(start_nccl(rank, true));
    send_then_receive(false);
}

static void both_send_first(void) {
    OK(start_nccl(rank, true));
    send_then_receive(true);
    send_then_receive(false);
}

static void buffer_is_pageable(void) {
    OK(start_nccl(0, true));
    OK(ncclAllReduce(host, host, 1, ncclInt32, ncclSum, comm, stream));
    cuStreamSynchronize(stream);
}

static void in_place_at_the_wrong_block(void) {
    OK(start_nccl(rank, true));
    void *data = buffer(NULL, 2);
    OK(ncclAllGather(data, data, 1, ncclInt8, comm, stream));
    cuStreamSynchronize(stream);
}

static void aborted_communicator_is_used(void) {
    OK(start_nccl(0, true));
    OK(ncclCommAbort(comm));
    sum_ints(1);
}

const rule_t rules[] = {
    RULE(operations_give_their_results, NULL, RANKS),
    RULE(short_floats_round_to_even, NULL, 2),
    RULE(calls_are_in_progress_until_polled, NULL),
    RULE(only_the_first_message_waits_for_its_partner, NULL, 2),
    RULE(abort_ends_a_connection, NULL, 2),
    RULE(a_launch_waits_for_the_context_lock, NULL, 2),
    RULE(calls_on_different_streams_run_in_order, NULL),
    RULE(captured_calls_replay, NULL, 2),
    RULE(one_rank_captures, "in a capture", 2),
    RULE(a_trap_ends_pending_work, NULL, 2),
    RULE(configs_are_checked, NULL),
    RULE(a_gpu_is_shared_only_by_different_hosts, NULL, 2),
    RULE(abort_ends_pending_work, NULL, 2),
    RULE(an_aborted_kernel_lets_its_peer_end, NULL, 2),
    RULE(aborts_behind_a_wait, "deadlock: ncclCommAbort"),
    RULE(failures_come_on_request, NULL, 2),
    RULE(counts_differ, "different NCCL operations", 2),
    RULE(communicators_run_at_once, NULL, 2),
    RULE(communicators_cross_in_a_stream, "deadlock: the NCCL kernel", 2),
    RULE(communicators_cross_in_a_queue, "deadlock: the NCCL kernel", 2),
    RULE(a_late_rank_is_no_deadlock, NULL, 3),
    RULE(both_connect_to_send_first, "deadlock: the first NCCL message", 2),
    RULE(both_send_first, "deadlock: the NCCL kernel", 2),
    RULE(buffer_is_pageable, "touches pageable host memory"),
    RULE(in_place_at_the_wrong_block, "not in place", 2),
    RULE(aborted_communicator_is_used, "communicator that was destroyed"),
    {0},
};
