// Copies and fills. Each returns as early, or blocks as long, as CUDA's "API synchronization
// behavior" allows, whichever is likelier to expose a mistake.
#include <algorithm>
#include <cstring>

#include "memory.h"
#include "stream.h"

using namespace emu;

namespace {

enum Side { Any, Host, Device };
enum Form { Plain, Async };

/// An asynchronous copy of more pageable memory than this waits for its stream.
constexpr size_t staging_bytes = 64 << 10;

bool on_host(const Span &span) { return !span.allocation || span.allocation->on_host(); }

Span side(CUdeviceptr pointer, size_t bytes, Side expected) {
    Span span = span_of(pointer, bytes);
    if (expected == Device) require(span.allocation != nullptr);
    if (expected == Host) require(!span.allocation || !span.allocation->hidden());
    return span;
}

/// The source is read before the call returns, but reaches the device only later.
void upload_pageable(Stream &stream, Span to, const char *from, size_t bytes, Form form) {
    if (form == Plain || bytes > staging_bytes)
        await_or_die(stream.context, stream.predecessors(), "a copy from pageable memory",
                     Lock::Held);
    stream.submit([to, staged = std::vector(from, from + bytes)] {
        memcpy(to.bytes("a copy"), staged.data(), staged.size());
    });
}

CUresult copy(CUdeviceptr destination, Side to_side, CUdeviceptr source, Side from_side,
              size_t bytes, Form form, CUstream on = nullptr) {
    return call([&] {
        auto stream = stream_of(on);
        if (bytes == 0) return;
        Span to = side(destination, bytes, to_side), from = side(source, bytes, from_side);
        if (destination != source && destination < source + bytes && source < destination + bytes)
            die("a copy of %zu bytes from %#llx to %#llx overlaps itself", bytes, source,
                destination);
        bool pageable = !to.allocation || !from.allocation;
        driver.counters[EMU_COPIES]++;
        driver.counters[EMU_PAGEABLE_ASYNC_COPIES] += pageable && form == Async;

        // A graph reads its source when it runs, whatever memory that is.
        if (!from.allocation && !on_host(to) && !stream->capture)
            return upload_pageable(*stream, to, from.start, bytes, form);
        Mark done = stream->submit([=] {
            memmove(to.bytes("a copy"), from.bytes("a copy"), bytes);
            from.bytes("a copy"); // its owner might have freed it meanwhile
        });
        int host_sides = on_host(to) + on_host(from);
        if (pageable || host_sides == 2 || (form == Plain && host_sides == 1))
            await_or_die(stream->context, {done}, "a synchronous copy",
                         pageable ? Lock::Held : Lock::Dropped);
    });
}

template <class T>
CUresult fill(CUdeviceptr destination, T value, size_t count, Form form, CUstream on = nullptr) {
    return call([&] {
        auto stream = stream_of(on);
        if (count == 0) return;
        require(destination % sizeof(T) == 0 && count <= SIZE_MAX / sizeof(T));
        Span to = side(destination, count * sizeof(T), Device);
        Mark done = stream->submit(
            [=] { std::fill_n(reinterpret_cast<T *>(to.bytes("a memset")), count, value); });
        if (form == Plain && on_host(to))
            await_or_die(stream->context, {done}, "a memset of pinned memory", Lock::Dropped);
    });
}

} // namespace

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy(to, Any, from, Any, bytes, Plain);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
    return copy(to, Device, address(from), Host, bytes, Plain);
}

CUresult cuMemcpyDtoH(void *to, CUdeviceptr from, size_t bytes) {
    return copy(address(to), Host, from, Device, bytes, Plain);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    return copy(to, Device, from, Device, bytes, Plain);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy(to, Any, from, Any, bytes, Async, stream);
}

/// Only between device and pinned memory, by unified addresses.
CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *given, CUstream on) {
    return call([&, it = *given] {
        auto stream = stream_of(on);
        size_t width = it.WidthInBytes, rows = it.Height;
        require(it.srcMemoryType == CU_MEMORYTYPE_UNIFIED && it.dstMemoryType == CU_MEMORYTYPE_UNIFIED);
        require(width <= std::min(it.srcPitch, it.dstPitch) && std::max(it.srcPitch, it.dstPitch) <= INT32_MAX);
        if (width == 0 || rows == 0) return;
        auto hull = [&](CUdeviceptr base, size_t x, size_t y, size_t pitch) {
            return side(base + y * pitch + x, (rows - 1) * pitch + width, Device);
        };
        Span to = hull(it.dstDevice, it.dstXInBytes, it.dstY, it.dstPitch);
        Span from = hull(it.srcDevice, it.srcXInBytes, it.srcY, it.srcPitch);
        driver.counters[EMU_COPIES]++;
        stream->submit([=] {
            char *into = to.bytes("a copy"), *source = from.bytes("a copy");
            for (size_t row = 0; row < rows; row++)
                memcpy(into + row * it.dstPitch, source + row * it.srcPitch, width);
        });
    });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return copy(to, Device, address(from), Host, bytes, Async, stream);
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy(address(to), Host, from, Device, bytes, Async, stream);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    return copy(to, Device, from, Device, bytes, Async, stream);
}

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t count) {
    return fill(to, value, count, Plain);
}

CUresult cuMemsetD32(CUdeviceptr to, unsigned value, size_t count) {
    return fill(to, value, count, Plain);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream stream) {
    return fill(to, value, count, Async, stream);
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned value, size_t count, CUstream stream) {
    return fill(to, value, count, Async, stream);
}
