//! Shared mappings that no child process inherits.
//!
//! A mapping keeps its file open. So a lock or a listening socket whose descriptor is closed after
//! it has been mapped ends exactly when this process does.

use rustix::mm::{self, Advice, MapFlags, ProtFlags};
use std::ffi::c_void;
use std::io;
use std::ops::Range;
use std::os::fd::AsFd;
use std::ptr::{self, NonNull};

pub(crate) struct Mapping {
    base: NonNull<u8>,
    len: usize,
    /// A forked child has no such mapping, and may have put another in its place.
    process: u32,
}

// SAFETY: a mapping belongs to no thread, and this type only hands out addresses.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    pub fn new(file: impl AsFd, len: usize, access: ProtFlags) -> io::Result<Self> {
        Self::of_part(file, 0..len, access)
    }

    /// The part starts on a page boundary.
    pub fn of_part(file: impl AsFd, part: Range<usize>, access: ProtFlags) -> io::Result<Self> {
        let (len, start) = (part.len(), part.start as u64);
        // SAFETY: a new mapping, at an address that the kernel picks.
        unsafe {
            Self::adopt(mm::mmap(ptr::null_mut(), len, access, MapFlags::SHARED, file, start)?, len)
        }
    }

    /// # Safety
    ///
    /// It is a mapping of that length, which nothing else will unmap.
    pub unsafe fn adopt(base: *mut c_void, len: usize) -> io::Result<Self> {
        // A forked child gets no way to write here, and a core dump does not fill in every page.
        for advice in [Advice::LinuxDontFork, Advice::LinuxDontDump] {
            // SAFETY: the range is the mapping, and neither advice changes it for this process.
            _ = unsafe { mm::madvise(base, len, advice) };
        }
        let base = NonNull::new(base.cast()).ok_or(io::ErrorKind::AddrNotAvailable)?;
        Ok(Self { base, len, process: std::process::id() })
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
            // SAFETY: this is the mapping that was adopted, and its users hold `self`.
            _ = unsafe { mm::munmap(self.base.as_ptr().cast(), self.len) };
        }
    }
}
