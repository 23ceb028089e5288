//! Execution engines and their events.

use super::*;

pub use ucc_ee_type_t::*;
pub use ucc_event_type_t::*;

/// What an event reports.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_event_type_t {
    /// A collective was put on the engine.
    UCC_EVENT_COLLECTIVE_POST = 1 << 0,
    /// A collective has ended.
    UCC_EVENT_COLLECTIVE_COMPLETE = 1 << 1,
    /// The work that a collective waits for has ended.
    UCC_EVENT_COMPUTE_COMPLETE = 1 << 2,
    /// Events were lost.
    UCC_EVENT_OVERFLOW = 1 << 3,
}

/// The kind of an execution engine.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_ee_type_t {
    /// A CUDA stream.
    UCC_EE_CUDA_STREAM = 0,
    /// A thread.
    UCC_EE_CPU_THREAD = 1,
    /// A ROCm stream.
    UCC_EE_ROCM_STREAM = 2,
    /// None of these.
    UCC_EE_UNKNOWN = 3,
    /// The first kind.
    #[cfg(false)]
    UCC_EE_FIRST = UCC_EE_CUDA_STREAM,
    /// How many known kinds there are.
    #[cfg(false)]
    UCC_EE_LAST = UCC_EE_UNKNOWN,
}

/// The first kind.
/// cbindgen:ignore
pub const UCC_EE_FIRST: ucc_ee_type_t = UCC_EE_CUDA_STREAM;

/// How many known kinds there are.
/// cbindgen:ignore
pub const UCC_EE_LAST: ucc_ee_type_t = UCC_EE_UNKNOWN;

/// An event of an execution engine.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_ev_t {
    /// What it reports.
    pub ev_type: Raw<ucc_event_type_t>,
    /// Data that goes with it.
    pub ev_context: *mut c_void,
    /// The length of that data, in bytes.
    pub ev_context_size: usize,
    /// The collective that it concerns.
    pub req: ucc_coll_req_h,
}

/// How to create an execution engine.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_ee_params_t {
    /// Its kind.
    pub ee_type: Raw<ucc_ee_type_t>,
    /// For a stream, the stream's handle itself.
    pub ee_context: *mut c_void,
    /// The size of that handle, in bytes.
    pub ee_context_size: usize,
}

bits!(ucc_event_type_t);
checked!(ucc_event_type_t, ucc_ee_type_t);
