//! Tests of dumps, layouts, rank maps and the choice of network cards.

mod dump;
mod layout;
#[cfg(feature = "std")]
mod nic;
mod rank_map;

use super::Location;
use alloc::vec::Vec;

fn layout(spec: &str) -> Vec<Location> {
    Location::of_layout(spec).unwrap()
}
