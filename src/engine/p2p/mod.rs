//! Point-to-point messages, each named by its peer, call, segment and ordinal.
//!
//! A message is eager if it has [`credit`] and its transport knows no better way: its fragments go
//! unasked. Otherwise it waits with its sender, for a [`rendezvous`].
//!
//! A send is done when all its packets are beyond this process, and a receive when its FIN is, so
//! a rank that has finished owes nothing. Only peers that an operation waits for are read, and what
//! they sent first goes to the unexpected queue, so that it blocks nothing behind it.

mod connection;
pub(super) mod credit;
mod failures;
mod matching;
mod rendezvous;
mod sink;
mod transfers;

pub(super) use failures::{Abort, Failures, Loss, Origin};
pub(super) use rendezvous::Rendezvous;
pub(super) use sink::{Sink, SinkOp};
pub(super) use transfers::Direction;

use super::aligned::BufferPool;
use super::fault::Verdict;
use super::transport::{Buffer, FRAGMENT_ALIGN, Generation, Packet, Peer, Transport, Usage};
use super::wire::{CallId, Handle, Header, Invitation, PacketKind};
use crate::error::{Error, error};
use crate::reduce::Cpu;
use alloc::boxed::Box;
use alloc::vec::Vec;
use connection::{Connections, Outgoing, Payload, bytes};
use credit::Budget;
use matching::{Posted, Role, Unexpected, UnexpectedQueue};
use transfers::Transfers;
use zerocopy::FromBytes;

/// The packets taken from one peer before the others get their turn.
const BURST: usize = 64;

/// The caller's name for a send or a receive.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token(pub u64);

/// One end's view of a message.
#[derive(Clone, Copy)]
pub(super) struct Message {
    pub peer: Peer,
    /// That of its first eager packet.
    pub header: Header,
    pub token: Token,
}

/// Whether an operation ended as soon as it was started. If not, an [`Event`] follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    Done,
    Pending,
}

pub(super) enum Event {
    Done(Token),
    /// A receive for a device has a handle that the device may use. It is no longer posted.
    Rts(Token, Box<Handle>),
    /// A send from a device has been asked for its data.
    Cts(Token),
    /// A receive has met a packet with this header, which describes another call or length.
    Mismatch(Box<(Message, Header)>),
    /// Some call has lost a message, and may now wait for nothing.
    Lost,
    /// A peer has long waited in this call.
    Probe(Box<(Peer, Header)>),
}

pub(super) struct P2p<T> {
    /// First, so that it lets go of the bounce buffers before they are dropped.
    pub transport: T,
    pub cpu: Cpu,
    connections: Connections,
    unexpected: UnexpectedQueue,
    transfers: Transfers,
    pool: BufferPool,
    pub failures: Failures,
    /// An abort has come, or a message has been lost, since this was last cleared.
    pub has_news: bool,
    /// Whether a moment may be spent on waiting, as nobody else needs this core.
    pub may_spin: bool,
    /// Whether senders may write to this rank's buffers, which a failed call then has to wait for.
    pub may_cooperate: bool,
    pub events: Vec<Event>,
    rung: Vec<Peer>,
}

impl<T: Transport> P2p<T> {
    pub fn new(transport: T, peers: u32, cpu: Cpu) -> Self {
        Self {
            transport,
            cpu,
            connections: Connections::new(peers, Budget::new(peers)),
            unexpected: UnexpectedQueue::default(),
            transfers: Transfers::default(),
            pool: BufferPool::default(),
            failures: Failures::default(),
            has_news: false,
            may_spin: false,
            may_cooperate: false,
            events: Vec::with_capacity(16),
            rung: Vec::with_capacity(16),
        }
    }

    // Sending

    /// Sends a message if that ends it at once, and says whether it did.
    ///
    /// # Safety
    ///
    /// The message is readable.
    #[inline(always)]
    pub unsafe fn try_send(
        &mut self,
        (to, header): (Peer, &Header),
        data: *const u8,
        generation: Option<Generation>,
    ) -> bool {
        let Some(connection) = self.connections.find_mut(to) else { return false };
        // SAFETY: the caller's promise.
        let all = unsafe { bytes(data, header.rest) };
        connection.queue.is_empty()
            && connection.credit.spend_if(
                header.rest,
                #[inline(always)]
                || self.transport.try_send_whole(to, header, all, generation),
            )
    }

