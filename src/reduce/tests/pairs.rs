//! `MAXLOC` and `MINLOC`, against MPI's rule over the [`oracle`]'s comparisons.

use std::cmp::Ordering;

use fastrand::Rng;

use super::oracle::{self, Oracle};
use super::{Datatype, Guarded, Op, Reducer, counts, cpus, misalignment};

/// The bits of a value and of its index.
type Pair = (u128, u128);

pub(super) struct Layout {
    value: Box<dyn Oracle>,
    index: Box<dyn Oracle>,
    /// Without the padding of a `long double`.
    value_bytes: usize,
}

impl Layout {
    /// A pair's name is those of its two members.
    pub(super) fn of(datatype: Datatype) -> Option<Self> {
        let named = |name| Datatype::ALL.into_iter().find(|it| it.name() == name);
        let (value, index) = datatype.name().split_once('_')?;
        let (value, index) = (named(value)?, named(index)?);
        let value_bytes = if value == Datatype::Float128 { 10 } else { value.size() };
        Some(Self { value: oracle::of(value).0, index: oracle::of(index).0, value_bytes })
    }

    /// By C's rule, both members being aligned to their size.
    fn member_size(&self) -> usize {
        self.value.width().max(self.index.width())
    }

    fn bytes(&self, pairs: &[Pair], mut padding: impl FnMut() -> u8) -> Vec<u8> {
        let mut bytes = Vec::new();
        for &(value, index) in pairs {
            for (member, len) in [(value, self.value_bytes), (index, self.index.width())] {
                bytes.extend(&member.to_le_bytes()[..len]);
                bytes.extend((len..self.member_size()).map(|_| padding()));
            }
        }
        bytes
    }

    /// Often with the value or the index of `like`, or with the opposite sign.
    fn sample(&self, like: Option<Pair>, rng: &mut Rng) -> Pair {
        let mut member = |oracle: &dyn Oracle, like: Option<u128>| match (like, rng.u8(..4)) {
            (Some(like), 0) => like,
            (Some(like), 1) => oracle.negate(like),
            _ => oracle.sample(rng),
        };
        (member(&*self.value, like.map(|it| it.0)), member(&*self.index, like.map(|it| it.1)))
    }

    /// The pairs that may win: both, if neither value nor index decides.
    fn winners(&self, op: Op, left: Pair, right: Pair) -> Vec<Pair> {
        let is_nan = |(value, _): Pair| self.value.compare(value, value).is_none();
        let by_value = match self.value.compare(left.0, right.0) {
            None => is_nan(right).cmp(&is_nan(left)),
            Some(order) if op == Op::Maxloc => order.reverse(),
            Some(order) => order,
        };
        match by_value.then(self.index.compare(left.1, right.1).unwrap_or(Ordering::Equal)) {
            Ordering::Less => vec![left],
            Ordering::Greater => vec![right],
            Ordering::Equal => vec![left, right],
        }
    }
}

/// Each datatype with each reducer that it has.
fn reducers() -> Vec<(Datatype, Layout, Op, Reducer)> {
    let mut all = Vec::new();
    for datatype in Datatype::ALL {
        for (cpu, op) in cpus().into_iter().flat_map(|cpu| Op::ALL.map(|op| (cpu, op))) {
            let Some(layout) = Layout::of(datatype) else { break };
            assert_eq!(datatype.size(), 2 * layout.member_size());
            let exists = cfg!(target_arch = "x86_64") || datatype != Datatype::Float128Int32;
            let reducer = Reducer::new(cpu, datatype, op);
            assert_eq!(reducer.is_some(), exists && matches!(op, Op::Maxloc | Op::Minloc));
            all.extend(reducer.map(|reducer| (datatype, layout, op, reducer)));
        }
    }
    assert!(all.len() >= 16);
    all
}

/// At any alignment, apart or in place, non-temporal or not.
fn combine(
    reducer: Reducer,
    datatype: Datatype,
    [left, right]: [&[u8]; 2],
    rng: &mut Rng,
) -> Vec<u8> {
    let mut buffers = [left, right, left].map(|it| Guarded::new(it, misalignment(datatype, rng)));
    let (pointers, into) = (buffers.each_mut().map(Guarded::ptr), rng.usize(..3));
    let combine = if rng.bool() { Reducer::combine_non_temporal } else { Reducer::combine };
    // SAFETY: the three buffers are apart, and equally long.
    unsafe { combine(reducer, pointers[into], pointers[0], pointers[1], left.len()) };
    buffers[into].bytes().to_vec()
}

#[test]
fn the_extreme_value_wins_and_then_the_lower_index() {
    let rng = &mut Rng::with_seed(6);
    for (datatype, layout, op, reducer) in reducers() {
        for count in counts(datatype, rng).repeat(4) {
            let left: Vec<_> = (0..count).map(|_| layout.sample(None, rng)).collect();
            let right: Vec<_> = left.iter().map(|&like| layout.sample(Some(like), rng)).collect();
            let [a, b] = [&left, &right].map(|pairs| layout.bytes(pairs, || rng.u8(..)));
            let result = combine(reducer, datatype, [&a, &b], rng);
            for (at, found) in result.chunks(datatype.size()).enumerate() {
                let (left, right) = (left[at], right[at]);
                let mut winners = layout.winners(op, left, right).into_iter();
                let is_right = winners.any(|pair| layout.bytes(&[pair], || 0) == found);
                assert!(is_right, "{reducer:?} of {left:x?} and {right:x?}: {found:x?}");
            }
        }
    }
}

#[test]
fn the_order_of_the_ranks_changes_no_bit() {
    let rng = &mut Rng::with_seed(7);
    for (datatype, layout, _, reducer) in reducers() {
        let first: Vec<_> = (0..2000).map(|_| layout.sample(None, rng)).collect();
        let [a, b, c] = [(); 3].map(|()| {
            let pairs: Vec<_> = first.iter().map(|&like| layout.sample(Some(like), rng)).collect();
            layout.bytes(&pairs, || rng.u8(..))
        });
        let results = [[&a, &b, &c], [&b, &a, &c], [&c, &b, &a], [&a, &c, &b]].map(|[x, y, z]| {
            let partial = combine(reducer, datatype, [x, y], rng);
            combine(reducer, datatype, [&partial, z], rng)
        });
        assert!(results.iter().all(|result| *result == results[0]), "{reducer:?}");
    }
}
