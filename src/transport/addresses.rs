//! The network addresses of all peers, which a node's ranks keep once, in their segment.

use super::mapping::Mapping;
use super::shm::ShmSegment;
use crate::engine::Peer;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use zerocopy::IntoBytes;

/// A record for each peer, padded with zeros to one length.
#[derive(Default)]
pub(crate) struct AddressTable {
    words: Words,
    stride: usize,
}

enum Words {
    Private(Vec<u64>),
    /// The mapping holds them.
    Shared(NonNull<[u64]>, #[expect(dead_code, reason = "it is only kept")] Rc<Mapping>),
}

impl Default for Words {
    fn default() -> Self {
        Self::Private(Vec::new())
    }
}

impl AddressTable {
    /// Keeps the records in the `segment` if it has room. All its ranks pass the same records.
    pub fn new(records: &[&[u8]], segment: Option<&ShmSegment>) -> Self {
        let stride = records.iter().map(|record| record.len().div_ceil(8)).max().unwrap_or(0);
        let word = |record: &[u8], at: usize| {
            let byte = |index| record.get(8 * at + index).copied().unwrap_or(0);
            u64::from_ne_bytes(std::array::from_fn(byte))
        };
        let all = records.iter().flat_map(|record| (0..stride).map(move |at| word(record, at)));
        let len = records.len() * stride;
        let words = match segment.and_then(|segment| segment.table(len)) {
            Some((is_written, table, mapping)) => {
                write_once(is_written, table, all);
                Words::Shared(
                    NonNull::slice_from_raw_parts(NonNull::from(table).cast(), len),
                    mapping,
                )
            }
            None => {
                let mut words = Vec::with_capacity(len);
                words.extend(all);
                Words::Private(words)
            }
        };
        Self { words, stride }
    }

    pub fn get(&self, peer: Peer) -> &[u8] {
        let words = match &self.words {
            Words::Private(words) => words,
            // SAFETY: they are mapped and written, and a rank that writes late changes no bit.
            Words::Shared(words, _) => unsafe { words.as_ref() },
        };
        words[peer.index() * self.stride..][..self.stride].as_bytes()
    }
}

/// No rank waits for another, so each that finds the table unfinished writes what it lacks.
fn write_once(is_written: &AtomicU64, table: &[AtomicU64], words: impl Iterator<Item = u64>) {
    // Acquire: pairs with the store below, by another rank.
    if is_written.load(Acquire) == 0 {
        let missing = table.iter().zip(words).filter(|(place, word)| place.load(Relaxed) != *word);
        missing.for_each(|(place, word)| place.store(word, Relaxed));
        // Release: publishes the words.
        is_written.store(1, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::transport::shm::{SegmentFile, SegmentSize};
    use std::os::fd::AsFd;

    #[test]
    fn ranks_read_one_copy_unless_it_does_not_fit() {
        let (file, size) = (SegmentFile::create(1).unwrap(), SegmentSize::new(2, 6));
        let [first, second] = [(); 2].map(|()| ShmSegment::map(file.as_fd(), size).unwrap());
        let written = AddressTable::new(&[b"ten bytes!", b"", b"two"], Some(&first));
        // Only a test passes other records, which shows whose are read.
        let found = AddressTable::new(&[b"other ones", b"", b""], Some(&second));
        let private = AddressTable::new(&[&[7; 17], b"", b"two"], Some(&second));
        drop((first, second));
        for table in [&written, &found] {
            assert_eq!(table.get(Peer(0)), b"ten bytes!\0\0\0\0\0\0");
            assert_eq!(table.get(Peer(2)), b"two\0\0\0\0\0\0\0\0\0\0\0\0\0");
        }
        assert_eq!(private.get(Peer(0))[15..], [7, 7, 0, 0, 0, 0, 0, 0, 0]);
    }
}
