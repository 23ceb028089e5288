//! The teams that have had a task, and the last few that have ended: what tells a late abort or
//! message, which may be dropped, from an early one, which must be kept.

use super::task::Tasks;
use super::team::{Sequence, Team, Tombstone};
use crate::engine::p2p::{Origin, P2p};
use crate::engine::transport::Transport;
use crate::engine::wire::CallId;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::rc::Rc;

const TOMBSTONES: usize = 256;
/// Fewer aborts than this, or fewer bytes of messages, are not worth looking through.
const FEW_ABORTS: usize = 32;
const FEW_BYTES: usize = 32 << 10;
/// How many runs a peer may be ahead in a persistent request.
const RUNS_AHEAD: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Teams {
    /// By the keys of the client's team, and of that or its active set.
    live: BTreeMap<(u64, u64), Rc<Team>>,
    /// Newest first.
    ended: VecDeque<Tombstone>,
    /// What was left by the last look through each. The next is due at twice that.
    aborts_kept: usize,
    bytes_kept: usize,
}

impl Teams {
    #[inline(always)]
    pub fn add(&mut self, group: &Rc<Team>) {
        if !group.is_listed.replace(true) {
            self.live.insert((group.whole().key, group.key), group.clone());
        }
    }

    pub fn any(&self) -> Option<&Team> {
        self.live.values().next().map(|team| &**team)
    }

    /// Forgets a team that has been destroyed and has no task left, and drops what has come for it.
    pub fn end<T: Transport>(&mut self, team: u64, p2p: &mut P2p<T>) {
        while let Some((&key, group)) = self.live.range((team, 0)..=(team, u64::MAX)).next() {
            self.ended.truncate(TOMBSTONES - 1);
            self.ended.push_front(group.tombstone());
            self.live.remove(&key);
        }
        let is_orphan = |call| {
            self.ended.iter().any(|it| it.would_have_made(call))
                && !self.live.values().any(|it| it.tombstone().would_have_made(call))
        };
        if p2p.failures.any {
            p2p.failures.forget_team(team);
            p2p.failures.retain_aborts(|_, origin| !self.has_ended(origin.team));
            p2p.failures.losses.retain(|&call, _| !is_orphan(CallId(call)));
        }
        let bytes = p2p.unexpected_bytes();
        self.bytes_kept = self.bytes_kept.min(bytes);
        if bytes > FEW_BYTES.max(2 * self.bytes_kept) {
            p2p.drop_unexpected_of(is_orphan);
            self.bytes_kept = p2p.unexpected_bytes();
        }
    }

    fn has_ended(&self, team: u64) -> bool {
        self.ended.iter().any(|tombstone| tombstone.team == team)
    }

    /// Drops the aborts of calls that this rank is past, if enough have come to pay for that.
    pub fn drop_late_aborts<T: Transport>(&mut self, tasks: &Tasks, p2p: &mut P2p<T>) {
        let aborts = p2p.failures.aborted_calls();
        self.aborts_kept = self.aborts_kept.min(aborts);
        if aborts <= FEW_ABORTS.max(2 * self.aborts_kept).max(tasks.len() / 4) {
            return;
        }
        let (mut current, mut next) = (BTreeSet::new(), BTreeSet::new());
        for (_, task) in tasks.iter() {
            current.extend(task.can_fail().then_some(task.call.0));
            if let Sequence::Ordered { next: CallId(name) } = task.sequence {
                next.insert(name);
            }
        }
        let is_of_task = |CallId(call)| {
            let nearest = next.range(..=call).next_back().or(next.last());
            current.contains(&call) || nearest.is_some_and(|&it| call.wrapping_sub(it) < RUNS_AHEAD)
        };
        let is_ahead = |origin: Origin| match self.live.get(&(origin.team, origin.group)) {
            Some(group) => group.is_behind(origin),
            None => !self.has_ended(origin.team),
        };
        p2p.failures.retain_aborts(|call, origin| is_of_task(call) || is_ahead(origin));
        self.aborts_kept = p2p.failures.aborted_calls();
    }
}
