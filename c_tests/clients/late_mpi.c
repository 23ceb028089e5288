/* What late.c does, in a program that knows only MPI.
 *   late_mpi ROUNDS end|hang|abort */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LATENESS_US = 50000, COUNT = 1000, OVERLAPPING = 3 };

static int in[2 * COUNT], out[OVERLAPPING][4 * COUNT];

static void keep_second(void *first, void *second, int *count, MPI_Datatype *type)
{
    (void)first, (void)second, (void)count, (void)type;
}

int main(int argc, char **argv)
{
    int rank, rounds = atoi(argv[1]);
    MPI_Comm pair, cross;
    MPI_Op own;
    MPI_Request requests[OVERLAPPING];
    MPI_Status statuses[OVERLAPPING];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d has pid %d\n", rank, getpid());
    fflush(stdout);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, 0, &pair);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, 0, &cross);
    MPI_Comm_set_name(pair, "pair \"A\\B\"");

    MPI_Op_create(keep_second, 1, &own);
    MPI_Reduce(in, out, 1, MPI_INT, own, 0, MPI_COMM_WORLD);
    for (int i = 0; i < OVERLAPPING; i++)
        MPI_Iallgather(in, COUNT, MPI_INT, out[i], COUNT, MPI_INT, MPI_COMM_WORLD, &requests[i]);
    MPI_Waitall(OVERLAPPING, requests, statuses);

    for (int round = 0; round < rounds + (strcmp(argv[2], "end") != 0); round++) {
        if (rank == 3 && round == rounds) {
            usleep(20 * LATENESS_US);
            if (strcmp(argv[2], "abort") == 0)
                MPI_Abort(MPI_COMM_WORLD, 9);
            printf("rank 3 hangs\n");
            fflush(stdout);
            pause();
        } else if (rank == 3) {
            usleep(LATENESS_US);
        }
        MPI_Allreduce(in, out, COUNT, MPI_INT, MPI_SUM, pair);
        MPI_Alltoall(in, COUNT, MPI_INT, out, COUNT, MPI_INT, cross);
    }
    return MPI_Finalize();
}
