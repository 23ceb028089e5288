//! Where everything lies in a node's segment. A segment of zeros is ready for use.
//!
//! Each rank has one region: its control block, a mailbox from every rank, and the memory that
//! its outbox begins with.

use super::handshake::Handshake;
use super::mailbox::{Cell, Counters};
use super::outbox::{PAGE, SLOT, SLOTS};

/// Two cache lines, because processors fetch them in pairs.
const APART: usize = 128;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub ranks: usize,
    /// A power of two.
    pub cells: u32,
    mailbox: usize,
    outbox_at: usize,
    region: usize,
}

impl Layout {
    /// Mailboxes get shorter on larger nodes, so that a rank's come to about 1 MiB.
    pub fn new(ranks: usize) -> Self {
        let cells = (2048 / ranks.next_power_of_two()).clamp(4, 64);
        let mailbox = size_of::<Counters>() + cells * size_of::<Cell>() + size_of::<Handshake>();
        let outbox_at = (APART + ranks * mailbox).next_multiple_of(PAGE);
        Self { ranks, cells: cells as u32, mailbox, outbox_at, region: outbox_at + SLOTS * SLOT }
    }

    pub fn len(&self) -> usize {
        self.ranks * self.region
    }

    pub fn control(&self, rank: usize) -> usize {
        rank * self.region
    }

    pub fn mailbox(&self, from: usize, to: usize) -> usize {
        to * self.region + APART + from * self.mailbox
    }

    /// It ends the mailbox.
    pub fn handshake(&self, from: usize, to: usize) -> usize {
        self.mailbox(from + 1, to) - size_of::<Handshake>()
    }

    pub fn outbox(&self, rank: usize) -> usize {
        rank * self.region + self.outbox_at
    }
}
