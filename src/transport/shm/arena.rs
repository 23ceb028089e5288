//! Memory that a process hands out to its client, and that its node's other ranks use in place.
//!
//! It is one sparse file for the whole process, so a buffer is known by its offset, and a peer's
//! mappings never go stale. The file is mapped in chunks, as they are needed. Freeing punches the
//! pages out, and unmaps a chunk that has become empty. A peer opens the file through `/proc`.

use super::free_space::FreeSpace;
use super::memfd::{self, FileId};
use crate::engine::MappedHandle;
use crate::error::{Result, ensure, error};
use crate::threads::lock;
use crate::transport::mapping::Mapping;
use rustix::fs::{SeekFrom, seek};
use rustix::mm::{Advice, ProtFlags, madvise, munlock};
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::ptr::{NonNull, with_exposed_provenance_mut};
use std::sync::{Mutex, OnceLock};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The least that is mapped at a time, here or by a peer.
const SMALLEST: usize = 2 << 20;

pub(crate) struct Arena {
    file: File,
    id: FileId,
    heap: Mutex<Heap>,
    /// By address. It has a lock of its own, so that no send waits for a system call.
    chunks: Mutex<BTreeMap<usize, Chunk>>,
}

struct Chunk {
    mapping: Mapping,
    /// Its start in the file.
    offset: usize,
}

#[derive(Default)]
struct Heap {
    /// The length of each allocation, by its address, and their sum.
    allocations: BTreeMap<usize, usize>,
    allocated: usize,
    free: FreeSpace,
    /// The last small chunk to become empty, which stays for the next allocation.
    spare: Range<usize>,
}

static ARENA: OnceLock<io::Result<Arena>> = OnceLock::new();

/// What a [`MappedHandle`] says.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct ArenaBuffer {
    arena: FileId,
    offset: u64,
}

/// Twice the machine's memory. More could never be used.
fn capacity() -> usize {
    let system = rustix::system::sysinfo();
    2 * system.totalram as usize * system.mem_unit as usize
}

fn page_size() -> usize {
    // SAFETY: the call takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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
        let (file, id) = FileId::create("arena", 0)?;
        Ok(Self { file, id, heap: Mutex::default(), chunks: Mutex::default() })
    }

    /// Gives `bytes` of zeros.
    pub fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let full = || error!(NoMemory, "cannot allocate {bytes} bytes of shared memory");
        crate::memory::admit(0)?;
        let heap = &mut *lock(&self.heap);
        let len = bytes.max(1).checked_next_multiple_of(page_size());
        let len = len.filter(|len| len.saturating_add(heap.allocated) <= capacity());
        let len = len.ok_or_else(full)?;
        let start = heap.free.take(len).or_else(|| {
            let chunk = self.add_chunk(len)?;
            heap.free.give(chunk.clone(), &chunk);
            heap.free.take(len)
        });
        let memory = start.and_then(|it| NonNull::new(with_exposed_provenance_mut(it)));
        let memory = memory.ok_or_else(full)?;
        heap.allocations.insert(memory.addr().get(), len);
        heap.allocated += len;
        Ok(memory)
    }

    /// Maps at least `needed` bytes, and an eighth of all so far if it can, so that chunks are few.
    fn add_chunk(&self, needed: usize) -> Option<Range<usize>> {
        let part = |chunk: &Chunk| (chunk.offset, chunk.offset + chunk.mapping.len());
        let mut parts: Vec<_> = lock(&self.chunks).values().map(part).collect();
        parts.sort_unstable();
        let map = |len| -> io::Result<Chunk> {
            let past =
                |at: usize, &(start, end): &_| if start < at + len { at.max(end) } else { at };
            let offset = parts.iter().fold(0, past);
            if self.file.metadata()?.len() < (offset + len) as u64 {
                memfd::grow(&self.file, offset + len)?;
            }
            let access = ProtFlags::READ | ProtFlags::WRITE;
            Ok(Chunk {
                mapping: Mapping::of_part(&self.file, offset..offset + len, access)?,
                offset,
            })
        };
        let mapped: usize = parts.iter().map(|(start, end)| end - start).sum();
        let wanted = (mapped / 8).max(SMALLEST).max(needed);
        let halves = std::iter::successors(Some(wanted), |&len| (len > needed).then_some(len / 2));
        let mut lens = halves.map(|len| len.next_multiple_of(page_size()).max(needed));
        let chunk = lens.find_map(|len| map(len).ok())?;
        let (start, len) = (chunk.mapping.at(0).expose_provenance().get(), chunk.mapping.len());
        lock(&self.chunks).insert(start, chunk);
        Some(start..start + len)
    }

    pub fn free(&self, memory: NonNull<u8>) -> Result<()> {
        let (start, heap) = (memory.addr().get(), &mut *lock(&self.heap));
        let len = heap.allocations.remove(&start).ok_or_else(|| {
            error!(InvalidParam, "{memory:p} is not from uccx_mem_alloc, or was freed already")
        })?;
        heap.allocated -= len;
        // Not by `fallocate`: an MPI's or UCX's registration cache sees only this call, and would
        // go on using the old pages. The kernel refuses it for locked ones.
        // SAFETY: the range is an allocation that its owner has given up.
        let released = unsafe {
            let remove = || madvise(memory.as_ptr().cast(), len, Advice::LinuxRemove);
            remove().or_else(|_| munlock(memory.as_ptr().cast(), len).and_then(|()| remove()))
        };
        released.map_err(|why| error!(NoResource, "cannot release shared memory: {why}"))?;

        let (chunk, _) = self.find(start).expect("an allocation lies in a chunk");
        if heap.free.give(start..start + len, &chunk) != chunk || chunk == heap.spare {
            return Ok(());
        }
        if chunk.len() <= SMALLEST && !heap.free.has(&heap.spare) {
            heap.spare = chunk;
        } else {
            let _unmapped_after_unlocking = lock(&self.chunks).remove(&chunk.start);
            heap.free.remove(chunk);
        }
        Ok(())
    }

    /// The parts of an allocation that have ever been touched. The rest are zeros, which reading
    /// would turn into pages.
    pub fn touched(&self, memory: NonNull<u8>, len: usize) -> impl Iterator<Item = Range<usize>> {
        let (_, start) = self.find(memory.addr().get()).expect("an allocation lies in a chunk");
        let find =
            move |next| seek(&self.file, next).map_or(len, |at| len.min(at as usize - start));
        let mut done = 0;
        std::iter::from_fn(move || {
            let data = find(SeekFrom::Data((start + done) as u64));
            done = find(SeekFrom::Hole((start + data) as u64));
            (data < len).then_some(data..done)
        })
    }

    /// The chunk that holds an address, and that address's offset in the file.
    fn find(&self, address: usize) -> Option<(Range<usize>, usize)> {
        let chunks = lock(&self.chunks);
        let (&start, Chunk { mapping, offset }) = chunks.range(..=address).next_back()?;
        let chunk = start..start + mapping.len();
        chunk.contains(&address).then(|| (chunk, offset + (address - start)))
    }

    /// Says where peers find `data`, if the arena holds it.
    ///
    /// `pid` is this process's. A forked child has other memory where its parent had the arena.
    pub(super) fn export(data: *const [u8], pid: u32) -> Option<MappedHandle> {
        let arena = ARENA.get()?.as_ref().ok().filter(|arena| arena.id.pid == pid)?;
        let (chunk, offset) = arena.find(data.addr())?;
        let handle = zerocopy::transmute!(ArenaBuffer { arena: arena.id, offset: offset as u64 });
        (data.addr() + data.len() <= chunk.end).then_some(handle)
    }
}