    /// Sends host memory.
    ///
    /// # Safety
    ///
    /// The message is readable and unchanged until the send is done, or its call is
    /// [released](Self::holds_buffers). The same goes for the memory of every other operation.
    #[inline(never)]
    pub unsafe fn send(
        &mut self,
        message: Message,
        data: *const u8,
        generation: Option<Generation>,
        usage: Usage,
    ) -> Status {
        let Message { peer, header, token } = message;
        // SAFETY: the caller's promise.
        if unsafe { self.try_send((peer, &message.header), data, generation) } {
            return Status::Done;
        }
        // SAFETY: the caller's promise.
        let all = unsafe { bytes(data, header.rest) };
        if let Some(handle) = self.transport.export(peer, all, usage) {
            return self.rendezvous(message).send_rts(handle, Some(data));
        }
        if self.transport.prefers_transfer(peer, all.len(), usage) {
            let buffer = Buffer { address: data.expose_provenance(), len: all.len(), device: None };
            // SAFETY: the caller's promise.
            return unsafe { self.rendezvous(message).post_send(buffer) };
        }
        if !self.connections.get(peer).credit.try_spend(header.rest) {
            // A rank that only sends has had no reason to read its credit updates.
            self.transport.progress([peer].into_iter(), &mut self.transfers.completions);
            self.read_all(peer);
            if !self.connections.get(peer).credit.try_spend(header.rest) {
                return self.rendezvous(message).send_rts(Handle::None, Some(data));
            }
        }
        let payload = Payload::Data(data, generation);
        self.enqueue(peer, Outgoing { header, payload, completes: Some(token) })
    }

