/* The stuck job of docs/tools.md. Rank 3 prints its pid, and the root waits for a file named `go`. */
#include <mpi.h>
#include <stdio.h>
#include <unistd.h>

static void sum(void)
{
    double residual = 0;
    MPI_Allreduce(MPI_IN_PLACE, &residual, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

int main(void)
{
    int rank, step = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 3) {
        printf("%d\n", getpid());
        fflush(stdout);
    }
    for (int call = 1; call <= 810; call++)
        sum();
    while (rank == 0 && access("go", F_OK) != 0)
        usleep(10000);
    MPI_Bcast(&step, 1, MPI_INT, 0, MPI_COMM_WORLD);
    sum();
    return MPI_Finalize();
}
