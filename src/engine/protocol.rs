//! The state of the exchange with all peers. It knows steps only by reference.

use super::device_steps::Fenced;
use super::failure::Failures;
use super::link::{Link, Peer, Stamp};
use super::matching::Awaited;
use super::send::Outgoing;
use super::stash::Stash;
use crate::reduce::Cpu;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use hashbrown::HashTable;

/// The state of the exchange with one peer.
#[derive(Default)]
pub(super) struct Channel {
    /// The steps that wait for its packets. There is seldom more than one, which skips the table.
    pub awaited: u32,
    pub first_awaited: Option<Awaited>,
    pub queue: VecDeque<Outgoing>,
    /// The weight of its messages in the stash.
    pub stashed: usize,
    /// The weight sent to it since the last look for a pause.
    pub unchecked: usize,
    pub watched: bool,
    /// It has asked us to pause.
    pub paused: bool,
    /// We have asked it to.
    pub pausing: bool,
    /// It is gone, and all that it sent has been read.
    pub left: bool,
}

pub(super) struct Protocol<L> {
    pub link: L,
    pub cpu: Cpu,
    pub channels: Vec<Channel>,
    /// The peers whose channels have work.
    pub watched: Vec<Peer>,
    /// The peers that have been sent enough to ask for a pause.
    pub to_look_at: Vec<Peer>,
    /// What the channels wait for beyond their first.
    pub more_awaited: HashTable<Awaited>,
    /// The steps that wait for a device, oldest first.
    pub fenced: VecDeque<Fenced>,
    pub stash: Stash,
    pub failures: Failures,
    /// Changes with every round.
    pub stamp: Stamp,
    /// The fruitless progress calls until the next sweep.
    pub until_sweep: u32,
}

impl<L: Link> Protocol<L> {
    pub const SWEEP_INTERVAL: u32 = 1024;

    pub fn new(link: L, peers: u32, cpu: Cpu) -> Self {
        Self {
            link,
            cpu,
            channels: (0..peers).map(|_| Channel::default()).collect(),
            // With some room, as a program may sprint for long before it first needs these.
            watched: Vec::with_capacity(16),
            to_look_at: Vec::with_capacity(16),
            more_awaited: HashTable::with_capacity(16),
            fenced: VecDeque::new(),
            stash: Stash::default(),
            failures: Failures::default(),
            stamp: Stamp::MIN,
            until_sweep: Self::SWEEP_INTERVAL,
        }
    }

    #[inline(always)]
    pub fn channel(&mut self, peer: Peer) -> &mut Channel {
        &mut self.channels[peer.index()]
    }

    /// Has progress attend to a peer's channel.
    #[inline(always)]
    pub fn watch(&mut self, peer: Peer) {
        if !core::mem::replace(&mut self.channel(peer).watched, true) {
            self.watched.push(peer);
        }
    }

    /// The bytes at an address may have changed since the last send.
    #[inline(always)]
    pub fn begin_round(&mut self) {
        self.stamp = self.stamp.saturating_add(1);
    }

    pub fn sweep_soon(&mut self) {
        self.until_sweep = 0;
    }
}
