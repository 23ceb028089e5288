/* One side of a call: its arguments, its memory, and the bytes that this must hold afterwards. */
#pragma once

#include "memory.h"
#include "types.h"

/* How a call describes its blocks: by one count, as the v forms do, or as alltoallw does. */
enum layout { EQUAL, VARIED, TYPED };

/* What the ranks agree on. Every length is in units, and a multiple of the granule. */
struct shape {
    struct unit unit;
    enum layout layout;
    int blocks;
    long granule, lengths[MAX_RANKS];
};

/* What each rank chooses for itself. */
struct style {
    enum memory memory;
    bool is_predefined, from_bottom, is_large;
    /* No data may be a count above zero of an empty type. */
    bool counts_empty_types;
};

struct buffer {
    /* The arguments. The arrays are those of the large-count forms if the style says so. */
    void *address, *counts, *displacements;
    int count;
    MPI_Datatype type, *types;

    struct shape shape;
    struct block {
        struct type *type;
        MPI_Aint start;
    } blocks[MAX_RANKS];
    struct type own_types[MAX_RANKS];
    int type_count;
    enum memory kind;
    /* Each has `bytes`, with guard bands, and the blocks count from `origin`. */
    char *memory, *before, *after, *is_undefined;
    MPI_Aint bytes, origin;
};

/* Noise, with room for the blocks. */
void draw_buffer(struct buffer *buffer, dice_t *dice, const struct shape *shape, struct style style);
/* Arguments that are not significant. */
void draw_garbage(struct buffer *buffer, dice_t *dice);

/* Where an element of a block lies in `before` and `after`. */
static inline MPI_Aint offset_of(const struct buffer *buffer, int block, long index)
{
    const struct type *type = buffer->blocks[block].type;
    return buffer->origin + buffer->blocks[block].start + index / type->entries * type->extent +
           type->offsets[index % type->entries];
}

/* Gives the memory the bytes of `before`. */
void load(struct buffer *buffer);
void free_types(struct buffer *buffer);
/* Fails unless the memory holds `after`. Frees it, and returns a hash of its defined bytes. */
uint64_t check_and_free(struct buffer *buffer, const char *name);
