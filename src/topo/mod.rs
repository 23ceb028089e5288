//! Where the ranks of a team are, and the order in which algorithms walk them.

#[cfg(feature = "std")]
pub(crate) mod discover;
#[cfg(feature = "std")]
mod drawing;
pub(crate) mod dump;
mod groups;
mod layout;
mod location;
mod order;
#[cfg(feature = "std")]
mod quota;
mod rank;
mod rank_map;
#[cfg(test)]
mod tests;

#[cfg(feature = "std")]
pub(crate) use drawing::Drawing;
pub(crate) use groups::Groups;
pub(crate) use location::{Level, Location};
#[cfg(feature = "std")]
pub(crate) use quota::Quota;
pub(crate) use rank::{Position, Rank, Run};
pub(crate) use rank_map::RankMap;
