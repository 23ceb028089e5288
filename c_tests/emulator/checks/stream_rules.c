/* Streams, events, modules and kernels. */
#include "rule.h"

typedef struct {
    CUdeviceptr into, inputs[8];
    unsigned long long count;
    unsigned n_inputs, ranks;
} launch_t;

static const char faulty_ptx[] =
    ".version 8.0\n.target sm_70\n"
    ".visible .entry vector_copy_uint32(\n.visible .entry overrun_uint32(\n";

static CUstream stream;
static CUmodule module;
static CUevent event;

static void begin(void) {
    start_cuda(0);
    stream = new_stream();
    OK(cuEventCreate(&event, CU_EVENT_DEFAULT));
}

static void work_runs_later_and_in_order(void) {
    begin();
    volatile char *seen;
    OK(cuMemAllocHost((void **)&seen, 1));
    *seen = 0;
    char pageable = 7;
    CUdeviceptr memory = on_device(NULL, 1);
    volatile uint32_t *gate = hold(stream);
    OK(cuMemcpyHtoDAsync(memory, &pageable, 1, stream));
    pageable = 8;
    OK(cuMemcpyDtoHAsync((void *)seen, memory, 1, stream));
    IS(is_stuck(stream), true);
    IS(*seen, 0);
    *gate = 1;
    OK(cuStreamSynchronize(stream));
    IS(*seen, 7);
    IS(emu_count(EMU_PAGEABLE_ASYNC_COPIES), 1);
    IS(emu_count(EMU_DEVICE_SYNCS), 0);
}

static void only_blocking_streams_wait_for_the_default(void) {
    begin();
    CUstream blocking;
    OK(cuStreamCreate(&blocking, CU_STREAM_DEFAULT));
    for (int turn = 0; turn < 2; turn++) {
        CUstream held = turn ? blocking : NULL, behind = turn ? NULL : blocking;
        volatile uint32_t *gate = hold(held);
        OK(cuEventRecord(event, stream));
        OK(cuEventSynchronize(event));
        OK(cuEventRecord(event, behind));
        IS(is_stuck(behind), true);
        IS(cuEventQuery(event), CUDA_ERROR_NOT_READY);
        *gate = 1;
        OK(cuEventSynchronize(event));
    }
}

static void a_wait_sees_only_earlier_records(void) {
    begin();
    CUstream waiter = new_stream();
    CUevent end;
    float milliseconds;
    OK(cuEventCreate(&end, CU_EVENT_DEFAULT));
    volatile uint32_t *gate = hold(stream);
    OK(cuStreamWaitEvent(waiter, end, 0));
    OK(cuEventRecord(end, stream));
    OK(cuEventRecord(event, waiter));
    OK(cuStreamSynchronize(waiter));
    OK(cuStreamWaitEvent(waiter, end, 0));
    IS(is_stuck(waiter), true);
    IS(cuEventElapsedTime(&milliseconds, event, end), CUDA_ERROR_NOT_READY);
    OK(cuStreamWriteValue32(NULL, (CUdeviceptr)gate, 1, 0));
    OK(cuStreamSynchronize(waiter));
    OK(cuEventElapsedTime(&milliseconds, event, end));
    IS(milliseconds > 0, true);
}

static void value_waits_refuse_managed_and_pageable_memory(void) {
    begin();
    CUdeviceptr managed;
    OK(cuMemAllocManaged(&managed, 4, CU_MEM_ATTACH_GLOBAL));
    IS(cuStreamWaitValue32(stream, managed, 0, 0), CUDA_ERROR_INVALID_VALUE);
    IS(cuStreamWaitValue32(stream, (CUdeviceptr)&managed, 0, 0), CUDA_ERROR_INVALID_VALUE);
}

static void call_cuda(void *result) { *(CUresult *)result = cuEventQuery(event); }

static void host_functions_may_not_call_cuda(void) {
    begin();
    CUresult result = CUDA_SUCCESS;
    OK(cuLaunchHostFunc(stream, call_cuda, &result));
    OK(cuCtxSynchronize());
    IS(result, CUDA_ERROR_NOT_PERMITTED);
    IS(emu_count(EMU_DEVICE_SYNCS), 1);
}

static void destroyed_stream_is_used(void) {
    begin();
    OK(cuStreamDestroy(stream));
    IS(emu_count(EMU_LIVE_STREAMS), 0);
    cuStreamQuery(stream);
}

static void destroyed_event_is_used(void) {
    begin();
    OK(cuEventDestroy(event));
    IS(emu_count(EMU_LIVE_EVENTS), 0);
    cuEventRecord(event, stream);
}

static void load_faulty(void) {
    setenv("EMU_CUDA_KERNELS", FAULTY_KERNELS, 1);
    begin();
    OK(cuModuleLoadData(&module, faulty_ptx));
}

/* A program that makes this call while a stream waits for the host. */
#define BEHIND_A_WAIT(name, call)          \
    static void name(void) {               \
        load_faulty();                     \
        void *word = (void *)hold(stream); \
        (void)word;                        \
        call;                              \
    }
