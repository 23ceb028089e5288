// Lets g++ compile CUDA C++ whose threads neither share memory nor wait for each other.
#pragma once

#include "grid.h"

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __host__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

extern __thread emu::Dim3 threadIdx, blockIdx, blockDim, gridDim;

struct alignas(16) uint4 { unsigned x, y, z, w; };

inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline double __longlong_as_double(long long x) { return __builtin_bit_cast(double, x); }
inline long long __double_as_longlong(double x) { return __builtin_bit_cast(long long, x); }

// With -ffp-contract=off, each of these rounds once and to the nearest.
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }

// Half precision, which a GPU converts in one instruction.
namespace kernels {

struct float16 { unsigned short bits; };

inline float widen(float16 x) {
    unsigned shifted = (x.bits & 0x7fffu) << 13;
    float size = shifted >= 0x7c00u << 13 ? __uint_as_float(shifted | 0x7f800000u)
                                          : __uint_as_float(shifted) * 0x1p112f;
    return x.bits & 0x8000 ? -size : size;
}

inline void narrow(float16 &to, float x) {
    unsigned sign = __float_as_uint(x) >> 16 & 0x8000, bits = __float_as_uint(x) & 0x7fffffff;
    float size = __uint_as_float(bits);
    // The last place of 0.5 is worth one least subnormal, so the addition does the rounding.
    bits = x != x           ? 0x7e00
           : size >= 65520  ? 0x7c00
           : size < 0x1p-14 ? __float_as_uint(size + 0.5f) - __float_as_uint(0.5f)
                            : (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
    to.bits = (unsigned short)(sign | bits);
}

} // namespace kernels
