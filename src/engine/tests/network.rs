//! A network that is as awkward as [`Transport`] allows.
//!
//! Within a host, packets arrive at once, and messages may be read where they lie. Between hosts,
//! packets arrive when the test says so, and are lost if their sender leaves first. Transfers move
//! piece by piece, their RTS overtakes packets, and each end hears of its completion in its own time.

use super::gpu::{self, Gpu};
use crate::engine::{
    Buffer, Cause, CmaHandle, Completion, Cooperation, Epoch, FRAGMENT_ALIGN, Generation, Handle,
    Header, InvitationHandle, MappedHandle, Packet, PacketKind, Peer, TransferId, Transport, Usage,
    Verdict,
};
use crate::error::{Result, error};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use fastrand::Rng;

#[derive(Clone, Copy, Debug)]
pub struct Conditions {
    /// The packets that fit between two peers, besides one abort.
    pub room: usize,
    pub longest_packet: usize,
    /// Whether packets are cut wherever they may be.
    pub ragged: bool,
    /// The shortest message that gets a handle within a host, and a transfer between hosts.
    pub handle_from: usize,
    pub transfer_from: usize,
    pub transfers_device_memory: bool,
    pub failed_reads: f32,
}

impl Conditions {
    /// Nothing but packets.
    pub const PLAIN: Self = Self {
        room: 8,
        longest_packet: 16 << 10,
        ragged: false,
        handle_from: usize::MAX,
        transfer_from: usize::MAX,
        transfers_device_memory: false,
        failed_reads: 0.0,
    };
}

/// What a run has exercised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Route {
    Eager,
    Credit,
    Cts,
    Cma,
    Mapped,
    Cooperative,
    Ipc,
    Kernel,
    Transfer,
    DeviceTransfer,
    Discarded,
    Cancelled,
    Lost,
    Unreachable,
}

#[derive(Default)]
struct Wire {
    packets: VecDeque<(Header, Box<[u8]>)>,
    /// How many of the newest have yet to arrive.
    in_flight: usize,
    is_rung: bool,
    /// What its sender is told when it next asks.
    verdict: Option<Verdict>,
}

/// One end of a transfer.
struct End {
    peer: Peer,
    id: TransferId,
    address: usize,
    is_cancelled: bool,
}

struct Transfer {
    to: Peer,
    /// Until it has arrived.
    rts: Option<Header>,
    /// Each is absent before it is posted, and after its completion.
    ends: [Option<End>; 2],
    len: usize,
    moved: usize,
}

fn is_urgent(header: &Header) -> bool {
    header.is(PacketKind::Abort) || header.is(PacketKind::Lost)
}

/// Ranks take turns here, so whether a sender was in time is drawn, and it then works when it reads
/// the packet.
struct Invited {
    receiver: Peer,
    into: *mut u8,
    own: *const u8,
    was_sent: bool,
    /// While its sender owes the work.
    transfer: Option<TransferId>,
}

pub struct Network {
    rng: Rng,
    conditions: Conditions,
    hosts: Vec<u32>,
    /// By sender, then by receiver.
    wires: Vec<Wire>,
    transfers: Vec<Transfer>,
    invitations: Vec<Invited>,
    completions: Vec<Vec<Completion>>,
    pub gpus: Vec<Rc<Gpu>>,
    epochs: Vec<Epoch>,
    left: Vec<bool>,
    pub routes: BTreeSet<Route>,
    /// Grows whenever anything moves.
    pub events: u64,
}

impl Network {
    pub fn new(seed: u64, conditions: Conditions, hosts: &[u32]) -> Rc<RefCell<Self>> {
        let (peers, mut rng) = (hosts.len(), Rng::with_seed(seed));
        Rc::new(RefCell::new(Self {
            gpus: (0..peers).map(|_| Gpu::new(rng.fork(), conditions.failed_reads)).collect(),
            rng,
            conditions,
            hosts: hosts.to_vec(),
            wires: (0..peers * peers).map(|_| Wire::default()).collect(),
            transfers: Vec::new(),
            invitations: Vec::new(),
            completions: (0..peers).map(|_| Vec::new()).collect(),
            epochs: alloc::vec![0; peers],
            left: alloc::vec![false; peers],
            routes: BTreeSet::new(),
            events: 0,
        }))
    }

