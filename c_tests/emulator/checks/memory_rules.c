/* Start-up, contexts, memory and IPC. */
#include <pthread.h>
#include <sys/wait.h>

#include "rule.h"

static CUdeviceptr memory;

static void nothing_works_before_init_or_after_fork(void) {
    int count, status;
    IS(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED);
    IS(emu_count(EMU_INIT_CALLS), 0);
    OK(cuInit(0));
    OK(cuDeviceGetCount(&count));
    IS(emu_count(EMU_INIT_CALLS), 1);
    if (fork() == 0) _exit(cuDeviceGetCount(&count));
    wait(&status);
    IS(WEXITSTATUS(status), CUDA_ERROR_NOT_INITIALIZED);
}

static void uuids_follow_visible_devices(void) {
    CUuuid mine, first;
    setenv("CUDA_VISIBLE_DEVICES", "", 1);
    IS(cuInit(0), CUDA_ERROR_NO_DEVICE);
    setenv("CUDA_VISIBLE_DEVICES", rank ? "0,2" : "2", 1);
    OK(cuInit(0));
    OK(cuDeviceGetUuid(&first, 0));
    share(&first, sizeof first);
    for (int device = 0; device <= rank; device++) {
        OK(cuDeviceGetUuid(&mine, device));
        IS(memcmp(&mine, &first, sizeof mine) == 0, device == rank);
    }
    IS(cuDeviceGetUuid(&mine, rank + 1), CUDA_ERROR_INVALID_DEVICE);
}

static void *allocate_on_new_thread(void *context) {
    IS(cuMemAlloc(&memory, 8), CUDA_ERROR_INVALID_CONTEXT);
    OK(cuCtxPushCurrent(context));
    OK(cuMemAlloc(&memory, 8));
    OK(cuCtxPopCurrent(NULL));
    IS(cuMemFree(memory), CUDA_ERROR_INVALID_CONTEXT);
    return NULL;
}

static void contexts_are_per_thread_and_counted(void) {
    pthread_t thread;
    OK(pthread_create(&thread, NULL, allocate_on_new_thread, start_cuda(0)));
    OK(pthread_join(thread, NULL));
    IS(emu_count(EMU_CONTEXTS_CREATED), 1);
    IS(emu_count(EMU_LIVE_ALLOCATIONS), 1);
    OK(cuDevicePrimaryCtxRelease(0));
    IS(emu_count(EMU_LIVE_ALLOCATIONS), 0);
    IS(cuMemAlloc(&memory, 8), CUDA_ERROR_CONTEXT_IS_DESTROYED);
}

static void host_reads_device_memory(void) {
    start_cuda(0);
    (void)*(volatile char *)on_device(NULL, 8);
}

static void host_writes_freed_device_memory(void) {
    start_cuda(0);
    OK(cuMemFree(memory = on_device(NULL, 8)));
    *(volatile char *)memory = 1;
}

static unsigned long long attribute(CUpointer_attribute which, CUdeviceptr pointer) {
    unsigned long long value = 0;
    OK(cuPointerGetAttributes(1, &which, (void *[]){&value}, pointer));
    return value;
}

static void addresses_come_back_with_new_ids(void) {
    start_cuda(0);
    memory = on_device(NULL, 100);
    unsigned long long id = attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, memory);
    OK(cuMemFree(memory));
    IS(cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
    IS(on_device(NULL, 100), memory);
    IS(attribute(CU_POINTER_ATTRIBUTE_BUFFER_ID, memory) > id, true);
    IS(attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, memory + 99), memory);
    IS(attribute(CU_POINTER_ATTRIBUTE_RANGE_SIZE, memory + 99), 100);
}

static void only_plain_device_memory_is_exported(void) {
    start_cuda(0);
    CUdeviceptr managed, pooled, pinned, pageable = (CUdeviceptr)&memory;
    CUipcMemHandle handle;
    OK(cuMemAllocManaged(&managed, 8, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemAllocAsync(&pooled, 8, NULL));
    OK(cuMemAllocHost((void **)&pinned, 8));
    *(volatile char *)managed = *(volatile char *)pinned;
    IS(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, managed), CU_MEMORYTYPE_DEVICE);
    IS(attribute(CU_POINTER_ATTRIBUTE_IS_MANAGED, managed), 1);
    IS(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, pooled), 0);
    IS(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pinned), CU_MEMORYTYPE_HOST);
    IS(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pageable), 0);
    IS(cuPointerGetAttribute(&memory, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pageable),
       CUDA_ERROR_INVALID_VALUE);
    IS(cuIpcGetMemHandle(&handle, managed), CUDA_ERROR_INVALID_VALUE);
    IS(cuIpcGetMemHandle(&handle, pooled), CUDA_ERROR_INVALID_VALUE);
    IS(cuIpcGetMemHandle(&handle, pinned), CUDA_ERROR_INVALID_VALUE);
}

