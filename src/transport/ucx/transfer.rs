//! One posted send or receive of a long message. [`super::transfers`] has the protocol.

use super::endpoint::Request;
use super::outbox::Outbox;
use super::pair::{Held, Pair};
use super::sys::*;
use super::wire::{self, Control, Rts};
use crate::config::log::log;
use crate::engine::{Buffer, Peer, TransferId};
use crate::error::{Result, error};
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};
use std::time::{Duration, Instant};
use zerocopy::IntoBytes;

/// How long a peer has to end a cancelled transfer, or to explain a failed one by its own reset.
pub(super) const GRACE: Duration = Duration::from_millis(300);
/// A transfer fails when UCX has failed it this often with no such explanation.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub peer: Peer,
    pub is_send: bool,
    pub number: u64,
}

struct Attempt {
    request: Request,
    incarnation: u64,
    /// When to reset the endpoint, if the attempt is stuck or has failed.
    deadline: Option<Instant>,
}

pub(super) struct Transfer {
    pub id: TransferId,
    pub buffer: Buffer,
    /// It completes with this as soon as UCX has let go of the buffer.
    pub outcome: Option<Result<()>>,
    key: Key,
    /// A send's. UCX reads it until the request has ended.
    rts: Option<Box<Rts>>,
    attempt: Option<Attempt>,
    failures: u32,
}

impl Transfer {
    /// # Safety
    ///
    /// The buffer stays valid until [`Self::advance`] gives an outcome, or the worker is gone. For
    /// a receive it is as long as the message.
    pub unsafe fn new(id: TransferId, key: Key, rts: Option<Rts>, buffer: Buffer) -> Self {
        Self { id, buffer, outcome: None, key, rts: rts.map(Box::new), attempt: None, failures: 0 }
    }

    /// Starts an attempt, unless a send's endpoint is connecting, or a receive lacks its RTS.
    pub fn try_start(&mut self, pair: &mut Pair, outbox: &mut Outbox) {
        // The peer would drop an RTS from a route that it does not know yet.
        if self.key.is_send && !outbox.connect(self.key.peer).is_agreed {
            return;
        }
        let Buffer { address, len, device } = &self.buffer;
        let current = device.as_ref().map(|device| device.make_current());
        if let Some(None) = current {
            self.outcome = Some(Err(error!(NoResource, "the buffer's CUDA context has gone")));
            return;
        }
        let bytes = slice_from_raw_parts_mut(with_exposed_provenance_mut(*address), *len);
        let mut params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_MEMORY_TYPE,
            memory_type: if device.is_some() { UCS_MEMORY_TYPE_CUDA } else { UCS_MEMORY_TYPE_HOST },
            ..Default::default()
        };
        let incarnation = pair.incarnation;
        // A receive needs the endpoint too, as only closing it can end the request.
        let request = match (&mut self.rts, pair.connect(outbox, self.key.peer)) {
            (Some(_), None) => return,
            (Some(rts), Some(endpoint)) => {
                rts.incarnation = incarnation;
                params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
                params.flags = UCP_AM_SEND_FLAG_RNDV;
                // SAFETY: the RTS and the buffer are kept until the request has ended.
                unsafe { endpoint.send(wire::TRANSFER, rts.as_bytes(), bytes, &params) }
            }
            (None, _) => match pair.take_held(self.key.number) {
                // SAFETY: the promise made to `new`.
                Some(Held::Rendezvous(message)) => unsafe { message.receive(bytes, &params) },
                Some(Held::Eager) => Request::failed(outbox.worker.ucp, UCS_ERR_UNSUPPORTED),
                None => return,
            },
        };
        self.attempt = Some(Attempt { request, incarnation, deadline: None });
    }

    /// Whether there is nothing to do until UCX has an event.
    pub fn is_waiting(&self) -> bool {
        let status = self.attempt.as_ref().map_or(UCS_INPROGRESS, |it| it.request.status());
        self.outcome.is_none()
            && (status == UCS_INPROGRESS || (status == UCS_OK && self.key.is_send))
    }

    /// Does what is due, and gives the outcome once UCX has let go of the buffer.
    pub fn advance(&mut self, pair: &mut Pair, outbox: &mut Outbox) -> Option<Result<()>> {
        if let Some(attempt) = &mut self.attempt {
            let is_current = attempt.incarnation == pair.incarnation;
            let needs_reset = match attempt.request.status() {
                UCS_INPROGRESS if is_current && self.outcome.is_some() => true,
                UCS_INPROGRESS => return None,
                _ if self.outcome.is_some() => return self.outcome.take(),
                // A send waits for its FIN.
                UCS_OK if is_current => return (!self.key.is_send).then_some(Ok(())),
                // A repair starts it again, or the engine cancels it and says why.
                _ if outbox.has_failed(self.key.peer) => return None,
                _ => is_current,
            };
            if needs_reset {
                let now = Instant::now();
                if now >= *attempt.deadline.get_or_insert(now + GRACE) {
                    let result = attempt.request.check("move a long message");
                    self.reset(result, pair, outbox);
                }
                return None;
            }
            self.attempt = None;
        }
        if self.outcome.is_none() {
            self.try_start(pair, outbox);
        }
        self.outcome.take()
    }

    #[cold]
    fn reset(&mut self, attempt: Result<()>, pair: &mut Pair, outbox: &mut Outbox) {
        let peer = self.key.peer;
        // It takes a new route, or calls must learn why there is none.
        if self.failures > 0 && pair.has_failed_to_connect() {
            self.failures = 0;
            return outbox.connect(peer).endpoint.fail(UCS_ERR_UNREACHABLE);
        }
        self.failures += u32::from(attempt.is_err());
        if let (Err(why), ATTEMPTS) = (attempt, self.failures) {
            self.outcome = Some(Err(error!(Io, "{why}")));
        }
        log!(Debug, "resetting the endpoint for long messages to {}", outbox.roster.name(peer));
        drop(pair.reset(outbox, peer));
        outbox.send_control(peer, Control::RESET, pair.incarnation);
    }
}
