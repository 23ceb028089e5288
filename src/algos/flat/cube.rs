//! A group of any size as a hypercube, for recursive doubling and halving.
//!
//! The cube is the largest power of two that fits. Each position beyond that number makes one of
//! the first odd positions an extra, whose proxy is the even position before it.

use super::{Cost, Fixed, Group, Operand, Position, Run, Script, TeamSize, Vector};

#[derive(Clone, Copy)]
pub(super) struct Cube {
    corners: u32,
    extras: u32,
    me: Position,
}

/// One exchange along an edge of the cube.
pub(super) struct Edge {
    pub peer: Position,
    /// The positions on this rank's side of the sub-cube that the edge joins, extras included.
    pub ours: Run,
    pub theirs: Run,
}

impl Cube {
    pub fn new(group: Group) -> Self {
        let corners = 1 << group.len().ilog2();
        Self { corners, extras: group.len() - corners, me: group.me() }
    }

    /// The position that stands in for this one, if it is an extra.
    pub fn proxy(self) -> Option<Position> {
        self.partner().filter(|&partner| partner < self.me)
    }

    /// The position that this one stands in for.
    pub fn extra(self) -> Option<Position> {
        self.partner().filter(|&partner| partner > self.me)
    }

    fn partner(self) -> Option<Position> {
        (self.me.0 / 2 < self.extras).then_some(Position(self.me.0 ^ 1))
    }

    /// This corner's edges, the nearest peer first.
    pub fn edges(self) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator {
        let corner = self.me.0 - self.extras.min(self.me.0 / 2);
        let position = move |corner: u32| Position(corner + corner.min(self.extras));
        (0..self.corners.ilog2()).map(move |level| {
            let width = 1 << level;
            let side = |corner: u32| {
                let start = corner & !(width - 1);
                Run { first: position(start), len: position(start + width).0 - position(start).0 }
            };
            Edge {
                peer: position(corner ^ width),
                ours: side(corner),
                theirs: side(corner ^ width),
            }
        })
    }
}

/// The cube's part of `team`, and its number of dimensions.
pub(super) fn corners(team: TeamSize) -> (TeamSize, Fixed) {
    (TeamSize { size: 1 << team.size.ilog2(), ..team }, Fixed::from(team.size.ilog2()))
}

/// 2(α + 2μ), and `copies` for each extra, unless p is a power of two.
pub(super) fn extra_cost(team: TeamSize, copies: Fixed) -> Cost {
    let extras = team.ranks() - corners(team).0.ranks();
    if extras == Fixed::ZERO {
        return Cost::even(0, 0, 0);
    }
    let mean = copies * extras / team.ranks();
    Cost { waits: Fixed::TWO, messages: Fixed::new(4), path: copies, busiest: copies / 2, mean }
}

/// Makes an allreduce for any group out of one for powers of two.
pub(super) fn allreduce(s: &mut Script, vector: Vector, among_corners: fn(&mut Script, Vector)) {
    let (group, cube) = (s.group(), Cube::new(s.group()));
    let Vector { input, output, .. } = vector;
    if let Some(proxy) = cube.proxy() {
        s.round().send(proxy, input).round().recv(proxy, output);
        return;
    }
    let corners = group.without_odd(cube.extras);
    let Some(extra) = cube.extra() else {
        return among_corners(&mut s.among(corners), vector);
    };
    s.round().recv_reduce(extra, Operand::Left(input), output);
    among_corners(&mut s.among(corners), Vector { input: output, ..vector });
    s.round().send(extra, output);
}
