//! Hints that start a cache line on its way from another core. They change no result.

use core::arch::asm;

/// Asks for the first line of a value, in order to read it later.
#[inline(always)]
pub(super) fn prefetch<T>(value: *const T) {
    // SAFETY: a prefetch has no effect on the program.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("prefetcht0 [{}]", in(reg) value, options(nostack, readonly, preserves_flags));
        #[cfg(target_arch = "aarch64")]
        asm!("prfm pldl1keep, [{}]", in(reg) value, options(nostack, readonly, preserves_flags));
    }
}

/// Asks for the lines of `len` bytes, and at least for one, in order to write to them later.
#[inline(always)]
pub(super) fn prefetch_for_write(start: *const u8, len: usize) {
    let (mut line, end) = (start.addr() & !63, start.addr() + len);
    loop {
        // SAFETY: as above, and older processors ignore this one.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            asm!("prefetchw [{}]", in(reg) line, options(nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            asm!("prfm pstl1keep, [{}]", in(reg) line, options(nostack, preserves_flags));
        }
        line += 64;
        if line >= end {
            return;
        }
    }
}
