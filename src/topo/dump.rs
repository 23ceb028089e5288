//! A job's locations as text, with a line per rank.
//!
//! ```text
//! ucc-topology 1
//! # rank host package numa l3 core
//! 0 0 0 0 0 3
//! 1 1 - - - -
//! ```

#![forbid(unsafe_code)]

use super::Location;
use crate::error::{Result, ensure, error};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

const HEADER: [&str; 2] = ["ucc-topology", "1"];
const COLUMNS: &str = "rank host package numa l3 core";
const UNKNOWN: &str = "-";

pub(crate) fn to_text(locations: &[Location]) -> String {
    let mut text = format!("{}\n# {COLUMNS}\n", HEADER.join(" "));
    for (rank, location) in locations.iter().enumerate() {
        let parts = location.parts().map(|part| part.map_or(UNKNOWN.into(), |it| it.to_string()));
        text += &format!("{rank} {} {}\n", location.host, parts.join(" "));
    }
    text
}

/// The location of each rank, of which there is at least one, and exactly `ranks` if that is given.
pub(crate) fn parse(text: &str, ranks: Option<u32>) -> Result<Vec<Location>> {
    let mut locations = Vec::new();
    let mut has_header = false;
    let mut number = 1;
    for (at, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
        number = at;
        let content = line.split('#').next().unwrap_or_default();
        let fields: Vec<_> = content.split_whitespace().collect();
        let taken = match &fields[..] {
            [] => continue,
            fields if has_header => {
                row(fields, locations.len(), ranks).map(|it| locations.push(it))
            }
            fields => header(fields).map(|()| has_header = true),
        };
        taken.map_err(|why| why.within(format_args!("line {number}")))?;
    }
    let found = locations.len();
    ensure!(found > 0, InvalidParam, "line {number}: the file ends without a rank");
    if let Some(ranks) = ranks.filter(|&ranks| found < ranks as usize) {
        let why = error!(InvalidParam, "the file ends after {found} of the job's {ranks} ranks");
        return Err(why.within(format_args!("line {number}")));
    }
    Ok(locations)
}

/// [`parse`] for a file, which errors name.
#[cfg(feature = "std")]
pub(crate) fn read(path: &str, ranks: Option<u32>) -> Result<Vec<Location>> {
    /// Enough for ten million ranks.
    const MAX_BYTES: u64 = 1 << 29;
    let read = || {
        let failed = |why| error!(NotFound, "{why}");
        let file = std::fs::metadata(path).map_err(failed)?;
        // A pipe or a device might never end.
        ensure!(file.is_file(), InvalidParam, "not a regular file");
        ensure!(file.len() <= MAX_BYTES, InvalidParam, "longer than {MAX_BYTES} bytes");
        parse(&String::from_utf8_lossy(&std::fs::read(path).map_err(failed)?), ranks)
    };
    read().map_err(|why| why.within(path))
}

fn header(fields: &[&str]) -> Result<()> {
    let [name, version] = HEADER;
    ensure!(fields[0] == name, InvalidParam, "a topology starts with '{name} {version}'");
    ensure!(fields == HEADER, InvalidParam, "this release reads only version {version}");
    Ok(())
}

fn row(fields: &[&str], rank: usize, ranks: Option<u32>) -> Result<Location> {
    let &[listed, host, package, numa, l3, core] = fields else {
        return Err(error!(InvalidParam, "expected the six columns '{COLUMNS}'"));
    };
    ensure!(listed.parse() == Ok(rank), InvalidParam, "expected rank {rank}, not '{listed:.20}'");
    let is_in_job = ranks.is_none_or(|ranks| rank < ranks as usize);
    ensure!(is_in_job, InvalidParam, "the job has only {rank} ranks");
    let part = |text: &str| match text {
        UNKNOWN => Ok(None),
        _ => text.parse().map(Some).map_err(|_| {
            error!(InvalidParam, "'{text:.20}' is neither {UNKNOWN} nor a number up to 65535")
        }),
    };
    Ok(Location {
        host: host.parse().map_err(|_| error!(InvalidParam, "'{host:.20}' is no host number"))?,
        package: part(package)?,
        numa: part(numa)?,
        l3: part(l3)?,
        core: part(core)?,
    })
}
