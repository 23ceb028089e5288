//! The loops for x86-64 with AVX2 or AVX-512. Callers hold a [`Cpu`](super::Cpu) that has them.

use core::arch::asm;
use core::arch::x86_64::{
    __m128i, __m256, __m256i, _MM_FROUND_TO_NEAREST_INT, _MM_HINT_T0, _mm_prefetch, _mm_sfence,
    _mm256_cvtph_ps, _mm256_cvtps_ph, _mm256_stream_si256,
};
use core::mem::{MaybeUninit, transmute};
use core::ops::Range;

use super::arithmetic::{Number, Operation};
use super::cpu::{SHORT_COPY, copy_ends};
use super::half::{Convert, Converted};
use super::isa::isa;
use super::lanes::{Combine, Element};

isa!(Avx2, "avx2,f16c", [32], Converted<F16c>);
isa!(Avx512, "avx512f,avx512bw,avx512dq,avx512vl,f16c", [64], Converted<F16c>);

/// A cache line. Non-temporal stores are fast only if they fill one.
pub(super) const LINE: usize = 64;

/// How far ahead sources are fetched. They are often in another core's cache, which is further away
/// than the processor's own prefetcher looks.
pub(super) const AHEAD: usize = 16 * LINE;

/// The bytes that a loop is run on between two bursts of fetching.
const PIECE: usize = 8 * LINE;

/// Asks for the lines of `range`, but for none beyond `len`: a peer may be writing those.
#[inline(always)]
fn fetch(source: *const u8, range: Range<usize>, len: usize) {
    let mut at = range.start;
    while at < range.end.min(len) {
        // SAFETY: a prefetch has no effect on the program, whatever the address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(source.wrapping_add(at).cast()) };
        at += LINE;
    }
}

/// Runs `piece` at the start of each whole [`PIECE`] of `len`, and gives where those end.
#[inline(always)]
fn fetching<const N: usize>(
    sources: [*const u8; N],
    len: usize,
    mut piece: impl FnMut(usize),
) -> usize {
    let whole = len - len % PIECE;
    sources.into_iter().for_each(|source| fetch(source, 0..AHEAD, len));
    for at in (0..whole / PIECE).map(|index| index * PIECE) {
        if at + AHEAD + PIECE <= len {
            sources
                .into_iter()
                .for_each(|source| fetch(source.wrapping_add(at + AHEAD), 0..PIECE, PIECE));
        }
        piece(at);
    }
    whole
}

/// Runs `combine` on a long vector.
///
/// # Safety
/// As for [`Combine`].
pub(super) unsafe fn combine_long(
    combine: Combine,
    into: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    // SAFETY: the pieces tile `bytes`, and each is a whole number of elements.
    let piece = |at, len| unsafe { combine(into.add(at), left.add(at), right.add(at), len) };
    let done = fetching([left, right], bytes, |at| piece(at, PIECE));
    piece(done, bytes - done);
}

#[derive(Clone, Copy)]
pub(super) struct F16c;

impl Convert for F16c {
    #[inline(always)]
    unsafe fn widen(halves: [u16; 8]) -> [f32; 8] {
        // SAFETY: the caller's promise, and vectors are arrays.
        unsafe { transmute(_mm256_cvtph_ps(transmute::<[u16; 8], __m128i>(halves))) }
    }

    #[inline(always)]
    unsafe fn narrow(values: [f32; 8]) -> [u16; 8] {
        // SAFETY: as above.
        unsafe {
            let values = transmute::<[f32; 8], __m256>(values);
            transmute(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(values))
        }
    }
}

/// # Safety
/// As for [`copy`].
#[target_feature(enable = "avx2")]
pub(super) unsafe fn copy_by_avx2(into: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy(into, from, len) }
}

/// # Safety
/// As for [`copy`].
#[target_feature(enable = "avx512f")]
pub(super) unsafe fn copy_by_avx512(into: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy(into, from, len) }
}

/// The length from which `rep movsb` makes up for its start.
pub(super) const MOVSB_FROM: usize = 4096;

