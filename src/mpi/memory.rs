//! `MPI_Alloc_mem` gives memory that the node's other ranks read in place.
//!
//! A forked child does not inherit such memory, so it is given a private copy in its place.

use crate::abi::*;
use crate::layer::Layer;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut, with_exposed_provenance_mut};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use ucc::native::{allocate_shared, free_shared, log_error, touched_parts};

/// Shorter messages gain little from shared memory.
const SHORTEST: usize = 64 << 10;

struct Allocation {
    len: usize,
    /// Whether it is a forked child's copy.
    is_private: bool,
}

type Allocations = BTreeMap<usize, Allocation>;

static ALLOCATIONS: Mutex<Allocations> = Mutex::new(BTreeMap::new());

fn allocations() -> MutexGuard<'static, Allocations> {
    ALLOCATIONS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// `None` leaves it to the MPI, as does any hint, which may ask for a kind of memory.
///
/// # Safety
///
/// `base` is NULL or writable.
pub unsafe fn allocate(size: isize, info: Handle, base: *mut *mut u8) -> Option<()> {
    static HANDLERS: Once = Once::new();
    let (mpi, base) = (Layer::get()?.mpi, NonNull::new(base)?);
    let len = usize::try_from(size).ok().filter(|&len| len >= SHORTEST)?;
    (mpi.clean(info) == mpi.handle(MPI_INFO_NULL)).then_some(())?;
    HANDLERS.call_once(|| {
        // SAFETY: the handlers stay loaded.
        _ = unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) }
    });
    let mut all = allocations();
    let memory = allocate_shared(len).ok()?;
    all.insert(memory.expose_provenance().get(), Allocation { len, is_private: false });
    // SAFETY: as the caller says.
    unsafe { base.write(memory.as_ptr()) };
    Some(())
}

/// `None` if the memory is the MPI's.
///
/// # Safety
///
/// It is not used again.
pub unsafe fn free(base: *mut u8) -> Option<()> {
    let mut all = allocations();
    match all.remove(&base.addr())? {
        // SAFETY: as the caller says, and it is a mapping of its own.
        Allocation { len, is_private: true } => _ = unsafe { munmap(base.cast(), len) },
        _ => free_shared(NonNull::new(base)?).unwrap_or_else(log_error),
    }
    Some(())
}

/// A private copy of the shared memory at an address.
struct Snapshot {
    of: usize,
    copy: *mut c_void,
    len: usize,
}

thread_local! {
    /// What the forking thread holds from one handler to the next.
    static FORK: RefCell<Option<(MutexGuard<'static, Allocations>, Vec<Snapshot>)>> = const { RefCell::new(None) };
}

/// The copies are made here, as the parent may write again as soon as it has forked.
extern "C" fn before_fork() {
    let all = allocations();
    let snapshots =
        all.iter().filter(|(_, it)| !it.is_private).filter_map(|(&of, &Allocation { len, .. })| {
            // SAFETY: the new mapping is as long as the allocation, which the lock keeps alive.
            unsafe {
                let copy = mmap_anonymous(
                    null_mut(),
                    len,
                    ProtFlags::READ | ProtFlags::WRITE,
                    MapFlags::PRIVATE,
                )
                .ok()?;
                let shared = NonNull::new(with_exposed_provenance_mut(of))?;
                for part in touched_parts(shared, len) {
                    copy.byte_add(part.start).copy_from_nonoverlapping(
                        shared.add(part.start).as_ptr().cast(),
                        part.len(),
                    );
                }
                Some(Snapshot { of, copy, len })
            }
        });
    let snapshots = snapshots.collect();
    FORK.set(Some((all, snapshots)));
}

extern "C" fn in_parent() {
    for Snapshot { copy, len, .. } in FORK.take().into_iter().flat_map(|(_, snapshots)| snapshots) {
        // SAFETY: the copy is ours.
        _ = unsafe { munmap(copy, len) };
    }
}

extern "C" fn in_child() {
    let Some((mut all, snapshots)) = FORK.take() else { return };
    for Snapshot { of, copy, len } in snapshots {
        // rustix's `mremap_fixed` passes libc the wrong flag, and UCX 1.13's hook drops the address.
        let flags = libc::c_long::from(libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED);
        // SAFETY: the child has nothing where the parent has its shared memory.
        unsafe { libc::syscall(libc::SYS_mremap, copy, len, len, flags, of) };
    }
    all.values_mut().for_each(|allocation| allocation.is_private = true);
}
