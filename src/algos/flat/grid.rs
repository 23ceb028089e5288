//! A group as a grid, whose sides are the factors of p: a vector is split along each in turn.
//!
//! The nearest positions split the whole vector, and each part goes on among those that are further
//! apart. So the further a message goes, the shorter it is. No link carries 2n, and all together
//! carry the fewest bytes. Sides are at most the radix k, unless p has a larger prime factor.

use super::{Blocks, Group, Operand, Position, Script, Span, Vector, direct};

fn sides(mut len: u32, radix: u32) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let side = (2..=radix.min(len)).rfind(|&side| len.is_multiple_of(side)).unwrap_or(len);
        len /= side;
        (side > 1).then_some(side)
    })
}

pub(super) fn fits(len: u32, radix: u32) -> bool {
    sides(len, radix).all(|side| side <= radix)
}

/// The dimensions, and the peers that a position has along them.
pub(crate) fn measure(len: u32, radix: u32) -> (u32, u32) {
    sides(len, radix).fold((0, 0), |(dimensions, peers), side| (dimensions + 1, peers + side - 1))
}

/// This rank's line in the dimension whose neighbours are `stride` apart, if there is one.
fn line(grid: Group, stride: u32) -> Option<Group> {
    sides(grid.len() / stride, grid.radix()).next().map(|side| grid.line(stride, side))
}

/// The root's place in this rank's `line`, if it is in that. The lower dimensions do not count.
fn root_in(grid: Group, line: Group, stride: u32, root: Position) -> Option<Position> {
    let span = stride * line.len();
    (grid.me().0 / span == root.0 / span).then_some(Position(root.0 % span / stride))
}

pub(super) fn allreduce(s: &mut Script, vector: Vector) {
    allreduce_from(s, 1, vector);
}

fn allreduce_from(s: &mut Script, stride: u32, Vector { input, output, element }: Vector) {
    let Some(line) = line(s.group(), stride) else { return };
    let parts = Blocks::split(line, output, element);
    let mine = parts.mine();
    direct::reduce_scatter(&mut s.among(line), &Blocks::split(line, input, element), mine);
    allreduce_from(s, stride * line.len(), Vector { input: mine, output: mine, element });
    direct::allgather(&mut s.among(line), mine, &parts);
}

/// Van de Geijn's algorithm: a scatter, then an allgather that brings nobody what it has.
pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    bcast_from(s, 1, root, data);
}

fn bcast_from(s: &mut Script, stride: u32, root: Position, data: Span) {
    let Some(line) = line(s.group(), stride) else { return };
    let (source, parts) = (root_in(s.group(), line, stride, root), Blocks::split(line, data, 1));
    if let Some(source) = source {
        direct::scatter(&mut s.among(line), source, &parts, parts.mine());
    }
    bcast_from(s, stride * line.len(), root, parts.mine());
    let s = &mut s.among(line);
    s.round();
    for peer in line.peers_ahead().filter(|&peer| Some(peer) != source) {
        s.send(peer, parts.mine());
    }
    for peer in line.peers_behind().filter(|_| Some(line.me()) != source) {
        s.recv(peer, parts.of(peer));
    }
}

/// The broadcast, backwards. All positions need an output.
pub(crate) fn reduce(s: &mut Script, root: Position, vector: Vector) {
    reduce_from(s, 1, root, vector);
}

fn reduce_from(s: &mut Script, stride: u32, root: Position, vector: Vector) {
    let Some(line) = line(s.group(), stride) else { return };
    let sink = root_in(s.group(), line, stride, root);
    let [shares, sums] =
        [vector.input, vector.output].map(|it| Blocks::split(line, it, vector.element));
    // The sink keeps its shares of the others' parts, and adds them when it gathers those.
    let others = || line.peers_behind().filter(|&peer| Some(peer) != sink);
    let in_line = &mut s.among(line);
    in_line.round();
    for peer in line.peers_ahead().filter(|_| Some(line.me()) != sink) {
        in_line.send(peer, shares.of(peer));
    }
    in_line.accumulate(shares.mine(), others(), sums.mine());
    if others().next().is_none() {
        in_line.copy(shares.mine(), sums.mine());
    }
    let part = Vector { input: sums.mine(), output: sums.mine(), ..vector };
    reduce_from(s, stride * line.len(), root, part);
    let s = &mut s.among(line);
    s.round();
    if sink == Some(line.me()) {
        for peer in line.peers_behind() {
            s.recv_reduce(peer, Operand::Left(shares.of(peer)), sums.of(peer));
        }
    } else if let Some(sink) = sink {
        s.send(sink, sums.mine());
    }
}
