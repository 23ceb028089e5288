/* Modules and kernels. */
#include <fenv.h>

#include "rule.h"

/* The parameters of src/cuda/kernels.cu, and that of faulty_kernels.ptx. */
typedef struct {
    CUdeviceptr into, inputs[8];
    unsigned long long count;
    unsigned n_inputs, ranks;
    CUdeviceptr stop;
} launch_t;

typedef struct {
    CUdeviceptr into[8], from[8];
    unsigned long long bytes[8];
    CUdeviceptr stop;
} copies_t;

typedef struct {
    CUdeviceptr address;
    unsigned long long offset;
} place_t;

static CUstream stream;
static CUmodule module;
static char *ptx;

static void load(const char *path, const char *translation) {
    if (translation) setenv("EMU_CUDA_KERNELS", translation, 1);
    start_cuda(0);
    stream = new_stream();
    FILE *file = fopen(path, "r");
    IS(file && getdelim(&ptx, &(size_t){0}, 0, file) > 0, true);
    OK(cuModuleLoadData(&module, ptx));
}

static void load_ours(void) { load(OUR_PTX, NULL); }
static void load_faulty(void) { load(FAULTY_PTX, FAULTY_KERNELS); }

static CUfunction kernel(const char *name) {
    CUfunction function;
    OK(cuModuleGetFunction(&function, module, name));
    return function;
}

static CUresult launch(CUfunction function, unsigned rows, void *parameter) {
    return cuLaunchKernel(function, 3, rows, 1, 4, 1, 1, 0, stream, &parameter, NULL);
}

static void run(const char *name, void *parameter) {
    OK(launch(kernel(name), 1, parameter));
    OK(cuStreamSynchronize(stream));
}

/* A program that makes this call while a stream waits for the host. */
#define BEHIND_A_WAIT(name, call) \
    static void name(void) {      \
        load_faulty();            \
        hold(stream);             \
        call;                     \
    }
BEHIND_A_WAIT(loads_module, cuModuleLoadData(&module, ptx))
BEHIND_A_WAIT(unloads_module, cuModuleUnload(module))
BEHIND_A_WAIT(loads_function, kernel("store_word"))

static void ptx_is_checked(void) {
    load_faulty();
    IS(cuModuleGetFunction(&(CUfunction){0}, module, "store"), CUDA_ERROR_NOT_FOUND);
    IS(cuModuleLoadData(&module, ".version 8.1\n.target sm_70\n"),
       CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    IS(cuModuleLoadData(&module, "no PTX"), CUDA_ERROR_INVALID_IMAGE);
}

static void loads_ptx_that_was_not_translated(void) {
    load_ours();
    memcpy(strstr(ptx, "add.rn.f32"), "mul", 3);
    cuModuleLoadData(&module, ptx);
}

static float sum_of(float a, float b) {
    CUdeviceptr memory = on_device((float[]){a, b}, 2 * sizeof a);
    run("reduce_sum_float32", &(launch_t){memory, {memory, memory + sizeof a}, 1, 2});
    OK(cuMemcpyDtoH(&a, memory, sizeof a));
    return a;
}

static void a_mutated_instruction_changes_the_result(void) {
    load_ours();
    IS(sum_of(3, 5), 8);
    load(MUTANT_PTX, MUTANT_KERNELS);
    IS(sum_of(3, 5), 15);
}

static void kernels_ignore_the_rounding_of_the_host(void) {
    OK(fesetround(FE_UPWARD));
    load_ours();
    IS(sum_of(1, 0x1p-30f) == 1, true);
}

static void instructions_are_right_at_their_edges(void) {
    load(EDGE_PTX, EDGE_KERNELS);
    uint32_t cases[22][2];
    CUdeviceptr memory = on_device(NULL, sizeof cases);
    run("edges", &memory);
    OK(cuMemcpyDtoH(cases, memory, sizeof cases));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        IS(cases[i][0], cases[i][1]);
        IS(cases[i][0] == 0xdbdbdbdb, false);
    }
}

