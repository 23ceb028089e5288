//! Algorithms as data: a collective and a rank map give this rank's schedule.

#![forbid(unsafe_code)]

mod rule;
mod schedule;
mod shape;

pub(crate) use rule::Rule;
pub(crate) use schedule::{Action, Buffer, Operand, Schedule, Span, Step};
pub(crate) use shape::{Block, Kind, Shape};
