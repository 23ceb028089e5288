/* Contexts other than one per process over the whole world. */
#include "harness/harness.h"

static void work_as_one_team(ucc_context_h context)
{
    struct team team = team_open(context, params_by_oob(world_oob));
    exercise(team);
    world_meet_progressing(context);
    team_close(team);
}

static void without_an_oob(void)
{
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    work_as_one_team(context);
    work_as_one_team(context);
    CHECK_OK(ucc_context_destroy(context));
}

/* Torch builds its context over whichever group runs first, and uses it for all later ones. */
/* Each has connections of its own, which its destruction flushes. */
static void teams_without_an_oob_end_in_any_order(void)
{
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    struct team teams[2];
    EACH(team, teams)
        *team = team_open(context, params_by_oob(world_oob));
    EACH(team, teams)
        case_run(*team, (struct test_case){ALLTOALL, 3});
    world_meet();
    team_close(teams[world.rank % 2]);
    team_close(teams[1 - world.rank % 2]);
    CHECK_OK(ucc_context_destroy(context));
}

static void members_from_different_groups(void)
{
    SKIP_ON_LIBUCC("cannot create such a team");
    struct group group;
    group_split(&group, world.rank % 2, world.rank);
    ucc_context_h context = context_open(world_lib, &group.oob, NULL);
    groups_settle();
    struct team own = team_open(context, params_by_oob(group.oob));
    groups_settle();
    work_as_one_team(context);
    exercise(own);
    team_close(own);
    CHECK_OK(ucc_context_destroy(context));
    groups_settle();
}

/* Open MPI's OOB runs its progress engine, which calls progress on every context. */
static ucc_status_t test_and_progress(void *request)
{
    CHECK_OK(ucc_context_progress(world.context));
    return world_oob.req_test(request);
}

static void the_oob_reenters_progress(void)
{
    ucc_oob_coll_t oob = world_oob;
    oob.req_test = test_and_progress;
    struct call *meanwhile = call_start(world, (struct test_case){ALLREDUCE, 100001});
    ucc_context_h second = context_open(world_lib, &oob, NULL);
    struct team team = team_open(world.context, params_by_oob(oob));
    call_finish(meanwhile);
    exercise(team);
    world_meet_progressing(world.context);
    team_close(team);
    work_as_one_team(second);
    CHECK_OK(ucc_context_destroy(second));
}

static void with_many_memory_segments(void)
{
    enum { SEGMENTS = 33 };
    bool few = skipped(against_libucc, "libucc 1.8 takes at most 32 segments");
    struct buffer *heap = buffer_new(SEGMENTS * 4 * KiB, 0, 0);
    ucc_mem_map_t segments[SEGMENTS];
    for (int i = 0; i < SEGMENTS; i++)
        segments[i] = (ucc_mem_map_t){heap->at + i * 4 * KiB, 4 * KiB};
    ucc_context_params_t params = {
        .mask = UCC_CONTEXT_PARAM_FIELD_OOB | UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS,
        .oob = world_oob,
        .mem_params = {segments, few ? 2 : SEGMENTS},
    };
    ucc_context_config_h config;
    ucc_context_h context;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    CHECK_OK(ucc_context_create(world_lib, &params, config, &context));
    ucc_context_config_release(config);
    GARBAGE(segments);
    work_as_one_team(context);
    CHECK_OK(ucc_context_destroy(context));
    buffer_check(heap, "the segments");
    buffer_free(heap);
}

/* An OOB among ranks that all live in this thread. It keeps every round, so nobody can be late. */

enum { LOCAL_RANKS = 4, MOST_ROUNDS = 16 };

static struct local_rank {
    int rounds;
    size_t bytes;
    char *dst, *sent[MOST_ROUNDS];
} local_ranks[LOCAL_RANKS];

static ucc_status_t local_allgather(void *src, void *dst, size_t bytes, void *info, void **request)
{
    struct local_rank *me = *request = info;
    CHECK(me->rounds < MOST_ROUNDS);
    me->sent[me->rounds++] = memcpy(allocate(1, bytes), src, bytes);
    me->bytes = bytes;
    me->dst = dst;
    return UCC_OK;
}

