/* Three ranks get stuck on the world and on a split, and the last asks `ucc_info --job` why. */
#include <unistd.h>

#include "../harness/examine.h"
#include "job.h"

int main(void)
{
    int value = 1, sum;
    MPI_Comm pair;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_split(MPI_COMM_WORLD, world_rank > 0, -world_rank, &pair);
    /* All but the first are repeated calls, which take the shortest path. */
    for (int call = 0; call < 100; call++)
        MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (world_rank == 2)
        EXAMINE(text("%d", getpid()), NULL, "a job of 3, with ranks 0-2 here",
                "rank 0 .*: in allreduce 101 of team [0-9]+ \\[4 bytes, int32, sum\\], for",
                "before: allreduce 100, allreduce 99, ",
                "rank 0 waits in allreduce 101 of team [0-9]+ for rank",
                text("rank 1 waits in bcast 1 of team [0-9]+ \\(ranks 2,1\\) for rank 2 "
                     "\\(host0, pid %d\\), which is asleep outside any collective",
                     getpid()));
    MPI_Bcast(&value, 1, MPI_INT, 0, pair);
    MPI_Allreduce(&value, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(sum == world_size);
    MPI_Comm_free(&pair);
    job_finish();
}
