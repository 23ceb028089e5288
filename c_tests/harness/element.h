/* Datatypes, the inputs that tests reduce, and the answers, worked out without the library. */
#pragma once

#include "world.h"

enum number { SIGNED, UNSIGNED, REAL, COMPLEX, BYTEWISE };

/* A BYTEWISE element is a generic datatype whose reduction adds each byte, modulo 256. */
struct element {
    const char *name;
    ucc_datatype_t type;
    size_t size;
    enum number number;
};

extern const struct element elements[UCC_DT_PREDEFINED_LAST];
#define ELEMENT(name) (&elements[UCC_DT_##name >> UCC_DATATYPE_SHIFT])

extern const char *const op_names[UCC_OP_LAST];
bool op_is_meaningful(const struct element *element, ucc_reduction_op_t op);

/* Inputs are chosen so that the order of a reduction cannot change its result. */
struct reduction {
    const struct element *element;
    ucc_reduction_op_t op;
    int ranks;
};

void reduction_input(struct reduction reduction, uint64_t seed, int rank, void *out);
void reduction_result(struct reduction reduction, uint64_t seed, void *out);
/* Equal as numbers: padding and the sign of zero aside, and an average may be rounded. */
bool reduction_agrees(struct reduction reduction, const void *got, const void *wanted);

/* Converts to and from a REAL element. Zero and normal numbers only. */
void real_store(const struct element *element, long double value, void *out);
long double real_load(const struct element *element, const void *in);

/* A well-mixed function of two numbers: the source of all test data. */
static inline uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t x = (a + 1) * 0x9E3779B97F4A7C15 + b;
    x = (x ^ x >> 31) * 0xD6E8FEB86659FD93;
    return x ^ x >> 29;
}
