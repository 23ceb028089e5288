//! The runtime layer.

pub(crate) mod launch;
pub mod launch_wire;
