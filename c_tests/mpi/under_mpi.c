/* An ordinary MPI program, which also proves who served it.
 *
 *     under_mpi LIBRARY single|multiple
 *
 * The loader must have bound libmpi's UCC calls to LIBRARY, and with UCC_COLL_TRACE=info that
 * library must log each collective on rank 0 of its communicator. */
#include <dlfcn.h>
#include <limits.h>
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../harness/check.h"

enum { MAX_RANKS = 16, UNTOUCHED = -1, THREADS = 3 };

static bool against_libucc, against_layer;

struct call {
    MPI_Comm comm;
    int rank, size, root, count;
    bool blocking, in_place;
    int *src, *dst, *wanted;
    /* For v-collectives: unequal blocks with gaps, the last rank's first. */
    int counts[MAX_RANKS], displs[MAX_RANKS];
};

/* Calls MPI_Name, or MPI_Iname and waits. */
#define COLLECTIVE(c, Name, Iname, ...) \
    do { \
        MPI_Request request = MPI_REQUEST_NULL; \
        if ((c)->blocking) \
            MPI_##Name(__VA_ARGS__); \
        else \
            MPI_##Iname(__VA_ARGS__, &request); \
        MPI_Wait(&request, MPI_STATUS_IGNORE); \
    } while (0)

static int value(int from, int to, int i)
{
    return from * 1000003 + to * 10007 + i;
}

static void block(int *at, int count, int from, int to)
{
    for (int i = 0; i < count; i++)
        at[i] = value(from, to, i);
}

static void sum(int *at, int count, int size, int to)
{
    for (int i = 0; i < count; i++)
        at[i] = size * value(0, to, i) + size * (size - 1) / 2 * value(1, 0, 0);
}

static const void *source(const struct call *c, bool in_place)
{
    return in_place ? MPI_IN_PLACE : c->src;
}

static void barrier(struct call *c)
{
    COLLECTIVE(c, Barrier, Ibarrier, c->comm);
}

static void bcast(struct call *c)
{
    block(c->dst, c->count, c->rank, 0);
    block(c->wanted, c->count, c->root, 0);
    COLLECTIVE(c, Bcast, Ibcast, c->dst, c->count, MPI_INT, c->root, c->comm);
}

static void allreduce(struct call *c)
{
    block(c->in_place ? c->dst : c->src, c->count, c->rank, 0);
    sum(c->wanted, c->count, c->size, 0);
    COLLECTIVE(c, Allreduce, Iallreduce, source(c, c->in_place), c->dst, c->count, MPI_INT, MPI_SUM,
               c->comm);
}

static void reduce(struct call *c)
{
    bool is_root = c->rank == c->root, in_place = c->in_place && is_root;
    block(in_place ? c->dst : c->src, c->count, c->rank, 0);
    sum(c->wanted, is_root ? c->count : 0, c->size, 0);
    COLLECTIVE(c, Reduce, Ireduce, source(c, in_place), is_root ? c->dst : NULL, c->count, MPI_INT,
               MPI_SUM, c->root, c->comm);
}

static void vary(struct call *c, int shift)
{
    for (int rank = 0; rank < c->size; rank++) {
        c->counts[rank] = c->count * ((rank + shift) % 3) / 2;
        c->displs[rank] = (c->size - 1 - rank) * (c->count + 1);
    }
}

/* Returns the send buffer of a gather of any kind. */
static const void *to_gather(struct call *c, bool receives)
{
    bool in_place = c->in_place && receives;
    block(in_place ? c->dst + c->displs[c->rank] : c->src, c->counts[c->rank], c->rank, 0);
    for (int from = 0; receives && from < c->size; from++)
        block(c->wanted + c->displs[from], c->counts[from], from, 0);
    return source(c, in_place);
}

static void allgather(struct call *c)
{
    const void *src = to_gather(c, true);
    COLLECTIVE(c, Allgather, Iallgather, src, c->count, MPI_INT, c->dst, c->count, MPI_INT,
               c->comm);
}

