//! Questions to the MPI library that a client's callback belongs to. We link no MPI, so all of it
//! is looked up at run time.

use crate::dylib;
use libloading::Library;
use std::ffi::{c_int, c_void};
use std::ptr::{NonNull, null_mut};

/// A symbol of a library, or of one that it depends on.
///
/// # Safety
///
/// `T` is its address or a pointer to it, which is not followed after the library is unloaded.
unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Option<T> {
    // SAFETY: as the caller says.
    unsafe { library.get(name.as_bytes()) }.ok().map(|symbol| *symbol)
}

/// Whether a function is part of an MPI library, and not of a program or library that uses one.
pub(super) fn is_part_of_mpi(function: *const c_void) -> bool {
    dylib::holding(function.addr()).is_some_and(|(path, base)| {
        // SAFETY: every symbol has an address.
        let init = dylib::find(path).and_then(|library| unsafe { symbol(&library, "PMPI_Init") });
        init.and_then(dylib::holding).is_some_and(|(_, holder)| holder == base)
    })
}

/// Whether a communicator of Open MPI has a member outside `MPI_COMM_WORLD`; `None` if that cannot
/// be asked. Open MPI's map gives each member's rank in its own job, so the map of rank 0 of a
/// parent and rank 1 of its child looks like that of two parents.
///
/// # Safety
///
/// These are the two fields of a team's `ep_map.cb`, during the creation of that team.
pub(super) unsafe fn spans_jobs(callback: *const c_void, comm: *mut c_void) -> Option<bool> {
    type Handle = *mut c_void;
    type Query<T> = unsafe extern "C" fn(Handle, *mut T) -> c_int;
    type Update<T> = unsafe extern "C" fn(*mut T) -> c_int;
    type Combine = unsafe extern "C" fn(Handle, Handle, *mut Handle) -> c_int;
    /// The Fortran handle of `MPI_COMM_WORLD`.
    const WORLD: c_int = 0;

    let mpi = &dylib::find(dylib::holding(callback.addr())?.0)?;
    // SAFETY: the callback is Open MPI's, as its library has these symbols. The first is an `int`,
    // and the others have the types of Open MPI's `mpi.h`. They get a communicator, checked by its
    // class, and only while MPI may be called. All are local calls.
    unsafe {
        // Comparing groups takes quadratic time, which a job that never connects is spared.
        if symbol::<*const c_int>(mpi, "ompi_comm_num_dyncomm")?.read_volatile() == 0 {
            return Some(false);
        }
        let (mut initialized, mut finalized) = (0, 0);
        symbol::<Update<c_int>>(mpi, "PMPI_Initialized")?(&mut initialized);
        symbol::<Update<c_int>>(mpi, "PMPI_Finalized")?(&mut finalized);
        if initialized == 0 || finalized != 0 {
            return None;
        }
        let world = symbol::<unsafe extern "C" fn(c_int) -> Handle>(mpi, "PMPI_Comm_f2c")?(WORLD);
        // Each object of Open MPI begins with its class.
        if NonNull::new(comm)?.cast::<usize>().read() != world.cast::<usize>().read() {
            return None;
        }
        let group_of: Query<Handle> = symbol(mpi, "PMPI_Comm_group")?;
        let difference: Combine = symbol(mpi, "PMPI_Group_difference")?;
        let size_of: Query<c_int> = symbol(mpi, "PMPI_Group_size")?;
        let free: Update<Handle> = symbol(mpi, "PMPI_Group_free")?;

        let ([mut members, mut job, mut outsiders], mut count) = ([null_mut(); 3], 0);
        let answered = group_of(comm, &mut members) == 0
            && group_of(world, &mut job) == 0
            && difference(members, job, &mut outsiders) == 0
            && size_of(outsiders, &mut count) == 0;
        for mut group in [members, job, outsiders].into_iter().filter(|group| !group.is_null()) {
            free(&mut group);
        }
        answered.then_some(count > 0)
    }
}
