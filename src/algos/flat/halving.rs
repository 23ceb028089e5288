//! Recursive halving: peers at distances p/2, p/4 and so on each take over half of the sums.
//!
//! A reduce-scatter costs what its mirror image does, [`doubling::blocks_cost`].

use super::cube::{self, Cube, Edge};
use super::{Blocks, Cost, Fixed, Operand, Script, Span, TeamSize, Vector, doubling, grid};

pub(crate) fn reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    let (everyone, cube) = (s.group().all(), Cube::new(s.group()));
    if let Some(proxy) = cube.proxy() {
        s.round();
        for data in all.spans(everyone) {
            s.send(proxy, data);
        }
        s.round().recv(proxy, mine);
        return;
    }
    let sums = all.mirror(|len| s.scratch(len));
    let Some(extra) = cube.extra() else {
        return halve(s, all, &sums, mine);
    };
    s.round();
    for (share, into) in all.spans(everyone).zip(sums.spans(everyone)) {
        s.recv_reduce(extra, Operand::Left(share), into);
    }
    halve(s, &sums, &sums, mine);
    s.round().send(extra, sums.of(extra)).copy(sums.mine(), mine);
}

/// Leaves this corner's result in `mine`, or in `sums` beside its extra's if it has one.
fn halve(s: &mut Script, input: &Blocks, sums: &Blocks, mine: Span) {
    let mut held = input;
    for Edge { peer, ours, theirs } in Cube::new(s.group()).edges().rev() {
        s.round();
        for data in held.spans(theirs) {
            s.send(peer, data);
        }
        for (share, sum) in held.spans(ours).zip(sums.spans(ours)) {
            s.recv_reduce(peer, Operand::Left(share), if ours.len == 1 { mine } else { sum });
        }
        held = sums;
    }
}

/// 2 log p (α + 2μ) + 4(1 - 1/p)nβ.
pub(crate) fn allreduce_cost(team: TeamSize) -> Cost {
    let (corners, _) = cube::corners(TeamSize { packed: true, ..team });
    let half = doubling::blocks_cost(corners).split(corners.size);
    half + half + cube::extra_cost(team, Fixed::new(4))
}

/// The positions of the allreduce's grid, which are all unless their number has too large a factor.
pub(crate) fn on_grid(TeamSize { size, radix, .. }: TeamSize) -> u32 {
    if grid::fits(size, radix) { size } else { 1 << size.ilog2() }
}

/// Rabenseifner's algorithm, on a grid whose sides are at most the radix, or else on a cube.
pub(crate) fn allreduce(s: &mut Script, vector: Vector) {
    match grid::fits(s.group().len(), s.group().radix()) {
        true => grid::allreduce(s, vector),
        false => cube::allreduce(s, vector, grid::allreduce),
    }
}
