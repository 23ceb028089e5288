//! Every loop against the [`oracle`], at many lengths and alignments, between guard bytes.

mod exceptions;
mod oracle;
mod pairs;

use fastrand::Rng;
use rustc_apfloat::ieee::{BFloat, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::cpu::Level;
use super::half::{Bfloat16, Float16};
use super::lanes::Element;
use super::{Cpu, Datatype, Op, Reducer};
use oracle::Oracle;

fn cpus() -> Vec<Cpu> {
    #[cfg(target_arch = "x86_64")]
    let levels = [Level::Portable, Level::Avx2, Level::Avx512];
    #[cfg(target_arch = "aarch64")]
    let levels = [Level::Portable, Level::Neon];
    let (usable, absent): (Vec<_>, _) =
        levels.into_iter().partition(|&it| it <= Cpu::detect().level);
    if !absent.is_empty() {
        eprintln!("skipped the loops for {absent:?}, which this processor lacks");
    }
    usable.into_iter().map(|level| Cpu { level, ..Cpu::PORTABLE }).collect()
}

/// Every datatype but the [`pairs`].
fn numbers() -> impl Iterator<Item = Datatype> {
    Datatype::ALL.into_iter().filter(|&datatype| pairs::Layout::of(datatype).is_none())
}

/// Bytes at a chosen distance from the start of a cache line, with guards on both sides.
struct Guarded {
    memory: Vec<u8>,
    data: std::ops::Range<usize>,
}

impl Guarded {
    const GUARD: u8 = 0xa5;

    fn new(data: &[u8], misalignment: usize) -> Self {
        let mut memory = vec![Self::GUARD; data.len() + 256];
        let start = 128 - memory.as_ptr().addr() % 64 + misalignment;
        memory[start..][..data.len()].copy_from_slice(data);
        Self { memory, data: start..start + data.len() }
    }

    fn of_numbers(oracle: &dyn Oracle, numbers: &[u128], misalignment: usize) -> Self {
        let bytes = |number: &u128| number.to_le_bytes().into_iter().take(oracle.width());
        Self::new(&numbers.iter().flat_map(bytes).collect::<Vec<_>>(), misalignment)
    }

    /// Null if there is no data, as clients pass it.
    fn ptr(&mut self) -> *mut u8 {
        if self.data.is_empty() {
            return std::ptr::null_mut();
        }
        self.memory.as_mut_ptr().wrapping_add(self.data.start)
    }

    /// The data, if the guards are intact.
    #[track_caller]
    fn bytes(&self) -> &[u8] {
        let mut guards = self.memory[..self.data.start].iter().chain(&self.memory[self.data.end..]);
        assert!(guards.all(|&byte| byte == Self::GUARD), "a write went outside the buffer");
        &self.memory[self.data.clone()]
    }

    #[track_caller]
    fn assert_holds(&self, oracle: &dyn Oracle, expected: &[u128], case: std::fmt::Arguments) {
        assert_eq!(self.bytes().len(), expected.len() * oracle.width());
        for (at, bytes) in self.bytes().chunks(oracle.width()).enumerate() {
            let found = bytes.iter().rfold(0, |high, &byte| high << 8 | u128::from(byte));
            let (found, expected) = (oracle.canonical(found), oracle.canonical(expected[at]));
            assert!(found == expected, "{case}: number {at} is {found:#x}, not {expected:#x}");
        }
    }
}

/// Every count up to two blocks and a bit, then some that span several non-temporal stages.
fn counts(datatype: Datatype, rng: &mut Rng) -> Vec<usize> {
    let long = (0..8).map(|_| rng.usize(512..2500) / datatype.size());
    (0..=160 / datatype.size()).chain(long).collect()
}

/// Half of the time it is a whole number of elements, which the non-temporal loop needs.
fn misalignment(datatype: Datatype, rng: &mut Rng) -> usize {
    let unit = if rng.bool() { datatype.size() } else { 1 };
    rng.usize(..64) / unit * unit
}

fn samples(oracle: &dyn Oracle, bytes: usize, rng: &mut Rng) -> Vec<u128> {
    (0..bytes / oracle.width()).map(|_| oracle.sample(rng)).collect()
}

fn complex_products(oracle: &dyn Oracle, left: &[u128], right: &[u128]) -> Vec<u128> {
    let times = |a, b| oracle.apply(Op::Prod, a, b);
    let product = |(x, y): (&[u128], &[u128])| {
        let real = oracle.apply(Op::Sum, times(x[0], y[0]), oracle.negate(times(x[1], y[1])));
        [real, oracle.apply(Op::Sum, times(x[0], y[1]), times(x[1], y[0]))]
    };
    left.chunks(2).zip(right.chunks(2)).flat_map(product).collect()
}

/// Combines two vectors on each processor: apart and in place, non-temporal and not.
fn check_combine(datatype: Datatype, op: Op, [left, right]: [&[u128]; 2], rng: &mut Rng) {
    let oracle = &*oracle::of(datatype).0;
    let expected = if op == Op::Prod && datatype.name().ends_with("complex") {
        complex_products(oracle, left, right)
    } else {
        left.iter().zip(right).map(|(&left, &right)| oracle.apply(op, left, right)).collect()
    };
    let before = [left, right, &vec![(u128::MAX / 3) >> (128 - 8 * oracle.width()); left.len()]];
    for cpu in cpus() {
        let reducer = Reducer::new(cpu, datatype, op).unwrap();
        for (into, non_temporal) in (0..3).flat_map(|into| [(into, false), (into, true)]) {
            let mut buffers = before
                .map(|numbers| Guarded::of_numbers(oracle, numbers, misalignment(datatype, rng)));
            let pointers = buffers.each_mut().map(Guarded::ptr);
            let bytes = left.len() * oracle.width();
            let combine =
                if non_temporal { Reducer::combine_non_temporal } else { Reducer::combine };
            // SAFETY: the three buffers are apart, and each holds `bytes`.
            unsafe { combine(reducer, pointers[into], pointers[0], pointers[1], bytes) };
            for (index, buffer) in buffers.iter().enumerate() {
                buffer.assert_holds(
                    oracle,
                    if index == into { &expected } else { before[index] },
                    format_args!(
                        "{reducer:?} of {bytes} B into {into}, non_temporal: {non_temporal}"
                    ),
                );
            }
        }
    }
}

fn check_average(datatype: Datatype, sums: &[u128], ranks: u32, rng: &mut Rng) {
    let oracle = &*oracle::of(datatype).0;
    let expected: Vec<_> = sums.iter().map(|&sum| oracle.divide(sum, ranks)).collect();
    for cpu in cpus() {
        let reducer = Reducer::new(cpu, datatype, Op::Avg).unwrap();
        let mut data = Guarded::of_numbers(oracle, sums, misalignment(datatype, rng));
        // SAFETY: that is the length of `data`.
        unsafe { reducer.finish(data.ptr(), sums.len() * oracle.width(), ranks) };
        data.assert_holds(oracle, &expected, format_args!("{reducer:?} over {ranks} ranks"));
    }
}

#[test]
fn ids_name_their_values() {
    for (id, datatype) in (0..).zip(Datatype::ALL) {
        assert_eq!((datatype as u64, Datatype::from_id(id)), (id, (id < 18).then_some(datatype)));
        assert_eq!(datatype.name().replace('_', ""), format!("{datatype:?}").to_lowercase());
    }
    for datatype in numbers() {
        let parts = if datatype.name().ends_with("complex") { 2 } else { 1 };
        assert_eq!(datatype.size(), parts * oracle::of(datatype).0.width());
    }
    for (id, op) in (0..).zip(Op::ALL) {
        assert_eq!((op as u32, Op::from_id(id)), (id, Some(op)));
        assert_eq!(op.name(), format!("{op:?}").to_lowercase());
    }
    assert_eq!([18, 1 << 32, u64::MAX].map(Datatype::from_id), [None; 3]);
    assert_eq!([13, u32::MAX].map(Op::from_id), [None; 2]);
}

#[test]
fn only_meaningful_pairs_have_a_reducer() {
    for cpu in cpus() {
        for datatype in numbers() {
            for op in Op::ALL {
                let expected = oracle::of(datatype).1.contains(&op).then_some(op == Op::Avg);
                let found = Reducer::new(cpu, datatype, op).map(Reducer::needs_finish);
                assert_eq!(found, expected, "{op:?} of {datatype:?}");
            }
        }
    }
}

#[test]
fn every_combination_is_right() {
    let rng = &mut Rng::with_seed(1);
    for datatype in numbers() {
        let (oracle, ops) = oracle::of(datatype);
        for &op in ops {
            for count in counts(datatype, rng) {
                let [left, right] =
                    [(); 2].map(|()| samples(&*oracle, count * datatype.size(), rng));
                check_combine(datatype, op, [&left, &right], rng);
            }
        }
    }
}

#[test]
fn every_average_is_right() {
    let rng = &mut Rng::with_seed(2);
    for datatype in numbers() {
        let (oracle, ops) = oracle::of(datatype);
        if !ops.contains(&Op::Avg) {
            continue;
        }
        for ranks in [1, 2, 3, 7, 49, 127, 128, 255, 256, 32768, 65537, 1 << 31, u32::MAX] {
            for count in counts(datatype, rng) {
                let sums = samples(&*oracle, count * datatype.size(), rng);
                check_average(datatype, &sums, ranks, rng);
            }
        }
    }
}

#[test]
fn only_an_average_is_finished() {
    let mut sums = [6_i32, -9];
    let mut finish = |op| {
        let reducer = Reducer::new(Cpu::detect(), Datatype::Int32, op).unwrap();
        // SAFETY: that is the length of `sums`.
        unsafe { reducer.finish(sums.as_mut_ptr().cast(), 8, 4) };
        sums
    };
    assert_eq!(finish(Op::Sum), [6, -9]);
    assert_eq!(finish(Op::Avg), [1, -2]);
}

/// Significands of a few runs of ones bring ties, carries and cancellation, which random bits do not.
#[test]
fn binary128_rounds_the_hard_cases() {
    let rng = &mut Rng::with_seed(5);
    let mut number = |exponent: i32| {
        let runs = (0..rng.u8(..4)).fold(0, |bits, _| bits ^ ((1u128 << rng.u32(..=112)) - 1));
        let reach = rng.choice([0, 2, 120]).unwrap();
        let exponent = (exponent + rng.i32(-reach..=reach)).clamp(0, 0x7fff) as u128;
        u128::from(rng.bool()) << 127 | exponent << 112 | runs
    };
    // Around 1, the subnormals and the greatest number, and where products reach those.
    let exponents = [0x3fff, 0, 0x7ffe, 0x1fff, 0x5fff];
    let pairs = exponents.into_iter().flat_map(|left| [(left, left), (left, 0x3fff)]).cycle();
    let (left, right): (Vec<_>, Vec<_>) =
        pairs.take(100_000).map(|(left, right)| (number(left), number(right))).unzip();
    for op in [Op::Sum, Op::Prod, Op::Max, Op::Min] {
        check_combine(Datatype::Binary128, op, [&left, &right], rng);
    }
    for ranks in [2, 3, 1000, u32::MAX] {
        check_average(Datatype::Binary128, &left, ranks, rng);
    }
}

#[test]
fn every_16_bit_number_passes_through_the_loops() {
    let rng = &mut Rng::with_seed(3);
    let all: Vec<u128> = (0..1 << 16).collect();
    let mut shuffled = all.clone();
    rng.shuffle(&mut shuffled);
    for datatype in [Datatype::Float16, Datatype::Bfloat16, Datatype::Int16, Datatype::Uint16] {
        for op in [Op::Sum, Op::Prod, Op::Max, Op::Min] {
            check_combine(datatype, op, [&all, &shuffled], rng);
        }
        for ranks in [1, 3, 41, 32767] {
            check_average(datatype, &all, ranks, rng);
        }
    }
}

/// Widens every value, and narrows each `f32` at which rounding could go wrong: each value, each
/// midpoint of two, and their neighbours. So also NaNs with a payload only in the dropped bits.
fn check_conversions<E: Element<Value = f32>, F>(from_bits: fn(u16) -> E, to_bits: fn(E) -> u16)
where
    F: FloatConvert<Single>,
    Single: FloatConvert<F>,
{
    let single = |value: f32| Single::from_bits(value.to_bits().into());
    for bits in 0..=u16::MAX {
        let found = single(from_bits(bits).widen());
        let expected: Single = F::from_bits(bits.into()).convert(&mut false).value;
        assert!(found.bitwise_eq(expected) || found.is_nan() && expected.is_nan(), "{bits:#x}");
    }
    for multiple in (0..=u32::MAX).step_by(1 << 12) {
        for bits in [multiple.wrapping_sub(1), multiple, multiple + 1] {
            let found = F::from_bits(to_bits(E::narrow(f32::from_bits(bits))).into());
            let expected: F = Single::from_bits(bits.into()).convert(&mut false).value;
            assert!(found.bitwise_eq(expected) || found.is_nan() && expected.is_nan(), "{bits:#x}");
        }
    }
}

#[test]
fn float16_converts_exactly() {
    check_conversions::<_, Half>(Float16, |half| half.0);
}

#[test]
fn bfloat16_converts_exactly() {
    check_conversions::<_, BFloat>(Bfloat16, |half| half.0);
}

#[test]
fn copies_move_exactly_their_bytes() {
    let rng = &mut Rng::with_seed(4);
    for len in (0..=330).chain([4095, 4096, 70_001]) {
        let data: Vec<u8> = (0..len).map(|_| rng.u8(..)).collect();
        let unlike: Vec<u8> = data.iter().map(|byte| !byte).collect();
        for cpu in cpus().into_iter().chain([Cpu { has_fast_movsb: true, ..Cpu::PORTABLE }]) {
            for misalignment in 0..64 {
                for copy in [Cpu::copy, Cpu::copy_non_temporal] {
                    let mut from = Guarded::new(&data, rng.usize(..64));
                    let mut into = Guarded::new(&unlike, misalignment);
                    // SAFETY: the buffers are apart, and each holds `len` bytes.
                    unsafe { copy(cpu, into.ptr(), from.ptr(), len) };
                    assert!(into.bytes() == data, "{cpu:?}: {len} bytes at {misalignment}");
                }
            }
        }
    }
}
