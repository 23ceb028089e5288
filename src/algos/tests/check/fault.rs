//! What the checker can find wrong, and where.

use crate::topo::Rank;
use core::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mistake {
    PlansDiffer,
    ScratchGrows,
    MalformedStep,
    Race,
    Unmatched,
    LengthsDiffer,
    Deadlock,
    ReadsUndefined,
    WritesOutside,
    CutsElement,
    MixesOffsets,
    SegmentsOverlap,
    OutputMissing,
    WrongSource,
    WrongContributions,
    WrongFinish,
    BitsDiffer,
    LeavesEarly,
}

impl Mistake {
    pub(super) fn on(self, rank: Rank) -> Fault {
        Fault { mistake: self, rank, segment: None, step: None }
    }

    pub(super) fn at(self, rank: Rank, step: usize) -> Fault {
        Fault { step: Some(step), ..self.on(rank) }
    }

    fn describe(self) -> &'static str {
        match self {
            Self::PlansDiffer => "its algorithm or its number of segments is not that of rank 0",
            Self::ScratchGrows => "it needs more scratch than in the first segment",
            Self::MalformedStep => "a step has a bad peer, or spans that do not fit together",
            Self::Race => "two steps that may run at once use the same bytes, and one writes",
            Self::Unmatched => "a message has no counterpart",
            Self::LengthsDiffer => "a send and its receive differ in length",
            Self::Deadlock => "a step waits for ever unless sends are buffered",
            Self::ReadsUndefined => "it reads bytes that are neither input nor written yet",
            Self::WritesOutside => "it writes bytes that are neither output nor scratch",
            Self::CutsElement => "a reduction begins or ends inside an element",
            Self::MixesOffsets => "it reduces elements from different places in the input",
            Self::SegmentsOverlap => "two segments use the same bytes, and one writes",
            Self::OutputMissing => "part of its output is never written",
            Self::WrongSource => "part of its output comes from the wrong rank or offset",
            Self::WrongContributions => "a result does not hold each rank's input exactly once",
            Self::WrongFinish => "an average is not finished exactly once, at the end",
            Self::BitsDiffer => "it reduces in another order than rank 0",
            Self::LeavesEarly => "it may finish before a rank that it must wait for has begun",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub mistake: Mistake,
    pub rank: Rank,
    pub segment: Option<u32>,
    pub step: Option<usize>,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {}", self.rank)?;
        if let Some(segment) = self.segment {
            write!(f, ", segment {segment}")?;
        }
        if let Some(step) = self.step {
            write!(f, ", step {step}")?;
        }
        write!(f, ": {}", self.mistake.describe())
    }
}
