/* MPI programs in which some calls must be left to Open MPI, on all ranks or on none.
 *
 *     fallback TEST [LIBRARY]
 *
 * Each makes its call twice with other data, so a rank that is out of step gets a wrong answer or
 * hangs. With UCC_COLL_TRACE=info, the log says who served a call. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../harness/check.h"

enum { MAX_RANKS = 8, ROUNDS = 2 };
#define EACH_ROUND(round) for (int round = 1; round <= ROUNDS; round++)

static int rank, size, ones[MAX_RANKS], in_order[MAX_RANKS];
static char *program;
static const char *start_log;
static MPI_Datatype one_int;

/* The same signature everywhere, but in the first round rank 0 spells it as a derived type. */
static MPI_Datatype mixed(int round)
{
    return rank == 0 && round == 1 ? one_int : MPI_INT;
}

/* Adds up the ranks, and checks who served it. Rank 0 comes early, and so needs progress. */
static void sum(MPI_Comm comm, bool by_ucc)
{
    int me, ranks, total;
    MPI_Request request;
    MPI_Comm_rank(comm, &me);
    MPI_Comm_size(comm, &ranks);
    usleep(me ? 20000 : 0);
    log_begin();
    MPI_Iallreduce(&me, &total, 1, MPI_INT, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    const char *log = log_end();
    CHECK(total == ranks * (ranks - 1) / 2);
    CHECK_THAT(me > 0 || by_ucc == !!strstr(log, "coll_init: Allreduce"), "the log is:\n%s", log);
}

/* The root keeps nothing, yet passes the size of its buffer. */
static void root_with_room(void)
{
    ones[0] = 0;
    EACH_ROUND(round) {
        int got = -1, data[MAX_RANKS];
        for (int to = 0; to < size; to++)
            data[to] = 10 * round + to;
        MPI_Scatterv(data, ones, in_order, MPI_INT, &got, rank || round == 1, MPI_INT, 0,
                     MPI_COMM_WORLD);
        CHECK(got == (rank ? 10 * round + rank : -1));
    }
}

/* Only the root can see that its buffer is too short. Open MPI gives it an error, and the others
 * their data. */
static void root_without_room(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    EACH_ROUND(round) {
        int got = -1, data[MAX_RANKS], root = size - 1;
        bool is_short = rank == root && round == 1;
        for (int to = 0; to < size; to++)
            data[to] = 10 * round + to;
        int status = MPI_Scatterv(data, ones, in_order, MPI_INT, &got, !is_short, MPI_INT, root,
                                  MPI_COMM_WORLD);
        CHECK(is_short ? status != MPI_SUCCESS && got == -1 : got == 10 * round + rank);
    }
}

static void mixed_in_place(void)
{
    for (int is_v = 0; is_v < 2; is_v++)
        EACH_ROUND(round) {
            int data[MAX_RANKS];
            for (int to = 0; to < size; to++)
                data[to] = 100 * round + 10 * rank + to;
            if (is_v)
                MPI_Alltoallv(MPI_IN_PLACE, NULL, NULL, MPI_INT, data, ones, in_order, mixed(round),
                              MPI_COMM_WORLD);
            else
                MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, data, 1, mixed(round), MPI_COMM_WORLD);
            for (int from = 0; from < size; from++)
                CHECK(data[from] == 100 * round + 10 * from + rank);
        }
}

static void mixed_bcast(void)
{
    EACH_ROUND(round) {
        int value = rank ? -1 : round;
        MPI_Bcast(&value, 1, mixed(round), 0, MPI_COMM_WORLD);
        CHECK(value == round);
    }
}

static void mixed_rooted(void)
{
    EACH_ROUND(round) {
        int mine = 10 * round + rank, all[MAX_RANKS], again[MAX_RANKS], back;
        MPI_Gather(&mine, 1, MPI_INT, all, 1, mixed(round), 0, MPI_COMM_WORLD);
        MPI_Gatherv(&mine, 1, MPI_INT, again, ones, in_order, mixed(round), 0, MPI_COMM_WORLD);
        for (int from = 0; rank == 0 && from < size; from++)
            CHECK(all[from] == 10 * round + from && again[from] == all[from]);
        MPI_Scatterv(all, ones, in_order, mixed(round), &back, 1, MPI_INT, 0, MPI_COMM_WORLD);
        CHECK(back == mine);
    }
}

