//! Keeps floating-point work that is not the caller's away from the caller's floating-point state.
//!
//! A program may trap on exceptions, read their flags, round in another direction or flush
//! subnormals. Only reductions of its own floats may see that state or change it. The library
//! otherwise computes in integers, and what cannot, such as foreign code, runs in [`isolated`].

use std::ffi::c_int;
use std::hint::black_box;
use std::ptr::without_provenance;

/// Room for any target's `fenv_t`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Environment([u64; 8]);

/// `FE_DFL_ENV`, in glibc and in musl.
const DEFAULT: *const Environment = without_provenance(usize::MAX);

#[link(name = "m")]
unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

impl Environment {
    /// That of this thread.
    pub fn current() -> Self {
        let mut environment = Self([0; 8]);
        // SAFETY: there is room for the state.
        unsafe { fegetenv(&mut environment) };
        environment
    }

    pub fn install(&self) {
        // SAFETY: `fegetenv` wrote it.
        unsafe { fesetenv(self) };
    }
}

/// The caller's state, which comes back when this is dropped.
struct Saved(Environment);

impl Drop for Saved {
    fn drop(&mut self) {
        self.0.install();
    }
}

/// Runs `work` in the default state, which the threads that it starts inherit, and forgets the
/// exceptions that it raises. It must not call the client back.
pub(crate) fn isolated<T>(work: impl FnOnce() -> T) -> T {
    let _saved = Saved(Environment::current());
    // SAFETY: the default state is what Rust's code assumes.
    unsafe { fesetenv(DEFAULT) };
    // The compiler knows of no such state, and could otherwise move arithmetic past its changes.
    black_box(black_box(work)())
}

/// The bits of this thread's state that decide results and traps, where we know them.
pub(crate) fn mode() -> Option<u64> {
    #[cfg(target_arch = "x86_64")]
    {
        /// The exceptions that have been raised.
        const FLAGS: u32 = 0x3f;
        let (mut sse, mut x87) = (0u32, 0u16);
        // SAFETY: each instruction stores a control register in a variable of its size.
        unsafe {
            std::arch::asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &mut sse, in(reg) &mut x87)
        };
        Some(u64::from(x87) << 32 | u64::from(sse & !FLAGS))
    }
    #[cfg(target_arch = "aarch64")]
    {
        let control: u64;
        // SAFETY: it only reads a register.
        unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) control) };
        Some(control)
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    None
}
