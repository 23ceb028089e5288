// NCCL's arithmetic.
#include <algorithm>
#include <cmath>
#include <cstring>

#include "communicator.h"

namespace emu {

/// A 16-bit floating-point number, which is computed with as a double and rounded back.
template <int fraction_bits> struct Half {
    static constexpr int bias = (1 << (14 - fraction_bits)) - 1;
    static constexpr int one = 1 << fraction_bits, infinity = (2 * bias + 1) * one;
    uint16_t bits;

    Half(double value) {
        double size = std::fabs(value);
        int magnitude = std::isnan(size) ? 0x7fff : infinity;
        if (std::isfinite(size)) {
            int exponent = std::max(std::ilogb(size), 1 - bias);
            int units = std::lrint(std::ldexp(size, fraction_bits - exponent));
            magnitude = std::min((exponent + bias - 1) * one + units, infinity);
        }
        bits = std::signbit(value) << 15 | magnitude;
    }

    operator double() const {
        int magnitude = bits & 0x7fff, exponent = std::max(magnitude / one, 1);
        double size = magnitude > infinity    ? NAN
                      : magnitude == infinity ? INFINITY
                                              : std::ldexp(magnitude - (exponent - 1) * one,
                                                           exponent - bias - fraction_bits);
        return bits >> 15 ? -size : size;
    }
};

template <class T> static T combine(ncclRedOp_t op, T a, T b) {
    if constexpr (std::is_integral_v<T>) {
        if (op == ncclMax || op == ncclMin) return op == ncclMax ? std::max(a, b) : std::min(a, b);
        return op == ncclProd ? uint64_t(a) * b : uint64_t(a) + b;
    } else {
        // Unlike our own kernels, these drop a NaN.
        if (op == ncclMax || op == ncclMin)
            return op == ncclMax ? fmax(double(a), double(b)) : fmin(double(a), double(b));
        return op == ncclProd ? a * b : a + b;
    }
}

/// An average of integers divides their sum. One of floating-point numbers scales each first.
template <class T>
static void reduce_as(const Signature &signature, const std::vector<std::vector<char>> &inputs,
                      T *into) {
    const int ranks = inputs.size();
    const bool averages = signature.op == ncclAvg;
    const T share = 1.0 / ranks;
    for (int rank = ranks - 1; rank >= 0; rank--) {
        auto input = reinterpret_cast<const T *>(inputs[rank].data());
        for (size_t i = 0; i < signature.count; i++) {
            T value = averages && !std::is_integral_v<T> ? T(input[i] * share) : input[i];
            into[i] = rank == ranks - 1 ? value : combine(signature.op, into[i], value);
            if (rank == 0 && averages && std::is_integral_v<T>) into[i] = into[i] / ranks;
        }
    }
}

/// Calls `body` with a null pointer to the type.
template <class Body> static auto with_type(ncclDataType_t type, Body body) {
    switch (type) {
    case ncclInt8: return body((int8_t *)nullptr);
    case ncclUint8: return body((uint8_t *)nullptr);
    case ncclInt32: return body((int32_t *)nullptr);
    case ncclUint32: return body((uint32_t *)nullptr);
    case ncclInt64: return body((int64_t *)nullptr);
    case ncclUint64: return body((uint64_t *)nullptr);
    case ncclFloat16: return body((Half<10> *)nullptr);
    case ncclFloat32: return body((float *)nullptr);
    case ncclFloat64: return body((double *)nullptr);
    case ncclBfloat16: return body((Half<7> *)nullptr);
    }
    die("NCCL type %d is not emulated", type);
}

size_t type_bytes(ncclDataType_t type) {
    return with_type(type, [](auto *element) { return sizeof *element; });
}

void reduce(const Signature &signature, const std::vector<std::vector<char>> &inputs, char *into) {
    with_type(signature.type, [&](auto *element) {
        reduce_as(signature, inputs, reinterpret_cast<decltype(element)>(into));
    });
}

} // namespace emu
