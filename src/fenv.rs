//! Keeps floating-point work that is not the caller's away from the caller's floating-point state.
//!
//! A program may trap on exceptions, read their flags, round in another direction or flush
//! subnormals. Only reductions of its own floats may see that state or change it. The library
//! otherwise computes in integers, and what cannot, such as foreign code, runs in [`isolated`].

use std::ffi::c_int;
use std::hint::black_box;
use std::ptr::without_provenance;

/// Room for any target's `fenv_t`.
type Environment = [u64; 8];

/// `FE_DFL_ENV`, in glibc and in musl.
const DEFAULT: *const Environment = without_provenance(usize::MAX);

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// The caller's state, which comes back when this is dropped.
struct Saved(Environment);

impl Drop for Saved {
    fn drop(&mut self) {
        // SAFETY: `fegetenv` wrote it.
        unsafe { fesetenv(&self.0) };
    }
}

/// Runs `work` in the default state, which the threads that it starts inherit, and forgets the
/// exceptions that it raises. It must not call the client back.
pub(crate) fn isolated<T>(work: impl FnOnce() -> T) -> T {
    let mut saved = Saved([0; 8]);
    // SAFETY: there is room for the state, and the default one is what Rust's code assumes.
    unsafe {
        fegetenv(&mut saved.0);
        fesetenv(DEFAULT);
    }
    // The compiler knows of no such state, and could otherwise move arithmetic past its changes.
    black_box(black_box(work)())
}
