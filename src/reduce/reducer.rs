//! Picks the loop for a datatype, an operation and a processor.

use core::marker::PhantomData;
use core::num::NonZeroU32;

use super::arithmetic::{
    Band, Bits, Bor, Bxor, ComplexProd, Land, Lor, Lxor, Max, Min, Number, Operation, Prod, Sum,
};
use super::half::Bfloat16;
use super::isa::{Isa, Portable};
use super::lanes::{Combine, Element};
use super::pair::{Locate, Ordered, Pair};
use super::quad::Quad;
use super::{Cpu, Datatype, Op};
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
use super::{cpu::Level, x86, x87::LongDouble};

/// One operation on one datatype, ready to run on host memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reducer {
    combine: Combine,
    cpu: Cpu,
    datatype: Datatype,
    op: Op,
}

impl Reducer {
    /// `None` if the pair means nothing, or needs a `long double` that we cannot compute.
    #[inline]
    pub(crate) fn new(cpu: Cpu, datatype: Datatype, op: Op) -> Option<Self> {
        let combine = Loops::of(cpu, datatype).combine[op as usize]?;
        Some(Self { combine, cpu, datatype, op })
    }

    pub(crate) fn arithmetic(self) -> (Datatype, Op) {
        (self.datatype, self.op)
    }

    /// `into = left OP right`, element by element. For `AVG` this is the sum.
    ///
    /// # Safety
    /// `left` and `right` are readable and `into` writable for `bytes`, a whole number of elements
    /// at any alignment. `into` either equals an operand or does not overlap it.
    #[inline]
    pub(crate) unsafe fn combine(
        self,
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        bytes: usize,
    ) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        if bytes > x86::AHEAD {
            // SAFETY: the caller's promise, and `new` chose a loop that `cpu` can run.
            return unsafe { x86::combine_long(self.combine, into, left, right, bytes) };
        }
        // SAFETY: the caller's promise, and `new` chose a loop that `cpu` can run.
        unsafe { (self.combine)(into, left, right, bytes) }
    }

    /// Like [`combine`](Self::combine), but past the cache where it can: for a result too large to
    /// stay there. A later release store publishes the bytes as usual.
    ///
    /// # Safety
    /// As for [`combine`](Self::combine).
    pub(crate) unsafe fn combine_non_temporal(
        self,
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        bytes: usize,
    ) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        {
            let head = into.addr().wrapping_neg() % x86::LINE;
            if self.cpu.level >= Level::Avx2
                && head < bytes
                && head.is_multiple_of(self.datatype.size())
            {
                // SAFETY: the caller's promise, cut between elements where `into` starts a line.
                return unsafe {
                    self.combine(into, left, right, head);
                    let (into, left, right) = (into.add(head), left.add(head), right.add(head));
                    x86::combine_non_temporal(self.combine, into, left, right, bytes - head);
                };
            }
        }
        // SAFETY: the caller's promise.
        unsafe { self.combine(into, left, right, bytes) }
    }

    /// Whether [`finish`](Self::finish) does anything.
    #[inline]
    pub(crate) fn needs_finish(self) -> bool {
        self.op == Op::Avg
    }

    /// Turns the combination of all `ranks` vectors into the result: `AVG` divides it.
    ///
    /// # Safety
    /// `data` is readable and writable for `bytes`, a whole number of elements at any alignment.
    pub(crate) unsafe fn finish(self, data: *mut u8, bytes: usize, ranks: u32) {
        let loops = Loops::of(self.cpu, self.datatype);
        if self.needs_finish()
            && let (Some(divide), Some(ranks)) = (loops.divide, NonZeroU32::new(ranks))
        {
            // SAFETY: the caller's promise, and the loop is one that `cpu` can run.
            unsafe { divide(data, bytes, ranks) }
        }
    }
}

type Divide = unsafe fn(data: *mut u8, bytes: usize, ranks: NonZeroU32);

/// The loops of one datatype.
#[derive(Clone, Copy)]
struct Loops {
    combine: [Option<Combine>; Op::ALL.len()],
    divide: Option<Divide>,
}

impl Loops {
    const NONE: Self = Self { combine: [None; Op::ALL.len()], divide: None };

    #[inline]
    fn of(cpu: Cpu, datatype: Datatype) -> &'static Self {
        /// By [`Level`](super::cpu::Level).
        static TABLES: &[Table] = &[
            Scalar::TABLE,
            #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
            Build::<super::neon::Neon, Portable, false>::TABLE,
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Build::<x86::Avx2, x86::Avx2, true>::TABLE,
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Build::<x86::Avx512, x86::Avx2, true>::TABLE,
        ];
        &TABLES[cpu.level as usize][datatype as usize]
    }

    const fn with(mut self, op: Op, combine: Combine) -> Self {
        self.combine[op as usize] = Some(combine);
        self
    }
}

type Table = [Loops; Datatype::ALL.len()];

/// Fills the table of one instruction set, at compile time. Complex products use the set `C`, as
/// only some have [`ADDSUB`](ComplexProd).
struct Build<I, C, const ADDSUB: bool>(PhantomData<(I, C)>);

/// For the types to which vectors have nothing to offer.
type Scalar = Build<Portable, Portable, false>;

