/* Five allreduces, for the tests that are about how a program is linked or started. */
#include "job.h"

int main(void)
{
    job_start(MPI_THREAD_SINGLE);
    for (int term = 0, sum; term < 5; term++) {
        MPI_Allreduce(&term, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        CHECK(sum == term * world_size);
        must_serve(1);
    }
    job_finish();
}
