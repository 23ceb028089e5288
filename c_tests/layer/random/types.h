/* Random derived datatypes, each with a type map that is worked out here and not by the MPI. */
#pragma once

#include "../elements.h"

/* A message's signature is some number of repeats of a unit. */
struct unit {
    int length, bytes;
    const struct element *elements[3];
};

struct type {
    MPI_Datatype handle;
    bool is_derived;
    long units, entries;
    /* Where each element lies, in the signature's order. */
    MPI_Aint *offsets;
    /* Its data lie from `low` up to `high`. */
    MPI_Aint extent, low, high;
};

struct unit draw_unit(dice_t *dice, bool is_unguarded);
long draw_divisor(dice_t *dice, long number);
void shuffle(dice_t *dice, int *order, int count);

struct type predefined_type(const struct element *element);
/* A type of that many units, of which `copies` in a row do not overlap. It is not yet committed. */
struct type draw_type(dice_t *dice, const struct unit *unit, long units, long copies);
/* Makes the handle one for MPI_BOTTOM. The offsets stay relative to `origin`. */
void make_absolute(struct type *type, const void *origin);
void free_handle(struct type *type);
