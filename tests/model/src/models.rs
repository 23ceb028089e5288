//! Each model panics if a reader races with a writer, or gets other bytes than were sent.

use crate::engine::Generation;
use crate::handshake::Handshake;
use crate::mailbox::{Cell, Contents, Counters, Receiver, Sender};
use crate::memory::{AtomicU64, shared, touch, touch_to_write};
use crate::outbox::{Outbox, SLOT, SLOTS, Slot};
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
    /// The receiver uses a slot of its own at first, and after each message.
    fn new(count: u8, segment: NonNull<[u8]>, rank: usize) -> Self {
        // SAFETY: zeros are an empty mailbox.
        let mut mailbox = unsafe { shared::<Mailbox>() };
        let at = NonNull::from(&mut *mailbox).cast();
        // SAFETY: the pair keeps the mailbox until its thread has ended.
        let (sender, mut receiver) = unsafe { (Sender::new(at, CELLS), Receiver::new(at, CELLS)) };
        let receive = move || {
            let (mut outbox, mut number) = (Box::new(Outbox::new(segment, rank * SLOTS * SLOT)), 1);
            scribble(&mut outbox);
            while number <= count {
                let (&header, payload) = match receiver.peek(|place| outbox.address(place)) {
                    Some(packet) => packet,
                    // Two threads that spin could starve the sender for ever. Unless that needs
                    // room, loom can as well run this thread later.
                    None if u32::from(count) <= CELLS => return,
                    None => {
                        thread::yield_now();
                        continue;
                    }
                };
                let payload = payload.cast::<u8>();
                touch(payload);
                // SAFETY: the payload lies in the mailbox or the outbox, which outlive this thread.
                assert_eq!((header, unsafe { *payload }), ([number.into(); 9], number));
                receiver.pop(|place| outbox.trade(place));
                scribble(&mut outbox);
                number += 1;
            }
        };
        Self { sender, receiver: thread::spawn(receive), _mailbox: mailbox }
    }

    fn push(&mut self, number: u8, slot: Option<Slot>) {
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
    touch_to_write(place);
    // SAFETY: as the caller says.
    unsafe { *place = number };
}

/// Writes to the slot that is next in turn, and frees it.
fn scribble(outbox: &mut Outbox) {
    let slot = outbox.take(&[], None);
    // SAFETY: the slot lies in the segment.
    unsafe { write(outbox.address(slot.place), 0) };
    outbox.release(slot);
}

/// The slots of three ranks. Every execution of a model uses the same.
fn segment() -> NonNull<[u8]> {
    static mut SEGMENT: [u8; 3 * SLOTS * SLOT] = [0; _];
    NonNull::new(&raw mut SEGMENT).unwrap()
}

pub fn cells_are_reused() {
    const COUNT: u8 = 2 * CELLS as u8 + 1;
    let mut pair = Pair::new(COUNT, segment(), 1);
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
    let (mut outbox, data) = (Box::new(Outbox::new(segment(), 0)), [0]);
    let mut pairs = [Pair::new(COUNT, segment(), 1), Pair::new(1, segment(), 2)];

    for (to, number) in [(0, 1), (1, 1), (0, 2)] {
        pairs.iter_mut().for_each(|pair| pair.sender.refresh(|slot| outbox.release(slot)));
        let stamp = Generation::new(number.into());
        let slot =
            outbox.share(&data, stamp).unwrap_or_else(|| fill(&mut outbox, stamp, &data, number));
        pairs[to].push(number, Some(slot));
    }
    pairs.into_iter().for_each(Pair::join);
}

/// The receiver writes to the memory that it keeps, and has written to that which it gives.
pub fn a_slot_is_traded() {
    const COUNT: u8 = CELLS as u8;
    let (mut outbox, mut pair) =
        (Box::new(Outbox::new(segment(), 0)), Pair::new(COUNT, segment(), 1));
    for number in 1..=COUNT {
        pair.sender.refresh(|slot| outbox.release(slot));
        pair.push(number, Some(fill(&mut outbox, None, &[], number)));
    }
    pair.join();
}

fn fill(outbox: &mut Outbox, stamp: Option<Generation>, data: &[u8], number: u8) -> Slot {
    let slot = outbox.take(data, stamp);
    // SAFETY: the slot lies in the segment.
    unsafe { write(outbox.address(slot.place), number) };
    slot
}

/// The kernel's read races with the client's write by design, so the buffer is a relaxed atomic.
pub fn a_pull_is_revoked() {
    // SAFETY: both are integers.
    let memory = Rc::new(unsafe { (shared::<Revocations>(), shared::<AtomicU64>()) });
    let (revocations, buffer) = &*memory;
    let (offer, theirs) = (revocations.for_handle(), Rc::clone(&memory));
    let reader = thread::spawn(move || {
        let (revocations, buffer) = &*theirs;
        let read = buffer.load(Relaxed);
        assert!(revocations.after_reading() != offer || read == 0, "a reused buffer was accepted");
    });
    revocations.revoke();
    buffer.store(1, Relaxed);
    reader.join().unwrap();
}

/// The receiver uses its buffer before and after each of two messages, and one of the two writes each.
pub fn a_sender_cooperates() {
    // SAFETY: both are integers.
    let memory = Rc::new(unsafe { (shared::<Handshake>(), shared::<AtomicU64>()) });
    let write = |writes: &AtomicU64| {
        touch_to_write(writes);
        writes.fetch_add(1, Relaxed);
    };
    let theirs = Rc::clone(&memory);
    let receiver = thread::spawn(move || {
        let (handshake, writes) = &*theirs;
        for number in 1..=2 {
            touch_to_write(&**writes);
            handshake.open(number);
            if handshake.take(number) {
                write(writes);
            } else {
                while !handshake.is_written(number) {
                    thread::yield_now();
                }
            }
        }
        touch_to_write(&**writes);
    });
    let (handshake, writes) = &*memory;
    for number in (1..=2).filter(|&number| handshake.take(number)) {
        write(writes);
        handshake.set_written(number);
    }
    receiver.join().unwrap();
    assert_eq!(writes.load(Relaxed), 2);
}
