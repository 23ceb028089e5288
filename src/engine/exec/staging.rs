//! Where the spans of a task on a device lie, and the memory that its rounds hold meanwhile.

use super::segment::Segment;
use crate::algos::{Buffer, PIPELINE_DEPTH, Span};
use crate::engine::device::{Device, Lease, Memory};
use crate::engine::wire::CallId;
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{RefCell, RefMut};
use core::ops::Range;

/// An address, and what is there: `None` is memory that only the host can reach.
#[derive(Clone, Copy, Default)]
pub(super) struct Pointer {
    pub at: usize,
    pub memory: Option<Memory>,
}

impl Pointer {
    pub fn on_device(at: usize) -> Self {
        Self { at, memory: Some(Memory::Device) }
    }

    pub fn is_on_device(self) -> bool {
        self.memory == Some(Memory::Device)
    }

    pub fn as_host(self) -> *mut u8 {
        debug_assert!(!self.is_on_device());
        core::ptr::with_exposed_provenance_mut(self.at)
    }
}

/// What a slot holds.
#[derive(Default)]
struct Held {
    /// The run, the segment and the first step of the round that the next two belong to.
    round: Option<(CallId, u32, usize)>,
    leases: Vec<Lease>,
    /// By step: the bounce buffer in which the message of a receive arrives.
    arrivals: Vec<Option<Pointer>>,
    /// The last copy for sends that share their data.
    shared: Option<(Span, Pointer)>,
    scratch: Option<Lease>,
}

/// The device side of a task.
pub(crate) struct DeviceBuffers {
    slots: [RefCell<Held>; PIPELINE_DEPTH],
    /// The runs of a source that overlaps its destination. The steps read a packed copy instead.
    pub gathered: Vec<Range<usize>>,
    /// That copy, and the run of the task that made it.
    private: RefCell<Option<(Lease, Option<CallId>)>>,
    pub(super) device: Rc<dyn Device>,
    /// Whether each buffer is on the device.
    src: bool,
    dst: bool,
    /// The source is on another device, from which this one can only copy.
    pub straddles: bool,
}

impl DeviceBuffers {
    pub fn new(device: Rc<dyn Device>, src: bool, dst: bool) -> Box<Self> {
        let (slots, gathered, private) = Default::default();
        Box::new(Self { slots, gathered, private, device, src, dst, straddles: false })
    }

    pub fn device(&self) -> Rc<dyn Device> {
        self.device.clone()
    }

    /// Whether its device is more than a way to reach host memory.
    pub fn is_on_gpu(&self) -> bool {
        self.device.host_memory().is_none()
    }

    pub(super) fn sides(&self) -> [bool; 2] {
        [self.src, self.dst]
    }

    /// For a task whose plan changes.
    pub(super) fn release_scratch(&self) {
        self.slots.iter().for_each(|slot| slot.borrow_mut().scratch = None);
    }
}

/// The memory of one slot of a task that has [`DeviceBuffers`].
#[derive(Clone, Copy)]
pub(super) struct Staging<'a> {
    pub segment: &'a Segment<'a>,
    pub buffers: &'a DeviceBuffers,
    slot: u32,
}

impl<'a> Staging<'a> {
    pub fn new(segment: &'a Segment<'a>, slot: u32) -> Self {
        let buffers = segment.task.device.as_ref().expect("the task is on a device");
        Self { segment, buffers, slot }
    }

