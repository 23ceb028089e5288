//! Memory that a process hands out to its client, and that its node's other ranks read in place.
//!
//! It is one sparse file for the whole process, mapped once, so a buffer is known by its address
//! alone and a peer's mappings never go stale. Freeing punches the pages out. A peer opens the file
//! through `/proc` when it first attaches to a message in it.

use super::memfd::{self, FileId};
use crate::engine::MappedHandle;
use crate::error::{Result, ensure, error};
use crate::threads::lock;
use crate::transport::mapping::Mapping;
use rustix::fs::{SeekFrom, seek};
use rustix::mm::{Advice, ProtFlags, madvise};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::{Mutex, OnceLock};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// No page is larger on the processors that we run on.
const GRANULE: usize = 64 << 10;

pub(crate) struct Arena {
    file: File,
    mapping: Mapping,
    id: FileId,
    /// The length of each allocation, by its offset.
    allocations: Mutex<BTreeMap<usize, usize>>,
}

static ARENA: OnceLock<io::Result<Arena>> = OnceLock::new();

/// What a [`MappedHandle`] says.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct ArenaBuffer {
    arena: FileId,
    offset: u64,
}

/// Twice the machine's memory, so that holes between allocations never get in the way.
fn capacity() -> usize {
    let system = rustix::system::sysinfo();
    (2 * system.totalram as usize * system.mem_unit as usize).min(memfd::size_limit() as usize)
        / GRANULE
        * GRANULE
}

impl Arena {
    /// This process's arena, made at first use.
    pub fn get() -> Result<&'static Self> {
        let arena = ARENA.get_or_init(Self::create).as_ref();
        let arena = arena.map_err(|why| error!(NoResource, "no shared memory: {why}"))?;
        ensure!(
            arena.id.pid == std::process::id(),
            NoResource,
            "a forked child has no shared memory"
        );
        Ok(arena)
    }

    fn create() -> io::Result<Self> {
        let mut len = capacity();
        let (file, id) = FileId::create("arena", len)?;
        // Under a limit on the address space, a part will do.
        let mapping = loop {
            match Mapping::new(&file, len, ProtFlags::READ | ProtFlags::WRITE) {
                Err(_) if len > GRANULE => len = len / 2 / GRANULE * GRANULE,
                mapping => break mapping?,
            }
        };
        Ok(Self { file, mapping, id, allocations: Mutex::default() })
    }

    /// Gives `bytes` of zeros, in the first gap that fits them.
    pub fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let full = || error!(NoMemory, "cannot allocate {bytes} bytes of shared memory");
        let len = bytes.max(1).checked_next_multiple_of(GRANULE).ok_or_else(full)?;
        let (mut allocations, mut start) = (lock(&self.allocations), 0);
        for (&next, &next_len) in allocations.iter() {
            if next - start >= len {
                break;
            }
            start = next + next_len;
        }
        if self.mapping.len() - start < len {
            return Err(full());
        }
        allocations.insert(start, len);
        Ok(self.mapping.at(start))
    }

    pub fn free(&self, memory: NonNull<u8>) -> Result<()> {
        let (start, mut allocations) = (self.offset_of(memory.as_ptr()), lock(&self.allocations));
        let len = allocations.remove(&start).ok_or_else(|| {
            error!(InvalidParam, "{memory:p} is not from uccx_mem_alloc, or was freed already")
        })?;
        // Not by `fallocate`: an MPI's or UCX's registration cache sees only this call, and would
        // go on using the old pages.
        // SAFETY: the range is an allocation that its owner has given up.
        unsafe { madvise(memory.as_ptr().cast(), len, Advice::LinuxRemove) }
            .map_err(|why| error!(NoResource, "cannot release shared memory: {why}"))
    }

    /// The parts of an allocation that have ever been touched. The rest are zeros, which reading
    /// would turn into pages.
    pub fn touched(&self, memory: NonNull<u8>, len: usize) -> impl Iterator<Item = Range<usize>> {
        let start = self.offset_of(memory.as_ptr());
        let find =
            move |next| seek(&self.file, next).map_or(len, |at| len.min(at as usize - start));
        let mut done = 0;
        std::iter::from_fn(move || {
            let data = find(SeekFrom::Data((start + done) as u64));
            done = find(SeekFrom::Hole((start + data) as u64));
            (data < len).then_some(data..done)
        })
    }

    fn offset_of(&self, memory: *const u8) -> usize {
        memory.addr().wrapping_sub(self.mapping.at(0).addr().get())
    }

    /// Says where peers find `data`, if the arena holds it. It takes no lock.
    ///
    /// `pid` is this process's. A forked child has other memory where its parent had the arena.
    pub(super) fn export(data: &[u8], pid: u32) -> Option<MappedHandle> {
        let arena = ARENA.get()?.as_ref().ok().filter(|arena| arena.id.pid == pid)?;
        let offset = arena.offset_of(data.as_ptr());
        let handle = zerocopy::transmute!(ArenaBuffer { arena: arena.id, offset: offset as u64 });
        (arena.mapping.len().checked_sub(offset)? >= data.len()).then_some(handle)
    }
}

/// Where a message lies in a peer's arena. Only as much is mapped as its messages need, since the whole
/// arenas of a large node would fill the address space. The last of the `mappings` is the longest.
pub(super) fn attach(
    mappings: &mut Vec<Mapping>,
    handle: &MappedHandle,
    len: usize,
) -> io::Result<*const u8> {
    let ArenaBuffer { arena: id, offset } = zerocopy::transmute!(*handle);
    let end = (offset as usize).saturating_add(len.max(1));
    if mappings.last().is_none_or(|mapping| mapping.len() < end) {
        let file = id.open("arena", end, false)?;
        let len = end.next_power_of_two().max(4 << 20).min(file.metadata()?.len() as usize);
        mappings.push(Mapping::new(&file, len, ProtFlags::READ)?);
    }
    Ok(mappings[mappings.len() - 1].at(offset as usize).as_ptr())
}
