//! Algorithms for a team on several hosts, composed of flat ones over its nodes, leaders and rails.
//!
//! Each function is given the whole team, on any placement. `leaders` and the bundled forms are for
//! short messages: one rank speaks for its host, in few network steps. The others are for long
//! ones: they move the fewest bytes between hosts, and share that work among a node's ranks. In the
//! prices, H is the number of hosts, and ν a step over the network.

pub(super) mod alltoall;
pub(super) mod bundles;
pub(super) mod gather;
pub(super) mod host_ring;
pub(super) mod leaders;
mod nodes;
pub(super) mod rails;
pub(super) mod scan;
pub(super) mod straight;

pub(super) use nodes::{cells_as_hosts, cluster};

use super::blocks::{Blocks, Vector};
use super::cost::Cost;
use super::fixed::Fixed;
use super::group::{Group, Position, Run};
use super::network::{Cluster, Price, Traffic};
use super::script::Script;
use super::{Operand, Span};
use nodes::Nodes;

type Reduce = fn(&mut Script, Position, Vector);

/// The radix of trees within a node, and the most ranks that all poll each other if levels help.
pub(super) const CELL: u32 = 16;
