//! Algorithms for a group whose ranks are all equally near each other.
//!
//! Each function writes one rank's steps for one segment, beginning a round before its first, and
//! may assume a group of at least two. None writes its input unless that is also its output. In the
//! costs, p is the group's size, k its radix and n the bytes of the vector or of one block; α is a
//! wait for a peer, μ a message and β a byte copied or reduced.

pub(super) mod bruck;
mod cube;
pub(super) mod direct;
pub(super) mod direct_split;
pub(super) mod dissemination;
pub(super) mod doubling;
pub(super) mod grid;
pub(super) mod halving;
pub(super) mod multiplying;
pub(super) mod pairwise;
pub(super) mod prefix;
pub(super) mod ring;
pub(super) mod tree;
pub(super) mod two_trees;

use super::blocks::{Blocks, Vector};
use super::cost::{Cost, TeamSize};
use super::fixed::Fixed;
use super::group::{Group, Position, Run};
use super::script::Script;
use super::{Operand, Span};
