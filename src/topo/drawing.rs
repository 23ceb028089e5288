//! A job's hosts, what is in them, and its ring, as text for people.

#![forbid(unsafe_code)]

use super::{Level, Location, Position, RankMap, Run};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt::{self, Formatter};

pub(crate) struct Drawing<'a> {
    /// By rank; at least one.
    pub locations: &'a [Location],
    pub reorder: bool,
}

impl fmt::Display for Drawing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let grouped = RankMap::new(self.locations, true, false);
        let hosts = grouped.groups(Level::Host);
        writeln!(f, "{} on {}", counted(grouped.size(), "rank"), counted(hosts.count(), "host"))?;
        for host in 0..hosts.count() {
            self.branch(f, &grouped, Level::Host, hosts.run(host), "")?;
        }

        let ring = RankMap::new(self.locations, self.reorder, false);
        let visits = ring.groups(Level::Host);
        let host = |visit| self.at(&ring, visits.run(visit).first).host;
        let ends_where_it_starts = host(0) == host(visits.count() - 1);
        let links = visits.count() - u32::from(ends_where_it_starts);
        writeln!(f, "\nRing, with {} between hosts", counted(links, "link"))?;
        for visit in 0..visits.count() {
            let ranks = ranks(&ring, visits.run(visit));
            writeln!(f, "-> host {}: {}", host(visit), list(ranks))?;
        }
        Ok(())
    }
}

impl Drawing<'_> {
    fn at(&self, map: &RankMap, position: Position) -> Location {
        self.locations[map.rank(position).index()]
    }

    /// Draws `run`, a group of `level`, from the middle of a line on. Its further lines start with
    /// `indent`.
    fn branch(
        &self,
        f: &mut Formatter<'_>,
        map: &RankMap,
        level: Level,
        run: Run,
        indent: &str,
    ) -> fmt::Result {
        let location = self.at(map, run.first);
        let last = Position(run.first.0 + run.len - 1);
        write!(f, "{}", name(location, level).unwrap_or_else(|| "unbound".into()))?;
        for &inner in &Level::ALL[level as usize + 1..] {
            let groups = map.groups(inner);
            let inside = groups.group_of(run.first)..groups.group_of(last) + 1;
            // A group that is alone in its parent shares the parent's line.
            if inside.len() == 1 {
                name(location, inner).map_or(Ok(()), |name| write!(f, ", {name}"))?;
                continue;
            }
            writeln!(f)?;
            return inside.clone().try_for_each(|group| {
                let (fork, stem) = if group + 1 < inside.end { ("|-", "| ") } else { ("`-", "  ") };
                write!(f, "{indent}{fork} ")?;
                self.branch(f, map, inner, groups.run(group), &format!("{indent}{stem} "))
            });
        }
        let plural = if run.len == 1 { "" } else { "s" };
        write!(f, ": rank{plural} {}", list(ranks(map, run)))?;
        let cores = ranks(map, run).map(|rank| self.locations[rank as usize].core.map(u32::from));
        if let Some(cores) = cores.collect::<Option<Vec<_>>>() {
            write!(f, " on core{plural} {}", list(cores))?;
        }
        writeln!(f)
    }
}

fn ranks(map: &RankMap, run: Run) -> impl Iterator<Item = u32> {
    (0..run.len).map(move |steps| map.rank(Position(run.first.0 + steps)).0)
}

fn name(location: Location, level: Level) -> Option<String> {
    match level {
        Level::Host => Some(format!("host {}", location.host)),
        Level::Package => location.package.map(|it| format!("package {it}")),
        Level::Numa => location.numa.map(|it| format!("NUMA {it}")),
        Level::L3 => location.l3.map(|it| format!("L3 {it}")),
    }
}

fn counted(count: u32, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Numbers in their order, with `4-7` for three or more in a row.
fn list(numbers: impl IntoIterator<Item = u32>) -> String {
    let numbers: Vec<_> = numbers.into_iter().collect();
    let rows = numbers.chunk_by(|a, b| a + 1 == *b).map(|row| match row {
        [first, _, .., last] => format!("{first}-{last}"),
        few => few.iter().map(u32::to_string).collect::<Vec<_>>().join(" "),
    });
    rows.collect::<Vec<_>>().join(" ")
}
