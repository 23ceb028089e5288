/* The kinds of memory that buffers are made of. UCC_TEST_MEMORY names one: host (the default), pinned,
 * device, managed, pooled, vmm, or mixed for all of them by turns.
 *
 * The driver is opened when the first buffer needs it, so the same program runs on the emulator and
 * on a GPU; without one it is skipped. No thread is ever left with a current context. */
#pragma once

#include <stddef.h>
#include <ucc/api/ucc.h>

/* POOLED_MEMORY is the stream-ordered allocator's, and VMM_MEMORY is cuMemCreate's, as in PyTorch's
 * expandable segments. IPC covers neither. */
enum memory { HOST_MEMORY, PINNED_MEMORY, DEVICE_MEMORY, MANAGED_MEMORY, POOLED_MEMORY, VMM_MEMORY, MEMORIES };

/* The kind for the next buffer. memory_choose overrides the environment, with a kind for every
 * other buffer: so for a call's src and dst. */
enum memory memory_next(void);
void memory_choose(enum memory first, enum memory second);
/* What to tell the library. */
ucc_memory_type_t memory_type(enum memory kind);

/* Host memory comes zeroed. All of these have ended when they return. */
void *memory_allocate(enum memory kind, size_t bytes);
void memory_free(enum memory kind, void *memory);
/* Between host memory and that kind, either way. */
void memory_copy(enum memory kind, void *to, const void *from, size_t bytes);
void memory_fill(enum memory kind, void *memory, int byte, size_t bytes);

/* A symbol of the driver, or NULL. This loads it, but does not initialise it. */
void *driver_symbol(const char *name);
/* Destroys the CUDA context, with all that is in it. The next buffer makes another. */
void memory_reset(void);
