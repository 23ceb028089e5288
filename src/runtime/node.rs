//! Which ranks form a host, and how each comes by the segment of that host's first rank.
//!
//! | The ranks share | The segment is | A rank gets it |
//! |---|---|---|
//! | A network namespace, and may look into each other | The first rank's `memfd` | By opening it through `/proc`, with no exchange |
//! | A network namespace | The same | From its handle socket, after an exchange |
//! | Only an IPC namespace | One of System V | By its number, after an exchange |

use super::host::Site;
use super::oob::allgather;
use super::wiring::Wiring;
use crate::config::log::log;
use crate::error::Result;
use crate::hash::random;
use crate::transport::shm::{HandleSocket, SegmentFile, SegmentSize, Shm, ShmSegment};
use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::AsFd;

/// The ranks of a host that are handed its segment in one exchange. Twice as many descriptors may
/// be in flight, and all of a user's count against `ulimit -n`.
const BATCH: usize = 256;

/// What each rank makes before the first exchange, when it cannot know which of them it will need.
pub(super) struct Handles {
    pub file: io::Result<SegmentFile>,
    socket: io::Result<HandleSocket>,
}

impl Handles {
    pub fn new(name: u64) -> Self {
        Self { file: SegmentFile::create(name), socket: HandleSocket::bind(name) }
    }
}

/// The sets of ranks that can be expected to share memory.
pub(super) struct Hosts {
    /// The first rank of each rank's host.
    firsts: Vec<u32>,
    /// The first ranks of those that span network namespaces.
    span_networks: HashSet<usize>,
}

impl Hosts {
    /// A machine's ranks are grouped by their IPC namespaces if those are fewer than their networks.
    pub fn new(sites: &[Site]) -> Self {
        let mut spare_networks = HashMap::<u64, i32>::new();
        let (mut networks, mut ipcs) = (HashSet::new(), HashSet::new());
        for &Site { machine, network, ipc, .. } in sites {
            let [network, ipc] = [networks.insert((machine, network)), ipcs.insert((machine, ipc))];
            *spare_networks.entry(machine).or_default() += i32::from(network) - i32::from(ipc);
        }
        let mut seen = HashMap::new();
        let first = |(rank, &Site { machine, network, ipc, .. })| {
            let namespace = if spare_networks[&machine] > 0 { ipc } else { network };
            *seen.entry((machine, namespace)).or_insert(rank)
        };
        let firsts: Vec<u32> = (0..).zip(sites).map(first).collect();
        let pairs = sites.iter().zip(firsts.iter().map(|&first| first as usize));
        let apart = pairs.filter(|&(site, first)| site.network != sites[first].network);
        Self { span_networks: apart.map(|(_, first)| first).collect(), firsts }
    }

    pub fn first(&self, rank: usize) -> usize {
        self.firsts[rank] as usize
    }

    pub fn are_one(&self, a: usize, b: usize) -> bool {
        self.firsts[a] == self.firsts[b]
    }

    /// The ranks of this one's host, itself among them.
    pub fn neighbours(&self, rank: usize) -> impl Iterator<Item = usize> {
        (0..self.firsts.len()).filter(move |&other| self.are_one(other, rank))
    }

    fn needs_system_v(&self, rank: usize) -> bool {
        self.span_networks.contains(&self.first(rank))
    }

    fn is_confined(&self, sites: &[Site], rank: usize) -> bool {
        let first = self.first(rank);
        rank != first && (self.needs_system_v(rank) || sites[rank].sandbox != sites[first].sandbox)
    }

    /// The ranks that are known not to reach their segments through `/proc`.
    pub fn confined(&self, sites: &[Site]) -> Vec<usize> {
        (0..sites.len()).filter(|&rank| self.is_confined(sites, rank)).collect()
    }

    /// Cuts a list of ranks into batches that have at most [`BATCH`] of any host.
    fn batches(&self, ranks: &[usize]) -> Vec<Vec<usize>> {
        let (mut batches, mut counts) = (Vec::new(), HashMap::new());
        for &rank in ranks {
            let count = counts.entry(self.first(rank)).or_insert(0);
            batches.resize(batches.len().max(*count / BATCH + 1), Vec::new());
            batches[*count / BATCH].push(rank);
            *count += 1;
        }
        batches
    }
}

/// Whether a rank has its host's segment.
#[derive(Clone, Copy)]
pub(super) enum Standing {
    Attached,
    /// It needs to be handed it.
    Waiting,
    /// It does without.
    Detached,
}

/// This rank on the way to its segment.
pub(super) struct Node<'a> {
    wiring: &'a Wiring<'a>,
    hosts: &'a Hosts,
    me: usize,
    size: SegmentSize,
    handles: Handles,
    /// Absent while it waits.
    shm: Option<io::Result<Shm>>,
}

