//! Lets something else serve an operation, if its ranks agree to that when it starts.
//!
//! A detour is a future that progress polls. Its ranks confer by adding up words, in messages that
//! bear the call's name and signature. The operation counts as running all the while, so timeouts,
//! dead peers and disagreements end it like any other.

use super::Engine;
use super::call::{Call, Reduction};
use super::device_memory::Residence;
use super::link::Link;
use super::operation::{CHECKS, OpId, Operation};
use super::rounds::Outcome;
use crate::algos::{Kind, Shape};
use crate::error::{Error, Result, ensure};
use crate::reduce::{Datatype, Op};
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::future::{Future, poll_fn};
use core::mem::{replace, swap};
use core::pin::Pin;
use core::task::{Context, Poll, Waker};

/// The words of one exchange, which must fit in one window.
const WORDS: usize = 512;

/// How a detour ends. All ranks come to the same answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    /// No buffer was touched, and the operation's schedule runs.
    Schedule,
    Served,
}

/// One run of a detour. It touches no buffer once it has ended, even by an error.
pub(crate) type Trip = Pin<Box<dyn Future<Output = Result<Way>>>>;

pub(crate) trait Detour {
    fn begin(self: Rc<Self>, council: Rc<Council>) -> Trip;
}

/// Where the ranks of a trip confer. Its calls fail once the operation has.
#[derive(Default)]
pub(crate) struct Council {
    words: RefCell<Vec<u64>>,
    /// Whether the words have yet to be added up.
    open: Cell<bool>,
    failure: RefCell<Option<Error>>,
}

impl Council {
    /// Replaces each word by its wrapping sum over all ranks.
    pub async fn sum(&self, words: &mut [u64]) -> Result<()> {
        for part in words.chunks_mut(WORDS) {
            self.check()?;
            self.words.replace(part.to_vec());
            self.open.set(true);
            while self.open.get() {
                self.pause().await?;
            }
            part.copy_from_slice(&self.words.borrow());
        }
        Ok(())
    }

    /// Waits for the next progress call.
    pub async fn pause(&self) -> Result<()> {
        let mut paused = false;
        poll_fn(|_| if replace(&mut paused, true) { Poll::Ready(()) } else { Poll::Pending }).await;
        self.check()
    }

    fn check(&self) -> Result<()> {
        self.failure.borrow().clone().map_or(Ok(()), Err)
    }
}

/// What an operation with a detour keeps.
pub(super) struct Junction {
    detour: Rc<dyn Detour>,
    trip: Option<(Trip, Rc<Council>)>,
    /// The exchanges of this run so far. No rank can be two ahead, so two windows tell them apart.
    exchanges: usize,
    /// The operation's own operands, while an exchange has their place.
    parked: Option<Operands>,
}

struct Operands {
    dst: *mut u8,
    reduction: Reduction,
    residence: Option<Box<Residence>>,
    streams: bool,
}

impl Operation {
    fn junction(&mut self) -> &mut Junction {
        self.junction.as_mut().expect("the operation has a detour")
    }

    fn swap_operands(&mut self, other: &mut Operands) {
        swap(&mut self.dst, &mut other.dst);
        swap(&mut self.reduction, &mut other.reduction);
        swap(&mut self.residence, &mut other.residence);
        swap(&mut self.streams, &mut other.streams);
    }

    pub fn end_exchange(&mut self) {
        if let Some(mut own) = self.junction().parked.take() {
            self.swap_operands(&mut own);
        }
        self.junction().trip.iter().for_each(|(_, council)| council.open.set(false));
    }

    fn poll_trip(&mut self) -> Option<Result<Way>> {
        let trip = &mut self.junction().trip;
        let polled = trip.as_mut()?.0.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(way) = polled else { return None };
        *trip = None;
        Some(way)
    }

