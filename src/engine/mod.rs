//! Runs schedules over a transport. It never blocks, reads no clock and calls no client but a
//! custom reduction.
//!
//! | Module | Job |
//! |---|---|
//! | [`exec`] | Takes each task through the steps of its schedule |
//! | [`p2p`] | Moves their messages: matching, eager and rendezvous, flow control, aborts |
//! | [`transport`], [`device`] | What those need of a network and of a GPU |
//! | [`fault`] | Why a peer cannot do its part |
//! | [`roster`] | The names of peers in messages |
//! | [`recorder`] | Logs each post and end, for `ucc_info --job` |
//! | [`wire`] | The header of a packet |

mod aligned;
mod device;
mod exec;
mod fault;
mod p2p;
mod recorder;
mod roster;
#[cfg(test)]
pub(crate) mod tests;
mod transport;
mod wire;

pub(crate) use aligned::AlignedBuffer;
pub(crate) use device::{Device, DeviceEvent, Lease, Memory, Strided, rows};
pub(crate) use exec::{
    Call, Combine, DeviceBuffers, ENVELOPE, Executor, Members, Occurrences, Operands, Reduction,
    Relay, TaskId, Team,
};
pub(crate) use fault::{Cause, Verdict};
pub(crate) use recorder::{CallLog, Entry, Order, Position, Recorder};
pub(crate) use roster::{Process, Roster};
pub(crate) use transport::{
    Buffer, Completion, Cooperation, FRAGMENT_ALIGN, Generation, Packet, Peer, TransferId,
    Transport, Usage,
};
pub(crate) use wire::{
    CallId, CmaHandle, Epoch, Handle, Header, InvitationHandle, IpcHandle, MappedHandle,
    PacketKind, Signature, WIRE_VERSION,
};
