/* A random collective call, with the answer that the standard gives for it. */
#pragma once

#include "buffer.h"
#include "comms.h"

enum collective {
    BARRIER, BCAST, GATHER, GATHERV, SCATTER, SCATTERV, ALLGATHER, ALLGATHERV, ALLTOALL, ALLTOALLV,
    ALLTOALLW, REDUCE, ALLREDUCE, REDUCE_SCATTER, REDUCE_SCATTER_BLOCK, SCAN, EXSCAN, COLLECTIVES
};

struct call {
    char text[200];
    struct comm comm;
    enum collective collective;
    bool is_blocking, in_place, is_large, has_user_op, has_predefined_types;
    /* Names a process as `id` does. */
    int root;
    struct unit unit;
    long length, granule;
    enum operation operation;
    /* The data and the lengths of the v forms follow from it. */
    uint64_t key;

    struct buffer send, receive;
    /* The counts of a reduce_scatter. */
    union { int ints[MAX_RANKS]; MPI_Count large[MAX_RANKS]; } shares;
    MPI_Request request;
};

/* What the calls that the layer must serve may have: draws that the MPIs themselves get wrong, and
 * buffers on a device. */
extern bool is_bold, uses_device;

/* Whether the call need not avoid the MPIs' own faults. */
bool is_unguarded(const struct call *call);
/* All ranks of `comm` pass the same dice. */
struct call *draw_call(dice_t *dice, const struct comm *comm, bool is_blocking, const char *step);
void start(struct call *call);
/* Checks and frees a call that has completed, and returns a hash of its buffers. */
uint64_t conclude(struct call *call);
