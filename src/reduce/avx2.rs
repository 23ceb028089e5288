//! The loops for x86-64 with AVX2 and F16C. Callers hold a [`Cpu`](super::Cpu) that has both.

use core::arch::x86_64::{
    __m128i, __m256, __m256i, _MM_FROUND_TO_NEAREST_INT, _mm_setzero_si128, _mm_sfence,
    _mm256_cvtph_ps, _mm256_cvtps_ph, _mm256_stream_si256,
};
use core::mem::{MaybeUninit, transmute};
use core::num::NonZeroU32;
use core::ptr;

use super::arithmetic::{Number, Operation};
use super::cpu::{SHORT_COPY, copy_ends};
use super::half::Float16;
use super::lanes::{self, Combine, Element};

/// A cache line. Streaming stores are fast only if they fill one.
pub(super) const LINE: usize = 64;

/// [`lanes::combine`], compiled for AVX2.
#[target_feature(enable = "avx2,f16c")]
pub(super) unsafe fn combine<E: Element, O: Operation<E::Value>>(
    into: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { lanes::combine::<E, O>(into, left, right, bytes) }
}

/// [`lanes::divide`], compiled for AVX2.
#[target_feature(enable = "avx2,f16c")]
pub(super) unsafe fn divide<E: Element<Value: Number>>(
    data: *mut u8,
    bytes: usize,
    ranks: NonZeroU32,
) {
    // SAFETY: the caller's promise.
    unsafe { lanes::divide::<E>(data, bytes, ranks) }
}

/// A [`Float16`] whose blocks are converted by the processor, which must have F16C.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct F16c(Float16);

impl Element for F16c {
    type Value = f32;

    fn widen(self) -> f32 {
        self.0.widen()
    }

    fn narrow(value: f32) -> Self {
        Self(Float16::narrow(value))
    }

    #[inline(always)]
    unsafe fn block<const BYTES: usize>(
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        f: impl Fn(f32, f32) -> f32,
    ) {
        // One conversion takes eight elements. Fewer are filled up with zeros.
        let len = BYTES.min(size_of::<__m128i>());
        for at in (0..BYTES / len).map(|part| part * len) {
            // SAFETY: `at + len` is at most `BYTES`, `len` fits a register, and vectors are arrays.
            unsafe {
                let (mut lefts, mut rights) = (_mm_setzero_si128(), _mm_setzero_si128());
                ptr::copy_nonoverlapping(left.add(at), (&raw mut lefts).cast(), len);
                ptr::copy_nonoverlapping(right.add(at), (&raw mut rights).cast(), len);
                let mut values = transmute::<__m256, [f32; 8]>(_mm256_cvtph_ps(lefts));
                let rights = transmute::<__m256, [f32; 8]>(_mm256_cvtph_ps(rights));
                for lane in 0..8 {
                    values[lane] = f(values[lane], rights[lane]);
                }
                let values = transmute::<[f32; 8], __m256>(values);
                let results = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(values);
                ptr::copy_nonoverlapping((&raw const results).cast(), into.add(at), len);
            }
        }
    }
}

/// Copies with aligned stores. On AMD Zen, glibc's `memcpy` can take three times as long when the
/// two buffers are misaligned to each other.
///
/// # Safety
/// As for [`Cpu::copy`](super::Cpu::copy), and `len` is above [`SHORT_COPY`].
#[target_feature(enable = "avx2")]
pub(super) unsafe fn copy(into: *mut u8, from: *const u8, len: usize) {
    const { assert!(SHORT_COPY >= LINE) };
    // SAFETY: `len` is at least a line, and the loop stays within it.
    unsafe {
        let line = |at| copy_ends::<{ LINE / 2 }>(into.add(at), from.add(at), LINE);
        line(0);
        let mut at = LINE - into.addr() % LINE;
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
pub(super) unsafe fn copy_streaming(into: *mut u8, from: *const u8, len: usize) {
    let head = into.addr().wrapping_neg() % LINE;
    let lines = (len - head) / LINE;
    // SAFETY: `len` is at least a line, and the whole lines after `head` lie within it.
    unsafe {
        copy_ends::<LINE>(into, from, len);
        stream(into.add(head), from.add(head), lines);
    }
    // A release store alone would not order the streaming stores before it.
    _mm_sfence();
}

/// Runs `combine` into a small stage, and streams each stageful out. That costs nothing beside the
/// wait for memory, and spares a second loop for every type and operation.
///
/// # Safety
/// As for [`Combine`], and `into` starts a line.
#[target_feature(enable = "avx2")]
pub(super) unsafe fn combine_streaming(
    combine: Combine,
    into: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    const STAGE: usize = 8 * LINE;
    let mut stage = MaybeUninit::<[__m256i; STAGE / size_of::<__m256i>()]>::uninit();
    let stage = stage.as_mut_ptr().cast::<u8>();
    let staged = bytes - bytes % STAGE;
    // SAFETY: the pieces tile `bytes`, and each starts a line, so it starts an element too.
    unsafe {
        for at in (0..staged).step_by(STAGE) {
            combine(stage, left.add(at), right.add(at), STAGE);
            stream(into.add(at), stage, STAGE / LINE);
        }
        // A release store alone would not order the streaming stores before it.
        _mm_sfence();
        combine(into.add(staged), left.add(staged), right.add(staged), bytes - staged);
    }
}

/// # Safety
/// Both pointers are valid for `lines`, and `into` starts one. A fence follows before `into` is used.
#[inline]
#[target_feature(enable = "avx2")]
unsafe fn stream(into: *mut u8, from: *const u8, lines: usize) {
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
