//! All that goes by the clock: timeouts, the search for dead peers, and reports of stalls.

use super::context::{Context, State};
use super::requests::Prepared;
use crate::config::log::log;
use crate::error::{Error, error};
use rustix::time::{ClockId, clock_gettime};
use std::time::{Duration, Instant};

/// How often waiting requests are counted. Those seen twice are looked into.
const TICK: Duration = Duration::from_millis(250);
/// A search for timeouts looks at every request, so the next waits this long for each.
const PAUSE_PER_REQUEST: Duration = Duration::from_micros(4);

/// A clock that is some milliseconds behind, and takes a few nanoseconds to read on any machine.
fn coarse_clock() -> Duration {
    let now = clock_gettime(ClockId::MonotonicCoarse);
    Duration::new(now.tv_sec as u64, now.tv_nsec as u32)
}

/// What is known of a run that is waiting. Few posts read the clock, so it may be late.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub since: Instant,
    reported: bool,
}

pub(super) struct Watchdog {
    /// These two are by the coarse clock. The first is the last progress call, if that left any waiting.
    left_waiting: Option<Duration>,
    next_tick: Duration,
    /// No request times out earlier.
    next_deadline: Option<Instant>,
    stall_after: Option<Duration>,
}

impl Watchdog {
    pub fn new(stall_after: Option<Duration>) -> Self {
        Self { left_waiting: None, next_tick: Duration::ZERO, next_deadline: None, stall_after }
    }

    /// Starts the clock of a run that has a timeout.
    pub fn time(&mut self, record: &mut Prepared) {
        record.wait = Some(Wait { since: Instant::now(), reported: false });
        self.arm(record);
    }

    pub fn arm(&mut self, record: &Prepared) {
        self.next_deadline = self.next_deadline.into_iter().chain(record.deadline()).min();
    }
}

impl Prepared {
    pub fn deadline(&self) -> Option<Instant> {
        self.wait?.since.checked_add(self.timeout?)
    }

    /// The error of a run whose deadline has passed while it waited for `awaited`.
    pub fn timed_out(&self, now: Instant, awaited: &str) -> Option<Error> {
        let timeout = self.timeout.filter(|_| self.deadline().is_some_and(|at| at <= now))?;
        Some(error!(TimedOut, "timed out after {timeout:?}, waiting for {awaited}"))
    }
}

impl State {
    /// Ends every progress call that had requests to wait for, and says whether a run has ended since.
    #[inline(always)]
    pub fn watch(&mut self, any_waits: bool) -> bool {
        if !any_waits {
            self.watchdog.left_waiting = None;
        }
        any_waits && self.look_at_clock()
    }

    #[inline(never)]
    fn look_at_clock(&mut self) -> bool {
        let (coarse, watchdog) = (coarse_clock(), &mut self.watchdog);
        let previous = watchdog.left_waiting.replace(coarse);
        let expired = watchdog.next_deadline.map(|next| (next, Instant::now()));
        let expired = expired.filter(|(next, now)| next <= now).map(|(_, now)| now);
        let ticks = watchdog.next_tick <= coarse;
        expired.inspect(|&now| self.expire(now));
        if ticks {
            self.watchdog.next_tick = coarse + TICK;
            self.tick(Instant::now(), previous.map_or(Duration::ZERO, |it| coarse - it));
        }
        (ticks || expired.is_some())
            && self.domains.iter().any(|(_, it)| it.executor.has_finished())
    }

    fn expire(&mut self, now: Instant) {
        self.domains.iter_mut().for_each(|(_, domain)| domain.executor.catch_up());
        self.advance_offloads();
        self.fail_requests(|record, awaited| record.timed_out(now, awaited));
        let deadlines = self.requests.records().filter_map(|(_, record)| record.deadline());
        let next = deadlines.filter(|&at| at > now).min();
        let earliest = now + PAUSE_PER_REQUEST * self.requests.all.len() as u32;
        self.watchdog.next_deadline = next.map(|next| next.max(earliest));
    }

    /// Requests have been left waiting for the `pause` since the last progress call.
    fn tick(&mut self, now: Instant, pause: Duration) {
        // A rank that polls rarely must not need a third poll.
        let (mut any_slow, mut stalled) = (pause >= TICK, Vec::new());
        for (index, record) in self.requests.records() {
            if self.domains[record.domain].executor.is_running(record.task) {
                let wait = record.wait.get_or_insert(Wait { since: now, reported: false });
                let waited = now - wait.since;
                // Ticks go by the coarse clock, and so may be a little closer.
                any_slow |= waited >= TICK * 4 / 5;
                let overdue = self.watchdog.stall_after.is_some_and(|limit| waited >= limit);
                if overdue && !std::mem::replace(&mut wait.reported, true) {
                    stalled.push((index, record.domain, record.task, waited));
                }
            }
        }
        self.record_waits(now, any_slow);
        if any_slow || self.owes_aborts() {
            let ticks = (pause.as_millis() / TICK.as_millis()).clamp(1, u8::MAX.into()) as u8;
            self.domains.iter_mut().for_each(|(_, domain)| domain.executor.investigate(ticks));
        }
        for (key, domain) in self.domains.iter().filter(|_| !stalled.is_empty()) {
            let waits = domain.executor.describe_waits();
            for &(index, _, task, waited) in stalled.iter().filter(|stall| stall.1 == key) {
                if let Some(awaited) = waits.get(&task) {
                    let (call, advice) = (self.describe(index), "`ucc_info --job` shows why");
                    log!(Warn, "{call} has waited {waited:.1?} for {awaited}; {advice}");
                }
            }
        }
    }

    /// Tells the peers that the requests still running never will end.
    pub fn abandon_requests(&mut self, context: &Context) {
        self.fail_requests(|_, _| Some(error!(NoMessage, "its context was destroyed")));
        // Each ends once its device and the network have let go of its memory.
        while !self.offloads.is_empty() {
            self.domains.iter_mut().for_each(|(_, domain)| _ = domain.executor.progress());
            self.advance_offloads();
            std::thread::yield_now();
        }
        while let Some((index, result)) = self.take_ending() {
            context.profile_end(&self.requests.all[index as usize], &result);
            let record = self.requests.all[index as usize].record.as_mut();
            record.and_then(|it| it.gate.take()).inspect(|gate| gate.open(&result));
            result.unwrap_or_else(|error| self.log_failure(index, &error));
        }
    }

    /// `failure_of` is given each running request, and whom it waits for.
    fn fail_requests(&mut self, failure_of: impl Fn(&Prepared, &str) -> Option<Error>) {
        for (key, domain) in &mut self.domains {
            let waits = domain.executor.describe_waits();
            let runs =
                |record: &Prepared| record.domain == key && domain.executor.is_running(record.task);
            let records = self.requests.records().filter(|(_, record)| runs(record));
            let failed = Vec::from_iter(records.filter_map(|(_, record)| {
                let awaited = waits.get(&record.task).map_or("its own work", String::as_str);
                Some((record.task, failure_of(record, awaited)?))
            }));
            domain.executor.fail_each(failed);
        }
        self.advance_offloads();
    }
}