static void our_kernels_run_and_fail_on_request(void) {
    load_ours();
    enum { COUNT = 1001 };
    float values[COUNT];
    for (int i = 0; i < COUNT; i++) values[i] = i;
    CUdeviceptr memory = on_device(values, sizeof values), rest = memory + sizeof(float);
    launch_t sum = {rest, {rest, rest, rest}, COUNT - 1, 3};
    emu_fail(EMU_FAIL_LAUNCH, 2);
    run("reduce_sum_float32", &sum);
    IS(launch(kernel("reduce_sum_float32"), 1, &sum), CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
    IS(emu_count(EMU_LAUNCHES), 1);
    OK(cuMemcpyDtoH(values, memory, sizeof values));
    for (int i = 0; i < COUNT; i++) IS(values[i], 3 * i);
}

static void copy_agrees_with_memcpy(void) {
    setenv("EMU_CUDA_DELAY_US", "0", 1);
    load_ours();
    enum { RUNS = 8, ROOM = 1024 };
    static const size_t lengths[RUNS] = {0, 1, 3, 15, 16, 17, 33, 1001};
    static char source[RUNS][ROOM], expected[RUNS][ROOM], actual[RUNS][ROOM];
    for (size_t i = 0; i < sizeof source; i++) source[i / ROOM][i % ROOM] = 1 + i % 251;
    CUdeviceptr from = on_device(source, sizeof source), into = on_device(NULL, sizeof source);

    for (int skews = 0; skews < 16 * 16; skews++) {
        for (int runs = 1; runs <= RUNS; runs++) {
            copies_t copies = {0};
            memset(expected, 0, sizeof expected);
            for (int i = 0; i < RUNS; i++) {
                copies.into[i] = into + i * ROOM + skews / 16;
                copies.from[i] = from + i * ROOM + skews % 16;
                copies.bytes[i] = lengths[(i + runs) % RUNS];
                if (i < runs)
                    memcpy(&expected[i][skews / 16], &source[i][skews % 16], copies.bytes[i]);
            }
            OK(cuMemsetD8(into, 0, sizeof actual));
            OK(cuStreamSynchronize(NULL));
            OK(launch(kernel("copy"), runs, &copies));
            OK(cuStreamSynchronize(stream));
            OK(cuMemcpyDtoH(actual, into, sizeof actual));
            OK(memcmp(actual, expected, sizeof actual));
        }
    }
}

/* Runs a kernel that has no data, before and after the host asks it to stop. */
static void stops(const char *name, unsigned rows, void *parameter, CUdeviceptr *seen_by_device) {
    load_ours();
    CUfunction function = kernel(name);
    volatile uint32_t *stop;
    OK(cuMemHostAlloc((void **)&stop, 2 * sizeof *stop, CU_MEMHOSTALLOC_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(seen_by_device, (void *)stop, 0));
    for (uint32_t asked = 0; asked < 2; asked++) {
        stop[0] = asked;
        stop[1] = 0;
        OK(launch(function, rows, parameter));
        IS(cuStreamSynchronize(stream), asked ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS);
        IS(stop[1], asked);
    }
    IS(launch(function, rows, parameter), CUDA_ERROR_LAUNCH_FAILED);
}

static void a_reduction_traps_on_request(void) {
    launch_t nothing = {0};
    stops("reduce_sum_float32", 1, &nothing, &nothing.stop);
}

static void a_copy_traps_on_request(void) {
    copies_t nothing = {0};
    stops("copy", 8, &nothing, &nothing.stop);
}

static void kernel_leaves_its_allocation(void) {
    load_ours();
    CUdeviceptr memory = on_device(NULL, 31);
    run("reduce_prod_float64_complex", &(launch_t){memory, {memory}, 2, 1});
}

static void kernel_writes_just_past_the_end(void) {
    load_faulty();
    run("store_word", &(place_t){on_device(NULL, 16), 16});
}

static void kernel_reaches_the_next_allocation(void) {
    load_faulty();
    CUdeviceptr first = on_device(NULL, 16), second = on_device(NULL, 16);
    run("store_word", &(place_t){first, second - first});
}

static void kernel_reads_pageable_memory(void) {
    load_ours();
    run("reduce_sum_uint8", &(launch_t){on_device(NULL, 1), {(CUdeviceptr) "x"}, 1, 1});
}

static void kernel_reads_another_device(void) {
    start_cuda(1);
    CUdeviceptr far = on_device(NULL, 1);
    load_ours();
    run("reduce_sum_uint8", &(launch_t){on_device(NULL, 1), {far}, 1, 1});
}

static void kernel_loads_misaligned_vector(void) {
    load_faulty();
    run("load_vector", &(place_t){on_device(NULL, 64), 24});
}

static void kernel_overruns_its_parameter(void) {
    load_faulty();
    run("overrun_parameter", &(place_t){0});
}

static void kernel_runs_after_its_address_is_reused(void) {
    load_faulty();
    CUfunction store = kernel("store_word");
    CUdeviceptr memory, again;
    OK(cuMemAllocAsync(&memory, 16, stream));
    volatile uint32_t *gate = hold(stream);
    OK(launch(store, 1, &(place_t){memory}));
    OK(cuMemFree(memory));
    OK(cuMemAllocAsync(&again, 16, stream));
    IS(again, memory);
    *gate = 1;
    cuStreamSynchronize(stream);
}

/* Gives rank 1 a mapping of the memory of rank 0, after a kernel has written through it. */
static CUdeviceptr shared_memory(void) {
    load_faulty();
    CUdeviceptr memory = on_device(NULL, 16);
    CUipcMemHandle handle;
    OK(cuIpcGetMemHandle(&handle, memory));
    share(&handle, sizeof handle);
    if (rank == 1) OK(cuIpcOpenMemHandle(&memory, handle, 0));
    run("store_word", &(place_t){memory, 4 * rank});
    barrier();
    return memory;
}

static void kernel_uses_a_closed_mapping(void) {
    CUdeviceptr memory = shared_memory();
    if (rank == 0) return;
    OK(cuIpcCloseMemHandle(memory));
    run("store_word", &(place_t){memory});
}

static void kernel_uses_a_mapping_of_freed_memory(void) {
    CUdeviceptr memory = shared_memory();
    if (rank == 0) OK(cuMemFree(memory));
    barrier();
    if (rank == 1) run("store_word", &(place_t){memory});
}

const rule_t rules[] = {
    RULE(loads_module, "deadlock: cuModuleLoadData"),
    RULE(unloads_module, "deadlock: cuModuleUnload"),
    RULE(loads_function, "deadlock: cuModuleGetFunction"),
    RULE(ptx_is_checked, NULL),
    RULE(loads_ptx_that_was_not_translated, "is not the PTX that"),
    RULE(a_mutated_instruction_changes_the_result, NULL),
    RULE(kernels_ignore_the_rounding_of_the_host, NULL),
    RULE(instructions_are_right_at_their_edges, NULL),
    RULE(our_kernels_run_and_fail_on_request, NULL),
    RULE(copy_agrees_with_memcpy, NULL),
    RULE(a_reduction_traps_on_request, NULL),
    RULE(a_copy_traps_on_request, NULL),
    RULE(kernel_leaves_its_allocation, "runs outside an allocation"),
    RULE(kernel_writes_just_past_the_end, "runs outside an allocation"),
    RULE(kernel_reaches_the_next_allocation, "that it was not given"),
    RULE(kernel_reads_pageable_memory, "touches pageable host memory"),
    RULE(kernel_reads_another_device, "another device"),
    RULE(kernel_loads_misaligned_vector, "misaligned access"),
    RULE(kernel_overruns_its_parameter, "outside its parameter"),
    RULE(kernel_runs_after_its_address_is_reused, "after its memory was freed"),
    RULE(kernel_uses_a_closed_mapping, "runs outside an allocation", 2),
    RULE(kernel_uses_a_mapping_of_freed_memory, "has freed", 2),
    {0},
};
