//! Which instructions the loops may use, and the copies that depend on it.

use core::mem::MaybeUninit;
use core::ptr;

/// The instructions that reduce and copy loops may use. The choice changes no result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    pub(super) level: Level,
    /// Whether `rep movsb` beats a loop at any alignment.
    pub(super) has_fast_movsb: bool,
}

/// Each has the instructions of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub(super) enum Level {
    Portable,
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    Neon,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    Avx2,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    #[allow(dead_code, reason = "only detection finds it")]
    Avx512,
}

/// Copies up to this length are inlined.
pub(super) const SHORT_COPY: usize = 64;

impl Cpu {
    /// Only what every processor of the compilation target has.
    pub const PORTABLE: Self = Self::at(Level::Portable);

    const fn at(level: Level) -> Self {
        Self { level, has_fast_movsb: false }
    }

    /// The best that this processor can do.
    #[cfg(feature = "std")]
    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") {
            // VBMI2 is not used, but tells the processors whose clock does not drop for AVX-512.
            let is_wide = is_x86_feature_detected!("avx512vbmi2")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl");
            let level = if is_wide { Level::Avx512 } else { Level::Avx2 };
            return Self { level, has_fast_movsb: is_wide && super::x86::has_fast_movsb() };
        }
        #[cfg(target_arch = "aarch64")]
        if std::arch::is_aarch64_feature_detected!("neon") {
            return Self::at(Level::Neon);
        }
        Self::PORTABLE
    }

    /// AVX2 and F16C, for a program that does its own detection. On a target without x86-64's
    /// vector registers, this is [`PORTABLE`](Self::PORTABLE).
    ///
    /// # Safety
    /// On x86-64, every processor that uses the value must have both extensions enabled.
    pub const unsafe fn assume_avx2_f16c() -> Self {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        return Self::at(Level::Avx2);
        #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
        Self::PORTABLE
    }

    /// Copies `len` bytes.
    ///
    /// # Safety
    /// `from` is readable and `into` writable for `len` bytes, and they do not overlap. If `len` is
    /// 0, either may be null.
    #[inline(always)]
    pub(crate) unsafe fn copy(self, into: *mut u8, from: *const u8, len: usize) {
        // SAFETY: the caller's promise, and each arm's pieces are no longer than `len`.
        unsafe {
            if len > SHORT_COPY {
                self.copy_long(into, from, len);
            } else if len > 16 {
                match len {
                    32.. => copy_ends::<32>(into, from, len),
                    _ => copy_ends::<16>(into, from, len),
                }
            } else {
                match len {
                    8.. => copy_ends::<8>(into, from, len),
                    4.. => copy_ends::<4>(into, from, len),
                    2.. => copy_ends::<2>(into, from, len),
                    1 => copy_ends::<1>(into, from, len),
                    0 => {}
                }
            }
        }
    }

    /// # Safety
    /// As for [`copy`](Self::copy), and `len` is above [`SHORT_COPY`].
    #[inline]
    unsafe fn copy_long(self, into: *mut u8, from: *const u8, len: usize) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        // SAFETY: the caller's promise, and `self` vouches for the instructions.
        unsafe {
            match self.level {
                _ if self.has_fast_movsb && len >= super::x86::MOVSB_FROM => {
                    return super::x86::copy_by_movsb(into, from, len);
                }
                Level::Avx512 => return super::x86::copy_by_avx512(into, from, len),
                Level::Avx2 => return super::x86::copy_by_avx2(into, from, len),
                Level::Portable => {}
            }
        }
        // SAFETY: the caller's promise.
        unsafe { ptr::copy_nonoverlapping(from, into, len) }
    }

    /// Like [`copy`](Self::copy), but past the cache where the processor can: for a destination too
    /// large to stay there. A later release store publishes the bytes as usual.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub(crate) unsafe fn copy_non_temporal(self, into: *mut u8, from: *const u8, len: usize) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if self.level >= Level::Avx2 && len > SHORT_COPY {
            // SAFETY: the caller's promise, and `self` vouches for AVX2.
            return unsafe { super::x86::copy_non_temporal(into, from, len) };
        }
        // SAFETY: the caller's promise.
        unsafe { self.copy(into, from, len) }
    }
}

/// Copies the first and the last `N` bytes, which is all of them if `len` is at most `2 * N`.
///
/// # Safety
/// As for [`Cpu::copy`], and `len` is at least `N`.
#[inline(always)]
pub(super) unsafe fn copy_ends<const N: usize>(into: *mut u8, from: *const u8, len: usize) {
    for at in [0, len - N] {
        // SAFETY: `at + N` is at most `len`, and bytes need no alignment.
        unsafe { *into.add(at).cast::<MaybeUninit<[u8; N]>>() = *from.add(at).cast() }
    }
}
