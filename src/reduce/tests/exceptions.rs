//! No loop raises a floating-point exception in a lane that holds no data, or whose result it drops.
//! Only optimised code has such lanes.

use super::{Cpu, Datatype, Op, Reducer, cpus};
use core::ffi::c_int;

#[link(name = "m")]
unsafe extern "C" {
    safe fn feclearexcept(exceptions: c_int) -> c_int;
    safe fn fetestexcept(exceptions: c_int) -> c_int;
}

const FE_ALL_EXCEPT: c_int = if cfg!(target_arch = "x86_64") { 0x3d } else { 0x1f };

/// Combines and finishes vectors of `left` and `right`, at every length of a tail.
fn check(cpu: Cpu, datatype: Datatype, op: Op, left: &[u8], right: &[u8]) {
    let Some(reducer) = Reducer::new(cpu, datatype, op) else { return };
    for count in 1..=128 / left.len() {
        let (mut left, right) = (left.repeat(count), right.repeat(count));
        let (into, bytes) = (left.as_mut_ptr(), left.len());
        feclearexcept(FE_ALL_EXCEPT);
        // SAFETY: both vectors hold `bytes`.
        unsafe {
            reducer.combine(into, into, right.as_ptr(), bytes);
            reducer.finish(into, bytes, 3);
        }
        assert_eq!(fetestexcept(FE_ALL_EXCEPT), 0, "{reducer:?} of {count}");
    }
}

#[test]
fn exact_results_raise_nothing() {
    for cpu in cpus() {
        for op in Op::ALL {
            let same = |datatype, element: &[u8]| check(cpu, datatype, op, element, element);
            // Each float is 3. The averages of the integers are not whole.
            same(Datatype::Float16, &0x4200u16.to_ne_bytes());
            same(Datatype::Bfloat16, &0x4040u16.to_ne_bytes());
            same(Datatype::Float32, &3f32.to_ne_bytes());
            same(Datatype::Float64, &3f64.to_ne_bytes());
            same(Datatype::Float32Complex, &3f32.to_ne_bytes().repeat(2));
            same(Datatype::Float64Complex, &3f64.to_ne_bytes().repeat(2));
            for datatype in Datatype::ALL.into_iter().take(Datatype::Uint128 as usize + 1) {
                same(datatype, &1u128.to_le_bytes()[..datatype.size()]);
            }
        }
    }
}

/// In each product, ac - bd is exact and ac + bd would not be.
#[test]
fn a_complex_product_computes_nothing_else() {
    for cpu in cpus() {
        let single = [4096f32, 1.0].map(f32::to_ne_bytes).concat();
        check(cpu, Datatype::Float32Complex, Op::Prod, &single, &single);
        let double = |bits: u32| [f64::from(1 << bits), 1.0].map(f64::to_ne_bytes).concat();
        check(cpu, Datatype::Float64Complex, Op::Prod, &double(26), &double(27));
    }
}
