//! Turns `ucc_coll_args_t` into a checked call in bytes.
//!
//! Clients leave garbage in every field that their collective does not use, so each is read only
//! where it counts. That happens in two parts: what may call the client, and what needs the lock.

mod fingerprint;
mod lengths;
mod memory;
mod side;

pub(super) use fingerprint::RawCall;

use super::abi::*;
use super::generic::{Generic, predefined};
use super::one_sided;
use super::packed::{self, Access};
use crate::algos::{Block, Kind, Shape};
use crate::config::{Client, Settings};
use crate::cuda::Gpus;
use crate::engine::{Call, DeviceBuffers, Reduction};
use crate::error::{Result, ensure, error};
use crate::reduce::{Cpu, Op};
use crate::runtime::{ActiveSet, CacheKey, Callback, Membership, Options, Staging, overlap};
use crate::topo::Rank;
use side::{Arrays, Form, Side};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

/// The tag of an active set that names none; a client's has 16 bits.
const RESERVED_TAG: u64 = 1 << 16;

/// A call's [`device`](Call::device), and whether it [`may_stream`](Call::may_stream).
type OnDevice = (Option<Box<DeviceBuffers>>, bool);

#[derive(Clone, Copy)]
pub(super) struct Decoder<'a> {
    args: &'a ucc_coll_args_t,
    pub kind: Kind,
    /// These two are ranks of the active set, if there is one.
    me: Rank,
    root: Rank,
    tag: Option<u64>,
    in_place: bool,
    src: Side<'a>,
    dst: Side<'a>,
}

/// The forms of the source and the destination, and whether the call is really in place.
#[inline(always)]
fn forms(kind: Kind, is_root: bool, in_place: bool) -> (Form, Form, bool) {
    use {Form::*, Kind::*};
    let (src, dst) = match kind {
        Barrier | Fanin | Fanout => return (Absent, Absent, false),
        Bcast if is_root => return (Own, Absent, false),
        Reduce | Gather | Gatherv if !is_root => return (Own, Absent, false),
        Bcast => return (Absent, Own, false),
        Scatter | Scatterv if !is_root => return (Absent, Own, false),
        Scatter => return (Total, if in_place { Absent } else { Own }, in_place),
        Scatterv => return (Placed, if in_place { Absent } else { Own }, in_place),
        Allreduce | Reduce | Scan | Exscan => (Own, Own),
        Allgather | Gather => (Own, Total),
        Allgatherv | Gatherv => (Own, Placed),
        Alltoall => (Total, Total),
        Alltoallv => (Placed, Placed),
        ReduceScatter => (Total, if in_place { Total } else { Own }),
        ReduceScatterv => (Own, Packed),
    };
    (if in_place { Absent } else { src }, dst, in_place)
}

