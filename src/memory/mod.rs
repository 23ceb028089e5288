//! What happens when the heap is exhausted, where Rust would abort.
//!
//! | An allocation that | Is made |
//! |---|---|
//! | Grows with a message or with a planner's input | By [`try_reserve`], and fails its call |
//! | Any other | From a reserve, if `malloc` refuses it |
//!
//! So a call that has begun always gets to its end. Calls that add to what the library holds first
//! ask [`admit`], which refuses them until `malloc` works again.

#[cfg(feature = "std")]
mod region;
#[cfg(feature = "std")]
mod reserve;

#[cfg(feature = "std")]
pub use reserve::{Allocator, is_available, is_short};
#[cfg(feature = "std")]
pub(crate) use reserve::{admit, admit_awaited, is_short_or, works};

use alloc::vec::Vec;

/// Makes room for `more` entries, as a push would, and says whether it could. It spares the reserve.
#[inline]
#[must_use]
pub fn try_reserve<T>(vector: &mut Vec<T>, more: usize) -> bool {
    vector.capacity() - vector.len() >= more || try_grow(vector, more)
}

#[cold]
fn try_grow<T>(vector: &mut Vec<T>, more: usize) -> bool {
    let mut longer = Vec::<T>::new();
    if longer.try_reserve_exact(vector.len().saturating_add(more).max(2 * vector.len())).is_err() {
        return false;
    }
    #[cfg(feature = "std")]
    if reserve::holds(longer.as_ptr().cast()) {
        return false;
    }
    longer.append(vector);
    *vector = longer;
    true
}
