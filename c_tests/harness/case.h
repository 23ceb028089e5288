/* One collective call, from a line of description to a checked result.
 *
 *     case_run(world, (struct test_case){REDUCE, .count = 100, .root = 1, .how = IN_PLACE});
 *
 * Every argument that the API leaves unused for that call holds garbage. Afterwards every byte of
 * every buffer is checked: results, inputs, gaps and guards. */
#pragma once

#include "buffer.h"
#include "element.h"

/* In the order of ucc_coll_type_t's bits. */
enum collective {
    ALLGATHER, ALLGATHERV, ALLREDUCE, ALLTOALL, ALLTOALLV, BARRIER, BCAST, FANIN, FANOUT,
    GATHER, GATHERV, REDUCE, REDUCE_SCATTER, REDUCE_SCATTERV, SCATTER, SCATTERV, COLLECTIVES
};
#define EACH_COLLECTIVE(c) for (enum collective c = 0; c < COLLECTIVES; c++)

enum trait {
    FROM_ROOT = 1 << 0, /* Only the root sends. */
    TO_ROOT = 1 << 1,   /* Only the root receives. */
    SPLITS = 1 << 2,    /* src has a block for each receiver. */
    COLLECTS = 1 << 3,  /* dst has a block for each sender. */
    REDUCES = 1 << 4,
    VARIES = 1 << 5, /* Blocks have lengths of their own. */
    NO_DATA = 1 << 6,
    ROOTED = FROM_ROOT | TO_ROOT,
};
bool has(enum collective collective, unsigned any_of_traits);
const char *name_of(enum collective collective);

enum how {
    IN_PLACE = 1 << 0,
    PERSISTENT = 1 << 1,
    COUNTS_64 = 1 << 2,
    DISPLACEMENTS_64 = 1 << 3,
    GAPS = 1 << 4,       /* Unused elements lie between blocks. */
    REVERSED = 1 << 5,   /* The last rank's block comes first. */
    ABSOLUTE = 1 << 6,   /* A NULL base, and separate blocks at absolute displacements. */
    RETYPED = 1 << 7,    /* Every other side is described in bytes. */
    ALIASED = 1 << 8,    /* Laid out as if in place, but without the flag. */
    READ_ONLY = 1 << 9,  /* A write to the source faults. */
    MISALIGNED = 1 << 10,
    LIKE_MPI = 1 << 11, /* Unknown memory types and a latency hint. */
};

struct test_case {
    enum collective collective;
    size_t count;                  /* Elements in a block; with VARIES, in a typical one. */
    const struct element *element; /* INT32 unless given. */
    ucc_reduction_op_t op;
    int root;
    unsigned how;
    uint64_t seed; /* Cases with different seeds move different data. */
};

struct block {
    struct buffer *buffer;
    size_t offset, count;
};

/* The src or dst of one rank. A side that lies inside the other owns no buffers. */
struct side {
    int length;
    struct block *blocks;
    bool owner;
    void *counts, *displacements;
};

/* A case under way. `args` may be adjusted between call_new and call_init. */
struct call {
    struct test_case is;
    struct team team;
    struct side src, dst;
    ucc_coll_args_t args;
    ucc_coll_req_h request;
};

/* Whether the case means something, and the library under test is an oracle for it. */
bool case_applies(struct team team, struct test_case test_case);
/* Runs and checks it, if it applies. */
void case_run(struct team team, struct test_case test_case);
/* A short and a long case of every collective. */
void exercise(struct team team);

/* The steps of case_run, for tests that interleave them. */
struct call *call_new(struct team team, struct test_case test_case);
struct call *call_init(struct call *call);
struct call *call_post(struct call *call);
struct call *call_start(struct team team, struct test_case test_case); /* The three above. */
void call_wait(struct call *call);
void call_check(struct call *call);
void call_free(struct call *call);   /* Finalizes the request, unless that is NULL. */
void call_finish(struct call *call); /* The three above. */

/* Puts new inputs in the buffers, for another post. */
void call_refill(struct call *call, uint64_t seed);
void call_add_flags(struct call *call, uint64_t flags);
void call_set_timeout(struct call *call, double seconds);
/* Takes what the destination now holds as right. */
void call_accept(struct call *call);
void call_check_buffers(struct call *call);
