//! Datatypes, operations, and the loops that reduce and copy host memory.
//!
//! A result depends only on the operands: not on the [`Cpu`], the alignment or where a vector is
//! cut (the payload of a NaN aside). Floats are computed in the caller's floating-point mode, and
//! raise only the exceptions that their data calls for. Integers, pairs and `binary128` never
//! touch that state. A device kernel gets the bits of the default mode by these rules:
//!
//! - Integers wrap. Logical operations give 0 or 1.
//! - Each floating-point step rounds to nearest even. Nothing is fused, and subnormals are kept.
//!   `float16` and `bfloat16` are computed in `f32` and rounded back after every operation.
//! - `MAX` and `MIN` are `maximum` and `minimum` of IEEE 754-2019: NaN if either operand is NaN,
//!   and -0 lies below +0. So the order of the ranks does not matter.
//! - A complex product is (ac - bd, ad + bc), with no recovery of infinities.
//! - `AVG` is `SUM`, then one division by the number of ranks. Integers truncate toward zero.

mod arithmetic;
mod cpu;
mod datatype;
mod half;
#[cfg(feature = "std")]
pub mod host_loops;
mod isa;
mod lanes;
mod named;
mod op;
mod pair;
mod quad;
mod reducer;

// Kernel targets have these architectures too, but must not touch floating-point registers.
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x87;

#[cfg(all(test, feature = "std"))]
mod tests;

pub use cpu::Cpu;
pub use datatype::Datatype;
pub(crate) use named::named_enum;
pub use op::Op;
pub(crate) use reducer::Reducer;
