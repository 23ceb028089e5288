//! Instruction sets as types, so that the one description of each loop is compiled for each.

use core::num::NonZeroU32;

use super::arithmetic::{Number, Operation};
use super::half::Float16;
use super::lanes::Element;

pub(super) trait Isa {
    /// How it holds a `float16`.
    type Half: Element<Value = f32>;

    /// [`lanes::combine`](super::lanes::combine), on a processor that has these instructions.
    unsafe fn combine<E: Element, O: Operation<E::Value>>(
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        bytes: usize,
    );

    /// Likewise, [`lanes::divide`](super::lanes::divide).
    unsafe fn divide<E: Element<Value: Number>>(data: *mut u8, bytes: usize, ranks: NonZeroU32);
}

/// Defines an [`Isa`] by its features, the bytes that it takes at once, and its `float16`.
macro_rules! isa {
    ($name:ident, $($features:literal,)? [$block:literal], $half:ty) => {
        pub(super) struct $name;

        impl $crate::reduce::isa::Isa for $name {
            type Half = $half;

            $(#[target_feature(enable = $features)])?
            unsafe fn combine<E: Element, O: Operation<E::Value>>(
                into: *mut u8,
                left: *const u8,
                right: *const u8,
                bytes: usize,
            ) {
                // SAFETY: the caller's promise.
                unsafe { $crate::reduce::lanes::combine::<E, O, $block>(into, left, right, bytes) }
            }

            $(#[target_feature(enable = $features)])?
            unsafe fn divide<E: Element<Value: Number>>(
                data: *mut u8,
                bytes: usize,
                ranks: core::num::NonZeroU32,
            ) {
                // SAFETY: the caller's promise.
                unsafe { $crate::reduce::lanes::divide::<E, $block>(data, bytes, ranks) }
            }
        }
    };
}

#[allow(unused_imports, reason = "some targets have no other")]
pub(super) use isa;

isa!(Portable, [32], Float16);
