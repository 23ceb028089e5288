//! Long messages between devices of different nodes, over a link that carries device memory.
//!
//! A link cannot be made to let go of a transfer whose other end has stopped. So it is never given a
//! client's buffer: messages go from berth to berth, device memory that the link owns. The link
//! reports their ends as packets, so these steps wait, fail and are purged like any other.

use super::Engine;
use super::device::{Device, Lease, Memory};
use super::device_memory::{DeviceStep, Spot, Transit};
use super::device_messages::VECTOR;
use super::device_steps::Then;
use super::link::{Link, Peer};
use super::matching::{Awaited, Key};
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::send::Outgoing;
use super::wire::{Header, Purpose};
use crate::error::{Result, error};
use alloc::rc::Rc;

/// A message in a berth.
#[derive(Clone, Copy)]
pub(crate) struct Cargo {
    /// Its sender's number for it, which is the ticket of its offer.
    pub serial: u32,
    pub at: usize,
}

/// A link's way with device memory. Cargo lies in a berth that is leased, and is `report.rest` long.
///
/// When a transfer has ended, its `report` is peeked at as if the peer had sent it; if it has failed,
/// with the purpose `Lost`. Nothing comes if the peer has left.
pub(crate) trait Direct {
    /// A berth, which is not leased again before its transfer has ended. `None` calls for staging.
    fn berth(&mut self, device: &Rc<dyn Device>, bytes: usize) -> Option<Lease>;

    /// The peer expects the cargo, and the device has finished writing it.
    fn ship(&mut self, to: Peer, cargo: Cargo, report: Header);

    fn expect(&mut self, from: Peer, cargo: Cargo, report: Header);

    fn next_serial(&mut self) -> u32;
}

impl<L: Link> Protocol<L> {
    /// Offers a message while the device copies it to a berth, if the link has one.
    pub fn offer_direct(&mut self, step: DeviceStep<'_>) -> Result<Option<Outcome>> {
        let ((to, header), span) = (step.message(), step.span());
        let Some(link) = self.link.direct(to) else { return Ok(None) };
        let Some(berth) = link.berth(&step.residence.device, span.len) else { return Ok(None) };
        let cargo = Cargo { serial: link.next_serial(), at: step.hold(berth) };
        // SAFETY: the step ends only after a fence, and its round holds the berth.
        unsafe { step.device.copy(cargo.at, step.locate(span)?.at, span.len) }?;
        *step.transit() = Transit::Berthed(cargo);
        Ok(Some(self.offer(step.at, to, header, Some(&cargo.serial.to_ne_bytes()))))
    }

    /// Takes up an offer of cargo, if it is one and this end has a berth too.
    pub fn accept_direct(
        &mut self,
        step: DeviceStep<'_>,
        awaited: Awaited,
        ticket: &[u8],
    ) -> Option<Outcome> {
        let ((from, header), span) = (step.message(), step.span());
        let (serial, link) = (u32::from_ne_bytes(ticket.try_into().ok()?), self.link.direct(from)?);
        let skew = step.kernel().and(step.locate(span).ok()).map_or(0, |into| into.at % VECTOR);
        let berth = link.berth(&step.residence.device, skew + span.len)?;
        let cargo = Cargo { serial, at: step.hold(berth) + skew };
        link.expect(from, cargo, header.to(Purpose::Landed));
        *step.transit() = Transit::Berthed(cargo);
        self.send(from, Outgoing::signal(header.to(Purpose::Ship), Some(step.at), false));
        self.expect(awaited);
        Some(Outcome::Waiting)
    }

    /// Sends cargo that has reached its berth. The step ends as if the peer had pulled it.
    pub fn ship(&mut self, step: DeviceStep<'_>, cargo: Cargo) -> Outcome {
        let (to, header) = step.message();
        let link = self.link.direct(to).expect("the link gave the berth");
        link.ship(to, cargo, header.to(Purpose::Pulled));
        self.expect(Awaited::new(Key::answer(to, &header), step.at, &header));
        Outcome::Waiting
    }
}

impl<L: Link> Engine<L> {
    /// Acts on a `Ship`, `Landed` or `Lost`.
    #[cold]
    pub(super) fn take_cargo_signal(&mut self, from: Peer, header: &Header) {
        let key = match header.purpose() {
            Some(Purpose::Ship) => Key::answer(from, header),
            Some(Purpose::Landed) => Key::message(from, header),
            _ => {
                let why = error!(Io, "device memory could not be moved to or from peer {from}");
                return self.lose(header.call, why);
            }
        };
        let Some(Awaited { step: at, .. }) = self.protocol.stop_expecting(&key) else { return };
        let window = self.slots[at.op.index()].window(at.lane);
        let step = window.needs_device(at).then(|| DeviceStep::new(&window, at));
        let outcome = match step.map(|step| (step, *step.transit())) {
            Some((step, Transit::Berthed(cargo))) if header.is(Purpose::Ship) => {
                Ok(self.protocol.after_fence(step, Then::Ship(cargo)))
            }
            Some((step, Transit::Berthed(Cargo { at, .. }))) => {
                self.protocol.perform(step, Spot { at, memory: Some(Memory::Device) }, None)
            }
            _ => Err(error!(Io, "peer {from} spoke of device memory that was not offered")),
        };
        self.go_on(at, outcome);
    }
}
