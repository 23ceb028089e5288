//! A node's shared memory: a file with no name, which goes when its last mapping does.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr::NonNull;

pub(crate) struct Segment {
    base: NonNull<u8>,
    len: usize,
    file: File,
}

/// Turns the `-1` of a system call into its error.
pub(super) fn checked<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

impl Segment {
    pub(super) fn create(len: usize) -> io::Result<Self> {
        let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
        // SAFETY: the name ends in NUL, and nothing else owns the new descriptor.
        let file =
            unsafe { File::from_raw_fd(checked(libc::memfd_create(c"ucc".as_ptr(), flags))?) };
        file.set_len(len as u64)?;
        // A file that shrank would turn accesses into SIGBUS.
        // SAFETY: the descriptor is open, and the call takes no pointer.
        checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) })?;
        Self::map(file.into(), len)
    }

    pub(super) fn map(file: OwnedFd, len: usize) -> io::Result<Self> {
        let file = File::from(file);
        if file.metadata()?.len() != len as u64 {
            return Err(io::Error::other("the segment has the wrong size"));
        }
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping, at an address that the kernel picks.
        let base = unsafe {
            libc::mmap(std::ptr::null_mut(), len, access, libc::MAP_SHARED, file.as_raw_fd(), 0)
        };
        let base = NonNull::new(base).filter(|base| base.as_ptr() != libc::MAP_FAILED);
        let base = base.ok_or_else(io::Error::last_os_error)?;
        // A forked child gets no way to write here, and a core dump does not fill in every page.
        for advice in [libc::MADV_DONTFORK, libc::MADV_DONTDUMP] {
            // SAFETY: the range is the mapping, and neither advice changes it for this process.
            unsafe { libc::madvise(base.as_ptr(), len, advice) };
        }
        Ok(Self { base: base.cast(), len, file })
    }

    pub(super) fn at(&self, offset: usize) -> NonNull<u8> {
        assert!(offset < self.len);
        // SAFETY: the offset lies within the mapping.
        unsafe { self.base.add(offset) }
    }
}

impl AsFd for Segment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: this is the mapping made in `map`, and its users hold the segment.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.len) };
    }
}
