/* uccx_mpi.h under any MPI, on 3 ranks. It is C99, and C++ too. */
#include <pthread.h>
#include <stdlib.h>
#include <ucc/api/uccx_mpi.h>

#include "steps.h"

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "FAILED: line %d: %s\n", __LINE__, #condition), exit(1)))

static const int all[] = {0, 1, 2};
static int rank, size;
static long probes;

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    probes++;
    return PMPI_Iprobe(source, tag, comm, found, status);
}

/* The team must have the communicator's ranks, in its order. */
static void check_members(const uccx_mpi_t *ucc, const int *wanted, int count)
{
    int members[3] = {-1, -1, -1};
    ucc_coll_buffer_info_t src = {&rank, 1, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
    ucc_coll_buffer_info_t dst = {members, (ucc_count_t)count, UCC_DT_INT32, UCC_MEMORY_TYPE_HOST};
    ucc_coll_args_t args;
    memset(&args, 0, sizeof args);
    args.coll_type = UCC_COLL_TYPE_ALLGATHER;
    args.src.info = src;
    args.dst.info = dst;
    ucc_coll_req_h request;
    CHECK(ucc_collective_init_and_post(&args, &request, ucc->team) == UCC_OK);
    while (ucc_collective_test(request) == UCC_INPROGRESS)
        ucc_context_progress(ucc->context);
    CHECK(ucc_collective_test(request) == UCC_OK && ucc_collective_finalize(request) == UCC_OK);
    CHECK(memcmp(members, wanted, (size_t)count * sizeof *wanted) == 0);
}

static int must_not_be_copied(MPI_Comm comm, int key, void *state, void *in, void *out, int *flag)
{
    (void)comm, (void)key, (void)state, (void)in, (void)out, (void)flag;
    CHECK(!"an attribute was copied");
    return MPI_ERR_OTHER;
}

static void leaves_the_communicator_alone(void)
{
    int key, received = -1, sum = 0, arrived;
    MPI_Request message, collective;
    MPI_Comm_create_keyval(must_not_be_copied, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_WORLD, key, &key);
    MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &message);
    MPI_Iallreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &collective);

    uccx_mpi_t ucc;
    CHECK(uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_MULTIPLE, &ucc) == UCC_OK);
    ucc_lib_attr_t attr;
    attr.mask = UCC_LIB_ATTR_FIELD_THREAD_MODE;
    CHECK(ucc_lib_get_attr(ucc.lib, &attr) == UCC_OK && attr.thread_mode == UCC_THREAD_MULTIPLE);
    MPI_Wait(&collective, MPI_STATUS_IGNORE);
    check_members(&ucc, all, 3);
    CHECK(uccx_mpi_destroy(&ucc) == UCC_OK && !ucc.team && uccx_mpi_destroy(&ucc) == UCC_OK);

    MPI_Test(&message, &arrived, MPI_STATUS_IGNORE);
    CHECK(!arrived && sum == 3);
    MPI_Send(&rank, 1, MPI_INT, rank, 0, MPI_COMM_WORLD);
    MPI_Wait(&message, MPI_STATUS_IGNORE);
    CHECK(received == rank);
    MPI_Comm_delete_attr(MPI_COMM_WORLD, key);
    MPI_Comm_free_keyval(&key);
}

static void any_intracommunicator(void)
{
    static const int evens[] = {2, 0}, odds[] = {1};
    MPI_Comm half, between;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, rank % 2 ? 2 : 1, 0, &between);
    uccx_mpi_t made, moved, alone;
    CHECK(uccx_mpi_create(between, UCC_THREAD_SINGLE, &made) == UCC_ERR_INVALID_PARAM);
    CHECK(uccx_mpi_create(MPI_COMM_NULL, UCC_THREAD_SINGLE, &made) == UCC_ERR_INVALID_PARAM);
    CHECK(uccx_mpi_create(half, UCC_THREAD_SINGLE, &made) == UCC_OK);
    CHECK(uccx_mpi_create(MPI_COMM_SELF, UCC_THREAD_SINGLE, &alone) == UCC_OK);
    MPI_Comm_free(&between);
    MPI_Comm_free(&half);
    moved = made;
    memset(&made, 0xff, sizeof made);
    check_members(&moved, rank % 2 ? odds : evens, 2 - rank % 2);
    check_members(&alone, &rank, 1);
    CHECK(uccx_mpi_destroy(&moved) == UCC_OK && uccx_mpi_destroy(&alone) == UCC_OK);
}