static ucc_status_t local_test(void *request)
{
    struct local_rank *me = request;
    EACH(peer, local_ranks)
        if (peer->rounds < me->rounds)
            return UCC_INPROGRESS;
    for (int i = 0; i < LOCAL_RANKS; i++)
        memcpy(me->dst + i * me->bytes, local_ranks[i].sent[me->rounds - 1], me->bytes);
    return UCC_OK;
}

static ucc_status_t local_free(void *request)
{
    return request ? UCC_OK : UCC_ERR_INVALID_PARAM;
}

static void turn_all(struct team *teams)
{
    for (int i = 0; i < LOCAL_RANKS; i++)
        CHECK_OK(ucc_context_progress(teams[i].context));
}

static void run_on_all(struct team *teams, struct test_case is)
{
    struct call *calls[LOCAL_RANKS];
    for (int i = 0; i < LOCAL_RANKS; i++)
        calls[i] = call_start(teams[i], is);
    EACH(call, calls) {
        while (ucc_collective_test((*call)->request) == UCC_INPROGRESS)
            turn_all(teams);
        call_finish(*call);
    }
}

/* Any call that waited for a peer would hang here. */
static void several_ranks_in_one_thread(void)
{
    if (world.rank != 0)
        return;
    struct team teams[LOCAL_RANKS];
    for (int i = 0; i < LOCAL_RANKS; i++) {
        ucc_oob_coll_t oob = {local_allgather, local_test,  local_free,
                              &local_ranks[i], LOCAL_RANKS, i};
        teams[i] = team_post(context_open(world_lib, NULL, NULL), params_by_oob(oob));
    }
    for (int ready = 0; ready < LOCAL_RANKS; turn_all(teams)) {
        ready = 0;
        EACH(team, teams) {
            ucc_status_t status = ucc_team_create_test(team->handle);
            CHECK(status >= 0);
            ready += status == UCC_OK;
        }
    }
    static const size_t counts[] = {3, 3000, 200001};
    EACH_COLLECTIVE(c)
        EACH(count, counts)
            if (case_applies(teams[0], (struct test_case){c}))
                run_on_all(teams, (struct test_case){c, *count, .root = c % LOCAL_RANKS});
    SKIP_ON_LIBUCC("waits for the other ranks when it destroys a context");
    EACH(team, teams) {
        team_close(*team);
        CHECK_OK(ucc_context_destroy(team->context));
    }
    EACH(rank, local_ranks)
        EACH(block, rank->sent)
            free(*block);
}

static struct {
    char *results;
    size_t size;
} swapped;

static ucc_status_t note_allgather(void *mine, void *all, size_t size, void *info, void **request)
{
    swapped.results = all, swapped.size = size;
    return world_oob.allgather(mine, all, size, info, request);
}

static ucc_status_t swap_ranks_1_and_2(void *request)
{
    ucc_status_t status = world_oob.req_test(request);
    char *one = swapped.results + swapped.size, *two = one + swapped.size;
    for (size_t i = 0; status == UCC_OK && i < swapped.size; i++) {
        char byte = one[i];
        one[i] = two[i], two[i] = byte;
    }
    return status;
}

static void an_oob_out_of_order_fails_on_every_rank(void)
{
    SKIP_ON_LIBUCC("does not check");
    NEEDS_RANKS(3);
    ucc_context_params_t params = {.mask = UCC_CONTEXT_PARAM_FIELD_OOB, .oob = world_oob};
    params.oob.allgather = note_allgather, params.oob.req_test = swap_ranks_1_and_2;
    ucc_context_config_h config;
    ucc_context_h context;
    CHECK_OK(ucc_context_config_read(world_lib, NULL, &config));
    log_begin();
    CHECK_STATUS(ucc_context_create(world_lib, &params, config, &context), UCC_ERR_INVALID_PARAM);
    CHECK(strstr(log_end(), "not in rank order"));
    ucc_context_config_release(config);
}

int main(void)
{
    world_open();
    RUN(without_an_oob);
    RUN(teams_without_an_oob_end_in_any_order);
    RUN(members_from_different_groups);
    RUN(the_oob_reenters_progress);
    RUN(with_many_memory_segments);
    RUN(several_ranks_in_one_thread);
    RUN(an_oob_out_of_order_fails_on_every_rank);
    return world_close();
}
