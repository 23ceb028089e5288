/* Two broadcasts on a communicator that has no parent. In the first, the root alone spells its
 * datatype as a derived one. */
#include <mpi.h>

int main(void)
{
    MPI_Group group;
    MPI_Comm comm;
    MPI_Datatype one_int;
    int rank, wrong = 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_group(MPI_COMM_WORLD, &group);
    MPI_Comm_create_from_group(group, "all", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Comm_rank(comm, &rank);
    MPI_Type_contiguous(1, MPI_INT, &one_int);
    MPI_Type_commit(&one_int);
    for (int round = 1; round <= 2; round++) {
        int value = rank ? -1 : round;
        MPI_Bcast(&value, 1, rank == 0 && round == 1 ? one_int : MPI_INT, 0, comm);
        wrong |= value != round;
    }
    MPI_Type_free(&one_int);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Finalize();
    return wrong;
}
