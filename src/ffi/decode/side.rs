//! The source or the destination of a call, as the client describes it.

use crate::algos::Block;
use crate::error::{Error, Result, ensure, error};
use crate::ffi::abi::*;
use crate::ffi::generic::{Generic, predefined};
use crate::ffi::packed::{Access, Elements, Packing};
use crate::runtime::Extents;
use std::fmt;

const FIRST_ADDRESS: usize = Extents::FIRST_ADDRESS;
const LIMIT: usize = Extents::LIMIT;

/// How a side is described, if this rank has it at all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Absent,
    /// By the count of the vector, or of this rank's block.
    Own,
    /// By the count of equal blocks for all ranks.
    Total,
    /// By counts, for blocks that follow each other.
    Packed,
    /// By counts and displacements.
    Placed,
}

/// What is known of the arrays before reading them.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub len: u32,
    pub wide_counts: bool,
    pub wide_displacements: bool,
    /// Whether 32-bit displacements are signed, as MPI's are.
    pub signed: bool,
}

impl Arrays {
    #[inline(always)]
    pub fn new(len: u32, flags: u64, signed: bool) -> Self {
        let wide_counts = UCC_COLL_ARGS_FLAG_COUNT_64BIT.is_in(flags);
        let wide_displacements = UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT.is_in(flags);
        Self { len, wide_counts, wide_displacements, signed }
    }
}

/// Small and plain, because two are made for every call.
#[derive(Clone, Copy)]
pub(super) struct Side<'a> {
    pub name: &'static str,
    raw: &'a CollBuffer,
    arrays: Arrays,
    pub form: Form,
    /// Whether its datatype has holes, and must be packed.
    pub has_holes: bool,
    /// The bytes of an element, once packed.
    pub element: usize,
    /// Replaces the count that the client gave, where the other side decides the length.
    resized: Option<u64>,
}

