//! Connects ranks wherever they run: each host's to one segment, and all that are left apart by
//! the client's own network, or else by UCX.
//!
//! Every step that can fail on one rank is followed by an exchange, so all succeed or all fail.

use super::oob::{Oob, allgather};
use crate::config::Settings;
use crate::config::log::log;
use crate::engine::{Peer, Roster};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::hash::random;
use crate::transport::shm::{HandleSocket, Shm, ShmSegment};
use crate::transport::{PointToPoint, Proposal, Remote, Router, Tagged, Ucx};
use std::collections::HashMap;
use std::io;
use std::os::fd::AsFd;

/// Where a rank can be found.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub host: u64,
    pub socket: u64,
}

/// Gives the link to all ranks, and the node of each.
pub(super) async fn connect(
    oob: &dyn Oob,
    settings: &Settings,
    sites: &[Site],
    roster: &Roster,
    socket: io::Result<HandleSocket>,
) -> Result<(Router, Box<[u32]>)> {
    let (me, size) = (oob.rank() as usize, sites.len());
    let neighbours: Vec<usize> = (0..size).filter(|&r| sites[r].host == sites[me].host).collect();
    let place_of = |rank| neighbours.binary_search(&rank).ok();
    let network = oob.network();
    let may_leave_node = network.is_some() || settings.use_ucx;
    if !settings.use_shm && size > 1 {
        ensure!(may_leave_node, NotFound, "UCC_TLS leaves no transport: add shm or ucp");
        let remote = open_remote(oob, network, settings, roster, neighbours.len()).await?;
        let router = Router::new(None, remote, sites.iter().map(|_| None));
        return Ok((router, number_nodes(sites.iter().map(|site| Some(site.host)))));
    }

    let sockets = neighbours[1..].iter().map(|&rank| sites[rank].socket);
    let created = (me == neighbours[0]).then(|| create_segment(sockets, neighbours.len()));
    // Once this ends, each segment has been sent to all that it will ever reach.
    allgather(oob, &[0]).await?;
    let segment = created.unwrap_or_else(|| ShmSegment::map(socket?.receive()?, neighbours.len()));
    // Before the next exchange, so that a rank is watched by the time that others count on it.
    let shm = segment.map(|segment| {
        let place = place_of(me).expect("a rank is on its own host");
        Shm::new(segment, place, random(), settings.single_copy_from)
    });
    let attached = allgather(oob, &[shm.is_ok().into()]).await?;
    let nodes = number_nodes((0..size).map(|r| (attached[r] != 0).then_some(sites[r].host)));

    let stranger = nodes.iter().position(|&node| node != nodes[me]);
    // A rank that is alone and has no segment is a stranger to itself.
    let stranger = stranger.or(shm.is_err().then_some(me));
    let Some(stranger) = stranger.filter(|_| may_leave_node) else {
        let shm = shm.map_err(|why| error!(NoResource, "no shared memory: {why}"))?;
        return match stranger {
            None => Ok((Router::one_node(shm), nodes)),
            Some(rank) => Err(error!(
                NoResource,
                "{} shares no memory with this one, and UCC_TLS leaves out ucp",
                roster.name(Peer(rank as u32))
            )),
        };
    };
    let shm =
        shm.inspect_err(|why| log!(Warn, "no shared memory, so the network is needed: {why}")).ok();
    let stranger = roster.name(Peer(stranger as u32));
    let remote = (open_remote(oob, network, settings, roster, neighbours.len()).await)
        .map_err(|why| why.within(format_args!("UCX is needed to reach {stranger}")))?;
    let is_near = |&rank: &usize| shm.is_some() && nodes[rank] == nodes[me];
    let locations: Vec<_> =
        (0..size).map(|r| Some(place_of(Some(r).filter(is_near)?)? as u32)).collect();
    Ok((Router::new(shm, remote, locations.into_iter()), nodes))
}

/// Makes a host's segment and sends it to the others' handle sockets.
fn create_segment(sockets: impl Iterator<Item = u64>, ranks: usize) -> io::Result<ShmSegment> {
    let segment = ShmSegment::create(ranks)?;
    for socket in sockets {
        if let Err(why) = HandleSocket::send(socket, segment.as_fd()) {
            log!(Warn, "cannot pass shared memory to a rank on this host: {why}");
        }
    }
    Ok(segment)
}

/// Numbers hosts by first appearance. A rank with none is a node of its own.
fn number_nodes(hosts: impl Iterator<Item = Option<u64>>) -> Box<[u32]> {
    let mut numbers = HashMap::new();
    let number = |(rank, host): (usize, Option<u64>)| {
        let next = numbers.len() as u32;
        *numbers.entry(host.ok_or(rank)).or_insert(next)
    };
    hosts.enumerate().map(number).collect()
}

