//! The packets that steps are waiting for, found by their keys.

use super::link::{Link, Peer};
use super::operation::StepRef;
use super::protocol::Protocol;
use super::wire::{CallId, Header, Signature};
use crate::hash::GOLDEN;

/// Names a message, or the answer to an offer of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Key {
    pub call: CallId,
    pub peer: Peer,
    window: u32,
    /// Twice the ordinal, plus one for an answer.
    label: u32,
}

impl Key {
    pub fn message(peer: Peer, header: &Header) -> Self {
        Self { call: header.call, peer, window: header.window, label: header.ordinal() * 2 }
    }

    pub fn answer(peer: Peer, header: &Header) -> Self {
        Self { label: header.ordinal() * 2 + 1, ..Self::message(peer, header) }
    }

    pub fn hash(&self) -> u64 {
        let rest =
            u64::from(self.peer.0) ^ u64::from(self.window) << 20 ^ u64::from(self.label) << 44;
        let spread = self.call.0.wrapping_add(rest).wrapping_mul(GOLDEN);
        spread ^ spread >> 32
    }
}

#[derive(Clone, Copy)]
pub(super) struct Awaited {
    pub key: Key,
    pub step: StepRef,
    /// What the next packet must say.
    pub signature: Signature,
    pub rest: u32,
    /// The message was read in place, and its packets only prove that this was in time.
    pub only_proof: bool,
}

impl Awaited {
    pub fn new(key: Key, step: StepRef, header: &Header) -> Self {
        Self { key, step, signature: header.signature, rest: header.rest, only_proof: false }
    }
}

impl<L: Link> Protocol<L> {
    #[inline(always)]
    pub fn expect(&mut self, awaited: Awaited) {
        let channel = self.channel(awaited.key.peer);
        channel.awaited += 1;
        match channel.first_awaited {
            None => channel.first_awaited = Some(awaited),
            Some(_) => self.expect_more(awaited),
        }
        self.watch(awaited.key.peer);
    }

    fn expect_more(&mut self, awaited: Awaited) {
        self.more_awaited.insert_unique(awaited.key.hash(), awaited, |other| other.key.hash());
    }

    #[inline(always)]
    pub fn stop_expecting(&mut self, key: &Key) -> Option<Awaited> {
        if self.channel(key.peer).first_awaited.as_ref().is_none_or(|first| first.key != *key) {
            self.bring_first(*key)?;
        }
        let channel = self.channel(key.peer);
        channel.awaited -= 1;
        channel.first_awaited.take()
    }

    /// Moves what is awaited under `key` from the table to its channel, if it is there.
    #[inline(never)]
    fn bring_first(&mut self, key: Key) -> Option<()> {
        let (found, _) = self.more_awaited.find_entry(key.hash(), |a| a.key == key).ok()?.remove();
        if let Some(displaced) = self.channel(key.peer).first_awaited.replace(found) {
            self.expect_more(displaced);
        }
        Some(())
    }

    pub fn all_awaited(&self) -> impl Iterator<Item = &Awaited> {
        let channels = self.watched.iter().map(|peer| &self.channels[peer.index()]);
        channels.filter_map(|channel| channel.first_awaited.as_ref()).chain(&self.more_awaited)
    }
}