static void allgatherv(struct call *c)
{
    vary(c, 1);
    const void *src = to_gather(c, true);
    COLLECTIVE(c, Allgatherv, Iallgatherv, src, c->counts[c->rank], MPI_INT, c->dst, c->counts,
               c->displs, MPI_INT, c->comm);
}

static void gather(struct call *c)
{
    const void *src = to_gather(c, c->rank == c->root);
    COLLECTIVE(c, Gather, Igather, src, c->count, MPI_INT, c->dst, c->count, MPI_INT, c->root,
               c->comm);
}

static void gatherv(struct call *c)
{
    vary(c, 1);
    bool is_root = c->rank == c->root;
    const void *src = to_gather(c, is_root);
    COLLECTIVE(c, Gatherv, Igatherv, src, c->counts[c->rank], MPI_INT, c->dst,
               is_root ? c->counts : NULL, is_root ? c->displs : NULL, MPI_INT, c->root, c->comm);
}

static void block_for_each(struct call *c, int *at)
{
    for (int to = 0; to < c->size; to++)
        block(at + c->displs[to], c->counts[to], c->rank, to);
}

static void scatterv(struct call *c)
{
    vary(c, 1);
    bool in_place = c->in_place && c->rank == c->root;
    block_for_each(c, c->src);
    block(c->wanted, in_place ? 0 : c->counts[c->rank], c->root, c->rank);
    COLLECTIVE(c, Scatterv, Iscatterv, c->src, c->counts, c->displs, MPI_INT,
               in_place ? MPI_IN_PLACE : c->dst, c->counts[c->rank], MPI_INT, c->root, c->comm);
}

static const void *to_exchange(struct call *c)
{
    block_for_each(c, c->in_place ? c->dst : c->src);
    for (int from = 0; from < c->size; from++)
        block(c->wanted + c->displs[from], c->counts[from], from, c->rank);
    return source(c, c->in_place);
}

static void alltoall(struct call *c)
{
    const void *src = to_exchange(c);
    COLLECTIVE(c, Alltoall, Ialltoall, src, c->count, MPI_INT, c->dst, c->count, MPI_INT, c->comm);
}

static void alltoallv(struct call *c)
{
    vary(c, c->rank);
    const void *src = to_exchange(c);
    COLLECTIVE(c, Alltoallv, Ialltoallv, src, c->counts, c->displs, MPI_INT, c->dst, c->counts,
               c->displs, MPI_INT, c->comm);
}

static void reduce_scatter_block(struct call *c)
{
    block_for_each(c, c->src);
    sum(c->wanted, c->count, c->size, c->rank);
    COLLECTIVE(c, Reduce_scatter_block, Ireduce_scatter_block, c->src, c->dst, c->count, MPI_INT,
               MPI_SUM, c->comm);
}

static void reduce_scatter(struct call *c)
{
    vary(c, 1);
    for (int rank = 0, at = 0; rank < c->size; at += c->counts[rank++])
        c->displs[rank] = at;
    block_for_each(c, c->src);
    sum(c->wanted, c->counts[c->rank], c->size, c->rank);
    COLLECTIVE(c, Reduce_scatter, Ireduce_scatter, c->src, c->dst, c->counts, MPI_INT, MPI_SUM,
               c->comm);
}

/* The root hands out the columns of a matrix. It alone passes a derived datatype, and so alone
 * would fall back to Open MPI's own code: this hangs unless the library refuses on the others. */
static void scatter_columns(struct call *c)
{
    MPI_Datatype strided, column;
    MPI_Type_vector(c->count, 1, c->size, MPI_INT, &strided);
    MPI_Type_create_resized(strided, 0, sizeof(int), &column);
    MPI_Type_commit(&column);
    for (int i = 0; i < c->count * c->size; i++)
        c->src[i] = value(c->rank, i % c->size, i / c->size);
    block(c->wanted, c->count, c->root, c->rank);
    COLLECTIVE(c, Scatter, Iscatter, c->src, 1, c->rank == c->root ? column : MPI_INT, c->dst,
               c->count, MPI_INT, c->root, c->comm);
    MPI_Type_free(&column);
    MPI_Type_free(&strided);
}

