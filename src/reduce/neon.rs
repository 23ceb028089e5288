//! The loops for aarch64. Its C library's copy is tuned for each core, so there is none here.

use core::arch::aarch64::{float32x4_t, uint16x8_t};
use core::arch::asm;
use core::mem::transmute;

use super::arithmetic::{Number, Operation};
use super::half::{Convert, Converted};
use super::isa::isa;
use super::lanes::Element;

isa!(Neon, "neon", [64], Converted<Fcvt>);

/// In assembly, as the intrinsics need a type that Rust has yet to make stable.
#[derive(Clone, Copy)]
pub(super) struct Fcvt;

impl Convert for Fcvt {
    #[inline(always)]
    unsafe fn widen(halves: [u16; 8]) -> [f32; 8] {
        let (low, high): (float32x4_t, float32x4_t);
        // SAFETY: vectors are arrays, and this touches only its registers.
        unsafe {
            asm!(
                "fcvtl {low:v}.4s, {halves:v}.4h",
                "fcvtl2 {high:v}.4s, {halves:v}.8h",
                halves = in(vreg) transmute::<[u16; 8], uint16x8_t>(halves),
                low = out(vreg) low,
                high = out(vreg) high,
                options(pure, nomem, nostack),
            );
            transmute::<[float32x4_t; 2], [f32; 8]>([low, high])
        }
    }

    #[inline(always)]
    unsafe fn narrow(values: [f32; 8]) -> [u16; 8] {
        let halves: uint16x8_t;
        // SAFETY: as above.
        unsafe {
            let [low, high] = transmute::<[f32; 8], [float32x4_t; 2]>(values);
            asm!(
                "fcvtn {halves:v}.4h, {low:v}.4s",
                "fcvtn2 {halves:v}.8h, {high:v}.4s",
                low = in(vreg) low,
                high = in(vreg) high,
                halves = out(vreg) halves,
                options(pure, nomem, nostack),
            );
            transmute::<uint16x8_t, [u16; 8]>(halves)
        }
    }
}
