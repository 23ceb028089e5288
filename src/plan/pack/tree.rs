//! An array that finds its first entry within a bound in O(log n).

use crate::error::Result;
use crate::plan::memory::filled;
use alloc::vec::Vec;

/// Node 1 is the root, node `i` holds the lesser of nodes `2i` and `2i + 1`, and the second half
/// of the nodes are the entries.
pub(super) struct MinTree {
    nodes: Vec<u64>,
}

impl MinTree {
    /// At least `len` entries, all of them 0.
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { nodes: filled(2 * len.next_power_of_two(), 0)? })
    }

    fn first_leaf(&self) -> usize {
        self.nodes.len() / 2
    }

    pub fn get(&self, at: usize) -> u64 {
        self.nodes[self.first_leaf() + at]
    }

    pub fn set(&mut self, at: usize, value: u64) {
        let (mut node, mut least) = (self.first_leaf() + at, value);
        while node > 0 && self.nodes[node] != least {
            self.nodes[node] = least;
            least = least.min(self.nodes[node ^ 1]);
            node /= 2;
        }
    }

    /// Where the first entry of at most `bound` is. There must be one.
    pub fn first_at_most(&self, bound: u64) -> usize {
        debug_assert!(self.nodes[1] <= bound);
        let mut node = 1;
        while node < self.first_leaf() {
            node = 2 * node + usize::from(self.nodes[2 * node] > bound);
        }
        node - self.first_leaf()
    }
}
