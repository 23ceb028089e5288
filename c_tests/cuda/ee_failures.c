/* A triggered call fails, and the last rank is to blame.
 *   ee_failures CASE [first] [tagged]
 * A failure stops the GPU for good, so a job runs one case. With `first` the team has made no call yet.
 * Odd ranks have a progress thread, and the others make no progress until their stream has ended. */
#include <dlfcn.h>

#include "ee_stream.h"

static const struct test_case sum = {ALLREDUCE, SHORT};
static bool is_victim, is_first, with_tag;
static int victim;

/* The program's work behind a call copies the destination, with its guards, and then sets a word.
 * Pinned memory can still be read when the GPU has stopped. */
enum { MARGIN = 128, SEEN = 4 * KiB };
static char *seen;
static volatile uint32_t *has_gone_on;
static ucc_status_t posted;

static struct work *prepared(struct call *call)
{
    return work_new(with_tag ? tagged(call, 1) : call);
}

/* All ranks call it, once their buffers are made. */
static void begin(void)
{
    meet_dozing(NULL);
    log_begin();
}

static void post(struct work *work, struct engine *engine)
{
    posted = work_try(work, engine);
    if (posted != UCC_OK)
        return;
    struct buffer *result = work->call->dst.length ? work->call->dst.blocks->buffer : NULL;
    if (result && result->bytes + 2 * MARGIN <= SEEN)
        CUDA_CALL(cuMemcpyAsync, (CUdeviceptr)seen, (CUdeviceptr)result->at - MARGIN,
                  result->bytes + 2 * MARGIN, engine->stream);
    CUDA_CALL(cuMemsetD32Async, (CUdeviceptr)has_gone_on, 1, 1, engine->stream);
}

static void check_what_was_seen(struct call *call)
{
    call->src.owner = false;
    if (call->dst.length) {
        call->dst.blocks->buffer->at = seen + MARGIN;
        call->dst.blocks->buffer->kind = PINNED_MEMORY;
    }
    call_check(call);
}

static void check_stream_has_stopped(struct engine *engine)
{
    CUresult result = CUDA_CALL(cuStreamSynchronize, engine->stream);
    CHECK_THAT(!*has_gone_on, "the stream went on behind a call that failed");
    CHECK_THAT(result == CUDA_ERROR_LAUNCH_FAILED, "synchronising the stream gave %d", result);
}

/* A rank that is only told of the failure says where to look. */
static void check_log(const char *cause, bool may_be_told)
{
    const char *log = log_end();
    CHECK_THAT(occurrences(log, " failed: ") == 1, "the log lacks one failure:\n%s", log);
    const char *line = strstr(log, " failed: ");
    if (!may_be_told || !strstr(line, "gave this call up"))
        CHECK_LOG(line, cause);
}

enum leeway { MUST_FAIL = 0, MAY_BE_TOLD = 1, MAY_SUCCEED = 2 };

/* A rank that may succeed can get all that it needs. Its stream may then go on, with the right data,
 * even if the request hears of the failure before it ends. */
static void expect(struct work *work, ucc_status_t wanted, const char *cause, unsigned leeway)
{
    CUDA_CALL(cuStreamSynchronize, work->engine->stream);
    ucc_status_t status = status_of(work->call);
    if (posted != UCC_OK) {
        CHECK_STATUS(posted, wanted);
    } else if (leeway & MAY_SUCCEED && *has_gone_on) {
        check_what_was_seen(work->call);
        if (status == UCC_OK)
            return (void)log_end();
    } else {
        check_stream_has_stopped(work->engine);
    }
    CHECK_STATUS(status, wanted);
    check_log(cause, leeway & MAY_BE_TOLD);
}

/* The victim posts only once the others have given up. */
static void timeout(void)
{
    struct work *work = prepared(call_new(world, sum));
    if (!is_victim)
        call_set_timeout(work->call, 0.2);
    begin();
    if (is_victim)
        meet_dozing(NULL);
    post(work, &collectives);
    expect(work, UCC_ERR_TIMED_OUT, "timed out", MAY_BE_TOLD | (is_victim ? MAY_SUCCEED : 0));
    if (!is_victim)
        meet_dozing(NULL);
}

/* Rank 0 has a receive that is never sent, on another stream and with no timeout. */
static void other_calls(void)
{
    if (world.rank < 2)
        work_finish(work_post(work_new(message_new(1, 0, SHORT, 1)), &receives));
    struct work *works[] = {prepared(call_new(world, sum)), prepared(call_new(world, sum)), NULL};
    struct call *later = call_init(call_new(world, sum));
    if (world.rank > 0)
        return;
    works[2] = prepared(message_new(1, 0, SHORT, 2));
    call_set_timeout(works[1]->call, 0.2);
    log_begin();
    EACH(work, works)
        post(*work, *work == works[2] ? &receives : &collectives);
    check_stream_has_stopped(&receives);
    check_stream_has_stopped(&collectives);
    EACH(work, works)
        CHECK_STATUS(status_of((*work)->call),
                     *work == works[1] ? UCC_ERR_TIMED_OUT : UCC_ERR_NO_RESOURCE);
    CHECK_STATUS(trigger(collectives.handle, later->request), UCC_ERR_NO_RESOURCE);
    const char *log = log_end();
    CHECK(occurrences(log, "stopping all CUDA work") == 1);
    CHECK(occurrences(log, "another call's failure has stopped its GPU") == 3);
}

