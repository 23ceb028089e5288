//! Ranks run collectives while the input damages, repeats, drops and invents their packets.
//!
//! Real packets are the starting point, as a random header would never match a waiting step.

#![no_main]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::RefCell;
use std::collections::VecDeque;
use ucc::{Collective, Communicator, Cpu, Datatype, Op, Transport};

const RANKS: usize = 3;
const MAX_PACKET: usize = 160;

/// A damaged header may announce 4 GiB, which should fail at once.
struct Modest;

#[global_allocator]
static ALLOCATOR: Modest = Modest;

// SAFETY: it is the system's allocator, except that it refuses more.
unsafe impl GlobalAlloc for Modest {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        if layout.size() > 8 << 20 { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

struct Network<'a> {
    input: std::slice::Iter<'a, u8>,
    queues: [[VecDeque<Vec<u8>>; RANKS]; RANKS],
}

impl Network<'_> {
    fn draw(&mut self) -> usize {
        self.input.next().map_or(0, |&byte| byte.into())
    }

    fn carry(&mut self, from: usize, mut to: usize, mut packet: Vec<u8>) {
        loop {
            match self.draw() % 8 {
                1 | 2 if !packet.is_empty() => {
                    let at = self.draw() % packet.len();
                    packet[at] = self.draw() as u8;
                }
                3 => packet.resize(self.draw() % (MAX_PACKET + 1), 0),
                4 => self.queues[from][to].push_back(packet.clone()),
                5 => to = self.draw() % RANKS,
                6 => self.queues[to][from].push_back(packet.clone()),
                7 => return,
                _ => return self.queues[from][to].push_back(packet),
            }
        }
    }
}

struct Port<'a, 'b>(usize, &'a RefCell<Network<'b>>);

impl Transport for Port<'_, '_> {
    const MAX_PACKET: usize = MAX_PACKET;

    fn send(&mut self, to: u32, head: &[u8], body: &[u8]) -> bool {
        let network = &mut *self.1.borrow_mut();
        let has_room = network.queues[self.0][to as usize].len() < 3;
        has_room.then(|| network.carry(self.0, to as usize, [head, body].concat())).is_some()
    }

    fn receive(&mut self, from: u32, packet: &mut [u8]) -> Option<usize> {
        let oldest = self.1.borrow_mut().queues[from as usize][self.0].pop_front()?;
        packet[..oldest.len()].copy_from_slice(&oldest);
        Some(oldest.len())
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let network = RefCell::new(Network { input: input.iter(), queues: Default::default() });
    let mut ranks: [_; RANKS] = std::array::from_fn(|rank| {
        Communicator::new(Port(rank, &network), rank as u32, RANKS as u32, Cpu::detect()).unwrap()
    });
    for _ in 0..2 {
        let [kind, count, polls] = [(); 3].map(|()| network.borrow_mut().draw());
        let (block, datatype, op) = (count % 64 * 8, Datatype::Uint64, Op::Sum);
        let blocks = [(0, 0), (0, 1), (1, 1), (RANKS, 1), (1, RANKS), (RANKS, RANKS)][kind % 6];
        // Each buffer is an allocation of its own, so the sanitizer guards both of its ends.
        let src = vec![1; blocks.0 * block];
        let mut outputs = [(); RANKS].map(|()| vec![0; blocks.1 * block]);
        let mut running = Vec::new();
        for (rank, dst) in ranks.iter_mut().zip(&mut outputs) {
            let call = match kind % 6 {
                0 => Collective::Barrier,
                1 => Collective::Bcast { root: 1, data: dst },
                2 => Collective::Allreduce { src: &src, dst, datatype, op },
                3 => Collective::ReduceScatter { src: &src, dst, datatype, op },
                4 => Collective::Allgather { src: &src, dst },
                _ => Collective::Alltoall { src: &src, dst },
            };
            running.push(rank.start(call).unwrap());
        }
        for _ in 0..polls % 32 {
            running.iter_mut().for_each(|call| _ = call.poll());
        }
        assert!(src.iter().all(|&byte| byte == 1), "a source was written to");
    }
});
