// What translated PTX calls for the instructions that are more than a C++ operator.
// It assumes -fwrapv, -ffp-contract=off, -fno-strict-aliasing and the default rounding mode.
#pragma once

#include <type_traits>

#include "program.h"
#include "support.h"

#define INLINE inline __attribute__((always_inline))

namespace emu {

using pred = bool;
using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = uint64_t;
using s8 = int8_t;
using s16 = int16_t;
using s32 = int32_t;
using s64 = int64_t;
using b16 = u16;
using b32 = u32;
using b64 = u64;
using f16 = u16;
using f32 = float;
using f64 = double;

/// What a register holds until it is written.
constexpr u64 unwritten = 0xdbdbdbdbdbdbdbdb;

template <class T> constexpr u32 width = 8 * sizeof(T);

INLINE f32 as_f32(u32 bits) { return __builtin_bit_cast(f32, bits); }
INLINE f64 as_f64(u64 bits) { return __builtin_bit_cast(f64, bits); }
INLINE u32 bits_of(f32 x) { return __builtin_bit_cast(u32, x); }
INLINE u64 bits_of(f64 x) { return __builtin_bit_cast(u64, x); }

// Memory.

[[noreturn]] __attribute__((cold)) inline void fault(const Thread &thread, const char *mistake,
                                                     u64 address, size_t bytes) {
    die("%s %s: %zu bytes at %#lx, in thread %u of block (%u, %u)", thread.kernel, mistake, bytes,
        address, thread.tid.x, thread.ctaid.x, thread.ctaid.y);
}

/// Where the host has the `bytes` that one instruction loads or stores.
INLINE char *global(Thread &thread, u64 address, size_t bytes) {
    if (address % bytes) fault(thread, "makes a misaligned access", address, bytes);
    for (const Region *region = thread.regions; region != thread.regions_end; region++) {
        u64 offset = address - region->base;
        if (offset < region->size && offset + bytes <= region->size) return region->bytes + offset;
    }
    return thread.first_touch(address, bytes);
}

/// The parameter, of `size` bytes, lies at address 0 of its state space.
INLINE const char *param(Thread &thread, u64 address, size_t bytes, size_t size) {
    if (address % bytes) fault(thread, "makes a misaligned access", address, bytes);
    if (address >= size || address + bytes > size)
        fault(thread, "reads outside its parameter", address, bytes);
    return thread.parameter + address;
}

// Integers.

template <class T> INLINE T mul_hi(T a, T b) {
    using Wide = std::conditional_t<std::is_signed_v<T>, __int128, unsigned __int128>;
    return Wide(a) * b >> width<T>;
}

/// A GPU does not fault where the host would. PTX leaves the quotient by zero unspecified.
template <class T> INLINE T divide(T a, T b) {
    return b == 0 ? T(unwritten) : std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <class T> INLINE T add_cc(T a, T b, bool carry_in, bool &carry_out) {
    using Bits = std::make_unsigned_t<T>;
    auto sum = static_cast<unsigned __int128>(Bits(a)) + Bits(b) + carry_in;
    carry_out = sum >> width<T>;
    return sum;
}

template <class T> INLINE T shl(T a, u32 by) { return by < width<T> ? a << by : 0; }

template <class T> INLINE T shr(T a, u32 by) {
    return by < width<T> ? a >> by : std::is_signed_v<T> ? a >> (width<T> - 1) : 0;
}

template <class T> INLINE T bfi(T field, T into, u32 position, u32 length) {
    T mask = shl<T>(~shl<T>(~T(0), length & 255), position & 255);
    return (into & ~mask) | (shl(field, position & 255) & mask);
}

/// A digit of `selectors` picks one of the eight bytes, or with its top bit that byte's sign.
INLINE u32 prmt_byte(u64 bytes, u32 selectors, int index) {
    u32 selector = selectors >> 4 * index;
    s8 byte = bytes >> 8 * (selector & 7);
    return u32(u8(selector & 8 ? byte >> 7 : byte)) << 8 * index;
}

INLINE u32 prmt(u32 low, u32 high, u32 selectors) {
    u64 bytes = u64(high) << 32 | low;
    return prmt_byte(bytes, selectors, 0) | prmt_byte(bytes, selectors, 1) |
           prmt_byte(bytes, selectors, 2) | prmt_byte(bytes, selectors, 3);
}

// Floats.

/// PTX keeps the payload of a NaN only in double precision, while the host always does.
INLINE f32 canonical(f32 x) { return x != x ? as_f32(0x7fffffff) : x; }
INLINE f64 canonical(f64 x) { return x; }

inline f32 widen(f16 x) {
    u32 shifted = (x & 0x7fffu) << 13;
    f32 size = shifted >= 0x7c00u << 13 ? as_f32(shifted | 0x7f800000) : as_f32(shifted) * 0x1p112f;
    return canonical(x & 0x8000 ? -size : size);
}

/// Rounds to the nearest even.
inline f16 narrow(f32 x) {
    if (x != x) return 0x7fff;
    u32 sign = bits_of(x) >> 16 & 0x8000, bits = bits_of(x) & 0x7fffffff;
    f32 size = as_f32(bits);
    if (size >= 65520) return sign | 0x7c00;
    // The last place of 0.5 is worth one least subnormal, so the addition does the rounding.
    if (size < 0x1p-14f) return sign | (bits_of(size + 0.5f) - bits_of(0.5f));
    return sign | (bits - (112u << 23) + 0xfff + (bits >> 13 & 1)) >> 13;
}

} // namespace emu
