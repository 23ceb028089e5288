#include "memory.h"

#include <dlfcn.h>

#include "../../emulator/cuda_api.h"

#define TEXT(name) #name
/* Calls the driver by the versioned name that its header gives the call. */
#define DRIVER(name, ...) \
    CHECK(((__typeof__(name) *)dlsym(driver(), TEXT(name)))(__VA_ARGS__) == CUDA_SUCCESS)

/* Loads it at the first use, and so after MPI_Init. */
static void *driver(void)
{
    static void *library;
    if (!library) {
        CUcontext context;
        library = dlopen("libcuda.so.1", RTLD_NOW);
        CHECK_THAT(library, "%s", dlerror());
        DRIVER(cuInit, 0);
        DRIVER(cuDevicePrimaryCtxRetain, &context, 0);
        DRIVER(cuCtxPushCurrent, context);
    }
    return library;
}

char *memory_allocate(enum memory kind, size_t bytes)
{
    union { CUdeviceptr device; char *host; } at;
    if (kind == DEVICE)
        DRIVER(cuMemAlloc, &at.device, bytes);
    else if (kind == FROM_MPI)
        MPI_Alloc_mem(bytes, MPI_INFO_NULL, &at.host);
    else
        at.host = allocate(1, bytes);
    return at.host;
}

void memory_free(enum memory kind, char *memory)
{
    if (kind == DEVICE)
        DRIVER(cuMemFree, (CUdeviceptr)memory);
    else if (kind == FROM_MPI)
        MPI_Free_mem(memory);
    else
        free(memory);
}

void memory_copy(enum memory kind, char *to, const char *from, size_t bytes)
{
    if (kind != DEVICE)
        return (void)memcpy(to, from, bytes);
    DRIVER(cuMemcpy, (CUdeviceptr)to, (CUdeviceptr)from, bytes);
    DRIVER(cuStreamSynchronize, NULL);
}
