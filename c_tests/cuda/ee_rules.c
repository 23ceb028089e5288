/* What a triggered post sets up, waits for and refuses, and what is left at the end. */
#include "ee_stream.h"

static const struct test_case sum = {ALLREDUCE, SHORT};

static void only_the_first_post_waits_for_the_others(void)
{
    work_run(sum);
    struct work *works[] = {work_of(sum), work_of((struct test_case){ALLGATHER, LONG})};
    if (world.rank > 0)
        meet_dozing(NULL);
    EACH(work, works)
        work_post(*work, &collectives);
    if (world.rank == 0)
        meet_dozing(NULL);
    EACH(work, works)
        work_finish(*work);
}

static void note_status(void *seen, ucc_status_t status)
{
    CHECK_OK(status);
    ++*(int *)seen;
}

static void the_status_and_the_callback_come_from_progress(void)
{
    int callbacks = 0;
    struct work *work = work_of(sum);
    work->call->args.mask |= UCC_COLL_ARGS_FIELD_CB;
    work->call->args.cb = (ucc_coll_callback_t){note_status, &callbacks};
    work_post(work, &collectives);
    CUDA(cuStreamSynchronize, collectives.stream);
    sleep_for(0.02);
    CHECK(is_waiting(work->call) && callbacks == 0);
    work_finish(work);
    CHECK(callbacks == 1);
}

/* A mapping outlasts the buffer, and closing it would wait for the device. */
static void no_peer_maps_the_programs_memory(void)
{
    NEEDS_EMULATOR();
    struct work *works[6];
    work_run((struct test_case){ALLREDUCE, SHORT, .op = UCC_OP_BOR});
    long opens = count_of(EMU_IPC_OPENS);
    CHECK(opens < world.size);
    EACH(work, works)
        *work = work_of((struct test_case){(work - works) % 2 ? ALLTOALL : ALLREDUCE, 70001,
                                           .op = UCC_OP_BOR, .seed = work - works});
    EACH(work, works)
        work_check(work_post(*work, &collectives));
    CHECK(count_of(EMU_IPC_OPENS) == opens);
    EACH(work, works)
        work_free(*work);
}

/* It leaves the request as it was, and the team goes on. */
static void check_refusal(struct call *call, ucc_ee_h ee, const char *reason)
{
    call_init(call);
    long launches = emulated_count(EMU_LAUNCHES) + emulated_nccl_calls();
    log_begin();
    CHECK_STATUS(trigger(ee, call->request), UCC_ERR_INVALID_PARAM);
    const char *log = log_end();
    CHECK_LOG(log, reason);
    CHECK_STATUS(call->request->status, UCC_OPERATION_INITIALIZED);
    CHECK(emulated_count(EMU_LAUNCHES) + emulated_nccl_calls() == launches);
    call_check_buffers(call);
    call_free(call);
}

static void misaligned_reductions_are_refused(void)
{
    for (int side = 0; side < 2; side++) {
        struct call *call = call_new(world, sum);
        ucc_coll_buffer_info_t *info = side ? &call->args.dst.info : &call->args.src.info;
        info->buffer = (char *)info->buffer + 2;
        call->args.src.info.count = call->args.dst.info.count = SHORT - 1;
        check_refusal(call, collectives.handle, "not aligned to 4 bytes");
    }
    work_run(sum);
}