/* The send ends only once rank 0's MPI has matched it, and rank 0 is then in a collective. */
static void moves_the_messages_of_the_mpi(const uccx_mpi_t *ucc)
{
    int received = -1;
    MPI_Request message = MPI_REQUEST_NULL;
    if (rank == 0)
        MPI_Irecv(&received, 1, MPI_INT, 1, 0, MPI_COMM_WORLD, &message);
    check_members(ucc, all, 3);
    if (rank == 1)
        MPI_Ssend(&rank, 1, MPI_INT, 0, 0, MPI_COMM_WORLD);
    check_members(ucc, all, 3);
    MPI_Wait(&message, MPI_STATUS_IGNORE);
    CHECK(rank != 0 || received == 1);
}

enum { POLLS = 256 };

/* Each rank in turn polls a barrier that the others have not entered. Counts in `probes`. */
static void *poll_in_vain(void *argument)
{
    const uccx_mpi_t *ucc = (const uccx_mpi_t *)argument;
    long seen = 0;
    for (int early = 0; early < size; early++) {
        ucc_coll_args_t args;
        memset(&args, 0, sizeof args);
        args.coll_type = UCC_COLL_TYPE_BARRIER;
        ucc_coll_req_h request;
        CHECK(ucc_collective_init(&args, &request, ucc->team) == UCC_OK);
        if (rank == early) {
            CHECK(ucc_collective_post(request) == UCC_OK);
            probes = 0;
            for (int poll = 0; poll < POLLS; poll++)
                ucc_context_progress(ucc->context);
            seen = probes;
        }
        check_members(ucc, all, 3);
        CHECK(rank == early || ucc_collective_post(request) == UCC_OK);
        while (ucc_collective_test(request) == UCC_INPROGRESS)
            ucc_context_progress(ucc->context);
        CHECK(ucc_collective_test(request) == UCC_OK && ucc_collective_finalize(request) == UCC_OK);
    }
    probes = seen;
    return NULL;
}

static void probes_seldom_and_only_where_mpi_may_be_called(uccx_mpi_t *ucc)
{
    poll_in_vain(ucc);
    CHECK(probes > 0 && probes <= POLLS / 32);
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, poll_in_vain, ucc) == 0 && pthread_join(thread, NULL) == 0);
    CHECK(probes == 0);
}

static void fails_on_all_ranks_and_leaves_nothing(void)
{
    uccx_mpi_t ucc;
    int next = next_communicator();
    for (int step = NO_STEP; step < STEPS; step++) {
        fail_step(rank == step % size ? step : NO_STEP);
        ucc_status_t status = uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, &ucc);
        if (step == NO_STEP) {
            CHECK(status == UCC_OK && live_handles() == 3 && next_communicator() != next);
            CHECK(uccx_mpi_destroy(&ucc) == UCC_OK);
        } else {
            CHECK(status == UCC_ERR_NO_MEMORY);
        }
        CHECK(!ucc.lib && !ucc.context && !ucc.team);
        CHECK(live_handles() == 0 && next_communicator() == next);
    }
    fail_step(NO_STEP);
    CHECK(uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, rank ? &ucc : NULL) ==
          UCC_ERR_INVALID_PARAM);
    CHECK(live_handles() == 0 && next_communicator() == next);
}

int main(void)
{
    uccx_mpi_t ucc;
    CHECK(uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, &ucc) == UCC_ERR_INVALID_PARAM);
    int level;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(size == 3 && level == MPI_THREAD_FUNNELED);
    fails_on_all_ranks_and_leaves_nothing();
    leaves_the_communicator_alone();
    any_intracommunicator();

    CHECK(uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, &ucc) == UCC_OK);
    CHECK(uccx_context_set_wait_hook(ucc.context, NULL, NULL) == UCC_ERR_INVALID_PARAM);
    CHECK(uccx_context_set_wait_hook(ucc.context, free, NULL) == UCC_ERR_INVALID_PARAM);
    moves_the_messages_of_the_mpi(&ucc);
    probes_seldom_and_only_where_mpi_may_be_called(&ucc);
    MPI_Finalize();
    poll_in_vain(&ucc);
    CHECK(probes == 0);
    CHECK(uccx_mpi_destroy(&ucc) == UCC_OK && live_handles() == 0);
    CHECK(uccx_mpi_create(MPI_COMM_WORLD, UCC_THREAD_SINGLE, &ucc) == UCC_ERR_INVALID_PARAM);
    return 0;
}