#[inline(always)]
pub(super) fn kind_of(args: &ucc_coll_args_t) -> Result<Kind> {
    let bit = args.coll_type.int() as u32;
    let kind = Kind::OF_UCC.get(bit.trailing_zeros() as usize).filter(|_| bit.is_power_of_two());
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
        options: &Options,
        settings: &Settings,
        team: &Membership,
    ) -> Result<Self> {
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
        let mut tag = UCC_COLL_ARGS_FIELD_TAG.is_in(args.mask).then(|| args.tag.into());
        if let Some(set) = &options.active_set {
            let within = |rank| {
                set.rank_of(rank)
                    .ok_or_else(|| error!(InvalidParam, "rank {rank} is not in the active set"))
            };
            (me, root) = (within(me)?, within(root)?);
            // With the root, because the two directions between a pair of ranks are independent.
            tag = Some(tag.unwrap_or(RESERVED_TAG) | u64::from(root.0) << 32);
        }

        let flags = flags_of(args);
        let (src, dst, in_place) =
            forms(kind, me == root, UCC_COLL_ARGS_FLAG_IN_PLACE.is_in(flags));
        let arrays = Arrays::new(team.size, flags, settings.client == Client::OpenMpi);
        let (name, raw) = if kind == Kind::Bcast { ("src", &args.src) } else { ("dst", &args.dst) };
        // SAFETY: `forms` says which member the API has the client set.
        let (mut src, mut dst) = unsafe {
            (Side::new("src", &args.src, src, arrays), Side::new(name, raw, dst, arrays))
        };
        src.examine(Access::Read)?;
        dst.examine(Access::Write)?;
        lengths::reconcile(kind, me, team.size, &mut src, &mut dst);
        Ok(Self { args, kind, me, root, tag, in_place, src, dst })
    }

    /// Whether a buffer is in device or managed memory.
    pub fn is_on_device(&self) -> bool {
        self.src.location().or(self.dst.location()).is_some()
    }

    /// Asks the driver, which may wait for a stream, and so must not be done under the context's lock.
    #[inline(always)]
    pub fn locate(&self, gpus: &Gpus) -> Result<OnDevice> {
        let Self { src, dst, .. } = *self;
        if !src.may_be_on_device() && !dst.may_be_on_device() {
            return Ok((None, false));
        }
        let buffers = memory::device_buffers(src, dst, gpus)?;
        let is_cuda = buffers.is_some() || src.names_device() || dst.names_device();
        Ok((buffers, is_cuda && self.is_in_order()))
    }

    /// Whether it has no tag that could match it out of order. PyTorch's default is zero.
    fn is_in_order(&self) -> bool {
        let is_in_set = UCC_COLL_ARGS_FIELD_ACTIVE_SET.is_in(self.args.mask);
        self.tag.is_none_or(|tag| is_in_set && tag as u16 == 0)
    }

    /// The length that TUNE strings speak of, which all ranks know. `None` if there are no buffers.
    pub fn message_size(&self, ranks: u32) -> Option<u64> {
        let side = Some(self.reduced_side()).filter(Side::is_present)?;
        Some(match (self.kind, side.form) {
            (kind, _) if kind.is_pairwise() => 0,
            (Kind::Gather | Kind::Scatter, Form::Own) => side.total().saturating_mul(ranks.into()),
            _ => side.total(),
        })
    }

    /// The side that says what a reduction is of.
    #[inline(always)]
    fn reduced_side(&self) -> Side<'a> {
        if self.dst.is_present() { self.dst } else { self.src }
    }

    /// Overwrites `call` and `key`, and gives the staging that its buffers need. A
    /// [one-sided](one_sided) alltoallv comes with its segments.
    #[inline(always)]
    pub fn fill(
        &self,
        call: &mut Call,
        key: &mut CacheKey,
        team: &Membership,
        cpu: Cpu,
        on_device: OnDevice,
        one_sided: Option<Vec<Range<usize>>>,
    ) -> Result<Option<Arc<dyn Staging>>> {
        let Self { kind, src, dst, .. } = *self;
        (call.src, call.dst, call.tag) = (src.base(), dst.base(), self.tag);
        call.reduction = Reduction::None;
        let shape = &mut call.shape;
        (shape.kind, shape.root, shape.in_place) = (kind, self.root, self.in_place);
        (shape.element, shape.finish) = (1, false);
        let (src_len, dst_len) = self.measure(shape)?;
        if kind.reduces() {
            self.reduction(call, cpu)?;
        }
        if team.foreign_gpus {
            [src, dst].into_iter().try_for_each(memory::refuse_unreadable)?;
        }
        (call.device, call.may_stream) = on_device;
        let is_plain = call.device.is_none() && !src.has_holes && !dst.has_holes;
        if let Some(segments) = one_sided {
            ensure!(is_plain, NotSupported, "@onesided needs host memory and contiguous types");
            return one_sided::stage(call, dst.displaced(), segments).map(Some);
        }
        if kind == Kind::Allgather && src.is_present() && src_len < call.shape.bytes {
            ensure!(is_plain, InvalidParam, "src's {src_len} bytes do not fill its block of dst");
            return Ok(Some(lengths::stage_short_block(call, self.me, src_len)));
        }
        if src.has_holes || dst.has_holes {
            let Shape { src_blocks, dst_blocks, .. } = &call.shape;
            let (src, dst) = (src.packing(src_blocks)?, dst.packing(dst_blocks)?);
            return Ok(Some(packed::stage(call, src, dst)));
        }
        key.extents = overlap::extents(call, src_len, dst_len);
        if !key.extents.fit([src.base(), dst.base()]) {
            return overlap::resolve(call, self.me, src_len, dst_len);
        }
        // A cached request would take the next call's buffers unseen.
        if team.foreign_gpus && !(src.is_declared_host() && dst.is_declared_host()) {
            return Ok(None);
        }
        // SAFETY: `new` was promised the same.
        let raw_call = unsafe { RawCall::new(self.args, kind, team) };
        if let Some(fingerprint) = raw_call.fingerprint() {
            key.keep(fingerprint);
            raw_call.note_arrays(&mut key.arrays);
        }
        Ok(None)
    }

    #[inline(always)]
    fn reduction(&self, call: &mut Call, cpu: Cpu) -> Result<()> {
        let side = self.reduced_side();
        let (datatype, op) = (side.types().0, self.args.op.int());
        let alike = !self.src.is_present() || self.src.types().0 == datatype;
        ensure!(alike, NotSupported, "a reduction needs the same datatype in src and dst");
        call.shape.element = side.element;
        let Some(datatype) = predefined(datatype) else {
            call.reduction = Reduction::Custom(Generic::from_handle(datatype)?.reduction()?);
            return Ok(());
        };
        let op = Op::from_id(op as u32)
            .ok_or_else(|| error!(InvalidParam, "op {op} is no operation"))?;
        call.reduce_with(cpu, datatype, op)
    }

    /// Sets the shape's lengths, and gives those of the sides that are one run of bytes.
    #[inline(always)]
    fn measure(&self, shape: &mut Shape) -> Result<(usize, usize)> {
        let (Self { kind, src, dst, .. }, me) = (*self, self.me.index());
        shape.src_blocks.clear();
        shape.dst_blocks.clear();
        let (src_len, src_part) = src.measure(me, &mut shape.src_blocks)?;
        let (mut dst_len, mut dst_part) = dst.measure(me, &mut shape.dst_blocks)?;
        shape.bytes = if dst.is_present() { dst_part } else { src_part };
        match kind {
            Kind::Allgatherv => shape.bytes = dst_len,
            Kind::Alltoallv => {
                shape.bytes = 0;
                if self.in_place {
                    shape.src_blocks.extend_from_slice(&shape.dst_blocks);
                } else if src_part < dst_part {
                    (shape.dst_blocks[me].len, dst_part) = (src_part, src_part);
                }
            }
            // The counts come with the destination, but divide the source.
            Kind::ReduceScatterv => {
                shape.src_blocks.append(&mut shape.dst_blocks);
                shape.bytes = dst_len;
                (dst_len, dst_part) = (if self.in_place { dst_len } else { dst_part }, dst_len);
                dst.check(Block { offset: 0, len: dst_len })?;
            }
            _ => {}
        }
        let has_gap = kind == Kind::Allgather && src_part < dst_part;
        let agree = src_part == dst_part || has_gap || !src.is_present() || !dst.is_present();
        ensure!(
            agree,
            InvalidParam,
            "the counts of this {} give {src_part} bytes by src, but {dst_part} by dst",
            kind.name()
        );
        Ok((src_len, dst_len))
    }
}

