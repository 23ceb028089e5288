//! Looks for reasons why waiting operations will never end. None of this is on the fast path.

use super::Engine;
use super::failure::{Verdict, disagreement};
use super::link::{Link, Peer};
use super::operation::OpId;
use super::protocol::Protocol;
use crate::error::{Error, error};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

impl<L: Link> Engine<L> {
    /// Reads the peers that want it although no step waits for them, and acts on their aborts.
    #[cold]
    pub fn sweep(&mut self) {
        self.settle();
        self.protocol.link.poll(self.peers());
        self.peers().for_each(|peer| self.answer_knock(peer));
        self.protocol.until_sweep = Protocol::<L>::SWEEP_INTERVAL;
        if !self.protocol.failures.is_empty() {
            let verdicts = self.waits().filter_map(|(op, peer)| self.hopeless(op, peer)).collect();
            self.condemn(verdicts);
        }
    }

    #[cold]
    pub(super) fn answer_knock(&mut self, peer: Peer) {
        if self.protocol.link.is_knocking(peer) {
            self.read_all(peer);
        }
    }

    #[inline(never)]
    fn read_all(&mut self, peer: Peer) -> bool {
        self.drain(peer, true)
    }

    /// After a long wait: finds the peers that are gone, and those that made another call.
    #[cold]
    pub fn investigate(&mut self) {
        self.settle();
        let awaited: BTreeSet<Peer> = self.waits().map(|(_, peer)| peer).collect();
        for peer in self.peers() {
            if awaited.contains(&peer) && self.protocol.link.has_left(peer) {
                while self.read_all(peer) {}
                let channel = self.protocol.channel(peer);
                channel.left = true;
                channel.queue.retain(|outgoing| outgoing.step.is_some());
                self.protocol.failures.any_peer_left = true;
                // It may have left because our last message arrived, which ends that step.
                self.flush(peer);
            } else {
                self.read_all(peer);
            }
        }
        let running: BTreeMap<u64, OpId> = self.running().map(|(id, op)| (op.call.0, id)).collect();
        let odd = self.protocol.stash.iter().filter_map(|early| {
            let (&id, theirs) = (running.get(&early.key.call.0)?, early.header.signature);
            let op = self.slots[id.index()].op();
            let rank = op.signature.contradicts(theirs).then(|| op.team.name_of(early.key.peer))?;
            Some((id, disagreement(op.signature, &rank, theirs)))
        });
        self.fail_each(odd.collect::<Vec<_>>());
        self.sweep();
    }

    /// Whom each waiting operation waits for, in words.
    pub fn describe_waits(&self) -> BTreeMap<OpId, String> {
        const NAMED: usize = 8;
        let waits: Vec<_> = self.waits().collect::<BTreeSet<_>>().into_iter().collect();
        let describe = |waits: &[(OpId, Peer)]| {
            let mut names: Vec<_> =
                waits.iter().take(NAMED).map(|&(op, p)| self.locate(op, p)).collect();
            names.extend((waits.len() > NAMED).then(|| format!("{} more", waits.len() - NAMED)));
            (waits[0].0, names.join(", "))
        };
        waits.chunk_by(|a, b| a.0 == b.0).map(describe).collect()
    }

    fn peers(&self) -> impl Iterator<Item = Peer> + use<L> {
        (0..self.protocol.channels.len() as u32).map(Peer)
    }

    /// The operations with a waiting step, each with the peer that the step waits for.
    fn waits(&self) -> impl Iterator<Item = (OpId, Peer)> {
        let protocol = &self.protocol;
        let receiving = protocol.all_awaited().map(|awaited| (awaited.step.op, awaited.key.peer));
        let sending = protocol.watched.iter().flat_map(|&peer| {
            let queue = &protocol.channels[peer.index()].queue;
            queue.iter().filter_map(move |outgoing| Some((outgoing.step?.op, peer)))
        });
        let sprinting = self.sprinter.map(|sprinter| (sprinter.op, sprinter.from));
        // A peer that answers out of turn can leave a step behind an operation that has ended.
        receiving
            .chain(sending)
            .chain(sprinting)
            .filter(|(op, _)| self.slots[op.index()].is_running())
    }

    fn hopeless(&self, op: OpId, peer: Peer) -> Option<Verdict> {
        let ours = self.slots[op.index()].op();
        let abort = self.protocol.failures.abort_for(peer, ours);
        let left = self.protocol.channels[peer.index()].left.then_some(peer);
        let dead = abort.map_or(left, |abort| abort.dead);
        let error = match dead {
            Some(dead) => {
                error!(Io, "{} has died, or left before doing its part", self.locate(op, dead))
            }
            None if ours.signature.contradicts(abort?.signature) => {
                disagreement(ours.signature, &ours.team.name_of(abort?.by), abort?.signature)
            }
            None => {
                let (status, rank) = (abort?.status, self.locate(op, abort?.by));
                Error::new(status, format_args!("{rank} gave this call up; its log says why"))
            }
        };
        Some(Verdict { op, error, dead })
    }

    /// A peer's rank in an operation's team, and its host.
    fn locate(&self, op: OpId, peer: Peer) -> String {
        let rank = self.slots[op.index()].op().team.name_of(peer);
        match self.hosts.get(peer.index()) {
            Some(host) => format!("{rank} on host {host}"),
            None => rank,
        }
    }
}
