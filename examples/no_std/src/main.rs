//! Five ranks take turns on one thread and sum their vectors, without the standard library.
//!
//! Run it with `cargo run` in this directory.

#![no_std]
#![no_main]

extern crate alloc;

mod platform;

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::cell::RefCell;
use core::task::Poll;
use ucc::{Collective, Communicator, Cpu, Datatype, Error, Op, Transport};

const RANKS: u32 = 5;
const COUNT: u32 = 1000;

/// The packets on their way from one rank to another.
type Queue = RefCell<VecDeque<Vec<u8>>>;

/// One rank's end of the queues. On real hardware this would be a radio, a bus or a mailbox.
struct Port<'a> {
    rank: u32,
    /// By sender, then by receiver.
    queues: &'a [[Queue; RANKS as usize]; RANKS as usize],
}

impl Transport for Port<'_> {
    const MAX_PACKET: usize = 256;

    fn send(&mut self, to: u32, head: &[u8], body: &[u8]) -> bool {
        let mut queue = self.queues[self.rank as usize][to as usize].borrow_mut();
        let has_room = queue.len() < 4;
        if has_room {
            queue.push_back([head, body].concat());
        }
        has_room
    }

    fn receive(&mut self, from: u32, packet: &mut [u8]) -> Option<usize> {
        let oldest = self.queues[from as usize][self.rank as usize].borrow_mut().pop_front()?;
        packet[..oldest.len()].copy_from_slice(&oldest);
        Some(oldest.len())
    }
}

fn vector(element: impl Fn(u32) -> u32) -> Vec<u8> {
    (0..COUNT).flat_map(|index| element(index).to_ne_bytes()).collect()
}

/// Every rank's sum of the `inputs`.
fn allreduce(inputs: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Error> {
    let queues = Default::default();
    let mut ranks = (0..RANKS)
        .map(|rank| Communicator::new(Port { rank, queues: &queues }, rank, RANKS, Cpu::PORTABLE))
        .collect::<Result<Vec<_>, _>>()?;
    let mut sums = vec![vec![0; inputs[0].len()]; inputs.len()];

    let mut running = VecDeque::new();
    for ((rank, src), dst) in ranks.iter_mut().zip(inputs).zip(&mut sums) {
        let call = Collective::Allreduce { src, dst, datatype: Datatype::Uint32, op: Op::Sum };
        running.push_back(rank.start(call)?);
    }
    // A rank with a processor of its own would call `wait` instead.
    while let Some(mut call) = running.pop_front() {
        match call.poll() {
            Poll::Ready(result) => result?,
            Poll::Pending => running.push_back(call),
        }
    }
    drop(running);
    Ok(sums)
}

#[unsafe(no_mangle)]
extern "C" fn main() -> i32 {
    let inputs: Vec<_> = (1..=RANKS).map(|factor| vector(|index| factor * index)).collect();
    let expected = vector(|index| RANKS * (RANKS + 1) / 2 * index);
    let sums = allreduce(&inputs).unwrap_or_else(|error| panic!("{error}"));
    let right = sums.iter().filter(|sum| **sum == expected).count();
    platform::print(&format!("{right} of {RANKS} ranks have the right sum\n"));
    i32::from(right != RANKS as usize)
}
