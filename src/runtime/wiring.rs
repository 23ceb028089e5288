//! Connects ranks wherever they run: each host's to one segment, and all that are left apart by
//! the client's own network, or else by UCX.
//!
//! A rank takes every step that can fail before it reports, and all draw the same conclusion from
//! the reports, so all succeed or all fail. One exchange of reports is usual. Another follows if:
//!
//! | The reports show | Before the next |
//! |---|---|
//! | A rank that could not open its host's segment | It is handed over, which takes an exchange too |
//! | A rank with no segment, in a job that had needed no network | All open the network |
//! | An address that is longer than foreseen | All make room for it |
//!
//! A rank waits for others only within the OOB, whose messages may move only while it is called.

use super::host::Site;
use super::network::Network;
use super::node::{Handles, Hosts, Node, Standing};
use super::oob::{Oob, allgather, share_failure};
use crate::config::Settings;
use crate::engine::{Peer, Roster};
use crate::error::{Error, Result, ensure, error};
use crate::transport::{AddressTable, Router};
use std::collections::HashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

/// What the ranks know after their first exchange.
pub(super) struct Wiring<'a> {
    pub oob: &'a dyn Oob,
    pub settings: &'a Settings,
    pub sites: &'a [Site],
    pub roster: &'a Roster,
}

impl Wiring<'_> {
    /// Gives the link to all ranks, and the node of each. If UCX is opened, `serve_ucx` follows it.
    pub async fn connect(
        &self,
        handles: Handles,
        mut serve_ucx: impl FnMut() -> Result<()>,
    ) -> Result<(Router, Box<[u32]>)> {
        let Self { oob, settings, sites, .. } = *self;
        let (hosts, me) = (Hosts::new(sites), oob.rank() as usize);
        let mut network = Network::new(oob, settings, hosts.neighbours(me).count());
        let uses_shm = settings.use_shm || sites.len() == 1;
        ensure!(
            uses_shm || network.is_allowed(),
            NotFound,
            "UCC_TLS leaves no transport: add shm or ucp"
        );
        // The first rank that is out of this one's reach, if all know that some rank has one.
        let mut stranger =
            (0..sites.len()).find(|&rank| rank != me && !(uses_shm && hosts.are_one(rank, me)));
        if let Some(rank) = stranger.filter(|_| !network.is_allowed()) {
            return Err(error!(
                NoResource,
                "{} shares no memory with this one, and UCC_TLS leaves out ucp",
                self.name(rank)
            ));
        }
        let mut room = stranger.map_or(0, |_| network.room(sites));
        let mut node = uses_shm.then(|| Node::join(self, &hosts, handles, sites.len() * room));
        let mut waiting = if uses_shm { hosts.confined(sites) } else { Vec::new() };

        let reports = loop {
            if let Some(node) = &mut node {
                node.hand_over(&waiting).await?;
            }
            let addresses = match (stranger, node.as_ref().and_then(Node::failure)) {
                (Some(rank), _) => network.open(&mut serve_ucx).map_err(|why| {
                    why.within(format_args!("UCX is needed to reach {}", self.name(rank)))
                }),
                (None, Some(why)) if !network.is_allowed() => {
                    Err(error!(NoResource, "no shared memory, and UCC_TLS leaves out ucp: {why}"))
                }
                (None, _) => Ok(Vec::new()),
            };
            let standing = node.as_ref().map_or(Standing::Detached, Node::standing);
            let reports = self.exchange(addresses.map(|it| (standing, it)), room).await?;

            waiting = reports.ranks_that_are(Standing::Waiting).collect();
            let detached = reports.ranks_that_are(Standing::Detached).next();
            if stranger.is_none() && detached.is_some() {
                (stranger, room) = (detached, network.room(sites));
            } else if reports.longest() > room {
                room = reports.longest();
            } else if waiting.is_empty() {
                break reports;
            }
        };

        let is_attached = |rank| reports.is(rank, Standing::Attached);
        let host_of = |rank| (is_attached(rank) || !uses_shm).then(|| hosts.first(rank));
        let nodes = number_nodes((0..sites.len()).map(host_of));
        let shm = node.and_then(Node::into_shm);
        if stranger.is_none() {
            return Ok((Router::one_node(shm.expect("no rank is detached")), nodes));
        }
        let remote = network.introduce(
            |rank| reports.addresses(rank),
            |records| AddressTable::new(records, shm.as_ref().map(|shm| shm.segment())),
        );
        let mut places = vec![None; sites.len()];
        for (place, rank) in (0..).zip(hosts.neighbours(me)) {
            places[rank] = (is_attached(me) && is_attached(rank)).then_some(place);
        }
        Ok((Router::new(shm, remote, places.into_iter()), nodes))
    }

    fn name(&self, rank: usize) -> String {
        self.roster.name(Peer(rank as u32))
    }

    /// Gives the reports of all ranks, or the failure of one. Addresses go only if they fit `room`.
    async fn exchange(&self, mine: Result<(Standing, Vec<u8>)>, room: usize) -> Result<Reports> {
        let mut words = vec![0; 1 + room];
        words[0] = transmute!(match &mine {
            Ok((standing, addresses)) => {
                if let Some(into) = words[1..].as_mut_bytes().get_mut(..addresses.len()) {
                    into.copy_from_slice(addresses);
                }
                Header { has_failed: 0, standing: *standing as u16, len: addresses.len() as u32 }
            }
            Err(_) => Header { has_failed: 1, standing: 0, len: 0 },
        });
        let reports = Reports { words: allgather(self.oob, &words).await?, stride: 1 + room };
        let failed = reports.ranks().find(|&rank| reports.header(rank).has_failed != 0);
        let Some(culprit) = failed else { return Ok(reports) };
        drop(reports);
        let own = mine.err().map(|why: Error| (self.name(self.oob.rank() as usize), why));
        Err(share_failure(self.oob, culprit, own).await)
    }
}

