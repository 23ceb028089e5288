//! A group of any size as a hypercube, for recursive doubling and halving.
//!
//! The cube is the largest power of two that fits. Each position beyond that number makes one of
//! the first odd positions a guest, for which the even position before it stands in.

use super::{Cost, Fixed, Group, Operand, Position, Run, Script, TeamSize, Vector};

#[derive(Clone, Copy)]
pub(super) struct Cube {
    corners: u32,
    guests: u32,
    me: Position,
}

/// One exchange along an edge of the cube.
pub(super) struct Edge {
    pub peer: Position,
    /// The positions on this rank's side of the sub-cube that the edge joins, guests included.
    pub ours: Run,
    pub theirs: Run,
}

impl Cube {
    pub fn new(group: Group) -> Self {
        let corners = 1 << group.len().ilog2();
        Self { corners, guests: group.len() - corners, me: group.me() }
    }

    /// The position that stands in for this one, if it is a guest.
    pub fn host(self) -> Option<Position> {
        self.partner().filter(|&partner| partner < self.me)
    }

    /// The position that this one stands in for.
    pub fn guest(self) -> Option<Position> {
        self.partner().filter(|&partner| partner > self.me)
    }

    fn partner(self) -> Option<Position> {
        (self.me.0 / 2 < self.guests).then_some(Position(self.me.0 ^ 1))
    }

    /// This corner's edges, the nearest peer first.
    pub fn edges(self) -> impl DoubleEndedIterator<Item = Edge> + ExactSizeIterator {
        let corner = self.me.0 - self.guests.min(self.me.0 / 2);
        let position = move |corner: u32| Position(corner + corner.min(self.guests));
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

/// 2(α + 2μ), and `copies` for each guest, unless p is a power of two.
pub(super) fn guest_cost(team: TeamSize, copies: Fixed) -> Cost {
    let guests = team.ranks() - corners(team).0.ranks();
    if guests == Fixed::ZERO {
        return Cost::even(0, 0, 0);
    }
    let mean = copies * guests / team.ranks();
    Cost { waits: Fixed::TWO, messages: Fixed::new(4), path: copies, busiest: copies / 2, mean }
}

/// Makes an allreduce for any group out of one for powers of two.
pub(super) fn allreduce(s: &mut Script, vector: Vector, among_corners: fn(&mut Script, Vector)) {
    let (group, cube) = (s.group(), Cube::new(s.group()));
    let Vector { input, output, .. } = vector;
    if let Some(host) = cube.host() {
        s.round().send(host, input).round().recv(host, output);
        return;
    }
    let corners = group.without_odd(cube.guests);
    let Some(guest) = cube.guest() else {
        return among_corners(&mut s.among(corners), vector);
    };
    s.round().recv_reduce(guest, Operand::Left(input), output);
    among_corners(&mut s.among(corners), Vector { input: output, ..vector });
    s.round().send(guest, output);
}
