/* MPI's predefined types and operations, and what they compute. Every value is a whole number that
 * is small enough for a reduction to be exact in any order. */
#pragma once

#include "job.h"

enum operation { MAX, MIN, SUM, PROD, LAND, LOR, LXOR, BAND, BOR, BXOR, MAXLOC, MINLOC, OPERATIONS };
extern const struct named_op { const char *name; MPI_Op handle; } operations[OPERATIONS];

/* The standard's groups of types, each as the set of operations that it allows. */
enum group {
    TEXT = 0,
    COMPLEX = 1 << SUM | 1 << PROD,
    FLOATING = COMPLEX | 1 << MAX | 1 << MIN,
    LOGICAL = 1 << LAND | 1 << LOR | 1 << LXOR,
    BYTE = 1 << BAND | 1 << BOR | 1 << BXOR,
    INTEGER = FLOATING | BYTE,
    C_INTEGER = INTEGER | LOGICAL,
    PAIR = 1 << MAXLOC | 1 << MINLOC,
};

enum format { SIGNED, UNSIGNED, IEEE, LONG_DOUBLE };

struct field {
    enum format format;
    int size, offset;
};

/* Only a complex number and a pair have a second field. */
struct element {
    const char *name;
    MPI_Datatype handle;
    enum group group;
    struct field first, second;
};

struct value {
    __int128 first, second;
};

/* All that this MPI has, up to one without a name. */
const struct element *elements(void);
const struct element *element_of(MPI_Datatype handle);

static inline bool allows(const struct element *element, enum operation operation)
{
    return element->group >> operation & 1;
}

struct value operand(const struct element *element, enum operation operation, uint64_t random);
struct value combine(enum operation operation, struct value a, struct value b);
/* Writes the fields, and nothing between them. */
void store(const struct element *element, struct value value, char *to);
/* Sets the bytes of `mask` that stand for the padding inside a long double. */
void mark_padding(const struct element *element, char *mask);
