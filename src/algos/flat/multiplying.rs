//! Recursive multiplying: recursive doubling with up to k parts at each level, for any p.
//!
//! The group is cut into parts as evenly as can be, and so is each part. Once all members of a part
//! have its sum, each gets the sums of the other parts from its counterparts in them.

use super::{Group, Position, Run, Script, TeamSize, Vector};
use alloc::vec::Vec;

/// A run of positions, cut into parts.
#[derive(Clone, Copy)]
struct Level {
    run: Run,
    parts: u32,
    /// This rank's part, and its place in that.
    own: u32,
    index: u32,
}

/// The fewest parts for each of `levels` levels that leave single positions.
fn parts(len: u32, levels: u32) -> u32 {
    (1..len).find(|parts| parts.saturating_pow(levels) >= len).unwrap_or(len)
}

impl Level {
    /// Those of this rank, the innermost first.
    fn all(group: Group) -> Vec<Self> {
        let (me, mut run, mut all) = (group.me(), group.all(), Vec::new());
        let levels = (group.len() - 1).ilog(group.radix()) + 1;
        while run.len > 1 {
            let parts = parts(run.len, levels - all.len() as u32);
            let level = Self { run, parts, own: 0, index: 0 };
            let own = (1..parts).filter(|&number| level.part(number).first <= me).count() as u32;
            run = level.part(own);
            all.insert(0, Self { own, index: me.0 - run.first.0, ..level });
        }
        all
    }

    fn part(self, number: u32) -> Run {
        let (each, longer) = (self.run.len / self.parts, self.run.len % self.parts);
        let first = Position(self.run.first.0 + number * each + number.min(longer));
        Run { first, len: each + u32::from(number < longer) }
    }

    /// Whom this rank hears from in each part, which in its own is itself. The last member of a longer
    /// part has no counterpart in a shorter one, whose members take turns for that.
    fn sources(self) -> impl Iterator<Item = Position> {
        (0..self.parts).map(move |number| self.part(number)).map(move |Run { first, len }| {
            Position(first.0 + if self.index < len { self.index } else { self.own % len })
        })
    }

    /// The ranks of the other parts that hear from this one.
    fn readers(self) -> impl Iterator<Item = Position> {
        let ours = self.part(self.own).len;
        (1..self.parts).map(move |steps| (self.own + steps) % self.parts).flat_map(move |number| {
            let Run { first, len } = self.part(number);
            let indices =
                [self.index].into_iter().chain((number % ours == self.index).then_some(ours));
            indices.filter(move |&index| index < len).map(move |index| Position(first.0 + index))
        })
    }
}

/// The levels, and about the messages that the busiest position sends in them.
pub(crate) fn measure(team: TeamSize) -> (u32, u32) {
    let levels = (team.size - 1).ilog(team.radix) + 1;
    let (mut len, mut sent) = (team.size, 0);
    for level in (1..=levels).rev() {
        let parts = parts(len, level);
        sent += parts - 1 + (len % parts).div_ceil(len / parts);
        len = len.div_ceil(parts);
    }
    (levels, sent)
}

pub(crate) fn barrier(s: &mut Script) {
    let me = s.group().me();
    for level in Level::all(s.group()) {
        s.round();
        for reader in level.readers() {
            s.signal(reader);
        }
        for source in level.sources().filter(|&source| source != me) {
            s.wait(source);
        }
    }
}

pub(crate) fn allreduce(s: &mut Script, Vector { input, output, .. }: Vector) {
    let levels = Level::all(s.group());
    // A sum cannot replace the one that is being sent, so two places take turns.
    let spare = s.scratch(if levels.len() > 1 || input == output { input.len } else { 0 });
    let mut sum = input;
    for (level, later) in levels.iter().zip((0..levels.len()).rev()) {
        let is_spare = sum == output || (sum != spare && later % 2 == 1);
        let into = if is_spare { spare } else { output };
        s.round();
        for reader in level.readers() {
            s.send(reader, sum);
        }
        s.reduce_in_order(sum, level.sources(), into);
        sum = into;
    }
    s.round().copy(sum, output);
}
