//! How a function of ours stands before the MPI's own.
//!
//! We export both of its names, because Fortran bindings and other PMPI tools call `PMPI_X`. A tool
//! that comes after us in the loader's order is called first, and comes back by that name:
//!
//! ```text
//! program --> our MPI_X --> (a tool's MPI_X) --> our PMPI_X --> served, or the MPI's PMPI_X
//! ```

use crate::library::{after_ours, symbol};
use std::ffi::CString;
use std::sync::OnceLock;

/// Where a function's calls go on to.
pub struct Next {
    /// Without `MPI_`.
    pub name: &'static str,
    /// The tool's function and the MPI's. Either may be zero.
    addresses: OnceLock<[usize; 2]>,
}

impl Next {
    pub const fn new(name: &'static str) -> Self {
        Self { name, addresses: OnceLock::new() }
    }

    fn addresses(&self) -> &[usize; 2] {
        self.addresses.get_or_init(|| {
            let [[tool, plain], [next, own]] = ["MPI_", "PMPI_"].map(|prefix| {
                let name = format!("{prefix}{}", self.name);
                // SAFETY: every symbol has an address.
                let own = unsafe { symbol(&name) }.unwrap_or(0);
                [after_ours(&CString::new(name).expect("a name has no NUL")), own]
            });
            let mpi = [next, own, plain].into_iter().find(|&address| address != 0);
            [if tool == plain { 0 } else { tool }, mpi.unwrap_or(0)]
        })
    }

    /// # Safety
    ///
    /// `F` is the type of the function.
    pub unsafe fn tool<F: Copy>(&self) -> Option<F> {
        // SAFETY: as the caller says.
        unsafe { function(self.addresses()[0]) }
    }

    /// # Safety
    ///
    /// `F` is the type of the function.
    pub unsafe fn mpi<F: Copy>(&self) -> Option<F> {
        // SAFETY: as the caller says.
        unsafe { function(self.addresses()[1]) }
    }

    /// Ends a process that calls what no loaded MPI has, as the loader would have done.
    #[cold]
    pub fn is_missing(&self) -> ! {
        ucc::native::log_error(format_args!(
            "MPI_{} was called, but no loaded MPI has it",
            self.name
        ));
        std::process::abort()
    }
}

/// # Safety
///
/// `F` is a function pointer, of the type of what is at the address.
#[inline(always)]
unsafe fn function<F: Copy>(address: usize) -> Option<F> {
    const { assert!(size_of::<F>() == size_of::<usize>()) };
    // SAFETY: as the caller says.
    (address != 0).then(|| unsafe { std::mem::transmute_copy(&address) })
}

/// Exports `MPI_<name>` and `PMPI_<name>`. The body gets a closure that has the MPI make the call,
/// or that evaluates what follows `else` if the MPI lacks the function.
macro_rules! interpose {
    ($name:expr, ($($argument:ident: $type:ty),*), |$forward:ident| $body:expr) => {
        interpose!($name, ($($argument: $type),*), |$forward| $body, else None);
    };
    ($name:expr, ($($argument:ident: $type:ty),*), |$forward:ident| $body:expr, else $instead:expr) => {
        const _: () = {
            use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};
            use std::{ffi::c_int, mem::transmute};
            type Function = unsafe extern "C" fn($($type),*) -> c_int;
            static NEXT: $crate::interpose::Next = $crate::interpose::Next::new($name);

            /// Where `MPI_X` jumps to. Relaxed: each of its values is right.
            static TARGET: AtomicPtr<()> = AtomicPtr::new(resolve as *mut ());

            #[unsafe(export_name = concat!("MPI_", $name))]
            unsafe extern "C" fn first($($argument: $type),*) -> c_int {
                // SAFETY: each target is this very function, whose caller vouches for the arguments.
                unsafe { transmute::<*mut (), Function>(TARGET.load(Relaxed))($($argument),*) }
            }

            unsafe extern "C" fn resolve($($argument: $type),*) -> c_int {
                // SAFETY: as above.
                unsafe {
                    let target = NEXT.tool::<Function>().unwrap_or(second);
                    TARGET.store(target as *mut (), Relaxed);
                    target($($argument),*)
                }
            }

            #[unsafe(export_name = concat!("PMPI_", $name))]
            #[inline(never)]
            unsafe extern "C" fn second($($argument: $type),*) -> c_int {
                // SAFETY: the caller vouches for the arguments, as the standard describes them.
                unsafe {
                    let $forward = move || match NEXT.mpi::<Function>() {
                        Some(function) => function($($argument),*),
                        None => Option::unwrap_or_else($instead, || NEXT.is_missing()),
                    };
                    $body
                }
            }
        };
    };
}

pub(crate) use interpose;
