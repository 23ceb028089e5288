/* Which calls go to NCCL, and which stay on our schedules. An argument names a job that it cannot
 * serve. */
#include "ee_stream.h"
#include "nccl.h"

static const struct test_case sum = {ALLREDUCE, LONG};

static void expect_route(struct team team, struct test_case is, bool on_nccl)
{
    if (!case_applies(team, is))
        return;
    long before = nccl_calls();
    /* Some varying blocks are empty, and in one call all may be. */
    for (int run = 0; run < (has(is.collective, VARIES) ? 4 : 1); run++, is.count += 1237)
        case_run(team, is);
    CHECK_THAT(world_any(nccl_calls() > before) == on_nccl, "it took the other route");
}

/* Rank 0's log of two calls in a context of their own, made with one more setting. */
static const char *log_with(const char *name, const char *value, bool on_nccl)
{
    char *before = getenv(name) ? strdup(getenv(name)) : NULL;
    setenv(name, value, 1);
    log_begin();
    ucc_lib_h lib = lib_open(NULL, UCC_THREAD_SINGLE);
    for (int i = 0; i < 2; i++) {
        struct team team = team_open(context_open(lib, &world_oob, NULL), params_by_oob(world_oob));
        expect_route(team, sum, on_nccl);
        team_close(team);
        CHECK_OK(ucc_context_destroy(team.context));
    }
    CHECK_OK(ucc_finalize(lib));
    before ? setenv(name, before, 1) : unsetenv(name);
    free(before);
    return log_end();
}

static void host_calls_load_nothing(void)
{
    memory_choose(HOST_MEMORY, HOST_MEMORY);
    exercise(world);
    CHECK(!dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD));
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
}

static void every_collective(void)
{
    static const unsigned hows[] = {0, IN_PLACE, ALIASED, GAPS | REVERSED, ABSOLUTE | COUNTS_64};
    EACH_COLLECTIVE(c)
        EACH(how, hows) {
            struct test_case is = {c, 5001, .root = (how - hows) % world.size, .how = *how};
            expect_route(world, is, !has(c, NO_DATA));
        }
    CHECK(nccl_count(EMU_NCCL_INITS) == 1 && nccl_count(EMU_NCCL_DEFERRED_LAUNCHES) > 0);
}

static void only_results_that_would_be_ours(void)
{
    const struct { const struct element *element; ucc_reduction_op_t op; bool on_nccl; } pairs[] = {
        {ELEMENT(UINT8), UCC_OP_MAX, true},           {ELEMENT(BFLOAT16), UCC_OP_SUM, true},
        {ELEMENT(FLOAT64_COMPLEX), UCC_OP_SUM, true}, {ELEMENT(FLOAT64_COMPLEX), UCC_OP_PROD},
        {ELEMENT(INT32), UCC_OP_AVG},                 {ELEMENT(FLOAT32), UCC_OP_MAX},
        {ELEMENT(INT16), UCC_OP_SUM},                 {ELEMENT(INT32), UCC_OP_BXOR},
    };
    EACH(pair, pairs)
        expect_route(world, (struct test_case){ALLREDUCE, 2001, pair->element, pair->op},
                     pair->on_nccl);
    expect_route(world, (struct test_case){BCAST, 2001, ELEMENT(INT128)}, true);
    expect_route(world, (struct test_case){ALLREDUCE, SHORT}, false);
}

static void one_rank_with_a_host_buffer(void)
{
    for (int odd = 0; odd < world.size; odd++) {
        enum memory kind = world.rank == odd ? HOST_MEMORY : DEVICE_MEMORY;
        memory_choose(kind, kind);
        /* In the other two the odd rank's block may be empty, and then it has no buffer. */
        EACH_COLLECTIVE(c)
            if (c != GATHERV && c != SCATTERV)
                expect_route(world, (struct test_case){c, 5001}, false);
        memory_choose(DEVICE_MEMORY, kind);
        expect_route(world, sum, false);
    }
    memory_choose(DEVICE_MEMORY, MANAGED_MEMORY);
    expect_route(world, sum, true);
    memory_choose(DEVICE_MEMORY, DEVICE_MEMORY);
}