    fn wire(&mut self, from: Peer, to: Peer) -> &mut Wire {
        &mut self.wires[from.index() * self.hosts.len() + to.index()]
    }

    fn is_remote(&self, a: Peer, b: Peer) -> bool {
        self.hosts[a.index()] != self.hosts[b.index()]
    }

    /// Lets each wire, transfer and GPU get on a little, with this probability.
    pub fn advance(&mut self, probability: f32) {
        for wire in self.wires.iter_mut().filter(|wire| wire.in_flight > 0) {
            if self.rng.f32() < probability {
                wire.in_flight = self.rng.usize(..wire.in_flight);
                wire.is_rung |= wire.packets.iter().any(|(header, _)| is_urgent(header));
                self.events += 1;
            }
        }
        for number in 0..self.transfers.len() {
            if self.transfers[number].ends.iter().any(Option::is_some)
                && self.rng.f32() < probability
            {
                self.events += u64::from(self.advance_transfer(number));
            }
        }
        for (gpu, _) in self.gpus.iter().zip(&self.left).filter(|(_, left)| !**left) {
            self.events += u64::from(self.rng.f32() < probability && gpu.advance(&mut self.routes));
        }
    }

    fn advance_transfer(&mut self, number: usize) -> bool {
        let Transfer { to, rts, ends, len, moved } = &mut self.transfers[number];
        let (to, is_cancelled) = (*to, |end: &mut End| end.is_cancelled);
        if let Some(end) = ends.iter_mut().find_map(|end| end.take_if(is_cancelled)) {
            self.routes.insert(Route::Cancelled);
            self.complete(end, Err(error!(Io, "cancelled")));
        } else if *moved == *len {
            let first = self.rng.usize(..2);
            let end = ends[first].take().or_else(|| ends[1 - first].take()).unwrap();
            self.complete(end, Ok(()));
        } else if let [Some(End { peer: from, .. }), _] = *ends
            && let Some(rts) = rts.take()
        {
            let wire = self.wire(from, to);
            let packet = (rts, Handle::Network(number as u64).encode().into());
            wire.packets.insert(wire.packets.len() - wire.in_flight, packet);
            wire.is_rung = true;
        } else if let [Some(from), Some(into)] = ends {
            let part = self.rng.usize(1..=*len - *moved).max((*len - *moved).min(*len / 3));
            // SAFETY: neither end has completed, and the world keeps its memory anyway.
            unsafe {
                with_exposed_provenance_mut::<u8>(into.address + *moved)
                    .copy_from(with_exposed_provenance(from.address + *moved), part);
            }
            *moved += part;
        } else {
            return false;
        }
        true
    }

    fn complete(&mut self, End { peer, id, .. }: End, result: Result<()>) {
        self.completions[peer.index()].push(Completion { id, result });
    }

    /// Loses some of the data on its way between two hosts, and may have the sender give up waiting.
    pub fn disturb(&mut self, from: Peer, to: Peer) {
        if !self.is_remote(from, to) {
            return;
        }
        let (mut rng, wire) = (self.rng.fork(), self.wire(from, to));
        let verdicts = [Verdict::Theirs(Cause::CutOff), Verdict::Ours(Cause::Rejects)];
        wire.verdict = verdicts.get(rng.usize(..4)).copied();
        let in_flight = wire.packets.iter_mut().rev().take(wire.in_flight);
        let lost =
            in_flight.filter(|(header, data)| header.has_data() && !data.is_empty() && rng.bool());
        let lose = |(header, data): &mut (Header, Box<[u8]>)| {
            let credit = header.is(PacketKind::Eager).then(|| (data.len() as u32).to_le_bytes());
            (*header, *data) =
                (header.with(PacketKind::Lost), credit.into_iter().flatten().collect());
        };
        let count = lost.map(lose).count();
        self.routes.extend((count > 0).then_some(Route::Lost));
    }

