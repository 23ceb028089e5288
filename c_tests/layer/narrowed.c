/* Large-count calls under an MPI that has none, as mpi4py's wheels make them: by weak symbols, which
 * the layer defines. Those with a user's operation or on an intercommunicator are left to the MPI. */
#include <mpi.h>
#include <stdio.h>

#define WEAK __attribute__((weak))
WEAK int MPI_Allreduce_c(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm);
WEAK int MPI_Ireduce_scatter_c(const void *, void *, const MPI_Count *, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Request *);
WEAK int MPI_Gatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *, const MPI_Aint *, MPI_Datatype,
                       int, MPI_Comm);

#define EXPECT(condition) ((condition) || (printf("line %d: not %s\n", __LINE__, #condition), MPI_Abort(world, 1)))

static void add(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

int main(void)
{
    MPI_Comm world = MPI_COMM_WORLD, side, bridge;
    MPI_Request request;
    MPI_Op op;
    int rank, size, got[4] = {0};
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Op_create(add, 1, &op);
    (void)EXPECT(size == 3 && MPI_Allreduce_c);

    int mine[4] = {rank, 10 * rank, 100 * rank, 1000 * rank};
    (void)EXPECT(!MPI_Allreduce_c(mine, got, 2, MPI_INT, MPI_SUM, world) && got[1] == 30);
    (void)EXPECT(!MPI_Allreduce_c(mine, got, 3, MPI_INT, op, world) && got[2] == 300);
    (void)EXPECT(MPI_Allreduce_c(mine, got, (MPI_Count)1 << 32, MPI_INT, op, world) != MPI_SUCCESS);
    MPI_Ireduce_scatter_c(mine, got, (MPI_Count[]){2, 1, 1}, MPI_INT, op, world, &request);
    (void)EXPECT(!MPI_Wait(&request, MPI_STATUS_IGNORE) && got[0] == ((int[]){3, 300, 3000})[rank]);

    /* Rank 0 gathers from the two others, whose arrays are not significant. */
    MPI_Comm_split(world, rank > 0, 0, &side);
    MPI_Intercomm_create(side, 0, world, rank == 0, 0, &bridge);
    if (rank == 0) {
        MPI_Gatherv_c(NULL, 0, MPI_INT, got, (MPI_Count[]){2, 1}, (MPI_Aint[]){1, 0}, MPI_INT, MPI_ROOT, bridge);
        (void)EXPECT(got[0] == 2 && got[1] == 1 && got[2] == 10);
    } else {
        (void)EXPECT(!MPI_Gatherv_c(mine, 3 - rank, MPI_INT, NULL, (void *)8, (void *)8, MPI_INT, 0, bridge));
    }
    MPI_Comm_free(&bridge);
    MPI_Comm_free(&side);
    MPI_Op_free(&op);
    return MPI_Finalize();
}
