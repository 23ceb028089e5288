//! Files with no name, and their mappings.

use std::ffi::CString;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::fs::PermissionsExt;
use std::ptr::NonNull;

/// Turns the `-1` of a system call into its error.
pub(super) fn checked<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Growing a file past this, even one in memory, raises `SIGXFSZ`, which kills.
pub(super) fn file_size_limit() -> u64 {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
    // SAFETY: the limit is writable. After a failure it stays infinite.
    unsafe { libc::getrlimit(libc::RLIMIT_FSIZE, &raw mut limit) };
    limit.rlim_cur
}

/// A file of zeros that has no path, and that only this user can open.
pub(super) fn anonymous_file(name: &str, len: usize) -> io::Result<File> {
    if len as u64 > file_size_limit() {
        return Err(io::Error::other(format!("its {len} bytes are over `ulimit -f`")));
    }
    let (name, flags) = (CString::new(name)?, libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING);
    // SAFETY: the name ends in NUL, and nothing else owns the new descriptor.
    let file = unsafe { File::from_raw_fd(checked(libc::memfd_create(name.as_ptr(), flags))?) };
    file.set_permissions(Permissions::from_mode(0o600))?;
    file.set_len(len as u64)?;
    // A file that shrank would turn accesses into SIGBUS.
    // SAFETY: the descriptor is open, and the call takes no pointer.
    checked(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) })?;
    // A clone is numbered 3 or more. In place of a closed stdout, the file would be logged to.
    file.try_clone()
}

pub(super) struct Mapping {
    base: NonNull<u8>,
    len: usize,
    /// A forked child has no such mapping, and may have put another in its place.
    process: u32,
}

impl Mapping {
    pub fn new(file: BorrowedFd<'_>, len: usize, access: libc::c_int) -> io::Result<Self> {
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
        Ok(Self { base: base.cast(), len, process: std::process::id() })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn at(&self, offset: usize) -> NonNull<u8> {
        assert!(offset < self.len);
        // SAFETY: the offset lies within the mapping.
        unsafe { self.base.add(offset) }
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            // SAFETY: this is the mapping made in `new`, and its users hold `self`.
            unsafe { libc::munmap(self.base.as_ptr().cast(), self.len) };
        }
    }
}
