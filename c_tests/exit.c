/* A rank may exit the moment its last collective completes, with or without any teardown.
 *
 * Stage k is a team of the ranks from k up. Its root, rank k, is early and then leaves. */
#include <unistd.h>

#include "harness/harness.h"

int main(void)
{
    static const struct test_case stages[] = {
        {BCAST, 2},           {BCAST, 3000},        {BCAST, 500001}, {SCATTERV, 100001},
        {GATHER, 100001, .root = 1}, {REDUCE, 3000, .root = 1}, {ALLREDUCE, 300001},
        {ALLTOALL, 100001},   {ALLGATHER, 100},
    };
    world_open();
    CHECK(world.size == LENGTH(stages) + 1);
    doing_test("exit");

    struct team teams[LENGTH(stages)];
    int last = world.rank < world.size - 1 ? world.rank : world.rank - 1;
    for (int k = 0; k <= last; k++) {
        ucc_ep_map_t map = map_strided(k, 1, world.size - k);
        teams[k] = team_open(world.context, params_by_map(map, world.rank - k, k));
    }
    world_meet();

    for (int k = 0; k <= last; k++) {
        if (world.rank != k)
            usleep(20 * 1000); /* Any delay is right; this one lets the leaver go first. */
        case_run(teams[k], stages[k]);
    }
    if (world.rank % 3 != 2)
        _exit(EXIT_SUCCESS);
    for (int k = 0; k <= last; k++)
        team_close(teams[k]);
    return world_close();
}
