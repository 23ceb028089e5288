//! What the programs need that the C API cannot tell. Not part of the crate's promised surface.

mod check;
mod explain;
mod files;
mod job;

pub use check::{Finding, Severity, check};
pub use files::{LAYER, LIBUCC, find_program, own_library};
pub use job::jobs;

use crate::Error;
use crate::algos::{self, Kind};
use crate::config::{Config, Detail};
use crate::topo::{Drawing, Location, discover, dump};
use std::collections::BTreeSet;
use std::path::Path;

/// The settings in force as text, and the warnings about them.
pub fn settings(help: bool, hidden: bool) -> Result<(String, BTreeSet<String>), Error> {
    let config = Config::read(None, None)?;
    let detail = Detail { values: true, header: help, help, hidden, components: false };
    let text = config.listing("UCC configuration", detail);
    Ok((text, config.warnings().cloned().collect()))
}

/// Each collective, with the name and description of its algorithms in the order of their numbers.
pub fn algorithms() -> impl Iterator<Item = (&'static str, Vec<(&'static str, &'static str)>)> {
    Kind::ALL
        .into_iter()
        .map(|kind| (kind.name(), algos::algorithms(kind).map(|it| (it.name, it.about)).collect()))
}

/// The algorithms of a collective that are meant for a team within one host.
pub fn algorithms_on_one_host(collective: &str) -> Vec<&'static str> {
    let kinds = Kind::ALL.into_iter().filter(|kind| kind.name() == collective);
    kinds.flat_map(algos::algorithms).filter(|it| it.suits_one_host()).map(|it| it.name).collect()
}

/// A drawing of the job that `source` names, and of its ring under the settings in force.
pub fn topology(source: &str) -> Result<String, Error> {
    let reorder = Config::read(None, None)?.settings().ranks_reordering;
    Ok(Drawing { locations: &locations(source)?, reorder }.to_string())
}

/// Which algorithm `call` gets in the job that `source` names, and what crosses the network.
pub fn explanation(call: &str, source: &str) -> Result<String, Error> {
    explain::explain(call, &locations(source)?, Config::read(None, None)?.settings())
}

/// The ranks of `here`, which has one per processor that this process may use, or of a layout, or
/// of a dump.
fn locations(source: &str) -> Result<Vec<Location>, Error> {
    let is_layout = source.starts_with(|c: char| c.is_ascii_digit()) && !Path::new(source).exists();
    match source {
        "here" => Ok(discover::allowed_processors()),
        _ if is_layout => Location::of_layout(source),
        _ => dump::read(source, None),
    }
}
