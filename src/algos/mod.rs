//! Algorithms as data: a collective and a rank map give this rank's schedule.

#![forbid(unsafe_code)]

mod blocks;
mod choice;
mod cost;
mod fixed;
mod flat;
mod group;
mod hier;
mod network;
mod plan;
mod registry;
mod rule;
mod schedule;
mod script;
mod segment;
mod shape;
mod survey;
#[cfg(test)]
mod tests;

pub(crate) use choice::{Candidate, candidates, choose};
pub(crate) use cost::{DEVICE_SEGMENT, Machine, PIPELINE_DEPTH};
pub(crate) use plan::{Plan, Planner};
pub(crate) use registry::{Algorithm, algorithms};
pub(crate) use rule::Rule;
pub(crate) use schedule::{Action, Buffer, Operand, Schedule, Sharing, Span, Step};
pub(crate) use shape::Shape;
pub use shape::{Block, Kind};
pub(crate) use survey::Survey;