    pub fn leave(&mut self, peer: Peer) {
        self.left[peer.index()] = true;
        for to in 0..self.hosts.len() as u32 {
            let wire = self.wire(peer, Peer(to));
            wire.packets.truncate(wire.packets.len() - core::mem::take(&mut wire.in_flight));
        }
        for transfer in &mut self.transfers {
            let is_done = transfer.moved == transfer.len;
            for end in &mut transfer.ends {
                end.take_if(|end| end.peer == peer);
            }
            // What has moved is reported before a death is.
            let survivor = transfer.ends.iter_mut().find_map(|end| end.take_if(|_| is_done));
            let completion =
                survivor.map(|End { peer, id, .. }| (peer, Completion { id, result: Ok(()) }));
            completion.into_iter().for_each(|(peer, it)| self.completions[peer.index()].push(it));
        }
    }

    fn push(&mut self, from: Peer, to: Peer, header: &Header, payload: &[u8]) -> bool {
        let (room, remote) = (self.conditions.room, self.is_remote(from, to));
        let (wire, is_abort) = (self.wire(from, to), header.is(PacketKind::Abort));
        let fits = wire.packets.len() < room + usize::from(is_abort);
        if fits {
            wire.packets.push_back((*header, payload.into()));
            wire.in_flight += usize::from(remote);
        }
        wire.is_rung |= !fits || is_abort;
        self.events += u64::from(fits);
        fits
    }
}

pub struct Port {
    me: Peer,
    network: Rc<RefCell<Network>>,
    /// What was sent in each generation from each span.
    shared: BTreeMap<(Generation, usize, usize), Box<[u8]>>,
}

impl Port {
    pub fn new(network: &Rc<RefCell<Network>>, me: Peer) -> Self {
        Self { me, network: Rc::clone(network), shared: BTreeMap::new() }
    }

    pub fn peers(&self) -> u32 {
        self.network.borrow().hosts.len() as u32
    }

    fn end(&self, buffer: &Buffer, id: TransferId) -> Option<End> {
        assert_eq!(buffer.device.is_some(), gpu::is_on_device(buffer.address));
        let route = if buffer.device.is_some() { Route::DeviceTransfer } else { Route::Transfer };
        self.network.borrow_mut().routes.insert(route);
        Some(End { peer: self.me, id, address: gpu::on_host(buffer.address), is_cancelled: false })
    }
}

fn handle_of<const N: usize>(data: &[u8]) -> [u8; N] {
    core::array::from_fn(|at| data.as_ptr().expose_provenance().to_ne_bytes()[at % 8])
}

fn address_in(handle: &[u8]) -> *const u8 {
    with_exposed_provenance(usize::from_ne_bytes(handle.as_chunks().0[0]))
}

// SAFETY: a payload is a box that lives until it is popped, and a completion removes its end.
unsafe impl Transport for Port {
    fn try_send(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        generation: Option<Generation>,
    ) -> Option<usize> {
        let network = &mut *self.network.borrow_mut();
        let Conditions { longest_packet, ragged, .. } = network.conditions;
        let cut = if ragged { network.rng.usize(1..=longest_packet) } else { longest_packet };
        let cut = if header.has_data() { cut.next_multiple_of(FRAGMENT_ALIGN) } else { usize::MAX };
        let data = &data[..cut.min(data.len())];
        if !network.push(self.me, to, header, data) {
            return None;
        }
        if header.is(PacketKind::Invitation) {
            network.invitations.last_mut().unwrap().was_sent = true;
        }
        network.routes.extend(match header.kind() {
            Some(PacketKind::Eager) => Some(Route::Eager),
            Some(PacketKind::Cts) => Some(Route::Cts),
            Some(PacketKind::Credit) => Some(Route::Credit),
            _ => None,
        });
        if let Some(generation) = generation {
            let origin = (generation, data.as_ptr().addr(), data.len());
            let first = self.shared.entry(origin).or_insert_with(|| data.into());
            assert!(**first == *data, "one generation stood for different bytes");
        }
        Some(data.len())
    }