/* Nobody can meet from here on. */
static bool has_lost_a_rank;

static void outlive(struct work *work)
{
    has_lost_a_rank = true;
    begin();
    if (is_victim) {
        sleep_for(0.05);
        die();
    }
    if (work) {
        post(work, &collectives);
        expect(work, UCC_ERR_IO_ERROR, "has died", MUST_FAIL);
    }
}

static void killed(void)
{
    outlive(prepared(call_new(world, sum)));
}

static void killed_sender(void)
{
    bool is_party = world.rank == 0 || is_victim;
    if (is_party && !is_first)
        work_finish(work_post(work_new(message_new(victim, 0, SHORT, 1)), &collectives));
    outlive(world.rank == 0 ? prepared(message_new(victim, 0, SHORT, 2)) : NULL);
}

static void nccl_error(void)
{
    NEEDS_EMULATOR();
    struct work *work = work_of(sum);
    __typeof__(emu_nccl_fail) *fail = dlsym(dlopen("libnccl.so.2", RTLD_NOW), "emu_nccl_fail");
    fail(EMU_NCCL_FAIL_ASYNC, is_victim);
    begin();
    post(work, &collectives);
    expect(work, UCC_ERR_IO_ERROR, "remote error", is_victim ? MUST_FAIL : MAY_BE_TOLD);
}

static void fail_launch(long nth)
{
    NEEDS_EMULATOR();
    struct work *work = prepared(call_new(world, sum));
    inject(EMU_FAIL_LAUNCH, is_victim ? nth : 0);
    begin();
    post(work, &collectives);
    expect(work, UCC_ERR_NO_RESOURCE, "cuLaunchKernel failed",
           is_victim ? MUST_FAIL : MAY_BE_TOLD | MAY_SUCCEED);
    CHECK(!is_victim || posted != UCC_OK);
}

static void launch(void)
{
    fail_launch(1);
}

static void second_launch(void)
{
    fail_launch(2);
}

static void allocation(void)
{
    NEEDS_EMULATOR();
    struct work *work = prepared(call_new(world, sum));
    inject(EMU_FAIL_ALLOCATION, is_victim);
    begin();
    post(work, &collectives);
    expect(work, UCC_ERR_NO_MEMORY, "found no memory", is_victim ? MUST_FAIL : MAY_BE_TOLD);
}

static bool has_progress_thread, has_context = true;

static void stop_progress(void)
{
    if (has_progress_thread)
        progress_stop();
    has_progress_thread = false;
}

/* The victim never posts. */
static void destroy(void)
{
    struct work *works[20];
    EACH(work, works)
        *work = prepared(call_new(world, sum));
    stop_progress();
    if (is_victim)
        return meet_dozing(NULL);
    log_begin();
    EACH(work, works)
        post(*work, &collectives);
    CHECK(CUDA_CALL(cuStreamQuery, collectives.stream) == CUDA_ERROR_NOT_READY);
    meet_dozing(NULL);
    CHECK_OK(ucc_context_destroy(world.context));
    has_context = false;
    check_stream_has_stopped(&collectives);
    const char *log = log_end();
    CHECK(occurrences(log, "stopping all CUDA work") == 1);
}

static void disagree(struct call *call, unsigned leeway)
{
    struct work *work = prepared(call);
    begin();
    post(work, &collectives);
    /* The victim's call contradicts that of any rank that tells it. */
    expect(work, UCC_ERR_INVALID_PARAM, "ranks disagree", leeway | (is_victim ? 0 : MAY_BE_TOLD));
}

static void length(void)
{
    disagree(call_new(world, (struct test_case){ALLREDUCE, SHORT + is_victim}), MUST_FAIL);
}

/* So far apart that the ranks choose different algorithms. */
static void algorithm(void)
{
    disagree(call_new(world, (struct test_case){ALLREDUCE, is_victim ? 2 * MiB : 1}), MUST_FAIL);
}

/* The victim expects one element more from rank 0 than that sends. */
static void counts(void)
{
    uint32_t all[2][MAX_RANKS], displacements[MAX_RANKS];
    struct call *call = call_new(world, (struct test_case){ALLTOALL, SHORT});
    for (int rank = 0; rank < world.size; rank++) {
        all[0][rank] = all[1][rank] = SHORT;
        displacements[rank] = rank * SHORT;
    }
    all[0][victim] -= world.rank == 0;
    call->args.coll_type = UCC_COLL_TYPE_ALLTOALLV;
    ucc_coll_buffer_info_v_t *sides[] = {&call->args.src.info_v, &call->args.dst.info_v};
    for (int side = 0; side < 2; side++)
        *sides[side] = (ucc_coll_buffer_info_v_t){sides[side]->buffer, (void *)all[side],
                                                  (void *)displacements, UCC_DT_INT32,
                                                  UCC_MEMORY_TYPE_CUDA};
    disagree(call, is_victim ? MUST_FAIL : MAY_SUCCEED);
}

