/* Rank 0 sends zero-copy memory to rank 1, and writes a part of it there itself.
 *
 * Each is caught at its work by a page that it cannot touch: the receiver at the start of its
 * buffer, where it waits for the sender, and the sender at the end of its own. */
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucc/api/uccx.h>

#include "support.h"

enum { SENDER, RECEIVER, COUNT = 16384, BYTES = COUNT * sizeof(float) };

static float *input, *output;
static pid_t pids[2];
static char *trap;
static void (*when_writing)(void);
static double patience;
static volatile sig_atomic_t sender_is_writing, yields;

int sched_yield(void)
{
    yields++;
    return syscall(SYS_sched_yield);
}

static void on_news(int signal)
{
    (void)signal;
    sender_is_writing = true;
}

static void on_trap(int signal)
{
    (void)signal;
    CHECK(trap && mprotect(trap, getpagesize(), PROT_READ | PROT_WRITE) == 0);
    trap = NULL;
    if (world.rank == SENDER) {
        sender_is_writing = true;
        kill(pids[RECEIVER], SIGUSR1);
        when_writing();
    }
    for (double end = clock_now() + patience; !sender_is_writing && clock_now() < end;)
        sleep_for(0.001);
}

static void hurry(void) {}

static void dawdle(void)
{
    sleep_for(0.3);
}

static void stall(void)
{
    sleep_for(3);
}

static ucc_coll_args_t call_of(ucc_coll_type_t type, bool in_place)
{
    bool reduces = type == UCC_COLL_TYPE_REDUCE;
    for (int i = 0; i < COUNT; i++) {
        input[i] = world.rank == SENDER ? i : 0.5;
        output[i] = in_place ? input[i] : -1;
    }
    return (ucc_coll_args_t){
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = in_place && world.rank == RECEIVER ? UCC_COLL_ARGS_FLAG_IN_PLACE : 0,
        .coll_type = type,
        .op = UCC_OP_SUM,
        .root = reduces ? RECEIVER : SENDER,
        .src.info = {reduces || world.rank == SENDER ? input : output, COUNT, UCC_DT_FLOAT32,
                     UCC_MEMORY_TYPE_HOST},
        .dst.info = {output, COUNT, UCC_DT_FLOAT32, UCC_MEMORY_TYPE_HOST}};
}

/* `conduct` is the sender's while it writes, and is NULL if it is not expected to. */
static ucc_coll_req_h post(struct team team, ucc_coll_args_t args, void (*conduct)(void))
{
    when_writing = conduct ? conduct : hurry;
    patience = conduct ? 100 : 0.3;
    sender_is_writing = false;
    trap = world.rank == SENDER ? (char *)input + BYTES - getpagesize() : (char *)output;
    CHECK(mprotect(trap, getpagesize(), PROT_NONE) == 0);
    world_meet();
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init_and_post(&args, &request, team.handle));
    return request;
}

static void finish(ucc_coll_req_h request, ucc_coll_type_t type)
{
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    CHECK(!trap || mprotect(trap, getpagesize(), PROT_READ | PROT_WRITE) == 0);
    for (int i = 0; world.rank == RECEIVER && i < COUNT; i++)
        CHECK(output[i] == i + (type == UCC_COLL_TYPE_REDUCE ? 0.5 : 0));
}

static void run(ucc_coll_args_t args, void (*conduct)(void))
{
    finish(post(world, args, conduct), args.coll_type);
    CHECK(sender_is_writing == (conduct != NULL));
}

static void a_receive_ends_when_its_sender_has_written(void)
{
    static void (*const conducts[])(void) = {hurry, dawdle};
    EACH(conduct, conducts) {
        run(call_of(UCC_COLL_TYPE_BCAST, false), *conduct);
        run(call_of(UCC_COLL_TYPE_REDUCE, false), *conduct);
        run(call_of(UCC_COLL_TYPE_REDUCE, true), *conduct);
    }
}

/* Nor does it try to map the receiver, which might have ended by then. So this is the first call. */
static void a_sender_that_is_away_is_not_waited_for_and_writes_nothing_later(void)
{
    size_t known = holdings().segments;
    ucc_coll_req_h request = post(world, call_of(UCC_COLL_TYPE_BCAST, false), NULL);
    if (world.rank == RECEIVER) {
        finish(request, UCC_COLL_TYPE_BCAST);
        memset(output, 0, BYTES);
    }
    world_meet();
    if (world.rank == SENDER)
        finish(request, UCC_COLL_TYPE_BCAST);
    world_meet();
    CHECK(!sender_is_writing);
    CHECK(holdings().segments == known + (world.rank == RECEIVER));
    for (int i = 0; world.rank == RECEIVER && i < COUNT; i++)
        CHECK(output[i] == 0);
}

