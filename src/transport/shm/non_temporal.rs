//! Chooses how to write a slot: through the cache, or past it.
//!
//! Ordinary stores win when the reader shares our last-level cache. When it does not, each must
//! first take its line back from the other cache, and non-temporal stores are up to twice as
//! fast. A virtual machine hides which holds, and may change it at any time. So every copy is
//! timed, and now and then one goes the way that was slower.

use crate::reduce::Cpu;

/// Shorter copies are over before the stores have left the core, and cannot be timed.
const TIMED_FROM: usize = 2048;
/// The length beyond which the fixed cost of a non-temporal copy no longer matters.
const LONG: usize = 8 << 10;
/// One copy in this many tries the other way.
const TRIAL_EVERY: u8 = 32;

/// What has been learnt about one reader. A non-temporal copy has a fixed cost, so short and long
/// ones count apart.
#[derive(Default)]
pub(super) struct StoreChooser([Timings; 2]);

struct Timings {
    /// Clock ticks for a KiB, by ordinary and by non-temporal stores.
    cost: [u32; 2],
    copies: u8,
}

impl Default for Timings {
    fn default() -> Self {
        Self { cost: [u32::MAX; 2], copies: 0 }
    }
}

impl Timings {
    fn wants_non_temporal(&mut self) -> bool {
        self.copies = (self.copies + 1) % TRIAL_EVERY;
        (self.cost[1] < self.cost[0]) != (self.copies == 0)
    }

    /// Good news counts at once. Bad news is often an interrupt or a page fault, and must repeat.
    fn learn(&mut self, non_temporal: bool, cost: u32) {
        let known = &mut self.cost[usize::from(non_temporal)];
        *known = cost.min(known.saturating_add(*known / 8 + 1));
    }
}

impl StoreChooser {
    /// # Safety
    ///
    /// `slot` is writable for the length of `data`, and apart from it.
    pub unsafe fn copy(&mut self, cpu: Cpu, slot: *mut u8, data: &[u8]) {
        let Some(start) = (data.len() >= TIMED_FROM).then(ticks).flatten() else {
            // SAFETY: as the caller says.
            return unsafe { cpu.copy(slot, data.as_ptr(), data.len()) };
        };
        let timings = &mut self.0[usize::from(data.len() > LONG)];
        let non_temporal = timings.wants_non_temporal();
        // SAFETY: as the caller says.
        unsafe {
            match non_temporal {
                true => cpu.copy_non_temporal(slot, data.as_ptr(), data.len()),
                false => cpu.copy(slot, data.as_ptr(), data.len()),
            }
        }
        let took = ticks().map_or(0, |end| end.wrapping_sub(start)).min(1 << 20) as u32;
        // Non-temporal data makes two trips, to memory and back, and the clock saw only the first.
        let trips = 1 + u32::from(non_temporal);
        timings.learn(non_temporal, took * 1024 / data.len() as u32 * trips);
    }
}

/// A clock that costs a few cycles, on the processors for which we have non-temporal stores.
fn ticks() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction.
    return Some(unsafe { std::arch::x86_64::_rdtsc() });
    #[cfg(not(target_arch = "x86_64"))]
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of `copies` copies are non-temporal, when the two ways cost this much.
    fn count(timings: &mut Timings, copies: u32, cost: [u32; 2]) -> usize {
        let copy = |_: &u32| {
            let non_temporal = timings.wants_non_temporal();
            timings.learn(non_temporal, cost[usize::from(non_temporal)]);
            non_temporal
        };
        (0..copies).filter(copy).count()
    }

    #[test]
    fn it_follows_the_cheaper_way_and_shrugs_off_one_slow_copy() {
        let (near, far, mut timings) = ([100, 200], [500, 200], Timings::default());
        assert_eq!(count(&mut timings, 64, near), 2);
        count(&mut timings, 1, [50_000; 2]);
        assert_eq!(count(&mut timings, 64, near), 2);
        count(&mut timings, 8, far);
        assert_eq!(count(&mut timings, 64, far), 62);
        count(&mut timings, 32, near);
        assert_eq!(count(&mut timings, 64, near), 2);
    }
}
