//! Turns `ucc_coll_args_t` into a checked call in bytes.
//!
//! Clients leave garbage in every field that their collective does not use, so each is read only
//! where it counts. That happens in two parts: what may call the client, and what needs the lock.

mod overlap;
mod side;

use super::abi::*;
use super::generic::{self, Access, Type};
use crate::algos::{Block, Kind};
use crate::engine::{Call, Reduction};
use crate::error::{Result, ensure, error};
use crate::reduce::Op;
use crate::runtime::{ActiveSet, Callback, Context, Options, Place, Staging};
use crate::topo::Rank;
use side::{Arrays, Form, Side};
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// The tag of an active set that names none; a client's has 16 bits.
const RESERVED_TAG: u64 = 1 << 16;

pub(super) struct Decoder<'a> {
    args: &'a ucc_coll_args_t,
    context: &'a Context,
    pub kind: Kind,
    pub options: Options,
    /// These two are ranks of the active set, if there is one.
    me: Rank,
    root: Rank,
    in_place: bool,
    src: Option<Side<'a>>,
    dst: Option<Side<'a>>,
}

/// The forms of the source and the destination, where this rank has them.
#[inline(always)]
fn forms(kind: Kind, is_root: bool, in_place: bool) -> (Option<Form>, Option<Form>) {
    use {Form::*, Kind::*};
    let (src, dst) = match kind {
        Barrier | Fanin | Fanout => return (None, None),
        Bcast => return (is_root.then_some(Count), (!is_root).then_some(Count)),
        Reduce | Gather | Gatherv if !is_root => return (Some(Count), None),
        Scatter | Scatterv if !is_root => return (None, Some(Count)),
        Scatter => return (Some(Count), (!in_place).then_some(Count)),
        Scatterv => return (Some(CountsAndDisplacements), (!in_place).then_some(Count)),
        Allgather | Allreduce | Alltoall | Gather | Reduce | ReduceScatter => (Count, Count),
        Allgatherv | Gatherv => (Count, CountsAndDisplacements),
        Alltoallv => (CountsAndDisplacements, CountsAndDisplacements),
        ReduceScatterv => (Count, Counts),
    };
    ((!in_place).then_some(src), Some(dst))
}

#[inline(always)]
pub(super) fn kind_of(args: &ucc_coll_args_t) -> Result<Kind> {
    let bit = args.coll_type.int() as u32;
    let kind = Kind::ALL.get(bit.trailing_zeros() as usize).filter(|_| bit.is_power_of_two());
    kind.copied().ok_or_else(|| error!(InvalidParam, "coll_type {bit} is no collective"))
}

impl<'a> Decoder<'a> {
    /// # Safety
    ///
    /// The arrays that the collective uses are NULL, or have an entry for each rank.
    #[inline(always)]
    pub unsafe fn new(
        args: &'a ucc_coll_args_t,
        kind: Kind,
        context: &'a Context,
        team: Place,
    ) -> Result<Self> {
        let flags = if UCC_COLL_ARGS_FIELD_FLAGS.is_in(args.mask) { args.flags } else { 0 };
        let options = options(args, flags, kind, team)?;
        let (mut me, mut root) = (team.rank, Rank(0));
        if kind.has_root() {
            let (wanted, size) = (args.root, team.size);
            ensure!(
                wanted < size.into(),
                InvalidParam,
                "root {wanted} is outside the team of {size}"
            );
            root = Rank(wanted as u32);
        }
        if let Some(set) = options.active_set {
            let within = |rank| {
                set.rank_of(rank)
                    .ok_or_else(|| error!(InvalidParam, "rank {rank} is not in the active set"))
            };
            (me, root) = (within(me)?, within(root)?);
        }

        let wants_in_place = UCC_COLL_ARGS_FLAG_IN_PLACE.is_in(flags);
        let (src, dst) = forms(kind, me == root, wants_in_place);
        let in_place = wants_in_place && (src, dst) != forms(kind, me == root, false);
        let arrays =
            Arrays { len: team.size as usize, flags, signed: context.settings.is_open_mpi };
        let (dst_name, dst_raw) =
            if kind == Kind::Bcast { ("src", &args.src) } else { ("dst", &args.dst) };
        // SAFETY: `forms` says which member the API has the client set.
        let (src, dst) = unsafe {
            (
                src.map(|form| Side::read("src", &args.src, form, arrays, Access::Read))
                    .transpose()?,
                dst.map(|form| Side::read(dst_name, dst_raw, form, arrays, Access::Write))
                    .transpose()?,
            )
        };
        Ok(Self { args, context, kind, options, me, root, in_place, src, dst })
    }

