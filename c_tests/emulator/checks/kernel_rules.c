/* Modules and kernels. */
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

static void begin(void) {
    start_cuda(0);
    stream = new_stream();
}

static void load_faulty(void) {
    setenv("EMU_CUDA_KERNELS", FAULTY_KERNELS, 1);
    begin();
    OK(cuModuleLoadData(&module, faulty_ptx));
}

/* A program that makes this call while a stream waits for the host. */
#define BEHIND_A_WAIT(name, call) \
    static void name(void) {      \
        load_faulty();            \
        hold(stream);             \
        call;                     \
    }
BEHIND_A_WAIT(loads_module, cuModuleLoadData(&module, faulty_ptx))
BEHIND_A_WAIT(unloads_module, cuModuleUnload(module))
BEHIND_A_WAIT(loads_function, cuModuleGetFunction(&(CUfunction){0}, module, "overrun_uint32"))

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
    RULE(loads_module, "deadlock: cuModuleLoadData"),
    RULE(unloads_module, "deadlock: cuModuleUnload"),
    RULE(loads_function, "deadlock: cuModuleGetFunction"),
    RULE(ptx_is_checked, NULL),
    RULE(our_kernels_run_and_fail_on_request, NULL),
    RULE(kernel_leaves_its_allocation, "runs outside an allocation"),
    RULE(kernel_reads_pageable_memory, "touches pageable host memory"),
    RULE(kernel_reads_another_device, "another device"),
    RULE(kernel_loads_misaligned_vector, "misaligned access"),
    RULE(kernel_writes_past_its_count, "wrote past the end"),
    {0},
};