static const CUmemAllocationProp on_device_0 = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
static const CUmemAccessDesc read_write = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                           CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
static size_t granule;

/* Makes `memory` three granules long, and maps the first two apart. */
static void map_two_of_three(void) {
    start_cuda(0);
    OK(cuMemGetAllocationGranularity(&granule, &on_device_0, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    OK(cuMemAddressReserve(&memory, 3 * granule, 0, 0, 0));
    for (int i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        IS(cuMemCreate(&handle, granule / 2, &on_device_0, 0), CUDA_ERROR_INVALID_VALUE);
        OK(cuMemCreate(&handle, granule, &on_device_0, 0));
        OK(cuMemMap(memory + i * granule, granule, 0, handle, 0));
        IS(cuMemMap(memory, granule, 0, handle, 0), CUDA_ERROR_INVALID_VALUE);
        OK(cuMemRelease(handle));
    }
}

static void virtual_memory_works_where_it_is_mapped(void) {
    map_two_of_three();
    char text[8];
    CUdeviceptr seam = memory + granule, base;
    IS(cuMemcpyHtoD(seam - 4, "spanning", 8), CUDA_ERROR_INVALID_VALUE);
    IS(cuMemSetAccess(memory, 3 * granule, &read_write, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemSetAccess(memory, 2 * granule, &read_write, 1));
    OK(cuMemcpyHtoD(seam - 4, "spanning", 8));
    OK(cuMemcpyDtoH(text, seam - 4, 8));
    OK(memcmp(text, "spanning", 8));
    IS(cuMemcpyDtoH(text, seam + granule - 4, 8), CUDA_ERROR_INVALID_VALUE);

    IS(attribute(CU_POINTER_ATTRIBUTE_CONTEXT, seam), 0);
    IS(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, seam), CU_MEMORYTYPE_DEVICE);
    IS(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, seam + granule), 0);
    IS(attribute(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, seam), memory);
    OK(cuMemGetAddressRange(&base, NULL, seam + 1));
    IS(base, seam);
    IS(cuIpcGetMemHandle(&(CUipcMemHandle){0}, memory), CUDA_ERROR_INVALID_VALUE);

    IS(cuMemFree(memory), CUDA_ERROR_INVALID_VALUE);
    IS(cuMemAddressFree(memory, 3 * granule), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemUnmap(memory, 2 * granule));
    IS(cuMemcpyDtoH(text, seam, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemAddressFree(memory, 3 * granule));
    IS(emu_count(EMU_LIVE_ALLOCATIONS), 0);
}

static void unmaps_behind_a_wait(void) {
    map_two_of_three();
    hold(new_stream());
    cuMemUnmap(memory, granule);
}

static void registered_memory_is_pinned(void) {
    start_cuda(0);
    static char host[64];
    OK(cuMemHostRegister(host + 8, 32, CU_MEMHOSTREGISTER_DEVICEMAP));
    IS(cuMemHostRegister(host, 9, 0), CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
    IS(attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)host + 39), CU_MEMORYTYPE_HOST);
    OK(cuMemHostUnregister(host + 8));
    IS(cuMemHostGetDevicePointer(&memory, host + 8, 0), CUDA_ERROR_INVALID_VALUE);
}

static void copies_stay_inside_allocations(void) {
    start_cuda(0);
    char host[101];
    memory = on_device(NULL, 100);
    OK(cuMemcpyDtoH(host, memory, 100));
    IS(cuMemcpyDtoH(host, memory + 1, 100), CUDA_ERROR_INVALID_VALUE);
    IS(cuMemsetD8(memory, 0, 101), CUDA_ERROR_INVALID_VALUE);
    IS(cuMemcpyDtoD(memory, (CUdeviceptr)host, 8), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree(memory));
    IS(cuMemcpy((CUdeviceptr)host, memory, 1), CUDA_ERROR_INVALID_VALUE);
}

static void copy_overlaps(void) {
    start_cuda(0);
    memory = on_device(NULL, 100);
    cuMemcpyDtoD(memory, memory + 8, 9);
}

static void allocations_fail_on_request(void) {
    start_cuda(0);
    void *pinned;
    emu_fail(EMU_FAIL_ALLOCATION, 2);
    OK(cuMemAlloc(&memory, 8));
    IS(cuMemAllocHost(&pinned, 8), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemAlloc(&memory, 8));
    IS(emu_count(EMU_INJECTED_FAILURES), 1);
}

/* Rank 0 makes `memory`, and exports a pointer into it. */
static CUipcMemHandle export_text(void) {
    CUipcMemHandle handle;
    if (rank == 0) OK(cuIpcGetMemHandle(&handle, (memory = on_device("exported", 8)) + 3));
    share(&handle, sizeof handle);
    return handle;
}

static void ipc_shares_whole_allocations(void) {
    start_cuda(0);
    CUipcMemHandle handle = export_text();
    CUdeviceptr again;
    if (rank == 0) {
        IS(cuIpcOpenMemHandle(&again, handle, 0), CUDA_ERROR_INVALID_CONTEXT);
    } else {
        emu_fail(EMU_FAIL_IPC_OPEN, 1);
        IS(cuIpcOpenMemHandle(&memory, handle, 0), CUDA_ERROR_OUT_OF_MEMORY);
        OK(cuIpcOpenMemHandle(&memory, handle, 0));
        OK(cuIpcOpenMemHandle(&again, handle, 0));
        IS(again, memory);
        OK(cuIpcCloseMemHandle(again));
        OK(cuMemcpyHtoD(memory, "im", 2));
        OK(cuCtxSynchronize());
    }
    barrier();
    char text[8];
    OK(cuMemcpyDtoH(text, memory, 8));
    OK(memcmp(text, "imported", 8));
    IS(emu_count(EMU_IPC_OPENS), 2 * rank);
    IS(emu_count(EMU_LIVE_IPC_MAPPINGS), rank);
}

static void ipc_ends_at_the_host(void) {
    if (rank == 1) setenv("EMU_HOST", "another", 1);
    start_cuda(0);
    CUipcMemHandle handle = export_text();
    if (rank == 1) IS(cuIpcOpenMemHandle(&memory, handle, 0), CUDA_ERROR_INVALID_HANDLE);
}

static CUipcMemHandle free_under_importer(void) {
    start_cuda(0);
    CUipcMemHandle handle = export_text();
    if (rank == 1) OK(cuIpcOpenMemHandle(&memory, handle, 0));
    barrier();
    if (rank == 0) OK(cuMemFree(memory));
    barrier();
    return handle;
}

static void stale_handles_and_mappings_are_refused(void) {
    CUipcMemHandle stale = free_under_importer(), fresh = export_text();
    if (rank == 0) return;
    CUdeviceptr other;
    IS(cuIpcOpenMemHandle(&other, fresh, 0), CUDA_ERROR_ALREADY_MAPPED);
    OK(cuIpcCloseMemHandle(memory));
    IS(cuIpcOpenMemHandle(&other, stale, 0), CUDA_ERROR_INVALID_HANDLE);
    OK(cuIpcOpenMemHandle(&other, fresh, 0));
}

static void stale_mapping_is_read(void) {
    free_under_importer();
    if (rank == 1) cuMemcpyDtoH((char[8]){0}, memory, 8);
}

static void mapping_is_closed_under_a_copy(void) {
    start_cuda(0);
    CUipcMemHandle handle = export_text();
    if (rank == 0) return;
    CUstream stream = new_stream();
    volatile uint32_t *gate = hold(stream);
    OK(cuIpcOpenMemHandle(&memory, handle, 0));
    OK(cuMemcpyAsync(on_device(NULL, 8), memory, 8, stream));
    OK(cuIpcCloseMemHandle(memory));
    *gate = 1;
    cuStreamSynchronize(stream);
}

const rule_t rules[] = {
    RULE(nothing_works_before_init_or_after_fork, NULL),
    RULE(uuids_follow_visible_devices, NULL, 2),
    RULE(contexts_are_per_thread_and_counted, NULL),
    RULE(host_reads_device_memory, FAULTS),
    RULE(host_writes_freed_device_memory, FAULTS),
    RULE(addresses_come_back_with_new_ids, NULL),
    RULE(only_plain_device_memory_is_exported, NULL),
    RULE(virtual_memory_works_where_it_is_mapped, NULL),
    RULE(unmaps_behind_a_wait, "deadlock: cuMemUnmap"),
    RULE(registered_memory_is_pinned, NULL),
    RULE(copies_stay_inside_allocations, NULL),
    RULE(copy_overlaps, "overlaps itself"),
    RULE(allocations_fail_on_request, NULL),
    RULE(ipc_shares_whole_allocations, NULL, 2),
    RULE(ipc_ends_at_the_host, NULL, 2),
    RULE(stale_handles_and_mappings_are_refused, NULL, 2),
    RULE(stale_mapping_is_read, "has freed", 2),
    RULE(mapping_is_closed_under_a_copy, "deadlock: cuIpcCloseMemHandle", 2),
    {0},
};