/* The emulator aborts if two ranks launch on their communicators in different orders. */
static void teams_posted_in_different_orders(void)
{
    enum { TEAMS = 3 };
    struct team teams[TEAMS];
    struct call *calls[TEAMS];
    EACH(team, teams)
        expect_route(*team = team_open(world.context, params_by_oob(world_oob)), sum, true);
    for (int round = 0; round < 12; round++) {
        long before = nccl_calls();
        for (int i = 0; i < TEAMS; i++) {
            int at = (i + round * (world.rank + 1) + round / 6) % TEAMS;
            calls[at] = call_start(teams[at], (struct test_case){ALLREDUCE, 3001 + at});
        }
        EACH(call, calls)
            call_finish(*call);
        CHECK(round % TEAMS != 0 || nccl_calls() > before);
    }
    EACH(team, teams)
        team_close(*team);
}

static void a_persistent_request_outlives_its_team(void)
{
    struct team team = team_open(world.context, params_by_oob(world_oob));
    struct call *call = call_init(call_new(team, (struct test_case){ALLGATHER, 999, .how = PERSISTENT}));
    long before = nccl_calls();
    for (int run = 0; run < 3; run++) {
        call_refill(call, run);
        call_post(call);
        if (run == 2)
            team_close(team);
        call_wait(call);
        call_check(call);
    }
    call_free(call);
    CHECK(nccl_calls() == before + 3);
}

static void not_beside_an_execution_engine(void)
{
    struct engine engine = {0};
    select_gpu();
    engine_open(&engine, world);
    expect_route(world, sum, false);
    engine_close(&engine);
    expect_route(world, sum, true);
}

static void tls_selects_and_the_trace_tells(void)
{
    CHECK(!*log_with("UCC_TLS", "all", true));
    CHECK(!*log_with("UCC_TLS", "^nccl", false));
    CHECK(!*log_with("UCC_TLS", "cuda,ucp", false));
    const char *log = log_with("UCC_COLL_TRACE", "info", true);
    CHECK(occurrences(log, "coll_route: allreduce on TL_NCCL") == (world.rank == 0 ? 2 : 0));
}

static const char *reason;

static void it_says_why_once(void)
{
    const char *log = log_with("UCC_COLL_TRACE", "debug", false);
    CHECK_THAT(occurrences(log, "NCCL is not used") == 1 && strstr(log, reason) &&
                   occurrences(log, "allreduce on TL_CUDA") == 2,
               "it says:\n%s", log);
    CHECK(nccl_count(EMU_NCCL_INITS) == 0);
}

static void host_ids_let_ranks_share_a_gpu(void)
{
    setenv("NCCL_HOSTID", world.rank ? "other" : "first", 1);
    log_with("UCC_TL_NCCL_SHARED_GPUS", "y", true);
}

int main(int argc, char **argv)
{
    world_open();
    if (skipped(!driver_symbol("emu_count"), "needs the emulator"))
        return EXIT_SKIPPED;
    if (argc == 1) {
        RUN(host_calls_load_nothing);
        RUN(every_collective);
        RUN(only_results_that_would_be_ours);
        RUN(one_rank_with_a_host_buffer);
        RUN(teams_posted_in_different_orders);
        RUN(a_persistent_request_outlives_its_team);
        RUN(tls_selects_and_the_trace_tells);
        RUN(not_beside_an_execution_engine);
    } else if (strcmp(argv[1], "shared") == 0) {
        reason = "ranks share a GPU";
        RUN(it_says_why_once);
        RUN(host_ids_let_ranks_share_a_gpu);
    } else if (strcmp(argv[1], "versions") == 0) {
        setenv("EMU_NCCL_VERSION", world.rank ? "22304" : "22203", 1);
        reason = "22304";
        RUN(it_says_why_once);
    } else {
        reason = "libnccl.so.2: file too short";
        RUN(it_says_why_once);
    }
    int status = world_close();
    CHECK(nccl_count(EMU_NCCL_LIVE_COMMUNICATORS) == 0 && nccl_count(EMU_NCCL_ABORTS) == 0);
    CHECK(count_of(EMU_LIVE_STREAMS) == 0 && count_of(EMU_LIVE_EVENTS) == 0);
    return status;
}
