//! What a packet says about itself. Every transport carries the same 36-byte header.

use crate::algos::Kind;
use crate::reduce::{Datatype, Op};
use crate::topo::Rank;
use core::fmt;

/// Ranks compare this at set-up. It changes with the header, the segment layout, any schedule, what
/// set-up exchanges, and what the digest of the settings covers.
pub(crate) const WIRE_VERSION: u32 = 4;

/// Names one run of one collective, alike on all its ranks.
///
/// It is a hash of the team key, the init order or tag, and the occurrence.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CallId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The next fragment of a message.
    Data,
    /// A message is ready, and waits to be asked for. The payload may be a ticket to pull it with.
    Offer,
    /// Answers an offer: send the data.
    Ready,
    /// Answers an offer: the data was pulled.
    Pulled,
    /// Answers an offer: send the data straight from device memory.
    Ship,
    /// The link's own word that such data has come.
    Landed,
    /// The link's own word that it could not move such data.
    Lost,
    /// The sender has given up this call, or all calls of a team. `rest` is its
    /// status, and `window` is one more than the peer whose death is to blame, or else zero.
    Abort,
    /// The sender holds too many early messages from the receiver, who should only offer.
    Pause,
    /// Takes back a pause.
    Resume,
}

/// What all ranks of a call must agree on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(crate) struct Signature {
    pub bytes: u64,
    /// Root, kind, datatype and operation.
    what: u64,
}

impl Signature {
    const ABSENT: u64 = 0xff;

    pub fn new(kind: Kind, root: Rank, bytes: usize, reduction: Option<(Datatype, Op)>) -> Self {
        let (datatype, op) =
            reduction.map_or((Self::ABSENT, Self::ABSENT), |(t, op)| (t as u64, op as u64));
        let what = u64::from(root.0) << 32 | op << 16 | datatype << 8 | kind as u64;
        Self { bytes: bytes as u64, what }
    }

    /// Whether the two cannot be of one call, whichever pairs of ranks they passed between.
    pub fn contradicts(self, other: Self) -> bool {
        let pairwise = Kind::ALL.get(self.what as usize & 0xff).is_some_and(|k| k.is_pairwise());
        self.what != other.what || (self.bytes != other.bytes && !pairwise)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { bytes, what } = *self;
        let [kind, datatype, op, ..] = what.to_le_bytes();
        let Some(kind) = Kind::ALL.get(usize::from(kind)) else {
            return write!(f, "unknown collective {kind}");
        };
        write!(f, "{}({bytes} bytes", kind.name())?;
        if let (Some(datatype), Some(op)) =
            (Datatype::from_id(datatype.into()), Op::from_id(op.into()))
        {
            write!(f, ", {}, {}", datatype.name(), op.name())?;
        }
        if kind.has_root() {
            write!(f, ", root {}", what >> 32)?;
        }
        f.write_str(")")
    }
}

/// Plain integers with no padding, so any bytes are a header.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, packed(4))]
pub(crate) struct Header {
    pub call: CallId,
    pub signature: Signature,
    pub window: u32,
    /// The message's ordinal above a byte for the purpose.
    label: u32,
    /// The bytes of the message from this packet on.
    pub rest: u32,
}

static_assertions::assert_eq_size!(Header, [u8; Header::LEN]);

impl Header {
    pub const LEN: usize = 36;

    /// The first packet of a message.
    pub fn data(call: CallId, signature: Signature, window: u32, ordinal: u32, len: u32) -> Self {
        Self { call, signature, window, label: ordinal << 8 | Purpose::Data as u32, rest: len }
    }

    /// The same message, with another purpose.
    pub fn to(self, purpose: Purpose) -> Self {
        Self { label: self.label & !0xff | purpose as u32, ..self }
    }

    pub fn ordinal(&self) -> u32 {
        self.label >> 8
    }

    pub fn is(&self, purpose: Purpose) -> bool {
        self.label as u8 == purpose as u8
    }

    pub fn purpose(&self) -> Option<Purpose> {
        use Purpose::*;
        [Data, Offer, Ready, Pulled, Ship, Landed, Lost, Abort, Pause, Resume]
            .into_iter()
            .find(|&one| self.is(one))
    }

    /// Whether the receiver may not be waiting for this packet, and yet should see it.
    pub fn is_notice(&self) -> bool {
        self.label as u8 >= Purpose::Abort as u8
    }

    pub fn to_bytes(self) -> [u8; Self::LEN] {
        // SAFETY: the sizes are equal and a header has no padding.
        unsafe { core::mem::transmute(self) }
    }

    pub fn from_bytes(bytes: [u8; Self::LEN]) -> Self {
        // SAFETY: the sizes are equal and every field is a plain integer.
        unsafe { core::mem::transmute(bytes) }
    }
}
