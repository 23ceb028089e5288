//! Scans: each position gets the reduction of the vectors before it, with or without its own.
//!
//! Earlier positions are always on the left of the operator. An exclusive scan leaves the first
//! position's output alone.

use super::{Blocks, Cost, Fixed, Operand, Position, Script, Span, TeamSize, Vector, direct, ring};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Prefix {
    Inclusive,
    Exclusive,
}

impl Prefix {
    /// The first position that gets a result, and how far each prefix ends before its receiver.
    pub fn lag(self) -> u32 {
        u32::from(self == Self::Exclusive)
    }
}

/// α + pμ + pnβ.
pub(crate) fn direct_cost(team: TeamSize) -> Cost {
    Cost { mean: (team.ranks() + 1) / 2, ..direct::reduce_cost(team) }
}

/// Each position sends its vector to all later ones.
pub(crate) fn direct(s: &mut Script, Vector { input, output, .. }: Vector, prefix: Prefix) {
    let (Position(me), len) = (s.group().me(), s.group().len());
    s.round();
    for later in me + 1..len {
        s.send(Position(later), input);
    }
    let Some(previous) = me.checked_sub(1).map(Position) else {
        return keep_first(s, input, output, prefix);
    };
    // In place, the output is still being sent.
    let sum = if input == output && me + 1 < len { s.scratch(input.len) } else { output };
    match prefix {
        Prefix::Inclusive => s.recv_reduce(previous, Operand::Right(input), sum),
        Prefix::Exclusive => s.recv(previous, sum),
    };
    for earlier in (0..previous.0).rev() {
        s.then().recv_reduce(Position(earlier), Operand::Right(sum), sum);
    }
    s.round().copy(sum, output);
}

/// ⌈log p⌉(α + 2μ + 2nβ), and up to one round more if exclusive.
pub(crate) fn doubling_cost(team: TeamSize) -> Cost {
    let levels = team.levels(2);
    Cost::even(levels, 2 * levels, 2 * levels)
}

/// After round k, a position holds the sum of the 2^k vectors that end with its own. An exclusive
/// scan first moves every vector one position on. The group may have one member.
pub(crate) fn doubling(s: &mut Script, Vector { input, output, .. }: Vector, prefix: Prefix) {
    let (Position(me), len, first) = (s.group().me(), s.group().len(), prefix.lag());
    let mut sum = input;
    if prefix == Prefix::Exclusive {
        s.round();
        if me + 1 < len {
            s.send(Position(me + 1), input);
        }
        if me == 0 {
            return;
        }
        sum = if input == output && me + 1 < len { s.scratch(input.len) } else { output };
        s.recv(Position(me - 1), sum);
    }
    // A sum cannot replace the one that is being sent, so two places take turns.
    let mut partials = [None; 2];
    for round in 0..(len - first).next_power_of_two().ilog2() {
        let (distance, before) = (1 << round, me - first);
        let sends = distance < len - me;
        s.round();
        if sends {
            s.send(Position(me + distance), sum);
        }
        if distance <= before {
            let is_complete = before / 2 < distance;
            let into = if is_complete && !(sends && sum == output) {
                output
            } else {
                *partials[round as usize % 2].get_or_insert_with(|| s.scratch(input.len))
            };
            s.recv_reduce(Position(me - distance), Operand::Right(sum), into);
            sum = into;
        }
    }
    s.round().copy(sum, output);
}

/// (p - 1)(α + 2μ + 2nβ) for the first segment, and 2nβ for each that follows it down the chain.
pub(crate) fn chain_cost(team: TeamSize) -> Cost {
    ring::bcast_cost(team)
}

/// Each position adds its vector to the sum that it receives, and passes that on.
pub(crate) fn chain(s: &mut Script, Vector { input, output, .. }: Vector, prefix: Prefix) {
    let chain = s.group();
    let (previous, next) = (chain.behind(1), chain.ahead(1));
    if chain.me() == Position(0) {
        return keep_first(s.round().send(next, input), input, output, prefix);
    }
    let is_last = next == Position(0);
    let sum = match prefix {
        Prefix::Inclusive => {
            s.round().recv_reduce(previous, Operand::Right(input), output);
            output
        }
        Prefix::Exclusive if is_last => {
            s.round().recv(previous, output);
            output
        }
        Prefix::Exclusive => {
            let sum = s.scratch(input.len);
            let own = if input == output { sum } else { input };
            s.round().copy(input, own).round().recv(previous, output);
            s.then().reduce(output, own, sum);
            sum
        }
    };
    if !is_last {
        s.round().send(next, sum);
    }
}

/// 2α + 4(p - 1)μ + 4nβ.
pub(crate) fn split_cost(team: TeamSize) -> Cost {
    Cost::even(2, 4 * team.peers(), Fixed::new(4))
}

/// Each position computes all prefixes of one part of the vector, and deals them out.
pub(crate) fn split(s: &mut Script, Vector { input, output, element }: Vector, prefix: Prefix) {
    let group = s.group();
    let (me, givers) = (group.me(), group.len() - prefix.lag());
    let parts = Blocks::split(group, input, element);
    let mine = parts.mine();
    let sums = s.scratch(givers as usize * mine.len);
    let sum_through = |giver: u32| sums.part(giver as usize * mine.len, mine.len);

    s.round();
    if me.0 < givers {
        direct::send_blocks(s, &parts);
    }
    for giver in (0..givers).take_while(|_| mine.len > 0) {
        let (from, into) = (Position(giver), sum_through(giver));
        match giver.checked_sub(1).map(sum_through) {
            None if from == me => s.copy(mine, into),
            None => s.recv(from, into),
            Some(sum) if from == me => s.then().reduce(sum, mine, into),
            Some(sum) => s.then().recv_reduce(from, Operand::Left(sum), into),
        };
    }

    let result_of = |at: Position| sum_through(at.0 - prefix.lag());
    s.round();
    for peer in group.peers_ahead().filter(|&peer| peer != Position(0)) {
        s.send(peer, result_of(peer));
    }
    if me == Position(0) {
        return keep_first(s, input, output, prefix);
    }
    let results = Blocks::split(group, output, element);
    s.copy(result_of(me), results.mine());
    for peer in group.peers_behind() {
        s.recv(peer, results.of(peer));
    }
}

/// The first position's result is its own vector, if it has one.
fn keep_first(s: &mut Script, input: Span, output: Span, prefix: Prefix) {
    if prefix == Prefix::Inclusive {
        s.copy(input, output);
    }
}
