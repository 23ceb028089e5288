//! Lets another rank of this node reach device memory of ours: by CUDA IPC, or as it is within a process.
//!
//! The client's memory is never exported, so no mapping pins what it has freed. A handle names a whole
//! slab of a pool. Addresses are reused once that is gone, so both caches go by the slab's id.

use super::client_stream::serves_streams;
use super::context::{CudaContext, Owned};
use super::driver::Driver;
use super::pointer::Allocation;
use crate::config::log::log;
use crate::engine::{IpcHandle, Lease};
use crate::error::Result;
use crate::hash::random;
use cudarc::driver::sys::{CUipcMem_flags, CUipcMemHandle};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::{Arc, LazyLock};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A `CUipcMemHandle`.
pub(crate) type MemoryHandle = [u64; 8];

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
    handle: MemoryHandle,
}

/// Unlike a process id, this means the same in every namespace.
fn this_process() -> u64 {
    static NAME: LazyLock<u64> = LazyLock::new(random);
    *NAME
}

struct Attachment {
    buffer: IpcBuffer,
    /// `None` if it could not be opened.
    mapping: Option<Arc<Owned<u64>>>,
}

impl Attachment {
    fn is_idle(&self) -> bool {
        self.mapping.as_ref().is_none_or(|mapping| Arc::strong_count(mapping) == 1)
    }

    /// If so, and the ids differ, its memory was freed.
    fn overlaps(&self, new: &IpcBuffer) -> bool {
        let old = &self.buffer;
        old.base < new.base + new.len && new.base < old.base + old.len
    }
}

pub(super) struct Ipc {
    context: Arc<CudaContext>,
    /// By id.
    handles: HashMap<u64, MemoryHandle>,
    /// Whether the driver has refused an export.
    pub is_refused: bool,
    /// By process.
    attachments: HashMap<u64, Vec<Attachment>>,
}

impl Ipc {
    pub fn new(context: Arc<CudaContext>) -> Self {
        Self { context, handles: HashMap::new(), is_refused: false, attachments: HashMap::new() }
    }

    pub fn export(&mut self, at: u64) -> Option<IpcHandle> {
        let Allocation { location, base, len, id } = self.context.driver.allocation_at(at)?;
        if !self.handles.contains_key(&id) {
            let made = self.context.export(base);
            let made = made.inspect_err(|why| log!(Debug, "device memory will be staged: {why}"));
            self.is_refused = made.is_err();
            self.handles.insert(id, made.ok()?);
        }
        let (process, context, offset) = (this_process(), location.context as u64, at - base);
        let buffer =
            IpcBuffer { process, context, id, base, len, offset, handle: self.handles[&id] };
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
        if !attachments.iter().any(|old| old.buffer.id == buffer.id) {
            // Closing one may wait for the device, and so for a stream that waits for us.
            if !serves_streams() {
                attachments.retain(|old| !(old.is_idle() && old.overlaps(&buffer)));
            }
            if attachments.iter().any(|old| old.mapping.is_some() && old.overlaps(&buffer)) {
                return None;
            }
            let refuse = |why| log!(Debug, "a peer's device memory will be staged: {why}");
            let mapping = self.context.open(buffer.handle).map(Arc::new).map_err(refuse).ok();
            attachments.push(Attachment { buffer, mapping });
        }
        let mapping = attachments.iter().find(|it| it.buffer.id == buffer.id)?.mapping.clone()?;
        Some(Lease::new((mapping.handle + buffer.offset) as usize, Rc::new(mapping)))
    }
}

impl CudaContext {
    /// Names the allocation that starts at `base` to other processes.
    pub fn export(&self, base: u64) -> Result<MemoryHandle> {
        let mut handle = CUipcMemHandle { reserved: [0; _] };
        // SAFETY: it writes only the handle.
        self.enter(|driver| unsafe { driver.cuIpcGetMemHandle(&mut handle, base) }.check())?;
        Ok(zerocopy::transmute!(handle.reserved))
    }

    /// Maps another process's allocation.
    pub fn open(self: &Arc<Self>, handle: MemoryHandle) -> Result<Owned<u64>> {
        let handle = CUipcMemHandle { reserved: zerocopy::transmute!(handle) };
        let flags = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as _;
        // SAFETY: it writes only the address, and refuses a handle that it cannot open.
        unsafe {
            let close = Driver::cuIpcCloseMemHandle;
            self.create(|driver, at| driver.cuIpcOpenMemHandle_v2(at, handle, flags), close)
        }
    }
}
