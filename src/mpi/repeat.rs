//! Programs repeat their calls, so a call on predefined types is cached by its very arguments.
//!
//! Nothing is checked here: only a call that was decoded leaves a request to be found.

use crate::abi::Handle;
use crate::call::{Array, Blocks, Call, Side};
use crate::layer::Layer;
use std::slice::Chunks;
use ucc::native::{Key, Kind};

pub struct Repeat {
    /// All that the call says on this rank, but for its addresses and its arrays.
    pub key: Key,
    sides: [Side; 2],
}

impl Repeat {
    /// `None` for a call whose arguments do not fit a key.
    #[inline(always)]
    pub fn of(layer: &Layer, call: &Call, rank: u32) -> Option<Self> {
        let root = call.root.cast_unsigned();
        let (send, recv, in_place) = call.significant(root == rank, rank == 0, layer.in_place);
        // Their blocks are not simply those of their arrays.
        if in_place && matches!(call.kind, Kind::Alltoallv | Kind::ReduceScatter) {
            return None;
        }
        let ((sent, send_type), (got, recv_type)) = (describe(send)?, describe(recv)?);
        let [first, second] = match call.reduction {
            Some((datatype, op)) => [datatype, op],
            None => [send_type, recv_type],
        }
        .map(|handle| layer.mpi.clean(handle).0 as u64);
        let counts = u64::from(sent) << 32 | u64::from(got);
        let key = Key::new(call.kind, in_place, root, [counts, first, second]);
        Some(Self { key, sides: [send, recv] })
    }

    /// Whether its datatypes are such that their handles will never mean anything else.
    pub fn may_be_kept(&self, layer: &Layer) -> bool {
        let is_plain = |(_, datatype)| layer.types.plain_size(datatype).is_some();
        self.sides.into_iter().filter(Side::is_present).filter_map(describe).all(is_plain)
    }

    #[inline(always)]
    pub fn bases(&self) -> [usize; 2] {
        self.sides.map(|side| side.buffer.0)
    }

    /// Whether its arrays describe these blocks, each of which is a length and an offset.
    ///
    /// # Safety
    ///
    /// Its arrays are NULL, or have an entry for each of the `ranks`.
    #[inline(always)]
    pub unsafe fn arrays_hold(&self, layer: &Layer, ranks: u32, held: &[(u64, i64)]) -> bool {
        let mut held = held.chunks(ranks as usize);
        let [send, recv] = self.sides.map(|side| side.blocks);
        // SAFETY: as the caller says.
        unsafe { are_next(layer, send, &mut held) && are_next(layer, recv, &mut held) }
    }
}

/// Whether blocks that are placed by arrays are the next of those `held`.
///
/// # Safety
///
/// As for [`Repeat::arrays_hold`].
#[inline(always)]
unsafe fn are_next(layer: &Layer, blocks: Blocks, held: &mut Chunks<'_, (u64, i64)>) -> bool {
    let Blocks::Placed { counts, displacements, datatype } = blocks else { return true };
    let (Some(size), Some(held)) = (layer.types.plain_size(datatype), held.next()) else {
        return false;
    };
    let bytes = |elements: Option<i64>| elements?.checked_mul(size as i64);
    for (rank, &(len, offset)) in held.iter().enumerate() {
        // SAFETY: as the caller says.
        let entry = |array: Array| bytes(unsafe { array.get(rank) });
        if entry(counts) != Some(len.cast_signed())
            || (len != 0 && entry(displacements) != Some(offset))
        {
            return false;
        }
    }
    true
}

/// A side's count and datatype.
#[inline(always)]
fn describe(side: Side) -> Option<(u32, Handle)> {
    match side.blocks {
        Blocks::Absent => Some((0, Handle(0))),
        Blocks::One { count, datatype } | Blocks::Equal { count, datatype } => {
            Some((count.try_into().ok()?, datatype))
        }
        // Without a base, nothing tells at a glance that its blocks are host memory.
        Blocks::Placed { datatype, .. } if side.buffer.0 != 0 => Some((0, datatype)),
        _ => None,
    }
}
