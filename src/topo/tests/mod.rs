//! Tests of dumps, layouts and rank maps.

mod dump;
mod layout;
mod rank_map;

use super::Location;
use alloc::vec::Vec;

fn layout(spec: &str) -> Vec<Location> {
    Location::of_layout(spec).unwrap()
}
