//! The outcome of a call: the types of `ucc_status.h`.

use super::*;

pub use ucc_status_t::*;

/// The outcome of a call, or the state of a request. Errors are negative.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_status_t {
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
}

checked!(ucc_status_t);
