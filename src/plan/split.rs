//! Cuts a model's layers into stages: at named points, evenly by prefix, or by cost.

use super::memory::{collect, filled, try_collect, with_room};
use crate::error::{Result, ensure, error};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

/// A dotted path. The empty one is the whole model.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name<'a>(pub &'a [u8]);

impl Name<'_> {
    /// Whether this is a child of `outer`, at any depth: `fc1.w` is in `fc1`, but `fc10` is not.
    fn is_in(self, outer: Name<'_>) -> bool {
        outer.0.is_empty() || self.0.strip_prefix(outer.0).is_some_and(|it| it.starts_with(b"."))
    }

    /// The PREFIX of a name that reads PREFIX.DIGITS.
    fn numbered_in(self) -> Option<Self> {
        let mut parts = self.0.rsplitn(2, |&byte| byte == b'.');
        let (last, prefix) = (parts.next()?, parts.next().unwrap_or_default());
        (!last.is_empty() && last.iter().all(u8::is_ascii_digit)).then_some(Self(prefix))
    }
}

/// Quoted and escaped, so that it stays on one line of the log.
impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "'{}'", String::from_utf8_lossy(self.0).escape_debug())
    }
}

/// Where a cut lies: before a layer, or after it and its children.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Side {
    Beginning,
    End,
}

/// The first layer of each stage but the first, in rising order.
pub(crate) struct Stages(Vec<usize>);

impl Stages {
    pub fn of(&self, layer: usize) -> usize {
        self.0.partition_point(|&first| first <= layer)
    }
}

/// Layers in pre-order, and how many stages they are to make.
pub(crate) struct Model<'a> {
    names: &'a [Name<'a>],
    /// Each name with its layer, sorted.
    index: Vec<(Name<'a>, usize)>,
    stages: usize,
}