static void a_sender_that_rounds_otherwise_only_copies(void)
{
    fesetround(world.rank == SENDER ? FE_UPWARD : FE_TONEAREST);
    run(call_of(UCC_COLL_TYPE_REDUCE, false), NULL);
    run(call_of(UCC_COLL_TYPE_BCAST, false), hurry);
    fesetround(FE_TONEAREST);
}

static void a_call_with_a_timeout_is_never_written_to(void)
{
    ucc_context_h first = world.context;
    struct team team = team_open(context_open(world_lib, &world_oob, NULL), params_by_oob(world_oob));
    ucc_coll_args_t args = call_of(UCC_COLL_TYPE_BCAST, false);
    args.flags |= UCC_COLL_ARGS_FLAG_TIMEOUT;
    args.timeout = 100;
    world.context = team.context;
    finish(post(team, args, NULL), args.coll_type);
    world.context = first;
    CHECK(!sender_is_writing);
    team_close(team);
    CHECK_OK(ucc_context_destroy(team.context));
}

static void destroying_a_context_waits_for_the_sender(void)
{
    struct team team = team_open(context_open(world_lib, &world_oob, NULL), params_by_oob(world_oob));
    post(team, call_of(UCC_COLL_TYPE_BCAST, false), stall);
    while (!sender_is_writing)
        turn(team.context);
    log_begin();
    CHECK_OK(ucc_context_destroy(team.context));
    const char *log = log_end();
    char warning[64];
    snprintf(warning, sizeof warning, "waits for pid %d to finish writing", pids[SENDER]);
    CHECK_THAT(occurrences(log, warning) == (world.rank == RECEIVER), "%s", log);
    memset(output, 0, BYTES);
    world_meet();
    for (int i = 0; i < COUNT; i++)
        CHECK(output[i] == 0);
}

static void a_sender_that_dies_while_writing_is_named(void)
{
    char obituary[160];
    snprintf(obituary, sizeof obituary, "%s has died", whereabouts(SENDER));
    ucc_coll_req_h request = post(world, call_of(UCC_COLL_TYPE_BCAST, false), die);
    log_begin();
    ucc_status_t status = wait_for(request, world.context);
    const char *log = log_end();
    CHECK_STATUS(status, UCC_ERR_IO_ERROR);
    CHECK_LOG(log, obituary);
    CHECK(sender_is_writing);
    CHECK_OK(ucc_collective_finalize(request));
}

/* The library then gives its core away while it waits. */
static bool ranks_share_a_core(void)
{
    ucc_coll_args_t args = {.coll_type = UCC_COLL_TYPE_FANOUT, .root = SENDER};
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init(&args, &request, world.handle));
    yields = 0;
    if (world.rank == RECEIVER) {
        CHECK_OK(ucc_collective_post(request));
        CHECK_OK(ucc_context_progress(world.context));
    }
    bool is_shared = world_any(yields > 0);
    if (world.rank == SENDER)
        CHECK_OK(ucc_collective_post(request));
    CHECK_OK(wait_for(request, world.context));
    CHECK_OK(ucc_collective_finalize(request));
    return is_shared;
}

int main(void)
{
    supervise();
    world_open();
    if (skipped(ranks_share_a_core(), "needs two cores"))
        return world_close(), 77;
    pid_t pid = getpid();
    world_allgather(&pid, pids, sizeof pid);
    CHECK_OK(uccx_mem_alloc(BYTES, (void **)&input));
    CHECK_OK(uccx_mem_alloc(BYTES, (void **)&output));
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_trap}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_news, .sa_flags = SA_RESTART}, NULL);

    RUN(a_sender_that_is_away_is_not_waited_for_and_writes_nothing_later);
    RUN(a_receive_ends_when_its_sender_has_written);
    RUN(a_sender_that_rounds_otherwise_only_copies);
    RUN(a_call_with_a_timeout_is_never_written_to);
    RUN(destroying_a_context_waits_for_the_sender);
    doing_test("a_sender_that_dies_while_writing_is_named");
    a_sender_that_dies_while_writing_is_named();
    return world_close();
}
