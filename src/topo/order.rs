//! A permutation between ranks and positions, held as a formula where one fits.

#![forbid(unsafe_code)]

use super::{Groups, Position, Rank};
use alloc::boxed::Box;
use alloc::vec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Each rank is at the position of its own number.
    Ranks,
    /// The ranks were distributed over the hosts, each host's over its packages, and so on.
    Regular([Distribution; 4]),
    Listed {
        ranks: Box<[Rank]>,
        positions: Box<[Position]>,
    },
}

impl Order {
    /// The order of `ranks`, which lists each rank once and has `levels` as its groups.
    pub fn new(ranks: Box<[Rank]>, levels: &[Groups; 4]) -> Self {
        if ranks.is_sorted() {
            return Self::Ranks;
        }
        let size = ranks.len() as u32;
        let nested = Distribution::guess(&ranks, levels);
        if (0..).zip(&ranks).all(|(at, rank)| Distribution::position(&nested, size, rank.0) == at) {
            return Self::Regular(nested);
        }
        let mut positions = vec![Position(0); ranks.len()];
        for (at, rank) in (0..).zip(&ranks) {
            positions[rank.index()] = Position(at);
        }
        Self::Listed { ranks, positions: positions.into() }
    }

    #[inline]
    pub fn rank(&self, size: u32, at: Position) -> Rank {
        match self {
            Self::Ranks => Rank(at.0),
            Self::Regular(nested) => Rank(Distribution::rank(nested, size, at.0)),
            Self::Listed { ranks, .. } => ranks[at.0 as usize],
        }
    }

    #[inline]
    pub fn position(&self, size: u32, rank: Rank) -> Position {
        match self {
            Self::Ranks => Position(rank.0),
            Self::Regular(nested) => Position(Distribution::position(nested, size, rank.0)),
            Self::Listed { positions, .. } => positions[rank.index()],
        }
    }
}

/// How a launcher distributes the ranks of one group over its parts, the groups inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Distribution {
    /// There is one part.
    Whole,
    /// Each part gets this many in a row, and the last what is left.
    Block(u32),
    /// Each of this many parts gets one in turn.
    Cyclic(u32),
}

impl Distribution {
    /// The distributions that explain the first group of each level.
    fn guess(ranks: &[Rank], levels: &[Groups; 4]) -> [Self; 4] {
        let mut outer = ranks;
        levels.each_ref().map(|groups| {
            let parts = groups.group_of(Position(outer.len() as u32 - 1)) + 1;
            let (first, others) = outer.split_at(groups.run(0).len as usize);
            outer = first;
            match others.iter().min() {
                None => Self::Whole,
                Some(other) if first.iter().all(|rank| rank < other) => {
                    Self::Block(first.len() as u32)
                }
                Some(_) => Self::Cyclic(parts),
            }
        })
    }

    /// Where `part` of `size` ranks starts once the parts are laid end to end, and its length.
    fn part(self, size: u32, part: u32) -> (u32, u32) {
        match self {
            Self::Whole => (0, size),
            Self::Block(each) => (part * each, each.min(size - part * each)),
            Self::Cyclic(parts) => {
                let (each, longer) = (size / parts, size % parts);
                (part * each + part.min(longer), each + u32::from(part < longer))
            }
        }
    }

    fn position(nested: &[Self], size: u32, rank: u32) -> u32 {
        let [outer, inner @ ..] = nested else { return rank };
        let (part, rank) = match *outer {
            Self::Whole => (0, rank),
            Self::Block(each) => (rank / each, rank % each),
            Self::Cyclic(parts) => (rank % parts, rank / parts),
        };
        let (start, len) = outer.part(size, part);
        start + Self::position(inner, len, rank)
    }

    fn rank(nested: &[Self], size: u32, at: u32) -> u32 {
        let [outer, inner @ ..] = nested else { return at };
        let part = match *outer {
            Self::Whole => 0,
            Self::Block(each) => at / each,
            Self::Cyclic(parts) => {
                let (each, longer) = (size / parts, size % parts);
                if at < longer * (each + 1) { at / (each + 1) } else { (at - longer) / each }
            }
        };
        let (start, len) = outer.part(size, part);
        let rank = Self::rank(inner, len, at - start);
        match *outer {
            Self::Whole | Self::Block(_) => start + rank,
            Self::Cyclic(parts) => rank * parts + part,
        }
    }
}