impl<'a> Side<'a> {
    /// # Safety
    ///
    /// `raw` holds that form, and any arrays are NULL or as `arrays` says, while the result lives.
    #[inline(always)]
    pub unsafe fn new(name: &'static str, raw: &'a CollBuffer, form: Form, arrays: Arrays) -> Self {
        Self { name, raw, arrays, form, has_holes: false, element: 1, resized: None }
    }

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        self.form != Form::Absent
    }

    #[inline(always)]
    fn has_arrays(&self) -> bool {
        matches!(self.form, Form::Packed | Form::Placed)
    }

    #[inline(always)]
    pub fn base(&self) -> *mut u8 {
        if !self.is_present() {
            return std::ptr::null_mut();
        }
        // SAFETY: both members begin with the buffer.
        unsafe { self.raw.info.buffer.cast() }
    }

    /// The datatype and the memory type of a side that is present.
    #[inline(always)]
    pub fn types(&self) -> (ucc_datatype_t, Raw<ucc_memory_type_t>) {
        // SAFETY: the form says which member is set.
        unsafe {
            match self.has_arrays() {
                true => (self.raw.info_v.datatype, self.raw.info_v.mem_type),
                false => (self.raw.info.datatype, self.raw.info.mem_type),
            }
        }
    }

    #[inline(always)]
    pub fn lacks_arrays(&self) -> bool {
        // SAFETY: a form with arrays has that member set.
        self.has_arrays()
            && unsafe {
                self.raw.info_v.counts.is_null()
                    || (self.form == Form::Placed && self.raw.info_v.displacements.is_null())
            }
    }

    /// The count, the datatype and the memory type as they stand, with zeros for what it lacks.
    #[inline(always)]
    pub fn words(&self) -> [u64; 3] {
        if !self.is_present() {
            return [0; 3];
        }
        let (datatype, memory) = self.types();
        [if self.has_arrays() { 0 } else { self.count() }, datatype, (memory.int() as u32).into()]
    }

    /// The count and the displacement of each block that its arrays list. They must not be NULL.
    #[inline(always)]
    pub fn entries(self) -> impl Iterator<Item = (u64, i64)> {
        let ranks = if self.has_arrays() { self.arrays.len } else { 0 };
        // The displacement of an empty block may be anything.
        (0..ranks as usize).map(move |rank| match self.entry(rank) {
            (0, _) => (0, 0),
            entry => entry,
        })
    }

    /// Whether `held` begins with its [entries](Self::entries), which are then taken off it.
    #[inline(always)]
    pub fn starts_entries(self, held: &mut &[(u64, i64)]) -> bool {
        if !self.has_arrays() {
            return true;
        }
        let Some(own) = held.split_off(..self.arrays.len as usize) else { return false };
        let is_held = |(rank, &(count, start)): (usize, &(u64, i64))| {
            let entry = self.entry(rank);
            entry.0 == count && (count == 0 || entry.1 == start)
        };
        !self.lacks_arrays() && own.iter().enumerate().all(is_held)
    }

    /// Checks the types and learns the element. It may call the client, so no lock is held.
    #[inline(always)]
    pub fn examine(&mut self, access: Access) -> Result<()> {
        if !self.is_present() {
            return Ok(());
        }
        let ((datatype, memory), name) = (self.types(), self.name);
        if memory != UCC_MEMORY_TYPE_HOST && memory != UCC_MEMORY_TYPE_UNKNOWN {
            super::memory::check_type(name, memory)?;
        }
        ensure!(!self.lacks_arrays(), InvalidParam, "{name}'s counts or displacements are NULL");
        match predefined(datatype) {
            Some(datatype) => self.element = datatype.size(),
            None => *self = self.examine_generic(access)?,
        }
        Ok(())
    }

    #[cold]
    fn examine_generic(self, access: Access) -> Result<Self> {
        let size = Generic::from_handle(self.types().0)?.size;
        let element = size.map_or_else(|| self.elements()?.packed_element(access), Ok)?;
        Ok(Self { element, has_holes: size.is_none(), ..self })
    }

    /// The packed copy of a side that has holes, of which the call uses `blocks`.
    #[cold]
    pub fn packing(self, blocks: &[Block]) -> Result<Option<Packing>> {
        self.has_holes.then(|| Packing::new(self.elements()?, self.element, blocks)).transpose()
    }

    /// From the base to the end of the last block, of a side whose type has holes.
    fn elements(self) -> Result<Elements> {
        let count = self.runs().try_fold(0, |span: usize, (count, start)| {
            Some(span.max(usize::try_from(start).ok()?.checked_add(count as usize)?))
        });
        let count = count.ok_or_else(|| too_large(self.name))?;
        // SAFETY: the client vouches for its buffer, at init and while its request runs.
        Ok(unsafe { Elements::new(Generic::from_handle(self.types().0)?, self.base(), count) })
    }

    /// The count of a side without arrays.
    #[inline(always)]
    fn count(&self) -> u64 {
        // SAFETY: that member is set, and either way these bytes are.
        self.resized.unwrap_or(unsafe { self.raw.info.count })
    }

    /// The count and the displacement of each block that holds anything.
    fn runs(self) -> impl Iterator<Item = (u64, i64)> {
        let whole = (self.is_present() && !self.has_arrays()).then(|| (self.count(), 0));
        self.entries().chain(whole).filter(|&(count, _)| count > 0)
    }

    /// The elements of all its blocks, or as many as can be counted.
    fn total_count(&self) -> u64 {
        self.runs().map(|(count, _)| count).fold(0, u64::saturating_add)
    }

    /// The same in bytes.
    pub fn total(&self) -> u64 {
        self.total_count().saturating_mul(self.element as u64)
    }

    /// The bytes of one rank's block, of a side with arrays.
    pub fn block_len(&self, rank: usize) -> u64 {
        self.entry(rank).0.saturating_mul(self.element as u64)
    }

    /// Gives a side without arrays this length, if that is whole elements which need no packing.
    pub fn resize(&mut self, bytes: u64) {
        if !self.has_holes && bytes.is_multiple_of(self.element as u64) {
            self.resized = Some(bytes / self.element as u64);
        }
    }

    fn address(&self, displacement: i64) -> usize {
        (self.base() as usize).wrapping_add((displacement as usize).wrapping_mul(self.element))
    }

    /// The address that each displacement gives, whatever its count.
    pub fn displaced(self) -> impl Iterator<Item = usize> {
        (0..self.arrays.len as usize).map(move |rank| self.address(self.entry(rank).1))
    }

    /// The addresses at which the blocks that hold anything begin.
    pub fn starts(self) -> impl Iterator<Item = usize> {
        self.runs().map(move |(_, start)| self.address(start))
    }

    /// A rank's count and displacement.
    #[inline(always)]
    fn entry(&self, rank: usize) -> (u64, i64) {
        let Arrays { wide_counts, wide_displacements, signed, .. } = self.arrays;
        // SAFETY: `new` was promised arrays of this length and width, and `examine` saw them.
        unsafe {
            let (counts, starts) = (self.raw.info_v.counts, self.raw.info_v.displacements);
            let count = match wide_counts {
                true => counts.add(rank).read_unaligned(),
                false => counts.cast::<u32>().add(rank).read_unaligned().into(),
            };
            let start = match self.form {
                Form::Placed if wide_displacements => {
                    starts.cast::<i64>().add(rank).read_unaligned()
                }
                Form::Placed if signed => starts.cast::<i32>().add(rank).read_unaligned().into(),
                Form::Placed => starts.cast::<u32>().add(rank).read_unaligned().into(),
                _ => 0,
            };
            (count, start)
        }
    }

    /// The bytes of the whole side, and of this rank's part. A side with arrays fills `blocks`.
    #[inline(always)]
    pub fn measure(&self, me: usize, blocks: &mut Vec<Block>) -> Result<(usize, usize)> {
        match self.form {
            Form::Absent => Ok((0, 0)),
            Form::Packed | Form::Placed => Ok((self.blocks(blocks)?, blocks[me].len)),
            Form::Own | Form::Total => {
                let (count, name) = (self.count(), self.name);
                let len = self.bytes(count)?;
                self.check(Block { offset: 0, len })?;
                if self.form == Form::Own {
                    return Ok((len, len));
                }
                let ranks = u64::from(self.arrays.len);
                ensure!(
                    count % ranks == 0,
                    InvalidParam,
                    "{name}'s count {count} is no multiple of the team's {ranks} ranks"
                );
                Ok((len, (count / ranks) as usize * self.element))
            }
        }
    }

    /// Fills `blocks` from the arrays, and gives the sum of their lengths.
    fn blocks(self, blocks: &mut Vec<Block>) -> Result<usize> {
        let mut total = 0usize;
        for rank in 0..self.arrays.len as usize {
            let (count, start) = self.entry(rank);
            let mut block = Block { offset: total, len: self.bytes(count)? };
            if self.form == Form::Placed {
                // The displacement of an empty block may be anything.
                let offset =
                    if block.len == 0 { Some(0) } else { start.checked_mul(self.element as i64) };
                block.offset = offset.ok_or_else(|| too_large(self.name))? as usize;
                self.check(block)?;
            }
            total += block.len;
            if total > LIMIT {
                return Err(too_large(self.name));
            }
            blocks.push(block);
        }
        Ok(total)
    }

    #[inline(always)]
    fn bytes(&self, count: u64) -> Result<usize> {
        let bytes = (count as usize).checked_mul(self.element);
        bytes.filter(|&bytes| bytes <= LIMIT).ok_or_else(|| too_large(self.name))
    }

    /// Refuses a block that cannot be memory. A type with holes has its own idea of addresses.
    #[inline(always)]
    pub fn check(&self, block: Block) -> Result<()> {
        let start = (self.base() as usize).wrapping_add(block.offset);
        if (FIRST_ADDRESS..=usize::MAX - LIMIT).contains(&start) || block.len == 0 || self.has_holes
        {
            return Ok(());
        }
        Err(if start < FIRST_ADDRESS { null_buffer(self.name) } else { too_large(self.name) })
    }
}

#[cold]
fn null_buffer(name: &str) -> Error {
    error!(InvalidParam, "{name}'s buffer is NULL")
}

#[cold]
fn too_large(name: &str) -> Error {
    error!(InvalidParam, "{name}'s counts or displacements overflow the address space")
}

impl fmt::Display for Side<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, count, memory) = (self.name, self.total_count(), self.memory_name());
        let datatype = predefined(self.types().0).map_or("userdefined", |datatype| datatype.name());
        write!(f, "{name}={{{:p}, {count}, {datatype}, {memory}}}", self.base())
    }
}
