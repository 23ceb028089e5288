// An allreduce in the order of a CUDA stream: the host queues the producer, the collective and the
// consumer, and waits for none of them in between.
//
//     ucc_run -n 2 ./stream

#include <cuda.h>

#include "job.h"

enum { COUNT = 1 << 16, STEPS = 3 };

#define CUDA(call) check_cuda(call, #call)

static void check_cuda(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS) {
        const char *name = NULL;
        cuGetErrorName(result, &name);
        fprintf(stderr, "%s: %s\n", call, name ? name : "an unknown error");
        exit(EXIT_FAILURE);
    }
}

// The ranks take the GPUs by turns.
static CUdevice use_a_gpu(int rank)
{
    int gpus;
    CUdevice gpu;
    CUcontext context;
    CUDA(cuInit(0));
    CUDA(cuDeviceGetCount(&gpus));
    CUDA(cuDeviceGet(&gpu, rank % gpus));
    CUDA(cuDevicePrimaryCtxRetain(&context, gpu));
    CUDA(cuCtxSetCurrent(context));
    return gpu;
}

// The request starts when the engine's stream gets here, and holds the stream until it has ended.
static void post_on_stream(ucc_ee_h engine, ucc_coll_req_h request)
{
    ucc_ev_t trigger = {.ev_type = UCC_EVENT_COMPUTE_COMPLETE, .req = request}, *posted;
    CHECK(ucc_collective_triggered_post(engine, &trigger));
    CHECK(ucc_ee_get_event(engine, &posted));
    CHECK(ucc_ee_ack_event(engine, posted));
}

int main(void)
{
    struct job job = join();
    CUdevice gpu = use_a_gpu(job.rank);

    CUdeviceptr values;
    uint32_t *result;
    CUstream stream;
    CUDA(cuMemAlloc(&values, COUNT * sizeof *result));
    CUDA(cuMemAllocHost((void **)&result, COUNT * sizeof *result));
    CUDA(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));

    ucc_ee_h engine;
    ucc_ee_params_t engine_params = {UCC_EE_CUDA_STREAM, stream, sizeof stream};
    CHECK(ucc_ee_create(job.team, &engine_params, &engine));

    ucc_coll_req_h request;
    ucc_coll_args_t args = {
        .mask = UCC_COLL_ARGS_FIELD_FLAGS,
        .flags = UCC_COLL_ARGS_FLAG_IN_PLACE | UCC_COLL_ARGS_FLAG_PERSISTENT,
        .coll_type = UCC_COLL_TYPE_ALLREDUCE,
        .op = UCC_OP_SUM,
        .dst.info = {(void *)(uintptr_t)values, COUNT, UCC_DT_UINT32, UCC_MEMORY_TYPE_CUDA},
    };
    CHECK(ucc_collective_init(&args, &request, job.team));

    int wrong = 0;
    for (int step = 1; step <= STEPS; step++) {
        // Your kernels go in the place of the fill and of the copy.
        CUDA(cuMemsetD32Async(values, step * (job.rank + 1), COUNT, stream));
        post_on_stream(engine, request);
        CUDA(cuMemcpyDtoHAsync(result, values, COUNT * sizeof *result, stream));

        WAIT(job, ucc_collective_test(request));
        CUDA(cuStreamSynchronize(stream));
        for (int i = 0; i < COUNT; i++)
            wrong += result[i] != (uint32_t)(step * job.size * (job.size + 1) / 2);
    }
    printf("rank %d: the last sum is %u, and %d were wrong\n", job.rank, result[0], wrong);

    CHECK(ucc_collective_finalize(request));
    CHECK(ucc_ee_destroy(engine));
    leave(job);
    CUDA(cuStreamDestroy(stream));
    CUDA(cuMemFreeHost(result));
    CUDA(cuMemFree(values));
    CUDA(cuDevicePrimaryCtxRelease(gpu));
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
