//! Serves the ranks' allgathers: collects a block from each, and sends all of them to each.
//!
//! Every block gets exactly one answer. Once a rank has left without giving its block, that
//! answer is a failure, now and in every later round.

use std::os::fd::AsRawFd;
use std::time::{Duration, Instant};

use ucc::launch_wire::{Channel, Frame, Packet};

/// A dying process closes its socket just before it can be reaped. Telling the others only after
/// this long keeps their failures from being reported ahead of the one that caused them.
const TIME_TO_DIE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Hub {
    seats: Vec<Seat>,
}

struct Seat {
    channel: Option<Channel>,
    /// The rank's part of the current round.
    block: Option<Vec<u8>>,
    /// From when the rank counts as gone.
    gone_at: Option<Instant>,
}

impl Hub {
    /// Seats the next rank.
    pub fn add(&mut self, channel: Channel) {
        self.seats.push(Seat { channel: Some(channel), block: None, gone_at: None });
    }

    /// The rank's process has ended. A block that it sent before still counts.
    pub fn remove(&mut self, rank: usize) {
        let seat = &mut self.seats[rank];
        seat.transfer();
        seat.channel = None;
        seat.gone_at = Some(Instant::now());
    }

    /// What to wait for, one entry per rank.
    pub fn interests(&self) -> impl Iterator<Item = libc::pollfd> {
        self.seats.iter().map(|seat| {
            let (mut fd, mut events) = (-1, 0);
            if let Some(channel) = &seat.channel {
                events |= if seat.block.is_none() { libc::POLLIN } else { 0 };
                events |= if channel.is_sending() { libc::POLLOUT } else { 0 };
                fd = if events == 0 { -1 } else { channel.as_raw_fd() };
            }
            libc::pollfd { fd, events, revents: 0 }
        })
    }

    /// When [`Self::serve`] has work even if no socket stirs.
    pub fn deadline(&self) -> Option<Instant> {
        self.missing_from().filter(|_| self.seats.iter().any(|seat| seat.block.is_some()))
    }

    /// Acts on the outcome of polling [`Self::interests`].
    pub fn serve(&mut self, polled: &[libc::pollfd]) {
        let stirred = self.seats.iter_mut().zip(polled).filter(|(_, poll)| poll.revents != 0);
        stirred.for_each(|(seat, _)| seat.transfer());

        let Some(answer) = self.answer() else { return };
        for seat in &mut self.seats {
            if let (Some(_), Some(channel)) = (seat.block.take(), &mut seat.channel) {
                channel.queue(answer.clone());
                // If the rank has hung up, the next read says so.
                let _ = channel.flush();
            }
        }
    }

    /// The moment from which the current round cannot be completed.
    fn missing_from(&self) -> Option<Instant> {
        self.seats.iter().filter_map(Seat::missing_from).min()
    }

    /// The outcome of the current round, if it is settled.
    fn answer(&self) -> Option<Packet> {
        if let Some(since) = self.missing_from().filter(|&since| since <= Instant::now()) {
            let rank = self.seats.iter().position(|seat| seat.missing_from() == Some(since))?;
            return Some(Packet::failure(&format!("rank {rank} has left the job")));
        }
        let blocks: Vec<_> =
            self.seats.iter().map(|seat| seat.block.as_ref()).collect::<Option<_>>()?;
        let first = blocks.first()?.len();
        Some(match blocks.iter().map(|block| block.len()).enumerate().find(|&(_, n)| n != first) {
            Some((rank, length)) => {
                Packet::failure(&format!("rank 0 gave {first} bytes and rank {rank} gave {length}"))
            }
            None => Packet::data(&blocks)
                .unwrap_or_else(|_| Packet::failure("ucc_run has no memory for the result")),
        })
    }
}

impl Seat {
    fn missing_from(&self) -> Option<Instant> {
        self.gone_at.filter(|_| self.block.is_none())
    }

    /// Moves whatever bytes the socket lets through.
    fn transfer(&mut self) {
        let Some(channel) = &mut self.channel else { return };
        // A rank that has stopped listening may still have sent a block.
        let _ = channel.flush();
        if self.block.is_some() {
            return;
        }
        match channel.receive() {
            Ok(None) => {}
            Ok(Some(Frame::Data(block))) => self.block = Some(block),
            Ok(Some(Frame::Failure(_))) | Err(_) => {
                self.channel = None;
                self.gone_at = Some(Instant::now() + TIME_TO_DIE);
            }
        }
    }
}
