// SPDX-License-Identifier: BSD-3-Clause
// Generated from src/ffi/ of ucc-rs by scripts/headers. Do not edit.

#ifndef UCC_STATUS_H_
#define UCC_STATUS_H_

#ifdef __cplusplus
#define BEGIN_C_DECLS extern "C" {
#define END_C_DECLS }
#else
#define BEGIN_C_DECLS
#define END_C_DECLS
#endif

BEGIN_C_DECLS

/// The outcome of a call, or the state of a request. Errors are negative.
typedef enum {
    /// Done.
    UCC_OK = 0,
    /// Started and not yet done.
    UCC_INPROGRESS = 1,
    /// Initialised and not yet posted.
    UCC_OPERATION_INITIALIZED = 2,
    /// The call is well formed, but the library cannot serve it.
    UCC_ERR_NOT_SUPPORTED = -1,
    /// The call names a feature that does not exist.
    UCC_ERR_NOT_IMPLEMENTED = -2,
    /// An argument is wrong, or ranks disagree about a call.
    UCC_ERR_INVALID_PARAM = -3,
    /// An allocation failed.
    UCC_ERR_NO_MEMORY = -4,
    /// A system resource or a transport is unavailable.
    UCC_ERR_NO_RESOURCE = -5,
    /// A failure with no code of its own.
    UCC_ERR_NO_MESSAGE = -6,
    /// The thing asked for is absent.
    UCC_ERR_NOT_FOUND = -7,
    /// A request outlived its timeout.
    UCC_ERR_TIMED_OUT = -8,
    /// A peer or a link failed.
    UCC_ERR_IO_ERROR = -9,
    /// Below every error code.
    UCC_ERR_LAST = -100,
} ucc_status_t;

/// Describes a status. The text for an unknown one lasts until this thread's next call.
const char *ucc_status_string(ucc_status_t status);

END_C_DECLS

#endif
