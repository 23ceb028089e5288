//! Direct forms: one round, in which data goes straight to every rank that needs it.
//!
//! They suit shared memory, where a message is cheap and one staged copy serves all its readers.

use super::{Blocks, Cost, Fixed, Position, Script, Span, TeamSize, Vector};

/// α + 2(p - 1)μ.
pub(crate) fn barrier_cost(team: TeamSize) -> Cost {
    Cost::even(1, 2 * team.peers(), 0)
}

pub(crate) fn barrier(s: &mut Script) {
    let me = s.group().me();
    fanout(s, me);
    for peer in s.group().peers_behind() {
        s.wait(peer);
    }
}

pub(crate) fn fanin(s: &mut Script, root: Position) {
    s.round();
    if s.group().me() != root {
        s.signal(root);
        return;
    }
    for peer in s.group().peers_behind() {
        s.wait(peer);
    }
}

pub(crate) fn fanout(s: &mut Script, root: Position) {
    s.round();
    if s.group().me() != root {
        s.wait(root);
        return;
    }
    for peer in s.group().peers_ahead() {
        s.signal(peer);
    }
}

/// α + pμ + 2nβ.
pub(crate) fn bcast_cost(team: TeamSize) -> Cost {
    Cost { path: Fixed::TWO, ..Cost::even(1, team.ranks(), 1) }
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    s.round();
    if s.group().me() != root {
        s.recv(root, data);
        return;
    }
    for peer in s.group().peers_ahead() {
        s.send(peer, data);
    }
}

/// α + pμ + pnβ.
pub(crate) fn reduce_cost(team: TeamSize) -> Cost {
    let (ranks, peers) = (team.ranks(), team.peers());
    Cost {
        waits: Fixed::ONE,
        messages: ranks,
        path: ranks,
        busiest: peers,
        mean: 2 * peers / ranks,
    }
}

pub(crate) fn reduce(s: &mut Script, root: Position, vector: Vector) {
    let group = s.group();
    if group.me() == root {
        s.round().accumulate(vector.input, group.peers_ahead(), vector.output);
    } else {
        s.round().send(root, vector.input);
    }
}

/// α + 2(p - 1)μ + pnβ.
pub(crate) fn allreduce_cost(team: TeamSize) -> Cost {
    Cost::even(1, 2 * team.peers(), team.ranks())
}

/// Every position reduces all vectors itself, in order of position, so all get the same bits.
pub(crate) fn allreduce(s: &mut Script, Vector { input, output, .. }: Vector) {
    let group = s.group();
    // In place, the output is still being sent.
    let sum = if input == output { s.scratch(input.len) } else { output };
    bcast(s, group.me(), input);
    s.reduce_in_order(input, (0..group.len()).map(Position), sum);
    s.round().copy(sum, output);
}

/// α + 2(p - 1)μ + (p + 1)nβ.
pub(crate) fn allgather_cost(team: TeamSize) -> Cost {
    Cost::even(1, 2 * team.peers(), team.ranks() + 1)
}

pub(crate) fn allgather(s: &mut Script, mine: Span, all: &Blocks) {
    let group = s.group();
    bcast(s, group.me(), mine);
    s.copy(mine, all.mine());
    for peer in group.peers_behind() {
        s.recv(peer, all.of(peer));
    }
}

/// α + 2(p - 1)(μ + nβ), for a reduce-scatter or an alltoall.
pub(crate) fn exchange_cost(team: TeamSize) -> Cost {
    Cost::even(1, 2 * team.peers(), 2 * team.peers())
}

pub(crate) fn reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    let group = s.group();
    send_blocks(s, all);
    s.accumulate(all.mine(), group.peers_behind(), mine);
}

pub(crate) fn alltoall(s: &mut Script, input: &Blocks, output: &Blocks) {
    let group = s.group();
    send_blocks(s, input);
    if input.mine().buffer != output.mine().buffer {
        s.copy(input.mine(), output.mine());
        for peer in group.peers_behind() {
            s.recv(peer, output.of(peer));
        }
        return;
    }
    // In place, a block that arrives waits in scratch until the one that it replaces has left.
    let waiting = s.scratch(output.lengths().sum::<usize>() - output.mine().len);
    let arrivals = || {
        group.peers_behind().scan(0, |start, peer| {
            let slot = waiting.part(*start, output.of(peer).len);
            *start += slot.len;
            Some((peer, slot))
        })
    };
    for (peer, slot) in arrivals() {
        s.recv(peer, slot);
    }
    s.round();
    for (peer, slot) in arrivals() {
        s.copy(slot, output.of(peer));
    }
}

/// α + pμ + (p + 1)nβ, for a gather or a scatter.
pub(crate) fn gather_cost(team: TeamSize) -> Cost {
    let ranks = team.ranks();
    Cost {
        waits: Fixed::ONE,
        messages: ranks,
        path: ranks + 1,
        busiest: ranks,
        mean: 2 - 1 / ranks,
    }
}

pub(crate) fn gather(s: &mut Script, root: Position, mine: Span, all: &Blocks) {
    if s.group().me() != root {
        s.round().send(root, mine);
        return;
    }
    s.round().copy(mine, all.mine());
    for peer in s.group().peers_ahead() {
        s.recv(peer, all.of(peer));
    }
}

pub(crate) fn scatter(s: &mut Script, root: Position, all: &Blocks, mine: Span) {
    if s.group().me() == root {
        send_blocks(s, all);
        s.copy(all.mine(), mine);
    } else {
        s.round().recv(root, mine);
    }
}

/// Begins a round that sends each peer its block.
pub(super) fn send_blocks(s: &mut Script, all: &Blocks) {
    s.round();
    for peer in s.group().peers_ahead() {
        s.send(peer, all.of(peer));
    }
}
