//! A user's override of the choice by cost.

use super::{Kind, algorithms};
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

/// One token of a TUNE string. Of the rules that match a call, the last wins.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rule {
    /// The collectives that it covers, as a mask of [`Kind::bit`].
    pub kinds: u32,
    /// The message sizes that it covers; empty means all.
    pub bytes: Vec<RangeInclusive<u64>>,
    /// The team sizes that it covers; empty means all.
    pub team_sizes: Vec<RangeInclusive<u32>>,
    /// Whether it covers only teams within one host.
    pub one_host: bool,
    /// An algorithm's name, or its number among those of the collective.
    pub algorithm: String,
    /// Whether the algorithm is forbidden rather than forced.
    pub forbid: bool,
}

impl Rule {
    pub fn covers(&self, kind: Kind, bytes: u64, ranks: u32) -> bool {
        self.kinds & kind.bit() != 0
            && (self.bytes.is_empty() || self.bytes.iter().any(|range| range.contains(&bytes)))
            && (self.team_sizes.is_empty() || self.team_sizes.iter().any(|of| of.contains(&ranks)))
    }

    /// The number of its algorithm among those of a collective, if that has it.
    pub fn number_in(&self, kind: Kind) -> Option<usize> {
        algorithms(kind).enumerate().position(|(number, algorithm)| {
            algorithm.is_called(&self.algorithm) || self.algorithm.parse() == Ok(number)
        })
    }
}
