/* An ordinary OpenSHMEM program. With UCC_COLL_TRACE=info, the first PE of each set must find
 * every collective in the log of ucc-rs, but for those that must be left to OpenSHMEM. */
#include <shmem.h>
#include <stdio.h>
#include <string.h>

#include "../harness/check.h"

enum { MAX_PES = 8, MAX_COUNT = 20000, UNTOUCHED = -1 };

/* Static data is symmetric. */
static long sync_words[SHMEM_SYNC_SIZE];
static long work[MAX_COUNT];
static long *src, *dst, wanted[MAX_PES * MAX_COUNT + 1];

/* The PEs start, start + 2^log_stride and so on, and the place of this one among them. */
struct set {
    int start, log_stride, size, me;
};
#define OVER(set) (set).start, (set).log_stride, (set).size

static long value(int from, int to, int i)
{
    return from * 1000003L + to * 100003L + i;
}

static void block(long *at, int count, int from, int to)
{
    for (int i = 0; i < count; i++)
        at[i] = value(from, to, i);
}

static void barrier(struct set set, int count)
{
    /* What was put before a barrier is there after it. */
    int next = set.start + ((set.me + 1) % set.size << set.log_stride);
    block(src, count, set.me, 0);
    block(wanted, count, (set.me + set.size - 1) % set.size, 0);
    shmem_long_put(dst, src, count, next);
    shmem_barrier(OVER(set), sync_words);
}

static void broadcast(struct set set, int count)
{
    /* Open MPI gives UCC the root's PE number, which in the last set is another member's rank. */
    int root = set.start ? 0 : set.size - 1;
    block(src, count, set.me, 0);
    block(wanted, set.me == root ? 0 : count, root, 0);
    shmem_broadcast64(dst, src, count, root, OVER(set), sync_words);
    CHECK_THAT(src[0] == value(set.me, 0, 0), "the source was overwritten");
}

static void sum(struct set set, int count)
{
    block(src, count, set.me, 0);
    for (int i = 0; i < count; i++)
        wanted[i] = set.size * value(0, 0, i) + set.size * (set.size - 1) / 2 * value(1, 0, 0);
    shmem_long_sum_to_all(dst, src, count, OVER(set), work, sync_words);
}

static void max_in_place(struct set set, int count)
{
    block(dst, count, set.me, 0);
    block(wanted, count, set.size - 1, 0);
    shmem_long_max_to_all(dst, dst, count, OVER(set), work, sync_words);
}

static void collect(struct set set, int count)
{
    block(src, count, set.me, 0);
    for (int from = 0; from < set.size; from++)
        block(wanted + from * count, count, from, 0);
    shmem_fcollect64(dst, src, count, OVER(set), sync_words);
}

static void alltoall(struct set set, int count)
{
    for (int peer = 0; peer < set.size; peer++) {
        block(src + peer * count, count, set.me, peer);
        block(wanted + peer * count, count, peer, set.me);
    }
    shmem_alltoall64(dst, src, count, OVER(set), sync_words);
}

static const struct collective {
    const char *name; /* As the trace spells it. */
    void (*run)(struct set, int count);
} collectives[] = {
    {"Barrier", barrier},
    {"Bcast", broadcast},
    {"Allreduce sum", sum},
    {"Allreduce max", max_in_place},
    {"Allgather", collect},
    {"Alltoall", alltoall},
};

static void run(const struct collective *collective, struct set set, int count)
{
    doing("%s of %d among %d PEs", collective->name, count, set.size);
    log_begin();
    collective->run(set, count);
    const char *log = log_end();

    char line[64];
    snprintf(line, sizeof line, "coll_init: %s", collective->name);
    bool served = strstr(log, line) && strstr(log, "ucc-rs");
    bool is_left = collective->run == broadcast && (set.start || set.log_stride);
    CHECK_THAT(served || is_left || set.me > 0, "%s was not served by ucc-rs:\n%s", collective->name, log);
    for (size_t i = 0; i < LENGTH(wanted); i++)
        CHECK_THAT(dst[i] == wanted[i], "element %zu is %ld, not %ld", i, dst[i], wanted[i]);
}

/* Fortran's REAL16 reaches UCC as the same type, though it has another format. */
static void long_doubles_are_left(struct set set)
{
    static long double mine, total, room[SHMEM_REDUCE_MIN_WRKDATA_SIZE];
    doing("a sum of long doubles");
    mine = set.me + 0.5L;
    shmem_barrier_all();
    log_begin();
    shmem_longdouble_sum_to_all(&total, &mine, 1, OVER(set), room, sync_words);
    CHECK(!strstr(log_end(), "float128") && total == set.size * set.size / 2.0L);
}

int main(void)
{
    shmem_init();
    int pe = shmem_my_pe(), pes = shmem_n_pes();
    check_start(pe);
    CHECK(pes >= 3 && pes <= MAX_PES);
    src = shmem_malloc(sizeof wanted);
    dst = shmem_malloc(sizeof wanted);
    CHECK(src && dst);
    EACH(word, sync_words)
        *word = SHMEM_SYNC_VALUE;

    const struct set sets[] = {
        {0, 0, pes, pe}, {0, 1, (pes + 1) / 2, pe / 2}, {1, 0, pes - 1, pe - 1}};
    const int counts[] = {1, MAX_COUNT};
    EACH(set, sets) EACH(collective, collectives) EACH(count, counts) {
        for (size_t i = 0; i < LENGTH(wanted); i++)
            dst[i] = wanted[i] = UNTOUCHED;
        shmem_barrier_all();
        if (pe >= set->start && pe % (1 << set->log_stride) == 0)
            run(collective, *set, *count);
        shmem_barrier_all();
    }
    long_doubles_are_left(sets[0]);
    shmem_free(dst);
    shmem_free(src);
    shmem_finalize();
    if (pe == 0)
        puts("OpenSHMEM was served");
    return 0;
}