/* The victim moves the border between the first two blocks, and keeps their sum. */
static void blocks(void)
{
    uint32_t lengths[MAX_RANKS], displacements[MAX_RANKS];
    struct call *call = call_new(world, (struct test_case){ALLGATHER, SHORT, .how = IN_PLACE});
    for (int rank = 0; rank < world.size; rank++)
        lengths[rank] = SHORT, displacements[rank] = rank * SHORT;
    if (is_victim)
        lengths[0]--, lengths[1]++, displacements[1]--;
    call->args.coll_type = UCC_COLL_TYPE_ALLGATHERV;
    call->args.dst.info_v = (ucc_coll_buffer_info_v_t){call->args.dst.info.buffer, (void *)lengths,
                                                       (void *)displacements, UCC_DT_INT32,
                                                       UCC_MEMORY_TYPE_CUDA};
    disagree(call, is_victim ? MUST_FAIL : MAY_SUCCEED);
}

/* Nothing tells the ranks why, but no stream may take the other call's data. */
static void order(void)
{
    struct work *works[2];
    EACH(work, works) {
        *work = work_of((struct test_case){ALLREDUCE, SHORT, .seed = work - works});
        call_set_timeout((*work)->call, 0.3);
        call_init((*work)->call);
    }
    begin();
    post(works[is_victim], &collectives);
    post(works[!is_victim], &collectives);
    check_stream_has_stopped(&collectives);
    EACH(work, works)
        CHECK(status_of((*work)->call) < 0);
    log_end();
}

static struct call *with_victim_on_host(struct test_case is)
{
    if (is_victim)
        memory_choose(PINNED_MEMORY, PINNED_MEMORY);
    return call_new(world, is);
}

static void host_memory(void)
{
    disagree(with_victim_on_host(sum), MUST_FAIL);
}

static void host_receiver(void)
{
    struct call *call = with_victim_on_host((struct test_case){BCAST, SHORT});
    disagree(call, is_victim ? MUST_FAIL : MAY_SUCCEED);
}

static void post_plainly(struct test_case is, unsigned leeway)
{
    struct call *call = call_new(world, is);
    if (!is_victim)
        return disagree(call, leeway);
    begin();
    CHECK_STATUS(status_of(call_post(call_init(call))), UCC_ERR_INVALID_PARAM);
    check_log("ranks disagree", false);
    CUDA(cuCtxSynchronize);
}

static void plain_post(void)
{
    post_plainly(sum, MUST_FAIL);
}

static void plain_receiver(void)
{
    post_plainly((struct test_case){BCAST, SHORT}, MAY_SUCCEED);
}

/* This is no failure: the root has done its part. */
static void root_leaves(void)
{
    struct work *work = prepared(call_new(world, (struct test_case){BCAST, SHORT, .root = victim}));
    has_lost_a_rank = true;
    if (!is_victim)
        engine_delay(&collectives, getenv("TEST_HOSTS") ? 1000 * LONG_ABSENCE : 1000);
    work_finish(work_post(work, &collectives));
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(timeout),     CASE(other_calls),   CASE(killed),        CASE(killed_sender),
    CASE(nccl_error),  CASE(launch),        CASE(second_launch), CASE(allocation),
    CASE(destroy),     CASE(length),        CASE(algorithm),     CASE(counts),
    CASE(host_memory), CASE(host_receiver), CASE(plain_post),    CASE(plain_receiver),
    CASE(order),       CASE(root_leaves),   CASE(blocks),
};

int main(int argc, char **argv)
{
    supervise();
    streams_join();
    size_t chosen = 0;
    while (chosen < LENGTH(cases) && !ASKED(cases[chosen].name))
        chosen++;
    CHECK_THAT(chosen < LENGTH(cases), "the first argument names no case");
    for (int i = 2; i < argc; i++) {
        is_first |= strcmp(argv[i], "first") == 0;
        with_tag |= strcmp(argv[i], "tagged") == 0;
    }
    victim = world.size - 1;
    is_victim = world.rank == victim;
    seen = memory_allocate(PINNED_MEMORY, SEEN);
    has_gone_on = memory_allocate(PINNED_MEMORY, sizeof *has_gone_on);
    *has_gone_on = 0;

    streams_open();
    if ((has_progress_thread = world.rank % 2))
        progress_start();
    if (!is_first)
        work_run(sum);
    doing_test(argv[1]);
    cases[chosen].run();

    doing("teardown");
    if (!has_lost_a_rank)
        meet_dozing(has_context ? world.context : NULL);
    stop_progress();
    /* Requests and buffers are left, as a stopped GPU frees nothing. */
    log_begin();
    engines_close();
    if (has_context)
        CHECK_OK(ucc_context_destroy(world.context));
    CHECK_OK(ucc_finalize(world_lib));
    log_end();
    return EXIT_SUCCESS;
}