static const struct collective {
    const char *name; /* As the trace spells it. */
    void (*run)(struct call *);
} collectives[] = {
    {"Barrier", barrier},
    {"Bcast", bcast},
    {"Allreduce sum", allreduce},
    {"Reduce sum", reduce},
    {"Allgather", allgather},
    {"Allgatherv", allgatherv},
    {"Gather", gather},
    {"Gatherv", gatherv},
    {"Scatterv", scatterv},
    {"Alltoall", alltoall},
    {"Alltoallv", alltoallv},
    {"Reduce_scatter sum", reduce_scatter_block},
    {"Reduce_scatterv sum", reduce_scatter},
    {"Scatter", scatter_columns},
};

static struct call on(MPI_Comm comm)
{
    struct call call = {.comm = comm};
    MPI_Comm_rank(comm, &call.rank);
    MPI_Comm_size(comm, &call.size);
    return call;
}

static void run_and_check(const struct collective *collective, struct call c)
{
    doing("%s of %d ints, root %d, as rank %d of %d%s%s", collective->name, c.count, c.root, c.rank,
          c.size, c.blocking ? "" : ", non-blocking", c.in_place ? ", in place" : "");
    int length = c.size * (c.count + 1);
    c.src = allocate(3 * length, sizeof(int));
    c.dst = c.src + length;
    c.wanted = c.dst + length;
    for (int i = 0; i < 3 * length; i++)
        c.src[i] = UNTOUCHED;
    for (int rank = 0; rank < c.size; rank++) {
        c.counts[rank] = c.count;
        c.displs[rank] = rank * c.count;
    }
    collective->run(&c);
    for (int i = 0; i < length; i++)
        CHECK_THAT(c.dst[i] == c.wanted[i], "element %d is %d, not %d", i, c.dst[i], c.wanted[i]);
    free(c.src);
}

static void check_served(const char *log, const char *name, int times)
{
    char start[64];
    /* The layer's line does not name the operation. */
    int width = (int)strcspn(name, against_layer ? " " : "");
    int seen = 0, length = snprintf(start, sizeof start, "coll_init: %.*s", width, name);
    for (const char *at = log; (at = strstr(at, start)); at += length)
        seen += at[length] != 'v';
    CHECK_THAT(seen >= times, "%s was not served by UCC. The log:\n%s", name, log);
}

static bool reaches_the_library(const struct collective *collective, struct call c)
{
    /* Open MPI keeps communicators of one, and most calls that move nothing, to itself. */
    bool is_alltoall = collective->run == alltoall || collective->run == alltoallv;
    return c.size > 1 && c.count > 0 && collective->run != scatter_columns &&
           !(is_alltoall && c.in_place);
}

static void every_collective(const char *name, MPI_Comm comm)
{
    static const int counts[] = {0, 2, 301, 40001};
    struct call c = on(comm);
    doing_test(name);
    EACH(collective, collectives)
        EACH(count, counts)
            for (int form = 0; form < 4; form++) {
                c.count = *count;
                c.blocking = form & 1;
                c.in_place = form & 2;
                c.root = (c.root + 1) % c.size;
                if (against_libucc && c.count == 0 && !c.blocking)
                    continue;
                /* Open MPI keeps this one, and may overwrite a block that it has yet to send. */
                if (collective->run == alltoallv && c.in_place && !c.blocking)
                    continue;
                log_begin();
                run_and_check(collective, c);
                const char *log = log_end();
                if (c.rank == 0 && reaches_the_library(collective, c))
                    check_served(log, collective->name, 1);
            }
}

