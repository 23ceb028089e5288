/* The rest of MPI, which must work as it does without the layer.
 *   features TEST */
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

enum { LONG = 300000 };

/* An allreduce whose terms depend on `seed`, so that calls that were mixed up give wrong sums. */
static void check_sum(MPI_Comm comm, int seed)
{
    int rank, size, sum;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    CHECK(MPI_Allreduce(&(int){seed + rank}, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS);
    CHECK_THAT(sum == size * seed + size * (size - 1) / 2, "the sum for %d is %d", seed, sum);
}

static void served_sum(MPI_Comm comm, int seed)
{
    check_sum(comm, seed);
    must_serve(1);
}

static int neighbour(int steps)
{
    return (world_rank + world_size + steps) % world_size;
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Their ids are local, and the two are used in the other order than they were made in. */
static void use_session(void)
{
    MPI_Session session;
    MPI_Group all;
    MPI_Comm comms[2];
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &all);
    MPI_Group_rank(all, &world_rank);
    for (int i = 0; i < 2; i++)
        MPI_Comm_create_from_group(all, i ? "second" : "first", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL,
                                   &comms[i]);
    for (int i = 1; i >= 0; i--) {
        check_sum(comms[i], 100 * i);
        MPI_Comm_free(&comms[i]);
    }
    MPI_Group_free(&all);
    MPI_Session_finalize(&session);
}

static void session_beside_world(void)
{
    MPI_Comm extra = MPI_COMM_NULL;
    job_start(MPI_THREAD_SINGLE);
    if (world_rank == 0)
        MPI_Comm_dup(MPI_COMM_SELF, &extra);
    use_session();
    served_sum(MPI_COMM_WORLD, 1);
    if (world_rank == 0)
        MPI_Comm_free(&extra);
    job_finish();
}

/* Without MPI_Init the layer never sets up. */
static void session_alone(void)
{
    use_session();
    if (world_rank == 0)
        puts("to be served: 0 to 0 calls");
}
#endif

static void spawn(void)
{
    MPI_Comm others, all;
    char program[4096] = "";
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_get_parent(&others);
    bool is_child = others != MPI_COMM_NULL;
    CHECK(readlink("/proc/self/exe", program, sizeof program - 1) > 0);
    served_sum(MPI_COMM_WORLD, is_child);
    if (!is_child)
        MPI_Comm_spawn(program, (char *[]){"spawn", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &others,
                       MPI_ERRCODES_IGNORE);

    int count, remote_size;
    MPI_Request request;
    MPI_Comm_remote_size(others, &remote_size);
    MPI_Iallreduce(&(int){1}, &count, 1, MPI_INT, MPI_SUM, others, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(count == remote_size);
    MPI_Intercomm_merge(others, is_child, &all);
    check_sum(all, 7);
    served_sum(MPI_COMM_WORLD, 2 + is_child);
    MPI_Comm_free(&all);
    MPI_Comm_disconnect(&others);
    job_finish();
}

enum { THREADS = 3, ROUNDS = 12 };
static MPI_Comm parents[THREADS];

static void *make_and_use_comms(void *argument)
{
    int thread = (MPI_Comm *)argument - parents;
    long *data = allocate(LONG, sizeof *data);
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Comm comm;
        MPI_Request request;
        int seed = 100 * thread + round, count = round % 4 ? 3 : LONG;
        doing("thread %d, round %d", thread, round);
        /* The ranks' threads get here in different orders. */
        usleep(mix(seed, world_rank) % 2000);
        if (round % 2)
            MPI_Comm_dup(parents[thread], &comm);
        else
            MPI_Comm_split(parents[thread], 0, -world_rank, &comm);
        for (int i = 0; i < count; i++)
            data[i] = seed + i;
        MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_LONG, MPI_SUM, comm, &request);
        must_serve(has_progress_hook());
        served_sum(comm, seed);
        served_sum(parents[thread], -seed);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; i < count; i++)
            CHECK(data[i] == (long)world_size * (seed + i));
        MPI_Comm_free(&comm);
    }
    free(data);
    return NULL;
}

static void threads(void)
{
    pthread_t all[THREADS];
    job_start(MPI_THREAD_MULTIPLE);
    EACH(parent, parents)
        MPI_Comm_dup(MPI_COMM_WORLD, parent);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&all[i], NULL, make_and_use_comms, &parents[i]) == 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(all[i], NULL);
        MPI_Comm_free(&parents[i]);
    }
    job_finish();
}

