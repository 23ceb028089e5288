/* What the MPI programs here share: their start and end, and what they expect the layer to serve. */
#pragma once

#include <mpi.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../harness/check.h"

enum { MAX_RANKS = 8 };

#ifdef OPEN_MPI
enum { IS_OPEN_MPI = true, IS_OPEN_MPI_5 = OMPI_MAJOR_VERSION >= 5, IS_MPICH_4_0 = false };
#else
enum { IS_OPEN_MPI = false, IS_OPEN_MPI_5 = false, IS_MPICH_4_0 = MPI_VERSION == 4 && MPI_SUBVERSION == 0 };
#endif

extern int world_rank, world_size;

void job_start(int thread_level);
/* Finalizes, and tells the script `job` how many calls rank 0's summary must show as served. */
void job_finish(void);

/* Notes calls that the layer must serve, and calls that it may. All others it must leave. */
void must_serve(int calls);
void may_serve(int calls);
/* Whether the MPI has a hook that advances non-blocking collectives, so that those are served. */
bool has_progress_hook(void);

/* Runs the one test that the command line names. */
struct test {
    const char *name;
    void (*run)(void);
};
#define TEST(name) {#name, name}
int run_named(int argc, char **argv, const struct test *tests, size_t count);

/* SplitMix64's finalizer over both. */
static inline uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = a + (b + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

/* A stream of random numbers. Ranks that start one from the same key draw alike. */
typedef uint64_t dice_t;

static inline long below(dice_t *dice, long limit)
{
    *dice = mix(*dice, 0);
    return *dice % limit;
}

static inline long between(dice_t *dice, long low, long high)
{
    return low + below(dice, high - low + 1);
}

static inline bool one_in(dice_t *dice, long odds)
{
    return below(dice, odds) == 0;
}
