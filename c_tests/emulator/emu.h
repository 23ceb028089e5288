/* What the emulators offer beyond NVIDIA's API. README.md lists their environment variables.
 * A test that also runs on a real GPU looks these up with dlsym. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of this process. Calls that were refused count only in those that end in _CALLS. */
typedef enum {
    EMU_INIT_CALLS,
    EMU_CONTEXTS_CREATED,
    EMU_DEVICE_SYNCS,
    EMU_ALLOCATIONS,
    EMU_LAUNCHES,
    EMU_COPIES,
    EMU_PAGEABLE_ASYNC_COPIES, /* which may block their caller */
    EMU_IPC_OPENS,
    EMU_INJECTED_FAILURES,
    EMU_LIVE_ALLOCATIONS, /* device, managed, pinned, registered and reserved */
    EMU_LIVE_STREAMS,
    EMU_LIVE_EVENTS,
    EMU_LIVE_IPC_MAPPINGS,
    EMU_LIVE_MODULES,
    EMU_LIVE_CONTEXT_REFERENCES,
    EMU_DRIVER_CALLS,        /* of every entry point */
    EMU_THREAD_DRIVER_CALLS, /* those that the thread which asks has made */
    EMU_EVENT_QUERIES,       /* that found the work ended: each is a wait of the host's */
    EMU_COUNTERS
} emu_counter_t;

typedef enum {
    EMU_FAIL_ALLOCATION, /* CUDA_ERROR_OUT_OF_MEMORY */
    EMU_FAIL_LAUNCH,     /* CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES */
    EMU_FAIL_IPC_OPEN,   /* CUDA_ERROR_OUT_OF_MEMORY */
    EMU_FAILURES
} emu_failure_t;

typedef enum {
    EMU_NCCL_INITS,
    EMU_NCCL_COLLECTIVES,
    EMU_NCCL_SENDS_AND_RECEIVES,
    EMU_NCCL_DEFERRED_LAUNCHES, /* calls that returned ncclInProgress */
    EMU_NCCL_ABORTS,
    EMU_NCCL_LIVE_COMMUNICATORS,
    EMU_NCCL_COUNTERS
} emu_nccl_counter_t;

typedef enum {
    EMU_NCCL_FAIL_INIT,  /* ncclSystemError here, while the other ranks wait for ever */
    EMU_NCCL_FAIL_ASYNC, /* a launch reports ncclRemoteError, and hangs until it is aborted */
    EMU_NCCL_FAIL_SILENT, /* a launch hangs until it is aborted, and reports nothing */
    EMU_NCCL_FAILURES
} emu_nccl_failure_t;

typedef enum {
    EMU_UCX_SENDS, /* These three are of device memory only. */
    EMU_UCX_RECEIVES,
    EMU_UCX_LAST_ADDRESS,
    EMU_UCX_MESSAGES, /* sent, from any memory */
    EMU_UCX_LONG_MESSAGES, /* of 1 KiB or more, or packed by a datatype */
    EMU_UCX_COUNTERS
} emu_ucx_counter_t;

enum { EMU_UCX_REFUSE_ONE_SEND = -1, EMU_UCX_REFUSE_SENDS = -2, EMU_UCX_SEND_EAGERLY = -3 };

struct CUstream_st;

#pragma GCC visibility push(default)

/* In libcuda.so.1. */
long emu_count(emu_counter_t counter);
/* Fails the nth such call from now, once: 1 is the next, and 0 none. */
void emu_fail(emu_failure_t failure, long nth);
/* Where the host can reach what a device would at [pointer, pointer + bytes). Aborts, naming
 * `user`, unless that lies in one live allocation. For emulating other libraries' kernels. */
void *emu_device_view(const void *pointer, size_t bytes, const char *user);
/* Enqueues a kernel that traps. Returns a CUresult. */
int emu_launch_trap(struct CUstream_st *stream);

/* In libnccl.so.2. */
long emu_nccl_count(emu_nccl_counter_t counter);
void emu_nccl_fail(emu_nccl_failure_t failure, long nth);

/* In libucp.so.0. */
long emu_ucx_count(emu_ucx_counter_t counter);
/* A signal that is raised once the next transfer has started, or one of the above. 0 ends it. */
void emu_ucx_mishap(int mishap);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
