//! Plans the work that collectives move: sequences into bins and bins to ranks; layers into stages
//! and stages to ranks.
//!
//! Every rank plans alone, so each result depends on nothing but the arguments. Those come from
//! callers unchecked. Sorts are unstable, which needs no memory, and so keys never tie.

#![forbid(unsafe_code)]

mod deal;
mod lists;
mod memory;
mod pack;
mod place;
mod split;
#[cfg(test)]
mod tests;

pub(crate) use deal::{Deal, Owners, Transfer};
pub use lists::Lists;
pub(crate) use memory::try_collect;
pub use memory::{collect, with_room};
pub use pack::{Algorithm, PackOptions};
pub(crate) use pack::{epoch, pack};
pub(crate) use place::{Placement, Seat};
pub(crate) use split::{Model, Name, Side, Stages};
