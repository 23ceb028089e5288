//! A collective's arguments, as the program gave them. Nothing is read or checked here.

use crate::abi::Handle;
use ucc::native::Kind;

/// A buffer argument. With `MPI_BOTTOM` or `MPI_IN_PLACE` it points nowhere.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Address(pub usize);

/// Counts or displacements, one for each rank.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Array {
    Narrow(*const i32),
    Wide(*const i64),
}

impl From<*const i32> for Array {
    fn from(first: *const i32) -> Self {
        Self::Narrow(first)
    }
}

impl From<*const i64> for Array {
    fn from(first: *const i64) -> Self {
        Self::Wide(first)
    }
}

impl Array {
    /// `None` if the array is NULL.
    ///
    /// # Safety
    ///
    /// It is NULL, or has an entry for `rank`.
    #[inline(always)]
    pub unsafe fn get(self, rank: usize) -> Option<i64> {
        // SAFETY: as the caller says.
        unsafe {
            match self {
                Self::Narrow(first) => (!first.is_null()).then(|| first.add(rank).read().into()),
                Self::Wide(first) => (!first.is_null()).then(|| first.add(rank).read()),
            }
        }
    }
}

/// How a buffer is divided among the ranks.
#[derive(Clone, Copy)]
pub enum Blocks {
    Absent,
    /// A vector, or this rank's block.
    One {
        count: i64,
        datatype: Handle,
    },
    /// This rank's block, whose count is its entry.
    Own {
        counts: Array,
        datatype: Handle,
    },
    /// One for each rank, in a row.
    Equal {
        count: i64,
        datatype: Handle,
    },
    /// The input of a reduction, whose datatype it has.
    Consecutive {
        counts: Array,
    },
    /// Displacements count extents.
    Placed {
        counts: Array,
        displacements: Array,
        datatype: Handle,
    },
    /// Displacements count bytes.
    Typed {
        counts: Array,
        displacements: Array,
        datatypes: *const Handle,
    },
}

/// What a call sends, or what it receives.
#[derive(Clone, Copy)]
pub struct Side {
    pub buffer: Address,
    pub blocks: Blocks,
}

impl Side {
    pub const ABSENT: Self = Self { buffer: Address(0), blocks: Blocks::Absent };

    #[inline(always)]
    pub fn one(buffer: Address, count: impl Into<i64>, datatype: Handle) -> Self {
        Self { buffer, blocks: Blocks::One { count: count.into(), datatype } }
    }

    #[inline(always)]
    pub fn own(buffer: Address, counts: impl Into<Array>, datatype: Handle) -> Self {
        Self { buffer, blocks: Blocks::Own { counts: counts.into(), datatype } }
    }

    #[inline(always)]
    pub fn equal(buffer: Address, count: impl Into<i64>, datatype: Handle) -> Self {
        Self { buffer, blocks: Blocks::Equal { count: count.into(), datatype } }
    }

    #[inline(always)]
    pub fn consecutive(buffer: Address, counts: impl Into<Array>) -> Self {
        Self { buffer, blocks: Blocks::Consecutive { counts: counts.into() } }
    }

    #[inline(always)]
    pub fn placed<A: Into<Array>>(buffer: Address, counts: A, places: A, datatype: Handle) -> Self {
        let (counts, displacements) = (counts.into(), places.into());
        Self { buffer, blocks: Blocks::Placed { counts, displacements, datatype } }
    }

    #[inline(always)]
    pub fn typed<A: Into<Array>>(
        buffer: Address,
        counts: A,
        places: A,
        datatypes: *const Handle,
    ) -> Self {
        let (counts, displacements) = (counts.into(), places.into());
        Self { buffer, blocks: Blocks::Typed { counts, displacements, datatypes } }
    }

    #[inline(always)]
    pub fn is_present(&self) -> bool {
        !matches!(self.blocks, Blocks::Absent)
    }
}

#[derive(Clone, Copy)]
pub struct Call {
    pub kind: Kind,
    pub root: i32,
    pub send: Side,
    pub recv: Side,
    /// The datatype and the operation of a reduction.
    pub reduction: Option<(Handle, Handle)>,
}

impl Call {
    #[inline(always)]
    pub fn new(kind: Kind, send: Side, recv: Side) -> Self {
        Self { kind, root: 0, send, recv, reduction: None }
    }

    /// A reduction of one vector from each rank into another.
    #[inline(always)]
    pub fn of_vectors(
        kind: Kind,
        send: Address,
        recv: Address,
        count: impl Into<i64> + Copy,
        datatype: Handle,
        op: Handle,
    ) -> Self {
        Self::new(kind, Side::one(send, count, datatype), Side::one(recv, count, datatype))
            .reducing(datatype, op)
    }

    #[inline(always)]
    pub fn rooted(self, root: i32) -> Self {
        Self { root, ..self }
    }

    #[inline(always)]
    pub fn reducing(self, datatype: Handle, op: Handle) -> Self {
        Self { reduction: Some((datatype, op)), ..self }
    }

    /// The sides that are significant on one rank, and whether its input lies in what it receives.
    /// The arguments of any other may be garbage.
    #[inline(always)]
    pub fn significant(
        &self,
        is_root: bool,
        is_first: bool,
        in_place: Address,
    ) -> (Side, Side, bool) {
        use Kind::*;
        let Self { send, recv, .. } = *self;
        match self.kind {
            Bcast if is_root => (send, Side::ABSENT, false),
            Reduce | Gather | Gatherv if !is_root => (send, Side::ABSENT, false),
            Bcast | Scatter | Scatterv if !is_root => (Side::ABSENT, recv, false),
            Scatter | Scatterv if recv.buffer == in_place => (send, Side::ABSENT, true),
            Exscan if is_first => {
                (if send.buffer == in_place { recv } else { send }, Side::ABSENT, false)
            }
            Scatter | Scatterv => (send, recv, false),
            _ if send.buffer != in_place => (send, recv, false),
            ReduceScatter | ReduceScatterv => {
                (Side::ABSENT, Side { blocks: send.blocks, ..recv }, true)
            }
            _ => (Side::ABSENT, recv, true),
        }
    }
}
