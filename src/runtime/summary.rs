//! What `UCC_SUMMARY` prints: calls, bytes and time per collective, and what was refused or left.
//!
//! A process keeps one tally. It is printed when the last context that adds to it is destroyed, or
//! else at exit, which many programs reach without destroying theirs.

use crate::config::log::{self, Level};
use crate::threads::{lock_within, try_lock};
use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;

/// The reasons for refusals that are told apart. They may hold a call's numbers, and so never end.
const REASONS: usize = 32;

#[derive(Clone, Copy, Default)]
struct Row {
    calls: u64,
    failed: u64,
    bytes: u128,
    time: Duration,
}

impl Row {
    fn of_call(bytes: usize, time: Duration, failed: bool) -> Self {
        Self { calls: 1, failed: failed.into(), bytes: bytes as u128, time }
    }

    fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.bytes += other.bytes;
        self.time += other.time;
    }
}

#[derive(Default)]
struct Tally {
    /// A forked child inherits the tally, and does not print it.
    process: u32,
    rank: u32,
    contexts: usize,
    rows: BTreeMap<&'static str, Row>,
    refusals: BTreeMap<String, u64>,
    /// What an MPI has served instead, by collective and reason. Only its layer knows.
    left: Option<BTreeMap<(&'static str, &'static str), Row>>,
}

static TALLY: Mutex<Option<Tally>> = Mutex::new(None);

fn tally() -> MutexGuard<'static, Option<Tally>> {
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A context's share in the tally.
pub struct Summary(());

impl Summary {
    pub(super) fn open(rank: u32) -> Self {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the C library runs the handler before it unloads us.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(at_exit) });
        let (process, mut tally) = (std::process::id(), tally());
        tally.take_if(|inherited| inherited.process != process);
        tally.get_or_insert_with(|| Tally { process, rank, ..Tally::default() }).contexts += 1;
        Self(())
    }

    /// The share of a caller that sees all of an MPI program's calls.
    pub fn of_mpi(rank: u32) -> Self {
        let summary = Self::open(rank);
        tally().iter_mut().for_each(|tally| _ = tally.left.get_or_insert_default());
        summary
    }

    /// Counts a call that was served.
    pub fn count(&self, what: &'static str, bytes: usize, time: Duration, failed: bool) {
        if let Some(tally) = tally().as_mut() {
            tally.rows.entry(what).or_default().add(Row::of_call(bytes, time, failed));
        }
    }

    /// Counts a call that the MPI has served.
    pub fn leave(&self, what: &'static str, why: &'static str, time: Duration) {
        if let Some(Tally { left: Some(left), .. }) = tally().as_mut() {
            left.entry((what, why)).or_default().add(Row::of_call(0, time, false));
        }
    }

    #[cold]
    pub(crate) fn refuse(&self, what: &str, why: impl Display) {
        if let Some(Tally { refusals, .. }) = tally().as_mut() {
            let reason = format!("{what}: {why}");
            let told_apart = refusals.len() < REASONS || refusals.contains_key(&reason);
            let reason = if told_apart { reason } else { format!("{what}: for other reasons") };
            *refusals.entry(reason).or_default() += 1;
        }
    }
}

impl Drop for Summary {
    fn drop(&mut self) {
        let is_last = |tally: &mut Tally| {
            tally.contexts -= 1;
            tally.contexts == 0
        };
        tally().take_if(is_last).iter().for_each(Tally::print);
    }
}

extern "C" fn at_exit() {
    if let Some(mut tally) = lock_within(100, || try_lock(&TALLY)) {
        tally.take().iter().for_each(Tally::print);
    }
}

impl Tally {
    fn print(&self) {
        if self.process != std::process::id() {
            return;
        }
        let mut text = format!(
            "ucc-rs summary of rank {}\n  {:<22}{:>12}{:>8}{:>18}{:>14}{:>14}",
            self.rank, "collective", "calls", "failed", "bytes", "total ms", "mean us"
        );
        for (name, &Row { calls, failed, bytes, time }) in &self.rows {
            let total = decimal(time.as_micros(), 3);
            let mean = decimal(time.as_nanos() / 10 / u128::from(calls), 2);
            text +=
                &format!("\n  {name:<22}{calls:>12}{failed:>8}{bytes:>18}{total:>14}{mean:>14}");
        }
        if let Some(left) = &self.left {
            text += &shares(self.rows.values(), left.values());
            for ((what, why), Row { calls, time, .. }) in left {
                let total = decimal(time.as_micros(), 3);
                text += &format!("\n  left to the MPI: {calls} x {what}: {why} ({total} ms)");
            }
        } else if self.rows.is_empty() {
            text += "\n  no collective was run";
        }
        for (reason, times) in &self.refusals {
            text += &format!("\n  refused {times} x {reason}");
        }
        log::write(Level::Info, format_args!("{text}"));
    }
}

/// The line that says how much of an MPI program's collectives was served.
fn shares<'a>(
    served: impl Iterator<Item = &'a Row>,
    left: impl Iterator<Item = &'a Row>,
) -> String {
    let mut all = Row::default();
    served.for_each(|row| all.add(*row));
    let served = all;
    left.for_each(|row| all.add(*row));
    let percent = |part: u128, whole: u128| decimal(1000 * part / whole.max(1), 1);
    match served.calls {
        0 => format!("\n  nothing was served, of {} calls", all.calls),
        calls => format!(
            "\n  served {calls} of {} calls ({}%) and {}% of their time",
            all.calls,
            percent(calls.into(), all.calls.into()),
            percent(served.time.as_nanos(), all.time.as_nanos())
        ),
    }
}

/// Puts a point before the last `places` digits. Floats would raise the caller's exception flags.
fn decimal(digits: u128, places: usize) -> String {
    let one = 10u128.pow(places as u32);
    format!("{}.{:0places$}", digits / one, digits % one)
}