/// The parts of a peer's arena that messages have come from, or gone to, each with its start in the file.
/// None is unmapped before the last, as a device may still be reading it.
#[derive(Default)]
pub(super) struct ArenaViews<const WRITES: bool>(Vec<(usize, Mapping)>);

impl<const WRITES: bool> ArenaViews<WRITES> {
    /// Where a message lies. A new view is at least a quarter of all earlier ones, so that they are few.
    pub fn attach(&mut self, handle: &MappedHandle, len: usize) -> io::Result<*mut u8> {
        let ArenaBuffer { arena: id, offset } = zerocopy::transmute!(*handle);
        let (start, end) = (offset as usize, (offset as usize).saturating_add(len.max(1)));
        let holds = |(first, view): &(usize, Mapping)| *first <= start && end <= first + view.len();
        let at = match self.0.iter().rposition(holds) {
            Some(at) => at,
            None => {
                let file = id.open("arena", end, WRITES)?;
                let mapped: usize = self.0.iter().map(|(_, view)| view.len()).sum();
                let unit = (mapped / 4).max(SMALLEST).next_power_of_two();
                let part = start / unit * unit..end.next_multiple_of(unit);
                let access =
                    if WRITES { ProtFlags::READ | ProtFlags::WRITE } else { ProtFlags::READ };
                self.0.push((part.start, Mapping::of_part(&file, part, access)?));
                self.0.len() - 1
            }
        };
        let (first, view) = &self.0[at];
        Ok(view.at(start - first).as_ptr())
    }
}

/// Reads a few bytes of a view that is about to be written. A fault on a read maps the pages around it,
/// and one on a write only its own, which would make a buffer's first use several times slower.
///
/// # Safety
///
/// So many bytes are readable there.
pub(super) unsafe fn map_pages(start: *const u8, len: usize) {
    const FAULT_AROUND: usize = 64 << 10;
    for at in (0..len).step_by(FAULT_AROUND).chain(len.checked_sub(1)) {
        // SAFETY: the caller's promise.
        unsafe { start.add(at).read_volatile() };
    }
}
