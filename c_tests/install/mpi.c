// An MPI program that knows nothing of UCC. It fails unless an allreduce counts its ranks.

#include <mpi.h>

int main(int argc, char **argv)
{
    int size, count = 1;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Finalize();
    return count != size;
}
