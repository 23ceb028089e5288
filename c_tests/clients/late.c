/* Four ranks, of which rank 3 is late on a team with rank 2, which then keeps rank 0 waiting.
 *   late ROUNDS end|hang|kill
 * With `hang`, rank 3 stays away from one more round. With `kill`, all die of SIGKILL. */
#include <signal.h>
#include <unistd.h>

#include "../harness/harness.h"

enum { LATENESS_US = 50000, COUNT = 1000, OVERLAPPING = 3, PAIR_ID = 7 };

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    world_open();
    int rank = world.rank, rounds = atoi(argv[1]);
    ucc_ep_map_t beside = map_strided(rank / 2 * 2, 1, 2), across = map_strided(rank % 2, 2, 2);
    struct team pair = team_open(world.context, params_by_map(beside, rank % 2, PAIR_ID));
    struct team cross = team_open(world.context, params_by_map(across, rank / 2, NO_ID));

    struct call *calls[OVERLAPPING];
    for (int i = 0; i < OVERLAPPING; i++)
        calls[i] = call_start(world, (struct test_case){ALLGATHER, COUNT, .seed = i});
    for (int i = 0; i < OVERLAPPING; i++)
        call_finish(calls[i]);

    for (int round = 0; round < rounds + (strcmp(argv[2], "hang") == 0); round++) {
        if (rank == 3 && round == rounds) {
            usleep(20 * LATENESS_US);
            printf("rank 3 hangs\n");
            fflush(stdout);
            pause();
        } else if (rank == 3) {
            usleep(LATENESS_US);
        }
        case_run(pair, (struct test_case){ALLREDUCE, COUNT});
        case_run(cross, (struct test_case){ALLTOALL, COUNT});
    }
    if (strcmp(argv[2], "kill") == 0) {
        world_meet();
        raise(SIGKILL);
    }
    team_close(pair);
    team_close(cross);
    return world_close();
}
