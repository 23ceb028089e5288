//! Recursive doubling: peers at distances 1, 2, 4 and so on swap all that they have.

use super::cube::{self, Cube, Edge};
use super::{Blocks, Cost, Fixed, Operand, Position, Run, Script, Span, TeamSize, Vector};

/// log p (α + 2μ + 2nβ).
pub(crate) fn allreduce_cost(team: TeamSize) -> Cost {
    let (_, levels) = cube::corners(team);
    Cost::even(levels, 2 * levels, 2 * levels) + cube::extra_cost(team, Fixed::new(4))
}

pub(crate) fn allreduce(s: &mut Script, vector: Vector) {
    cube::allreduce(s, vector, |s, Vector { input, output, .. }| {
        let me = s.group().me();
        let edges = Cube::new(s.group()).edges();
        let rounds = edges.len();
        // A sum cannot replace the one that is being sent, so two places take turns.
        let mut partials = [None; 2];
        let mut sum = input;
        for (round, Edge { peer, .. }) in edges.enumerate() {
            let into = if round + 1 == rounds && sum != output {
                output
            } else {
                *partials[round % 2].get_or_insert_with(|| s.scratch(input.len))
            };
            let ours = if me < peer { Operand::Left(sum) } else { Operand::Right(sum) };
            s.round().send(peer, sum).recv_reduce(peer, ours, into);
            sum = into;
        }
        s.round().copy(sum, output);
    });
}

/// log p (α + 2μ) + 2(p - 1)nβ, with a message for each block unless they are packed.
pub(crate) fn blocks_cost(team: TeamSize) -> Cost {
    let (_, levels) = cube::corners(team);
    let messages = if team.packed { levels } else { team.peers() };
    Cost::even(levels, 2 * messages, 2 * team.peers()) + cube::extra_cost(team, 2 * team.ranks())
}

pub(crate) fn allgather_cost(team: TeamSize) -> Cost {
    blocks_cost(team) + Cost::even(0, 0, 1)
}

pub(crate) fn allgather(s: &mut Script, mine: Span, all: &Blocks) {
    let (group, cube) = (s.group(), Cube::new(s.group()));
    let all_but = |Position(at)| {
        let after = Run { first: Position(at + 1), len: group.len() - at - 1 };
        all.spans(Run { first: Position(0), len: at }).chain(all.spans(after))
    };
    if let Some(proxy) = cube.proxy() {
        s.round().send(proxy, mine).copy(mine, all.mine());
        for into in all_but(group.me()) {
            s.recv(proxy, into);
        }
        return;
    }
    s.round().copy(mine, all.mine());
    if let Some(extra) = cube.extra() {
        s.recv(extra, all.of(extra));
    }
    for Edge { peer, ours, theirs } in cube.edges() {
        s.round();
        for data in all.spans(ours) {
            s.send(peer, data);
        }
        for into in all.spans(theirs) {
            s.recv(peer, into);
        }
    }
    if let Some(extra) = cube.extra() {
        s.round();
        for data in all_but(extra) {
            s.send(extra, data);
        }
    }
}