    /// Overwrites `call`, and gives the staging that its buffers need.
    #[inline(always)]
    pub fn fill(&self, call: &mut Call) -> Result<Option<Arc<dyn Staging>>> {
        call.src = self.src.as_ref().map_or(std::ptr::null(), |src| src.base);
        call.dst = self.dst.as_ref().map_or(std::ptr::null_mut(), |dst| dst.base);
        call.tag = self.tag();
        call.reduction = Reduction::None;
        let shape = &mut call.shape;
        (shape.kind, shape.root, shape.in_place) = (self.kind, self.root, self.in_place);
        (shape.element, shape.finish) = (1, false);
        shape.src_blocks.clear();
        shape.dst_blocks.clear();
        if self.kind.reduces() {
            self.reduction(call)?;
        }
        let (src_len, dst_len) = self.lengths(call)?;

        let (src, dst) = (self.packing(&self.src)?, self.packing(&self.dst)?);
        if src.is_some() || dst.is_some() {
            return generic::stage(call, src, dst).map(Some);
        }
        if self.src.is_some() && self.dst.is_some() {
            return overlap::resolve(call, self.me, src_len, dst_len);
        }
        Ok(None)
    }

    #[inline(always)]
    fn tag(&self) -> Option<u64> {
        let tag = UCC_COLL_ARGS_FIELD_TAG.is_in(self.args.mask).then(|| self.args.tag.into());
        // The two directions between a pair of ranks are independent.
        let directed = |_| tag.unwrap_or(RESERVED_TAG) | u64::from(self.root.0) << 32;
        self.options.active_set.map(directed).or(tag)
    }

    #[inline(always)]
    fn reduction(&self, call: &mut Call) -> Result<()> {
        let side = self.dst.as_ref().or(self.src.as_ref()).expect("every rank has data to reduce");
        let alike = self.src.as_ref().is_none_or(|src| src.datatype == side.datatype);
        ensure!(alike, NotSupported, "a reduction needs the same datatype in src and dst");
        call.shape.element = side.element;
        match &side.datatype {
            Type::Generic(generic) => call.reduction = Reduction::Custom(generic.reduction()?),
            &Type::Predefined(datatype) => {
                let op = self.args.op.int();
                let op = Op::from_id(op as u32)
                    .ok_or_else(|| error!(InvalidParam, "op {op} is no operation"))?;
                call.reduce_with(self.context.cpu, datatype, op)?;
            }
        }
        Ok(())
    }

