//! Lets another rank of this node read device memory: by CUDA IPC, or as it is within a process.
//!
//! A handle names a whole allocation. Addresses are reused once freed, so both caches go by its id.

use super::context::Context;
use super::driver::Driver;
use super::gate::holds_a_stream;
use crate::config::log::log;
use crate::engine::{IpcHandle, Lease};
use crate::hash::random;
use cudarc::driver::sys::{CUipcMem_flags, CUipcMemHandle};
use std::collections::HashMap;
use std::rc::Rc;
use std::sync::LazyLock;

/// The handles that are remembered.
const HANDLES: usize = 4096;
/// The idle mappings kept of each process. A mapping keeps memory that its owner has freed.
const MAPPINGS: usize = 64;

/// What a [`IpcHandle`] says.
#[derive(Clone, Copy)]
#[repr(C)]
struct Claim {
    process: u64,
    context: u64,
    id: u64,
    base: u64,
    len: u64,
    offset: u64,
    handle: CUipcMemHandle,
}

/// Unlike a process id, this means the same in every namespace.
fn this_process() -> u64 {
    static NAME: LazyLock<u64> = LazyLock::new(random);
    *NAME
}

struct Mapping {
    context: Rc<Context>,
    at: u64,
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: no lease is left, so no work reads it.
        self.context.clean_up(|driver| unsafe { driver.cuIpcCloseMemHandle(self.at) });
    }
}

struct Import {
    claim: Claim,
    /// `None` if it could not be opened.
    mapping: Option<Rc<Mapping>>,
}

impl Import {
    fn is_idle(&self) -> bool {
        self.mapping.as_ref().is_none_or(|mapping| Rc::strong_count(mapping) == 1)
    }

    /// If so, and the ids differ, its memory was freed.
    fn overlaps(&self, new: &Claim) -> bool {
        let old = &self.claim;
        old.base < new.base + new.len && new.base < old.base + old.len
    }
}

pub(super) struct Ipc {
    context: Rc<Context>,
    /// By id; `None` for memory that IPC does not cover.
    handles: HashMap<u64, Option<CUipcMemHandle>>,
    /// By process, the most recently used last.
    imports: HashMap<u64, Vec<Import>>,
}

impl Ipc {
    pub fn new(context: Rc<Context>) -> Self {
        Self { context, handles: HashMap::new(), imports: HashMap::new() }
    }

    pub fn export(&mut self, at: u64) -> Option<IpcHandle> {
        let found =
            self.context.driver.allocation_at(at).filter(|found| !found.location.managed)?;
        if self.handles.len() == HANDLES {
            self.handles.clear();
        }
        let handle = (*self.handles.entry(found.id).or_insert_with(|| {
            let mut handle = CUipcMemHandle { reserved: [0; _] };
            let get = |driver: &Driver| {
                // SAFETY: it writes only the handle.
                unsafe { driver.cuIpcGetMemHandle(&mut handle, found.base) }.check()
            };
            self.context
                .enter(get)
                .inspect_err(|why| log!(Debug, "the memory at {at:#x} will be staged: {why}"))
                .ok()
                .map(|()| handle)
        }))?;
        let claim = Claim {
            process: this_process(),
            context: found.location.context as u64,
            id: found.id,
            base: found.base,
            len: found.len,
            offset: at - found.base,
            handle,
        };
        // SAFETY: the sizes are equal, and neither type has padding or invalid values.
        Some(unsafe { std::mem::transmute::<Claim, IpcHandle>(claim) })
    }

    pub fn import(&mut self, pass: &IpcHandle, len: usize) -> Option<Lease> {
        // SAFETY: as in `export`.
        let claim = unsafe { std::mem::transmute::<IpcHandle, Claim>(*pass) };
        if len as u64 > claim.len.checked_sub(claim.offset)? {
            return None;
        }
        if claim.process == this_process() {
            // Our kernels may not be able to reach the memory of another context.
            let lease = || Lease::new((claim.base + claim.offset) as usize, Rc::new(()));
            return (claim.context == self.context.handle as u64).then(lease);
        }
        let imports = self.imports.entry(claim.process).or_default();
        let import = match imports.iter().rposition(|import| import.claim.id == claim.id) {
            Some(at) => imports.remove(at),
            None => {
                // Closing a mapping may wait for the device, and so for a gate that waits for us.
                if !holds_a_stream() {
                    make_room(imports, &claim);
                } else if imports.iter().any(|old| old.mapping.is_some() && old.overlaps(&claim)) {
                    return None;
                }
                Import { claim, mapping: open(&self.context, claim.handle) }
            }
        };
        let mapping = import.mapping.clone();
        imports.push(import);
        mapping.map(|mapping| Lease::new((mapping.at + claim.offset) as usize, mapping))
    }
}

/// Closes the mappings of freed memory whose place `claim` has taken, and the oldest of too many.
fn make_room(imports: &mut Vec<Import>, claim: &Claim) {
    imports.retain(|import| !(import.is_idle() && import.overlaps(claim)));
    let excess = (imports.len() + 1).saturating_sub(MAPPINGS);
    imports.extract_if(.., |import| import.is_idle()).take(excess).for_each(drop);
}

fn open(context: &Rc<Context>, handle: CUipcMemHandle) -> Option<Rc<Mapping>> {
    let (mut at, flags) = (0, CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as _);
    context
        // SAFETY: it writes only the address, and refuses a handle that it cannot open.
        .enter(|driver| unsafe { driver.cuIpcOpenMemHandle_v2(&mut at, handle, flags) }.check())
        .inspect_err(|why| log!(Debug, "a peer's device memory will be staged: {why}"))
        .ok()
        .map(|()| Rc::new(Mapping { context: context.clone(), at }))
}
