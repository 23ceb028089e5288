//! An array that finds its least entry, or its first below a bound, in O(log n).

use crate::error::Result;
use crate::plan::memory::filled;
use alloc::vec::Vec;

/// Node 1 is the root, node `i` holds the lesser of nodes `2i` and `2i + 1`, and the second half
/// of the nodes are the entries.
pub(super) struct MinTree<T> {
    nodes: Vec<T>,
}

impl<T: Copy + Ord> MinTree<T> {
    /// At least `len` entries, all of them `value`.
    pub fn new(len: usize, value: T) -> Result<Self> {
        Ok(Self { nodes: filled(2 * len.next_power_of_two(), value)? })
    }

    fn first_leaf(&self) -> usize {
        self.nodes.len() / 2
    }

    pub fn get(&self, at: usize) -> T {
        self.nodes[self.first_leaf() + at]
    }

    pub fn set(&mut self, at: usize, value: T) {
        let (mut node, mut least) = (self.first_leaf() + at, value);
        while node > 0 && self.nodes[node] != least {
            self.nodes[node] = least;
            least = least.min(self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    pub fn least(&self) -> T {
        self.nodes[1]
    }

    /// Where the first entry of at most `bound` is. There must be one.
    pub fn first_at_most(&self, bound: T) -> usize {
        debug_assert!(self.least() <= bound);
        let mut node = 1;
        while node < self.first_leaf() {
            node = 2 * node + usize::from(self.nodes[2 * node] > bound);
        }
        node - self.first_leaf()
    }
}
