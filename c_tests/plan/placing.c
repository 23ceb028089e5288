/* uccx_place_stages: its maps go unchanged into real teams.
 *
 *     placing HOSTS STAGES:CROSSINGS...
 *
 * HOSTS has each rank's host as a digit, and CROSSINGS is the fewest that STAGES allow. */
#include "refusal.h"

static const char *hosts;
static char **cases;

static struct {
    uccx_placement_t is;
    uint64_t pipeline[MAX_RANKS], data_parallel[MAX_RANKS];
} out;

static uccx_placement_t *fresh_placement(void)
{
    GARBAGE(out);
    out.is.pipeline_eps = out.pipeline;
    out.is.data_parallel_eps = out.data_parallel;
    return &out.is;
}

static void check_team(ucc_ep_map_t map, uint64_t ep)
{
    struct team team = team_open(world.context, params_by_map(map, ep, NO_ID));
    case_run(team, (struct test_case){ALLGATHER, 3});
    team_close(team);
}

/* `team` has all ranks, in any order. */
static void place_on(struct team team, int stages, int fewest)
{
    CHECK_OK(uccx_place_stages(&(uccx_place_params_t){0, team.handle, stages}, fresh_placement()));
    int replicas = world.size / stages;
    CHECK(out.is.pipeline_map.ep_num == (uint64_t)stages && out.pipeline[stages] == UNTOUCHED);
    CHECK(out.is.data_parallel_map.ep_num == (uint64_t)replicas);
    CHECK(out.data_parallel[replicas] == UNTOUCHED);

    /* The grid, from where each rank says that it is. */
    int places[MAX_RANKS], grid[MAX_RANKS], place = out.is.replica * stages + out.is.stage;
    world_allgather(&place, places, sizeof place);
    memset(grid, -1, sizeof grid);
    for (int rank = 0; rank < world.size; rank++) {
        CHECK(places[rank] < world.size && grid[places[rank]] == -1);
        grid[places[rank]] = rank;
    }
    for (int stage = 0; stage < stages; stage++)
        CHECK((int)out.pipeline[stage] == grid[out.is.replica * stages + stage]);
    for (int replica = 0; replica < replicas; replica++)
        CHECK((int)out.data_parallel[replica] == grid[replica * stages + out.is.stage]);
    int crossings = 0;
    for (int at = 0; at < world.size; at++)
        crossings += at % stages > 0 && hosts[grid[at]] != hosts[grid[at - 1]];
    CHECK_THAT(crossings == fewest, "%d boundaries cross hosts", crossings);
    CHECK(out.is.n_crossings == (uint64_t)crossings);

    check_team(out.is.pipeline_map, out.is.stage);
    check_team(out.is.data_parallel_map, out.is.replica);
}

static void the_fewest_boundaries_cross_hosts(void)
{
    ucc_ep_map_t backwards = map_strided(world.size - 1, -1, world.size);
    struct team reversed =
        team_open(world.context, params_by_map(backwards, world.size - 1 - world.rank, NO_ID));
    for (char **text = cases; *text; text++) {
        int stages, fewest;
        doing("case %s", *text);
        CHECK(sscanf(*text, "%d:%d", &stages, &fewest) == 2);
        place_on(world, stages, fewest);
        place_on(reversed, stages, fewest);
    }
    team_close(reversed);
}

#define REFUSES(wanted, words, ...) \
    CHECK_REFUSED(uccx_place_stages((&(uccx_place_params_t){__VA_ARGS__}), &out.is), wanted, \
                  out, words)

static void bad_arguments_are_refused(void)
{
    fresh_placement();
    REFUSES(UCC_ERR_INVALID_PARAM, "the team is NULL", 0, NULL, 1);
    REFUSES(UCC_ERR_INVALID_PARAM, "n_stages is 0", 0, world.handle, 0);
    REFUSES(UCC_ERR_INVALID_PARAM, "no whole pipelines", 0, world.handle, world.size + 1);
    REFUSES(UCC_ERR_NOT_SUPPORTED, "unknown bits 0x1", 1, world.handle, 1);
    CHECK_REFUSED(uccx_place_stages(NULL, &out.is), UCC_ERR_INVALID_PARAM, out, "params is NULL");
    out.is.data_parallel_eps = NULL;
    REFUSES(UCC_ERR_INVALID_PARAM, "data_parallel_eps is NULL", 0, world.handle, 1);
}

static void a_team_of_unrelated_contexts_is_refused(void)
{
    NEEDS_RANKS(2);
    ucc_context_h context = context_open(world_lib, NULL, NULL);
    struct team team = team_open(context, params_by_oob(world_oob));
    fresh_placement();
    REFUSES(UCC_ERR_NOT_SUPPORTED, "not created over one OOB", 0, team.handle, 1);
    team_close(team);
    CHECK_OK(ucc_context_destroy(context));
}

int main(int argc, char **argv)
{
    world_open();
    CHECK(argc > 2 && strlen(argv[1]) == (size_t)world.size);
    hosts = argv[1];
    cases = argv + 2;
    RUN(the_fewest_boundaries_cross_hosts);
    RUN(bad_arguments_are_refused);
    RUN(a_team_of_unrelated_contexts_is_refused);
    return world_close();
}
