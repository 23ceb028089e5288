//! A heap in one run of memory, with a flag for each unit. It is small and simple, and not fast.

use std::alloc::Layout;
use std::ptr::NonNull;

/// No smaller piece is handed out.
const UNIT: usize = 128;

/// The flags lie at its start, so a region that is never used touches no page.
pub(super) struct Region {
    memory: NonNull<[u8]>,
    /// Where the next search begins.
    next: usize,
    allocations: usize,
}

// SAFETY: it owns its memory, which belongs to no thread.
unsafe impl Send for Region {}

impl Region {
    /// # Safety
    ///
    /// The memory is zeros, starts at a multiple of [`UNIT`], and is this region's alone.
    pub const unsafe fn new(memory: NonNull<[u8]>) -> Self {
        Self { memory, next: 0, allocations: 0 }
    }

    pub fn memory(&self) -> NonNull<[u8]> {
        self.memory
    }

    pub fn is_unused(&self) -> bool {
        self.allocations == 0
    }

    pub fn holds(&self, pointer: *const u8) -> bool {
        pointer.addr().wrapping_sub(self.memory.addr().get()) < self.memory.len()
    }

    /// Whether each unit is taken.
    fn flags(&mut self) -> &mut [bool] {
        // SAFETY: they begin as zeros, and the units that they lie in are never handed out.
        unsafe {
            std::slice::from_raw_parts_mut(self.memory.cast().as_ptr(), self.memory.len() / UNIT)
        }
    }

    pub fn take(&mut self, layout: Layout) -> Option<NonNull<u8>> {
        let (base, next, units) =
            (self.memory.cast::<u8>(), self.next, layout.size().div_ceil(UNIT));
        let flags = self.flags();
        let first = flags.len().div_ceil(UNIT);
        let search = |from: usize| {
            let mut start = from;
            loop {
                let address = (base.addr().get() + start * UNIT).next_multiple_of(layout.align());
                start = (address - base.addr().get()) / UNIT;
                match flags.get(start..start + units)?.iter().rposition(|&is_taken| is_taken) {
                    Some(taken) => start += taken + 1,
                    None => return Some(start),
                }
            }
        };
        let start = search(next.max(first)).or_else(|| search(first))?;
        flags[start..start + units].fill(true);
        (self.next, self.allocations) = (start + units, self.allocations + 1);
        // SAFETY: the unit has a flag, and so lies in the region.
        Some(unsafe { base.add(start * UNIT) })
    }

    /// Takes back what [`Self::take`] gave for this layout.
    pub fn give_back(&mut self, pointer: *const u8, layout: Layout) {
        let start = (pointer.addr() - self.memory.addr().get()) / UNIT;
        self.flags()[start..][..layout.size().div_ceil(UNIT)].fill(false);
        (self.next, self.allocations) = (self.next.min(start), self.allocations - 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[repr(align(128))]
    struct Memory([u8; 1 << 16]);

    #[test]
    fn pieces_are_aligned_and_apart_and_all_come_back() {
        let (mut memory, mut random) = (Box::new(Memory([0; _])), fastrand::Rng::with_seed(1));
        // SAFETY: it is aligned zeros, and is not used otherwise.
        let mut region = unsafe { Region::new(NonNull::from(&mut memory.0[..])) };
        let (mut live, mut refusals) = (Vec::new(), 0);
        let free = |region: &mut Region, (piece, layout, fill): (NonNull<u8>, Layout, u8)| {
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
                (0..5)
                    .for_each(|_| free(&mut region, live.swap_remove(random.usize(..live.len()))));
            }
        }
        live.into_iter().for_each(|piece| free(&mut region, piece));
        assert!(refusals > 100 && region.is_unused());
        assert!(region.take(Layout::array::<u8>((1 << 16) - 4 * UNIT).unwrap()).is_some());
    }
}
