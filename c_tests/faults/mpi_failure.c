/* An MPI program whose ranks disagree on a count, and which would then use the result.
 *   mpi_failure blocking|nonblocking */
#include <mpi.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    int rank, ones[2] = {1, 1}, sums[2] = {0, 0};
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int count = rank == 0 ? 2 : 1;
    if (strcmp(argv[1], "blocking") == 0) {
        MPI_Allreduce(ones, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    } else {
        MPI_Iallreduce(ones, sums, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    printf("rank %d went on with the sum %d\n", rank, sums[0]);
    fflush(stdout);
    return MPI_Finalize();
}
