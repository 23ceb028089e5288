//! Registers a collective's buffers with `ucc_mem_map`, for `-M`.

use std::{ptr, slice};

use ucc::ffi::*;

use crate::Result;
use crate::buffer::Buffer;
use crate::world::{World, check};

#[derive(Clone, Copy, PartialEq)]
pub enum Map {
    None,
    /// Each rank passes handles for its own buffers.
    Local,
    /// Each rank imports the handles of all ranks, and passes those.
    Global,
}

pub const MAPS: [(&str, Map); 3] =
    [("none", Map::None), ("local", Map::Local), ("global", Map::Global)];

#[derive(Default)]
pub struct Mapping {
    /// `src` and `dst`, or nothing.
    exported: Vec<ucc_mem_map_mem_h>,
    /// Every rank's `src` and every rank's `dst`, or nothing.
    imported: Vec<Vec<ucc_mem_map_mem_h>>,
}

impl Mapping {
    pub fn new(world: &World, map: Map, src: &Buffer, dst: &Buffer) -> Result<Self> {
        if map == Map::None {
            return Ok(Self::default());
        }
        let mut mapping = Self::default();
        for buffer in [src, dst] {
            let (handle, length) = export(world, buffer)?;
            mapping.exported.push(handle);
            if map == Map::Global {
                // SAFETY: an exported handle is `length` bytes that may be sent to other ranks.
                let bytes = unsafe { slice::from_raw_parts(handle.cast(), length) };
                mapping.imported.push(exchange(world, bytes)?);
            }
        }
        Ok(mapping)
    }

    pub fn add_to(&mut self, args: &mut ucc_coll_args_t) {
        let [src, dst] = self.exported[..] else { return };
        args.mask |= UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH | UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH;
        args.src_memh = CollMemh { local_memh: src };
        args.dst_memh = CollMemh { local_memh: dst };
        if let [src, dst] = &mut self.imported[..] {
            args.flags |= UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL | UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL;
            args.src_memh = CollMemh { global_memh: src.as_mut_ptr() };
            args.dst_memh = CollMemh { global_memh: dst.as_mut_ptr() };
        }
    }

    pub fn unmap(self) -> Result<()> {
        self.imported.into_iter().flatten().chain(self.exported).try_for_each(|mut handle| {
            // SAFETY: the handle is live, and this is its last use.
            check("ucc_mem_unmap", unsafe { ucc_mem_unmap(&mut handle) })
        })
    }
}

/// The handle and its length.
fn export(world: &World, buffer: &Buffer) -> Result<(ucc_mem_map_mem_h, usize)> {
    let mut segment = ucc_mem_map_t { address: buffer.address(), len: buffer.bytes().len().max(1) };
    let params = ucc_mem_map_params_t { segments: &mut segment, n_segments: 1 };
    let (mode, mut length, mut handle) = (UCC_MEM_MAP_MODE_EXPORT.into(), 0, ptr::null_mut());
    // SAFETY: even an empty buffer owns one byte, and the results are writable.
    let status = unsafe { ucc_mem_map(world.context, mode, &params, &mut length, &mut handle) };
    check("ucc_mem_map", status)?;
    Ok((handle, length))
}

/// Imports the handle of every rank.
fn exchange(world: &World, ours: &[u8]) -> Result<Vec<ucc_mem_map_mem_h>> {
    let longest = world.job.allgather_words(ours.len() as u64)?.into_iter().fold(1, u64::max);
    let mut padded = ours.to_vec();
    padded.resize(longest as usize, 0);
    world.job.allgather(&padded)?.chunks(padded.len()).map(|bytes| import(world, bytes)).collect()
}

fn import(world: &World, bytes: &[u8]) -> Result<ucc_mem_map_mem_h> {
    let (mode, params) = (UCC_MEM_MAP_MODE_IMPORT.into(), ucc_mem_map_params_t::default());
    // SAFETY: the handle is a copy of an exported one, from `malloc` because unmapping frees it.
    unsafe {
        let mut handle = libc::malloc(bytes.len());
        if handle.is_null() {
            return Err("cannot allocate a memory handle".into());
        }
        handle.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len());
        check("ucc_mem_map", ucc_mem_map(world.context, mode, &params, &mut 0, &mut handle))?;
        Ok(handle)
    }
}
