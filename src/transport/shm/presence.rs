//! Tells whether a rank is still there, across PID namespaces and with no work on its part.
//!
//! Each rank holds a lock on one byte of the segment, which the kernel drops when the process ends.
//! The lock belongs to an open file that only a mapping keeps alive. Unlike a descriptor, that
//! mapping is not inherited, so a forked child cannot hide its parent's death.

use super::mapping::{Mapping, checked};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};

pub(crate) struct Presence {
    _holder: Mapping,
}

fn byte_lock(file: BorrowedFd<'_>, command: libc::c_int, rank: usize) -> io::Result<libc::flock> {
    // SAFETY: zeros are a valid `flock`.
    let mut lock: libc::flock = unsafe { std::mem::zeroed() };
    (lock.l_type, lock.l_start, lock.l_len) = (libc::F_WRLCK as _, rank as _, 1);
    // SAFETY: the lock is writable, and both commands take one.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut lock) })?;
    Ok(lock)
}

impl Presence {
    pub fn announce(segment: BorrowedFd<'_>, rank: usize) -> io::Result<Self> {
        // The ranks share the open file that they were handed, and would share its locks.
        let path = format!("/proc/self/fd/{}", segment.as_raw_fd());
        let own = File::options().read(true).write(true).open(path)?;
        byte_lock(own.as_fd(), libc::F_OFD_SETLK, rank)?;
        Ok(Self { _holder: Mapping::new(own.as_fd(), 1, libc::PROT_NONE)? })
    }

    /// Whether a rank that has announced itself is gone.
    pub fn has_ended(segment: BorrowedFd<'_>, rank: usize) -> bool {
        byte_lock(segment, libc::F_OFD_GETLK, rank)
            .is_ok_and(|lock| lock.l_type == libc::F_UNLCK as _)
    }
}
