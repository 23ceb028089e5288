//! What crosses the wire. Every transport carries the same 36-byte header before a payload.

use crate::algos::Kind;
use crate::reduce::{Datatype, Op};
use crate::topo::Rank;
use alloc::vec::Vec;
use core::fmt;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// Ranks compare this at set-up. It changes with the header, the layout of shared memory, any
/// schedule, what set-up exchanges, and what the digest of the settings covers.
pub(crate) const WIRE_VERSION: u32 = 9;

/// Names one run of one collective, alike on all its ranks.
///
/// It is a hash of the team key, the init order or tag, and the occurrence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct CallId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PacketKind {
    /// The next fragment of a message that is sent unasked, on credit.
    Eager,
    /// Request to send: a message waits with its sender. The payload is a [`Handle`].
    Rts,
    /// Clear to send: the receiver cannot use the handle, and asks for the data.
    Cts,
    /// The next fragment of a message that was asked for.
    Data,
    /// The receiver has read the message through its handle.
    Fin,
    /// The sender may send `rest` more bytes unasked.
    Credit,
    /// The sender has given up this call, or all calls of a team, and then `segment` is 1. `rest`
    /// is its status, and the payload says who is to blame.
    Abort,
    /// The sender has long waited in this call, and may have sent no other message. It is never kept.
    Probe,
    /// The sender has left the team whose calls these are, and did its part in `rest` on streams.
    Farewell,
    /// Stands for a fragment that was lost with a connection. For one that was sent on credit, the
    /// payload is its length, in four bytes.
    Lost,
    /// The receiver is reading a message, and its sender may do a part. The payload is an [`Invitation`].
    Invitation,
}

/// What all ranks of a call must agree on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub(crate) struct Signature {
    pub bytes: u64,
    /// From the lowest byte up: collective, datatype, operation, algorithm, and four of root or counts.
    call: u64,
}

impl Signature {
    const ABSENT: u8 = 0xff;
    /// The bits of the algorithm. All are set in a call that runs on a stream.
    const ON_STREAM: u64 = 0xff << 24;

    /// `algorithm` is its number among those of the collective.
    pub fn new(
        kind: Kind,
        algorithm: u8,
        root: Rank,
        bytes: usize,
        reduction: Option<(Datatype, Op)>,
    ) -> Self {
        let (datatype, op) =
            reduction.map_or((Self::ABSENT, Self::ABSENT), |(t, op)| (t as u8, op as u8));
        let what = u32::from_le_bytes([kind as u8, datatype, op, algorithm]);
        Self { bytes: bytes as u64, call: u64::from(root.0) << 32 | u64::from(what) }
    }

    /// Adds a hash of the count array that all ranks hold. No such call has a root.
    pub fn with_counts(self, digest: u64) -> Self {
        Self { call: self.call | digest >> 32 << 32, ..self }
    }

    /// Whether the two are of one call, but for the counts that their ranks gave in arrays.
    pub fn differs_only_in_counts(self, other: Self) -> bool {
        let how = |it: Self| it.call & 0xff_ffff | u64::from(it == it.on_stream()) << 32;
        match self.kind() {
            Some(Kind::Allgatherv | Kind::ReduceScatterv) => {
                how(self) == how(other) && self.call >> 32 != other.call >> 32
            }
            kind => kind.is_some_and(Kind::is_pairwise) && self.call == other.call,
        }
    }

    /// The same call, when a CUDA stream runs it.
    pub fn on_stream(self) -> Self {
        Self { call: self.call | Self::ON_STREAM, ..self }
    }

    pub fn root(self) -> Rank {
        Rank((self.call >> 32) as u32)
    }

    pub fn kind(self) -> Option<Kind> {
        Kind::ALL.get(self.call as usize & 0xff).copied()
    }

    /// Whether the two cannot be of one call, whichever pairs of ranks they passed between.
    pub fn contradicts(self, other: Self) -> bool {
        let has_blocks = matches!(self.kind(), Some(Kind::Allgatherv | Kind::ReduceScatterv));
        let by_pair =
            self.kind().is_some_and(Kind::is_pairwise) || (has_blocks && self == self.on_stream());
        self.call != other.call || (self.bytes != other.bytes && !by_pair)
    }
}

/// The alternate form also names the algorithm.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bytes, call } = *self;
        let [number, datatype, op, algorithm, ..] = call.to_le_bytes();
        let Some(kind) = self.kind() else { return write!(f, "unknown collective {number}") };
        write!(f, "{}({bytes} bytes", kind.name())?;
        if let (Some(datatype), Some(op)) =
            (Datatype::from_id(datatype.into()), Op::from_id(op.into()))
        {
            write!(f, ", {}, {}", datatype.name(), op.name())?;
        }
        if kind.has_root() {
            write!(f, ", root {}", self.root())?;
        }
        f.write_str(")")?;
        if *self == self.on_stream() {
            return f.write_str(" on CUDA memory by a triggered post");
        }
        match crate::algos::algorithms(kind).nth(algorithm.into()) {
            Some(algorithm) if f.alternate() => write!(f, " by {}", algorithm.name),
            _ => Ok(()),
        }
    }
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, FromBytes, IntoBytes, Immutable, KnownLayout,
)]
#[repr(C, packed(4))]
pub(crate) struct Header {
    pub call: CallId,
    pub signature: Signature,
    pub segment: u32,
    /// The message's ordinal among those of the pair in this segment, above a byte for the kind.
    label: u32,
    /// The bytes of the message from this packet on.
    pub rest: u32,
}

