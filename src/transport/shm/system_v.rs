//! System V shared memory, which reaches all of an IPC namespace by a number.
//!
//! A segment is marked for removal as soon as it is made. Linux still lets others attach, and frees
//! it when the last has gone.

use crate::threads::with_signals_blocked;
use crate::transport::mapping::Mapping;
use std::io;
use std::mem::MaybeUninit;
use std::ptr::null_mut;

/// A segment of zeros that only this user can attach to, and its number.
pub(super) fn create(len: usize) -> io::Result<(Mapping, u32)> {
    // Until it is marked, it would outlive a process that a signal ends.
    with_signals_blocked(|| {
        // SAFETY: the call takes no pointer.
        let id = unsafe { libc::shmget(libc::IPC_PRIVATE, len, 0o600 | libc::SHM_NORESERVE) };
        let id = u32::try_from(id).map_err(|_| io::Error::last_os_error())?;
        let mapping = map(id, len);
        // SAFETY: this command takes no buffer.
        unsafe { libc::shmctl(id.cast_signed(), libc::IPC_RMID, null_mut()) };
        Ok((mapping?, id))
    })
}

pub(super) fn attach(id: u32, len: usize) -> io::Result<Mapping> {
    if len_of(id)? != len {
        return Err(io::Error::other("the segment has the wrong size"));
    }
    map(id, len)
}

/// Whether all that had attached have gone. The kernel gives a number out again only after
/// thousands of others.
pub(super) fn is_gone(id: u32) -> bool {
    len_of(id).is_err_and(|why| matches!(why.raw_os_error(), Some(libc::EINVAL | libc::EIDRM)))
}

fn len_of(id: u32) -> io::Result<usize> {
    let mut facts = MaybeUninit::<libc::shmid_ds>::uninit();
    // SAFETY: `facts` is writable, and a success fills it.
    match unsafe { libc::shmctl(id.cast_signed(), libc::IPC_STAT, facts.as_mut_ptr()) } {
        -1 => Err(io::Error::last_os_error()),
        // SAFETY: as above.
        _ => Ok(unsafe { facts.assume_init() }.shm_segsz),
    }
}

/// The segment has `len` bytes.
fn map(id: u32, len: usize) -> io::Result<Mapping> {
    // SAFETY: a new mapping, at an address that the kernel picks. To unmap it is to detach.
    unsafe {
        match libc::shmat(id.cast_signed(), null_mut(), 0) {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            base => Mapping::adopt(base, len),
        }
    }
}