static void another_gpu_is_refused(void)
{
    int gpus;
    CUDA(cuDeviceGetCount, &gpus);
    SKIP_IF(gpus < 2, "needs 2 GPUs");
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUdeviceptr memory;
    ucc_ee_h ee;
    CUDA(cuDeviceGet, &device, (world.rank + 1) % gpus);
    CUDA(cuDevicePrimaryCtxRetain, &context, device);
    CUDA(cuCtxPushCurrent, context);
    CUDA(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
    CUDA(cuMemAlloc, &memory, 8 * SHORT);
    CUDA(cuCtxPopCurrent, &context);
    CHECK_OK(ucc_ee_create(world.handle, &(ucc_ee_params_t){UCC_EE_CUDA_STREAM, stream}, &ee));

    work_run(sum);
    for (int sides = 0; sides < 4; sides++) {
        struct call *call = call_new(world, sum);
        if (sides & 1)
            call->args.src.info.buffer = (void *)memory;
        if (sides & 2)
            call->args.dst.info.buffer = (int32_t *)memory + SHORT;
        if (sides == 3)
            check_refusal(call, ee, "earlier calls were on another GPU");
        else
            check_refusal(call, sides ? collectives.handle : ee, "not on the GPU of the stream");
    }
    work_run(sum);

    CHECK_OK(ucc_ee_destroy(ee));
    CUDA(cuCtxPushCurrent, context);
    CUDA(cuMemFree, memory);
    CUDA(cuStreamDestroy, stream);
    CUDA(cuCtxPopCurrent, &context);
    CUDA(cuDevicePrimaryCtxRelease, device);
}

static void a_thread_triggers_by_events(void)
{
    ucc_ee_h ee;
    CHECK_OK(ucc_ee_create(world.handle, &(ucc_ee_params_t){UCC_EE_CPU_THREAD}, &ee));
    struct call *call = call_init(call_new(world, sum));
    struct call *orphan = call_init(call_new(world, (struct test_case){BARRIER}));
    ucc_ev_t event = {UCC_EVENT_COMPUTE_COMPLETE, .req = call->request}, posted;
    CHECK_OK(ucc_collective_triggered_post(ee, &event));
    CHECK_OK(ucc_ee_wait(ee, &posted));
    CHECK(posted.ev_type == UCC_EVENT_COLLECTIVE_POST && posted.req == call->request);
    CHECK_OK(trigger(ee, orphan->request));
    meet_dozing(world.context);
    call_refill(call, 7);
    CHECK_OK(ucc_ee_set_event(ee, &event));
    call_finish(call);

    log_begin();
    CHECK_OK(ucc_ee_destroy(ee));
    CHECK_STATUS(status_of(orphan), UCC_ERR_NO_MESSAGE);
    log_end();
    call_free(orphan);
}

static void wrong_calls_are_refused(void)
{
    struct work *work = work_of(sum);
    ucc_ee_h ee = collectives.handle, unused;
    ucc_ev_t event = {UCC_EVENT_OVERFLOW, .req = call_init(work->call)->request};
    log_begin();
    CHECK_STATUS(ucc_collective_triggered_post(ee, &event), UCC_ERR_NOT_IMPLEMENTED);
    event.ev_type = UCC_EVENT_COMPUTE_COMPLETE;
    CHECK_STATUS(ucc_collective_triggered_post(NULL, &event), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_collective_triggered_post(ee, NULL), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_ee_ack_event(ee, &event), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_ee_set_event(ee, &event), UCC_ERR_NOT_SUPPORTED);
    CHECK_STATUS(ucc_ee_create(world.handle, &(ucc_ee_params_t){UCC_EE_ROCM_STREAM}, &unused),
                 UCC_ERR_NOT_SUPPORTED);
    engine_hold(&collectives);
    work_post(work, &collectives);
    CHECK_STATUS(ucc_collective_triggered_post(ee, &event), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_collective_finalize(event.req), UCC_ERR_INVALID_PARAM);
    CHECK(occurrences(log_end(), "\n") == 8);
    collectives.held = false;
    work_finish(work);
}

static void a_call_outlives_its_engine(void)
{
    struct work *work = work_of(sum);
    engine_delay(&collectives, 20);
    work_post(work, &collectives);
    engines_close();
    work_finish(work);
    engines_open();
}

/* Threads of the library's do that, with no further call. */
static void a_destroyed_team_gives_its_memory_back(void)
{
    NEEDS_EMULATOR();
    long allocations = 0, mappings = count_of(EMU_LIVE_IPC_MAPPINGS);
    for (int round = 0; round < 3; round++) {
        struct team team = team_open(world.context, params_by_oob(world_oob));
        /* The context's pools have grown in the first. */
        allocations = count_of(EMU_LIVE_ALLOCATIONS);
        struct call *call = call_new(team, (struct test_case){ALLREDUCE, SHORT, .op = UCC_OP_BOR});
        work_finish(work_post(work_new(call), &collectives));
        team_close(team);
        while (count_of(EMU_LIVE_IPC_MAPPINGS) > mappings ||
               (round > 0 && count_of(EMU_LIVE_ALLOCATIONS) > allocations))
            doze(NULL);
        meet_dozing(NULL);
    }
}

static void engines_outlive_the_context(void)
{
    work_run(sum);
    CHECK_OK(ucc_context_destroy(world.context));
    engines_close();
    check_nothing_is_left();
    streams_open();
}

int main(void)
{
    streams_join();
    streams_open();
    RUN(only_the_first_post_waits_for_the_others);
    RUN(the_status_and_the_callback_come_from_progress);
    RUN(no_peer_maps_the_programs_memory);
    RUN(misaligned_reductions_are_refused);
    RUN(a_thread_triggers_by_events);
    RUN(wrong_calls_are_refused);
    RUN(a_call_outlives_its_engine);
    RUN(a_destroyed_team_gives_its_memory_back);
    RUN(engines_outlive_the_context);
    RUN(another_gpu_is_refused);
    streams_close();
    return streams_leave();
}
