//! What `ucc_info` shows that the C API cannot tell. Not part of the crate's promised surface.

use crate::Error;
use crate::algos::{self, Kind};
use crate::config::{Config, Detail};
use std::collections::BTreeSet;

/// The settings in force as text, and the warnings about them.
pub fn settings(help: bool, hidden: bool) -> Result<(String, BTreeSet<String>), Error> {
    let config = Config::read(None, None)?;
    let detail = Detail { values: true, header: help, help, hidden };
    let text = config.display("UCC configuration", detail).to_string();
    Ok((text, config.warnings().cloned().collect()))
}

/// Each collective, with the name and description of its algorithms in the order of their numbers.
pub fn algorithms() -> impl Iterator<Item = (&'static str, Vec<(&'static str, &'static str)>)> {
    Kind::ALL
        .into_iter()
        .map(|kind| (kind.name(), algos::algorithms(kind).map(|it| (it.name, it.about)).collect()))
}
