/* Rank 1 of two, on a host of its own, is first late and then cut off. Run with UCC_HOST_TIMEOUT=1.5. */
#include <unistd.h>

#include "job.h"

int main(void)
{
    int one = 1, sum;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int delay = 0; delay <= 3; delay += 3) {
        sleep(world_rank * delay);
        CHECK(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD) == MPI_SUCCESS);
        CHECK(sum == 2);
    }
    /* By then the last sum has arrived on both. */
    sleep(1);
    CHECK(world_rank == 0 || system("ip link set net0 down") == 0);
    /* Each waits for the other. */
    CHECK(MPI_Bcast(&one, 1, MPI_INT, 1 - world_rank, MPI_COMM_WORLD) != MPI_SUCCESS);
    sleep(2);
    CHECK(world_rank == 0 || system("ip link set net0 up") == 0);
    must_serve(2);
    may_serve(1);
    job_finish();
}
