//! Who is to blame for a wait: the rank that came late, or those that had kept that one waiting.
//!
//! Two ranks were level when they were last in a call together. If one of them has since waited
//! longer than the other because of a third, that much of its lateness is the third's.
//!
//! ```text
//! rank 3   work..........|A|
//! rank 2   work|A: waits...|B|       Rank 2 is late for B, but only by what it lost in A.
//! rank 0   work..|B: waits...|       So rank 0's wait is rank 3's doing.
//! ```

use super::analysis::ProcessId;
use std::collections::VecDeque;

/// The teams whose last meeting a history holds.
const MEETINGS: usize = 32;

/// Sums by key, of which the largest few are kept. Any key with a good part of the whole is among them.
#[derive(Clone)]
pub(super) struct Largest<K>(Vec<(K, u64)>);

impl<K> Default for Largest<K> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<K: Copy + PartialEq> Largest<K> {
    const KEPT: usize = 8;

    pub fn add(&mut self, key: K, amount: u64) {
        if let Some((_, sum)) = self.0.iter_mut().find(|(known, _)| *known == key) {
            *sum = sum.saturating_add(amount);
        } else if self.0.len() < Self::KEPT {
            self.0.extend((amount > 0).then_some((key, amount)));
        } else {
            // As in Misra and Gries's summary, all lose what the smallest has.
            let least = self.0.iter().fold(amount, |least, &(_, sum)| least.min(sum));
            self.0.push((key, amount));
            self.0.iter_mut().for_each(|(_, sum)| *sum -= least);
            self.0.retain(|&(_, sum)| sum > 0);
        }
    }

    fn add_all(&mut self, other: &Self) {
        other.iter().for_each(|(key, amount)| self.add(key, amount));
    }

    fn get(&self, key: K) -> u64 {
        self.iter().find(|(known, _)| *known == key).map_or(0, |(_, sum)| sum)
    }

    pub fn iter(&self) -> impl Iterator<Item = (K, u64)> {
        self.0.iter().copied()
    }

    pub fn first(&self) -> Option<K> {
        self.iter().max_by_key(|&(_, sum)| sum).map(|(key, _)| key)
    }
}

/// Time spent waiting, by who is to blame.
pub(super) type Waits = Largest<ProcessId>;

/// A call that a rank was still in when the last one came.
struct Meeting {
    team: u64,
    /// Calls are numbered in the order of those moments.
    call: u64,
    /// From then until the next meeting.
    waits: Waits,
}

/// A rank's last meeting on each team, oldest first, and its waits between them.
#[derive(Default)]
pub(super) struct History {
    before: Waits,
    meetings: VecDeque<Meeting>,
}

impl History {
    pub fn add(&mut self, waits: &Waits) {
        self.waits_before(self.meetings.len()).add_all(waits);
    }

    pub fn meet(&mut self, team: u64, call: u64) {
        let earlier = self.meetings.iter().rposition(|it| it.team == team);
        if let Some(at) = earlier.or((self.meetings.len() == MEETINGS).then_some(0)) {
            let Meeting { waits, .. } = self.meetings.remove(at).expect("it was just found");
            self.waits_before(at).add_all(&waits);
        }
        self.meetings.push_back(Meeting { team, call, waits: Waits::default() });
    }

    fn waits_before(&mut self, at: usize) -> &mut Waits {
        at.checked_sub(1).map_or(&mut self.before, |previous| &mut self.meetings[previous].waits)
    }

    fn last_meeting_with(&self, other: &Self) -> Option<u64> {
        let mut calls = self.meetings.iter().rev().map(|it| it.call);
        calls.find(|call| other.meetings.binary_search_by_key(call, |it| it.call).is_ok())
    }

    fn waits_since(&self, call: Option<u64>) -> Waits {
        let mut sum = call.map_or_else(|| self.before.clone(), |_| Waits::default());
        let later = self.meetings.iter().rev().take_while(|it| Some(it.call) >= call);
        later.for_each(|meeting| sum.add_all(&meeting.waits));
        sum
    }
}

/// Shares out the time for which one rank waited for another.
pub(super) fn share_out(
    time: u64,
    (waiter, of_waiter): (ProcessId, &History),
    (late, of_late): (ProcessId, &History),
) -> Waits {
    let level = of_waiter.last_meeting_with(of_late);
    let (ours, theirs) = (of_waiter.waits_since(level), of_late.waits_since(level));
    let delays = || {
        let others = theirs.iter().filter(|&(cause, _)| cause != waiter);
        others.map(|(cause, lost)| (cause, u128::from(lost.saturating_sub(ours.get(cause)))))
    };
    let whole = delays().map(|(_, delay)| delay).sum::<u128>().max(time.max(1).into());
    let (mut shares, mut own) = (Waits::default(), time);
    for (cause, delay) in delays() {
        let share = (delay * u128::from(time) / whole) as u64;
        shares.add(cause, share);
        own -= share;
    }
    shares.add(late, own);
    shares
}