impl Header {
    pub const LEN: usize = size_of::<Self>();

    /// The first packet of an eager message.
    #[inline(always)]
    pub fn new(call: CallId, signature: Signature, segment: u32, ordinal: u32, len: u32) -> Self {
        Self { call, signature, segment, label: ordinal << 8 | PacketKind::Eager as u32, rest: len }
    }

    /// Another kind of packet about the same message.
    pub fn with(self, kind: PacketKind) -> Self {
        Self { label: self.label & !0xff | kind as u32, ..self }
    }

    pub fn ordinal(&self) -> u32 {
        self.label >> 8
    }

    pub fn is(&self, kind: PacketKind) -> bool {
        self.label as u8 == kind as u8
    }

    pub fn kind(&self) -> Option<PacketKind> {
        use PacketKind::*;
        [Eager, Rts, Cts, Data, Fin, Credit, Abort, Probe, Farewell, Lost, Invitation]
            .get(self.label as usize & 0xff)
            .copied()
    }

    /// Whether it tells that its sender has given up or left.
    pub fn is_notice(&self) -> bool {
        self.is(PacketKind::Abort) || self.is(PacketKind::Farewell)
    }

    /// Whether it tells that its sender has left a team, which few peers need to know.
    pub fn is_departure(&self) -> bool {
        self.is(PacketKind::Abort) && self.segment == 1
    }

    /// Whether the payload is a part of the message, which a transport may cut.
    pub fn has_data(&self) -> bool {
        self.is(PacketKind::Eager) || self.is(PacketKind::Data)
    }
}

/// A transport's words for a buffer that `process_vm_readv` can read.
pub(crate) type CmaHandle = [u8; 32];
/// A transport's words for a buffer in memory that a peer can map.
pub(crate) type MappedHandle = [u8; 24];
/// A device's words for a buffer that another process of the node can open.
pub(crate) type IpcHandle = [u8; 112];

/// A transport's words for a receiver's buffers, and for who gets to write to them.
pub(crate) type InvitationHandle = [u8; 64];

/// Which part of a message its sender is to deliver itself, and how. The flags are 0 or 1.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Invitation {
    pub handle: InvitationHandle,
    /// It goes from this byte to the end.
    pub start: u32,
    /// The places of a reduction's datatype and operation among all, or else [`Self::COPY`].
    pub arithmetic: [u8; 2],
    /// Whether the receiver's operand is the left one.
    pub own_is_left: u8,
    pub non_temporal: u8,
}

impl Invitation {
    pub const COPY: [u8; 2] = [u8::MAX; 2];
}

/// How often a rank has revoked its handles. A handle is valid until its epoch has ended.
pub(crate) type Epoch = u64;

/// How the receiver of a rendezvous gets at the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handle {
    /// It can only ask for it.
    None,
    /// The kernel copies it.
    Cma(Epoch, CmaHandle),
    /// It reads it in place.
    Mapped(Epoch, MappedHandle),
    /// The same, and its sender has nothing else to do.
    Cooperative(Epoch, MappedHandle),
    /// Its device reads it in place.
    Ipc(Epoch, IpcHandle),
    /// The network moves it. The number is the receiving transport's name for the transfer.
    Network(u64),
}

impl Handle {
    /// The payload of an RTS: the variant, its number and its bytes.
    pub fn encode(&self) -> Vec<u8> {
        let (variant, number, bytes): (u64, _, &[u8]) = match self {
            Self::None => return Vec::new(),
            Self::Cma(epoch, bytes) => (1, *epoch, bytes),
            Self::Mapped(epoch, bytes) => (2, *epoch, bytes),
            Self::Ipc(epoch, bytes) => (3, *epoch, bytes),
            Self::Network(transfer) => (4, *transfer, &[]),
            Self::Cooperative(epoch, bytes) => (5, *epoch, bytes),
        };
        [[variant, number].as_bytes(), bytes].concat()
    }

    /// Whatever is not a handle is none.
    pub fn decode(payload: &[u8]) -> Self {
        let handle = <[u64; 2]>::read_from_prefix(payload).ok().and_then(|(words, bytes)| {
            Some(match words {
                [1, epoch] => Self::Cma(epoch, bytes.try_into().ok()?),
                [2, epoch] => Self::Mapped(epoch, bytes.try_into().ok()?),
                [3, epoch] => Self::Ipc(epoch, bytes.try_into().ok()?),
                [4, transfer] => Self::Network(transfer),
                [5, epoch] => Self::Cooperative(epoch, bytes.try_into().ok()?),
                _ => return None,
            })
        });
        handle.unwrap_or(Self::None)
    }
}
