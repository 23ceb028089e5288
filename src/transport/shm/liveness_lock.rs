//! Tells whether a rank is still there, across PID namespaces and with no work on its part.
//!
//! Each rank holds a lock on one byte of the segment, which the kernel drops when the process ends.
//! The lock belongs to an open file that only a mapping keeps alive. Unlike a descriptor, that
//! mapping is not inherited, so a forked child cannot hide its parent's death.

use crate::transport::mapping::Mapping;
use rustix::mm::ProtFlags;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

/// rustix has no locks that belong to an open file.
fn byte_lock(file: BorrowedFd<'_>, command: libc::c_int, rank: usize) -> io::Result<libc::flock> {
    let (l_type, l_start) = (libc::F_WRLCK as _, rank as _);
    let mut lock = libc::flock { l_type, l_whence: 0, l_start, l_len: 1, l_pid: 0 };
    // SAFETY: the lock is writable, and both commands take one.
    match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) } {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(lock),
    }
}

/// Holds a rank's lock until the result is dropped.
pub(super) fn acquire(segment: BorrowedFd<'_>, rank: usize) -> io::Result<Mapping> {
    // The ranks share the open file that they were sent, and would share its locks.
    let path = format!("/proc/self/fd/{}", segment.as_raw_fd());
    let own = File::options().read(true).write(true).open(path)?;
    byte_lock(own.as_fd(), libc::F_OFD_SETLK, rank)?;
    Mapping::new(own, 1, ProtFlags::empty())
}

/// Whether a rank that has acquired its lock is gone.
pub(super) fn is_released(segment: BorrowedFd<'_>, rank: usize) -> bool {
    byte_lock(segment, libc::F_OFD_GETLK, rank).is_ok_and(|lock| lock.l_type == libc::F_UNLCK as _)
}
