//! Where the peers of a domain run, as algorithms see it: as discovered, or as a replayed dump says.
//!
//! Transports never look here.

use crate::config::Settings;
use crate::config::log::log;
use crate::engine::{Members, Peer, Roster};
use crate::error::{Result, error};
use crate::hash::digest;
use crate::topo::{Location, RankMap, discover, dump};
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

pub(super) struct Locations {
    /// By peer.
    locations: Vec<Location>,
    reorder: bool,
}

/// What one peer has found out before the first exchange.
pub(super) struct Survey<'a> {
    pub report: Report,
    replayed: Option<Vec<Location>>,
    dump_to: Option<&'a str>,
    reorder: bool,
}

/// What a peer tells the others of its [`Survey`].
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub(super) struct Report {
    /// From [`Location::to_word`].
    pub location: u64,
    /// A hash of what decides the order of ranks and must be equal.
    pub view: u32,
}

impl<'a> Survey<'a> {
    /// Dumps describe a job, so only a domain that `is_job` writes or replays one.
    pub fn new(me: u32, size: u32, settings: &'a Settings, is_job: bool) -> Result<Self> {
        let file = |path: &'a str| Some(path).filter(|path| is_job && !path.is_empty());
        let (dump_to, replay) = (file(&settings.topo_dump), file(&settings.topo_replay));
        let replayed = replay.map(|path| dump::read(path, Some(size))).transpose();
        let replayed = replayed.map_err(|why| why.within("UCC_TOPO_REPLAY_FILE"))?;
        let matters = replay.is_none() && (size > 1 || dump_to.is_some());
        let location = if matters { discover::this_process() } else { Location::default() };
        let reorder = settings.ranks_reordering;
        let view = digest((&replayed, reorder)) as u32;
        let report = Report { location: location.to_word(), view };
        Ok(Self { report, replayed, dump_to: dump_to.filter(|_| me == 0), reorder })
    }

    /// Succeeds on all peers or on none.
    pub fn agree(&self, mut reports: impl Iterator<Item = Report>, roster: &Roster) -> Result<()> {
        if let Some(rank) = reports.position(|report| report.view != self.report.view) {
            return Err(error!(
                InvalidParam,
                "{} has another RANKS_REORDERING setting, or replays another topology",
                roster.name(Peer(rank as u32))
            ));
        }
        Ok(())
    }

    /// Takes the node and the report of each peer, once they agree.
    pub fn conclude(self, nodes: &[u32], reports: impl Iterator<Item = Report>) -> Locations {
        let discovered =
            reports.zip(nodes).map(|(it, &node)| Location::from_word(node, it.location));
        let locations = self.replayed.unwrap_or_else(|| discovered.collect());
        if let Some(path) = self.dump_to
            && let Err(why) = write(path, &dump::to_text(&locations))
        {
            log!(Warn, "UCC_TOPO_DUMP_FILE: cannot write {path}: {why}");
        }
        Locations { locations, reorder: self.reorder }
    }
}

impl Locations {
    pub fn host(&self, peer: Peer) -> u32 {
        self.locations[peer.0 as usize].host
    }

    pub fn map(&self, members: &Members, oversubscribed: bool) -> RankMap {
        let own: Vec<_> = members.iter().map(|peer| self.locations[peer.0 as usize]).collect();
        RankMap::new(&own, self.reorder, oversubscribed)
    }
}

fn write(path: &str, text: &str) -> std::io::Result<()> {
    let mut options = File::options();
    // A pipe that nobody reads must not hold up the job.
    options.write(true).create(true).truncate(true).custom_flags(libc::O_NONBLOCK);
    options.open(path)?.write_all(text.as_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::topo::{Position, Rank};

    #[test]
    fn a_sub_team_is_ordered_by_where_its_own_members_run() {
        let members = [7, 0, 5, 2].map(Peer).into_iter().collect();
        let ring = |reorder| {
            let locations = Locations { locations: Location::of_layout("2x4").unwrap(), reorder };
            let map = locations.map(&members, false);
            [0, 1, 2, 3].map(|at| map.rank(Position(at)))
        };
        assert_eq!(ring(true), [0, 2, 1, 3].map(Rank));
        assert_eq!(ring(false), [0, 1, 2, 3].map(Rank));
    }
}