impl<'a> Node<'a> {
    /// Attaches if that needs no other rank's help. `table` is the words of all ranks' addresses.
    pub fn join(wiring: &'a Wiring<'a>, hosts: &'a Hosts, handles: Handles, table: usize) -> Self {
        let me = wiring.oob.rank() as usize;
        let (first, size) =
            (hosts.first(me), SegmentSize::new(hosts.neighbours(me).count(), table));
        let mut node = Self { wiring, hosts, me, size, handles, shm: None };
        let Site { pid, segment_fd, name, .. } = wiring.sites[first];
        if me == first {
            node.attach(match &node.handles.file {
                _ if hosts.needs_system_v(me) => ShmSegment::create_system_v(size),
                Ok(file) => ShmSegment::map(file.as_fd(), size),
                Err(why) => Err(io::Error::new(why.kind(), why.to_string())),
            });
        } else if !hosts.is_confined(wiring.sites, me) {
            let file = SegmentFile::open(pid, segment_fd, name);
            match file.and_then(|file| ShmSegment::map(file.as_fd(), size)) {
                Ok(segment) => node.attach(Ok(segment)),
                Err(why) => log!(Debug, "the host's segment must be handed over: {why}"),
            }
        }
        node
    }

    /// It comes before a report, so that a rank is watched by the time that others count on it.
    fn attach(&mut self, segment: io::Result<ShmSegment>) {
        let place = self.hosts.neighbours(self.me).take_while(|&rank| rank < self.me).count();
        let cma_from = self.wiring.settings.single_copy_from;
        let segment = segment.inspect_err(|why| log!(Warn, "no shared memory: {why}"));
        self.shm = Some(segment.map(|segment| Shm::new(segment, place, random(), cma_from)));
    }

    /// Has the first ranks hand their segments to the `waiting`. All ranks pass the same list.
    pub async fn hand_over(&mut self, waiting: &[usize]) -> Result<()> {
        let first = self.hosts.first(self.me);
        for batch in self.hosts.batches(waiting) {
            if self.me == first && !self.hosts.needs_system_v(first) {
                let own = batch.iter().filter(|&&rank| self.hosts.are_one(rank, first));
                own.for_each(|&rank| self.send_to(rank));
            }
            let own = self.shm.iter().flatten().find_map(|shm| shm.segment().system_v_id());
            // Once this ends, each segment has been sent to all of the batch that it will reach.
            let ids = allgather(self.wiring.oob, &[own.map_or(u64::MAX, u64::from)]).await?;
            if batch.contains(&self.me) {
                self.attach(self.receive(ids[first].try_into().ok()));
            }
        }
        Ok(())
    }

    fn send_to(&self, rank: usize) {
        if let Ok(file) = &self.handles.file
            && let Err(why) = HandleSocket::send(self.wiring.sites[rank].name, file.as_fd())
        {
            log!(Warn, "cannot pass shared memory to a rank on this host: {why}");
        }
    }

    fn receive(&self, system_v_id: Option<u32>) -> io::Result<ShmSegment> {
        match (system_v_id, &self.handles.socket) {
            (Some(id), _) => ShmSegment::attach_system_v(id, self.size),
            (None, Ok(socket)) => ShmSegment::map(socket.receive()?.as_fd(), self.size),
            (None, Err(why)) => Err(io::Error::new(why.kind(), why.to_string())),
        }
    }

    pub fn standing(&self) -> Standing {
        match self.shm {
            Some(Ok(_)) => Standing::Attached,
            Some(Err(_)) => Standing::Detached,
            None => Standing::Waiting,
        }
    }

    /// Why it is detached, if it is.
    pub fn failure(&self) -> Option<&io::Error> {
        self.shm.as_ref()?.as_ref().err()
    }

    pub fn into_shm(self) -> Option<Shm> {
        self.shm?.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::FromZeros;

    /// Each rank is a machine, a network namespace and an IPC namespace.
    fn hosts_of(ranks: &[(u64, u32, u32)]) -> (Hosts, Vec<Site>) {
        let site = |&(machine, network, ipc)| Site { machine, network, ipc, ..Site::new_zeroed() };
        let sites: Vec<_> = ranks.iter().map(site).collect();
        (Hosts::new(&sites), sites)
    }

    #[test]
    fn a_machine_is_cut_by_whichever_namespaces_are_fewer() {
        let one_network = [(1, 5, 1), (1, 5, 2)];
        let two_pods = [(2, 1, 7), (2, 2, 7), (2, 3, 8), (2, 3, 8)];
        let strangers = [(3, 1, 1), (3, 2, 2), (4, 1, 1)];
        let (hosts, sites) = hosts_of(&[&one_network[..], &two_pods, &strangers].concat());
        assert_eq!(hosts.firsts, [0, 0, 2, 2, 4, 4, 6, 7, 8]);
        assert_eq!(hosts.confined(&sites), [3]);
    }

    #[test]
    fn a_batch_has_few_ranks_of_each_host() {
        let ranks: Vec<_> = (0..3 * BATCH as u64).map(|rank| (rank % 3 / 2, 0, 0)).collect();
        let (hosts, all) = (hosts_of(&ranks).0, Vec::from_iter(0..ranks.len()));
        let batches = hosts.batches(&all);
        assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [2 * BATCH, BATCH]);
        assert_eq!(HashSet::<&usize>::from_iter(batches.iter().flatten()).len(), all.len());
    }
}
