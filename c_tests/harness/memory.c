#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <ucc/api/uccx.h>

#include "../emulator/cuda_api.h"
#include "harness.h"

/* Looked up, because the harness is linked to libucc 1.8 too. */
#define EXTENSION(name) ((__typeof__(name) *)dlsym(RTLD_DEFAULT, #name))
#define TEXT(name) #name
/* Calls the driver by the versioned name that its header gives the call. */
#define DRIVER(name, ...) \
    do { \
        int result = ((__typeof__(name) *)driver_symbol(TEXT(name)))(__VA_ARGS__); \
        CHECK_THAT(result == CUDA_SUCCESS, #name " gave %d", result); \
    } while (0)

static const char *const names[] = {"host", "pinned", "device", "managed", "pooled", "vmm", "mixed"};
static enum memory chosen[2] = {MEMORIES, MEMORIES};
static atomic_uint buffers;
static CUcontext context;
static CUdevice device;

static bool is_shared(const char *name)
{
    return name && strcmp(name, "shared") == 0;
}

/* Under "shared", two ranks in three take their host memory from uccx_mem_alloc. */
static bool lends(void)
{
    return is_shared(getenv("UCC_TEST_MEMORY")) && world.rank % 3 != 2;
}

/* MEMORIES stands for mixed. */
static enum memory of_environment(void)
{
    const char *name = getenv("UCC_TEST_MEMORY");
    if (is_shared(name))
        return HOST_MEMORY;
    EACH(known, names)
        if (strcmp(name ? name : "host", *known) == 0)
            return known - names;
    FAIL("UCC_TEST_MEMORY=%s is no kind of memory", name);
}

void memory_choose(enum memory first, enum memory second)
{
    chosen[0] = first;
    chosen[1] = second;
    buffers = 0;
}

enum memory memory_next(void)
{
    unsigned number = buffers++;
    enum memory kind = chosen[0] == MEMORIES ? of_environment() : chosen[number % 2];
    return kind == MEMORIES ? mix(number, world.rank) % MEMORIES : kind;
}

ucc_memory_type_t memory_type(enum memory kind)
{
    /* The blocks of one side may then differ, and no other type would be true of them. */
    if (of_environment() == MEMORIES)
        return UCC_MEMORY_TYPE_UNKNOWN;
    return kind == MANAGED_MEMORY  ? UCC_MEMORY_TYPE_CUDA_MANAGED
           : kind >= DEVICE_MEMORY ? UCC_MEMORY_TYPE_CUDA
                                   : UCC_MEMORY_TYPE_HOST;
}

static _Noreturn void skip_all(const char *reason)
{
    printf("skipped: %s\n", reason);
    exit(EXIT_SKIPPED);
}

void *driver_symbol(const char *name)
{
    static _Thread_local void *driver;
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW)))
        skip_all(dlerror());
    return dlsym(driver, name);
}

/* With several GPUs, ranks take them by turns. */
static void enter(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!context) {
        int count;
        if (((__typeof__(cuInit) *)driver_symbol("cuInit"))(0) != CUDA_SUCCESS)
            skip_all("the CUDA driver finds no GPU");
        DRIVER(cuDeviceGetCount, &count);
        DRIVER(cuDeviceGet, &device, world.rank % count);
        DRIVER(cuDevicePrimaryCtxRetain, &context, device);
    }
    pthread_mutex_unlock(&lock);
    DRIVER(cuCtxPushCurrent, context);
}

static void leave(void)
{
    /* Even the plain calls may return before their work has ended. */
    DRIVER(cuStreamSynchronize, NULL);
    DRIVER(cuCtxPopCurrent, &(CUcontext){0});
}

void memory_reset(void)
{
    DRIVER(cuDevicePrimaryCtxRelease, device);
    context = NULL;
}

static CUdeviceptr map_new(size_t bytes)
{
    CUmemLocation here = {CU_MEM_LOCATION_TYPE_DEVICE, device};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = here};
    CUmemAccessDesc access = {here, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr at;
    size_t granule;
    DRIVER(cuMemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    bytes = (bytes + granule - 1) / granule * granule;
    DRIVER(cuMemCreate, &handle, bytes, &properties, 0);
    DRIVER(cuMemAddressReserve, &at, bytes, 0, 0, 0);
    DRIVER(cuMemMap, at, bytes, 0, handle, 0);
    DRIVER(cuMemRelease, handle);
    DRIVER(cuMemSetAccess, at, bytes, &access, 1);
    return at;
}

static void unmap(CUdeviceptr at)
{
    size_t bytes;
    DRIVER(cuMemGetAddressRange, NULL, &bytes, at);
    DRIVER(cuMemUnmap, at, bytes);
    DRIVER(cuMemAddressFree, at, bytes);
}

void *memory_allocate(enum memory kind, size_t bytes)
{
    union { CUdeviceptr device; void *host; } at;
    if (kind == HOST_MEMORY && lends()) {
        CHECK_OK(EXTENSION(uccx_mem_alloc)(bytes, &at.host));
        return at.host;
    }
    if (kind == HOST_MEMORY)
        return allocate(1, bytes);
    enter();
    if (kind == PINNED_MEMORY)
        DRIVER(cuMemHostAlloc, &at.host, bytes, 0);
    else if (kind == DEVICE_MEMORY)
        DRIVER(cuMemAlloc, &at.device, bytes);
    else if (kind == MANAGED_MEMORY)
        DRIVER(cuMemAllocManaged, &at.device, bytes, CU_MEM_ATTACH_GLOBAL);
    else if (kind == VMM_MEMORY)
        at.device = map_new(bytes);
    else
        DRIVER(cuMemAllocAsync, &at.device, bytes, NULL);
    leave();
    return at.host;
}

void memory_free(enum memory kind, void *memory)
{
    if (kind == HOST_MEMORY)
        return lends() ? CHECK_OK(EXTENSION(uccx_mem_free)(memory)) : free(memory);
    enter();
    if (kind == PINNED_MEMORY)
        DRIVER(cuMemFreeHost, memory);
    else if (kind == POOLED_MEMORY)
        DRIVER(cuMemFreeAsync, (CUdeviceptr)memory, NULL);
    else if (kind == VMM_MEMORY)
        unmap((CUdeviceptr)memory);
    else
        DRIVER(cuMemFree, (CUdeviceptr)memory);
    leave();
}

void memory_copy(enum memory kind, void *to, const void *from, size_t bytes)
{
    if (kind < DEVICE_MEMORY || bytes == 0)
        return (void)memcpy(to, from, bytes);
    enter();
    DRIVER(cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, bytes);
    leave();
}

void memory_fill(enum memory kind, void *memory, int byte, size_t bytes)
{
    if (kind < DEVICE_MEMORY || bytes == 0)
        return (void)memset(memory, byte, bytes);
    enter();
    DRIVER(cuMemsetD8, (CUdeviceptr)memory, byte, bytes);
    leave();
}