    fn try_send_whole(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        generation: Option<Generation>,
    ) -> bool {
        self.is_near(to)
            && data.len() <= FRAGMENT_ALIGN
            && self.try_send(to, header, data, generation).is_some()
    }

    fn is_near(&self, peer: Peer) -> bool {
        !self.network.borrow().is_remote(self.me, peer)
    }

    fn is_flushed(&mut self, to: Peer) -> bool {
        let network = &mut *self.network.borrow_mut();
        let (has_left, wire) = (network.left[to.index()], network.wire(self.me, to));
        let mut in_flight = wire.packets.iter().rev().take(wire.in_flight);
        in_flight.all(|(header, _)| has_left && !header.has_data())
    }

    fn peek(&mut self, from: Peer) -> Option<Packet> {
        let network = &mut *self.network.borrow_mut();
        let Wire { packets, in_flight, .. } = network.wire(from, self.me);
        let (header, payload) = packets.front().filter(|_| packets.len() > *in_flight)?;
        Some(Packet { header: *header, payload: &raw const **payload })
    }

    fn pop(&mut self, from: Peer) {
        let network = &mut *self.network.borrow_mut();
        network.wire(from, self.me).packets.pop_front().expect("only what was peeked at is popped");
        network.events += 1;
    }

    fn progress(
        &mut self,
        _: impl Iterator<Item = Peer>,
        completions: &mut Vec<Completion>,
    ) -> bool {
        let ours = &mut self.network.borrow_mut().completions[self.me.index()];
        let moved = !ours.is_empty();
        completions.append(ours);
        moved
    }

    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>) {
        let (peers, network) = ((0..self.peers()).map(Peer), &mut *self.network.borrow_mut());
        rung.extend(
            peers.filter(|&from| core::mem::take(&mut network.wire(from, self.me).is_rung)),
        );
    }

    fn verdict(&mut self, peer: Peer) -> Option<Verdict> {
        let network = &mut *self.network.borrow_mut();
        let verdict = network.wire(self.me, peer).verdict.take();
        network.routes.extend(verdict.map(|_| Route::Unreachable));
        network.left[peer.index()].then_some(Verdict::DEAD).or(verdict)
    }

    fn export(&mut self, to: Peer, data: &[u8], _: Usage) -> Option<Handle> {
        let (epoch, network) = (self.epoch(self.me)?, &mut *self.network.borrow_mut());
        let has_one =
            data.len() >= network.conditions.handle_from && !network.is_remote(self.me, to);
        has_one.then(|| match network.rng.u8(..3) {
            0 => Handle::Cma(epoch, handle_of(data)),
            1 => Handle::Mapped(epoch, handle_of(data)),
            _ => Handle::Cooperative(epoch, handle_of(data)),
        })
    }

    unsafe fn read(&mut self, from: Peer, handle: &CmaHandle, into: *mut [u8]) -> bool {
        let network = &mut *self.network.borrow_mut();
        network.routes.insert(Route::Cma);
        let works =
            !network.left[from.index()] && network.rng.f32() >= network.conditions.failed_reads;
        // SAFETY: `into` is writable, and a world keeps all its buffers until it ends.
        unsafe {
            if works {
                into.cast::<u8>().copy_from_nonoverlapping(address_in(handle), into.len());
            } else {
                into.cast::<u8>().write_bytes(0xbd, into.len());
            }
        }
        works
    }

    /// The sender may revoke during the reading, for the sake of another call.
    fn attach(&mut self, from: Peer, handle: &MappedHandle, _: usize) -> Option<*const u8> {
        let network = &mut *self.network.borrow_mut();
        network.routes.insert(Route::Mapped);
        network.epochs[from.index()] += u64::from(network.rng.u8(..4) == 0);
        (network.rng.f32() >= network.conditions.failed_reads).then(|| address_in(handle))
    }

    unsafe fn invite(
        &mut self,
        _: Peer,
        into: *mut u8,
        own: Option<*const u8>,
        len: usize,
    ) -> Option<(InvitationHandle, usize)> {
        let Network { rng, invitations, .. } = &mut *self.network.borrow_mut();
        let start = rng.usize(..=len / FRAGMENT_ALIGN) * FRAGMENT_ALIGN;
        let (into, own) = (into.wrapping_add(start), own.unwrap_or(into).wrapping_add(start));
        let number = invitations.len().to_ne_bytes();
        invitations.push(Invited { receiver: self.me, into, own, was_sent: false, transfer: None });
        Some((core::array::from_fn(|at| number[at % number.len()]), start))
    }

    fn withdraw(&mut self, _: Peer, id: TransferId) -> Cooperation {
        let network = &mut *self.network.borrow_mut();
        let invited = network.invitations.last_mut().unwrap();
        invited.transfer = (invited.was_sent && network.rng.bool()).then_some(id);
        if invited.transfer.is_some() { Cooperation::Writing } else { Cooperation::Withdrawn }
    }

    fn accept(
        &mut self,
        _: Peer,
        invitation: &InvitationHandle,
        _: usize,
        work: impl FnOnce(*mut u8, *const u8),
    ) {
        let network = &mut *self.network.borrow_mut();
        let invited = &mut network.invitations[usize::from_ne_bytes(invitation.as_chunks().0[0])];
        if let Some(id) = invited.transfer.take() {
            work(invited.into, invited.own);
            network.completions[invited.receiver.index()].push(Completion { id, result: Ok(()) });
            network.routes.insert(Route::Cooperative);
        }
    }

    fn epoch(&mut self, of: Peer) -> Option<Epoch> {
        let network = self.network.borrow();
        (!network.is_remote(self.me, of)).then(|| network.epochs[of.index()])
    }

    fn revoke(&mut self) {
        self.network.borrow_mut().epochs[self.me.index()] += 1;
    }

    fn prefers_transfer(&mut self, to: Peer, len: usize, usage: Usage) -> bool {
        let network = self.network.borrow();
        let Conditions { transfer_from, transfers_device_memory, .. } = network.conditions;
        network.is_remote(self.me, to)
            && len >= transfer_from
            && (transfers_device_memory || !usage.is_on_device)
    }

    unsafe fn post_send(&mut self, to: Peer, rts: &Header, data: Buffer, id: TransferId) {
        let (rts, ends) = (Some(*rts), [self.end(&data, id), None]);
        self.network.borrow_mut().transfers.push(Transfer {
            to,
            rts,
            ends,
            len: data.len,
            moved: 0,
        });
    }

    unsafe fn post_recv(&mut self, _: Peer, handle: u64, into: Buffer, id: TransferId) -> bool {
        let end = self.end(&into, id);
        let transfer = &mut self.network.borrow_mut().transfers[handle as usize];
        assert!(transfer.len == into.len && transfer.ends[1].is_none() && transfer.moved == 0);
        transfer.ends[1] = end;
        true
    }

    fn discard(&mut self, _: Peer, handle: u64) {
        let network = &mut *self.network.borrow_mut();
        network.routes.insert(Route::Discarded);
        let transfer = &mut network.transfers[handle as usize];
        assert!(transfer.ends[1].is_none() && transfer.moved == 0);
        transfer.moved = transfer.len;
    }

    fn cancel(&mut self, id: TransferId) {
        let network = &mut *self.network.borrow_mut();
        for invited in network.invitations.iter_mut().filter(|it| it.receiver == self.me) {
            let ended = invited.transfer.take_if(|it| *it == id);
            network.completions[self.me.index()]
                .extend(ended.map(|id| Completion { id, result: Ok(()) }));
        }
        let ends = network.transfers.iter_mut().flat_map(|transfer| &mut transfer.ends).flatten();
        ends.filter(|end| (end.peer, end.id) == (self.me, id))
            .for_each(|end| end.is_cancelled = true);
    }
}
