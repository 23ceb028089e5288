#include <complex.h>
#include <float.h>
#include <math.h>

#include "harness.h"

typedef unsigned __int128 u128;
typedef __int128 i128;
typedef long double complex scalar;

#define DESCRIBE(name, size, number) {#name, UCC_DT_##name, size, number}
const struct element elements[] = {
    DESCRIBE(INT8, 1, SIGNED),
    DESCRIBE(INT16, 2, SIGNED),
    DESCRIBE(INT32, 4, SIGNED),
    DESCRIBE(INT64, 8, SIGNED),
    DESCRIBE(INT128, 16, SIGNED),
    DESCRIBE(UINT8, 1, UNSIGNED),
    DESCRIBE(UINT16, 2, UNSIGNED),
    DESCRIBE(UINT32, 4, UNSIGNED),
    DESCRIBE(UINT64, 8, UNSIGNED),
    DESCRIBE(UINT128, 16, UNSIGNED),
    DESCRIBE(FLOAT16, 2, REAL),
    DESCRIBE(FLOAT32, 4, REAL),
    DESCRIBE(FLOAT64, 8, REAL),
    DESCRIBE(BFLOAT16, 2, REAL),
    DESCRIBE(FLOAT128, 16, REAL),
    DESCRIBE(FLOAT32_COMPLEX, 8, COMPLEX),
    DESCRIBE(FLOAT64_COMPLEX, 16, COMPLEX),
    DESCRIBE(FLOAT128_COMPLEX, 32, COMPLEX),
};

const char *const op_names[] = {"sum",  "prod", "max",  "min",    "land",   "lor", "lxor",
                                "band", "bor",  "bxor", "maxloc", "minloc", "avg"};

bool op_is_meaningful(const struct element *element, ucc_reduction_op_t op)
{
    switch (op) {
    case UCC_OP_SUM:
    case UCC_OP_PROD:
    case UCC_OP_AVG: return true;
    case UCC_OP_MAX:
    case UCC_OP_MIN: return element->number != COMPLEX;
    case UCC_OP_MAXLOC:
    case UCC_OP_MINLOC: return false;
    default: return element->number == SIGNED || element->number == UNSIGNED;
    }
}

/* Integers are held widened to 128 bits; their low bytes come first in memory. */

static u128 integer_input(struct reduction r, uint64_t seed, int rank)
{
    bool is_signed = r.element->number == SIGNED;
    uint64_t dice = mix(seed, rank);
    int spare = 128 - 8 * r.element->size;
    u128 high = ((u128)dice << 64 | mix(dice, 1)) << spare;
    u128 value = is_signed ? (u128)((i128)high >> spare) : high >> spare;
    /* Whether a lone rank's truth values become 1 is left open. */
    u128 truth = r.ranks == 1 ? 1 : value;
    bool rare = dice % (2 * r.ranks) == 0;
    switch (r.op) {
    case UCC_OP_PROD: return value | 1;
    case UCC_OP_LAND: return rare ? 0 : truth;
    case UCC_OP_LOR: return rare ? truth : 0;
    case UCC_OP_LXOR: return dice % 2 ? truth : 0;
    case UCC_OP_BAND: return rare ? value : ~(u128)0;
    case UCC_OP_BOR: return rare ? value : 0;
    case UCC_OP_AVG: return is_signed ? (u128)((i128)value / r.ranks) : value / r.ranks;
    default: return value;
    }
}

static u128 integer_result(struct reduction r, uint64_t seed)
{
    bool is_signed = r.element->number == SIGNED;
    u128 a = integer_input(r, seed, 0);
    for (int rank = 1; rank < r.ranks; rank++) {
        u128 b = integer_input(r, seed, rank);
        bool less = is_signed ? (i128)a < (i128)b : a < b;
        switch (r.op) {
        case UCC_OP_PROD: a *= b; break;
        case UCC_OP_MAX: a = less ? b : a; break;
        case UCC_OP_MIN: a = less ? a : b; break;
        case UCC_OP_LAND: a = a && b; break;
        case UCC_OP_LOR: a = a || b; break;
        case UCC_OP_LXOR: a = !a != !b; break;
        case UCC_OP_BAND: a &= b; break;
        case UCC_OP_BOR: a |= b; break;
        case UCC_OP_BXOR: a ^= b; break;
        default: a += b;
        }
    }
    if (r.op == UCC_OP_AVG)
        return is_signed ? (u128)((i128)a / r.ranks) : a / r.ranks;
    return a;
}

/* Floating-point inputs are so small that even bfloat16 reduces 16 of them exactly. */

static scalar float_input(struct reduction r, uint64_t seed, int rank)
{
    static const scalar factors[] = {1, -1, 2, -0.5, I, 1 + I, 1 - I, -I};
    uint64_t dice = mix(seed, rank);
    bool is_complex = r.element->number == COMPLEX;
    if (r.op == UCC_OP_PROD)
        return factors[dice % (is_complex ? 8 : 4)];
    int least = r.op == UCC_OP_AVG ? 1 : -7; /* Nothing cancels, so the error stays relative. */
    return CMPLXL(least + (int)(dice % 15), is_complex ? least + (int)(dice / 15 % 15) : 0);
}

