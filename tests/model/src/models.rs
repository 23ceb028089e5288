//! Each model panics if a reader races with a writer, or gets other bytes than were sent.

use crate::engine::Stamp;
use crate::mailbox::{Cell, Contents, Counters, Receiver, Sender};
use crate::memory::{AtomicU64, shared, touch};
use crate::outbox::{Outbox, SLOT};
use crate::revocations::Revocations;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::Relaxed;
use loom::thread::{self, JoinHandle};
use real::boxed::Box;
use real::rc::Rc;

const CELLS: u32 = 2;

#[repr(C)]
struct Mailbox(Counters, [Cell; CELLS as usize]);

/// The sender's end of a mailbox, and a thread that expects messages 1 to `count` at the other.
struct Pair {
    sender: Sender,
    receiver: JoinHandle<()>,
    _mailbox: Box<Mailbox>,
}

impl Pair {
    fn new(count: u8, outbox: *const u8) -> Self {
        // SAFETY: zeros are an empty mailbox.
        let mut mailbox = unsafe { shared::<Mailbox>() };
        let at = NonNull::from(&mut *mailbox).cast();
        // SAFETY: the pair keeps the mailbox until its thread has ended.
        let (sender, mut receiver) = unsafe { (Sender::new(at, CELLS), Receiver::new(at, CELLS)) };
        let receive = move || {
            let mut number = 1;
            while number <= count {
                let (header, Contents { slot, .. }, in_cell) = match receiver.peek() {
                    Some(packet) => packet,
                    // Two threads that spin could starve the sender for ever. Unless that needs
                    // room, loom can as well run this thread later.
                    None if u32::from(count) <= CELLS => return,
                    None => {
                        thread::yield_now();
                        continue;
                    }
                };
                let in_outbox = |slot| outbox.wrapping_add(usize::from(slot) * SLOT);
                let payload = slot.map_or(in_cell, in_outbox);
                touch(payload);
                // SAFETY: the payload lies in the mailbox or the outbox, which outlive this thread.
                assert_eq!((header, unsafe { *payload }), ([number.into(); 9], number));
                receiver.pop();
                number += 1;
            }
        };
        Self { sender, receiver: thread::spawn(receive), _mailbox: mailbox }
    }

    fn push(&mut self, number: u8, slot: Option<u8>) {
        self.sender.push(&[number.into(); 9], Contents { slot, len: 1 });
    }

    fn join(self) {
        self.receiver.join().unwrap();
    }
}

/// # Safety
///
/// `place` is writable.
unsafe fn write(place: *mut u8, number: u8) {
    touch(place);
    // SAFETY: as the caller says.
    unsafe { *place = number };
}

pub fn cells_are_reused() {
    const COUNT: u8 = 2 * CELLS as u8 + 1;
    let mut pair = Pair::new(COUNT, core::ptr::null());
    for number in 1..=COUNT {
        while pair.sender.room() == 0 {
            thread::yield_now();
            pair.sender.refresh(|_| unreachable!("no slot was sent"));
        }
        // SAFETY: the payload lies in the mailbox.
        unsafe { write(pair.sender.payload(), number) };
        pair.push(number, None);
    }
    pair.join();
}

/// No cell is used twice, so only a slot can be raced for.
pub fn a_shared_slot_is_reused() {
    const COUNT: u8 = CELLS as u8;
    let mut slots = vec![0u8; usize::from(COUNT) * SLOT];
    let base = NonNull::from(&mut slots[..]).cast();
    let (mut outbox, data) = (Outbox::new(base), [0]);
    let mut pairs = [COUNT, 1].map(|count| Pair::new(count, base.as_ptr()));

    for (to, number) in [(0, 1), (1, 1), (0, 2)] {
        pairs.iter_mut().for_each(|pair| pair.sender.refresh(|slot| outbox.release(slot)));
        let stamp = Stamp::new(number.into());
        let slot = outbox.share(&data, stamp).unwrap_or_else(|| {
            let (slot, place) = outbox.take(&data, stamp);
            // SAFETY: the slot lies in `slots`.
            unsafe { write(place, number) };
            slot
        });
        pairs[to].push(number, Some(slot));
    }
    pairs.into_iter().for_each(Pair::join);
}

/// The kernel's read races with the client's write by design, so the buffer is a relaxed atomic.
pub fn a_pull_is_revoked() {
    // SAFETY: both are integers.
    let memory = Rc::new(unsafe { (shared::<Revocations>(), shared::<AtomicU64>()) });
    let (revocations, buffer) = &*memory;
    let (offer, theirs) = (revocations.for_offer(), Rc::clone(&memory));
    let reader = thread::spawn(move || {
        let (revocations, buffer) = &*theirs;
        let read = buffer.load(Relaxed);
        assert!(revocations.after_reading() != offer || read == 0, "a reused buffer was accepted");
    });
    revocations.revoke();
    buffer.store(1, Relaxed);
    reader.join().unwrap();
}
