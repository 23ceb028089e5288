//! A heap in one run of memory, with a flag for each unit. It is small and simple, and not fast.
//!
//! It takes no lock, which a forked child or a signal handler could find held for ever.

use std::alloc::Layout;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

/// No smaller piece is handed out.
const UNIT: usize = 128;

/// The flags lie at its start, so a region that is never used touches no page.
pub(super) struct Region {
    memory: NonNull<[u8]>,
    /// Where the next search begins. Relaxed: a hint.
    next: AtomicUsize,
}

// SAFETY: it owns its memory, which belongs to no thread.
unsafe impl Send for Region {}
// SAFETY: a unit goes only to the thread that has set its flag.
unsafe impl Sync for Region {}

impl Region {
    /// # Safety
    ///
    /// The memory is zeros, starts at a multiple of [`UNIT`], and is this region's alone.
    pub const unsafe fn new(memory: NonNull<[u8]>) -> Self {
        Self { memory, next: AtomicUsize::new(0) }
    }

    pub fn holds(&self, pointer: *const u8) -> bool {
        pointer.addr().wrapping_sub(self.memory.addr().get()) < self.memory.len()
    }

    /// Whether each unit is taken.
    fn flags(&self) -> &[AtomicBool] {
        // SAFETY: they begin as zeros, and the units that they lie in are never handed out.
        unsafe { std::slice::from_raw_parts(self.memory.cast().as_ptr(), self.memory.len() / UNIT) }
    }

    pub fn take(&self, layout: Layout) -> Option<NonNull<u8>> {
        let (base, flags) = (self.memory.cast::<u8>(), self.flags());
        let (first, units) = (flags.len().div_ceil(UNIT), layout.size().div_ceil(UNIT));
        let claim_from = |mut start: usize| loop {
            let address = (base.addr().get() + start * UNIT).next_multiple_of(layout.align());
            start = (address - base.addr().get()) / UNIT;
            let wanted = flags.get(start..start + units)?;
            // Acquire: pairs with `clear`, by the unit's last owner.
            let Some(taken) = wanted.iter().position(|flag| flag.swap(true, Acquire)) else {
                return Some(start);
            };
            clear(&wanted[..taken]);
            start += taken + 1;
        };
        let start = claim_from(self.next.load(Relaxed).max(first)).or_else(|| claim_from(first))?;
        self.next.store(start + units, Relaxed);
        // SAFETY: the unit has a flag, and so lies in the region.
        Some(unsafe { base.add(start * UNIT) })
    }

    /// Takes back what [`Self::take`] gave for this layout.
    pub fn give_back(&self, pointer: *const u8, layout: Layout) {
        let start = (pointer.addr() - self.memory.addr().get()) / UNIT;
        clear(&self.flags()[start..][..layout.size().div_ceil(UNIT)]);
        self.next.fetch_min(start, Relaxed);
    }
}

fn clear(flags: &[AtomicBool]) {
    // Release: pairs with `take`, by the unit's next owner.
    flags.iter().for_each(|flag| flag.store(false, Release));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(128))]
    struct Memory([u8; 1 << 16]);

    /// Fills the region again and again, and leaves nothing in it.
    fn churn(region: &Region, seed: u64) {
        let (mut random, mut live, mut refusals) = (fastrand::Rng::with_seed(seed), Vec::new(), 0);
        let free = |(piece, layout, fill): (NonNull<u8>, Layout, u8)| {
            // SAFETY: the piece is live, and was filled.
            let bytes = unsafe { NonNull::slice_from_raw_parts(piece, layout.size()).as_ref() };
            assert!(bytes.iter().all(|&byte| byte == fill));
            region.give_back(piece.as_ptr(), layout);
        };
        for _ in 0..5000 {
            let layout =
                Layout::from_size_align(random.usize(1..3000), 1 << random.u8(..11)).unwrap();
            if let Some(piece) = region.take(layout) {
                let last = piece.as_ptr().wrapping_add(layout.size() - 1);
                assert!(piece.addr().get().is_multiple_of(layout.align()) && region.holds(last));
                let fill = random.u8(..);
                // SAFETY: it is as long as was asked.
                unsafe { piece.write_bytes(fill, layout.size()) };
                live.push((piece, layout, fill));
            } else {
                refusals += 1;
                random.shuffle(&mut live);
                live.drain(..live.len().min(5)).for_each(free);
            }
        }
        live.into_iter().for_each(free);
        assert!(refusals > 100);
    }

    #[test]
    fn the_pieces_of_many_threads_are_aligned_and_apart_and_all_come_back() {
        let mut memory = Box::new(Memory([0; _]));
        // SAFETY: it is aligned zeros, and is not used otherwise.
        let region = &unsafe { Region::new(NonNull::from(&mut memory.0[..])) };
        std::thread::scope(|scope| {
            (0..4).for_each(|seed| _ = scope.spawn(move || churn(region, seed)));
        });
        assert!(region.take(Layout::array::<u8>((1 << 16) - 4 * UNIT).unwrap()).is_some());
    }
}
