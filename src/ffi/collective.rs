//! The life of a request: init, post, finalize.

#![allow(unused_variables)]

use super::*;

/// Prepares a collective, without waiting or reading its buffers. Ranks match collectives by the
/// order of their inits on a team, or by tag. `coll_args` and its arrays are copied.
///
/// # Safety
/// `team` is live, `request` is writable, and `coll_args` describes buffers that stay valid while
/// the collective runs.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_init(
    coll_args: *mut ucc_coll_args_t,
    request: *mut ucc_coll_req_h,
    team: ucc_team_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Starts a collective, without waiting. Call `ucc_context_progress` until `ucc_collective_test` no
/// longer says `UCC_INPROGRESS`.
///
/// # Safety
/// `request` is live, and its buffers are left alone until it ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_post(request: ucc_coll_req_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// `ucc_collective_init`, then `ucc_collective_post`.
///
/// # Safety
/// As for those two.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_init_and_post(
    coll_args: *mut ucc_coll_args_t,
    request: *mut ucc_coll_req_h,
    team: ucc_team_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Frees a request. One that is in progress is refused.
///
/// # Safety
/// `request` is live, and is not used again once this succeeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_finalize(request: ucc_coll_req_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}
