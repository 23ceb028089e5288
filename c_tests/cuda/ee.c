/* Execution engines as PyTorch drives them: three streams, and a thread that makes all progress and
 * has no CUDA context. */
#include <dlfcn.h>
#include <pthread.h>

#include "ee_stream.h"

static struct engine collectives, sends, receives;
static atomic_bool stopping;

static void *make_progress(void *context)
{
    while (!stopping) {
        turn(context);
        /* The emulator's streams are threads, which need the core too. */
        if (driver_symbol("emu_count"))
            usleep(20);
    }
    return NULL;
}

static struct work work_of(struct test_case is)
{
    return work_new(call_new(world, is));
}

static bool is_waiting(const struct work *work)
{
    return __atomic_load_n(&work->call->request->status, __ATOMIC_ACQUIRE) == UCC_INPROGRESS;
}

/* All are posted before the first can start, so each kernel is first used behind a stream wait. */
static void queue_every_collective(size_t count)
{
    struct work works[COLLECTIVES];
    int posted = 0;
    EACH_COLLECTIVE(c) {
        struct test_case is = {c, count, .op = c % 2 ? UCC_OP_MAX : UCC_OP_AVG, .root = c % world.size};
        if (case_applies(world, is))
            works[posted++] = work_of(is);
    }
    long syncs = driver_symbol("emu_count") ? count_of(EMU_DEVICE_SYNCS) : 0;
    engine_hold(&collectives);
    for (int i = 0; i < posted; i++)
        work_post(&works[i], &collectives);
    world_meet();
    for (int i = 0; i < posted; i++)
        CHECK(is_waiting(&works[i]));
    collectives.held = false;
    for (int i = 0; i < posted; i++)
        work_check(&works[i], &collectives);
    CHECK(!driver_symbol("emu_count") || count_of(EMU_DEVICE_SYNCS) == syncs);
    for (int i = 0; i < posted; i++)
        work_free(&works[i]);
}

static void every_collective_is_stream_ordered(void)
{
    queue_every_collective(SHORT);
    queue_every_collective(LONG);
    /* Its set-up would wait for the streams that wait for it. */
    CHECK(!dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD));
}

static void host_buffers_are_too(void)
{
    memory_choose(PINNED_MEMORY, PINNED_MEMORY);
    queue_every_collective(SHORT);
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
}

static void a_barrier_holds_the_stream_for_the_last_rank(void)
{
    struct work work = work_of((struct test_case){BARRIER});
    if (world.rank > 0) {
        work_post(&work, &collectives);
        usleep(20000);
        CHECK(CUDA_CALL(cuStreamQuery, collectives.stream) == CUDA_ERROR_NOT_READY);
    }
    world_meet();
    if (world.rank == 0)
        work_post(&work, &collectives);
    work_check(&work, &collectives);
    work_free(&work);
}

static void a_persistent_request_runs_either_way(void)
{
    struct work work = work_of((struct test_case){ALLREDUCE, LONG, .how = PERSISTENT});
    for (int run = 1; run <= 3; run++) {
        work_post(&work, &collectives);
        work_check(&work, &collectives);
        call_refill(work.call, 2 * run);
        call_wait(call_post(work.call));
        call_check(work.call);
        call_refill(work.call, 2 * run + 1);
        work_spoil(&work);
    }
    work_free(&work);
}

/* The peers still have the freed buffers mapped, and closing a mapping waits for the device. */
static void reused_addresses_wait_for_no_stream(void)
{
    for (int seed = 1; seed <= 3; seed++) {
        struct work work = work_of((struct test_case){ALLREDUCE, LONG, .seed = seed});
        work_post(&work, &collectives);
        work_check(&work, &collectives);
        work_free(&work);
    }
}

/* Torch's send and recv. */
static struct work message(int from, int to, uint64_t seed)
{
    struct call *call = call_new(world, (struct test_case){BCAST, LONG, .root = from, .seed = seed});
    call->args.mask |= UCC_COLL_ARGS_FIELD_ACTIVE_SET | UCC_COLL_ARGS_FIELD_TAG;
    call->args.active_set.start = from;
    call->args.active_set.stride = to - from;
    call->args.active_set.size = 2;
    call->args.tag = from;
    return work_new(call);
}

