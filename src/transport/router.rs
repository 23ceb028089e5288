//! All of a domain's peers behind one transport: shared memory within the node, and a network beyond it.

use super::shm::Shm;
use super::{Link, Tagged, Ucx};
use crate::engine::{
    Buffer, CallId, CmaHandle, Completion, Cooperation, Epoch, Generation, Handle, Header,
    InvitationHandle, MappedHandle, Packet, Peer, TransferId, Transport, Usage, Verdict,
};

pub(crate) struct Router {
    shm: Option<Shm>,
    /// Absent if all peers share the segment, and so have their own numbers in it.
    network: Option<Network>,
}

/// What reaches the peers that share no memory with this one.
pub(crate) enum Remote {
    Ucx(Box<Ucx>),
    Tagged(Box<Tagged>),
}

struct Network {
    remote: Remote,
    /// Each peer's rank on this node, or [`REMOTE`].
    local_ranks: Box<[Peer]>,
    /// The peers of this node, in that order.
    neighbours: Box<[Peer]>,
}

const REMOTE: Peer = Peer(u32::MAX);

/// Evaluates `$call` with the transport in a [`Remote`].
macro_rules! remotely {
    ($remote:expr, |$transport:ident| $call:expr) => {
        match $remote {
            Remote::Ucx($transport) => $call,
            Remote::Tagged($transport) => $call,
        }
    };
}

/// Evaluates `$call` with the transport that serves `$peer`, and with the peer's number there.
macro_rules! route {
    ($router:ident, $peer:ident, |$transport:ident| $call:expr) => {{
        let $peer = match &mut $router.network {
            None => $peer,
            Some(Network { remote, local_ranks, .. }) => match local_ranks[$peer.index()] {
                REMOTE => return remotely!(remote, |$transport| $call),
                local => local,
            },
        };
        let $transport = $router.shm.as_mut().expect("a peer is local only in a segment");
        $call
    }};
}

impl Router {
    pub fn one_node(shm: Shm) -> Self {
        Self { shm: Some(shm), network: None }
    }

    /// `local_ranks` says where each peer is in the segment of `shm`, if it is attached to that.
    pub fn new(
        shm: Option<Shm>,
        remote: Remote,
        local_ranks: impl Iterator<Item = Option<u32>>,
    ) -> Self {
        let local_ranks: Box<[Peer]> = local_ranks.map(|rank| rank.map_or(REMOTE, Peer)).collect();
        let mut neighbours = vec![REMOTE; shm.as_ref().map_or(0, Shm::ranks)];
        for (peer, local) in (0..).zip(&local_ranks).filter(|(_, local)| **local != REMOTE) {
            neighbours[local.index()] = Peer(peer);
        }
        Self { shm, network: Some(Network { remote, local_ranks, neighbours: neighbours.into() }) }
    }

    /// The shared memory that reaches a peer, and the peer's number there.
    #[inline(always)]
    fn local(&mut self, peer: Peer) -> Option<(&mut Shm, Peer)> {
        let local = match &self.network {
            None => peer,
            Some(network) => Some(network.local_ranks[peer.index()]).filter(|&it| it != REMOTE)?,
        };
        Some((self.shm.as_mut()?, local))
    }

    pub fn shm(&mut self) -> Option<&mut Shm> {
        self.shm.as_mut()
    }

    pub fn ucx(&mut self) -> Option<&mut Ucx> {
        match &mut self.network.as_mut()?.remote {
            Remote::Ucx(ucx) => Some(ucx),
            Remote::Tagged(_) => None,
        }
    }

    #[cfg(test)]
    pub fn tagged(&mut self) -> Option<&mut Tagged> {
        match &mut self.network.as_mut()?.remote {
            Remote::Ucx(_) => None,
            Remote::Tagged(tagged) => Some(tagged),
        }
    }

    /// Whether progress may call the client's own network, which only the client's threads may do.
    pub fn calls_client(&self) -> bool {
        matches!(self.network, Some(Network { remote: Remote::Tagged(_), .. }))
    }

    /// The same on all ranks.
    pub fn link(&self) -> Option<Link> {
        self.network.as_ref().map(|network| match &network.remote {
            Remote::Ucx(ucx) => ucx.link(),
            Remote::Tagged(_) => Tagged::LINK,
        })
    }
}

// SAFETY: each payload and transfer is one of a transport that makes the same promise.
unsafe impl Transport for Router {
    fn try_send(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        generation: Option<Generation>,
    ) -> Option<usize> {
        route!(self, to, |transport| transport.try_send(to, header, payload, generation))
    }

    #[inline(always)]
    fn try_send_whole(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        generation: Option<Generation>,
    ) -> bool {
        let Some((shm, to)) = self.local(to) else { return false };
        shm.try_send_whole(to, header, payload, generation)
    }

    fn is_near(&self, peer: Peer) -> bool {
        self.network.as_ref().is_none_or(|network| network.local_ranks[peer.index()] != REMOTE)
    }

    #[inline(always)]
    fn is_flushed(&mut self, to: Peer) -> bool {
        self.network.is_none() || route!(self, to, |transport| transport.is_flushed(to))
    }

