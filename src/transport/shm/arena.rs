//! Memory that a process hands out to its client, and that its node's other ranks read in place.
//!
//! It is one sparse file for the whole process, mapped once, so a buffer is known by its address
//! alone and a peer's mapping never goes stale. Freeing punches the pages out. A peer opens the file
//! through `/proc` when it is first offered a message from it.

use super::mapping::{Mapping, anonymous_file, checked, file_size_limit};
use crate::engine::MappedHandle;
use crate::error::{Result, ensure, error};
use crate::hash::random;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::ptr::NonNull;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

/// No page is larger on the processors that we run on.
const GRAIN: usize = 64 << 10;

pub(crate) struct Arena {
    file: File,
    mapping: Mapping,
    address: Address,
    /// The length of each allocation, by its offset.
    taken: Mutex<BTreeMap<usize, usize>>,
}

// SAFETY: the mapping is only ever asked for addresses, and the table has a lock.
unsafe impl Sync for Arena {}
// SAFETY: as above.
unsafe impl Send for Arena {}

static ARENA: OnceLock<io::Result<Arena>> = OnceLock::new();

/// Where another process finds an arena. The random name tells it from whatever that process id
/// and descriptor mean in another PID namespace.
#[derive(Clone, Copy)]
#[repr(C)]
struct Address {
    pid: u32,
    fd: u32,
    name: u64,
}

/// What a [`MappedHandle`] says.
#[repr(C)]
struct Whereabouts {
    arena: Address,
    offset: u64,
}

fn file_name(name: u64) -> String {
    format!("ucc-arena-{name:016x}")
}

/// Twice the machine's memory, so that holes between allocations never get in the way.
fn capacity() -> usize {
    // SAFETY: the call has no requirements.
    let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) };
    (2 * memory as usize).min(file_size_limit() as usize) / GRAIN * GRAIN
}

impl Arena {
    /// This process's arena, made at first use.
    pub fn get() -> Result<&'static Self> {
        let arena = ARENA.get_or_init(Self::create).as_ref();
        let arena = arena.map_err(|why| error!(NoResource, "no shared memory: {why}"))?;
        ensure!(
            arena.address.pid == std::process::id(),
            NoResource,
            "a forked child has no shared memory"
        );
        Ok(arena)
    }

    fn create() -> io::Result<Self> {
        let (name, mut len) = (random(), capacity());
        let file = anonymous_file(&file_name(name), len)?;
        // Under a limit on the address space, a part will do.
        let mapping = loop {
            match Mapping::new(file.as_fd(), len, libc::PROT_READ | libc::PROT_WRITE) {
                Err(_) if len > GRAIN => len = len / 2 / GRAIN * GRAIN,
                mapping => break mapping?,
            }
        };
        let address = Address { pid: std::process::id(), fd: file.as_raw_fd() as u32, name };
        Ok(Self { file, mapping, address, taken: Mutex::default() })
    }

    fn taken(&self) -> MutexGuard<'_, BTreeMap<usize, usize>> {
        self.taken.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives `bytes` of zeros, in the first gap that fits them.
    pub fn allocate(&self, bytes: usize) -> Result<NonNull<u8>> {
        let full = || error!(NoMemory, "cannot allocate {bytes} bytes of shared memory");
        let len = bytes.max(1).checked_next_multiple_of(GRAIN).ok_or_else(full)?;
        let (mut taken, mut start) = (self.taken(), 0);
        for (&next, &next_len) in taken.iter() {
            if next - start >= len {
                break;
            }
            start = next + next_len;
        }
        if self.mapping.len() - start < len {
            return Err(full());
        }
        taken.insert(start, len);
        Ok(self.mapping.at(start))
    }

    pub fn free(&self, memory: NonNull<u8>) -> Result<()> {
        let (start, mut taken) = (self.offset_of(memory.as_ptr()), self.taken());
        let len = taken.remove(&start).ok_or_else(|| {
            error!(InvalidParam, "{memory:p} is not from uccx_mem_alloc, or was freed already")
        })?;
        let punch = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        // SAFETY: the descriptor is open, and the call takes no pointer.
        checked(unsafe { libc::fallocate(self.file.as_raw_fd(), punch, start as _, len as _) })
            .map(drop)
            .map_err(|why| error!(NoResource, "cannot release shared memory: {why}"))
    }

    fn offset_of(&self, memory: *const u8) -> usize {
        memory.addr().wrapping_sub(self.mapping.at(0).addr().get())
    }

    /// Says where peers find `data`, if the arena holds it. It takes no lock.
    ///
    /// `pid` is this process's. A forked child has other memory where its parent had the arena.
    pub(super) fn lend(data: &[u8], pid: u32) -> Option<MappedHandle> {
        let arena = ARENA.get()?.as_ref().ok().filter(|arena| arena.address.pid == pid)?;
        let offset = arena.offset_of(data.as_ptr());
        let whereabouts = Whereabouts { arena: arena.address, offset: offset as u64 };
        // SAFETY: the sizes are equal, and neither type has padding or invalid values.
        let loan = unsafe { std::mem::transmute::<Whereabouts, MappedHandle>(whereabouts) };
        (arena.mapping.len().checked_sub(offset)? >= data.len()).then_some(loan)
    }
}

/// A peer's arena, mapped at its first loan.
#[derive(Default)]
pub(super) struct View(Option<Mapping>);

impl View {
    pub fn find(&mut self, loan: &MappedHandle, len: usize) -> io::Result<*const u8> {
        // SAFETY: as in `Arena::lend`.
        let Whereabouts { arena, offset } =
            unsafe { std::mem::transmute::<MappedHandle, Whereabouts>(*loan) };
        let mapping = match &self.0 {
            Some(mapping) => mapping,
            None => self.0.insert(arena.open()?),
        };
        let fits =
            mapping.len().checked_sub(offset as usize).is_some_and(|room| room >= len.max(1));
        if fits {
            Ok(mapping.at(offset as usize).as_ptr())
        } else {
            Err(io::Error::other("it is too short"))
        }
    }
}

impl Address {
    /// Maps the arena, to be read.
    fn open(self) -> io::Result<Mapping> {
        let path = format!("/proc/{}/fd/{}", self.pid, self.fd);
        let expected = format!("/memfd:{} (deleted)", file_name(self.name));
        if std::fs::read_link(&path)?.as_os_str() != expected.as_str() {
            return Err(io::Error::other("its process id means another process here"));
        }
        let file = File::open(path)?;
        Mapping::new(file.as_fd(), file.metadata()?.len() as usize, libc::PROT_READ)
    }
}
