// The emulated driver's state. One lock guards all of it: entry points hold it through `call`, and
// streams drop it while they work.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "cuda_api.h"
#include "emu.h"
#include "support.h"

namespace emu {
struct Allocation;
struct Event;
struct Graph;
struct Module;
struct Stream;

/// A hardware queue. The operations of all its streams start in the order of their submission.
struct Queue {
    uint64_t submitted = 0, started = 0, completed = 0;
};
} // namespace emu

/// A device and its primary context.
struct CUctx_st {
    CUdevice ordinal;
    int physical; // the ordinal before CUDA_VISIBLE_DEVICES
    int references = 0;
    std::shared_ptr<emu::Stream> legacy = {};
    /// Includes destroyed streams that still have work.
    std::set<std::shared_ptr<emu::Stream>> streams = {};
    std::vector<emu::Queue> queues = {};
    size_t streams_created = 0;
    /// The context lock. Only a call that waits for the device holds it for long enough to matter.
    bool locked = false;
    /// Never cleared: CUDA says that the process must be restarted.
    std::atomic<bool> trapped = false;
};

namespace emu {

/// Objects by handle. No handle is given out twice, so a stale one is always noticed.
template <class Handle, class Object> class Handles {
    std::map<Handle, std::shared_ptr<Object>> live;
    uintptr_t last = 0x1000;
    const char *kind;

public:
    explicit Handles(const char *kind) : kind(kind) {}
    long size() const { return live.size(); }
    void remove(Handle handle) { live.erase(handle); }

    Handle add(std::shared_ptr<Object> object) {
        auto handle = reinterpret_cast<Handle>(last += 16);
        live[handle] = object;
        return handle;
    }

    std::shared_ptr<Object> operator[](Handle handle) const {
        if (!handle) throw CUDA_ERROR_INVALID_HANDLE;
        auto found = live.find(handle);
        if (found == live.end()) die("use of %s that was destroyed or never created", kind);
        return found->second;
    }

    void remove_all_of(CUcontext context) {
        for (auto each = live.begin(); each != live.end();)
            each = each->second->context == context ? live.erase(each) : std::next(each);
    }
};

struct Driver {
    std::mutex lock;
    /// Signalled whenever any stream starts or finishes something, or a context is unlocked.
    std::condition_variable_any progress;
    bool initialised = false, forked = false;
    std::deque<CUctx_st> devices;
    std::map<CUdeviceptr, std::shared_ptr<Allocation>> allocations;
    Handles<CUstream, Stream> streams{"a stream"};
    Handles<CUevent, Event> events{"an event"};
    Handles<CUmodule, Module> modules{"a module"};
    Handles<CUgraph, Graph> graphs{"a graph"};
    Handles<CUgraphExec, Graph> executables{"an executable graph"};
    long counters[EMU_COUNTERS] = {};
    Countdown failures[EMU_FAILURES] = {"EMU_CUDA_FAIL_ALLOCATION", "EMU_CUDA_FAIL_LAUNCH",
                                        "EMU_CUDA_FAIL_IPC_OPEN"};
};

/// Never destroyed, as streams may still run while the process exits.
extern Driver &driver;
extern thread_local bool in_host_function;

/// Refusals travel as thrown CUresults, up to `call`.
inline void require(bool condition, CUresult otherwise = CUDA_ERROR_INVALID_VALUE) {
    if (!condition) throw otherwise;
}

template <class T> T &out(T *pointer) {
    require(pointer);
    return *pointer;
}

void count_call();

/// Runs the body of an entry point that needs cuInit.
template <class Body> CUresult call(Body body) {
    count_call();
    if (in_host_function) return CUDA_ERROR_NOT_PERMITTED;
    if (driver.forked) return CUDA_ERROR_NOT_INITIALIZED;
    std::lock_guard guard(driver.lock);
    if (!driver.initialised) return CUDA_ERROR_NOT_INITIALIZED;
    try {
        body();
        return CUDA_SUCCESS;
    } catch (CUresult refusal) {
        return refusal;
    }
}

/// Waits while another thread holds the context's lock.
CUcontext await_unlocked(CUcontext context);
/// As `await_unlocked`, and refuses if a kernel has trapped.
CUcontext usable(CUcontext context);
/// The calling thread's context, once it is `usable`. Refuses if it has none.
CUcontext current();

/// Runs the body of an entry point that needs a current context.
template <class Body> CUresult call_in_context(Body body) {
    return call([&] {
        current();
        body();
    });
}

/// Fails the context of the kernel that calls it, on its stream's thread and without the driver's
/// lock. It returns, and the kernel must then end.
void trap();

CUcontext device_context(CUdevice device);
int driver_version();
void maybe_fail(emu_failure_t failure, CUresult with);

} // namespace emu
