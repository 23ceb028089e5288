/* Illegal calls, which all ranks make alike. Prints what each returned and which error handler it
 * called, for `job` to compare with and without the layer. */
#include "elements.h"

static MPI_Comm comm;
static int handled, handled_class;
static const char *handled_on;

static void note(MPI_Comm *where, int *code, ...)
{
    handled++;
    handled_on = *where == comm ? "its own" : *where == MPI_COMM_WORLD ? "the world's" : "another";
    MPI_Error_class(*code, &handled_class);
}

/* Whether the call was refused. MPICH 5 returns success once a handler has run. */
static bool report(const char *call, int code)
{
    int class;
    MPI_Error_class(code, &class);
    if (world_rank == 0)
        printf("result of %s: class %d, and %d calls of %s handler with class %d\n", call, class,
               handled, handled ? handled_on : "a", handled_class);
    bool was_refused = handled > 0;
    handled = handled_class = 0;
    return was_refused;
}

#define REFUSED(call) (doing(#call), CHECK_THAT(report(#call, call), "it was accepted"))

static long double in[4 * MAX_RANKS], out[4 * MAX_RANKS];

/* An MPI may take more pairs than the standard has. What it takes, the layer must too. */
static void illegal_pairs(void)
{
    char text[80];
    for (const struct element *element = elements(); element->name; element++) {
        for (enum operation operation = 0; operation < OPERATIONS; operation++) {
            /* MPICH 4.0 accepts a logical operation on a real number, and then aborts. */
            bool aborts = IS_MPICH_4_0 && element->group == FLOATING && LOGICAL >> operation & 1;
            if (allows(element, operation) || aborts)
                continue;
            snprintf(text, sizeof text, "%s on %s", operations[operation].name, element->name);
            doing("%s", text);
            int code = MPI_Allreduce(in, out, 1, element->handle, operations[operation].handle, comm);
            may_serve(!report(text, code));
        }
    }
}

static void illegal_reductions(MPI_Datatype derived)
{
    REFUSED(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, comm));
    REFUSED(MPI_Allreduce(in, out, 0, MPI_INT, MPI_OP_NULL, comm));
    REFUSED(MPI_Allreduce(in, out, 1, MPI_INT, MPI_REPLACE, comm));
    REFUSED(MPI_Allreduce(in, out, 1, MPI_INT, MPI_NO_OP, comm));
    REFUSED(MPI_Allreduce(in, out, 1, derived, MPI_SUM, comm));
    /* MPICH crashes in these, each version in another. */
    if (IS_OPEN_MPI) {
        REFUSED(MPI_Allreduce(in, out, 1, MPI_DATATYPE_NULL, MPI_SUM, comm));
        REFUSED(MPI_Allreduce(in, out, -1, MPI_INT, MPI_SUM, comm));
    }
    REFUSED(MPI_Allreduce(in, MPI_IN_PLACE, 1, MPI_INT, MPI_SUM, comm));
    REFUSED(MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, MPI_COMM_NULL));
    REFUSED(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, world_size, comm));
    REFUSED(MPI_Reduce(in, out, 1, MPI_DOUBLE, MPI_BAND, 0, comm));
    REFUSED(MPI_Scan(in, out, 1, MPI_INT, MPI_MAXLOC, comm));
    REFUSED(MPI_Exscan(in, out, 1, MPI_FLOAT, MPI_BOR, comm));
    REFUSED(MPI_Reduce_scatter_block(in, out, 1, MPI_2INT, MPI_SUM, comm));
    REFUSED(MPI_Reduce_scatter(in, out, (int[MAX_RANKS]){1, -1}, MPI_INT, MPI_SUM, comm));
}