/// Only UCX can fail to open.
async fn open_remote(
    oob: &dyn Oob,
    network: Option<Box<dyn PointToPoint>>,
    settings: &Settings,
    roster: &Roster,
    on_host: usize,
) -> Result<Remote> {
    Ok(match network {
        Some(network) => Remote::Tagged(Tagged::new(network, Peer(oob.rank()), oob.size())),
        None => Remote::Ucx(open_ucx(oob, settings, roster, on_host).await?),
    })
}

/// A rank's UCX and its bootstrap record.
type Opened = Result<(Box<Ucx>, Vec<u8>)>;

/// A status and a record. A rank that has no record gives its reason instead.
fn report(opened: &Opened) -> (u64, Vec<u8>) {
    match opened {
        Ok((_, record)) => (0, record.clone()),
        Err(why) => (why.kind() as u64, why.to_string().into_bytes()),
    }
}

/// Starts UCX, and gives the status and the length of each rank's report.
///
/// UCX first gets all devices, as only it can tell which are usable. If ranks then agree on the
/// cards nearest their GPUs, it starts again on those, and the first stays until all have succeeded.
async fn start_ucx(
    oob: &dyn Oob,
    settings: &Settings,
    on_host: u32,
) -> Result<(Opened, Vec<[u64; 2]>)> {
    let (me, size) = (Peer(oob.rank()), oob.size());
    let open =
        |devices| crate::fenv::isolated(|| Ucx::open_on(devices, me, size, on_host, settings));
    let outcome = |opened: &Opened| {
        let (status, bytes) = report(opened);
        [status, bytes.len() as u64]
    };
    // Before UCX starts, which may initialise CUDA in a job that never uses it.
    let gpu = crate::cuda::current::pci_address();
    let first = open(None);
    let proposal = first.as_ref().map(|(ucx, _)| Proposal::new(ucx, gpu.as_deref(), settings));
    let proposal = proposal.unwrap_or_default();
    let all = allgather(oob, [outcome(&first), proposal.summary()].as_flattened()).await?;
    let all: &[[[u64; 2]; 2]] = all.as_chunks().0.as_chunks().0;

    if proposal.is_accepted(all.iter().map(|&[_, summary]| summary)) {
        let second = proposal.devices.as_deref().map(|devices| open(Some(devices)));
        if let Some(Err(why)) = &second {
            log!(Warn, "the network cards nearest this rank's GPU are not preferred: {why}");
        }
        let outcomes = allgather(oob, &outcome(second.as_ref().unwrap_or(&first))).await?;
        let outcomes = outcomes.as_chunks().0.to_vec();
        if let Some(rank) = outcomes.iter().position(|&[status, _]| status != 0) {
            log!(Debug, "UCX keeps all network cards, as rank {rank} cannot do with its nearest");
        } else {
            log!(Debug, "UCX uses {}", proposal.devices.as_deref().unwrap_or("all network cards"));
            return Ok((second.unwrap_or(first), outcomes));
        }
    }
    Ok((first, all.iter().map(|&[outcome, _]| outcome).collect()))
}

/// Starts UCX, and exchanges the reports.
async fn open_ucx(
    oob: &dyn Oob,
    settings: &Settings,
    roster: &Roster,
    on_host: usize,
) -> Result<Box<Ucx>> {
    let (opened, outcomes) = start_ucx(oob, settings, on_host as u32).await?;
    let (_, mut bytes) = report(&opened);
    let words = outcomes.iter().map(|[_, len]| len.div_ceil(8) as usize).max().unwrap_or(0);
    bytes.resize(words * 8, 0);
    let mine: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect();
    let all = allgather(oob, &mine).await?;

    let (mut ucx, _) = opened?;
    if let Some((rank, &[status, len])) = outcomes.iter().enumerate().find(|(_, it)| it[0] != 0) {
        let text = all[rank * words..].iter().flat_map(|word| word.to_ne_bytes());
        let text: Vec<u8> = text.take(len as usize).collect();
        let (kind, why) = (ErrorKind::from_code(status as i32), String::from_utf8_lossy(&text));
        return Err(Error::new(kind, format_args!("on {}: {why}", roster.name(Peer(rank as u32)))));
    }
    // SAFETY: every rank has opened UCX, and sent its record padded to `words`.
    unsafe { ucx.introduce(all) };
    Ok(ucx)
}

#[cfg(test)]
mod tests {
    #[test]
    fn nodes_are_numbered_by_first_appearance_and_the_unattached_stand_alone() {
        let hosts = [Some(9), Some(2), None, Some(9), None, Some(2), Some(4)];
        assert_eq!(*super::number_nodes(hosts.into_iter()), [0, 1, 2, 0, 3, 1, 4]);
    }
}
