// Primary contexts, and each thread's stack of current ones.
#include "event.h"
#include "graph.h"
#include "memory.h"
#include "module.h"

namespace emu {

// A plain array, so that it outlives the thread's destructors and serves exit handlers.
constexpr int deepest = 64;
static thread_local CUcontext stack[deepest];
static thread_local int depth;

/// Unlike `current`, also gives a context in which a kernel has trapped.
static CUcontext top_of_stack() {
    require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    require(stack[depth - 1]->references > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return await_unlocked(stack[depth - 1]);
}

CUcontext current() { return usable(top_of_stack()); }

static CUcontext known(CUcontext context) {
    for (auto &device : driver.devices)
        if (&device == context) return await_unlocked(context);
    throw CUDA_ERROR_INVALID_CONTEXT;
}

/// The last release takes everything in the context with it. Reserved ranges are in none.
static void reset(CUcontext context) {
    for (auto &stream : context->streams) stream->destroy();
    context->legacy = nullptr;
    context->streams_created = 0;
    driver.streams.remove_all_of(context);
    driver.events.remove_all_of(context);
    driver.modules.remove_all_of(context);
    driver.graphs.remove_all_of(context);
    driver.executables.remove_all_of(context);
    for (auto &[base, allocation] : decltype(driver.allocations)(driver.allocations))
        if (allocation->context == context && allocation->kind != Kind::Reserved)
            release(allocation);
}

} // namespace emu

using namespace emu;

CUresult cuDevicePrimaryCtxRetain(CUcontext *handle, CUdevice device) {
    return call([&] {
        CUcontext context = out(handle) = await_unlocked(device_context(device));
        driver.counters[EMU_LIVE_CONTEXT_REFERENCES]++;
        if (context->references++ == 0) driver.counters[EMU_CONTEXTS_CREATED]++;
    });
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    return call([&] {
        CUcontext context = await_unlocked(device_context(device));
        require(context->references > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (context->references == 1)
            drain(context, "the last cuDevicePrimaryCtxRelease");
        driver.counters[EMU_LIVE_CONTEXT_REFERENCES]--;
        if (--context->references == 0) reset(context);
    });
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    return call([&] {
        out(active) = device_context(device)->references > 0;
        out(flags) = 0;
    });
}

CUresult cuCtxPushCurrent(CUcontext context) {
    return call([&] {
        if (depth == deepest) die("%d contexts were pushed and not popped", depth);
        known(context);
        stack[depth++] = context;
    });
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    return call([&] {
        require(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
        await_unlocked(stack[--depth]);
        if (context) *context = stack[depth];
    });
}

CUresult cuCtxSetCurrent(CUcontext context) {
    return call([&] {
        if (context) known(context);
        if (depth > 0) await_unlocked(stack[--depth]);
        if (context) stack[depth++] = context;
    });
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    return call([&] { out(context) = depth > 0 ? await_unlocked(stack[depth - 1]) : nullptr; });
}

CUresult cuCtxGetDevice(CUdevice *device) {
    return call([&] { out(device) = top_of_stack()->ordinal; });
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    return call_in_context([&] {
        if (least) *least = 0;
        if (greatest) *greatest = -5;
    });
}

CUresult cuCtxSynchronize(void) {
    return call([&] {
        for (auto &stream : current()->streams) forbid_in_capture(*stream);
        synchronise_device(current(), "cuCtxSynchronize", Lock::Dropped);
    });
}