static void illegal_movements(MPI_Datatype uncommitted)
{
    int zeros[MAX_RANKS] = {0}, ones[MAX_RANKS], negative[MAX_RANKS];
    MPI_Datatype ints[MAX_RANKS], nulls[MAX_RANKS];
    for (int i = 0; i < MAX_RANKS; i++)
        ones[i] = 1, negative[i] = -1, ints[i] = MPI_INT, nulls[i] = MPI_DATATYPE_NULL;
    REFUSED(MPI_Barrier(MPI_COMM_NULL));
    REFUSED(MPI_Bcast(out, 1, MPI_INT, world_size, comm));
    REFUSED(MPI_Bcast(out, 0, MPI_INT, world_size, comm));
    REFUSED(MPI_Bcast(out, 1, MPI_INT, MPI_ROOT, comm));
    REFUSED(MPI_Bcast(out, 1, MPI_INT, MPI_PROC_NULL, comm));
    REFUSED(MPI_Bcast(out, -1, MPI_INT, 0, comm));
    REFUSED(MPI_Bcast(out, 1, MPI_DATATYPE_NULL, 0, comm));
    REFUSED(MPI_Bcast(out, 1, uncommitted, 0, comm));
    REFUSED(MPI_Gather(in, -1, MPI_INT, out, 1, MPI_INT, 0, comm));
    REFUSED(MPI_Gatherv(in, 1, MPI_INT, out, ones, zeros, MPI_INT, -7, comm));
    REFUSED(MPI_Scatter(in, 1, MPI_INT, out, 1, MPI_DATATYPE_NULL, 0, comm));
    REFUSED(MPI_Scatterv(in, ones, zeros, MPI_INT, out, -1, MPI_INT, 0, comm));
    REFUSED(MPI_Allgather(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm));
    REFUSED(MPI_Allgather(in, 1, uncommitted, out, 2, MPI_INT, comm));
    REFUSED(MPI_Allgatherv(in, 1, MPI_INT, out, ones, zeros, MPI_DATATYPE_NULL, comm));
    REFUSED(MPI_Alltoall(in, 1, MPI_INT, out, -1, MPI_INT, comm));
    REFUSED(MPI_Alltoallv(in, negative, zeros, MPI_INT, out, zeros, zeros, MPI_INT, comm));
    REFUSED(MPI_Alltoallw(in, ones, zeros, nulls, out, ones, zeros, ints, comm));
}

static void illegal_requests(void)
{
    MPI_Request request;
    REFUSED(MPI_Ibarrier(MPI_COMM_NULL, &request));
    REFUSED(MPI_Ibcast(out, 1, MPI_INT, world_size, comm, &request));
    REFUSED(MPI_Iallreduce(in, out, 1, MPI_FLOAT, MPI_BXOR, comm, &request));
    REFUSED(MPI_Iallreduce(in, out, -1, MPI_INT, MPI_SUM, comm, &request));
    REFUSED(MPI_Ialltoall(in, 1, MPI_DATATYPE_NULL, out, 1, MPI_INT, comm, &request));
}

/* A refused call must have taken no place in the communicator's order. */
static void still_works(void)
{
    int sum;
    doing("a legal call");
    CHECK(MPI_Allreduce(&(int){1}, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
    CHECK(sum == world_size && handled == 0);
    must_serve(1);
}

/* The MPIs refuse this. Some ranks alone may do it, so the layer cannot leave it to them. */
static void same_buffer_twice(void)
{
    int data[2] = {1, 2};
    doing("one buffer on both sides");
    if (MPI_Allreduce(data, data, 2, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS && !handled)
        CHECK(data[0] == world_size && data[1] == 2 * world_size);
    must_serve(1);
}

int main(void)
{
    MPI_Errhandler handler;
    MPI_Datatype derived, uncommitted;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_vector(2, 1, 2, MPI_INT, &derived);
    MPI_Type_commit(&derived);
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);

    illegal_reductions(derived);
    still_works();
    illegal_movements(uncommitted);
    still_works();
    illegal_requests();
    still_works();
    illegal_pairs();
    still_works();
    same_buffer_twice();

    MPI_Type_free(&derived);
    MPI_Type_free(&uncommitted);
    MPI_Comm_free(&comm);
    MPI_Errhandler_free(&handler);
    job_finish();
}