#[inline(always)]
fn flags_of(args: &ucc_coll_args_t) -> u64 {
    if UCC_COLL_ARGS_FIELD_FLAGS.is_in(args.mask) { args.flags } else { 0 }
}

#[inline(always)]
pub(super) fn options(args: &ucc_coll_args_t, kind: Kind, team: &Membership) -> Result<Options> {
    let flags = flags_of(args);
    let mut options = Options {
        persistent: UCC_COLL_ARGS_FLAG_PERSISTENT.is_in(flags),
        urgent: UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY.is_in(flags),
        ..Options::default()
    };
    if UCC_COLL_ARGS_FLAG_TIMEOUT.is_in(flags) {
        let seconds = args.timeout;
        ensure!(seconds >= 0.0, InvalidParam, "the timeout {seconds} is no number of seconds");
        options.timeout = Duration::try_from_secs_f64(seconds).ok();
    }
    if UCC_COLL_ARGS_FIELD_CB.is_in(args.mask) {
        let function = args.cb.cb.ok_or_else(|| error!(InvalidParam, "cb.cb is NULL"))?;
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
        let mut sides = [self.src, self.dst].into_iter().filter(Side::is_present).zip([":", ","]);
        sides.try_for_each(|(side, mark)| write!(f, "{mark} {side}"))
    }
}
