//! Creating, querying and destroying teams.

#![allow(unused_variables)]

use super::*;

/// Starts to create a team on exactly one context, without waiting. All members call this, and then
/// `ucc_team_create_test`.
///
/// # Safety
/// `contexts` holds `num_contexts` live handles, `team_params` is readable and `new_team` is
/// writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_create_post(
    contexts: *mut ucc_context_h,
    num_contexts: u32,
    team_params: *const ucc_team_params_t,
    new_team: *mut ucc_team_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Advances the creation of a team. Returns `UCC_INPROGRESS` until it is ready or has failed.
///
/// # Safety
/// `team` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_create_test(team: ucc_team_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Destroys a team, without waiting for other ranks. Its outstanding collectives still complete.
///
/// # Safety
/// `team` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_destroy(team: ucc_team_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Fills in the fields that `team_attr->mask` selects.
///
/// # Safety
/// `team` is live and `team_attr` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_get_attr(
    team: ucc_team_h,
    team_attr: *mut ucc_team_attr_t,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Starts to create a team of those ranks of `parent_team` that pass a non-zero `included`. All
/// ranks of the parent call this, and then `ucc_team_create_test`.
///
/// # Safety
/// `parent_team` is live and `new_team` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_create_from_parent(
    my_ep: u64,
    included: u32,
    parent_team: ucc_team_h,
    new_team: *mut ucc_team_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}
