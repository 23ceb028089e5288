/* Drives a collective on a stream as PyTorch's ProcessGroupUCC does: the stream writes the input
 * after the post, and reads the result with no help from the host. */
#pragma once

#include <stdatomic.h>

#include "../emulator/cuda_api.h"
#include "../faults/support.h"
#include "emulated.h"

#define CUDA_NAME(name) #name
#define CUDA_CALL(name, ...) ((__typeof__(name) *)driver_symbol(CUDA_NAME(name)))(__VA_ARGS__)
#define CUDA(name, ...) \
    do { \
        CUresult result = CUDA_CALL(name, __VA_ARGS__); \
        CHECK_THAT(result == CUDA_SUCCESS, #name " gave %d", result); \
    } while (0)

struct engine {
    CUstream stream;
    ucc_ee_h handle;
    atomic_bool held;
};

/* Makes current the context of the harness's buffers. */
static inline void select_gpu(void)
{
    void *memory = memory_allocate(DEVICE_MEMORY, 1);
    CUcontext context;
    CUDA(cuPointerGetAttribute, &context, CU_POINTER_ATTRIBUTE_CONTEXT, (CUdeviceptr)memory);
    CUDA(cuCtxSetCurrent, context);
    memory_free(DEVICE_MEMORY, memory);
}

static inline void engine_open(struct engine *engine, struct team team)
{
    CUDA(cuStreamCreate, &engine->stream, CU_STREAM_NON_BLOCKING);
    ucc_ee_params_t params = {UCC_EE_CUDA_STREAM, engine->stream, sizeof engine->stream};
    CHECK_OK(ucc_ee_create(team.handle, &params, &engine->handle));
}

static inline void engine_close(struct engine *engine)
{
    CHECK_OK(ucc_ee_destroy(engine->handle));
    CUDA(cuStreamDestroy, engine->stream);
}

/* The rest is in ee_stream.c. */

bool is_emulated(void);
/* Whether UCC_TEST_ROUTE says that NCCL is to serve this job. */
bool expects_nccl(void);
/* These two are zero on a real driver. */
long emulated_count(emu_counter_t counter);
long emulated_nccl_calls(void);

extern struct engine collectives, sends, receives;

/* Joins the job, and makes the library and the three streams. Buffers will be device memory. */
void streams_join(void);
int streams_leave(void);
/* Makes `world`, in a context that has set nothing up yet, and its engines. */
void streams_open(void);
/* Destroys them. Nothing of CUDA's or NCCL's may be left. */
void streams_close(void);
/* Parts of those two. */
void engines_open(void);
void engines_close(void);
void check_nothing_is_left(void);

/* A thread that makes all progress, and has no CUDA context. Stopping gives its driver calls. */
void progress_start(void);
long progress_stop(void);

/* Both stand for a long kernel of the user's. The first ends when `held` is cleared. */
void engine_hold(struct engine *engine);
void engine_delay(struct engine *engine, long milliseconds);

/* Posts, and takes the event that a successful post queues. */
ucc_status_t trigger(ucc_ee_h ee, ucc_coll_req_h request);
/* Waits, and makes progress unless the thread does. */
ucc_status_t status_of(const struct call *call);
bool is_waiting(const struct call *call);

/* Torch's send and recv, in `world`. */
struct call *message_new(int from, int to, size_t count, uint64_t seed);

/* A call whose buffers hold their contents only between two copies on the stream. */
struct work {
    struct call *call;
    struct engine *engine;
    int count;
    struct twin {
        struct buffer *buffer;
        void *copy;
    } twins[];
};

struct work *work_new(struct call *call);
struct work *work_of(struct test_case test_case);
/* After call_refill: takes the new input out of the buffers. */
void work_spoil(struct work *work);
/* Enqueues the second copy only if the post succeeds. */
ucc_status_t work_try(struct work *work, struct engine *engine);
struct work *work_post(struct work *work, struct engine *engine);
/* Waits for the stream, and checks what it saw right behind the collective. */
void work_check(struct work *work);
void work_free(struct work *work);
void work_finish(struct work *work); /* The two above. */
/* Posts a case on `collectives`, and finishes it. */
void work_run(struct test_case test_case);