BEHIND_A_WAIT(frees_device_memory, cuMemFree(on_device(NULL, 8)))
BEHIND_A_WAIT(frees_pinned_memory, cuMemFreeHost(word))
BEHIND_A_WAIT(synchronises, cuCtxSynchronize())
BEHIND_A_WAIT(loads_module, cuModuleLoadData(&module, faulty_ptx))
BEHIND_A_WAIT(unloads_module, cuModuleUnload(module))
BEHIND_A_WAIT(loads_function, cuModuleGetFunction(&(CUfunction){0}, module, "overrun_uint32"))
BEHIND_A_WAIT(copies_to_pageable, cuMemcpyDtoHAsync(&(char){0}, on_device(NULL, 1), 1, stream))

static void ptx_is_checked(void) {
    load_faulty();
    CUfunction function;
    OK(cuModuleLoadData(&module, ".version 8.0\n.target sm_70\n.visible .entry overrun_uint32(\n"));
    IS(cuModuleGetFunction(&function, module, "vector_copy_uint32"), CUDA_ERROR_NOT_FOUND);
    IS(cuModuleGetFunction(&function, module, "overrun"), CUDA_ERROR_NOT_FOUND);
    IS(cuModuleLoadData(&module, ".version 8.1\n.target sm_70\n"),
       CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    IS(cuModuleLoadData(&module, "no PTX"), CUDA_ERROR_INVALID_IMAGE);
}

static CUresult run_kernel(const char *name, launch_t launch) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    CUresult result =
        cuLaunchKernel(function, 3, 1, 1, 32, 1, 1, 0, stream, (void *[]){&launch}, NULL);
    OK(cuStreamSynchronize(stream));
    return result;
}

/* Loads the PTX that the library embeds. */
static void load_ours(void) {
    begin();
    char *text = NULL;
    FILE *file = fopen(OUR_PTX, "r");
    IS(file && getdelim(&text, &(size_t){0}, 0, file) > 0, true);
    OK(cuModuleLoadData(&module, text));
}

static void our_kernels_run_and_fail_on_request(void) {
    load_ours();
    enum { COUNT = 1001 };
    float values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = i;
    CUdeviceptr memory = on_device(values, sizeof values), rest = memory + sizeof(float);
    launch_t launch = {rest, {rest, rest, rest}, COUNT - 1, 3, 0};
    emu_fail(EMU_FAIL_LAUNCH, 2);
    OK(run_kernel("reduce_sum_float32", launch));
    IS(run_kernel("reduce_sum_float32", launch), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    IS(emu_count(EMU_LAUNCHES), 1);
    OK(cuMemcpyDtoH(values, memory, sizeof values));
    for (int i = 0; i < COUNT; i++) IS(values[i], 3 * i);
}

static void kernel_leaves_its_allocation(void) {
    load_ours();
    CUdeviceptr memory = on_device(NULL, 31);
    run_kernel("reduce_prod_float64_complex", (launch_t){memory, {memory}, 2, 1, 0});
}

static void kernel_reads_pageable_memory(void) {
    load_ours();
    run_kernel("reduce_sum_uint8", (launch_t){on_device(NULL, 1), {(CUdeviceptr) "x"}, 1, 1, 0});
}

static void kernel_reads_another_device(void) {
    start_cuda(1);
    CUdeviceptr far = on_device(NULL, 1);
    load_ours();
    run_kernel("reduce_sum_uint8", (launch_t){on_device(NULL, 1), {far}, 1, 1, 0});
}

static void kernel_loads_misaligned_vector(void) {
    load_faulty();
    CUdeviceptr memory = on_device(NULL, 64);
    run_kernel("vector_copy_uint32", (launch_t){memory, {memory + 24}, 4, 1, 0});
}

static void kernel_writes_past_its_count(void) {
    load_faulty();
    run_kernel("overrun_uint32", (launch_t){on_device(NULL, 16), {0}, 4, 0, 0});
}

const rule_t rules[] = {
    RULE(work_runs_later_and_in_order, NULL),
    RULE(only_blocking_streams_wait_for_the_default, NULL),
    RULE(a_wait_sees_only_earlier_records, NULL),
    RULE(value_waits_refuse_managed_and_pageable_memory, NULL),
    RULE(host_functions_may_not_call_cuda, NULL),
    RULE(destroyed_stream_is_used, "a stream that was destroyed"),
    RULE(destroyed_event_is_used, "an event that was destroyed"),
    RULE(frees_device_memory, "deadlock: cuMemFree waits"),
    RULE(frees_pinned_memory, "deadlock: cuMemFreeHost"),
    RULE(synchronises, "deadlock: cuCtxSynchronize"),
    RULE(loads_module, "deadlock: cuModuleLoadData"),
    RULE(unloads_module, "deadlock: cuModuleUnload"),
    RULE(loads_function, "deadlock: cuModuleGetFunction"),
    RULE(copies_to_pageable, "deadlock: a synchronous copy"),
    RULE(ptx_is_checked, NULL),
    RULE(our_kernels_run_and_fail_on_request, NULL),
    RULE(kernel_leaves_its_allocation, "runs outside an allocation"),
    RULE(kernel_reads_pageable_memory, "touches pageable host memory"),
    RULE(kernel_reads_another_device, "another device"),
    RULE(kernel_loads_misaligned_vector, "misaligned access"),
    RULE(kernel_writes_past_its_count, "wrote past the end"),
    {0},
};
