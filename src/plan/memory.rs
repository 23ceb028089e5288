//! Vectors as long as the input, whose allocation fails with an error instead of an abort.

use crate::error::{Result, ensure};
use crate::memory::try_reserve;
use alloc::vec::Vec;

/// An empty vector that takes `len` entries without growing.
pub fn with_room<T>(len: usize) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    ensure!(try_reserve(&mut vector, len), NoMemory, "no memory for a plan of {len} entries");
    Ok(vector)
}

pub(super) fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>> {
    collect(core::iter::repeat_n(value, len))
}

/// Reserves the upper bound of `values`, which must have one.
pub fn collect<T>(values: impl Iterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = with_room(values.size_hint().1.expect("the values have a bound"))?;
    vector.extend(values);
    Ok(vector)
}

/// Stops at the first error.
pub(crate) fn try_collect<T>(values: impl ExactSizeIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let mut vector = with_room(values.len())?;
    for value in values {
        vector.push(value?);
    }
    Ok(vector)
}
