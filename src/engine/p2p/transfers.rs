//! The messages that the network, or a cooperating sender, is moving from buffer to buffer.

use super::Message;
use super::sink::Sink;
use crate::engine::aligned::AlignedBuffer;
use crate::engine::transport::{Completion, TransferId, Transport};
use crate::engine::wire::{CallId, Epoch};
use crate::error::Result;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

pub(in crate::engine) enum Direction {
    Send,
    /// Into the receive's own memory.
    Recv,
    /// Into a bounce buffer, from which the sink then reduces it.
    Bounce(AlignedBuffer, Sink),
    /// By its sender, after the receive has read its own part by a handle of this epoch.
    Cooperative(Epoch),
}

pub(super) struct Transfer {
    pub message: Message,
    pub direction: Direction,
    pub is_cancelled: bool,
}

#[derive(Default)]
pub(super) struct Transfers {
    pub posted: BTreeMap<TransferId, Transfer>,
    count: u64,
    /// Where the transport reports.
    pub completions: Vec<Completion>,
}

impl Transfers {
    pub fn next_id(&mut self) -> TransferId {
        self.count += 1;
        TransferId(self.count)
    }

    pub fn insert(&mut self, id: TransferId, message: Message, direction: Direction) {
        self.posted.insert(id, Transfer { message, direction, is_cancelled: false });
    }

    pub fn take_completed(&mut self) -> Option<(Transfer, Result<()>)> {
        let Completion { id, result } = self.completions.pop()?;
        Some((self.posted.remove(&id).expect("a transfer completes once"), result))
    }

    pub fn cancel(&mut self, transport: &mut impl Transport, has_failed: impl Fn(CallId) -> bool) {
        for (&id, transfer) in self.posted.iter_mut().filter(|(_, it)| !it.is_cancelled) {
            if has_failed(transfer.message.header.call) {
                transfer.is_cancelled = true;
                transport.cancel(id);
            }
        }
    }
}
