//! The source or the destination of a call, as the client describes it.

use crate::algos::Block;
use crate::error::{Error, Result, ensure, error};
use crate::ffi::abi::*;
use crate::ffi::generic::{Access, Type};
use std::fmt;

/// No buffer lies below this address, so a block there has a forgotten base.
const FIRST_ADDRESS: usize = 4096;

/// Which member of the union a side is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Count,
    /// Counts, for blocks that follow each other.
    Counts,
    CountsAndDisplacements,
}

/// What is known of the arrays before reading them.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    pub len: usize,
    pub flags: u64,
    /// Whether 32-bit displacements are signed, as MPI's are.
    pub signed: bool,
}

pub(super) struct Side<'a> {
    pub name: &'static str,
    pub base: *mut u8,
    pub datatype: Type,
    /// The bytes of an element, once packed if its type has holes.
    pub element: usize,
    form: Form,
    raw: &'a CollBuffer,
    arrays: Arrays,
}

impl<'a> Side<'a> {
    /// It may call a generic datatype's functions, so no lock is held.
    ///
    /// # Safety
    ///
    /// `raw` holds that form, and any arrays are NULL or as `arrays` says, while the result lives.
    #[inline(always)]
    pub unsafe fn read(
        name: &'static str,
        raw: &'a CollBuffer,
        form: Form,
        arrays: Arrays,
        access: Access,
    ) -> Result<Self> {
        // SAFETY: the caller says which member is set.
        let (base, datatype, memory) = unsafe {
            match form {
                Form::Count => (raw.info.buffer, raw.info.datatype, raw.info.mem_type),
                _ => (raw.info_v.buffer, raw.info_v.datatype, raw.info_v.mem_type),
            }
        };
        if memory != UCC_MEMORY_TYPE_HOST && memory != UCC_MEMORY_TYPE_UNKNOWN {
            return Err(foreign_memory(name, memory));
        }
        if form != Form::Count {
            // SAFETY: as above.
            let (counts, displacements) = unsafe { (raw.info_v.counts, raw.info_v.displacements) };
            ensure!(!counts.is_null(), InvalidParam, "{name}.info_v.counts is NULL");
            let placed = form == Form::Counts || !displacements.is_null();
            ensure!(placed, InvalidParam, "{name}.info_v.displacements is NULL");
        }
        let datatype = Type::from_handle(datatype)?;
        let mut side = Self { name, base: base.cast(), element: 1, datatype, form, raw, arrays };
        side.element = match (side.datatype.size(), &side.datatype) {
            (Some(size), _) => size,
            // SAFETY: the client vouches for its buffer.
            (None, Type::Generic(generic)) => {
                unsafe { generic.packed_element(side.base, side.span()?, access) }?
            }
            (None, Type::Predefined(_)) => unreachable!("predefined types have sizes"),
        };
        Ok(side)
    }

    /// The elements from the base to the end of the last block.
    pub fn span(&self) -> Result<usize> {
        if self.form == Form::Count {
            // SAFETY: that member is set.
            return Ok(unsafe { self.raw.info.count } as usize);
        }
        (0..self.arrays.len).try_fold(0, |span: usize, rank| match self.entry(rank) {
            (0, _) => Ok(span),
            (count, start) => {
                let end =
                    usize::try_from(start).ok().and_then(|start| start.checked_add(count as usize));
                Ok(span.max(end.ok_or_else(|| self.too_large())?))
            }
        })
    }

    /// A rank's count and displacement.
    #[inline(always)]
    fn entry(&self, rank: usize) -> (u64, i64) {
        let Arrays { flags, signed, .. } = self.arrays;
        // SAFETY: `read` was promised arrays of this length and width, and saw that they are there.
        unsafe {
            let (counts, displacements) = (self.raw.info_v.counts, self.raw.info_v.displacements);
            let count = match UCC_COLL_ARGS_FLAG_COUNT_64BIT.is_in(flags) {
                true => counts.add(rank).read_unaligned(),
                false => counts.cast::<u32>().add(rank).read_unaligned().into(),
            };
            let start = match (self.form, UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT.is_in(flags)) {
                (Form::Count | Form::Counts, _) => 0,
                (_, true) => displacements.cast::<i64>().add(rank).read_unaligned(),
                _ if signed => displacements.cast::<i32>().add(rank).read_unaligned().into(),
                _ => displacements.cast::<u32>().add(rank).read_unaligned().into(),
            };
            (count, start)
        }
    }

