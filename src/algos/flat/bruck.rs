//! Bruck's alltoall, for short blocks: in ⌈log_k p⌉ rounds, each of which serves one digit of the
//! distance that a block has to go.

use super::{Blocks, Script, Span};

/// The distances of each round on a ring of `len`: those with one digit in base `radix`, the lowest first.
pub(crate) fn exchanges(
    len: u32,
    radix: u32,
) -> impl DoubleEndedIterator<Item = impl Iterator<Item = u32> + Clone> {
    let levels = (len - 1).checked_ilog(radix).map_or(0, |full| full + 1);
    let units = (0..levels).map(move |level| radix.pow(level));
    units.map(move |unit| (unit..len).step_by(unit as usize).take(radix as usize - 1))
}

pub(crate) fn alltoall(s: &mut Script, input: &Blocks, output: &Blocks) {
    let (group, n) = (s.group(), input.mine().len);
    let (len, radix) = (group.len() as usize, group.radix() as usize);
    // The blocks that this rank holds, by the whole distance from their sources to their destinations.
    let [held, leaving, arriving] = [(); 3].map(|()| s.scratch(len * n));
    let slot = |distance: u32| held.part(distance as usize * n, n);
    s.round();
    for distance in 0..group.len() {
        s.copy(input.of(group.ahead(distance)), slot(distance));
    }
    for (distances, level) in exchanges(group.len(), group.radix()).zip(0..) {
        let unit = radix.pow(level);
        // The runs of blocks that have this digit, and where each lies in the round's bundles.
        let runs = |distance: u32, start: usize| {
            (distance as usize..len).step_by(unit * radix).scan(start, move |start, first| {
                let run = held.part(first * n, unit.min(len - first) * n);
                *start += run.len;
                Some((run, *start - run.len))
            })
        };
        let hops = distances.scan(0, |start, distance| {
            let bytes: usize = runs(distance, 0).map(|(run, _)| run.len).sum();
            *start += bytes;
            Some((distance, *start - bytes, bytes))
        });
        let like = |run: Span, bundles: Span, start| bundles.part(start, run.len);
        s.round();
        for (distance, start, bytes) in hops.clone() {
            for (run, start) in runs(distance, start) {
                s.copy(run, like(run, leaving, start)).then();
            }
            s.send(group.ahead(distance), leaving.part(start, bytes));
        }
        for (distance, start, bytes) in hops.clone() {
            s.recv(group.behind(distance), arriving.part(start, bytes));
        }
        s.round();
        for (run, start) in hops.flat_map(|(distance, start, _)| runs(distance, start)) {
            s.copy(like(run, arriving, start), run);
        }
    }
    s.round();
    for distance in 0..group.len() {
        s.copy(slot(distance), output.of(group.behind(distance)));
    }
}
