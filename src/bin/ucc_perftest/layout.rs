//! What one rank's buffers hold before and after a collective. All lengths are in elements.

use crate::counts::Counts;
use crate::operation::Pattern::{self, *};
use crate::values::Content::{self, *};

pub struct Layout {
    /// What the rank gives, block after block.
    pub input: Vec<(usize, Content)>,
    /// Where in `dst` the input lies, if it is not in `src`.
    pub input_in_dst: Option<usize>,
    /// What the rank must get in `dst`, block after block.
    pub output: Vec<(usize, Content)>,
    pub output_at: usize,
    pub in_place: bool,
}

impl Layout {
    /// A broadcast's one buffer counts as `dst`.
    pub fn new(pattern: Pattern, counts: &Counts, place: Place, in_place: bool) -> Self {
        let Place { rank, ranks, root } = place;
        let count = counts.between(0, 0);
        let (is_root, everyone) = (rank == root, 0..ranks);
        let at_root = |blocks| if is_root { blocks } else { Vec::new() };
        let message = |from, to| (counts.between(from, to), Message { from, to });
        // One rank's block for all is labelled as its message to itself.
        let shared = |from| message(from, from);
        let operand = |count| vec![(count, Operand { rank })];
        let reduced = |start| vec![(count, Reduced { start })];

        let (input, mut output) = match pattern {
            Barrier => (vec![], vec![]),
            Bcast => (at_root(vec![shared(root)]), vec![shared(root)]),
            Allreduce => (operand(count), reduced(0)),
            Reduce => (operand(count), at_root(reduced(0))),
            ReduceScatter => (operand(count * ranks), reduced(count * rank)),
            Allgather => (vec![shared(rank)], everyone.map(shared).collect()),
            Gather => (vec![shared(rank)], at_root(everyone.map(shared).collect())),
            Scatter => {
                (at_root(everyone.map(|to| message(root, to)).collect()), vec![message(root, rank)])
            }
            Alltoall => (
                everyone.clone().map(|to| message(rank, to)).collect(),
                everyone.map(|from| message(from, rank)).collect(),
            ),
        };

        let in_place = match pattern {
            Barrier | Bcast => false,
            Gather | Reduce | Scatter => in_place && is_root,
            _ => in_place,
        };
        let (mut input_in_dst, mut output_at) = (None, 0);
        match pattern {
            Bcast => input_in_dst = Some(0),
            _ if !in_place => {}
            Scatter => output.clear(),
            Allgather | Gather => input_in_dst = Some(count * rank),
            ReduceScatter => (input_in_dst, output_at) = (Some(0), count * rank),
            _ => input_in_dst = Some(0),
        }
        Self { input, input_in_dst, output, output_at, in_place }
    }

    pub fn src_count(&self) -> usize {
        if self.input_in_dst.is_some() { 0 } else { total(&self.input) }
    }

    pub fn dst_count(&self) -> usize {
        let input_end = self.input_in_dst.map_or(0, |at| at + total(&self.input));
        input_end.max(self.output_at + total(&self.output))
    }
}

/// A rank's part in one call.
#[derive(Clone, Copy)]
pub struct Place {
    pub rank: usize,
    pub ranks: usize,
    pub root: usize,
}

/// Each block with its offset, if the first lies at `start`.
pub fn placed(
    blocks: &[(usize, Content)],
    start: usize,
) -> impl Iterator<Item = (usize, usize, Content)> {
    blocks.iter().scan(start, |end, &(count, content)| {
        *end += count;
        Some((*end - count, count, content))
    })
}

fn total(blocks: &[(usize, Content)]) -> usize {
    blocks.iter().map(|(count, _)| count).sum()
}
