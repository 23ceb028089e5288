/* The emulated NCCL's counters and injected failures. */
#pragma once

#include <dlfcn.h>

#include "../emulator/emu.h"

/* Zero while nobody has loaded the library. */
static inline long nccl_count(emu_nccl_counter_t counter)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_NOLOAD);
    return library ? ((__typeof__(emu_nccl_count) *)dlsym(library, "emu_nccl_count"))(counter) : 0;
}

static inline long nccl_calls(void)
{
    return nccl_count(EMU_NCCL_COLLECTIVES) + nccl_count(EMU_NCCL_SENDS_AND_RECEIVES);
}

static inline void nccl_inject(emu_nccl_failure_t failure, long nth)
{
    void *library = dlopen("libnccl.so.2", RTLD_NOW);
    ((__typeof__(emu_nccl_fail) *)dlsym(library, "emu_nccl_fail"))(failure, nth);
}