static void free_with_a_request_outstanding(struct call world)
{
    enum { COUNT = 100001, LIVES = 4 };
    static int data[LIVES][COUNT], wanted[COUNT];
    MPI_Request requests[LIVES];
    doing_test("MPI_Comm_free with a request outstanding");
    for (int life = 0; life < LIVES; life++) {
        MPI_Comm comm;
        MPI_Comm_dup(world.comm, &comm);
        block(data[life], COUNT, world.rank, life);
        log_begin();
        MPI_Iallreduce(MPI_IN_PLACE, data[life], COUNT, MPI_INT, MPI_SUM, comm, &requests[life]);
        check_served(log_end(), "Allreduce sum", world.rank == 0);
        MPI_Comm_free(&comm);
    }
    MPI_Waitall(LIVES, requests, MPI_STATUSES_IGNORE);
    for (int life = 0; life < LIVES; life++) {
        sum(wanted, COUNT, world.size, life);
        CHECK(memcmp(data[life], wanted, sizeof wanted) == 0);
    }
}

static void *work_on_a_duplicate(void *parent)
{
    MPI_Comm comm;
    MPI_Comm_dup(*(MPI_Comm *)parent, &comm);
    struct call c = on(comm);
    EACH(collective, collectives)
        for (int form = 0; form < 4; form++) {
            c.blocking = form & 1;
            c.count = form & 2 ? 20001 : 2;
            run_and_check(collective, c);
        }
    MPI_Comm_free(&comm);
    return NULL;
}

static void threads_at_once(struct call world)
{
    MPI_Comm parents[THREADS];
    pthread_t threads[THREADS];
    doing_test("MPI_THREAD_MULTIPLE");
    EACH(parent, parents)
        MPI_Comm_dup(world.comm, parent);
    log_begin();
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, work_on_a_duplicate, &parents[i]) == 0);
    EACH(thread, threads)
        CHECK(pthread_join(*thread, NULL) == 0);
    const char *log = log_end();
    EACH(collective, collectives)
        if (world.rank == 0 && collective->run != scatter_columns)
            check_served(log, collective->name, 4 * THREADS);
    EACH(parent, parents)
        MPI_Comm_free(parent);
}

static void check_binding(const char *library)
{
    char wanted[PATH_MAX], bound[PATH_MAX];
    Dl_info symbol;
    CHECK(dladdr(dlsym(RTLD_DEFAULT, "ucc_collective_init"), &symbol));
    CHECK(realpath(library, wanted) && realpath(symbol.dli_fname, bound));
    CHECK_THAT(strcmp(wanted, bound) == 0, "ucc_collective_init is that of %s", bound);
    against_libucc = !dlsym(RTLD_DEFAULT, "uccx_run_oob");
    against_layer = strstr(bound, "/libucc_mpi.so");
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    int level = strcmp(argv[2], "multiple") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
        provided;
    MPI_Init_thread(NULL, NULL, level, &provided);
    struct call world = on(MPI_COMM_WORLD);
    check_start(world.rank);
    CHECK(provided >= level && world.size <= MAX_RANKS);
    check_binding(argv[1]);
    if (against_libucc && world.rank == 0)
        puts("skip non-blocking calls of size zero: libucc 1.8 never completes them\n"
             "skip MPI_Comm_free with a request outstanding: libucc 1.8 frees what it still uses");

    MPI_Comm duplicate, backwards, part;
    every_collective("the world", world.comm);
    MPI_Comm_dup(world.comm, &duplicate);
    every_collective("a duplicate", duplicate);
    MPI_Comm_split(duplicate, 0, -world.rank, &backwards);
    MPI_Comm_free(&duplicate);
    every_collective("the world backwards", backwards);
    MPI_Comm_split(backwards, world.rank % 2, 0, &part);
    every_collective("odd and even ranks", part);
    MPI_Comm_free(&backwards);
    if (!against_libucc)
        free_with_a_request_outstanding(world);
    if (level == MPI_THREAD_MULTIPLE)
        threads_at_once(world);

    doing_test("MPI_Finalize, with a communicator left over");
    MPI_Finalize();
    if (world.rank == 0)
        printf("%s served %d ranks\n", argv[1], world.size);
}