    pub fn rendezvous(&mut self, message: Message) -> Rendezvous<'_, T> {
        Rendezvous { p2p: self, message }
    }

    /// Sends now if nothing is ahead and there is room, and otherwise queues what is left.
    #[inline(never)]
    fn enqueue(&mut self, to: Peer, mut outgoing: Outgoing) -> Status {
        if !self.connections.get(to).queue.is_empty() || !outgoing.transmit(&mut self.transport, to)
        {
            self.connections.activate(to).queue.push_back(outgoing);
            return Status::Pending;
        }
        let Outgoing { header, completes: Some(token), .. } = outgoing else {
            return Status::Pending;
        };
        self.end_when_flushed(Message { peer: to, header, token })
    }

    #[inline(always)]
    fn end_when_flushed(&mut self, Message { peer, header, token }: Message) -> Status {
        if self.transport.is_flushed(peer) {
            return Status::Done;
        }
        self.connections.activate(peer).unflushed.push((header.call, token));
        Status::Pending
    }

    // Receiving

    /// Receives a message if it is waiting whole at the head of the transport, and says whether it did.
    /// A receive that `may_spin` first watches for it a moment, if nothing else could use that time:
    /// it would take about as long to post it and to have progress serve it.
    ///
    /// # Safety
    ///
    /// The memory of the sink is valid, and fits the message.
    #[inline(always)]
    pub unsafe fn try_recv(
        &mut self,
        (from, header): (Peer, &Header),
        sink: Sink,
        may_spin: bool,
    ) -> bool {
        let may_spin = may_spin && self.may_spin && !self.is_busy() && self.unexpected.is_empty();
        let cpu = self.cpu;
        let has_come = self.transport.try_recv_whole(
            from,
            header,
            may_spin,
            // SAFETY: the caller's promise, and the payload is the transport's.
            #[inline(always)]
            |payload| unsafe { sink.consume(cpu, payload) },
        );
        if has_come {
            self.release_credit(from, header.rest as usize, header.rest);
        }
        has_come
    }

    /// Receives a message.
    ///
    /// # Safety
    ///
    /// As for [`Self::send`], for the memory of the sink, which fits the message.
    #[inline(always)]
    pub unsafe fn recv(&mut self, message: Message, sink: Sink) -> Status {
        // SAFETY: the caller's promise.
        if unsafe { self.try_recv((message.peer, &message.header), sink, false) } {
            return Status::Done;
        }
        match self.unexpected.is_empty() {
            true => self.post(message, Role::Recv(sink)),
            false => self.recv_unexpected(message, sink),
        }
    }

    #[inline(never)]
    fn recv_unexpected(&mut self, message: Message, sink: Sink) -> Status {
        let Some(mut unexpected) = self.unexpected.remove(message.peer, &message.header) else {
            return self.post(message, Role::Recv(sink));
        };
        let status = self.deliver(message, sink, &unexpected.as_packet());
        self.pool.put(unexpected.buffer);
        status
    }

    #[inline(always)]
    fn post(&mut self, Message { peer, header, token }: Message, role: Role) -> Status {
        self.connections.activate(peer).posted.insert(Posted { header, token, role });
        Status::Pending
    }

    /// Gives a packet to its receive, which is posted again if more are due.
    #[inline(always)]
    fn deliver(&mut self, mut message: Message, mut sink: Sink, packet: &Packet) -> Status {
        let (header, len, rest) = (&packet.header, packet.payload.len(), message.header.rest);
        if header.signature != message.header.signature || header.rest != rest {
            self.drop_packet(message.peer, packet);
            self.events.push(Event::Mismatch(Box::new((message, *header))));
            return Status::Pending;
        }
        if !header.has_data() {
            // SAFETY: the payload is readable until this returns.
            let handle = Handle::decode(unsafe { &*packet.payload });
            return self.rendezvous(message).answer(sink, handle);
        }
        if len != rest as usize && (len > rest as usize || !len.is_multiple_of(FRAGMENT_ALIGN)) {
            return self.lose(
                message.peer,
                header.call,
                error!(Io, "a fragment does not fit its message"),
            );
        }
        // SAFETY: the payload is the transport's or ours, and the sink has room for `rest` bytes.
        unsafe { sink.consume(self.cpu, packet.payload) };
        if header.is(PacketKind::Eager) {
            self.release_credit(message.peer, len, rest);
        }
        if len == rest as usize {
            return Status::Done;
        }
        sink.advance(len);
        message.header.rest -= len as u32;
        self.post(message, Role::Recv(sink))
    }

    #[inline(always)]
    fn release_credit(&mut self, peer: Peer, len: usize, rest: u32) {
        if self.connections.get(peer).credit.consume(len, rest) {
            self.send_credit(peer);
        }
    }

    #[cold]
    fn send_credit(&mut self, to: Peer) {
        self.connections.get(to).credit.give_back(|bytes| {
            let mut update = Header::default().with(PacketKind::Credit);
            update.rest = bytes;
            self.transport.try_send(to, &update, &[], None).is_some()
        });
    }

    // Progress

    /// Gives each active peer a turn, and says whether anything moved. A peer is read no further
    /// than to its next event, so that the receives that follow from that are posted in time.
    ///
    /// If it `may_spin`, and waits for one peer's packets alone, it watches for them a moment.
    #[inline(always)]
    pub fn progress(&mut self, may_spin: bool) -> bool {
        let (wanted, mut place) = (self.connections.active.iter().copied(), 0);
        let mut moved = match self.transfers.posted.is_empty() {
            true => self.transport.progress(wanted, &mut self.transfers.completions),
            false => self.progress_transport(),
        };
        while let Some(&peer) = self.connections.active.get(place) {
            let is_alone = self.connections.active.len() == 1;
            let connection = self.connections.get(peer);
            if connection.is_sending() {
                moved |= connection.flush(&mut self.transport, peer, &mut self.events);
            } else if may_spin && is_alone {
                self.transport.spin(peer, connection.posted.first_len());
            }
            moved |= self.serve(peer);
            place += usize::from(!self.connections.deactivate_if_idle(place));
        }
        if !self.transfers.completions.is_empty() {
            self.end_transfers();
            moved = true;
        }
        moved
    }

    /// Reads a burst of packets for what is posted, up to an event, and says whether there were any.
    #[inline(always)]
    fn serve(&mut self, from: Peer) -> bool {
        let events = self.events.len();
        for taken in 0..BURST {
            let posted = &mut self.connections.get(from).posted;
            let packet = if posted.is_empty() { None } else { self.transport.peek(from) };
            let Some(packet) = packet else { return taken > 0 };
            if let Some(token) = posted.complete_first(self.cpu, &packet) {
                self.transport.pop(from);
                self.release_credit(from, packet.payload.len(), packet.header.rest);
                self.events.push(Event::Done(token));
                break;
            }
            self.dispatch(from, &{ packet });
            if self.events.len() > events {
                break;
            }
        }
        true
    }

    /// Reads all that a peer has sent, which flow control keeps finite.
    #[inline(never)]
    pub fn read_all(&mut self, from: Peer) {
        while let Some(packet) = self.transport.peek(from) {
            self.dispatch(from, &packet);
        }
    }

    /// Acts on the packet that was just peeked at, and pops it.
    #[inline(never)]
    fn dispatch(&mut self, from: Peer, packet: &Packet) {
        let theirs = &packet.header;
        if !theirs.has_data() && !theirs.is(PacketKind::Rts) {
            // SAFETY: the payload is readable until it is popped.
            self.dispatch_control(from, theirs, unsafe { &*packet.payload });
        } else if self.is_void(from, theirs) {
            self.drop_packet(from, packet);
        } else if let Some(Posted { header, token, role: Role::Recv(sink) }) =
            self.connections.get(from).posted.remove(theirs, false)
        {
            let status = self.deliver(Message { peer: from, header, token }, sink, packet);
            self.report(token, status);
        } else {
            self.keep(from, packet);
        }
        self.transport.pop(from);
    }

    fn report(&mut self, token: Token, status: Status) {
        self.events.extend((status == Status::Done).then_some(Event::Done(token)));
    }

    /// Whether its call has been given up here, or it is an RTS that its abort has overtaken.
    #[inline(always)]
    fn is_void(&self, from: Peer, header: &Header) -> bool {
        let (failures, call) = (&self.failures, header.call);
        failures.any
            && (failures.is_abandoned(call)
                || (header.is(PacketKind::Rts) && failures.has_aborted(from, call)))
    }

    /// Puts a packet in the unexpected queue.
    #[cold]
    fn keep(&mut self, from: Peer, packet: &Packet) {
        let header = &packet.header;
        // SAFETY: the payload is readable until it is popped, after this returns.
        let payload = unsafe { &*packet.payload };
        if let Err(error) = self.unexpected.add(from, header, payload, &mut self.pool) {
            self.drop_packet(from, packet);
            self.lose(from, header.call, error);
        }
    }

    /// Gives back what a packet that is not delivered has taken.
    #[cold]
    fn drop_packet(&mut self, from: Peer, &Packet { header, payload }: &Packet) {
        if header.is(PacketKind::Eager) {
            self.release_credit(from, payload.len(), header.rest);
        } else if header.is(PacketKind::Rts)
            // SAFETY: the payload is readable until this returns.
            && let Handle::Network(transfer) = Handle::decode(unsafe { &*payload })
        {
            self.transport.discard(from, transfer);
        }
    }

    fn drop_unexpected(&mut self, mut message: Unexpected) {
        self.drop_packet(message.from, &message.as_packet());
        self.pool.put(message.buffer);
    }

    #[inline(never)]
    fn dispatch_control(&mut self, from: Peer, theirs: &Header, payload: &[u8]) {
        let (call, connection) = (theirs.call, self.connections.get(from));
        match theirs.kind() {
            Some(PacketKind::Credit) => connection.credit.grant(theirs.rest),
            Some(kind @ (PacketKind::Cts | PacketKind::Fin)) => {
                let Some(Posted { header, token, role }) = connection.posted.remove(theirs, true)
                else {
                    return;
                };
                let status = match (kind, role) {
                    (PacketKind::Fin, _) => Status::Done,
                    // SAFETY: the send was posted with this data, and has not ended.
                    (_, Role::Send(Some(data))) => unsafe {
                        self.rendezvous(Message { peer: from, header, token }).send_data(data)
                    },
                    _ => return self.events.push(Event::Cts(token)),
                };
                self.report(token, status);
            }
            Some(PacketKind::Invitation) => {
                if let Some(&Posted { header, token, role: Role::Send(Some(data)) }) =
                    connection.posted.find_send(theirs)
                    && let Ok(invitation) = Invitation::read_from_bytes(payload)
                {
                    let rendezvous = self.rendezvous(Message { peer: from, header, token });
                    // SAFETY: the send was posted with this data, and has not ended.
                    unsafe { rendezvous.accept(&invitation, data) };
                }
            }
            Some(PacketKind::Abort) => {
                let Some(abort) = Abort::decode(from, theirs, payload, self.peers()) else {
                    self.lose(from, call, error!(Io, "a packet of an unknown kind came"));
                    return;
                };
                self.failures.note(call, abort);
                self.has_news = true;
                // Its eager messages are still good, but it keeps no others for us.
                while let Some(rts) = self.unexpected.remove_if(from, call, |it| !it.has_data()) {
                    self.drop_unexpected(rts);
                }
            }
            Some(PacketKind::Probe) => self.events.push(Event::Probe(Box::new((from, *theirs)))),
            Some(PacketKind::Farewell) => self.failures.note_farewell(from, call, theirs.rest),
            Some(PacketKind::Lost) => {
                if let Ok(len) = payload.try_into().map(u32::from_le_bytes) {
                    self.release_credit(from, len as usize, theirs.rest);
                }
                self.failures.lose(call, Loss::OnTheWay(from));
                self.has_news = true;
            }
            _ => _ = self.lose(from, call, error!(Io, "a packet of an unknown kind came")),
        }
    }

    #[inline(never)]
    fn end_transfers(&mut self) {
        // A sender that has taken its buffer back has said so before.
        self.poll_doorbells();
        while let Some((mut transfer, result)) = self.transfers.take_completed() {
            let status = self.rendezvous(transfer.message).end_transfer(&mut transfer, result);
            self.report(transfer.message.token, status);
            if let Direction::Bounce(buffer, _) = transfer.direction {
                self.pool.put(buffer);
            }
        }
    }

    /// Reads the peers that have asked for it, although nothing may be posted for them.
    pub fn poll_doorbells(&mut self) {
        self.transport.poll_doorbells(&mut self.rung);
        while let Some(peer) = self.rung.pop() {
            self.read_all(peer);
        }
    }

    /// Lets the transport work for all peers, touches nothing else, and says whether anything moved.
    #[inline(never)]
    pub fn progress_transport(&mut self) -> bool {
        self.transport.progress((0..self.peers()).map(Peer), &mut self.transfers.completions)
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        !self.connections.active.is_empty() || !self.transfers.posted.is_empty()
    }

    pub fn peers(&self) -> u32 {
        self.connections.peers()
    }

    // Failure

    #[cold]
    fn lose(&mut self, peer: Peer, call: CallId, error: Error) -> Status {
        self.failures.lose(call, Loss::Here(peer, error));
        self.report_loss();
        Status::Pending
    }

    pub fn report_loss(&mut self) {
        self.has_news = true;
        self.events.push(Event::Lost);
    }

    /// Ends the operations of all calls that have been [abandoned](Failures::abandon), with no event.
    pub fn purge(&mut self) {
        let has_failed = |call| self.failures.is_abandoned(call);
        for place in 0..self.connections.active.len() {
            self.connections.get(self.connections.active[place]).purge(has_failed);
        }
        self.transport.revoke();
        self.transfers.cancel(&mut self.transport, has_failed);
        for message in self.unexpected.extract(has_failed) {
            self.drop_unexpected(message);
        }
        self.failures.forget_expired();
    }

    /// The entries that a purge looks at.
    pub fn load(&self) -> usize {
        let posted: usize = self.connections.iter_active().map(|(_, it)| it.load()).sum();
        posted + self.transfers.posted.len() + self.unexpected.capacity()
    }

    /// Drops the messages of calls that will never be made.
    pub fn drop_unexpected_of(&mut self, is_over: impl Fn(CallId) -> bool) {
        self.unexpected.extract(is_over).into_iter().for_each(|it| self.drop_unexpected(it));
    }

    /// Whether the network or a peer may still touch the memory of a call that was purged.
    pub fn holds_buffers(&self, call: CallId) -> bool {
        self.transfers.posted.values().any(|transfer| { transfer.message.header.call } == call)
    }

    pub fn send_abort(&mut self, to: Peer, call: CallId, abort: Abort) {
        let (header, payload) = abort.encode(call);
        self.send_notice(to, header, payload);
    }

    /// Sends an abort or a farewell. It passes the queue, as it may be this rank's last word.
    pub fn send_notice(&mut self, to: Peer, header: Header, payload: Vec<u8>) {
        let is_dead = self.is_dead(to) || self.failures.dead.contains(&to);
        let mut notice = Outgoing { header, payload: Payload::Control(payload), completes: None };
        if !is_dead && !notice.transmit(&mut self.transport, to) {
            self.connections.activate(to).queue.push_front(notice);
        }
    }

    /// Whether a packet to a peer takes no new connection.
    pub fn is_at_hand(&mut self, peer: Peer) -> bool {
        let is_in_use = self.connections.find(peer).is_some() && self.transport.is_connected(peer);
        is_in_use || self.transport.is_near(peer)
    }

    /// Whether an abort has yet to find room.
    pub fn owes_aborts(&self) -> bool {
        let mut fronts = self.connections.iter_active().filter_map(|(_, it)| it.queue.front());
        fronts.any(|next| next.header.is_notice())
    }

    pub fn is_dead(&self, peer: Peer) -> bool {
        self.connections.find(peer).is_some_and(|connection| connection.is_dead)
    }

    /// These peers, and all that an operation waits for.
    pub fn awaited_peers(&self, mut peers: Vec<Peer>) -> Vec<Peer> {
        peers.extend(&self.connections.active);
        peers.extend(self.transfers.posted.values().map(|transfer| transfer.message.peer));
        peers.sort_unstable();
        peers.dedup();
        peers
    }

    /// Asks whether these peers still live, and can be reached.
    pub fn probe_peers(&mut self, peers: Vec<Peer>) {
        for &peer in &peers {
            let Some(verdict) = self.transport.verdict(peer) else { continue };
            self.read_all(peer);
            self.failures.any = true;
            if verdict != Verdict::DEAD {
                self.failures.verdicts.insert(peer, verdict);
                continue;
            }
            let connection = self.connections.get(peer);
            connection.is_dead = true;
            connection.queue.retain(|outgoing| !outgoing.header.is_notice());
            // It may have left because our last message arrived, which ends that send.
            connection.flush(&mut self.transport, peer, &mut self.events);
        }
        // The same goes for a transfer, whose completion may still be with the transport.
        self.transport.progress(peers.into_iter(), &mut self.transfers.completions);
        self.end_transfers();
    }

    /// The operations that have not ended, each with the peer that it waits for.
    pub fn waiting(&self) -> impl Iterator<Item = (Token, Peer)> {
        let connections = self.connections.iter_active();
        let moving = self.transfers.posted.values().filter(|transfer| !transfer.is_cancelled);
        (connections.flat_map(|(peer, it)| it.waiting().map(move |token| (token, peer))))
            .chain(moving.map(|transfer| (transfer.message.token, transfer.message.peer)))
    }

    /// Those of them that wait for a packet.
    pub fn posted(&self) -> impl Iterator<Item = (Token, Peer)> {
        let connections = self.connections.iter_active();
        connections.flat_map(|(peer, it)| it.posted.iter().map(move |posted| (posted.token, peer)))
    }

    /// What the unexpected messages take of the credit.
    pub fn unexpected_bytes(&self) -> usize {
        let bytes = |header: Header| if header.has_data() { header.rest as usize } else { 0 };
        self.unexpected().map(|(_, header)| bytes(header) + credit::OVERHEAD as usize).sum()
    }

    /// The sender and the first header of each unexpected message.
    pub fn unexpected(&self) -> impl Iterator<Item = (Peer, Header)> {
        self.unexpected.iter().map(|message| (message.from, message.header))
    }

    pub fn has_unexpected(&self, from: Peer, call: CallId) -> bool {
        self.unexpected.contains(from, call)
    }

    #[cfg(test)]
    pub fn set_budget(&mut self, budget: Budget) {
        self.connections.budget = budget;
    }
}