static scalar float_result(struct reduction r, uint64_t seed)
{
    scalar a = float_input(r, seed, 0);
    for (int rank = 1; rank < r.ranks; rank++) {
        scalar b = float_input(r, seed, rank);
        switch (r.op) {
        case UCC_OP_PROD: a *= b; break;
        case UCC_OP_MAX: a = creall(a) < creall(b) ? b : a; break;
        case UCC_OP_MIN: a = creall(a) < creall(b) ? a : b; break;
        default: a += b;
        }
    }
    return r.op == UCC_OP_AVG ? a / r.ranks : a;
}

static int fraction_bits(const struct element *real)
{
    switch (real->size) {
    case 2: return real == ELEMENT(FLOAT16) ? 10 : 7;
    case 4: return FLT_MANT_DIG - 1;
    case 8: return DBL_MANT_DIG - 1;
    default: return LDBL_MANT_DIG - 1;
    }
}

void real_store(const struct element *element, long double value, void *out)
{
    union { uint16_t half; float single; double twice; long double extended; } as;
    memset(&as, 0, sizeof as);
    if (element->size == 16) {
        as.extended = value;
    } else if (element->size == 8) {
        as.twice = value;
    } else if (element->size == 4) {
        as.single = value;
    } else if (value != 0) {
        int bits = fraction_bits(element), bias = (1 << (14 - bits)) - 1, exponent = ilogbl(value);
        long significand = lrintl(ldexpl(fabsl(value), bits - exponent));
        as.half = (value < 0) << 15 | (((exponent + bias - 1) << bits) + significand);
    }
    memcpy(out, &as, element->size);
}

long double real_load(const struct element *element, const void *in)
{
    union { uint16_t half; float single; double twice; long double extended; } as;
    memcpy(&as, in, element->size);
    if (element->size > 2)
        return element->size == 4 ? as.single : element->size == 8 ? as.twice : as.extended;
    int bits = fraction_bits(element), bias = (1 << (14 - bits)) - 1, rest = as.half & 0x7FFF;
    int significand = rest ? 1 << bits | rest % (1 << bits) : 0;
    return ldexpl(as.half >> 15 ? -significand : significand, (rest >> bits) - bias - bits);
}

static const struct element *real_part(const struct element *element)
{
    if (element->number == REAL)
        return element;
    return element->size == 8    ? ELEMENT(FLOAT32)
           : element->size == 16 ? ELEMENT(FLOAT64)
                                 : ELEMENT(FLOAT128);
}

static void float_store(const struct element *element, scalar value, char *out)
{
    const struct element *part = real_part(element);
    real_store(part, creall(value), out);
    if (element->number == COMPLEX)
        real_store(part, cimagl(value), out + part->size);
}

static bool is_float(const struct element *element)
{
    return element->number == REAL || element->number == COMPLEX;
}

void reduction_input(struct reduction r, uint64_t seed, int rank, void *out)
{
    if (r.element->number == BYTEWISE)
        for (size_t i = 0; i < r.element->size; i++)
            ((uint8_t *)out)[i] = mix(seed + i, rank);
    else if (is_float(r.element))
        float_store(r.element, float_input(r, seed, rank), out);
    else
        memcpy(out, &(u128){integer_input(r, seed, rank)}, r.element->size);
}

void reduction_result(struct reduction r, uint64_t seed, void *out)
{
    if (r.element->number == BYTEWISE) {
        memset(out, 0, r.element->size);
        for (int rank = 0; rank < r.ranks; rank++)
            for (size_t i = 0; i < r.element->size; i++)
                ((uint8_t *)out)[i] += mix(seed + i, rank);
    } else if (is_float(r.element)) {
        float_store(r.element, float_result(r, seed), out);
    } else {
        memcpy(out, &(u128){integer_result(r, seed)}, r.element->size);
    }
}

bool reduction_agrees(struct reduction r, const void *got, const void *wanted)
{
    if (!is_float(r.element))
        return memcmp(got, wanted, r.element->size) == 0;
    const struct element *part = real_part(r.element);
    /* libucc scales each input by a double, and truncates bfloat16 at every step. */
    int bits = fraction_bits(part), ulps = against_libucc ? 2 * r.ranks : 2;
    if (against_libucc && bits >= DBL_MANT_DIG)
        bits = DBL_MANT_DIG - 1;
    long double slack = r.op == UCC_OP_AVG ? ldexpl(ulps, -bits) : 0;
    for (size_t at = 0; at < r.element->size; at += part->size) {
        long double a = real_load(part, (const char *)got + at);
        long double b = real_load(part, (const char *)wanted + at);
        if (!(fabsl(a - b) <= slack * fabsl(b)))
            return false;
    }
    return true;
}
