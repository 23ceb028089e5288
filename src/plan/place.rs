//! Arranges a team's ranks into pipelines, so that the fewest stage boundaries cross hosts.
//!
//! Hosts are put in a line, and the line is cut into pipelines. A boundary between two hosts then
//! crosses unless the ranks before it make whole pipelines. No other arrangement does better than
//! the best line: if pipelines tie k hosts together, they cross at least k - 1 times, and those
//! hosts' ranks make whole pipelines. So the task is to form the most groups of hosts whose ranks
//! are a multiple of the stages. That is NP-hard, but real teams have few sizes of host.

use super::memory::{collect, filled, with_room};
use crate::error::{Result, ensure};
use alloc::vec::Vec;

/// The most states that the exact search visits: 4 MiB, and enough for any 20 hosts.
const MAX_STATES: usize = 1 << 20;

/// A rank of the team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Seat {
    pub host: u32,
    /// Its rank in the context.
    pub endpoint: u32,
}

pub(crate) struct Placement {
    /// The pipelines, end to end.
    line: Vec<Seat>,
    stages: usize,
}

impl Placement {
    /// The ranks of a host stay in the order of `seats`, and so do hosts of equal size.
    pub fn new(seats: &[Seat], stages: u64) -> Result<Self> {
        let ranks = seats.len() as u64;
        ensure!(stages > 0, InvalidParam, "n_stages is 0");
        ensure!(
            ranks.is_multiple_of(stages),
            InvalidParam,
            "a team of {ranks} makes no whole pipelines of {stages} stages"
        );
        let stages = stages as usize;

        let mut by_host = collect(seats.iter().enumerate().map(|(at, seat)| (seat.host, at)))?;
        by_host.sort_unstable();
        let mut hosts = collect(by_host.chunk_by(|a, b| a.0 == b.0))?;
        hosts.sort_unstable_by_key(|host| host[0].1);

        let order = order_hosts(&collect(hosts.iter().map(|host| host.len() % stages))?, stages)?;
        let mut line = with_room(seats.len())?;
        line.extend(order.iter().flat_map(|&host| hosts[host]).map(|&(_, at)| seats[at]));
        Ok(Self { line, stages })
    }

    /// The stage and the pipeline of one of the seats.
    pub fn find(&self, seat: Seat) -> (usize, usize) {
        let at = self.line.iter().position(|&it| it == seat).expect("every seat is placed");
        (at % self.stages, at / self.stages)
    }

    /// The endpoint of each stage of a pipeline.
    pub fn pipeline(&self, replica: usize) -> impl Iterator<Item = u64> {
        self.line[replica * self.stages..][..self.stages].iter().map(|seat| seat.endpoint.into())
    }

    /// The endpoint of a stage in each pipeline.
    pub fn data_parallel(&self, stage: usize) -> impl Iterator<Item = u64> {
        self.line[stage..].iter().step_by(self.stages).map(|seat| seat.endpoint.into())
    }

    pub fn crossings(&self) -> usize {
        let boundaries = self.line.chunks(self.stages).flat_map(|pipeline| pipeline.windows(2));
        boundaries.filter(|pair| pair[0].host != pair[1].host).count()
    }
}

/// The hosts that have the same number of surplus ranks beyond whole pipelines.
#[derive(Clone, Copy)]
struct Kind<'a> {
    surplus: usize,
    hosts: &'a [usize],
}

impl Kind<'_> {
    fn take(&mut self) -> usize {
        *self.hosts.split_off_first().expect("a host is left")
    }
}

/// The line of hosts, from the surplus ranks of each.
fn order_hosts(surpluses: &[usize], stages: usize) -> Result<Vec<usize>> {
    let mut sorted = collect(0..surpluses.len())?;
    sorted.sort_unstable_by_key(|&host| (surpluses[host], host));
    let kinds = sorted.chunk_by(|&a, &b| surpluses[a] == surpluses[b]);
    let mut kinds = collect(kinds.map(|hosts| Kind { surplus: surpluses[hosts[0]], hosts }))?;
    let mut line = with_room(surpluses.len())?;

    // Groups of one and of two are always part of some best line. If two hosts that complete each
    // other were in two groups, the rest of those would be a group as well.
    for one in 0..kinds.len() {
        let lacking = (stages - kinds[one].surplus) % stages;
        let Ok(other) = kinds.binary_search_by_key(&lacking, |kind| kind.surplus) else { continue };
        if lacking == 0 {
            line.extend(core::mem::take(&mut kinds[one].hosts));
        }
        let (ones, others) = (kinds[one].hosts.len(), kinds[other].hosts.len());
        for _ in 0..if one == other { ones / 2 } else { ones.min(others) } {
            line.extend([kinds[one].take(), kinds[other].take()]);
        }
    }
    kinds.retain(|kind| !kind.hosts.is_empty());

    let states = kinds.iter().fold(1, |states, kind| (kind.hosts.len() + 1).saturating_mul(states));
    if states <= MAX_STATES {
        search(&mut kinds, states, stages, &mut line)?;
    } else {
        // The m hosts left cross fewer than m times. In groups of three or more, no line of them
        // crosses fewer than 2m/3 times.
        line.extend(kinds.iter().flat_map(|kind| kind.hosts));
    }
    Ok(line)
}

/// Appends the hosts in the order that makes the most groups.
///
/// A state tells how many hosts of each kind are left, as the digits of a number.
fn search(
    kinds: &mut [Kind<'_>],
    states: usize,
    stages: usize,
    line: &mut Vec<usize>,
) -> Result<()> {
    // Each kind's digit: its unit, its base, and the surplus ranks of one such host.
    let digits = collect(kinds.iter().scan(1, |unit, kind| {
        let base = kind.hosts.len() + 1;
        Some((core::mem::replace(unit, *unit * base), base, kind.surplus))
    }))?;
    // For each kind with hosts left: the kind, the state with one fewer, and their surplus ranks.
    let moves = |state: usize| {
        digits.iter().enumerate().filter_map(move |(kind, &(unit, base, surplus))| {
            let left = state / unit % base;
            (left > 0).then(|| (kind, state - unit, left * surplus))
        })
    };

    let mut groups = filled(states, 0u32)?;
    for state in 1..states {
        let (most, surplus) = moves(state).fold((0, 0), |(most, sum), (_, next, surplus)| {
            (groups[next].max(most), sum + surplus)
        });
        groups[state] = most + u32::from(surplus.is_multiple_of(stages));
    }
    let mut state = states - 1;
    while let Some((kind, next, _)) = moves(state).max_by_key(|&(_, next, _)| groups[next]) {
        line.push(kinds[kind].take());
        state = next;
    }
    Ok(())
}
