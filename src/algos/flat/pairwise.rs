//! Pairwise exchange: in each round, every position swaps blocks with one other.

use super::{Blocks, Cost, Position, Script, TeamSize};

/// (p - 1)(α + 2μ + 2nβ).
pub(crate) fn cost(team: TeamSize) -> Cost {
    Cost::even(team.peers(), 2 * team.peers(), 2 * team.peers())
}

/// Two positions meet in the round that is their sum modulo p, which pairs a group of any size.
pub(crate) fn alltoall(s: &mut Script, input: &Blocks, output: &Blocks) {
    let group = s.group();
    let in_place = input.mine().buffer == output.mine().buffer;
    let bounce = in_place.then(|| s.scratch(output.lengths().max().unwrap_or(0)));
    for round in 0..group.len() {
        let peer = group.after(Position(round), group.len() - group.me().0);
        let (data, into) = (input.of(peer), output.of(peer));
        if peer == group.me() {
            s.round().copy(data, into);
        } else {
            let arrival = bounce.map_or(into, |bounce| bounce.part(0, into.len));
            s.round().send(peer, data).recv(peer, arrival).round().copy(arrival, into);
        }
    }
}
