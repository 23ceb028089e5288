//! Turns a call's counts and datatypes into bytes and layouts.

use crate::Reason;
use crate::abi::Handle;
use crate::call::{Address, Blocks, Call, Side};
use crate::datatype::Type;
use crate::layer::Layer;
use std::ops::Range;
use ucc::ErrorKind;
use ucc::native::{Block, Buffer, Collective, Kind, Layout};

/// Why a call is not served.
pub enum Refusal {
    /// Either all ranks see the reason, or the MPI will refuse the call itself.
    Left(Reason),
    /// The MPI might go on with it, while the other ranks wait for us.
    Failed(ErrorKind, Reason),
}

/// The MPI raises the error, so that its class, its text and its handler are as without us.
pub const INVALID: Refusal = Refusal::Left("an argument is invalid");

/// Where buffers can lie. No length is greater either.
const MEMORY: Range<usize> = 4096..1 << 57;

/// The memory for what a decoded call refers to. Its communicator keeps it from call to call.
#[derive(Default)]
pub struct Storage([SideStorage; 2]);

#[derive(Default)]
struct SideStorage {
    blocks: Vec<Block>,
    layout: Layout,
}

/// A side in bytes, and the length of this rank's block in it.
type Decoded<'a> = (Buffer<'a>, usize);

#[derive(Clone, Copy)]
pub struct Decoder<'a> {
    pub layer: &'a Layer,
    pub rank: u32,
    pub size: u32,
}

