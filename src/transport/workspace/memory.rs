//! What the ranks of a node map of each other: rings in device memory, and a page of flags.
//!
//! Flags are in host memory, so that a rank whose call has failed can release its own stream with no
//! call to the driver. A stream waits only on words of its own rank's page.

use crate::config::log::log;
use crate::cuda::{Flag, Gpu, MemoryHandle, Owned};
use crate::engine::Memory;
use crate::error::{Result, error};
use crate::transport::finalizers::{Finalizer, NAP, PATIENCE};
use crate::transport::mapping::Mapping;
use crate::transport::shm::FileId;
use rustix::mm::ProtFlags;
use std::fs::File;
use std::sync::Arc;
use std::time::Instant;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A page has these words for each rank of its node, and then for the network.
#[derive(Clone, Copy)]
pub(super) enum Word {
    /// The messages that this rank has been sent.
    Written,
    /// The messages of this rank's that have been read.
    Read,
    /// Whether the other has unmapped this rank's rings.
    Closed,
    /// The first of those that say which calls this rank's messages are of.
    Stamps,
}

const WORDS: usize = Word::Stamps as usize + super::stamp::WORDS;

/// How another rank finds a [`Shared`].
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Address {
    page: FileId,
    rings: MemoryHandle,
}

pub(super) struct Page {
    /// First, so that it ends before the mapping does.
    _pinned: Owned<u64>,
    mapping: Mapping,
}

impl Page {
    const KIND: &str = "flags";

    /// No page of the processors that we run on is larger.
    fn len(rows: usize) -> usize {
        (rows * WORDS * size_of::<u32>()).next_multiple_of(64 << 10)
    }

    fn map(gpu: &Gpu, file: &File, rows: usize) -> Result<Self> {
        let mapping = Mapping::new(file, Self::len(rows), ProtFlags::READ | ProtFlags::WRITE);
        let mapping = mapping.map_err(no_flags)?;
        let at = mapping.at(0).as_ptr().expose_provenance();
        // SAFETY: the mapping is whole pages, and outlasts this.
        Ok(Self { _pinned: unsafe { gpu.context.register(at, mapping.len()) }?, mapping })
    }

    pub fn word(&self, row: usize, word: Word) -> usize {
        let offset = (row * WORDS + word as usize) * size_of::<u32>();
        self.mapping.at(offset).as_ptr().expose_provenance()
    }
}

fn no_flags(why: std::io::Error) -> crate::error::Error {
    error!(NoResource, "no shared memory for flags: {why}")
}

/// Another rank's memory, as far as it could be mapped.
pub(super) struct Mapped {
    pub rings: Option<Owned<u64>>,
    pub page: Page,
}

/// A rank's own memory, and what it has mapped.
pub(super) struct Shared {
    /// By the rank's place in the node.
    pub peers: Vec<Option<Mapped>>,
    /// Absent on a node of one rank, or if no peer could map them.
    pub rings: Option<Owned<u64>>,
    pub page: Page,
    pub address: Address,
    /// This rank's place, and the rows of each page.
    me: usize,
    rows: usize,
    _file: File,
    gpu: Arc<Gpu>,
}

impl Shared {
    pub fn new(gpu: &Arc<Gpu>, me: usize, rows: usize, ring_bytes: usize) -> Result<Self> {
        let (file, id) = FileId::create(Page::KIND, Page::len(rows)).map_err(no_flags)?;
        let page = Page::map(gpu, &file, rows)?;
        let rings = (ring_bytes > 0).then(|| gpu.context.allocate(Memory::Device, ring_bytes));
        let rings = rings.transpose()?;
        let export =
            |rings: &Owned<u64>| gpu.context.export(rings.handle).inspect_err(through_host).ok();
        let address =
            Address { page: id, rings: rings.as_ref().and_then(export).unwrap_or_default() };
        Ok(Self {
            peers: Vec::new(),
            rings,
            page,
            address,
            me,
            rows,
            _file: file,
            gpu: gpu.clone(),
        })
    }

    /// Maps the memory of all others of the node, and says whether it could.
    pub fn open(&mut self, node: impl Iterator<Item = Address>) -> bool {
        let open = |(at, Address { page, rings })| {
            (at != self.me).then_some(())?;
            let file = page.open(Page::KIND, Page::len(self.rows), true).map_err(no_flags);
            let page = file.and_then(|file| Page::map(&self.gpu, &file, self.rows));
            let page = page.inspect_err(through_host).ok()?;
            let rings = Some(rings).filter(|it| *it != MemoryHandle::default());
            let rings =
                rings.and_then(|it| self.gpu.context.open(it).inspect_err(through_host).ok());
            Some(Mapped { rings, page })
        };
        self.peers = node.enumerate().map(open).collect();
        self.peers.iter().flatten().filter(|peer| peer.rings.is_some()).count() + 1
            == self.peers.len()
    }

    /// Frees the rings once no peer has them mapped, or has been waited for long enough.
    pub fn close(mut self, finalizer: &Finalizer) {
        let closed = |page: &Page, row| Flag { word: page.word(row, Word::Closed), value: 1 };
        let (peers, mut open) = (std::mem::take(&mut self.peers), Vec::new());
        finalizer.when_quiet(|| {
            for (at, peer) in peers.into_iter().enumerate() {
                let Some(Mapped { rings, page }) = peer else { continue };
                drop(rings);
                // SAFETY: the page is mapped.
                unsafe { closed(&page, self.me).set() };
                open.push(closed(&self.page, at));
            }
        });
        let mut awaited_since = None;
        // SAFETY: as above.
        while !open.iter().all(|flag| unsafe { flag.is_set() }) {
            if finalizer.is_awaited()
                && awaited_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
            {
                break;
            }
            std::thread::sleep(NAP);
        }
        finalizer.when_quiet(|| drop(self));
    }
}

fn through_host(why: &crate::error::Error) {
    log!(Debug, "messages between GPUs will go through the host: {why}");
}
