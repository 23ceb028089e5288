//! Where ranks, GPUs and network cards are, and the order in which algorithms walk a team.

#[cfg(feature = "std")]
pub(crate) mod discover;
#[cfg(feature = "std")]
mod drawing;
pub(crate) mod dump;
mod groups;
mod layout;
mod location;
#[cfg(feature = "std")]
pub(crate) mod nic;
mod order;
#[cfg(feature = "std")]
mod pci;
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
