//! A context's table of requests. An entry outlives its request, so a stale handle leads to one.

use super::cache::{CacheKey, RequestCache};
use super::context::{Context, State};
use super::device::{Gate, Ways};
use super::request::{Callback, INITIALIZED, Request, Staging};
use super::watchdog::Wait;
use crate::config::log::{self, Level};
use crate::engine::{TaskId, Team};
use crate::error::{Error, Result, ensure, error};
use crate::memory;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

pub(super) struct Prepared {
    pub domain: usize,
    pub task: TaskId,
    pub team_label: u64,
    pub persistent: bool,
    pub urgent: bool,
    pub timeout: Option<Duration>,
    pub wait: Option<Wait>,
    pub callback: Option<Callback>,
    pub staging: Option<Arc<dyn Staging>>,
    pub ways: Option<Ways>,
    /// Whether it is long and crosses the network, so that the progress thread may run it.
    pub overlaps: bool,
    /// Whether it has staging or ways, overlaps, or is observed.
    pub is_special: bool,
    /// Where a stream waits for this run.
    pub gate: Option<Arc<Gate>>,
    /// Why the last run that failed did so.
    pub failure: Option<Error>,
}

pub(super) struct Entry {
    /// `Arc` keeps it in place.
    pub handle: Arc<Request>,
    /// Absent if the entry is free.
    pub record: Option<Prepared>,
    /// Whether the client holds the handle. A cached request has a record, and is not held.
    pub held: bool,
    pub label: CacheKey,
}

#[derive(Default)]
pub(super) struct Requests {
    pub all: Vec<Entry>,
    pub free: Vec<u32>,
    pub cache: RequestCache,
    /// The callbacks that are running.
    pub callbacks: u32,
}

impl Requests {
    pub fn in_callback(&self) -> bool {
        self.callbacks > 0
    }

    pub fn records(&mut self) -> impl Iterator<Item = (u32, &mut Prepared)> {
        (0..).zip(&mut self.all).filter_map(|(index, entry)| Some((index, entry.record.as_mut()?)))
    }

    #[inline(always)]
    pub fn record(&mut self, index: u32) -> Result<&mut Prepared> {
        match &mut self.all[index as usize] {
            Entry { held: true, record: Some(record), .. } => Ok(record),
            _ => Err(error!(InvalidParam, "the request was finalized already")),
        }
    }

    /// Refuses one more request if there is no memory for it.
    #[inline(always)]
    pub fn admit(&mut self) -> Result<()> {
        /// What a request may add to a table of the engine's, as that doubles.
        const IN_TABLES: usize = 256;
        memory::admit(self.all.len() * IN_TABLES)?;
        // The second is for a request that stands in for a refused one.
        let has_room = memory::try_reserve(&mut self.all, 2usize.saturating_sub(self.free.len()));
        ensure!(has_room, NoMemory, "no memory for more than {} requests", self.all.len());
        Ok(())
    }

    /// The index of a free entry, which stays free.
    pub fn vacancy(&mut self, context: &Context) -> u32 {
        if self.free.is_empty() {
            let (index, status) = (self.all.len() as u32, AtomicI32::new(INITIALIZED));
            #[expect(clippy::arc_with_non_send_sync, reason = "only used under the client's rules")]
            let handle = Arc::new(Request { status, index, context: context.into() });
            self.all.push(Entry { handle, record: None, held: false, label: CacheKey::default() });
            self.free.push(index);
        }
        self.free[self.free.len() - 1]
    }
}

impl Entry {
    #[inline(always)]
    pub fn hand_out(&mut self) -> NonNull<Request> {
        self.held = true;
        // Relaxed: the client has yet to be given the handle.
        self.handle.status.store(INITIALIZED, Relaxed);
        NonNull::from(&*self.handle)
    }
}

impl State {
    pub fn free_request(&mut self, index: u32) {
        if let Some(Prepared { domain, task, .. }) = self.requests.all[index as usize].record.take()
        {
            self.requests.free.push(index);
            self.domains[domain].executor.release(task);
            self.release_domain(domain);
        }
    }

    /// Frees the cached requests of a team that is being destroyed, and has no other one cached.
    pub fn uncache(&mut self, domain: usize, team: &Team) {
        for index in (0..self.requests.all.len()).take_while(|_| team.has_tasks()) {
            let Requests { all, cache, .. } = &mut self.requests;
            let Entry { record: Some(record), held, label, .. } = &mut all[index] else { continue };
            let executor = &self.domains[domain].executor;
            if record.domain == domain && executor.team_of(record.task).whole().key == team.key {
                let hash = label.hash().filter(|_| !*held);
                label.clear();
                if let Some(cached) = hash.and_then(|hash| cache.place(hash)?.take()) {
                    self.free_request(cached);
                }
            }
        }
    }

    /// A request's call, rank and team, for a log.
    pub fn describe(&self, index: u32) -> String {
        let Some(record) = &self.requests.all[index as usize].record else { return String::new() };
        self.domains[record.domain].executor.describe(record.task, record.team_label)
    }

    #[cold]
    pub fn trace(&self, event: &str, index: u32) {
        let request = Arc::as_ptr(&self.requests.all[index as usize].handle);
        log::write(
            Level::Debug,
            format_args!("{event}: req {request:p}, {}", self.describe(index)),
        );
    }
}