    fn has_flushed_call(&mut self, to: Peer, call: CallId) -> bool {
        route!(self, to, |transport| transport.has_flushed_call(to, call))
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        route!(self, from, |transport| transport.peek(from))
    }

    #[inline(always)]
    fn pop(&mut self, from: Peer) {
        route!(self, from, |transport| transport.pop(from))
    }

    #[inline(always)]
    fn spin(&mut self, from: Peer, len: usize) {
        route!(self, from, |transport| transport.spin(from, len))
    }

    /// A network's packets are found by progress.
    #[inline(always)]
    fn try_recv_whole(
        &mut self,
        from: Peer,
        header: &Header,
        may_spin: bool,
        consume: impl FnOnce(*const [u8]),
    ) -> bool {
        let Some((shm, from)) = self.local(from) else { return false };
        shm.try_recv_whole(from, header, may_spin, consume)
    }

    /// The network is left alone unless a peer on it is wanted, as that may take a system call.
    #[inline(always)]
    fn progress(
        &mut self,
        mut wanted: impl Iterator<Item = Peer>,
        completions: &mut Vec<Completion>,
    ) -> bool {
        let moved = self.shm.as_mut().is_some_and(|shm| shm.progress([].into_iter(), completions));
        let Some(Network { remote, local_ranks, .. }) = &mut self.network else { return moved };
        let is_wanted = wanted.any(|peer| local_ranks[peer.index()] == REMOTE);
        moved
            | (is_wanted && remotely!(remote, |transport| transport.progress(wanted, completions)))
    }

    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>) {
        let known = rung.len();
        self.shm.iter_mut().for_each(|shm| shm.poll_doorbells(rung));
        if let Some(Network { remote, neighbours, .. }) = &mut self.network {
            rung[known..].iter_mut().for_each(|local| *local = neighbours[local.index()]);
            remotely!(remote, |transport| transport.poll_doorbells(rung));
        }
    }

    fn verdict(&mut self, peer: Peer) -> Option<Verdict> {
        route!(self, peer, |transport| transport.verdict(peer))
    }

    fn is_connected(&mut self, peer: Peer) -> bool {
        route!(self, peer, |transport| transport.is_connected(peer))
    }

    fn watch_peer(&mut self, peer: Peer) {
        route!(self, peer, |transport| transport.watch_peer(peer))
    }

    #[inline(always)]
    fn export(&mut self, to: Peer, data: &[u8], usage: Usage) -> Option<Handle> {
        route!(self, to, |transport| transport.export(to, data, usage))
    }

    unsafe fn read(&mut self, from: Peer, handle: &CmaHandle, into: *mut [u8]) -> bool {
        // SAFETY: the caller's promise.
        route!(self, from, |transport| unsafe { transport.read(from, handle, into) })
    }

    fn attach(&mut self, from: Peer, handle: &MappedHandle, len: usize) -> Option<*const u8> {
        route!(self, from, |transport| transport.attach(from, handle, len))
    }

    unsafe fn invite(
        &mut self,
        sender: Peer,
        into: *mut u8,
        own: Option<*const u8>,
        len: usize,
    ) -> Option<(InvitationHandle, usize)> {
        // SAFETY: the caller's promise.
        route!(self, sender, |transport| unsafe { transport.invite(sender, into, own, len) })
    }

    fn withdraw(&mut self, sender: Peer, id: TransferId) -> Cooperation {
        route!(self, sender, |transport| transport.withdraw(sender, id))
    }

    fn accept(
        &mut self,
        receiver: Peer,
        invitation: &InvitationHandle,
        len: usize,
        work: impl FnOnce(*mut u8, *const u8),
    ) {
        route!(self, receiver, |transport| transport.accept(receiver, invitation, len, work))
    }

    fn epoch(&mut self, of: Peer) -> Option<Epoch> {
        route!(self, of, |transport| transport.epoch(of))
    }

    fn revoke(&mut self) {
        self.shm.iter_mut().for_each(Shm::revoke);
    }

    #[inline(always)]
    fn prefers_transfer(&mut self, to: Peer, len: usize, usage: Usage) -> bool {
        route!(self, to, |transport| transport.prefers_transfer(to, len, usage))
    }

    unsafe fn post_send(&mut self, to: Peer, rts: &Header, data: Buffer, id: TransferId) {
        // SAFETY: the caller's promise.
        route!(self, to, |transport| unsafe { transport.post_send(to, rts, data, id) })
    }

    unsafe fn post_recv(&mut self, from: Peer, handle: u64, into: Buffer, id: TransferId) -> bool {
        // SAFETY: the caller's promise.
        route!(self, from, |transport| unsafe { transport.post_recv(from, handle, into, id) })
    }

    fn discard(&mut self, from: Peer, handle: u64) {
        route!(self, from, |transport| transport.discard(from, handle))
    }

    fn cancel(&mut self, id: TransferId) {
        self.shm.iter_mut().for_each(|shm| shm.cancel(id));
        if let Some(Network { remote, .. }) = &mut self.network {
            remotely!(remote, |transport| transport.cancel(id));
        }
    }
}
