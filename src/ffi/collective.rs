//! The life of a request: init, post, finalize.

use super::decode::{Decoder, RawCall, kind_of, options};
use super::*;
use crate::algos::Kind;
use crate::config::log::{Level, log};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::{Request, Team, fail_on_team};
use std::ptr::NonNull;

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
    guard_status("ucc_collective_init", || {
        // SAFETY: the caller vouches for both.
        let (args, team) = unsafe { (non_null(coll_args, "coll_args")?.as_ref(), object(team)?) };
        let out = non_null(request, "request")?;
        // SAFETY: the caller vouches for the arrays and the buffers, and says that `out` is writable.
        unsafe {
            let Some(made) = init_from_cache(args, team) else {
                return init_anew(args, team, out).or_else(|error| refused(args, team, error));
            };
            out.write(made.as_ptr().cast());
        }
        Ok(UCC_OK)
    })
}

/// # Safety
/// As for `ucc_collective_init`.
#[inline(always)]
unsafe fn init_from_cache(args: &ucc_coll_args_t, team: &Team) -> Option<NonNull<Request>> {
    let (member, kind) = (team.membership().ok()?, kind_of(args).ok()?);
    // SAFETY: the caller vouches for the arrays and the buffers.
    unsafe {
        let fingerprint = kind.specialize(
            #[inline(always)]
            |kind| RawCall::new(args, kind, member).fingerprint(),
        )?;
        let arrays_hold = |held: &_| RawCall::new(args, kind, member).arrays_hold(held);
        Request::init_from_cache(
            team.context(),
            &options(args, kind, member).ok()?,
            fingerprint,
            arrays_hold,
        )
    }
}

/// # Safety
/// As for `ucc_collective_init`.
#[inline(never)]
unsafe fn init_anew(
    args: &ucc_coll_args_t,
    team: &Team,
    out: NonNull<ucc_coll_req_h>,
) -> Result<ucc_status_t> {
    let (kind, context) = (kind_of(args)?, team.context());
    let settings = &context.settings;
    let decline = |why: &str| {
        log!(Debug, "{} is left to the caller: {why}", kind.name());
        context.profile.iter().for_each(|profile| profile.refuse(kind.name(), why));
        Ok(UCC_ERR_NOT_SUPPORTED)
    };
    let member = match team.membership() {
        Err(_) if settings.client.is_mpi() => return decline("the team has ranks of other jobs"),
        member => member?,
    };
    // SAFETY: the caller vouches for the arrays and the buffers, and says that `out` is writable.
    unsafe {
        let raw_call = RawCall::new(args, kind, member);
        if let Some(why) = fallback::by_arguments(raw_call, settings, member, context.cpu) {
            return decline(why);
        }
        let (options, tracing) = (options(args, kind, member)?, settings.coll_trace >= Level::Info);
        let decoder = Decoder::new(args, kind, &options, settings, member)?;
        if let Some(why) = fallback::by_length(&decoder, settings, member) {
            return decline(why);
        }
        let may_put = kind == Kind::Alltoallv && settings.one_sided_alltoallv(member.size);
        let segments = if may_put { one_sided::segments(args, context, member)? } else { None };
        let on_device = decoder.locate(&context.gpus)?;
        let made = Request::init(team, &options, |call, key| {
            let staging = decoder.fill(call, key, member, context.cpu, on_device, segments);
            // The next such call is to be traced too, or may be one-sided.
            if tracing || may_put {
                key.clear();
            }
            staging
        })?;
        if settings.traces(member.rank) {
            team.trace(kind, decoder, decoder.is_on_device(), made.as_ref());
        }
        out.write(made.as_ptr().cast());
    }
    Ok(UCC_OK)
}

#[cold]
fn refused(args: &ucc_coll_args_t, team: &Team, error: Error) -> Result<ucc_status_t> {
    let (context, name) = (team.context(), kind_of(args).map_or("unknown", Kind::name));
    if let Some(profile) = &context.profile {
        profile.refuse(name, &error);
    }
    let falls_back = context.settings.client.falls_back();
    if falls_back && fail_on_team(team, name, &error).is_ok() {
        return Ok(error.kind().into());
    }
    if context.settings.abort_on_error && (falls_back || error.kind() == ErrorKind::NoMemory) {
        log!(Error, "ucc_collective_init: {error}");
        context.abort_if_asked(&error);
    }
    Err(error)
}

/// Starts a collective, without waiting. Call `ucc_context_progress` until `ucc_collective_test` no
/// longer says `UCC_INPROGRESS`.
///
/// # Safety
/// `request` is live, and its buffers are left alone until it ends.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_post(request: ucc_coll_req_h) -> ucc_status_t {
    // SAFETY: the caller vouches for the handle.
    guard("ucc_collective_post", || unsafe { object(request) }?.post())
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
    // SAFETY: the caller vouches for all three, and a successful init has written the handle.
    unsafe {
        let status = ucc_collective_init(coll_args, request, team);
        if status != UCC_OK {
            return status;
        }
        let handle = request.read();
        let status = ucc_collective_post(handle);
        if status != UCC_OK {
            ucc_collective_finalize(handle);
        }
        status
    }
}

/// Frees a request. One that is in progress is refused.
///
/// # Safety
/// `request` is live, and is not used again once this succeeds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_finalize(request: ucc_coll_req_h) -> ucc_status_t {
    // SAFETY: the caller vouches for the handle.
    guard("ucc_collective_finalize", || unsafe { object(request) }?.finalize())
}