impl<'a> Model<'a> {
    pub fn new(names: &'a [Name<'a>], stages: u64) -> Result<Self> {
        let layers = names.len() as u64;
        ensure!(stages > 0, InvalidParam, "n_stages is 0");
        ensure!(stages <= layers, InvalidParam, "{layers} layers cannot fill {stages} stages");
        let mut index = collect(names.iter().copied().zip(0..))?;
        index.sort_unstable();
        if let Some(pair) = index.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(error!(InvalidParam, "two layers are called {}", pair[0].0));
        }
        Ok(Self { names, index, stages: stages as usize })
    }

    fn find(&self, name: Name<'_>, role: &str) -> Result<usize> {
        match self.index.binary_search_by(|entry| entry.0.0.cmp(name.0)) {
            Ok(at) => Ok(self.index[at].1),
            Err(_) => Err(error!(InvalidParam, "the {role} {name} names no layer")),
        }
    }

    /// Whether each layer is among `globals`.
    pub fn mark(&self, globals: &[Name<'_>]) -> Result<Vec<bool>> {
        let mut marks = filled(self.names.len(), false)?;
        for &name in globals {
            marks[self.find(name, "global")?] = true;
        }
        Ok(marks)
    }

    pub fn split_at(&self, points: &[(Name<'_>, Side)]) -> Result<Stages> {
        let (stages, given) = (self.stages, points.len());
        ensure!(
            given == stages - 1,
            InvalidParam,
            "{stages} stages need {} split points, not {given}",
            stages - 1
        );
        let cuts = points.iter().map(|&(name, side)| Ok((self.cut(name, side)?, name)));
        let mut cuts = try_collect(cuts)?;
        cuts.sort_unstable();
        if let Some(&[(_, one), (_, other)]) = cuts.windows(2).find(|pair| pair[0].0 == pair[1].0) {
            return Err(error!(
                InvalidParam,
                "layers {one} and {other} give the same cut, which leaves a stage empty"
            ));
        }
        collect(cuts.iter().map(|cut| cut.0)).map(Stages)
    }

    /// The first layer after a split point.
    fn cut(&self, name: Name<'_>, side: Side) -> Result<usize> {
        let layer = self.find(name, "split point")?;
        let (cut, beyond) = match side {
            Side::Beginning => (Some(layer).filter(|&layer| layer > 0), "before"),
            Side::End => {
                let mut later = layer + 1..self.names.len();
                (later.find(|&later| !self.names[later].is_in(name)), "after")
            }
        };
        cut.ok_or_else(|| {
            error!(InvalidParam, "no layer comes {beyond} {name}, which leaves a stage empty")
        })
    }

    /// Shares out the layers that the prefixes select. Earlier stages get the remainder.
    pub fn split_by_prefixes(&self, prefixes: &[Name<'_>]) -> Result<Stages> {
        ensure!(!prefixes.is_empty(), InvalidParam, "n_prefixes is 0");
        let selected = self.select(prefixes)?;
        let (count, stages) = (selected.len(), self.stages);
        ensure!(
            count >= stages,
            InvalidParam,
            "the prefix {}{} {count} layers, which cannot fill {stages} stages",
            prefixes[0],
            if prefixes.len() == 1 { " selects" } else { " and the others select" }
        );
        let before = |stage: usize| stage * (count / stages) + stage.min(count % stages);
        self.split_at(&collect((1..stages).map(|stage| (selected[before(stage) - 1], Side::End)))?)
    }

    /// The numbered children of the prefixes, and the layers named by those that have none.
    fn select(&self, prefixes: &[Name<'_>]) -> Result<Vec<Name<'a>>> {
        let mut prefixes = collect(prefixes.iter().copied())?;
        prefixes.sort_unstable();
        let mut lists = collect(self.names.iter().filter_map(|name| name.numbered_in()))?;
        lists.sort_unstable();
        let is_prefix = |name: Name<'_>| prefixes.binary_search(&name).is_ok();
        collect(self.names.iter().copied().filter(|&name| {
            name.numbered_in().is_some_and(is_prefix)
                || (is_prefix(name) && lists.binary_search(&name).is_err())
        }))
    }

    /// Makes the heaviest stage as light as possible, where a stage weighs the floating-point sum
    /// of its costs from first to last. There is a cost for each layer, and the thread is in the
    /// default floating-point state.
    pub fn split_by_costs(&self, costs: &[f64]) -> Result<Stages> {
        let (mut total, mut dearest) = (0.0, 0.0);
        for (&cost, name) in costs.iter().zip(self.names) {
            ensure!(
                cost.is_finite() && cost >= 0.0,
                InvalidParam,
                "layer {name} has the cost {cost:?}, which is negative or not finite"
            );
            total += cost;
            ensure!(total < f64::INFINITY, InvalidParam, "with layer {name}, the costs overflow");
            dearest = if cost > dearest { cost } else { dearest };
        }

        // Such numbers are ordered as their bits are, so 64 halvings find the least bound exactly.
        let (mut low, mut high) = (f64::to_bits(dearest), f64::to_bits(total));
        while low < high {
            let middle = low.midpoint(high);
            if cuts_within(costs, f64::from_bits(middle)).count() < self.stages {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        let mut cuts = with_room(self.stages - 1)?;
        cuts.extend(cuts_within(costs, f64::from_bits(low)));
        self.add_cuts(cuts, costs)
    }

    /// Cuts further until there are enough stages, which makes none heavier. Layers that cost
    /// nothing are parted from those before them only if no other cut is left.
    fn add_cuts(&self, mut cuts: Vec<usize>, costs: &[f64]) -> Result<Stages> {
        let first_paid = costs.iter().position(|&cost| cost > 0.0).unwrap_or(0);
        let is_good = |&layer: &usize| layer > first_paid && costs[layer] > 0.0;
        let free = (1..costs.len()).rev().filter(|layer| cuts.binary_search(layer).is_err());
        let free = free.clone().filter(is_good).chain(free.filter(|layer| !is_good(layer)));
        let more = collect(free.take(self.stages - 1 - cuts.len()))?;
        cuts.extend(more);
        cuts.sort_unstable();
        Ok(Stages(cuts))
    }
}

/// The fewest cuts that keep each stage within `bound`, which no single cost exceeds.
fn cuts_within(costs: &[f64], bound: f64) -> impl Iterator<Item = usize> {
    let mut weight = 0.0;
    (0..costs.len()).filter(move |&layer| {
        let is_full = weight + costs[layer] > bound;
        weight = costs[layer] + if is_full { 0.0 } else { weight };
        is_full
    })
}