static void three_streams_advance_on_their_own(void)
{
    int next = (world.rank + 1) % world.size, previous = (world.rank + world.size - 1) % world.size;
    struct work sum = work_of((struct test_case){ALLREDUCE, LONG});
    struct work in = message(previous, world.rank, 1), out = message(world.rank, next, 1);
    engine_hold(&collectives);
    work_post(&sum, &collectives);
    work_post(&in, &receives);
    work_post(&out, &sends);
    work_check(&in, &receives);
    work_check(&out, &sends);
    CHECK(is_waiting(&sum));
    collectives.held = false;
    work_check(&sum, &collectives);
    work_free(&sum);
    work_free(&in);
    work_free(&out);
}

static void a_tag_matches_in_the_order_of_posts(void)
{
    if (world.rank > 1)
        return;
    struct work first = message(0, 1, 1), second = message(0, 1, 2);
    if (world.rank == 0)
        engine_hold(&sends);
    work_post(&first, &sends);
    work_post(&second, &receives);
    work_check(&second, &receives);
    CHECK(world.rank == 1 || is_waiting(&first));
    sends.held = false;
    work_check(&first, &sends);
    work_free(&first);
    work_free(&second);
}

static void a_later_timeout_frees_no_earlier_stream_wait(void)
{
    struct work sum = work_of((struct test_case){ALLREDUCE, SHORT});
    struct work late = work_of((struct test_case){ALLREDUCE, SHORT});
    log_begin();
    if (world.rank == 0) {
        call_set_timeout(late.call, 0.01);
        work_post(&sum, &collectives);
        work_post(&late, &collectives);
        CHECK_STATUS(status_of(&late), UCC_ERR_TIMED_OUT);
        usleep(20000);
        CHECK(CUDA_CALL(cuStreamQuery, collectives.stream) == CUDA_ERROR_NOT_READY);
    }
    world_meet();
    if (world.rank > 0) {
        work_post(&sum, &collectives);
        work_post(&late, &collectives);
    }
    work_check(&sum, &collectives);
    CHECK_STATUS(status_of(&late), UCC_ERR_TIMED_OUT);
    log_end();
    work_free(&sum);
    work_free(&late);
}

static void a_failed_launch_frees_every_stream(void)
{
    NEEDS_EMULATOR();
    struct work work = work_of((struct test_case){ALLREDUCE, LONG});
    log_begin();
    inject(EMU_FAIL_LAUNCH, 1);
    work_post(&work, &collectives);
    CUDA(cuStreamSynchronize, collectives.stream);
    CHECK_STATUS(status_of(&work), UCC_ERR_NO_RESOURCE);
    inject(EMU_FAIL_LAUNCH, 0);
    log_end();
    work_free(&work);
}

/* No two ranks make the same call. There are more waits than one lease of words holds. */
static void destroying_the_context_frees_the_streams(void)
{
    struct team team = fresh_team();
    struct engine engine;
    engine_open(&engine, team);
    for (int i = 0; i < 300; i++) {
        ucc_coll_args_t args = {UCC_COLL_ARGS_FIELD_TAG, UCC_COLL_TYPE_BARRIER, .tag = world.rank};
        ucc_coll_req_h request;
        CHECK_OK(ucc_collective_init(&args, &request, team.handle));
        trigger(engine.handle, request);
        turn(team.context);
    }
    CHECK(CUDA_CALL(cuStreamQuery, engine.stream) == CUDA_ERROR_NOT_READY);
    team_close(team);
    log_begin();
    CHECK_OK(ucc_context_destroy(team.context));
    log_end();
    CUDA(cuStreamSynchronize, engine.stream);
    engine_close(&engine);
}

