//! The masks, arrays and strings that the planners take, and the arrays that they fill.

use core::ffi::{CStr, c_char};
use core::ptr::NonNull;

use crate::error::{Result, ensure};
use crate::ffi::guard::non_null;
use crate::plan::{Name, try_collect};

/// Far above real use, and low enough to catch a count that is negative or unset.
const MAX_ENTRIES: u64 = u32::MAX as u64;

/// Refuses bits of a later release, as a plan that ignored them would not be the one asked for.
pub(super) fn only_known(bits: u64, known: u64, name: &str) -> Result<()> {
    let unknown = bits & !known;
    ensure!(unknown == 0, NotSupported, "{name} has the unknown bits {unknown:#x}");
    Ok(())
}

/// An array of the caller's, which may be NULL if it is empty.
fn array<T>(first: *const T, len: u64, name: &'static str) -> Result<NonNull<[T]>> {
    ensure!(len <= MAX_ENTRIES, InvalidParam, "{name} has {len} entries; the limit is 2^32 - 1");
    let first = if len == 0 { NonNull::dangling() } else { non_null(first, name)? };
    Ok(NonNull::slice_from_raw_parts(first, len as usize))
}

/// # Safety
/// `first` is NULL, or has `len` entries that do not change during `'a`.
pub(super) unsafe fn input<'a, T>(
    first: *const T,
    len: u64,
    name: &'static str,
) -> Result<&'a [T]> {
    // SAFETY: as the caller says.
    Ok(unsafe { array(first, len, name)?.as_ref() })
}

/// The string in entry `at` of the array `list`.
///
/// # Safety
/// `string` is NULL, or a C string that does not change during `'a`.
pub(super) unsafe fn name<'a>(string: *const c_char, list: &str, at: usize) -> Result<Name<'a>> {
    ensure!(!string.is_null(), InvalidParam, "the name in {list}[{at}] is NULL");
    // SAFETY: as the caller says.
    Ok(Name(unsafe { CStr::from_ptr(string) }.to_bytes()))
}

/// # Safety
/// As for [`input`], and for [`name`] with each entry.
pub(super) unsafe fn names<'a>(
    first: *const *const c_char,
    len: u64,
    list: &'static str,
) -> Result<Vec<Name<'a>>> {
    // SAFETY: as the caller says.
    unsafe {
        let strings = input(first, len, list)?.iter().enumerate();
        try_collect(strings.map(|(at, &string)| name(string, list, at)))
    }
}

/// An array that has been checked, so that filling it cannot fail.
pub(super) struct Output<T>(NonNull<[T]>);

impl<T> Output<T> {
    pub fn new(first: *mut T, len: u64, name: &'static str) -> Result<Self> {
        array(first, len, name).map(Self)
    }

    /// # Safety
    /// The array is writable, and no reference to it is used afterwards.
    pub unsafe fn fill(self, values: impl IntoIterator<Item = T>) {
        for (at, value) in (0..self.0.len()).zip(values) {
            // SAFETY: `at` is within the array.
            unsafe { self.0.cast::<T>().add(at).write(value) };
        }
    }
}