    /// Sets the shape's lengths, and gives those of the sides that are one run of bytes.
    #[inline(always)]
    fn lengths(&self, call: &mut Call) -> Result<(usize, usize)> {
        use Kind::*;
        let (shape, me) = (&mut call.shape, self.me.index());
        // Each side says how long this rank's own part is, and the two must agree.
        let (mut src_part, mut dst_part) = (None, None);
        let (mut src_len, mut dst_len, mut total) = (0, 0, None);
        if let Some(dst) = &self.dst {
            dst_part = Some(match self.kind {
                Allgatherv | Alltoallv | Gatherv => {
                    total = Some(dst.blocks(&mut shape.dst_blocks)?)
                        .filter(|_| self.kind == Allgatherv);
                    shape.dst_blocks[me].len
                }
                ReduceScatterv => {
                    let sum = *total.insert(dst.blocks(&mut shape.src_blocks)?);
                    dst_len = if self.in_place { sum } else { shape.src_blocks[me].len };
                    dst.check(Block { offset: 0, len: dst_len })?;
                    sum
                }
                kind => {
                    dst_len = dst.len()?;
                    let whole = matches!(kind, Allgather | Alltoall | Gather)
                        || kind == ReduceScatter && self.in_place;
                    if whole { dst.block_len()? } else { dst_len }
                }
            });
        }
        if let Some(src) = &self.src {
            src_part = Some(match self.kind {
                Alltoallv | Scatterv => {
                    src.blocks(&mut shape.src_blocks)?;
                    shape.src_blocks[me].len
                }
                kind => {
                    src_len = src.len()?;
                    if matches!(kind, Alltoall | ReduceScatter | Scatter) {
                        src.block_len()?
                    } else {
                        src_len
                    }
                }
            });
        }
        if let (Some(src), Some(dst)) = (src_part, dst_part) {
            let kind = self.kind.name();
            ensure!(
                src == dst,
                InvalidParam,
                "the counts of this {kind} give {src} bytes by src, but {dst} by dst"
            );
        }
        shape.bytes = total.or(dst_part).or(src_part).unwrap_or(0);
        if self.kind == Alltoallv {
            shape.bytes = 0;
            if self.in_place {
                shape.src_blocks.extend_from_slice(&shape.dst_blocks);
            }
        }
        Ok((src_len, dst_len))
    }

    #[inline(always)]
    fn packing(&self, side: &Option<Side<'_>>) -> Result<Option<generic::Packing>> {
        match side {
            Some(side @ Side { datatype: Type::Generic(generic), .. })
                if side.datatype.size().is_none() =>
            {
                Ok(Some(generic::Packing::new(
                    generic.clone(),
                    side.base,
                    side.span()?,
                    side.element,
                )?))
            }
            _ => Ok(None),
        }
    }
}

#[inline(always)]
fn options(args: &ucc_coll_args_t, flags: u64, kind: Kind, team: Place) -> Result<Options> {
    let mut options =
        Options { persistent: UCC_COLL_ARGS_FLAG_PERSISTENT.is_in(flags), ..Options::default() };
    if UCC_COLL_ARGS_FLAG_TIMEOUT.is_in(flags) {
        let seconds = args.timeout;
        ensure!(seconds >= 0.0, InvalidParam, "the timeout {seconds} is no number of seconds");
        options.timeout = Duration::try_from_secs_f64(seconds).ok();
    }
    if UCC_COLL_ARGS_FIELD_CB.is_in(args.mask) {
        let function = args.cb.cb.ok_or_else(|| error!(InvalidParam, "cb.cb is NULL"))?;
        // SAFETY: a status is an `int` to C, and the runtime passes only real ones.
        let function = unsafe {
            std::mem::transmute::<unsafe extern "C" fn(_, ucc_status_t), unsafe extern "C" fn(_, i32)>(
                function,
            )
        };
        options.callback = Some(Callback { function, data: args.cb.data });
    }
    if UCC_COLL_ARGS_FIELD_ACTIVE_SET.is_in(args.mask) {
        ensure!(kind == Kind::Bcast, NotSupported, "only a bcast takes an active set");
        let set = args.active_set;
        options.active_set = Some(ActiveSet::new(set.start, set.stride, set.size, team.size)?);
    }
    Ok(options)
}

/// The operation, root and buffers, as they follow a collective's name in a trace.
impl fmt::Display for Decoder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(op) =
            self.kind.reduces().then(|| Op::from_id(self.args.op.int() as u32)).flatten()
        {
            write!(f, " {}", op.name())?;
        }
        if self.in_place {
            f.write_str(" inplace")?;
        }
        if self.kind.has_root() {
            write!(f, " root {}", self.args.root)?;
        }
        let mut sides = self.src.iter().chain(&self.dst).zip([":", ","]);
        sides.try_for_each(|(side, mark)| write!(f, "{mark} {side}"))
    }
}
