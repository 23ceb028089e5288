//! Two direct rounds over a vector that is split among the ranks, so that all share the work.

use super::{Blocks, Cost, Position, Script, Span, TeamSize, Vector, direct};

/// 2α + 4(p - 1)μ + (3 - 2/p)nβ.
pub(crate) fn allreduce_cost(team: TeamSize) -> Cost {
    (direct::exchange_cost(team) + direct::allreduce_cost(team)).split(team.size)
}

/// A reduce-scatter, then an allgather.
pub(crate) fn allreduce(s: &mut Script, Vector { input, output, element }: Vector) {
    let parts = Blocks::split(s.group(), output, element);
    direct::reduce_scatter(s, &Blocks::split(s.group(), input, element), parts.mine());
    direct::allgather(s, parts.mine(), &parts);
}

/// 2α + (3p - 2)μ + (3 - 2/p)nβ.
pub(crate) fn reduce_cost(team: TeamSize) -> Cost {
    (direct::exchange_cost(team) + direct::reduce_cost(team)).split(team.size)
}

/// A reduce-scatter, then a gather.
pub(crate) fn reduce(s: &mut Script, root: Position, vector: Vector) {
    let group = s.group();
    let shares = Blocks::split(group, vector.input, vector.element);
    let parts = Blocks::split(group, vector.output, vector.element);
    let sum = if group.me() == root { parts.mine() } else { s.scratch(shares.mine().len) };
    direct::reduce_scatter(s, &shares, sum);
    direct::gather(s, root, sum, &parts);
}

/// 2α + (3p - 2)μ + 2nβ.
pub(crate) fn bcast_cost(team: TeamSize) -> Cost {
    (direct::reduce_cost(team) + direct::allreduce_cost(team)).split(team.size)
}

/// A scatter, then an allgather in which the root, having everything, only sends.
pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    let group = s.group();
    let parts = Blocks::split(group, data, 1);
    if group.me() == root {
        direct::send_blocks(s, &parts);
    } else {
        s.round().recv(root, parts.mine()).round();
    }
    for peer in group.peers_ahead().filter(|&peer| peer != root) {
        s.send(peer, parts.mine());
    }
    if group.me() != root {
        for peer in group.peers_behind() {
            s.recv(peer, parts.of(peer));
        }
    }
}
