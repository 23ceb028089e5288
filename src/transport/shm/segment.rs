//! A node's shared memory: a file with no name, which goes when its last mapping does.

use super::layout::Layout;
use super::memfd;
use crate::transport::mapping::Mapping;
use rustix::mm::ProtFlags;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::ptr::NonNull;

pub(crate) struct ShmSegment {
    mapping: Mapping,
    file: File,
    pub(super) layout: Layout,
}

impl ShmSegment {
    /// Makes the segment for a node of `ranks`.
    pub fn create(ranks: usize) -> io::Result<Self> {
        Self::map(memfd::create("ucc", Layout::new(ranks).len())?.into(), ranks)
    }

    /// Maps the segment that another rank made.
    pub fn map(file: OwnedFd, ranks: usize) -> io::Result<Self> {
        // A clone is numbered 3 or more, as for a new file.
        let (file, layout) = (File::from(file.try_clone()?), Layout::new(ranks));
        if file.metadata()?.len() != layout.len() as u64 {
            return Err(io::Error::other("the segment has the wrong size"));
        }
        let mapping = Mapping::new(&file, layout.len(), ProtFlags::READ | ProtFlags::WRITE)?;
        Ok(Self { mapping, file, layout })
    }

    pub(super) fn at(&self, offset: usize) -> NonNull<u8> {
        self.mapping.at(offset)
    }
}

impl AsFd for ShmSegment {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
