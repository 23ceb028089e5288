//! Rings: each position talks only to its two neighbours, so every link carries the fewest bytes.

use super::{Blocks, Cost, Fixed, Operand, Position, Script, Span, TeamSize, Vector};

/// (p - 1)(α + 2μ + 2nβ), for an allgather or a reduce-scatter.
pub(crate) fn cost(team: TeamSize) -> Cost {
    Cost::even(team.peers(), 2 * team.peers(), 2 * team.peers())
}

pub(crate) fn allgather_cost(team: TeamSize) -> Cost {
    cost(team) + Cost::even(0, 0, 1)
}

/// Each position passes on the block that it received last.
pub(crate) fn allgather(s: &mut Script, mine: Span, all: &Blocks) {
    let ring = s.group();
    let (next, previous) = (ring.ahead(1), ring.behind(1));
    s.round().send(next, mine).copy(mine, all.mine()).recv(previous, all.of(previous));
    for step in 1..ring.len() - 1 {
        s.round()
            .send(next, all.of(ring.behind(step)))
            .recv(previous, all.of(ring.behind(step + 1)));
    }
}

/// Each position adds its share to the sum that it receives, and passes that on.
pub(crate) fn reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    let ring = s.group();
    let longest = all.lengths().max().unwrap_or(0);
    // One sum is being sent while the next is made.
    let sums = [2, 3].map(|needed| s.scratch(if ring.len() > needed { longest } else { 0 }));
    let mut sum = all.of(ring.behind(1));
    for step in 2..=ring.len() {
        let share = all.of(ring.behind(step));
        let last = step == ring.len();
        let into = if last { mine } else { sums[step as usize % 2].part(0, share.len) };
        s.round().send(ring.ahead(1), sum).recv_reduce(ring.behind(1), Operand::Right(share), into);
        sum = into;
    }
}

/// 2(p - 1)(α + 2μ + 2nβ/p).
pub(crate) fn allreduce_cost(team: TeamSize) -> Cost {
    (cost(team) + cost(team)).split(team.size)
}

pub(crate) fn allreduce(s: &mut Script, Vector { input, output, element }: Vector) {
    let parts = Blocks::split(s.group(), output, element);
    reduce_scatter(s, &Blocks::split(s.group(), input, element), parts.mine());
    allgather(s, parts.mine(), &parts);
}

/// (p - 1)(α + 2μ + 2nβ) for the first segment, and 2nβ for each that follows it down the chain.
pub(crate) fn bcast_cost(team: TeamSize) -> Cost {
    Cost {
        busiest: team.peers().min(Fixed::TWO),
        mean: 2 * team.peers() / team.ranks(),
        ..cost(team)
    }
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    let chain = s.group();
    if chain.me() != root {
        s.round().recv(chain.behind(1), data);
    }
    if chain.ahead(1) != root {
        s.round().send(chain.ahead(1), data);
    }
}

/// Each position adds its vector to the sum of those before it. The root comes last. All but the
/// first need an output.
pub(crate) fn reduce(s: &mut Script, root: Position, Vector { mut input, output, .. }: Vector) {
    let chain = s.group();
    if chain.behind(1) != root {
        s.round().recv_reduce(chain.behind(1), Operand::Right(input), output);
        input = output;
    }
    if chain.me() != root {
        s.round().send(chain.ahead(1), input);
    }
}
