/* A PMPI tool that counts calls. It must see each of the program's once, and none of the layer's. */
#include <mpi.h>
#include <stdio.h>

static int inits, allreduces, others;

int MPI_Init(int *argc, char ***argv)
{
    inits++;
    return PMPI_Init(argc, argv);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    allreduces++;
    return PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *copy)
{
    others++;
    return PMPI_Comm_dup(comm, copy);
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    others++;
    return PMPI_Iprobe(source, tag, comm, found, status);
}

int MPI_Allgather(const void *in, int in_count, MPI_Datatype in_type, void *out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm)
{
    others++;
    return PMPI_Allgather(in, in_count, in_type, out, out_count, out_type, comm);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d MPI_Init, %d MPI_Allreduce and %d others\n", inits, allreduces, others);
    return PMPI_Finalize();
}
