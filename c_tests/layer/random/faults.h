/* Legal calls that an MPI gets wrong by itself. Only a bold run has them, where the layer serves. */
#pragma once

#include "call.h"

static inline bool is_alone(const struct call *call)
{
    return call->comm.size == 1 && !call->comm.is_inter;
}

static inline bool open_mpi_gets_wrong(const struct call *call)
{
    /* A rank that has nothing to swap skips a tag, and the communicator's next such call hangs. */
    bool has_counts = call->collective == ALLTOALLV || call->collective == ALLTOALLW;
    if (has_counts && call->in_place && !call->is_blocking)
        return true;
    switch (call->collective) {
    case ALLGATHER:
        /* It ignores a lower bound when it rotates the blocks. */
        return !call->has_predefined_types;
    case ALLTOALLW:
        /* It copies a rank's own block to the wrong place, and counts types by a topology. */
        return !call->has_predefined_types || is_alone(call) ||
               (call->comm.has_topology && !call->is_blocking);
    default:
        return false;
    }
}

static inline bool mpich_4_0_gets_wrong(const struct call *call)
{
    switch (call->collective) {
    case REDUCE:
        /* It crashes in a long one whose root is not rank 0. */
        return call->in_place;
    case ALLGATHERV:
        /* A lone rank ignores its displacement. */
        return is_alone(call);
    case ALLTOALLW:
        /* It swaps blocks by the wrong type. */
        return call->in_place && !call->has_predefined_types;
    default:
        return false;
    }
}

static inline bool mpi_gets_wrong(const struct call *call)
{
    /* They all take one rank's type for another's between two groups. In an allgatherv, each rank
     * picks the algorithm or cuts the pipeline by its own count. */
    if (!call->has_predefined_types && (call->comm.is_inter || call->collective == ALLGATHERV))
        return true;
    /* MPICH 5 calls a pair an invalid type in an allgather between two groups. */
    if (MPI_VERSION >= 5 && call->comm.is_inter && call->collective == ALLGATHER &&
        call->unit.elements[0]->group == PAIR)
        return true;
    /* MPICH hangs in some of a lone rank's exchanges with itself. */
    if (!IS_OPEN_MPI && is_alone(call) && call->collective >= ALLTOALL && call->collective <= ALLTOALLW)
        return true;
    /* These lose bytes where a fragment of a message ends inside an element. */
    bool has_gaps = !call->has_predefined_types || call->unit.elements[0]->group == PAIR;
    bool is_long = call->length * call->unit.bytes * world_size > 3900;
    if ((IS_MPICH_4_0 || IS_OPEN_MPI_5) && has_gaps && is_long && call->collective < REDUCE)
        return true;
    return (IS_OPEN_MPI && open_mpi_gets_wrong(call)) || (IS_MPICH_4_0 && mpich_4_0_gets_wrong(call));
}
