// The kernels that copy and reduce. They give the bits of the host loops, by the rules in src/reduce/mod.rs.
//
// scripts/ptx compiles this file with NVRTC, which has no headers, and with fusing turned off. The
// emulator runs its threads one after another, so none may wait for another.
//
// A kernel takes any grid and any pointers that are aligned to its element. `into` is one of the
// inputs or overlaps none. A type uses another's kernel wherever the bits are the same: see kernel.rs.

struct Launch {
    void *into;
    const void *inputs[8];
    unsigned long long count;
    unsigned n_inputs;
    unsigned ranks;
    volatile unsigned *stop;
};

// Runs of bytes to copy, one for each `blockIdx.y`. None overlaps another's `into`.
struct Copies {
    void *into[8];
    const void *from[8];
    unsigned long long bytes[8];
    volatile unsigned *stop;
};

#define INLINE __device__ __forceinline__
// Unrolling buys nothing at full occupancy, and would multiply the size of the PTX.
#define ROLLED _Pragma("unroll 1")
#define UNROLLED _Pragma("unroll")
// Otherwise indexing `inputs` makes every thread copy the parameter to local memory.
#define IN_PLACE __grid_constant__

namespace kernels {

typedef signed char int8;
typedef short int16;
typedef int int32;
typedef long long int64;
typedef __int128 int128;
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned uint32;
typedef unsigned long long uint64;
typedef unsigned __int128 uint128;
typedef float float32;
typedef double float64;
struct bfloat16 { uint16 bits; };
template <class T> struct Complex { T re, im; };
typedef Complex<float> float32_complex;
typedef Complex<double> float64_complex;

template <class To, class From> INLINE To recast(From from)
{
    union { From from; To to; } both = {from};
    return both.to;
}

// Drops the `low` lowest bits, to the nearest even.
INLINE uint32 round_off(uint32 bits, int low)
{
    return (bits + (1u << (low - 1)) - 1 + (bits >> low & 1)) >> low;
}

// `widen` gives the type that an element is computed in, and `narrow` rounds back to it.
template <class T> INLINE T widen(T x) { return x; }
template <class T> INLINE void narrow(T &to, T x) { to = x; }

// C would promote these to `int`, in which a product can overflow.
INLINE uint32 widen(uint16 x) { return x; }
INLINE void narrow(uint16 &to, uint32 x) { to = (uint16)x; }

INLINE float widen(bfloat16 x) { return recast<float>((uint32)x.bits << 16); }
INLINE void narrow(bfloat16 &to, float x)
{
    to.bits = (uint16)(x != x ? 0x7fc0 : round_off(recast<uint32>(x), 16));
}

struct float16 { uint16 bits; };

INLINE float widen(float16 x)
{
    float wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

INLINE void narrow(float16 &to, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(to.bits) : "f"(x)); }

template <class T> INLINE T greater(T a, T b) { return a > b ? a : b; }
template <class T> INLINE T lesser(T a, T b) { return a < b ? a : b; }

// Equal operands differ at most in the sign of zero. Unordered ones hold a NaN, as does their sum.
#define EXTREMES(T, Bits)                                                                        \
    INLINE T greater(T a, T b)                                                                   \
    {                                                                                            \
        return a > b ? a : a < b ? b : a == b ? recast<T>(recast<Bits>(a) & recast<Bits>(b)) : a + b; \
    }                                                                                            \
    INLINE T lesser(T a, T b)                                                                    \
    {                                                                                            \
        return a < b ? a : a > b ? b : a == b ? recast<T>(recast<Bits>(a) | recast<Bits>(b)) : a + b; \
    }
EXTREMES(float, uint32)
EXTREMES(double, uint64)

template <class T> INLINE Complex<T> operator*(Complex<T> a, Complex<T> b)
{
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

#define OPERATION(name, result)                                                                  \
    struct op_##name {                                                                           \
        template <class T> static INLINE T apply(T a, T b) { return (T)(result); }               \
    };
OPERATION(sum, a + b)
OPERATION(prod, a * b)
OPERATION(max, greater(a, b))
OPERATION(min, lesser(a, b))
OPERATION(land, (a != 0) & (b != 0))
OPERATION(lor, (a != 0) | (b != 0))
OPERATION(lxor, (a != 0) ^ (b != 0))
OPERATION(band, a & b)
OPERATION(bor, a | b)
OPERATION(bxor, a ^ b)

// What one instruction loads.
struct alignas(16) Words { uint32 word[4]; };
template <class T> struct Lanes { T lane[sizeof(Words) / sizeof(T)]; };

template <class T, class Op> struct Reduce {
    static INLINE T join(T a, T b)
    {
        narrow(a, Op::apply(widen(a), widen(b)));
        return a;
    }

    static INLINE Words join(Words a, Words b)
    {
        Lanes<T> left = recast<Lanes<T>>(a), right = recast<Lanes<T>>(b);
        UNROLLED for (unsigned i = 0; i < sizeof(Words) / sizeof(T); i++)
            left.lane[i] = join(left.lane[i], right.lane[i]);
        return recast<Words>(left);
    }

    // No load waits for the one before it, so each thread keeps two in flight.
    template <class Unit> static INLINE void at(const Launch &launch, uint64 offset)
    {
        Unit result = *(const Unit *)((const char *)launch.inputs[0] + offset);
        ROLLED for (unsigned i = 1; i < launch.n_inputs; i++)
            result = join(result, *(const Unit *)((const char *)launch.inputs[i] + offset));
        *(Unit *)((char *)launch.into + offset) = result;
    }
};

template <class T> INLINE T per(T sum, uint32 ranks) { return sum / (T)ranks; }
// The number of ranks need not fit these.
INLINE int8 per(int8 sum, uint32 ranks) { return (int8)(sum / (int32)lesser(ranks, 1u << 16)); }
INLINE uint8 per(uint8 sum, uint32 ranks) { return (uint8)(sum / ranks); }
INLINE int16 per(int16 sum, uint32 ranks) { return (int16)(sum / (int32)lesser(ranks, 1u << 16)); }
INLINE int32 per(int32 sum, uint32 ranks) { return (int32)(sum / (int64)ranks); }

template <class T> struct Finish {
    static INLINE T divide(T sum, uint32 ranks)
    {
        narrow(sum, per(widen(sum), ranks));
        return sum;
    }

    static INLINE Words divide(Words sums, uint32 ranks)
    {
        Lanes<T> all = recast<Lanes<T>>(sums);
        UNROLLED for (unsigned i = 0; i < sizeof(Words) / sizeof(T); i++)
            all.lane[i] = divide(all.lane[i], ranks);
        return recast<Words>(all);
    }

    template <class Unit> static INLINE void at(const Launch &launch, uint64 offset)
    {
        Unit *data = (Unit *)((char *)launch.into + offset);
        *data = divide(*data, launch.ranks);
    }
};

// Ends all work of the CUDA context if the host has asked for that, and says so first: see stop.rs.
INLINE void obey(volatile unsigned *stop)
{
    if (stop && (blockIdx.x | blockIdx.y | threadIdx.x) == 0 && stop[0]) {
        stop[1] = 1;
        __threadfence_system();
        __trap();
    }
}

// Copies by `Unit`s between the boundaries that both pointers share, and elsewhere by bytes.
template <class Unit> INLINE void copy(char *into, const char *from, uint64 bytes)
{
    const uint64 thread = (uint64)blockIdx.x * blockDim.x + threadIdx.x;
    const uint64 threads = (uint64)gridDim.x * blockDim.x;
    const uint64 head = lesser(bytes, (0 - (uint64)into) % sizeof(Unit));
    const uint64 body = (bytes - head) / sizeof(Unit) * sizeof(Unit);

    ROLLED for (uint64 at = head + thread * sizeof(Unit); at < head + body; at += threads * sizeof(Unit))
        *(Unit *)(into + at) = *(const Unit *)(from + at);
    ROLLED for (uint64 at = thread; at < bytes - body; at += threads)
        into[at < head ? at : at + body] = from[at < head ? at : at + body];
}

// Goes by whole `Words` where all pointers reach a boundary together, and elsewhere by elements.
template <class T, class Work> INLINE void sweep(const Launch &launch)
{
    obey(launch.stop);
    const uint64 thread = (uint64)blockIdx.x * blockDim.x + threadIdx.x;
    const uint64 threads = (uint64)gridDim.x * blockDim.x;
    const uint64 into = (uint64)launch.into, bytes = launch.count * sizeof(T);
    uint64 skew = into % sizeof(T);
    ROLLED for (unsigned i = 0; i < launch.n_inputs; i++)
        skew |= ((uint64)launch.inputs[i] ^ into) % sizeof(Words);
    const uint64 head = skew ? bytes : lesser(bytes, (0 - into) % sizeof(Words));
    const uint64 body = (bytes - head) / sizeof(Words) * sizeof(Words);

    ROLLED for (uint64 at = thread * sizeof(Words); at < body; at += threads * sizeof(Words))
        Work::template at<Words>(launch, head + at);
    ROLLED for (uint64 at = thread * sizeof(T); at < bytes - body; at += threads * sizeof(T))
        Work::template at<T>(launch, at < head ? at : at + body);
}

} // namespace kernels

