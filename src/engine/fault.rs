//! Why a peer cannot do its part: what a transport finds out, and what ranks tell each other.

use super::roster::Roster;
use super::transport::Peer;
use crate::error::{Error, error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// Its process or context has ended. Only this is for good.
    Died,
    /// Its ports are closed, but no probe has ever shown that no firewall is in the way.
    Vanished,
    /// Its host has long answered nothing.
    CutOff,
    /// Something turns new connections to it away.
    Rejects,
    /// The connection to it broke.
    Reset,
    /// It cannot open a socket.
    LacksDescriptors,
    /// It has destroyed the team.
    Left,
}

impl Cause {
    const ALL: [Self; 7] = {
        use Cause::*;
        [Died, Vanished, CutOff, Rejects, Reset, LacksDescriptors, Left]
    };

    /// Zero stands for none.
    pub fn encode(cause: Option<Self>) -> u32 {
        cause.map_or(0, |cause| cause as u32 + 1)
    }

    pub fn decode(code: u32) -> Option<Self> {
        Self::ALL.get(code.checked_sub(1)? as usize).copied()
    }
}

/// A transport's word on why it does not reach a peer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Theirs(Cause),
    /// The cause lies with this rank.
    Ours(Cause),
}

impl Verdict {
    pub const DEAD: Self = Self::Theirs(Cause::Died);

    pub(super) fn between(self, me: Peer, peer: Peer) -> Fault {
        match self {
            Self::Theirs(cause) => Fault { cause, culprit: peer, witness: me },
            Self::Ours(cause) => Fault { cause, culprit: me, witness: peer },
        }
    }
}

/// A cause between two ranks, which every rank that it affects describes alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fault {
    pub cause: Cause,
    pub culprit: Peer,
    pub witness: Peer,
}

impl Fault {
    pub fn death_of(peer: Peer) -> Self {
        Self { cause: Cause::Died, culprit: peer, witness: peer }
    }

    pub fn dead(self) -> Option<Peer> {
        (self.cause == Cause::Died).then_some(self.culprit)
    }

    pub fn to_error(self, roster: &Roster) -> Error {
        let [culprit, witness] = [self.culprit, self.witness].map(|peer| roster.name(peer));
        match self.cause {
            Cause::Died => error!(Io, "{culprit} has died, or left before doing its part"),
            Cause::Vanished => {
                error!(Io, "{culprit} has died, or a firewall has hidden it from the start")
            }
            Cause::CutOff => error!(
                Io,
                "the host of {culprit} is cut off from {witness}, for longer than UCC_HOST_TIMEOUT"
            ),
            Cause::Rejects => {
                error!(Io, "connections to {culprit} from {witness} are rejected, as by a firewall")
            }
            Cause::Reset => error!(Io, "the connection from {witness} to {culprit} was reset"),
            Cause::LacksDescriptors => error!(
                NoResource,
                "{culprit} has no file descriptors left to connect with {witness}; see ulimit -n"
            ),
            Cause::Left => error!(Io, "{culprit} has destroyed the team without doing its part"),
        }
    }
}
