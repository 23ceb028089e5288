//! Lets another rank of this node read device memory: by CUDA IPC, or as it is within a process.
//!
//! A handle names a whole allocation. Addresses are reused once freed, so both caches go by its id.

use super::context::{CudaContext, Owned};
use super::driver::Driver;
use super::pointer::Allocation;
use super::stream_wait::any_stream_waits;
use crate::config::log::log;
use crate::engine::{IpcHandle, Lease};
use crate::hash::random;
use cudarc::driver::sys::{CUipcMem_flags, CUipcMemHandle};
use std::collections::HashMap;
use std::ffi::c_char;
use std::rc::Rc;
use std::sync::LazyLock;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The handles that are remembered.
const HANDLES: usize = 4096;
/// The idle mappings kept of each process. A mapping keeps memory that its owner has freed.
const MAPPINGS: usize = 64;

/// What an [`IpcHandle`] says.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct IpcBuffer {
    process: u64,
    context: u64,
    id: u64,
    base: u64,
    len: u64,
    offset: u64,
    /// A `CUipcMemHandle`.
    handle: [c_char; 64],
}

/// Unlike a process id, this means the same in every namespace.
fn this_process() -> u64 {
    static NAME: LazyLock<u64> = LazyLock::new(random);
    *NAME
}

struct Attachment {
    buffer: IpcBuffer,
    /// `None` if it could not be opened.
    mapping: Option<Rc<Owned<u64>>>,
}

impl Attachment {
    fn is_idle(&self) -> bool {
        self.mapping.as_ref().is_none_or(|mapping| Rc::strong_count(mapping) == 1)
    }

    /// If so, and the ids differ, its memory was freed.
    fn overlaps(&self, new: &IpcBuffer) -> bool {
        let old = &self.buffer;
        old.base < new.base + new.len && new.base < old.base + old.len
    }
}

pub(super) struct Ipc {
    context: Rc<CudaContext>,
    /// By id; `None` for memory that IPC does not cover.
    handles: HashMap<u64, Option<CUipcMemHandle>>,
    /// By process, the most recently used last.
    attachments: HashMap<u64, Vec<Attachment>>,
}

impl Ipc {
    pub fn new(context: Rc<CudaContext>) -> Self {
        Self { context, handles: HashMap::new(), attachments: HashMap::new() }
    }

    pub fn export(&mut self, at: u64) -> Option<IpcHandle> {
        let Allocation { location, base, len, id } =
            self.context.driver.allocation_at(at).filter(|found| !found.location.managed)?;
        if self.handles.len() == HANDLES {
            self.handles.clear();
        }
        let handle = (*self.handles.entry(id).or_insert_with(|| {
            let mut handle = CUipcMemHandle { reserved: [0; _] };
            self.context
                // SAFETY: it writes only the handle.
                .enter(|driver| unsafe { driver.cuIpcGetMemHandle(&mut handle, base) }.check())
                .inspect_err(|why| log!(Debug, "the memory at {at:#x} will be staged: {why}"))
                .ok()
                .map(|()| handle)
        }))?;
        let (process, context, offset) = (this_process(), location.context as u64, at - base);
        let buffer = IpcBuffer { process, context, id, base, len, offset, handle: handle.reserved };
        Some(zerocopy::transmute!(buffer))
    }

    pub fn attach(&mut self, handle: &IpcHandle, len: usize) -> Option<Lease> {
        let buffer: IpcBuffer = zerocopy::transmute!(*handle);
        if len as u64 > buffer.len.checked_sub(buffer.offset)? {
            return None;
        }
        if buffer.process == this_process() {
            // Our kernels may not be able to reach the memory of another context.
            let lease = || Lease::new((buffer.base + buffer.offset) as usize, Rc::new(()));
            return (buffer.context == self.context.handle as u64).then(lease);
        }
        let attachments = self.attachments.entry(buffer.process).or_default();
        let attachment = match attachments.iter().rposition(|old| old.buffer.id == buffer.id) {
            Some(at) => attachments.remove(at),
            None => {
                let is_in_the_way =
                    |old: &Attachment| old.mapping.is_some() && old.overlaps(&buffer);
                // Closing one may wait for the device, and so for a stream that waits for us.
                if !any_stream_waits() {
                    make_room(attachments, &buffer);
                } else if attachments.iter().any(is_in_the_way) {
                    return None;
                }
                Attachment { buffer, mapping: open(&self.context, &buffer) }
            }
        };
        let mapping = attachment.mapping.clone();
        attachments.push(attachment);
        mapping.map(|mapping| Lease::new((mapping.handle + buffer.offset) as usize, mapping))
    }
}

/// Closes the mappings of freed memory whose place `buffer` has taken, and the oldest of too many.
fn make_room(attachments: &mut Vec<Attachment>, buffer: &IpcBuffer) {
    attachments.retain(|attachment| !(attachment.is_idle() && attachment.overlaps(buffer)));
    let excess = (attachments.len() + 1).saturating_sub(MAPPINGS);
    attachments.extract_if(.., |attachment| attachment.is_idle()).take(excess).for_each(drop);
}

fn open(context: &Rc<CudaContext>, buffer: &IpcBuffer) -> Option<Rc<Owned<u64>>> {
    let handle = CUipcMemHandle { reserved: buffer.handle };
    let flags = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as _;
    // SAFETY: it writes only the address, and refuses a handle that it cannot open. Work that reads
    // the mapping holds a lease.
    let mapping = unsafe {
        let close = Driver::cuIpcCloseMemHandle;
        context.create(|driver, at| driver.cuIpcOpenMemHandle_v2(at, handle, flags), close)
    };
    let refuse = |why| log!(Debug, "a peer's device memory will be staged: {why}");
    mapping.map(Rc::new).map_err(refuse).ok()
}