/// Among processors with AVX-512, only Zen 4 is slow at it when the buffers are misaligned to each other.
#[cfg(feature = "std")]
pub(super) fn has_fast_movsb() -> bool {
    const ZEN_4: u32 = 0x19;
    // A hypervisor traps the instruction.
    static FAMILY: std::sync::LazyLock<u32> = std::sync::LazyLock::new(|| {
        #[allow(unused_unsafe, reason = "it is safe only in later versions of Rust")]
        // SAFETY: every x86-64 processor has this leaf.
        let signature = unsafe { core::arch::x86_64::__cpuid(1) }.eax;
        (signature >> 8 & 0xf) + (signature >> 20 & 0xff)
    });
    *FAMILY != ZEN_4
}

/// It overwrites whole lines without fetching them, which saves a trip to the core that has them.
///
/// # Safety
/// As for [`copy`].
#[inline]
pub(super) unsafe fn copy_by_movsb(into: *mut u8, from: *const u8, len: usize) {
    // SAFETY: the caller's promise. A later release store is ordered after all of it.
    unsafe {
        asm!(
            "rep movsb",
            inout("rdi") into => _,
            inout("rsi") from => _,
            inout("rcx") len => _,
            options(nostack, preserves_flags),
        );
    }
}

/// Copies with aligned stores. On AMD Zen, glibc's `memcpy` can take three times as long when the
/// two buffers are misaligned to each other.
///
/// # Safety
/// As for [`Cpu::copy`](super::Cpu::copy), and `len` is above [`SHORT_COPY`].
#[inline(always)]
unsafe fn copy(into: *mut u8, from: *const u8, len: usize) {
    const { assert!(SHORT_COPY >= LINE) };
    // SAFETY: `len` is at least a line, and the loop stays within it.
    unsafe {
        let line = |at| *into.add(at).cast::<MaybeUninit<[u8; LINE]>>() = *from.add(at).cast();
        line(0);
        let mut at = LINE - into.addr() % LINE;
        if len > AHEAD {
            let piece = |start| (0..PIECE / LINE).for_each(|index| line(at + start + index * LINE));
            at += fetching([from.add(at)], len - at, piece);
        }
        while at + LINE < len {
            line(at);
            at += LINE;
        }
        line(len - LINE);
    }
}

/// # Safety
/// As for [`copy`].
#[target_feature(enable = "avx2")]
pub(super) unsafe fn copy_non_temporal(into: *mut u8, from: *const u8, len: usize) {
    let head = into.addr().wrapping_neg() % LINE;
    let lines = (len - head) / LINE;
    // SAFETY: `len` is at least a line, and the whole lines after `head` lie within it.
    unsafe {
        copy_ends::<LINE>(into, from, len);
        let (into, from) = (into.add(head), from.add(head));
        let done = fetching([from], lines * LINE, |at| {
            store_lines(into.add(at), from.add(at), PIECE / LINE)
        });
        store_lines(into.add(done), from.add(done), lines - done / LINE);
    }
    // A release store alone would not order the non-temporal stores before it.
    _mm_sfence();
}

/// Runs `combine` into a small stage, and stores each stageful past the cache. That costs nothing
/// beside the wait for memory, and spares a second loop for every type and operation.
///
/// # Safety
/// As for [`Combine`], and `into` starts a line.
#[target_feature(enable = "avx2")]
pub(super) unsafe fn combine_non_temporal(
    combine: Combine,
    into: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    let mut stage = MaybeUninit::<[__m256i; PIECE / size_of::<__m256i>()]>::uninit();
    let stage = stage.as_mut_ptr().cast::<u8>();

    // SAFETY: the pieces tile `bytes`, and each starts a line, so it starts an element too.
    unsafe {
        let staged = fetching([left, right], bytes, |at| {
            combine(stage, left.add(at), right.add(at), PIECE);
            store_lines(into.add(at), stage, PIECE / LINE);
        });
        // A release store alone would not order the non-temporal stores before it.
        _mm_sfence();
        combine(into.add(staged), left.add(staged), right.add(staged), bytes - staged);
    }
}

/// # Safety
/// Both pointers are valid for `lines`, and `into` starts one. A fence follows before `into` is used.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn store_lines(into: *mut u8, from: *const u8, lines: usize) {
    let (into, from) = (into.cast::<[__m256i; 2]>(), from.cast::<[__m256i; 2]>());
    for line in 0..lines {
        // SAFETY: the caller's promise.
        unsafe {
            let [low, high] = from.add(line).read_unaligned();
            _mm256_stream_si256(into.add(line).cast(), low);
            _mm256_stream_si256(into.add(line).cast::<__m256i>().add(1), high);
        }
    }
}
