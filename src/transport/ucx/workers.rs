//! A rank's workers, which all fill one inbox. There is more than one only after a [repair](super::repair).

use super::inbox::{Inbox, Listener};
use super::worker::Worker;
use crate::error::Result;
use crate::threads::with_signals_blocked;
use std::cell::RefCell;
use std::os::fd::RawFd;
use std::rc::Rc;

/// Oldest first.
#[expect(clippy::vec_box, reason = "UCX's callbacks know their addresses")]
pub(super) struct Workers(Vec<Box<Listener>>);

impl Workers {
    /// # Safety
    ///
    /// The inbox is dropped before this, and no progress is made afterwards.
    pub unsafe fn new(first: Rc<Worker>, inbox: &Rc<RefCell<Inbox>>) -> Result<Self> {
        // SAFETY: the caller's promise.
        Ok(Self(vec![unsafe { Listener::start(first, Rc::as_ptr(inbox)) }?]))
    }

    fn iter(&self) -> impl Iterator<Item = &Worker> {
        self.0.iter().map(|listener| &*listener.worker)
    }

    /// One with a higher number than `than`, which is made if there is none.
    pub fn newer(&mut self, than: &Worker) -> Result<Rc<Worker>> {
        let newest = &self.0[self.0.len() - 1];
        if newest.worker.number <= than.number {
            let make = || with_signals_blocked(|| newest.worker.successor());
            let worker = Rc::new(crate::fenv::isolated(make)?);
            // SAFETY: the promise made to `new`.
            self.0.push(unsafe { Listener::start(worker, newest.inbox) }?);
        }
        Ok(self.0[self.0.len() - 1].worker.clone())
    }

    /// Destroys those that no route uses, but for the newest.
    ///
    /// # Safety
    ///
    /// No request or descriptor of such a one is left.
    pub unsafe fn drop_unused(&mut self) {
        let newest = self.0[self.0.len() - 1].worker.number;
        self.0.retain(|it| Rc::strong_count(&it.worker) > 1 || it.worker.number == newest);
    }

    /// Says whether anything happened.
    #[inline]
    pub fn progress(&self) -> bool {
        self.iter().fold(false, |moved, worker| worker.progress() | moved)
    }

    /// The descriptors that the next event makes readable, unless one has come already.
    pub fn arm(&self) -> Option<Vec<RawFd>> {
        self.iter().map(Worker::arm).collect()
    }
}
