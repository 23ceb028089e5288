/* Drives a collective on a stream as PyTorch's ProcessGroupUCC does: the stream writes the input
 * after the post, and reads the result with no help from the host. */
#pragma once

#include <stdatomic.h>
#include <unistd.h>

#include "../emulator/cuda_api.h"
#include "emulated.h"

#define CUDA_NAME(name) #name
#define CUDA_CALL(name, ...) ((__typeof__(name) *)driver_symbol(CUDA_NAME(name)))(__VA_ARGS__)
#define CUDA(name, ...) CHECK(CUDA_CALL(name, __VA_ARGS__) == CUDA_SUCCESS)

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

static inline void stay_while_held(void *engine)
{
    while (((struct engine *)engine)->held)
        usleep(100);
}

/* Stands for a long kernel of the user's. It ends when `held` is cleared. */
static inline void engine_hold(struct engine *engine)
{
    engine->held = true;
    CUDA(cuLaunchHostFunc, engine->stream, stay_while_held, engine);
}

static inline void trigger(ucc_ee_h ee, ucc_coll_req_h request)
{
    ucc_ev_t event = {UCC_EVENT_COMPUTE_COMPLETE, NULL, 0, request}, *posted;
    CHECK_OK(ucc_collective_triggered_post(ee, &event));
    GARBAGE(event);
    CHECK_OK(ucc_ee_get_event(ee, &posted));
    CHECK(posted->ev_type == UCC_EVENT_COLLECTIVE_POST && posted->req == request);
    CHECK_OK(ucc_ee_ack_event(ee, posted));
    CHECK_STATUS(ucc_ee_get_event(ee, &posted), UCC_ERR_NOT_FOUND);
}

/* A call whose buffers hold their contents only between two copies on the stream. */
struct work {
    struct call *call;
    int count;
    struct buffer *buffers[2];
    void *twins[2];
};

static inline void work_spoil(struct work *work)
{
    for (int i = 0; i < work->count; i++) {
        struct buffer *buffer = work->buffers[i];
        memory_copy(DEVICE_MEMORY, work->twins[i], buffer->at, buffer->bytes);
        memory_fill(buffer->kind, buffer->at, 0x5A, buffer->bytes);
    }
}

static inline struct work work_new(struct call *call)
{
    struct work work = {call};
    struct side *sides[] = {&call->src, &call->dst};
    EACH(side, sides) {
        if ((*side)->owner && (*side)->length && (*side)->blocks->buffer->bytes) {
            work.buffers[work.count] = (*side)->blocks->buffer;
            work.twins[work.count++] = memory_allocate(DEVICE_MEMORY, (*side)->blocks->buffer->bytes);
        }
    }
    work_spoil(&work);
    return work;
}

static inline void work_post(struct work *work, struct engine *engine)
{
    for (int i = 0; i < work->count; i++)
        CUDA(cuMemcpyAsync, (CUdeviceptr)work->buffers[i]->at, (CUdeviceptr)work->twins[i],
             work->buffers[i]->bytes, engine->stream);
    if (!work->call->request)
        call_init(work->call);
    trigger(engine->handle, work->call->request);
    for (int i = 0; i < work->count; i++)
        CUDA(cuMemcpyAsync, (CUdeviceptr)work->twins[i], (CUdeviceptr)work->buffers[i]->at,
             work->buffers[i]->bytes, engine->stream);
}

/* Another thread makes progress. */
static inline ucc_status_t status_of(const struct work *work)
{
    return wait_for(work->call->request, NULL);
}

/* Checks what the stream saw right behind the collective. */
static inline void work_check(struct work *work, struct engine *engine)
{
    CUDA(cuStreamSynchronize, engine->stream);
    CHECK_OK(status_of(work));
    for (int i = 0; i < work->count; i++)
        memory_copy(DEVICE_MEMORY, work->buffers[i]->at, work->twins[i], work->buffers[i]->bytes);
    call_check(work->call);
}

static inline void work_free(struct work *work)
{
    for (int i = 0; i < work->count; i++)
        memory_free(DEVICE_MEMORY, work->twins[i]);
    call_free(work->call);
}
