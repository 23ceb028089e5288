//! A user's override of the choice by cost.

use alloc::string::String;
use alloc::vec::Vec;
use core::ops::RangeInclusive;

/// One token of a TUNE string. Of the rules that match a call, the last wins.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Rule {
    /// The collectives that it covers, as a mask of [`Kind::bit`](super::Kind::bit).
    pub kinds: u16,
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

#[cfg(test)]
impl Rule {
    /// Forces an algorithm on every call of these kinds.
    pub fn force(kinds: u16, algorithm: &str) -> Self {
        let (bytes, team_sizes, algorithm) = (Vec::new(), Vec::new(), algorithm.into());
        Self { kinds, bytes, team_sizes, one_host: false, algorithm, forbid: false }
    }
}
