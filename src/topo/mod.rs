//! Where the ranks of a team are, and the order in which algorithms walk them.

mod rank_map;

pub(crate) use rank_map::{Rank, RankMap};