    /// Tells a trip that its operation has failed. If that has yet to end, it reports the error.
    pub fn call_off_trip(&mut self, error: &Error) -> bool {
        let Some((_, council)) = self.junction.as_ref().and_then(|it| it.trip.as_ref()) else {
            return false;
        };
        council.failure.replace(Some(error.clone()));
        self.end_exchange();
        self.poll_trip().is_none()
    }
}

impl<L: Link> Engine<L> {
    /// Gives a prepared operation a detour. All its ranks do so, or none.
    pub fn divert(&mut self, id: OpId, detour: Rc<dyn Detour>) {
        let team = self.slots[id.index()].op().team.clone();
        // A start with a check looks for a detour. The first exchange replaces it.
        let check = self.barrier(&team);
        let op = self.slots[id.index()].op_mut();
        (op.check, op.may_sprint) = (Some(check), false);
        op.junction = Some(Box::new(Junction { detour, trip: None, exchanges: 0, parked: None }));
    }

    pub(super) fn begin_trip(&mut self, id: OpId) {
        let (junction, council) = (self.slots[id.index()].op_mut().junction(), Rc::default());
        junction.trip = Some((junction.detour.clone().begin(Rc::clone(&council)), council));
        junction.exchanges = 0;
        self.trips.retain(|&other| other != id);
        self.trips.push(id);
    }

    /// Says whether any trip has ended.
    #[cold]
    pub(super) fn poll_trips(&mut self) -> bool {
        let mut trips = core::mem::take(&mut self.trips);
        let before = trips.len();
        trips.retain(|&id| {
            self.advance_trip(id).unwrap_or_else(|error| {
                self.fail(id, error);
                true
            })
        });
        self.trips = trips;
        self.trips.len() < before
    }

    /// Says whether the trip goes on.
    fn advance_trip(&mut self, id: OpId) -> Result<bool> {
        loop {
            // A trip that was called off may have ended, and its slot been freed, since the last poll.
            let Some(op) = &mut self.slots[id.index()].op else { return Ok(false) };
            let Some(Junction { trip: Some((_, council)), parked, .. }) = op.junction.as_deref()
            else {
                return Ok(false);
            };
            if parked.is_some() {
                return Ok(true);
            }
            let council = council.clone();
            match (op.poll_trip(), council.check()) {
                (None, Ok(())) if council.open.get() => self.start_exchange(id, &council)?,
                (None, _) => return Ok(true),
                (Some(_), Err(error)) => self.finished.push_back((op.owner, Err(error))),
                (Some(way), Ok(())) if way.clone()? == Way::Schedule => self.open_lanes(id)?,
                (Some(_), Ok(())) => self.close_lane(id),
            }
        }
    }

    fn start_exchange(&mut self, id: OpId, council: &Council) -> Result<()> {
        let (dst, bytes) = {
            let words = &mut **council.words.borrow_mut();
            (words.as_mut_ptr().cast(), size_of_val(words))
        };
        let shape =
            Shape { kind: Kind::Allreduce, in_place: true, element: 8, bytes, ..Shape::default() };
        let mut call = Call { shape, ..Call::default() };
        call.reduce_with(self.protocol.cpu, Datatype::Uint64, Op::Sum)?;

        let slot = &mut self.slots[id.index()];
        let team = &slot.op().team;
        let plan = self.planner.plan(team.key, &team.map, team.me, &call.shape);
        ensure!(plan.windows() == 1, NoResource, "a vote of {bytes} bytes does not fit a window");
        slot.lanes[0].scratch.fit(plan.first().scratch_len())?;

        let op = slot.op_mut();
        let mut own = Operands { dst, reduction: call.reduction, residence: None, streams: false };
        op.swap_operands(&mut own);
        op.check = Some(plan);
        let junction = op.junction();
        junction.parked = Some(own);
        junction.exchanges += 1;
        let window = CHECKS + (junction.exchanges % 2) as u32;
        (slot.lanes[0].window, slot.lanes[0].next_round) = (window, 0);
        self.run_rounds(id, 0, Outcome::Ended)
    }
}
