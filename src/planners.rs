//! The planners as the Python package uses them. Not part of the crate's promised surface.

pub use crate::hash::mix;
pub use crate::plan::{Algorithm, Lists, PackOptions, collect, with_room};

use crate::error::Error;
use crate::fenv::isolated;
use crate::plan::{self, Model, Name};

/// The indices of the items in each bin.
pub fn pack(lengths: &[u64], options: &PackOptions<'_>) -> Result<Lists, Error> {
    isolated(|| plan::pack(lengths, options))
}

/// The bin of `rank` in each step of `bin_count_multiple` ranks, shuffled if there is a seed.
pub fn epoch(
    lengths: &[u64],
    options: &PackOptions<'_>,
    rank: usize,
    seed: Option<u64>,
) -> Result<Lists, Error> {
    isolated(|| plan::epoch(lengths, options, rank, seed))
}

/// The stage of each layer, given its name and cost, so that the heaviest stage is lightest.
pub fn split(layers: &[(String, f64)], stages: u64) -> Result<Vec<usize>, Error> {
    let names = collect(layers.iter().map(|layer| Name(layer.0.as_bytes())))?;
    let costs = collect(layers.iter().map(|layer| layer.1))?;
    let stages = isolated(|| Model::new(&names, stages)?.split_by_costs(&costs))?;
    collect((0..layers.len()).map(|layer| stages.of(layer)))
}
