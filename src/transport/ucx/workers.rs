//! A rank's workers, which all fill one inbox. There is more than one only after a [repair](super::repair).

use super::endpoint::Endpoint;
use super::inbox::{Inbox, Listener};
use super::worker::Worker;
use crate::error::Result;
use crate::threads::with_signals_blocked;
use std::cell::RefCell;
use std::os::fd::RawFd;
use std::rc::Rc;

struct Entry {
    /// UCX 1.13 aborts if a TCP device gets its first endpoint while there is no descriptor, so over
    /// TCP each worker keeps one to itself.
    loopback: Option<Endpoint>,
    /// UCX's callbacks know its address.
    listener: Box<Listener>,
}

/// Oldest first.
pub(super) struct Workers(Vec<Entry>);

impl Workers {
    /// # Safety
    ///
    /// The inbox is dropped before this, and no progress is made afterwards.
    pub unsafe fn new(
        first: Rc<Worker>,
        loopback: Option<Endpoint>,
        inbox: &Rc<RefCell<Inbox>>,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        let listener = unsafe { Listener::start(first, Rc::as_ptr(inbox)) }?;
        Ok(Self(vec![Entry { loopback, listener }]))
    }

    fn iter(&self) -> impl Iterator<Item = &Worker> {
        self.0.iter().map(|entry| &*entry.listener.worker)
    }

    fn newest(&self) -> &Listener {
        &self.0[self.0.len() - 1].listener
    }

    /// One with a higher number than `than`, which is made if there is none.
    pub fn newer(&mut self, than: &Worker) -> Result<Rc<Worker>> {
        let Listener { worker: newest, inbox } = self.newest();
        if newest.number <= than.number {
            let worker =
                Rc::new(crate::fenv::isolated(|| with_signals_blocked(|| newest.successor()))?);
            // SAFETY: the promise made to `new`.
            let listener = unsafe { Listener::start(worker, *inbox) }?;
            let loopback =
                self.0[0].loopback.as_ref().map(|_| Endpoint::loopback(&listener.worker));
            self.0.push(Entry { loopback, listener });
        }
        Ok(self.newest().worker.clone())
    }

    /// Destroys those that no route uses, but for the newest.
    ///
    /// # Safety
    ///
    /// No request or descriptor of such a one is left.
    pub unsafe fn drop_unused(&mut self) {
        let newest = self.newest().worker.number;
        let is_used = |worker: &Rc<Worker>| Rc::strong_count(worker) > 1 || worker.number == newest;
        self.0.retain(|entry| is_used(&entry.listener.worker));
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
