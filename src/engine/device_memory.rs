//! Where the spans of an operation on a device lie, and the memory that its rounds hold meanwhile.

use super::call::Reduction;
use super::device::{Device, Lease, Memory};
use super::device_direct::Cargo;
use super::operation::{LANES, StepRef};
use super::window::Window;
use super::wire::CallId;
use crate::algos::{Action, Buffer, Span};
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{RefCell, RefMut};
use core::ops::Range;

/// An address, and what is there: `None` is memory that only the host can reach.
#[derive(Clone, Copy, Default)]
pub(super) struct Spot {
    pub at: usize,
    pub memory: Option<Memory>,
}

impl Spot {
    pub fn is_on_device(self) -> bool {
        self.memory == Some(Memory::Device)
    }

    pub fn as_ptr(self) -> *mut u8 {
        debug_assert!(!self.is_on_device());
        core::ptr::with_exposed_provenance_mut(self.at)
    }
}

/// Where the message of a step is.
#[derive(Clone, Copy)]
pub(super) enum Transit {
    Nowhere,
    Staged(Spot),
    Berthed(Cargo),
}

/// What a lane holds.
#[derive(Default)]
struct Holdings {
    /// The run, the window and the first step of the round that the next two belong to.
    round: Option<(CallId, u32, usize)>,
    leases: Vec<Lease>,
    /// By the index of the step.
    transits: Vec<Transit>,
    scratch: Option<Lease>,
}

/// The device side of an operation.
pub(crate) struct Residence {
    lanes: [RefCell<Holdings>; LANES],
    /// The runs of a source that overlaps its destination. The steps read a packed copy instead.
    pub gathered: Vec<Range<usize>>,
    /// That copy, and the run of the operation that made it.
    private: RefCell<Option<(Lease, Option<CallId>)>>,
    pub(super) device: Rc<dyn Device>,
    /// Whether each buffer is on the device.
    src: bool,
    dst: bool,
    /// The source is on another device, from which this one can only copy.
    pub straddles: bool,
}

impl Residence {
    pub fn new(device: Rc<dyn Device>, src: bool, dst: bool) -> Box<Self> {
        let (lanes, gathered, private) = Default::default();
        Box::new(Self { lanes, gathered, private, device, src, dst, straddles: false })
    }
}

/// A step of an operation that has a [`Residence`].
#[derive(Clone, Copy)]
pub(super) struct DeviceStep<'a> {
    pub window: &'a Window<'a>,
    pub at: StepRef,
    pub residence: &'a Residence,
    pub device: &'a dyn Device,
}

impl<'a> DeviceStep<'a> {
    pub fn new(window: &'a Window<'a>, at: StepRef) -> Self {
        let residence = window.op.residence.as_ref().expect("the operation is on a device");
        Self { window, at, residence, device: &*residence.device }
    }

    pub fn action(self) -> Action {
        self.window.steps[self.at.index as usize].action
    }

    fn holdings(self) -> RefMut<'a, Holdings> {
        self.residence.lanes[self.at.lane as usize].borrow_mut()
    }

    pub fn transit(self) -> RefMut<'a, Transit> {
        RefMut::map(self.holdings(), |held| &mut held.transits[self.at.index as usize])
    }

    /// Gives back what the lane's last round held, if this step is of a new one.
    pub fn enter_round(self) {
        let Window { op, number, steps, .. } = *self.window;
        let first = steps[..=self.at.index as usize].iter().rposition(|step| step.begins_round);
        let (round, mut held) = ((op.call, number, first.unwrap_or(0)), self.holdings());
        if held.round.replace(round) != Some(round) {
            held.leases.clear();
            held.transits.clear();
            held.transits.resize(steps.len(), Transit::Nowhere);
        }
    }

    /// The datatype and the operation, if the device can reduce them.
    pub fn kernel(self) -> Option<(Datatype, Op)> {
        let Reduction::Builtin(_, datatype, op) = self.window.op.reduction else { return None };
        (!self.residence.straddles && self.device.computes(datatype, op)).then_some((datatype, op))
    }

    pub fn is_on_device(self, span: Span) -> bool {
        let (&Residence { src, dst, .. }, op) = (self.residence, self.window.op);
        span.len > 0
            && match span.buffer {
                Buffer::Src => src,
                Buffer::Dst => dst,
                // Scratch lies where the reductions will run.
                Buffer::Scratch => {
                    (src || op.src.is_null())
                        && (dst || op.dst.is_null())
                        && (!op.plan.shape().kind.reduces() || self.kernel().is_some())
                }
            }
    }

    /// Whether the span is ready now, and not only for work that is enqueued from now on.
    pub fn is_settled(self, span: Span) -> bool {
        span.buffer != Buffer::Src || self.residence.gathered.is_empty()
    }

    pub fn locate(self, span: Span) -> Result<Spot> {
        let usual = self.window.address(span).expose_provenance();
        if !self.is_on_device(span) {
            return Ok(Spot { at: usual, memory: None });
        }
        let at = match (span.buffer, self.private_source()?) {
            (Buffer::Scratch, _) => self.scratch()? + span.offset,
            (Buffer::Src, Some(private)) => private + span.offset,
            _ => usual,
        };
        Ok(Spot { at, memory: Some(Memory::Device) })
    }

    fn scratch(self) -> Result<usize> {
        let bytes = self.window.op.plan.first().scratch_len();
        Ok(match &mut self.holdings().scratch {
            Some(scratch) => scratch.at,
            none => none.insert(self.device.lease(Memory::Device, bytes)?).at,
        })
    }

    /// The copy of the source, if one is needed. It is enqueued ahead of all of a run's other work.
    fn private_source(self) -> Result<Option<usize>> {
        let (Residence { gathered, private, .. }, call) = (self.residence, self.window.op.call);
        let mut private = private.borrow_mut();
        let (copy, made_by) = match &mut *private {
            _ if gathered.is_empty() => return Ok(None),
            Some(private) => private,
            none => {
                let bytes = gathered.iter().map(Range::len).sum();
                none.insert((self.device.lease(Memory::Device, bytes)?, None))
            }
        };
        if made_by.replace(call) != Some(call) {
            let mut to = copy.at;
            for run in gathered {
                // SAFETY: the source is valid while the operation runs, and the copy fits all runs.
                unsafe { self.device.copy(to, run.start, run.len()) }?;
                to += run.len();
            }
        }
        Ok(Some(copy.at))
    }

    /// Keeps memory until the round has ended, or the operation is released.
    pub fn hold(self, lease: Lease) -> usize {
        let at = lease.at;
        self.holdings().leases.push(lease);
        at
    }

    /// Pinned memory for the round, which lies `skew` bytes past a cache line.
    pub fn pin(self, bytes: usize, skew: usize) -> Result<Spot> {
        let lease = self.device.lease(Memory::Pinned, skew + bytes)?;
        Ok(Spot { at: self.hold(lease) + skew, memory: Some(Memory::Pinned) })
    }

    /// Where the host can read `data` after the next fence.
    pub fn download(self, data: Spot, bytes: usize) -> Result<Spot> {
        if !data.is_on_device() {
            return Ok(data);
        }
        let pinned = self.pin(bytes, 0)?;
        // SAFETY: `data` is a span of the step or held by its round, which ends only after a fence.
        unsafe { self.device.copy(pinned.at, data.at, bytes) }?;
        Ok(pinned)
    }
}