static void a_thread_triggers_by_events(void)
{
    ucc_ee_h ee;
    CHECK_OK(ucc_ee_create(world.handle, &(ucc_ee_params_t){UCC_EE_CPU_THREAD}, &ee));
    memory_choose(HOST_MEMORY, HOST_MEMORY);
    struct call *call = call_init(call_new(world, (struct test_case){ALLREDUCE, SHORT}));
    struct call *orphan = call_init(call_new(world, (struct test_case){BARRIER}));
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    ucc_ev_t event = {UCC_EVENT_COMPUTE_COMPLETE, .req = call->request}, posted;
    CHECK_OK(ucc_collective_triggered_post(ee, &event));
    CHECK_OK(ucc_ee_wait(ee, &posted));
    CHECK(posted.ev_type == UCC_EVENT_COLLECTIVE_POST && posted.req == call->request);
    trigger(ee, orphan->request);
    world_meet();
    call_refill(call, 7);
    CHECK_OK(ucc_ee_set_event(ee, &event));
    call_finish(call);

    log_begin();
    CHECK_OK(ucc_ee_destroy(ee));
    CHECK_STATUS(wait_for(orphan->request, NULL), UCC_ERR_NO_MESSAGE);
    log_end();
    call_free(orphan);
}

static void wrong_calls_are_refused(void)
{
    struct work work = work_of((struct test_case){BARRIER});
    ucc_ee_h ee = collectives.handle, unused;
    ucc_ev_t event = {UCC_EVENT_OVERFLOW, .req = call_init(work.call)->request};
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
    work_post(&work, &collectives);
    CHECK_STATUS(ucc_collective_triggered_post(ee, &event), UCC_ERR_INVALID_PARAM);
    CHECK_STATUS(ucc_collective_finalize(event.req), UCC_ERR_INVALID_PARAM);
    CHECK(occurrences(log_end(), "\n") == 8);
    collectives.held = false;
    work_check(&work, &collectives);
    work_free(&work);
}

static void one_hardware_queue_is_warned_of(void)
{
    SKIP_IF(getenv("CUDA_DEVICE_MAX_CONNECTIONS"), "the variable is set already");
    struct engine engine;
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    log_begin();
    engine_open(&engine, world);
    CHECK(occurrences(log_end(), "CUDA_DEVICE_MAX_CONNECTIONS=1") == 1);
    unsetenv("CUDA_DEVICE_MAX_CONNECTIONS");
    engine_close(&engine);
}

int main(void)
{
    world_join();
    world_lib = lib_open("TORCH", UCC_THREAD_MULTIPLE);
    world = fresh_team();
    select_gpu();
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
    struct engine *engines[] = {&collectives, &sends, &receives};
    EACH(engine, engines)
        engine_open(*engine, world);
    RUN(one_hardware_queue_is_warned_of);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, make_progress, world.context) == 0);

    RUN(every_collective_is_stream_ordered);
    RUN(host_buffers_are_too);
    RUN(a_barrier_holds_the_stream_for_the_last_rank);
    RUN(a_persistent_request_runs_either_way);
    RUN(reused_addresses_wait_for_no_stream);
    RUN(three_streams_advance_on_their_own);
    RUN(a_tag_matches_in_the_order_of_posts);
    RUN(a_thread_triggers_by_events);
    RUN(wrong_calls_are_refused);
    RUN(a_later_timeout_frees_no_earlier_stream_wait);
    RUN(a_failed_launch_frees_every_stream);
    RUN(destroying_the_context_frees_the_streams);

    stopping = true;
    CHECK(pthread_join(thread, NULL) == 0);
    team_close(world);
    EACH(engine, engines)
        engine_close(*engine);
    CHECK_OK(ucc_context_destroy(world.context));
    for (emu_counter_t live = EMU_LIVE_ALLOCATIONS; live <= EMU_LIVE_MODULES; live++)
        CHECK(!driver_symbol("emu_count") || count_of(live) == 0);
    CHECK_OK(ucc_finalize(world_lib));
    return EXIT_SUCCESS;
}
