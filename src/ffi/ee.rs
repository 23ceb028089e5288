//! Execution engines. None can be created, so every call is refused.

#![expect(unused_variables, reason = "the names of the arguments go into the header")]

use super::abi::*;
use super::guard::guard;
use crate::error::error;

fn refuse(name: &'static str) -> ucc_status_t {
    guard(name, || {
        Err(error!(NotSupported, "there are no execution engines: use ucc_collective_post"))
    })
}

/// Creates an execution engine for a team.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_ee_create(
    team: ucc_team_h,
    params: *const ucc_ee_params_t,
    ee: *mut ucc_ee_h,
) -> ucc_status_t {
    refuse("ucc_ee_create")
}

/// Destroys an execution engine.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_ee_destroy(ee: ucc_ee_h) -> ucc_status_t {
    refuse("ucc_ee_destroy")
}

/// Takes the oldest event from an engine.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_ee_get_event(ee: ucc_ee_h, ev: *mut *mut ucc_ev_t) -> ucc_status_t {
    refuse("ucc_ee_get_event")
}

/// Gives back an event from `ucc_ee_get_event`.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_ee_ack_event(ee: ucc_ee_h, ev: *mut ucc_ev_t) -> ucc_status_t {
    refuse("ucc_ee_ack_event")
}

/// Sends an event to an engine.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_ee_set_event(ee: ucc_ee_h, ev: *mut ucc_ev_t) -> ucc_status_t {
    refuse("ucc_ee_set_event")
}

/// Waits for an event of an engine.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_ee_wait(ee: ucc_ee_h, ev: *mut ucc_ev_t) -> ucc_status_t {
    refuse("ucc_ee_wait")
}

/// Posts `ee_event->req` behind the work that is already on an engine.
///
/// Returns `UCC_ERR_NOT_SUPPORTED`.
#[unsafe(no_mangle)]
pub extern "C" fn ucc_collective_triggered_post(
    ee: ucc_ee_h,
    ee_event: *mut ucc_ev_t,
) -> ucc_status_t {
    refuse("ucc_collective_triggered_post")
}
