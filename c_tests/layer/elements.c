#include "elements.h"

#include <float.h>
#include <wchar.h>

#define NAMED(handle) {#handle, handle}
const struct named_op operations[] = {
    NAMED(MPI_MAX),  NAMED(MPI_MIN), NAMED(MPI_SUM),  NAMED(MPI_PROD),   NAMED(MPI_LAND),
    NAMED(MPI_LOR),  NAMED(MPI_LXOR), NAMED(MPI_BAND), NAMED(MPI_BOR),   NAMED(MPI_BXOR),
    NAMED(MPI_MAXLOC), NAMED(MPI_MINLOC),
};

enum { LONG_DOUBLE_BYTES = LDBL_MANT_DIG == 64 ? 10 : sizeof(long double) };

#define ONE(handle, group, format, size) {#handle, handle, group, {format, size}}
#define TWO(handle, group, format, size) {#handle, handle, group, {format, size}, {format, size, size}}
#define WITH_INT(handle, format, type) \
    {#handle, handle, PAIR, {format, sizeof(type)}, {SIGNED, 4, offsetof(struct { type a; int b; }, b)}}

static const struct element named[] = {
    ONE(MPI_CHAR, TEXT, SIGNED, 1),
    ONE(MPI_WCHAR, TEXT, SIGNED, sizeof(wchar_t)),
    ONE(MPI_BYTE, BYTE, UNSIGNED, 1),
    ONE(MPI_SIGNED_CHAR, C_INTEGER, SIGNED, 1),
    ONE(MPI_SHORT, C_INTEGER, SIGNED, 2),
    ONE(MPI_INT, C_INTEGER, SIGNED, 4),
    ONE(MPI_LONG, C_INTEGER, SIGNED, sizeof(long)),
    ONE(MPI_LONG_LONG, C_INTEGER, SIGNED, 8),
    ONE(MPI_UNSIGNED_CHAR, C_INTEGER, UNSIGNED, 1),
    ONE(MPI_UNSIGNED_SHORT, C_INTEGER, UNSIGNED, 2),
    ONE(MPI_UNSIGNED, C_INTEGER, UNSIGNED, 4),
    ONE(MPI_UNSIGNED_LONG, C_INTEGER, UNSIGNED, sizeof(long)),
    ONE(MPI_UNSIGNED_LONG_LONG, C_INTEGER, UNSIGNED, 8),
    ONE(MPI_INT8_T, C_INTEGER, SIGNED, 1),
    ONE(MPI_INT16_T, C_INTEGER, SIGNED, 2),
    ONE(MPI_INT32_T, C_INTEGER, SIGNED, 4),
    ONE(MPI_INT64_T, C_INTEGER, SIGNED, 8),
    ONE(MPI_UINT8_T, C_INTEGER, UNSIGNED, 1),
    ONE(MPI_UINT16_T, C_INTEGER, UNSIGNED, 2),
    ONE(MPI_UINT32_T, C_INTEGER, UNSIGNED, 4),
    ONE(MPI_UINT64_T, C_INTEGER, UNSIGNED, 8),
    ONE(MPI_AINT, INTEGER, SIGNED, sizeof(MPI_Aint)),
    ONE(MPI_OFFSET, INTEGER, SIGNED, sizeof(MPI_Offset)),
    ONE(MPI_COUNT, INTEGER, SIGNED, sizeof(MPI_Count)),
    ONE(MPI_FLOAT, FLOATING, IEEE, 4),
    ONE(MPI_DOUBLE, FLOATING, IEEE, 8),
    ONE(MPI_LONG_DOUBLE, FLOATING, LONG_DOUBLE, sizeof(long double)),
    ONE(MPI_C_BOOL, LOGICAL, UNSIGNED, 1),
    TWO(MPI_C_FLOAT_COMPLEX, COMPLEX, IEEE, 4),
    TWO(MPI_C_DOUBLE_COMPLEX, COMPLEX, IEEE, 8),
    TWO(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEX, LONG_DOUBLE, sizeof(long double)),
    WITH_INT(MPI_SHORT_INT, SIGNED, short),
    WITH_INT(MPI_2INT, SIGNED, int),
    WITH_INT(MPI_LONG_INT, SIGNED, long),
    WITH_INT(MPI_FLOAT_INT, IEEE, float),
    WITH_INT(MPI_DOUBLE_INT, IEEE, double),
    WITH_INT(MPI_LONG_DOUBLE_INT, LONG_DOUBLE, long double),

    ONE(MPI_CXX_BOOL, LOGICAL, UNSIGNED, 1),
    TWO(MPI_CXX_FLOAT_COMPLEX, COMPLEX, IEEE, 4),
    TWO(MPI_CXX_DOUBLE_COMPLEX, COMPLEX, IEEE, 8),
    TWO(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEX, LONG_DOUBLE, sizeof(long double)),

    /* As gfortran has them, which built every MPI here. */
    ONE(MPI_CHARACTER, TEXT, SIGNED, 1),
    ONE(MPI_INTEGER, INTEGER, SIGNED, 4),
    ONE(MPI_INTEGER1, INTEGER, SIGNED, 1),
    ONE(MPI_INTEGER2, INTEGER, SIGNED, 2),
    ONE(MPI_INTEGER4, INTEGER, SIGNED, 4),
    ONE(MPI_INTEGER8, INTEGER, SIGNED, 8),
#ifdef MPI_INTEGER16
    ONE(MPI_INTEGER16, INTEGER, SIGNED, 16),
#endif
    ONE(MPI_REAL, FLOATING, IEEE, 4),
    ONE(MPI_DOUBLE_PRECISION, FLOATING, IEEE, 8),
    ONE(MPI_REAL4, FLOATING, IEEE, 4),
    ONE(MPI_REAL8, FLOATING, IEEE, 8),
#ifdef MPI_REAL16
    ONE(MPI_REAL16, FLOATING, IEEE, 16),
#endif
    ONE(MPI_LOGICAL, LOGICAL, SIGNED, 4),
#ifdef MPI_LOGICAL1
    ONE(MPI_LOGICAL1, LOGICAL, SIGNED, 1),
    ONE(MPI_LOGICAL2, LOGICAL, SIGNED, 2),
    ONE(MPI_LOGICAL4, LOGICAL, SIGNED, 4),
    ONE(MPI_LOGICAL8, LOGICAL, SIGNED, 8),
#endif
    TWO(MPI_COMPLEX, COMPLEX, IEEE, 4),
    TWO(MPI_DOUBLE_COMPLEX, COMPLEX, IEEE, 8),
    TWO(MPI_COMPLEX8, COMPLEX, IEEE, 4),
    TWO(MPI_COMPLEX16, COMPLEX, IEEE, 8),
#ifdef MPI_COMPLEX32
    TWO(MPI_COMPLEX32, COMPLEX, IEEE, 16),
#endif
    TWO(MPI_2INTEGER, PAIR, SIGNED, 4),
    TWO(MPI_2REAL, PAIR, IEEE, 4),
    TWO(MPI_2DOUBLE_PRECISION, PAIR, IEEE, 8),
};

/* Adds the types of Fortran's selected kinds. */
static void add_kinds(struct element *next)
{
    static const struct { int digits, size; } integers[] = {{2, 1}, {4, 2}, {9, 4}, {18, 8}},
                                              reals[] = {{6, 4}, {15, 8}};
    EACH(kind, integers) {
        *next = (struct element){"an f90 integer", .group = INTEGER, {SIGNED, kind->size}};
        MPI_Type_create_f90_integer(kind->digits, &next++->handle);
    }
    EACH(kind, reals) {
        struct field first = {IEEE, kind->size}, second = {IEEE, kind->size, kind->size};
        *next = (struct element){"an f90 real", .group = FLOATING, first};
        MPI_Type_create_f90_real(kind->digits, MPI_UNDEFINED, &next++->handle);
        *next = (struct element){"an f90 complex", .group = COMPLEX, first, second};
        MPI_Type_create_f90_complex(kind->digits, MPI_UNDEFINED, &next++->handle);
    }
}

const struct element *elements(void)
{
    static struct element all[LENGTH(named) + 9];
    if (all->name)
        return all;
    struct element *next = all;
    EACH(element, named)
        if (element->handle != MPI_DATATYPE_NULL)
            *next++ = *element;
    add_kinds(next);
    return all;
}

const struct element *element_of(MPI_Datatype handle)
{
    EACH(element, named)
        if (element->handle == handle)
            return element;
    FAIL("no such element");
}

/* Any value of an integer's width, or a real number that a float holds. */
static __int128 any_value(struct field field, uint64_t random)
{
    if (field.format == IEEE || field.format == LONG_DOUBLE)
        return (int64_t)random >> 44;
    unsigned __int128 bits = (unsigned __int128)random << 64 | mix(random, 0);
    int spare = 128 - 8 * field.size;
    return field.format == SIGNED ? (__int128)bits >> spare : (__int128)(bits >> spare);
}

struct value operand(const struct element *element, enum operation operation, uint64_t random)
{
    /* No product of these has a part that is zero, whose sign would depend on the order. */
    static const struct value gaussian_primes[] = {{2, 1}, {3, 2}, {-2, -1}, {-1, 4}};
    int sign = element->first.format != UNSIGNED && random >> 63 ? -1 : 1;
    switch (operation) {
    case SUM:
        return (struct value){sign * (int)(random % 16), (random >> 8) % 16};
    case PROD:
        return element->group == COMPLEX ? gaussian_primes[random % 4]
                                         : (struct value){sign * (1 + (int)(random % 2))};
    case LAND:
    case LOR:
    case LXOR:
        /* C takes any bit for true. */
        return (struct value){random % 2 == 0             ? 0
                              : element->group == LOGICAL ? 1
                              : 1ull << (random >> 8) % (8 * element->first.size - 1)};
    case MAXLOC:
    case MINLOC:
        /* Ties are common, and the lower index is not the lower rank's. */
        return (struct value){(int)(random % 3) - 1, (int)(random >> 8 & 255) - 99};
    default:
        return (struct value){any_value(element->first, random)};
    }
}

struct value combine(enum operation operation, struct value a, struct value b)
{
    __int128 x = a.first, y = b.first;
    switch (operation) {
    case MAX: return x > y ? a : b;
    case MIN: return x < y ? a : b;
    case SUM: return (struct value){x + y, a.second + b.second};
    case PROD: return (struct value){x * y - a.second * b.second, x * b.second + a.second * y};
    case LAND: return (struct value){x && y};
    case LOR: return (struct value){x || y};
    case LXOR: return (struct value){!x != !y};
    case BAND: return (struct value){x & y};
    case BOR: return (struct value){x | y};
    case BXOR: return (struct value){x ^ y};
    case MAXLOC: return x > y || (x == y && a.second < b.second) ? a : b;
    case MINLOC: return x < y || (x == y && a.second < b.second) ? a : b;
    default: FAIL("there is no operation %d", operation);
    }
}

static void store_field(struct field field, __int128 value, char *to)
{
    to += field.offset;
    if (field.format == LONG_DOUBLE)
        memcpy(to, &(long double){(int64_t)value}, LONG_DOUBLE_BYTES);
    else if (field.format != IEEE)
        memcpy(to, &value, field.size);
    else if (field.size == 4)
        memcpy(to, &(float){(int64_t)value}, 4);
    else if (field.size == 8)
        memcpy(to, &(double){(int64_t)value}, 8);
    else
        memcpy(to, &(_Float128){(int64_t)value}, 16);
}

void store(const struct element *element, struct value value, char *to)
{
    store_field(element->first, value.first, to);
    if (element->second.size)
        store_field(element->second, value.second, to);
}

void mark_padding(const struct element *element, char *mask)
{
    struct field fields[] = {element->first, element->second};
    EACH(field, fields)
        if (field->format == LONG_DOUBLE)
            memset(mask + field->offset + LONG_DOUBLE_BYTES, 1, field->size - LONG_DOUBLE_BYTES);
}
