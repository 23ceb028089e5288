// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

// Extensions that only ucc-rs has.

#ifndef UCCX_H_
#define UCCX_H_

#include <ucc/api/ucc.h>

BEGIN_C_DECLS

/// Allocates `size` bytes of zeros, on a page boundary, that the node's other ranks can map.
/// Collectives notice such buffers by themselves, on any subset of ranks, and read long messages
/// straight from them. It needs no library or context. A forked child does not inherit the memory.
///
/// The caller ensures that:
/// `memory` is writable.
ucc_status_t uccx_mem_alloc(size_t size, void **memory);

/// Frees a result of `uccx_mem_alloc`. Does nothing to NULL.
///
/// The caller ensures that:
/// No collective is running on the memory, and it is not used again.
ucc_status_t uccx_mem_free(void *memory);

/// Fills `oob` with an allgather over all ranks of the job that `ucc_run` started. A process that
/// was started in another way is a job of one rank.
///
/// The OOB serves any number of contexts and teams, and lasts as long as the process. It runs one
/// allgather at a time, of any length, and never blocks. If a rank has exited without taking part,
/// or ranks give different lengths, `req_test` returns `UCC_ERR_IO_ERROR`.
///
/// Returns `UCC_ERR_NO_RESOURCE` if the descriptor inherited from `ucc_run` has been closed.
///
/// The caller ensures that:
/// `oob` is writable.
ucc_status_t uccx_run_oob(ucc_oob_coll_t *oob);

END_C_DECLS

#endif
