/* Random communicators. */
#pragma once

#include "../job.h"

struct comm {
    MPI_Comm handle;
    const char *origin;
    int rank, size;
    /* An intercommunicator has the sides 0 and 1, and its peers are the other side. */
    bool is_inter;
    int side, peers;
    bool has_topology;
};

struct comm describe(MPI_Comm handle, const char *origin);
/* All of the parent's ranks call it with the same dice. Some may get MPI_COMM_NULL. */
struct comm draw_comm(dice_t *dice, const struct comm *parent, const char *step);
