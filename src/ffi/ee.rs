//! Execution engines, their events, and the triggered post.

use super::*;
use crate::cuda::ClientStream;
use crate::error::{ErrorKind, Result, ensure, error};
use crate::runtime::Ee;
use crate::threads::lock;
use std::cell::Cell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

/// What a `ucc_ee_h` is.
pub(super) struct Engine {
    ee: Ee,
    events: Mutex<Events>,
    arrival: Condvar,
    /// Whether another thread may post while one waits.
    threaded: bool,
}

#[derive(Default)]
struct Events {
    queued: VecDeque<ucc_ev_t>,
    /// Those that the client points to, until it acknowledges them. Unlike a `Box`, an `Rc` may be
    /// moved meanwhile.
    unacknowledged: Vec<Rc<Cell<ucc_ev_t>>>,
}

/// Creates an execution engine: a CUDA stream or a thread. The first for a GPU loads all kernels,
/// and may wait for the device.
///
/// # Safety
/// `team` is live, `params` is readable and `ee` is writable. A stream is live at each triggered
/// post.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_ee_create(
    team: ucc_team_h,
    params: *const ucc_ee_params_t,
    ee: *mut ucc_ee_h,
) -> ucc_status_t {
    guard("ucc_ee_create", || {
        // SAFETY: the caller vouches for both.
        let (context, params) =
            unsafe { (object(team)?.context(), non_null(params, "params")?.as_ref()) };
        let out = non_null(ee, "ee")?;
        crate::memory::admit(0)?;
        let ee = match params.ee_type.get() {
            Some(UCC_EE_CUDA_STREAM) => {
                // SAFETY: the caller vouches for the stream.
                Ee::Stream(Arc::new(unsafe {
                    ClientStream::new(&context.gpus, params.ee_context)
                }?))
            }
            Some(UCC_EE_CPU_THREAD) => Ee::on_thread(),
            Some(other) => return Err(error!(NotSupported, "{other:?} is not served")),
            None => return Err(error!(InvalidParam, "ee_type is outside its enum")),
        };
        let (events, arrival) = Default::default();
        let engine = Box::new(Engine { ee, events, arrival, threaded: context.threaded });
        // SAFETY: the caller says that `ee` is writable.
        unsafe { out.write(Box::into_raw(engine).cast()) };
        Ok(())
    })
}

/// Destroys an execution engine and its events, before or after its team. Collectives on a stream
/// go on; those that still wait for `ucc_ee_set_event` fail.
///
/// # Safety
/// `ee` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_ee_destroy(ee: ucc_ee_h) -> ucc_status_t {
    // SAFETY: a live handle is a box from `ucc_ee_create`, and is not used again.
    guard("ucc_ee_destroy", || unsafe { free(ee.cast::<Engine>(), "the engine") })
}

/// Lends the oldest event of an engine, or returns `UCC_ERR_NOT_FOUND`. There is one
/// `UCC_EVENT_COLLECTIVE_POST` for each triggered post, and no other.
///
/// # Safety
/// `ee` is live and `ev` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_ee_get_event(ee: ucc_ee_h, ev: *mut *mut ucc_ev_t) -> ucc_status_t {
    guard_status("ucc_ee_get_event", || {
        // SAFETY: the caller vouches for the handle.
        let (mut events, out) = (lock(&unsafe { object(ee) }?.events), non_null(ev, "ev")?);
        let Some(event) = events.queued.pop_front() else { return Ok(UCC_ERR_NOT_FOUND) };
        let event = Rc::new(Cell::new(event));
        // SAFETY: the caller says that `ev` is writable.
        unsafe { out.write(Cell::as_ptr(&event)) };
        events.unacknowledged.push(event);
        Ok(UCC_OK)
    })
}

/// Gives back an event from `ucc_ee_get_event`.
///
/// # Safety
/// `ee` is live, and `ev` is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_ee_ack_event(ee: ucc_ee_h, ev: *mut ucc_ev_t) -> ucc_status_t {
    guard("ucc_ee_ack_event", || {
        // SAFETY: the caller vouches for the handle.
        let events = &mut lock(&unsafe { object(ee) }?.events).unacknowledged;
        let at = events.iter().position(|event| Cell::as_ptr(event) == ev);
        let at = at.ok_or_else(|| error!(InvalidParam, "the engine has not lent this event"))?;
        events.swap_remove(at);
        Ok(())
    })
}

/// Tells a thread's engine, by a `UCC_EVENT_COMPUTE_COMPLETE`, that the input of its next collective
/// is ready. The event may come before or after the triggered post.
///
/// # Safety
/// `ee` is live and `ev` is readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_ee_set_event(ee: ucc_ee_h, ev: *mut ucc_ev_t) -> ucc_status_t {
    // SAFETY: the caller vouches for both.
    guard("ucc_ee_set_event", || unsafe { trigger(ev).and_then(|_| object(ee))?.ee.signal() })
}

/// Waits for the oldest event of an engine, and moves it to `ev`. Without `UCC_THREAD_MULTIPLE` none
/// can come meanwhile, so an empty queue gives `UCC_ERR_NOT_FOUND`.
///
/// # Safety
/// `ee` is live and `ev` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_ee_wait(ee: ucc_ee_h, ev: *mut ucc_ev_t) -> ucc_status_t {
    guard_status("ucc_ee_wait", || {
        // SAFETY: the caller vouches for the handle.
        let (engine, out) = (unsafe { object(ee) }?, non_null(ev, "ev")?);
        let must_wait = |events: &mut Events| engine.threaded && events.queued.is_empty();
        let events = engine.arrival.wait_while(lock(&engine.events), must_wait);
        let event = events.unwrap_or_else(PoisonError::into_inner).queued.pop_front();
        let Some(event) = event else { return Ok(UCC_ERR_NOT_FOUND) };
        // SAFETY: the caller says that `ev` is writable.
        unsafe { out.write(event) };
        Ok(UCC_OK)
    })
}

/// Posts `ee_event->req` behind the work that is already on an engine, and queues its
/// `UCC_EVENT_COLLECTIVE_POST`. Its timeout counts from here. Later work on a stream sees the result;
/// if the collective fails, that work never runs, and the stream's CUDA context gets an error.
///
/// On CUDA memory, all ranks must use this call, in one order, and a team's first waits for them.
///
/// # Safety
/// `ee` and the request are live, and `ee_event` is readable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_collective_triggered_post(
    ee: ucc_ee_h,
    ee_event: *mut ucc_ev_t,
) -> ucc_status_t {
    guard_status("ucc_collective_triggered_post", || {
        // SAFETY: the caller vouches for all three.
        let (engine, req) = unsafe { (object(ee)?, trigger(ee_event)?.req) };
        // SAFETY: as above.
        let request = unsafe { object(req) }?;
        if !request.post_on(&engine.ee)? {
            return Ok(ErrorKind::from_code(request.outcome().unwrap_or_default()).into());
        }
        let ev_type = UCC_EVENT_COLLECTIVE_POST.into();
        lock(&engine.events).queued.push_back(ucc_ev_t { ev_type, req, ..Default::default() });
        engine.arrival.notify_one();
        Ok(UCC_OK)
    })
}

/// # Safety
/// `event` is NULL or readable.
unsafe fn trigger<'a>(event: *mut ucc_ev_t) -> Result<&'a ucc_ev_t> {
    // SAFETY: as the caller says.
    let event = unsafe { non_null(event, "the event")?.as_ref() };
    let kind = event.ev_type;
    ensure!(kind == UCC_EVENT_COMPUTE_COMPLETE, NotImplemented, "{kind:?} triggers nothing");
    Ok(event)
}
