//! The dissemination barrier: after round k, a position has heard of the 2^k - 1 behind it.

use super::{Cost, Script, TeamSize};

/// ⌈log p⌉(α + 2μ).
pub(crate) fn cost(team: TeamSize) -> Cost {
    Cost::even(team.levels(2), 2 * team.levels(2), 0)
}

pub(crate) fn barrier(s: &mut Script) {
    let group = s.group();
    for level in 0..=(group.len() - 1).ilog2() {
        s.round().signal(group.ahead(1 << level)).wait(group.behind(1 << level));
    }
}
