/* A random legal MPI program.
 *   random SEED STEPS [bold] [device] [threaded]
 * Every buffer, with its gaps and guard bands, must end up as the standard says. Each rank also
 * prints a hash of them all, for `job` to compare with and without the layer. A step depends only
 * on the seed and its number. With `bold` or `device` it needs the layer: see call.h. */
#include "call.h"

enum { WORLD, SELF, COMMS = 8, MAX_OUTSTANDING = 6, TAG = 1, TOKEN_TAG };

static struct comm comms[COMMS];
static struct call *outstanding[MAX_OUTSTANDING];
static uint64_t hash;
static char step_name[48];

static void complete(struct call **call, dice_t *own)
{
    if (!*call)
        return;
    doing("waiting for %s", (*call)->text);
    int done = false;
    if (one_in(own, 2))
        CHECK(MPI_Wait(&(*call)->request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    else
        while (!done)
            CHECK(MPI_Test(&(*call)->request, &done, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    hash += conclude(*call);
    *call = NULL;
}

static void complete_all(void)
{
    MPI_Request requests[MAX_OUTSTANDING];
    MPI_Status statuses[MAX_OUTSTANDING];
    for (int i = 0; i < MAX_OUTSTANDING; i++)
        requests[i] = outstanding[i] ? outstanding[i]->request : MPI_REQUEST_NULL;
    doing("%s: waiting for all", step_name);
    CHECK(MPI_Waitall(MAX_OUTSTANDING, requests, statuses) == MPI_SUCCESS);
    EACH(call, outstanding) {
        hash += *call ? conclude(*call) : 0;
        *call = NULL;
    }
}

static void blocking_call(dice_t *dice, const struct comm *comm)
{
    struct call *call = draw_call(dice, comm, true, step_name);
    start(call);
    hash += conclude(call);
}

/* Each rank completes it when it needs the place, so the ranks wait in different orders. */
static void non_blocking_call(dice_t *dice, dice_t *own, const struct comm *comm)
{
    struct call **place = &outstanding[below(own, MAX_OUTSTANDING)];
    complete(place, own);
    start(*place = draw_call(dice, comm, false, step_name));
    if (one_in(own, 2)) {
        free_types(&(*place)->send);
        free_types(&(*place)->receive);
    }
}

/* One rank waits for a call while the others are in a receive that only it can end. */
static void call_behind_receive(dice_t *dice, dice_t *own, const struct comm *comm)
{
    int waiter = below(dice, comm->size);
    struct call *call = draw_call(dice, comm, false, step_name);
    start(call);
    if (comm->rank != waiter)
        MPI_Recv(NULL, 0, MPI_INT, waiter, TOKEN_TAG, comm->handle, MPI_STATUS_IGNORE);
    complete(&call, own);
    for (int rank = 0; comm->rank == waiter && rank < comm->size; rank++)
        if (rank != waiter)
            MPI_Send(NULL, 0, MPI_INT, rank, TOKEN_TAG, comm->handle);
}

/* A message goes round across a call, into a receive that would take any of the layer's too. */
static void call_amid_messages(dice_t *dice, const struct comm *comm)
{
    int count = 1 << below(dice, 17), previous = (comm->rank + comm->size - 1) % comm->size;
    uint64_t key = *dice, *out = allocate(2 * count, sizeof *out), *in = out + count;
    for (int i = 0; i < count; i++)
        out[i] = mix(key + comm->rank, i);
    MPI_Request requests[2];
    MPI_Status statuses[2];
    bool sends_first = one_in(dice, 2);
    MPI_Irecv(in, count, MPI_UINT64_T, previous, MPI_ANY_TAG, comm->handle, &requests[0]);
    if (!sends_first)
        blocking_call(dice, comm);
    MPI_Isend(out, count, MPI_UINT64_T, (comm->rank + 1) % comm->size, TAG, comm->handle, &requests[1]);
    if (sends_first)
        blocking_call(dice, comm);
    MPI_Waitall(2, requests, statuses);
    CHECK(statuses[0].MPI_TAG == TAG);
    for (int i = 0; i < count; i++)
        CHECK(in[i] == mix(key + previous, i));
    free(out);
}

/* The old one goes while calls on it may be outstanding. */
static void replace_comm(struct comm *old, struct comm new, dice_t *own)
{
    /* Open MPI's own would go on to use the freed communicator. */
    EACH(call, outstanding)
        if (IS_OPEN_MPI && *call && (*call)->comm.handle == old->handle && !is_unguarded(*call))
            complete(call, own);
    if (old->handle != MPI_COMM_NULL)
        MPI_Comm_free(&old->handle);
    *old = new;
}

static void take_step(dice_t dice)
{
    dice_t own = mix(dice, world_rank);
    struct comm *comm = &comms[one_in(&dice, 4) ? WORLD : below(&dice, COMMS)];
    int action = below(&dice, 20);
    if (action < 3) {
        struct comm *old = &comms[between(&dice, SELF + 1, COMMS - 1)];
        /* Otherwise they would dwindle to single ranks. */
        comm = comm == &comms[SELF] || one_in(&dice, 3) ? &comms[WORLD] : comm;
        replace_comm(old, comm->handle == MPI_COMM_NULL ? *comm : draw_comm(&dice, comm, step_name), &own);
    } else if (action == 3 && one_in(&own, 2)) {
        complete_all();
    } else if (comm->handle == MPI_COMM_NULL || action == 3) {
        return;
    } else if (comm->is_inter || action > 10) {
        /* Open MPI and MPICH 5 hang in some series of non-blocking calls between two groups. */
        blocking_call(&dice, comm);
    } else if (action == 4) {
        call_behind_receive(&dice, &own, comm);
    } else if (action == 5) {
        call_amid_messages(&dice, comm);
    } else {
        non_blocking_call(&dice, &own, comm);
    }
}

static bool has_word(char **words, const char *word)
{
    return *words && (strcmp(*words, word) == 0 || has_word(words + 1, word));
}

int main(int argc, char **argv)
{
    CHECK_THAT(argc >= 3, "usage: random SEED STEPS [bold] [device] [threaded]");
    int seed = atoi(argv[1]), steps = atoi(argv[2]);
    is_bold = has_word(argv, "bold");
    uses_device = has_word(argv, "device");
    job_start(has_word(argv, "threaded") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

    EACH(comm, comms)
        comm->handle = MPI_COMM_NULL;
    comms[WORLD] = describe(MPI_COMM_WORLD, "world");
    comms[SELF] = describe(MPI_COMM_SELF, "self");
    for (int step = 0; step < steps; step++) {
        snprintf(step_name, sizeof step_name, "seed %d, step %d", seed, step);
        take_step(mix(mix(0, seed), step));
    }
    complete_all();
    /* The rest are left for MPI_Finalize to find. */
    for (int i = SELF + 1; i < COMMS; i += 2)
        if (comms[i].handle != MPI_COMM_NULL)
            MPI_Comm_free(&comms[i].handle);
    printf("result of rank %d: %016lx\n", world_rank, hash);
    job_finish();
}
