//! The planners. Each call checks and computes everything before it writes any output.

mod arguments;
mod packing;
mod pipeline;

pub use packing::*;
pub use pipeline::*;
