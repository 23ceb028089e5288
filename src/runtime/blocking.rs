//! Calls whose caller needs no request unless they have to wait.

use super::cache::Fingerprint;
use super::context::{Context, State, WORLD};
use super::domain::Domain;
use super::request::{OK, Request, URGENT_POLLS};
use crate::error::ErrorKind;
use std::ptr::NonNull;

impl Request {
    /// Runs a call on the task of a cached request, if there is one. A call that ends at once, or
    /// within a few microseconds if it `waits`, leaves that request in the cache. Any other gets it.
    ///
    /// # Safety
    ///
    /// As for [`Self::init`]. No request of the context has a timeout or a callback.
    #[inline(always)]
    pub unsafe fn run_cached<const IS_PROFILED: bool>(
        context: &Context,
        (print, bases): (Fingerprint, [*mut u8; 2]),
        arrays_hold: impl FnOnce(&[(u64, i64)]) -> bool,
        waits: bool,
    ) -> Option<Option<NonNull<Self>>> {
        let mut state = context.state.try_lock()?;
        let State { domains, requests, .. } = &mut *state;
        let place = requests.cache.place(print.hash())?;
        let index = (*place)?;
        let entry = &mut requests.all[index as usize];
        let task = entry.record.as_ref()?.task;
        if !entry.label.suits(print, bases, arrays_hold) {
            return None;
        }
        let domain = &mut domains[WORLD];
        // SAFETY: the caller vouches for the buffers, which lie apart and have the same shape.
        unsafe { domain.executor.prepare_again(task, bases[0], bases[1]) };
        if IS_PROFILED {
            domain.executor.reserve(task);
            context.profile_post(domain, entry);
            domain.executor.start_reserved(task);
        } else if domain.executor.start_or_succeed(task) {
            return Some(None);
        }
        let Domain { executor, oversubscribed_here, .. } = domain;
        for _ in 0..if waits && !*oversubscribed_here { URGENT_POLLS } else { 0 } {
            if executor.has_finished() {
                break;
            }
            executor.progress();
        }
        if executor.take_success(index) {
            if IS_PROFILED {
                context.profile_end(entry, &Ok(()));
            }
            if executor.is_busy() {
                context.set_busy(true);
            }
            return Some(None);
        }
        *place = None;
        let request = entry.hand_out();
        entry.handle.mark_in_progress();
        context.publish(state);
        Some(Some(request))
    }

    /// Frees a request whose run has ended, and says how. It never waits for the context's lock.
    #[inline]
    pub fn try_finalize(&self) -> Option<Result<(), ErrorKind>> {
        let status = self.outcome()?;
        let freed = self.finalize_in(&mut *self.context().state.try_lock()?);
        Some(if status == OK {
            freed.map_err(|why| why.kind())
        } else {
            Err(ErrorKind::from_code(status))
        })
    }
}