    pub fn device(self) -> &'a dyn Device {
        &*self.buffers.device
    }

    fn held(self) -> RefMut<'a, Held> {
        self.buffers.slots[self.slot as usize].borrow_mut()
    }

    pub fn arrival(self, index: u32) -> RefMut<'a, Option<Pointer>> {
        RefMut::map(self.held(), |held| &mut held.arrivals[index as usize])
    }

    /// Gives back what the slot's last round held, if step `index` is of a new one.
    pub fn enter_round(self, index: u32) {
        let Segment { task, number, steps, .. } = *self.segment;
        let first = steps[..=index as usize].iter().rposition(|step| step.begins_round);
        let (round, mut held) = ((task.call, number, first.unwrap_or(0)), self.held());
        if held.round.replace(round) != Some(round) {
            held.leases.clear();
            held.shared = None;
            held.arrivals.clear();
            held.arrivals.resize(steps.len(), None);
        }
    }

    /// The datatype and the operation, if the device can reduce them.
    pub fn kernel(self) -> Option<(Datatype, Op)> {
        let (datatype, op) = self.segment.task.reduction.arithmetic()?;
        (!self.buffers.straddles && self.device().computes(datatype, op)).then_some((datatype, op))
    }

    pub fn is_on_device(self, span: Span) -> bool {
        let (&DeviceBuffers { src, dst, .. }, task) = (self.buffers, self.segment.task);
        span.len > 0
            && match span.buffer {
                Buffer::Src => src,
                Buffer::Dst => dst,
                // Scratch lies where the reductions will run.
                Buffer::Scratch => {
                    (src || task.src.is_null())
                        && (dst || task.dst.is_null())
                        && (!task.plan.shape().kind.reduces() || self.kernel().is_some())
                }
            }
    }

    /// Whether others can read the span now, and not only our own work that is enqueued from now on.
    pub fn is_ready(self, span: Span) -> bool {
        span.buffer != Buffer::Src || self.buffers.gathered.is_empty()
    }

    pub fn locate(self, span: Span) -> Result<Pointer> {
        let usual = self.segment.address(span).expose_provenance();
        if !self.is_on_device(span) {
            return Ok(Pointer { at: usual, memory: self.device().host_memory() });
        }
        Ok(Pointer::on_device(match (span.buffer, self.private_source()?) {
            (Buffer::Scratch, _) => self.scratch()? + span.offset,
            (Buffer::Src, Some(private)) => private + span.offset,
            _ => usual,
        }))
    }

    fn scratch(self) -> Result<usize> {
        let bytes = self.segment.task.plan.first().scratch_len();
        Ok(match &mut self.held().scratch {
            Some(scratch) => scratch.at,
            none => none.insert(self.device().lease(Memory::Device, bytes)?).at,
        })
    }

    /// The copy of the source, if one is needed. It is enqueued ahead of all of a run's other work.
    fn private_source(self) -> Result<Option<usize>> {
        let (DeviceBuffers { gathered, private, .. }, call) =
            (self.buffers, self.segment.task.call);
        let mut private = private.borrow_mut();
        let (copy, made_by) = match &mut *private {
            _ if gathered.is_empty() => return Ok(None),
            Some(private) => private,
            none => {
                let bytes = gathered.iter().map(Range::len).sum();
                none.insert((self.device().lease(Memory::Device, bytes)?, None))
            }
        };
        if made_by.replace(call) != Some(call) {
            let mut to = copy.at;
            for run in gathered {
                // SAFETY: the source is valid while the task runs, and the copy fits all runs.
                unsafe { self.device().copy(to, run.start, run.len()) }?;
                to += run.len();
            }
        }
        Ok(Some(copy.at))
    }

    /// Keeps memory until the round has ended, or the task is released.
    pub fn hold(self, lease: Lease) -> usize {
        let at = lease.at;
        self.held().leases.push(lease);
        at
    }

    /// A bounce buffer for the round, which lies `skew` bytes past a cache line.
    pub fn bounce(self, memory: Memory, bytes: usize, skew: usize) -> Result<Pointer> {
        let lease = self.device().lease(memory, skew + bytes)?;
        Ok(Pointer { at: self.hold(lease) + skew, memory: Some(memory) })
    }

    /// As [`Self::copy_to`], but only once for the sends of a round that share a span.
    pub fn copy_shared(self, memory: Memory, span: Span) -> Result<Pointer> {
        let known = self.held().shared.filter(|it| it.0 == span && it.1.memory == Some(memory));
        let copy = || self.copy_to(memory, self.locate(span)?, span.len);
        let data = known.map_or_else(copy, |it| Ok(it.1))?;
        self.held().shared = Some((span, data));
        Ok(data)
    }

    /// Where the host can read `data` after the next event.
    pub fn download(self, data: Pointer, bytes: usize) -> Result<Pointer> {
        if data.is_on_device() { self.copy_to(Memory::Pinned, data, bytes) } else { Ok(data) }
    }

    /// Enqueues a copy of device memory to a bounce buffer.
    pub fn copy_to(self, memory: Memory, data: Pointer, bytes: usize) -> Result<Pointer> {
        let bounce = self.bounce(memory, bytes, 0)?;
        // SAFETY: `data` is a span of the step or held by its round, which ends only after an event.
        unsafe { self.device().copy(bounce.at, data.at, bytes) }?;
        Ok(bounce)
    }
}
