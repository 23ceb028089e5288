//! A node's shared memory: a file with no name, which goes when its last mapping does.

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
}

impl ShmSegment {
    pub(super) fn create(len: usize) -> io::Result<Self> {
        Self::map(memfd::create("ucc", len)?.into(), len)
    }

    pub(super) fn map(file: OwnedFd, len: usize) -> io::Result<Self> {
        // A clone is numbered 3 or more, as for a new file.
        let file = File::from(file.try_clone()?);
        if file.metadata()?.len() != len as u64 {
            return Err(io::Error::other("the segment has the wrong size"));
        }
        Ok(Self { mapping: Mapping::new(&file, len, ProtFlags::READ | ProtFlags::WRITE)?, file })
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