/// The first word of a report.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Header {
    has_failed: u16,
    standing: u16,
    /// The bytes of the addresses that follow.
    len: u32,
}

struct Reports {
    words: Vec<u64>,
    stride: usize,
}

impl Reports {
    fn ranks(&self) -> std::ops::Range<usize> {
        0..self.words.len() / self.stride
    }

    fn header(&self, rank: usize) -> Header {
        transmute!(self.words[rank * self.stride])
    }

    fn is(&self, rank: usize, standing: Standing) -> bool {
        self.header(rank).standing == standing as u16
    }

    fn ranks_that_are(&self, standing: Standing) -> impl Iterator<Item = usize> {
        self.ranks().filter(move |&rank| self.is(rank, standing))
    }

    /// The words that the longest addresses need.
    fn longest(&self) -> usize {
        self.ranks().map(|rank| self.header(rank).len.div_ceil(8) as usize).max().unwrap_or(0)
    }

    fn addresses(&self, rank: usize) -> &[u8] {
        &self.words[rank * self.stride + 1..].as_bytes()[..self.header(rank).len as usize]
    }
}

/// Numbers hosts by first appearance. A rank with none is a node of its own.
fn number_nodes(hosts: impl Iterator<Item = Option<usize>>) -> Box<[u32]> {
    let mut numbers = HashMap::new();
    let number = |(rank, host): (usize, Option<usize>)| {
        let next = numbers.len() as u32;
        *numbers.entry(host.ok_or(rank)).or_insert(next)
    };
    hosts.enumerate().map(number).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_are_numbered_by_first_appearance_and_the_unattached_stand_alone() {
        let hosts = [Some(9), Some(2), None, Some(9), None, Some(2), Some(4)];
        assert_eq!(*super::number_nodes(hosts.into_iter()), [0, 1, 2, 0, 3, 1, 4]);
    }
}