#if OMPI_MAJOR_VERSION >= 5
/* The layer steps aside, as it cannot revoke or shrink. */
static void ulfm(void)
{
    int sum, size;
    MPI_Comm all, living;
    job_start(MPI_THREAD_SINGLE);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &all);
    check_sum(all, 1);
    if (world_rank == world_size - 1) {
        usleep(300000);
        raise(SIGKILL);
    }
    CHECK(MPI_Allreduce(&world_rank, &sum, 1, MPI_INT, MPI_SUM, all) != MPI_SUCCESS);
    MPIX_Comm_revoke(all);
    CHECK(MPIX_Comm_shrink(all, &living) == MPI_SUCCESS);
    MPI_Comm_size(living, &size);
    CHECK(size == world_size - 1);
    check_sum(living, 2);
    job_finish();
}
#endif

static void persistent_calls(void)
{
#if MPI_VERSION < 4 && OMPI_MAJOR_VERSION < 5
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif
    int term, sum;
    MPI_Request request;
    doing("a persistent allreduce");
    MPI_Allreduce_init(&term, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (term = 0; term < 3; term++) {
        MPI_Start(&request);
        served_sum(MPI_COMM_WORLD, term);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK(sum == term * world_size);
    }
    MPI_Request_free(&request);
}

static void neighbourhood_calls(void)
{
    int found[2];
    MPI_Comm ring;
    doing("neighbourhood calls");
    MPI_Cart_create(MPI_COMM_WORLD, 1, &world_size, (int[]){true}, false, &ring);
    MPI_Neighbor_allgather(&world_rank, 1, MPI_INT, found, 1, MPI_INT, ring);
    CHECK(found[0] == neighbour(-1) && found[1] == neighbour(1));
    served_sum(ring, 1);
    MPI_Comm_free(&ring);
}

/* A rank that only runs collectives, some of which never wait, owes its peer a long message. */
static void pending_send(void)
{
    int *data = allocate(LONG, sizeof *data), has_arrived = false, is_root = world_rank == 0;
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype every_other;
    doing("a pending send");
    /* Its peer cannot read such a message by itself. */
    MPI_Type_vector(LONG / 2, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    for (int i = 0; i < LONG; i++)
        data[i] = is_root ? i : 0;
    if (is_root)
        MPI_Isend(data, 1, every_other, 1, 0, MPI_COMM_WORLD, &request);
    if (world_rank == 1)
        MPI_Recv(data, LONG / 2, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    served_sum(MPI_COMM_WORLD, 1);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(world_rank != 1 || data[LONG / 2 - 1] == LONG - 2);

    /* Now the sender is the last to come to each call, and finds all that it needs. */
    if (is_root)
        MPI_Isend(data, 1, every_other, 1, 0, MPI_COMM_WORLD, &request);
    if (world_rank == 1)
        MPI_Irecv(data, LONG / 2, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    for (int round = 0; !has_arrived; round++) {
        CHECK_THAT(round < 20000, "the message has not arrived");
        if (world_rank == 1)
            MPI_Test(&request, &has_arrived, MPI_STATUS_IGNORE);
        if (is_root)
            usleep(200);
        MPI_Bcast(&has_arrived, 1, MPI_INT, 1, MPI_COMM_WORLD);
        must_serve(1);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Type_free(&every_other);
    free(data);
}

static int sum_at_the_end(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)state;
    MPI_Comm *own = value, late;
    served_sum(MPI_COMM_WORLD, 1);
    served_sum(*own, 2);
    MPI_Comm_dup(*own, &late);
    served_sum(late, 3);
    MPI_Comm_free(&late);
    return MPI_Comm_free(own);
}

static int sum_while_freed(MPI_Comm comm, int key, void *value, void *state)
{
    (void)key, (void)value, (void)state;
    check_sum(comm, 4);
    may_serve(1);
    return MPI_SUCCESS;
}

/* Libraries clean up in such callbacks. That of MPI_COMM_SELF runs inside MPI_Finalize. */
static void delete_callbacks(void)
{
    static MPI_Comm own;
    int key;
    doing("delete callbacks");
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_while_freed, &key, NULL);
    for (int is_first = 0; is_first < 2; is_first++) {
        MPI_Comm_dup(MPI_COMM_WORLD, &own);
        if (!is_first)
            served_sum(own, 5);
        MPI_Comm_set_attr(own, key, NULL);
        MPI_Comm_free(&own);
    }
    MPI_Comm_free_keyval(&key);
    MPI_Comm_dup(MPI_COMM_WORLD, &own);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, sum_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &own);
    MPI_Comm_free_keyval(&key);
}

static int count_copy(MPI_Comm comm, int key, void *copies, void *value, void *copy, int *is_copied)
{
    (void)comm, (void)key, (void)value, (void)copy;
    ++*(int *)copies;
    *is_copied = false;
    return MPI_SUCCESS;
}

/* The layer's private communicators must not run the program's callbacks. */
static void copy_callbacks(void)
{
    int key, copies = 0;
    MPI_Comm comm;
    doing("copy callbacks");
    MPI_Comm_create_keyval(count_copy, MPI_COMM_NULL_DELETE_FN, &key, &copies);
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Comm_set_attr(comm, key, NULL);
    served_sum(comm, 1);
    CHECK(copies == 0);
    MPI_Comm_free(&comm);
    MPI_Comm_free_keyval(&key);
}

/* Each may get the handle of the one before. */
static void many_comms(void)
{
    doing("many communicators");
    for (int i = 0; i < 50; i++) {
        MPI_Comm comm;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        served_sum(comm, i);
        MPI_Comm_free(&comm);
    }
}

static void other_calls(void)
{
    job_start(MPI_THREAD_SINGLE);
    persistent_calls();
    neighbourhood_calls();
    pending_send();
    copy_callbacks();
    many_comms();
    delete_callbacks();
    job_finish();
}

static void file(void)
{
    char path[4096];
    int found;
    MPI_File file;
    doing("MPI-IO");
    snprintf(path, sizeof path, "%s/file", getenv("HOME"));
    CHECK(MPI_File_open(MPI_COMM_WORLD, path, MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                        MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, world_rank, &(int){world_rank + 50}, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_sync(file);
    served_sum(MPI_COMM_WORLD, 1);
    MPI_File_sync(file);
    MPI_File_read_at_all(file, neighbour(1), &found, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(found == neighbour(1) + 50);
    MPI_File_close(&file);
    /* ROMIO calls collectives itself. */
    may_serve(100);
}

/* The target of a passive epoch is in a collective meanwhile. */
static void window(int *memory)
{
    MPI_Win window;
    doing("a window");
    memory[0] = memory[LONG - 1] = -1;
    MPI_Win_create(memory, LONG * sizeof *memory, sizeof *memory, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(&world_rank, 1, MPI_INT, neighbour(1), 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK(memory[0] == neighbour(-1));
    served_sum(MPI_COMM_WORLD, 1);
    if (world_rank == 0) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1, 0, window);
        MPI_Accumulate(&(int){10}, 1, MPI_INT, 1, LONG - 1, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(1, window);
    }
    served_sum(MPI_COMM_WORLD, 2);
    MPI_Win_free(&window);
    CHECK(memory[LONG - 1] == (world_rank == 1 ? 9 : -1));
}

static void long_sum(int *memory)
{
    doing("a long sum");
    for (int i = 0; i < LONG; i++)
        memory[i] = i;
    MPI_Allreduce(MPI_IN_PLACE, memory, LONG, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    must_serve(1);
    for (int i = 0; i < LONG; i++)
        CHECK(memory[i] == i * world_size);
}

/* A child reads what its parent had, and its writes stay its own. */
static void forked_child(int *memory)
{
    int status;
    doing("a forked child");
    memory[LONG / 2] = 1;
    pid_t child = fork();
    if (child == 0)
        _exit(memory[LONG / 2]++ != 1);
    CHECK(waitpid(child, &status, 0) == child);
    CHECK_THAT(status == 0, "the child's status is %#x", status);
    CHECK(memory[LONG / 2] == 1);
}

static void files_and_memory(void)
{
    int *memory;
    job_start(MPI_THREAD_SINGLE);
    file();
    for (int round = 0; round < 2; round++) {
        MPI_Alloc_mem(LONG * sizeof *memory, MPI_INFO_NULL, &memory);
        long_sum(memory);
        window(memory);
        forked_child(memory);
        long_sum(memory);
        MPI_Free_mem(memory);
    }
    for (MPI_Aint bytes = 0; bytes < 3; bytes++) {
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &memory);
        MPI_Free_mem(memory);
    }
    job_finish();
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        TEST(spawn), TEST(threads), TEST(other_calls), TEST(files_and_memory),
#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
        TEST(session_beside_world), TEST(session_alone),
#endif
#if OMPI_MAJOR_VERSION >= 5
        TEST(ulfm),
#endif
    };
    return run_named(argc, argv, tests, LENGTH(tests));
}
