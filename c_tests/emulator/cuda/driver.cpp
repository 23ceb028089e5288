// Start-up, error names, devices, and the tests' counters.
#include <pthread.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "memory.h"

namespace emu {

Driver &driver = *new Driver;
thread_local bool in_host_function;

static std::atomic<long> calls;
static thread_local long calls_of_thread;

void count_call() {
    calls++;
    calls_of_thread++;
}

int driver_version() { return setting("EMU_CUDA_DRIVER_VERSION", 12000); }

CUcontext device_context(CUdevice device) {
    require(size_t(device) < driver.devices.size(), CUDA_ERROR_INVALID_DEVICE);
    return &driver.devices[device];
}

void maybe_fail(emu_failure_t failure, CUresult with) {
    if (!driver.failures[failure].strikes()) return;
    driver.counters[EMU_INJECTED_FAILURES]++;
    throw with;
}

/// As in CUDA, the list of visible devices ends at its first bad entry.
static void find_devices() {
    int count = setting("EMU_CUDA_DEVICES", 1);
    auto add = [](int physical) {
        CUctx_st &device = driver.devices.emplace_back();
        device.ordinal = driver.devices.size() - 1;
        device.physical = physical;
        device.queues.resize(std::clamp(setting("CUDA_DEVICE_MAX_CONNECTIONS", 8), 1L, 32L));
    };
    if (const char *visible = getenv("CUDA_VISIBLE_DEVICES")) {
        std::istringstream list(visible);
        for (int physical; list >> physical && physical >= 0 && physical < count; list.ignore())
            add(physical);
    } else {
        for (int physical = 0; physical < count; physical++) add(physical);
    }
}

static int attribute_value(CUdevice_attribute attribute) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: return 1024;
    case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
    // Few and odd, so that small tests already make grid-stride loops go round.
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return 3;
    case CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: return 2048;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 9;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return 0;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: return 1;
    }
    die("device attribute %d is not emulated", attribute);
}

static const char *error_name(CUresult error) {
#define NAME(name) \
    case name: return #name
    switch (error) {
        NAME(CUDA_SUCCESS);
        NAME(CUDA_ERROR_INVALID_VALUE);
        NAME(CUDA_ERROR_OUT_OF_MEMORY);
        NAME(CUDA_ERROR_NOT_INITIALIZED);
        NAME(CUDA_ERROR_NO_DEVICE);
        NAME(CUDA_ERROR_INVALID_DEVICE);
        NAME(CUDA_ERROR_INVALID_IMAGE);
        NAME(CUDA_ERROR_INVALID_CONTEXT);
        NAME(CUDA_ERROR_ALREADY_MAPPED);
        NAME(CUDA_ERROR_INVALID_PTX);
        NAME(CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        NAME(CUDA_ERROR_INVALID_HANDLE);
        NAME(CUDA_ERROR_ILLEGAL_STATE);
        NAME(CUDA_ERROR_NOT_FOUND);
        NAME(CUDA_ERROR_NOT_READY);
        NAME(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
        NAME(CUDA_ERROR_CONTEXT_IS_DESTROYED);
        NAME(CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
        NAME(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED);
        NAME(CUDA_ERROR_LAUNCH_FAILED);
        NAME(CUDA_ERROR_NOT_PERMITTED);
        NAME(CUDA_ERROR_NOT_SUPPORTED);
        NAME(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        NAME(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
        NAME(CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
        NAME(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
        NAME(CUDA_ERROR_CAPTURED_EVENT);
        NAME(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD);
        NAME(CUDA_ERROR_UNKNOWN);
    }
#undef NAME
    return nullptr;
}

} // namespace emu

using namespace emu;

CUresult cuInit(unsigned flags) {
    count_call();
    if (driver.forked) return CUDA_ERROR_NOT_INITIALIZED;
    std::lock_guard guard(driver.lock);
    driver.counters[EMU_INIT_CALLS]++;
    if (flags) return CUDA_ERROR_INVALID_VALUE;
    if (driver.initialised) return CUDA_SUCCESS;
    find_devices();
    if (driver.devices.empty()) return CUDA_ERROR_NO_DEVICE;
    pthread_atfork(nullptr, nullptr, [] { driver.forked = true; });
    driver.initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    count_call();
    if (!version) return CUDA_ERROR_INVALID_VALUE;
    *version = driver_version();
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    count_call();
    return name && (*name = error_name(error)) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char **text) { return cuGetErrorName(error, text); }

CUresult cuDeviceGetCount(int *count) {
    return call([&] { out(count) = driver.devices.size(); });
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    return call([&] { out(device) = device_context(ordinal)->ordinal; });
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    return call([&] {
        require(name && length > 0);
        snprintf(name, length, "Emulated GPU %d", device_context(device)->physical);
    });
}

CUresult cuDeviceGetPCIBusId(char *address, int length, CUdevice device) {
    return call([&] {
        require(address && length > 0);
        snprintf(address, length, "0000:%02X:00.0", 0xA0 + device_context(device)->physical);
    });
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    return call([&] {
        uint64_t halves[] = {host_id(), uint64_t(device_context(device)->physical)};
        memcpy(&out(uuid), halves, sizeof halves);
    });
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device) { return cuDeviceGetUuid(uuid, device); }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    return call([&] {
        device_context(device);
        out(value) = attribute_value(attribute);
    });
}

CUresult cuDeviceCanAccessPeer(int *can, CUdevice device, CUdevice peer) {
    return call([&] { out(can) = device_context(device) != device_context(peer); });
}

long emu_count(emu_counter_t counter) {
    std::lock_guard guard(driver.lock);
    switch (counter) {
    case EMU_LIVE_STREAMS: return driver.streams.size();
    case EMU_LIVE_EVENTS: return driver.events.size();
    case EMU_LIVE_MODULES: return driver.modules.size();
    case EMU_DRIVER_CALLS: return calls;
    case EMU_THREAD_DRIVER_CALLS: return calls_of_thread;
    default: return driver.counters[counter];
    }
}

void emu_fail(emu_failure_t failure, long nth) { driver.failures[failure].set(nth); }

void *emu_device_view(const void *pointer, size_t bytes, const char *user) {
    std::lock_guard guard(driver.lock);
    return kernel_span(address(pointer), bytes, user).bytes(user);
}
