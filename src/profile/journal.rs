//! A copy of a rank's latest items in shared memory. A collector on the same host reads from it what
//! the rank had no time to send before it was killed.
//!
//! The file holds the number of bytes ever written, and then a ring of the last of them.

use crate::transport::Mapping;
use crate::transport::shm::FileId;
use rustix::mm::ProtFlags;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Release;

const KIND: &str = "journal";
const HEADER: usize = size_of::<u64>();
const RING: usize = 2 << 20;

pub(super) struct Writer {
    /// While it is open, the collector can find it.
    _file: File,
    mapping: Mapping,
    written: u64,
}

impl Writer {
    pub fn create() -> io::Result<(Self, FileId)> {
        let (file, id) = FileId::create(KIND, HEADER + RING)?;
        let mapping = Mapping::new(&file, HEADER + RING, ProtFlags::READ | ProtFlags::WRITE)?;
        Ok((Self { _file: file, mapping, written: 0 }, id))
    }

    pub fn written(&self) -> u64 {
        self.written
    }

    pub fn append(&mut self, mut items: &[u8]) {
        while !items.is_empty() {
            let at = self.written as usize % RING;
            let (part, rest) = items.split_at(items.len().min(RING - at));
            // SAFETY: the part fits the mapping from there on, and only the kernel reads that.
            unsafe { self.mapping.at(HEADER + at).as_ptr().copy_from(part.as_ptr(), part.len()) };
            (self.written, items) = (self.written + part.len() as u64, rest);
        }
        // SAFETY: the mapping starts with an aligned word, which nothing else in this process touches.
        let count = unsafe { self.mapping.at(0).cast::<AtomicU64>().as_ref() };
        // Release: a rank that is killed at any point has counted only whole items.
        count.store(self.written, Release);
    }
}

pub(super) struct Reader(File);

impl Reader {
    pub fn open(id: FileId) -> io::Result<Self> {
        id.open(KIND, HEADER + RING, false).map(Self)
    }

    /// All that was written after the first `skipped` bytes, unless some of it has been overwritten.
    pub fn read_after(&self, skipped: u64) -> Option<Vec<u8>> {
        let unread = || {
            let mut count = [0; HEADER];
            self.0.read_exact_at(&mut count, 0).ok()?;
            // The other half is for an item that was being written.
            u64::from_ne_bytes(count).checked_sub(skipped).filter(|&len| len <= RING as u64 / 2)
        };
        let (mut items, at) = (vec![0; unread()? as usize], skipped as usize % RING);
        let first = items.len().min(RING - at);
        self.0.read_exact_at(&mut items[..first], (HEADER + at) as u64).ok()?;
        self.0.read_exact_at(&mut items[first..], HEADER as u64).ok()?;
        unread().map(|_| items)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tail_is_read_across_the_end_of_the_ring_unless_it_is_lost() {
        let (mut writer, id) = Writer::create().unwrap();
        let reader = Reader::open(id).unwrap();
        let bytes = Vec::from_iter((0..RING + 5000).map(|at| (at % 251) as u8));
        bytes.chunks(777).for_each(|item| writer.append(item));
        drop(writer);
        assert_eq!(reader.read_after(RING as u64 - 100).unwrap(), bytes[RING - 100..]);
        assert_eq!(reader.read_after(4999), None);
    }
}
