//! The transport between nodes. This is a placeholder.

use crate::config::Settings;
use crate::engine::{Generation, Header, Packet, Peer, Transport};
use crate::error::{Result, error};
use std::os::fd::RawFd;

/// What the network costs. It is equal on all ranks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub latency_ns: u32,
    pub overhead_ns: u32,
    pub bytes_per_us: u32,
}

pub(crate) enum Ucx {}

impl Ucx {
    pub fn open(_: Peer, _: u32, _: u32, _: &Settings) -> Result<(Self, Vec<u8>)> {
        Err(error!(NotImplemented, "no UCX"))
    }
    pub unsafe fn introduce(&mut self, _: Vec<u64>) {}
    pub fn link(&self) -> Link {
        match *self {}
    }
    pub fn arm(&mut self) -> Option<RawFd> {
        None
    }
    pub fn flush(&mut self) {}
}

// SAFETY: there is none.
unsafe impl Transport for Ucx {
    fn try_send(&mut self, _: Peer, _: &Header, _: &[u8], _: Option<Generation>) -> Option<usize> {
        None
    }
    fn peek(&mut self, _: Peer) -> Option<Packet> {
        None
    }
    fn pop(&mut self, _: Peer) {}
    fn poll_doorbells(&mut self, _: &mut Vec<Peer>) {}
}
