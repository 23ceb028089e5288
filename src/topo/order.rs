//! A permutation between ranks and positions, held as a formula where one fits.

#![forbid(unsafe_code)]

use super::{Groups, Position, Rank};
use alloc::boxed::Box;
use alloc::vec;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Order {
    /// Each rank is at the position of its own number.
    Ranks,
    /// The ranks were dealt to the hosts, each host's to its packages, and so on.
    Dealt([Deal; 4]),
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
        let deals = Deal::guess(&ranks, levels);
        if (0..).zip(&ranks).all(|(at, rank)| Deal::position(&deals, size, rank.0) == at) {
            return Self::Dealt(deals);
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
            Self::Dealt(deals) => Rank(Deal::rank(deals, size, at.0)),
            Self::Listed { ranks, .. } => ranks[at.0 as usize],
        }
    }

    #[inline]
    pub fn position(&self, size: u32, rank: Rank) -> Position {
        match self {
            Self::Ranks => Position(rank.0),
            Self::Dealt(deals) => Position(Deal::position(deals, size, rank.0)),
            Self::Listed { positions, .. } => positions[rank.index()],
        }
    }
}

/// How a launcher deals the ranks of one group, like cards, to the groups inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Deal {
    /// There is one hand.
    Whole,
    /// Each hand gets this many in a row, and the last what is left.
    Block(u32),
    /// Each of this many hands gets one in turn.
    Cyclic(u32),
}

impl Deal {
    /// The deals that explain the first group of each level.
    fn guess(ranks: &[Rank], levels: &[Groups; 4]) -> [Self; 4] {
        let mut outer = ranks;
        levels.each_ref().map(|groups| {
            let hands = groups.group_of(Position(outer.len() as u32 - 1)) + 1;
            let (first, others) = outer.split_at(groups.run(0).len as usize);
            outer = first;
            match others.iter().min() {
                None => Self::Whole,
                Some(other) if first.iter().all(|rank| rank < other) => {
                    Self::Block(first.len() as u32)
                }
                Some(_) => Self::Cyclic(hands),
            }
        })
    }

    /// Where hand number `hand` of a deal of `size` starts once the hands are laid end to end, and
    /// how many it holds.
    fn hand(self, size: u32, hand: u32) -> (u32, u32) {
        match self {
            Self::Whole => (0, size),
            Self::Block(each) => (hand * each, each.min(size - hand * each)),
            Self::Cyclic(hands) => {
                let (each, longer) = (size / hands, size % hands);
                (hand * each + hand.min(longer), each + u32::from(hand < longer))
            }
        }
    }

    fn position(deals: &[Self], size: u32, rank: u32) -> u32 {
        let [deal, inner @ ..] = deals else { return rank };
        let (hand, rank) = match *deal {
            Self::Whole => (0, rank),
            Self::Block(each) => (rank / each, rank % each),
            Self::Cyclic(hands) => (rank % hands, rank / hands),
        };
        let (start, len) = deal.hand(size, hand);
        start + Self::position(inner, len, rank)
    }

    fn rank(deals: &[Self], size: u32, at: u32) -> u32 {
        let [deal, inner @ ..] = deals else { return at };
        let hand = match *deal {
            Self::Whole => 0,
            Self::Block(each) => at / each,
            Self::Cyclic(hands) => {
                let (each, longer) = (size / hands, size % hands);
                if at < longer * (each + 1) { at / (each + 1) } else { (at - longer) / each }
            }
        };
        let (start, len) = deal.hand(size, hand);
        let rank = Self::rank(inner, len, at - start);
        match *deal {
            Self::Whole | Self::Block(_) => start + rank,
            Self::Cyclic(hands) => rank * hands + hand,
        }
    }
}
