//! What one rank does in one segment of a collective: rounds of steps.
//!
//! A round begins when the one before it has ended. Its steps run at once, except that a chained
//! step waits for the step listed before it. Steps start in the order listed, so sends come first.
//! A send may not end until its receive has begun. The n-th send from one rank to another meets the
//! n-th receive that the other lists from it, and both have the same length.

use crate::topo::Rank;
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Buffer {
    Src,
    Dst,
    /// Private to the segment, and undefined until written.
    Scratch,
}

/// A run of bytes. The offset wraps, as that of a [`Block`](super::Block) does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub buffer: Buffer,
    pub offset: usize,
    pub len: usize,
}

impl Span {
    /// The message of a barrier.
    pub const EMPTY: Self = Self { buffer: Buffer::Scratch, offset: 0, len: 0 };

    /// `len` bytes of this span, from `start`.
    pub fn part(self, start: usize, len: usize) -> Self {
        debug_assert!(start + len <= self.len);
        Self { offset: self.offset.wrapping_add(start), len, ..self }
    }

    /// Part `index` of `parts`, when this span is cut at elements as evenly as can be.
    pub fn share(self, index: u32, parts: u32, element: usize) -> Self {
        let (index, elements) = (index as usize, self.len / element);
        let (each, longer) = (elements / parts as usize, elements % parts as usize);
        let start = index * each + index.min(longer);
        self.part(start * element, (each + usize::from(index < longer)) * element)
    }
}

/// The local operand of a reduction with a message, and its side of the operator.
///
/// Two ranks that compute the same value must agree on the sides to get the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Operand {
    Left(Span),
    Right(Span),
}

/// The spans of one action have one length, and are either the same bytes or disjoint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum Action {
    Send {
        to: Rank,
        data: Span,
    },
    Recv {
        from: Rank,
        into: Span,
    },
    RecvReduce {
        from: Rank,
        with: Operand,
        into: Span,
    },
    Copy {
        data: Span,
        into: Span,
    },
    Reduce {
        left: Span,
        right: Span,
        into: Span,
    },
    /// Turns a complete sum into an average, in place.
    Finish {
        data: Span,
    },
}

impl Action {
    /// The peer of a send or a receive, and the span that it sends or writes.
    pub fn message(self) -> Option<(Rank, Span)> {
        match self {
            Self::Send { to, data } => Some((to, data)),
            Self::Recv { from, into } | Self::RecvReduce { from, into, .. } => Some((from, into)),
            _ => None,
        }
    }

    pub fn is_send(self) -> bool {
        matches!(self, Self::Send { .. })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Step {
    pub action: Action,
    /// Which message this is among those with the same peer and direction.
    pub ordinal: u32,
    pub begins_round: bool,
    /// Waits for the step before it, which is how reductions into one span keep their order.
    pub chained: bool,
    pub sharing: Sharing,
}

/// A send's place among neighbouring sends of the same data, which a transport may stage once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sharing {
    None,
    First,
    Later,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Schedule {
    steps: Vec<Step>,
    scratch: usize,
    /// As in the [`Shape`](super::Shape).
    pub(super) reduces_apart: bool,
    pub(super) element: usize,
    /// How the next step relates to the last.
    next: Joint,
    /// Working space of [`Self::seal`]: (is a send, peer, step).
    messages: Vec<(bool, Rank, u32)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Joint {
    #[default]
    NewRound,
    Beside,
    After,
}

impl Schedule {
    /// Scratch spans start on cache lines.
    pub const SCRATCH_ALIGN: usize = 64;

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// The bytes of scratch memory that the steps use.
    pub fn scratch_len(&self) -> usize {
        self.scratch
    }

    /// The bytes of heap that the schedule holds.
    pub fn footprint(&self) -> usize {
        self.steps.capacity() * size_of::<Step>()
            + self.messages.capacity() * size_of::<(bool, Rank, u32)>()
    }

    /// Empties the schedule, and keeps its memory for the next one.
    pub fn clear(&mut self) {
        self.steps.clear();
        self.scratch = 0;
        self.next = Joint::NewRound;
    }

    /// Reserves `len` fresh bytes of scratch memory.
    pub fn scratch(&mut self, len: usize) -> Span {
        let offset = self.scratch.next_multiple_of(Self::SCRATCH_ALIGN);
        self.scratch = offset + len;
        Span { buffer: Buffer::Scratch, offset, len }
    }

    /// Begins a round. One that gets no steps leaves no trace.
    pub fn round(&mut self) -> &mut Self {
        self.next = Joint::NewRound;
        self
    }

    /// Chains the next step to the last, if that is in the same round.
    pub fn then(&mut self) -> &mut Self {
        if self.next == Joint::Beside {
            self.next = Joint::After;
        }
        self
    }

    pub fn push(&mut self, action: Action) -> &mut Self {
        if let (Action::RecvReduce { from, with, into }, true) = (action, self.reduces_apart) {
            let message = self.scratch(into.len);
            let (left, right) = match with {
                Operand::Left(own) => (own, message),
                Operand::Right(own) => (message, own),
            };
            self.push(Action::Recv { from, into: message });
            return self.then().push(Action::Reduce { left, right, into });
        }
        let joint = core::mem::replace(&mut self.next, Joint::Beside);
        let (begins_round, chained) = (joint == Joint::NewRound, joint == Joint::After);
        let mut sharing = Sharing::None;
        if let (Joint::Beside, Action::Send { data, .. }) = (joint, action)
            && let Some(last) = self.steps.last_mut().filter(|last| !last.chained)
            && matches!(last.action, Action::Send { data: same, .. } if same == data)
        {
            last.sharing =
                if last.sharing == Sharing::None { Sharing::First } else { last.sharing };
            sharing = Sharing::Later;
        }
        self.steps.push(Step { action, ordinal: 0, begins_round, chained, sharing });
        self
    }

    /// Adds the rounds of a schedule that uses no scratch memory.
    pub fn append(&mut self, other: &Self) {
        self.round().steps.extend(&other.steps);
    }

    /// Numbers the messages, once all steps are written.
    pub fn seal(&mut self) {
        self.messages.clear();
        for (Step { action, .. }, at) in self.steps.iter().zip(0..) {
            self.messages.extend(action.message().map(|(peer, _)| (action.is_send(), peer, at)));
        }
        self.messages.sort_unstable();
        for alike in self.messages.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            for (&(.., at), ordinal) in alike.iter().zip(0..) {
                self.steps[at as usize].ordinal = ordinal;
            }
        }
    }
}
