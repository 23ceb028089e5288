//! A node's shared memory, which has no name and goes when its last mapping does.
//!
//! It holds the ranks' regions, and then the table of all peers' network addresses.

use super::layout::Layout;
use super::memfd::{self, FileId};
use super::{liveness_lock, system_v};
use crate::transport::mapping::Mapping;
use rustix::mm::ProtFlags;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;

/// What all ranks of a node work out alike.
#[derive(Clone, Copy)]
pub(crate) struct SegmentSize {
    layout: Layout,
    /// The words of the table, after one that says whether it is written.
    table: usize,
}

impl SegmentSize {
    /// A rank that is alone has nobody to share a table with.
    pub fn new(ranks: usize, table: usize) -> Self {
        Self { layout: Layout::new(ranks), table: if ranks > 1 { table } else { 0 } }
    }

    fn len(self) -> usize {
        self.layout.len() + if self.table > 0 { (1 + self.table) * size_of::<u64>() } else { 0 }
    }
}

/// A file that may become a segment. It is empty until some rank knows the size.
pub(crate) struct SegmentFile(File);

impl SegmentFile {
    const KIND: &str = "segment";

    /// `name` is random.
    pub fn create(name: u64) -> io::Result<Self> {
        FileId::create_named(Self::KIND, name, 0).map(|(file, _)| Self(file))
    }

    /// That of another process, through `/proc`.
    pub fn open(pid: u32, fd: u32, name: u64) -> io::Result<Self> {
        FileId { pid, fd, name }.open(Self::KIND, 0, true).map(Self)
    }

    pub fn number(&self) -> u32 {
        self.0.as_raw_fd() as u32
    }
}

impl AsFd for SegmentFile {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

enum Backing {
    File(File),
    SystemV(u32),
}

pub(crate) struct ShmSegment {
    mapping: Rc<Mapping>,
    backing: Backing,
    pub(super) layout: Layout,
    table: usize,
}

impl ShmSegment {
    /// Maps a [`SegmentFile`]. All its ranks give it the same size.
    pub fn map(file: BorrowedFd<'_>, size: SegmentSize) -> io::Result<Self> {
        // A clone is numbered 3 or more, as for a new file.
        let file = File::from(file.try_clone_to_owned()?);
        memfd::grow(&file, size.len())?;
        let mapping = Mapping::new(&file, size.len(), ProtFlags::READ | ProtFlags::WRITE)?;
        Ok(Self::new(mapping, Backing::File(file), size))
    }

    pub fn create_system_v(size: SegmentSize) -> io::Result<Self> {
        let (mapping, id) = system_v::create(size.len())?;
        Ok(Self::new(mapping, Backing::SystemV(id), size))
    }

    pub fn attach_system_v(id: u32, size: SegmentSize) -> io::Result<Self> {
        Ok(Self::new(system_v::attach(id, size.len())?, Backing::SystemV(id), size))
    }

    fn new(mapping: Mapping, backing: Backing, SegmentSize { layout, table }: SegmentSize) -> Self {
        Self { mapping: Rc::new(mapping), backing, layout, table }
    }

    pub fn system_v_id(&self) -> Option<u32> {
        match self.backing {
            Backing::File(_) => None,
            Backing::SystemV(id) => Some(id),
        }
    }

    pub(super) fn at(&self, offset: usize) -> NonNull<u8> {
        self.mapping.at(offset)
    }

    /// The flag of the table, its first `len` words if it has so many, and what keeps them mapped.
    pub(in crate::transport) fn table(
        &self,
        len: usize,
    ) -> Option<(&AtomicU64, &[AtomicU64], Rc<Mapping>)> {
        (1..=self.table).contains(&len).then(|| {
            let flag = self.at(self.layout.len()).cast::<AtomicU64>();
            // SAFETY: the words are aligned, lie in the mapping, and are written only as atomics.
            let words = unsafe { NonNull::slice_from_raw_parts(flag, 1 + len).as_ref() };
            (&words[0], &words[1..], self.mapping.clone())
        })
    }

    /// Shows that a rank lives, until the result is dropped or its process ends. Also gives the
    /// number by which others ask, which is not zero.
    pub(super) fn hold_lock(&self, rank: usize) -> io::Result<(Mapping, u32)> {
        match &self.backing {
            Backing::File(file) => Ok((liveness_lock::acquire(file.as_fd(), rank)?, 1)),
            // With no file to lock, a segment that only this rank attaches to does the same.
            Backing::SystemV(_) => system_v::create(1).map(|(mapping, id)| (mapping, id + 1)),
        }
    }

    pub(super) fn is_released(&self, rank: usize, lock: u32) -> bool {
        match &self.backing {
            Backing::File(file) => liveness_lock::is_released(file.as_fd(), rank),
            Backing::SystemV(_) => system_v::is_gone(lock - 1),
        }
    }
}
