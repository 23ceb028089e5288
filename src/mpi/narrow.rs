//! A large-count call that is left to an MPI which has none.
//!
//! A program such as mpi4py uses those calls if their symbols exist, and ours always do. So the
//! arguments are narrowed to `int`s, as the program would otherwise have done itself.

use crate::abi::*;
use crate::call::{Address, Array, Blocks, Call};
use crate::library::Mpi;
use std::ffi::c_int;
use ucc::native::{Kind, log_error};

pub struct Narrowing {
    mpi: &'static Mpi,
    comm: Handle,
    /// The counts and the arrays that are significant on this rank. Others may be garbage.
    sides: [Blocks; 2],
    ranks: usize,
    /// Open MPI and MPICH have read a non-blocking call's arrays when it returns.
    copies: Vec<Vec<c_int>>,
    overflows: bool,
}

impl Narrowing {
    /// # Safety
    ///
    /// The communicator is live.
    pub unsafe fn new(call: &Call, comm: Handle) -> Option<Self> {
        let (mpi, mut is_inter, mut remote) = (Mpi::get()?, 0, 0);
        // SAFETY: as the caller says.
        let (rank, size) = unsafe {
            (mpi.Comm_test_inter)(comm, &mut is_inter);
            if is_inter != 0 && call.kind != Kind::ReduceScatterv {
                (mpi.Comm_remote_size)(comm, &mut remote);
            }
            mpi.place_in(comm)
        };
        let is_root =
            call.root == if is_inter != 0 { mpi.integer(MPI_ROOT) } else { rank.cast_signed() };
        let (send, recv, _) =
            call.significant(is_root, rank == 0, Address(mpi.integer(MPI_IN_PLACE) as usize));
        let ranks = if remote > 0 { remote as usize } else { size as usize };
        Some(Self {
            mpi,
            comm,
            sides: [send.blocks, recv.blocks],
            ranks,
            copies: Vec::new(),
            overflows: false,
        })
    }

    fn fit(&mut self, number: i64) -> c_int {
        self.overflows |= c_int::try_from(number).is_err();
        number as c_int
    }

    /// The error of a call whose numbers did not fit, once its handler has been called.
    ///
    /// # Safety
    ///
    /// The communicator is live.
    pub unsafe fn refusal(&self) -> Option<c_int> {
        let class = self.overflows.then(|| self.mpi.integer(MPI_ERR_OTHER))?;
        log_error("a call is left to the MPI, which takes no count or displacement beyond an int");
        // SAFETY: as the caller says.
        unsafe { (self.mpi.Comm_call_errhandler)(self.comm, class) };
        Some(class)
    }
}

/// An argument of a large-count call.
pub trait Narrow: Copy {
    type Narrow;

    /// # Safety
    ///
    /// It is of the call that `narrowing` was made for.
    unsafe fn narrow(self, narrowing: &mut Narrowing) -> Self::Narrow;
}

impl Narrow for i64 {
    type Narrow = c_int;

    unsafe fn narrow(self, narrowing: &mut Narrowing) -> c_int {
        let is_it = |side| matches!(side, Blocks::One { count, .. } | Blocks::Equal { count, .. } if count == self);
        if narrowing.sides.into_iter().any(is_it) { narrowing.fit(self) } else { self as c_int }
    }
}

impl Narrow for *const i64 {
    type Narrow = *const c_int;

    unsafe fn narrow(self, narrowing: &mut Narrowing) -> *const c_int {
        let array = Array::Wide(self);
        let is_in = |side| match side {
            Blocks::Own { counts, .. } | Blocks::Consecutive { counts, .. } => counts == array,
            Blocks::Placed { counts, displacements, .. }
            | Blocks::Typed { counts, displacements, .. } => {
                [counts, displacements].contains(&array)
            }
            _ => false,
        };
        if self.is_null() || !narrowing.sides.into_iter().any(is_in) {
            return self.cast();
        }
        // SAFETY: a significant array has an entry for each rank.
        let numbers = unsafe { std::slice::from_raw_parts(self, narrowing.ranks) };
        let copy: Vec<c_int> = numbers.iter().map(|&number| narrowing.fit(number)).collect();
        let first = copy.as_ptr();
        narrowing.copies.push(copy);
        first
    }
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Narrow for $type {
            type Narrow = Self;

            unsafe fn narrow(self, _: &mut Narrowing) -> Self {
                self
            }
        }
    )*};
}

unchanged!(Address, Handle, c_int, *const Handle, *mut Handle);