impl<I: Isa, C: Isa, const ADDSUB: bool> Build<I, C, ADDSUB> {
    const TABLE: Table = {
        let mut table = [Loops::NONE; Datatype::ALL.len()];
        let mut id = 0;
        while id < table.len() {
            table[id] = Self::loops(Datatype::ALL[id]);
            id += 1;
        }
        table
    };

    const fn loops(datatype: Datatype) -> Loops {
        match datatype {
            Datatype::Int8 => Self::integer::<i8, u8>(),
            Datatype::Int16 => Self::integer::<i16, u16>(),
            Datatype::Int32 => Self::integer::<i32, u32>(),
            Datatype::Int64 => Self::integer::<i64, u64>(),
            Datatype::Int128 => Self::integer::<i128, u128>(),
            Datatype::Uint8 => Self::integer::<u8, u8>(),
            Datatype::Uint16 => Self::integer::<u16, u16>(),
            Datatype::Uint32 => Self::integer::<u32, u32>(),
            Datatype::Uint64 => Self::integer::<u64, u64>(),
            Datatype::Uint128 => Self::integer::<u128, u128>(),
            Datatype::Float16 => Self::real::<I::Half>(),
            Datatype::Bfloat16 => Self::real::<Bfloat16>(),
            Datatype::Float32 => Self::real::<f32>(),
            Datatype::Float64 => Self::real::<f64>(),
            Datatype::Float32Complex => Self::complex::<f32, [f32; 2]>(),
            Datatype::Float64Complex => Self::complex::<f64, [f64; 2]>(),
            Datatype::Binary128 => Scalar::real::<Quad>(),
            Datatype::Binary128Complex => Scalar::complex::<Quad, [Quad; 2]>(),
            Datatype::Int16Int32 => Self::pair::<i16, i32, 2, 0>(),
            Datatype::Int32Int32 => Self::pair::<i32, i32, 0, 0>(),
            Datatype::Int64Int32 => Self::pair::<i64, i32, 0, 4>(),
            Datatype::Int64Int64 => Self::pair::<i64, i64, 0, 0>(),
            Datatype::Float32Int32 => Self::pair::<f32, i32, 0, 0>(),
            Datatype::Float64Int32 => Self::pair::<f64, i32, 0, 4>(),
            Datatype::Float32Float32 => Self::pair::<f32, f32, 0, 0>(),
            Datatype::Float64Float64 => Self::pair::<f64, f64, 0, 0>(),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Datatype::Float128Int32 => Self::pair::<LongDouble, i32, 0, 12>(),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Datatype::Float128 => Scalar::real::<LongDouble>(),
            #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
            Datatype::Float128Complex => Scalar::complex::<LongDouble, [LongDouble; 2]>(),
            #[cfg(target_arch = "aarch64")]
            Datatype::Float128 => Self::loops(Datatype::Binary128),
            #[cfg(target_arch = "aarch64")]
            Datatype::Float128Complex => Self::loops(Datatype::Binary128Complex),
            #[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
            _ => Loops::NONE,
        }
    }

    /// `U` is the unsigned type as wide as `E`, whose loops serve wherever the sign does not matter.
    /// To bitwise operations the width does not matter either.
    const fn integer<E: Element<Value: Number>, U: Element<Value: Bits>>() -> Loops {
        Loops { divide: Some(I::divide::<E>), ..Self::real::<U>() }
            .with(Op::Max, I::combine::<E, Max>)
            .with(Op::Min, I::combine::<E, Min>)
            .with(Op::Land, I::combine::<U, Land>)
            .with(Op::Lor, I::combine::<U, Lor>)
            .with(Op::Lxor, I::combine::<U, Lxor>)
            .with(Op::Band, I::combine::<u8, Band>)
            .with(Op::Bor, I::combine::<u8, Bor>)
            .with(Op::Bxor, I::combine::<u8, Bxor>)
    }

    const fn real<E: Element<Value: Number>>() -> Loops {
        Self::additive::<E>()
            .with(Op::Prod, I::combine::<E, Prod>)
            .with(Op::Max, I::combine::<E, Max>)
            .with(Op::Min, I::combine::<E, Min>)
    }

    const fn complex<Part: Element<Value: Number>, Both: Element>() -> Loops
    where
        ComplexProd<ADDSUB>: Operation<Both::Value>,
    {
        Self::additive::<Part>().with(Op::Prod, C::combine::<Both, ComplexProd<ADDSUB>>)
    }

    /// `GAP` and `TAIL` are the bytes of padding after the value and after the index.
    const fn pair<V: Ordered, N: Ordered, const GAP: usize, const TAIL: usize>() -> Loops {
        Loops::NONE
            .with(Op::Maxloc, Portable::combine::<Pair<V, N, GAP, TAIL>, Locate<true>>)
            .with(Op::Minloc, Portable::combine::<Pair<V, N, GAP, TAIL>, Locate<false>>)
    }

    const fn additive<E: Element<Value: Number>>() -> Loops {
        Loops { divide: Some(I::divide::<E>), ..Loops::NONE }
            .with(Op::Sum, I::combine::<E, Sum>)
            .with(Op::Avg, I::combine::<E, Sum>)
    }
}