/* For the parents that take part and their children alike. */
static void merge(MPI_Comm link, bool is_child)
{
    MPI_Comm merged, part, own_job;
    MPI_Intercomm_merge(link, is_child, &merged);
    sum(merged, false);
    /* Of two parents and two children, these have ranks 0 and 1 in their own jobs. */
    MPI_Comm_split(merged, rank == is_child, is_child, &part);
    sum(part, false);
    MPI_Comm_split(merged, is_child, 0, &own_job);
    int ranks;
    MPI_Comm_size(own_job, &ranks);
    /* The layer serves no child of a communicator that it does not serve. Open MPI's coll/ucc does. */
    const char *coll_ucc = getenv("OMPI_MCA_coll_ucc_enable");
    sum(own_job, ranks > 1 && !(coll_ucc && strcmp(coll_ucc, "0") == 0));
    MPI_Comm_free(&own_job);
    MPI_Comm_free(&part);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&link);
}

static void spawn_from(MPI_Comm parents, int children)
{
    MPI_Comm link;
    MPI_Comm_spawn(program, MPI_ARGV_NULL, children, MPI_INFO_NULL, 0, parents, &link,
                   MPI_ERRCODES_IGNORE);
    merge(link, false);
}

static void spawn(void)
{
    spawn_from(MPI_COMM_WORLD, 2);
    /* To this parent, the map of itself and its child looks like that of both parents. */
    if (rank == 1)
        spawn_from(MPI_COMM_SELF, 1);
    MPI_Comm duplicate;
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicate);
    sum(duplicate, true);
    MPI_Comm_free(&duplicate);
}

/* The last rank alone has loaded a GPU's runtime. */
static void foreign_gpu(void)
{
    sum(MPI_COMM_WORLD, false);
    mixed_bcast();
    log_begin();
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK(strstr(log_end(), "coll_init: Barrier") || rank > 0);
}

/* Rank 1 has started with it, and every rank has said so. */
static void bad_setting(void)
{
    CHECK_THAT(strstr(start_log, "on rank 1 (") && strstr(start_log, "UCC_TL_UCP_TUNE"),
               "the log is:\n%s", start_log);
}

static const struct {
    const char *name;
    void (*run)(void);
} tests[] = {
    {"root_with_room", root_with_room}, {"root_without_room", root_without_room},
    {"mixed_in_place", mixed_in_place}, {"mixed_bcast", mixed_bcast},
    {"mixed_rooted", mixed_rooted},     {"spawn", spawn},
    {"foreign_gpu", foreign_gpu},       {"bad_setting", bad_setting},
};

int main(int argc, char **argv)
{
    alarm(60);
    program = argv[0];
    if (argc > 2 && atoi(getenv("OMPI_COMM_WORLD_RANK")) == atoi(getenv("OMPI_COMM_WORLD_SIZE")) - 1)
        CHECK(dlopen(argv[2], RTLD_NOW));
    bool is_bad = argc > 1 && strcmp(argv[1], "bad_setting") == 0;
    if (is_bad && atoi(getenv("OMPI_COMM_WORLD_RANK")) == 1)
        setenv("UCC_TL_UCP_TUNE", "allreduce:ring", true);
    log_begin();
    MPI_Init(NULL, NULL);
    start_log = log_end();
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    check_start(rank);
    CHECK(size <= MAX_RANKS);
    for (int i = 0; i < size; i++)
        ones[i] = 1, in_order[i] = i;
    MPI_Type_contiguous(1, MPI_INT, &one_int);
    MPI_Type_commit(&one_int);

    MPI_Comm parents;
    MPI_Comm_get_parent(&parents);
    bool has_run = parents != MPI_COMM_NULL;
    if (has_run)
        merge(parents, true);
    EACH(test, tests)
        if (argc > 1 && strcmp(argv[1], test->name) == 0) {
            doing_test(test->name);
            test->run();
            has_run = true;
        }
    CHECK(has_run);
    sum(MPI_COMM_WORLD, size > 1 && argc < 3 && !is_bad);
    MPI_Type_free(&one_int);
    MPI_Finalize();
}