impl Decoder<'_> {
    /// # Safety
    ///
    /// The call's significant handles are null or live, and its significant arrays are NULL or
    /// have an entry for each rank.
    #[inline(always)]
    pub unsafe fn decode<'a>(
        self,
        call: &Call,
        storage: &'a mut Storage,
    ) -> Result<Collective<'a>, Refusal> {
        let (kind, root, Storage([for_src, for_dst])) =
            (call.kind, call.root.cast_unsigned(), storage);
        if root >= self.size {
            return Err(INVALID);
        }
        let (send, recv, in_place) =
            call.significant(root == self.rank, self.rank == 0, self.layer.in_place);
        // SAFETY: as the caller says.
        let (reduction, (mut src, src_own), (mut dst, dst_own)) = unsafe {
            let reduced = match call.reduction {
                Some((datatype, op)) => Some(self.layer.types.reduction(datatype, op)?),
                None => None,
            };
            let given = reduced.map(|(datatype, _)| datatype);
            (
                reduced.map(|(_, how)| how),
                self.side(send, given, for_src)?,
                self.side(recv, given, for_dst)?,
            )
        };
        if send.is_present() && recv.is_present() && src_own != dst_own {
            let why = "this rank's own block is not equally long on both sides";
            return Err(Refusal::Failed(ErrorKind::InvalidParam, why));
        }
        let bytes = match kind {
            Kind::Allgatherv | Kind::ReduceScatterv => src.len.max(dst.len),
            Kind::Alltoallv => 0,
            _ => src_own.max(dst_own),
        };
        match kind {
            Kind::Alltoallv if in_place => src.blocks = dst.blocks,
            Kind::ReduceScatterv if in_place => src.blocks = std::mem::take(&mut dst.blocks),
            _ => {}
        }
        Ok(Collective { kind, root, in_place, bytes, reduction, src, dst, key: None })
    }

    /// A reduction's type is `given`.
    ///
    /// # Safety
    ///
    /// As for [`Self::decode`].
    #[inline(always)]
    unsafe fn side<'a>(
        self,
        side: Side,
        given: Option<&Type>,
        storage: &'a mut SideStorage,
    ) -> Result<Decoded<'a>, Refusal> {
        // SAFETY: as the caller says.
        unsafe {
            let (count, datatype, blocks) = match side.blocks {
                Blocks::Absent => return Ok(Decoded::default()),
                Blocks::One { count, datatype } => (count, datatype, 1),
                Blocks::Own { counts, datatype } => {
                    (counts.get(self.rank as usize).ok_or(INVALID)?, datatype, 1)
                }
                Blocks::Equal { count, datatype } => (count, datatype, self.size as usize),
                _ => return self.listed(side, given, storage),
            };
            if count == 0 {
                return Ok(Decoded::default());
            }
            let datatype = self.datatype(datatype, given)?;
            let own = bytes(count, datatype.layout.size())?;
            let (len, Address(buffer)) = (bytes(blocks as i64, own)?, side.buffer);
            let base = checked(buffer.wrapping_add(datatype.layout.start()), len)?;
            if datatype.is_dense {
                return Ok((Buffer { base, len, ..Buffer::default() }, own));
            }
            storage.layout = datatype.repeat(count as usize * blocks).at(buffer.cast_signed());
            let layout = Some(&storage.layout).filter(|layout| !layout.is_run());
            Ok((Buffer { base, len, blocks: &[], layout }, own))
        }
    }

    /// A side whose blocks come with arrays.
    ///
    /// # Safety
    ///
    /// As for [`Self::decode`].
    #[inline(never)]
    unsafe fn listed<'a>(
        self,
        side: Side,
        given: Option<&Type>,
        SideStorage { blocks, layout }: &'a mut SideStorage,
    ) -> Result<Decoded<'a>, Refusal> {
        let (Address(base), mut len, mut has_gaps) = (side.buffer, 0, false);
        blocks.clear();
        // SAFETY: as the caller says.
        unsafe {
            self.each_block(side, given, |datatype, count, displacement| {
                let size = bytes(count, datatype.layout.size())?;
                let offset = datatype.layout.start().wrapping_add_signed(displacement);
                checked(base.wrapping_add(offset), size)?;
                has_gaps |= !datatype.is_dense && !datatype.repeat(count as usize).is_run();
                blocks.push(if size == 0 { Block::default() } else { Block { offset, len: size } });
                len = bytes(1, len + size)?;
                Ok(())
            })?;
        }
        let own = blocks[self.rank as usize].len;
        // The engine takes the blocks of a reduction to follow each other from the base.
        if !has_gaps && given.is_none() {
            return Ok((Buffer { base, len, blocks, layout: None }, own));
        }
        blocks.iter_mut().fold(0, |offset, block| {
            block.offset = offset;
            offset + block.len
        });
        if let Some(datatype) = given {
            *layout = datatype.repeat(len / datatype.layout.size()).at(base.cast_signed());
        } else {
            let mut parts = Vec::with_capacity(blocks.len());
            // SAFETY: as the caller says.
            unsafe {
                self.each_block(side, given, |datatype, count, displacement| {
                    parts.push(datatype.repeat(count as usize).at(displacement));
                    Ok(())
                })?;
            }
            *layout = Layout::sequence(parts).at(base.cast_signed());
        }
        let (base, layout) = (layout.start(), Some(&*layout).filter(|layout| !layout.is_run()));
        Ok((Buffer { base, len, blocks, layout }, own))
    }

    /// Gives `each` every rank's datatype, count and displacement in bytes.
    ///
    /// # Safety
    ///
    /// As for [`Self::decode`].
    #[inline(always)]
    unsafe fn each_block(
        self,
        side: Side,
        given: Option<&Type>,
        mut each: impl FnMut(&Type, i64, isize) -> Result<(), Refusal>,
    ) -> Result<(), Refusal> {
        let (Blocks::Consecutive { counts, .. }
        | Blocks::Placed { counts, .. }
        | Blocks::Typed { counts, .. }) = side.blocks
        else {
            unreachable!("the side has arrays")
        };
        let mut last = given;
        // SAFETY: as the caller says.
        (0..self.size as usize).try_for_each(|rank| unsafe {
            // The type and the displacement of an empty block may be anything.
            let count = counts.get(rank).ok_or(INVALID)?;
            let (datatype, displacement) = match side.blocks {
                _ if count == 0 => return each(&self.layer.types.empty, 0, 0),
                Blocks::Typed { displacements, datatypes, .. } if !datatypes.is_null() => {
                    let datatype = self.datatype(self.layer.mpi.read(datatypes, rank), None)?;
                    (datatype, displacements.get(rank).ok_or(INVALID)? as isize)
                }
                Blocks::Placed { displacements, datatype, .. } => {
                    let datatype = *last.insert(self.datatype(datatype, last)?);
                    let extents = displacements.get(rank).ok_or(INVALID)? as isize;
                    (datatype, extents.wrapping_mul(datatype.extent))
                }
                _ => (given.ok_or(INVALID)?, 0),
            };
            each(datatype, count, displacement)
        })
    }
}

impl<'a> Decoder<'a> {
    /// # Safety
    ///
    /// The handle is null, or live until the call has started.
    #[inline(always)]
    unsafe fn datatype<'t>(
        self,
        handle: Handle,
        known: Option<&'t Type>,
    ) -> Result<&'t Type, Refusal>
    where
        'a: 't,
    {
        // SAFETY: as the caller says.
        known.map_or_else(|| unsafe { self.layer.types.get(handle) }, Ok)
    }
}

#[inline(always)]
fn bytes(count: i64, size: usize) -> Result<usize, Refusal> {
    let bytes = usize::try_from(count).ok().and_then(|count| count.checked_mul(size));
    bytes.filter(|&bytes| bytes < MEMORY.end).ok_or(INVALID)
}

/// Refuses bytes that cannot be memory, such as those of a misplaced `MPI_IN_PLACE`.
#[inline(always)]
fn checked(address: usize, len: usize) -> Result<usize, Refusal> {
    if MEMORY.contains(&address) || len == 0 { Ok(address) } else { Err(INVALID) }
}