    /// The length of a side that has one count.
    #[inline(always)]
    pub fn len(&self) -> Result<usize> {
        // SAFETY: only called for that form.
        let len = self.bytes(unsafe { self.raw.info.count })?;
        self.check(Block { offset: 0, len })?;
        Ok(len)
    }

    /// The length of one of the team's equal blocks.
    #[inline(always)]
    pub fn block_len(&self) -> Result<usize> {
        // SAFETY: only called for that form.
        let (count, ranks) = (unsafe { self.raw.info.count }, self.arrays.len as u64);
        self.len()?;
        let name = self.name;
        ensure!(
            count % ranks == 0,
            InvalidParam,
            "{name}'s count {count} is no multiple of the team's {ranks} ranks"
        );
        Ok((count / ranks) as usize * self.element)
    }

    /// Fills `blocks` from the arrays, and gives the sum of their lengths.
    #[inline(always)]
    pub fn blocks(&self, blocks: &mut Vec<Block>) -> Result<usize> {
        let mut total = 0usize;
        for rank in 0..self.arrays.len {
            let (count, start) = self.entry(rank);
            let len = self.bytes(count)?;
            let offset = match self.form {
                Form::Counts => Some(total),
                // The displacement of an empty block may be anything.
                _ if len == 0 => Some(0),
                _ => start.checked_mul(self.element as i64).map(|offset| offset as usize),
            };
            let block = Block { offset: offset.ok_or_else(|| self.too_large())?, len };
            if self.form != Form::Counts {
                self.check(block)?;
            }
            total = total
                .checked_add(len)
                .filter(|&sum| sum <= isize::MAX as usize)
                .ok_or_else(|| self.too_large())?;
            blocks.push(block);
        }
        Ok(total)
    }

    #[inline(always)]
    fn bytes(&self, count: u64) -> Result<usize> {
        let bytes = (count as usize).checked_mul(self.element);
        bytes.filter(|&bytes| bytes <= Self::LIMIT).ok_or_else(|| self.too_large())
    }

    /// 128 TiB: the address space of a process.
    const LIMIT: usize = 1 << 47;

    /// Refuses a block that cannot be memory. A type with holes has its own idea of addresses.
    #[inline(always)]
    pub fn check(&self, block: Block) -> Result<()> {
        let start = (self.base as usize).wrapping_add(block.offset);
        if block.len == 0 || self.datatype.size().is_none() {
            return Ok(());
        }
        ensure!(start >= FIRST_ADDRESS, InvalidParam, "{}'s buffer is NULL", self.name);
        start.checked_add(block.len).map(drop).ok_or_else(|| self.too_large())
    }

    #[cold]
    fn too_large(&self) -> Error {
        error!(InvalidParam, "{}'s counts or displacements overflow the address space", self.name)
    }
}

#[cold]
fn foreign_memory(name: &str, memory: Raw<ucc_memory_type_t>) -> Error {
    match memory.get() {
        Some(memory) => {
            error!(NotSupported, "{name} is {memory:?}, but only host memory is served")
        }
        None => error!(InvalidParam, "{name}'s mem_type {memory:?} is no memory type"),
    }
}

impl fmt::Display for Side<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let count = match self.form {
            Form::Count => self.span().unwrap_or(0) as u64,
            _ => (0..self.arrays.len).map(|rank| self.entry(rank).0).sum(),
        };
        let datatype = match self.datatype {
            Type::Predefined(datatype) => datatype.name(),
            Type::Generic(_) => "userdefined",
        };
        write!(f, "{}={{{:p}, {count}, {datatype}, Host}}", self.name, self.base)
    }
}
