//! What `UCC_SUMMARY` prints: calls, bytes and time per collective, and what was refused.
//!
//! A process keeps one tally. It is printed when the last context that adds to it is destroyed, or
//! else at exit, which many programs reach without destroying theirs.

use crate::algos::{Kind, Shape};
use crate::config::log::{self, Level};
use crate::threads::{lock_within, try_lock};
use crate::topo::Rank;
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

#[derive(Default)]
struct Tally {
    /// A forked child inherits the tally, and does not print it.
    process: u32,
    rank: u32,
    contexts: usize,
    rows: [Row; Kind::ALL.len()],
    refusals: BTreeMap<String, u64>,
}

static TALLY: Mutex<Option<Tally>> = Mutex::new(None);

fn tally() -> MutexGuard<'static, Option<Tally>> {
    TALLY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A context's share in the tally.
pub(crate) struct Summary(());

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

    /// Counts a run that has ended on rank `me` of `ranks`.
    pub(super) fn count(&self, shape: &Shape, me: Rank, ranks: u32, time: Duration, failed: bool) {
        if let Some(tally) = tally().as_mut() {
            let row = &mut tally.rows[shape.kind as usize];
            row.calls += 1;
            row.failed += u64::from(failed);
            row.bytes += shape.longer_side(me, ranks) as u128;
            row.time += time;
        }
    }

    #[cold]
    pub fn refuse(&self, what: &str, why: impl Display) {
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
            "ucc-rs summary of rank {}\n  {:<16}{:>12}{:>8}{:>18}{:>14}{:>14}",
            self.rank, "collective", "calls", "failed", "bytes", "total ms", "mean us"
        );
        for (kind, &Row { calls, failed, bytes, time }) in Kind::ALL.iter().zip(&self.rows) {
            if calls > 0 {
                let (name, total) = (kind.name(), decimal(time.as_micros(), 3));
                let mean = decimal(time.as_nanos() / 10 / u128::from(calls), 2);
                text += &format!(
                    "\n  {name:<16}{calls:>12}{failed:>8}{bytes:>18}{total:>14}{mean:>14}"
                );
            }
        }
        if self.rows.iter().all(|row| row.calls == 0) {
            text += "\n  no collective was run";
        }
        for (reason, times) in &self.refusals {
            text += &format!("\n  refused {times} x {reason}");
        }
        log::write(Level::Info, format_args!("{text}"));
    }
}

/// Puts a point before the last `places` digits. Floats would raise the caller's exception flags.
fn decimal(digits: u128, places: usize) -> String {
    let one = 10u128.pow(places as u32);
    format!("{}.{:0places$}", digits / one, digits % one)
}
