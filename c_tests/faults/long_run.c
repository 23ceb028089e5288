/* Memory, descriptors and mappings stay flat.
 *   long_run [PERCENT]   of 100,000 team cycles and 10 million collectives; 2 unless given
 * To count the heap exactly, it needs the GLIBC_TUNABLES that CMakeLists.txt gives it. */
#include "support.h"

static double scale = 0.02;

/* Fills the pools and caches, and then allows no growth beyond `slack`, however many steps. */
static void stay_flat(long warm_up, long steps, void (*step)(long), size_t slack)
{
    long i = 0;
    for (; i < warm_up; i++)
        step(i);
    struct holdings before = holdings();
    for (; i < warm_up + steps; i++)
        step(i);
    if (world.rank == 0)
        printf("%ld steps: heap from %zu to %zu bytes\n", steps, before.heap, holdings().heap);
    check_holdings(before, slack);
}

/* On a busy machine a rank that yields loses a whole time slice, and one that sleeps does not. */
static void nap(int *turns)
{
    CHECK_OK(ucc_context_progress(world.context));
    if (++*turns % 64 == 0)
        sleep_for(1e-6);
}

static void run_to_end(ucc_coll_args_t *args, struct team team)
{
    ucc_coll_req_h request;
    CHECK_OK(ucc_collective_init_and_post(args, &request, team.handle));
    for (int turns = 0; ucc_collective_test(request) == UCC_INPROGRESS;)
        nap(&turns);
    CHECK_OK(ucc_collective_test(request));
    CHECK_OK(ucc_collective_finalize(request));
}

/* Without the harness, whose checks would take most of the time. */
static int64_t run(struct team team, ucc_coll_args_t args, int64_t value)
{
    args.mask |= UCC_COLL_ARGS_FIELD_FLAGS;
    args.flags = UCC_COLL_ARGS_FLAG_IN_PLACE;
    args.src.info = (ucc_coll_buffer_info_t){&value, 1, UCC_DT_INT64, UCC_MEMORY_TYPE_HOST};
    args.dst.info = args.src.info;
    run_to_end(&args, team);
    return value;
}

static void sum(struct team team, long i, uint64_t mask)
{
    ucc_coll_args_t args = {mask, UCC_COLL_TYPE_ALLREDUCE, .op = UCC_OP_SUM, .tag = i % 64};
    CHECK(run(team, args, i + team.rank) == team.size * i + team.size * (team.size - 1) / 2);
}

/* Ids come round again, as MPI's do. */
static void team_cycle(long i)
{
    struct team team = world;
    if (i % 100 == 0)
        team = team_post(world.context, params_by_oob(world_oob));
    else if (i % 4 == 0)
        CHECK_OK(ucc_team_create_from_parent(world.rank, 1, world.handle, &team.handle));
    else
        team = team_of_all(i % 2 ? (uint64_t)i % 32 : NO_ID);
    for (int turns = 0; ucc_team_create_test(team.handle) == UCC_INPROGRESS;)
        nap(&turns);
    sum(team, i, i % 3 ? 0 : UCC_COLL_ARGS_FIELD_TAG);
    team_close(team);
}

static void teams_come_and_go(void)
{
    stay_flat(3000, 100000 * scale, team_cycle, 32 * KiB);
}

/* Each team has an id of its own, a call that times out on rank 0 although the others end
 * it, and a broadcast that only its root makes. */
static void failing_team(long i)
{
    struct team team = team_of_all(1000 + i);
    struct call *late = call_new(team, (struct test_case){BCAST, 1, .root = 1});
    call_set_timeout(late, world.rank == 0 ? 0 : 1000);
    for (int rank = 0; rank < 2; rank++) {
        if ((world.rank > 0) == rank)
            wait_for(call_post(call_init(late))->request, world.context);
        sum(world, i, 0);
    }
    call_discard(late);
    if (world.rank == 0)
        case_run(team, (struct test_case){BCAST, 1000});
    team_close(team);
}

static void failures_leave_nothing(void)
{
    log_begin();
    stay_flat(300, 50000 * scale, failing_team, 64 * KiB);
    log_end();
}

static void collective(long i)
{
    ucc_coll_args_t bcast = {0, UCC_COLL_TYPE_BCAST, .root = i / 64 % world.size};
    if (i % 8)
        CHECK(run(world, bcast, world.rank == (int)bcast.root ? i : -1) == i);
    else
        sum(world, i, i % 16 ? 0 : UCC_COLL_ARGS_FIELD_TAG);
}

static void collectives_go_on(void)
{
    stay_flat(10000, 10000000 * scale, collective, 64 * KiB);
}

static void wait_aside(long i)
{
    size_t before = holdings().heap;
    ucc_ep_map_t map = map_strided(1, 1, 2);
    struct team aside = team_open(world.context, params_by_map(map, world.rank - 1, 0));
    if (world.rank == 2)
        sleep_for(0.2);
    sum(aside, i, 0);
    team_close(aside);
    CHECK(holdings().heap < before + 12 * MiB);
}

static void stream(long i)
{
    enum { CALLS = 2048, BYTES = 16 * KiB };
    static char data[BYTES];
    struct team pair = team_open(world.context, params_by_map(map_strided(0, 1, 2), world.rank, 0));
    ucc_coll_args_t args = {0, UCC_COLL_TYPE_BCAST,
                            {.info = {data, BYTES, UCC_DT_UINT8, UCC_MEMORY_TYPE_HOST}}};
    for (int call = 0; call < CALLS; call++) {
        char mark = mix(i, call);
        data[0] = data[BYTES - 1] = world.rank == 0 ? mark : ~mark;
        run_to_end(&args, pair);
        CHECK(data[0] == mark && data[BYTES - 1] == mark);
    }
    team_close(pair);
}

/* Rank 0 sends 32 MiB to rank 1, which asks for none of it while it waits for rank 2. */
static void lap(long i)
{
    if (world.rank != 0)
        wait_aside(i);
    if (world.rank != 2)
        stream(i);
    meet_dozing(world.context);
}

static void a_root_runs_far_ahead(void)
{
    CHECK(world.size == 3);
    stay_flat(1, 2 + 100 * scale, lap, 4 * MiB);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        scale = atof(argv[1]) / 100;
    setenv("UCC_YIELD", "n", false);
    world_open();
    /* Connects every pair, which UCX does on first use. */
    exercise(world);
    RUN(teams_come_and_go);
    RUN(collectives_go_on);
    RUN(a_root_runs_far_ahead);
    RUN(failures_leave_nothing);
    return world_close();
}