extern "C" __global__ void copy(const IN_PLACE Copies copies)
{
    using namespace kernels;
    obey(copies.stop);
    char *into = (char *)copies.into[blockIdx.y];
    const char *from = (const char *)copies.from[blockIdx.y];
    const uint64 bytes = copies.bytes[blockIdx.y], skew = (uint64)into ^ (uint64)from;
    if (skew % sizeof(Words) == 0)
        kernels::copy<Words>(into, from, bytes);
    else if (skew % sizeof(uint32) == 0)
        kernels::copy<uint32>(into, from, bytes);
    else
        kernels::copy<uint8>(into, from, bytes);
}

#define REDUCE(op, type)                                                                         \
    extern "C" __global__ void reduce_##op##_##type(const IN_PLACE Launch launch)                \
    {                                                                                            \
        kernels::sweep<kernels::type, kernels::Reduce<kernels::type, kernels::op_##op>>(launch); \
    }
#define FINISH(type)                                                                             \
    extern "C" __global__ void finish_##type(const IN_PLACE Launch launch)                       \
    {                                                                                            \
        kernels::sweep<kernels::type, kernels::Finish<kernels::type>>(launch);                   \
    }

#define SIGNED(type) REDUCE(max, type) REDUCE(min, type) FINISH(type)
#define REAL(type) SIGNED(type) REDUCE(sum, type) REDUCE(prod, type)
#define UNSIGNED(type) REAL(type) REDUCE(land, type) REDUCE(lor, type) REDUCE(lxor, type)

SIGNED(int8) SIGNED(int16) SIGNED(int32) SIGNED(int64) SIGNED(int128)
UNSIGNED(uint8) UNSIGNED(uint16) UNSIGNED(uint32) UNSIGNED(uint64) UNSIGNED(uint128)
REAL(float16) REAL(bfloat16) REAL(float32) REAL(float64)
REDUCE(prod, float32_complex) REDUCE(prod, float64_complex)
REDUCE(band, uint8) REDUCE(bor, uint8) REDUCE(bxor, uint8)
