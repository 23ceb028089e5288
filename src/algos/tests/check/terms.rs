//! Symbolic values: expression trees over the ranks' inputs, in which equal trees are one term.

use super::Mistake;
use crate::hash::GOLDEN;
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;
use hashbrown::HashTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Term(u32);

impl Term {
    pub fn input(rank: Rank) -> Self {
        Self(rank.0)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Node {
    Input,
    Reduced(Term, Term),
    Finished(Term),
}

impl Node {
    fn hash(self) -> u64 {
        let key = match self {
            Self::Input => 0,
            Self::Reduced(left, right) => u64::from(left.0) << 32 | u64::from(right.0),
            Self::Finished(sum) => !u64::from(sum.0),
        };
        let product = u128::from(key) * u128::from(GOLDEN);
        (product >> 64) as u64 ^ product as u64
    }
}

pub(super) struct Terms {
    ranks: usize,
    /// Each term's node, and whether it has been shown to be a complete sum.
    nodes: Vec<(Node, bool)>,
    known: HashTable<Term>,
}

impl Terms {
    pub fn new(ranks: usize) -> Self {
        Self { ranks, nodes: vec![(Node::Input, false); ranks], known: HashTable::new() }
    }

    pub fn reduce(&mut self, left: Term, right: Term) -> Term {
        self.intern(Node::Reduced(left, right))
    }

    pub fn finish(&mut self, sum: Term) -> Term {
        self.intern(Node::Finished(sum))
    }

    fn node(&self, term: Term) -> Node {
        self.nodes[term.0 as usize].0
    }

    fn intern(&mut self, node: Node) -> Term {
        if let Some(&term) = self.known.find(node.hash(), |&term| self.node(term) == node) {
            return term;
        }
        let term = Term(self.nodes.len() as u32);
        self.nodes.push((node, false));
        self.known.insert_unique(node.hash(), term, |term| self.nodes[term.0 as usize].0.hash());
        term
    }

    /// What `result` was before it was finished, which it must be if `finish`.
    fn sum_in(&self, result: Term, finish: bool) -> Result<Term, Mistake> {
        match self.node(result) {
            Node::Finished(sum) if finish => Ok(sum),
            _ if finish => Err(Mistake::WrongFinish),
            _ => Ok(result),
        }
    }

    /// Whether `result` holds the inputs of the first `ranks`, from left to right.
    pub fn check_prefix(&self, result: Term, finish: bool, ranks: u32) -> Result<(), Mistake> {
        let (mut next, mut open) = (0, vec![self.sum_in(result, finish)?]);
        while let Some(term) = open.pop() {
            match self.node(term) {
                Node::Input if term.0 == next => next += 1,
                Node::Input => return Err(Mistake::WrongContributions),
                Node::Reduced(left, right) => open.extend([right, left]),
                Node::Finished(_) => return Err(Mistake::WrongFinish),
            }
        }
        if next == ranks { Ok(()) } else { Err(Mistake::WrongContributions) }
    }

    /// Whether `result` holds each rank's input exactly once, and is finished only if `finish`.
    pub fn check_result(&mut self, result: Term, finish: bool) -> Result<(), Mistake> {
        let sum = self.sum_in(result, finish)?;
        if self.nodes[sum.0 as usize].1 {
            return Ok(());
        }
        let (mut seen, mut open) = (vec![false; self.ranks], vec![sum]);
        while let Some(term) = open.pop() {
            match self.node(term) {
                Node::Input if seen[term.0 as usize] => return Err(Mistake::WrongContributions),
                Node::Input => seen[term.0 as usize] = true,
                Node::Reduced(left, right) => open.extend([left, right]),
                Node::Finished(_) => return Err(Mistake::WrongFinish),
            }
        }
        if seen.contains(&false) {
            return Err(Mistake::WrongContributions);
        }
        self.nodes[sum.0 as usize].1 = true;
        Ok(())
    }
}
