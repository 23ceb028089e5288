//! Two binary trees under one root, each of which carries half of a vector, piece by piece.
//!
//! The inner nodes of one are leaves of the other, so no link carries more than n either way. Both
//! are numbered in order, so most edges are short. A piece passes a level in each round, and all
//! positions count rounds alike, so that every send meets its receive in the same one.

use super::{Group, Position, Script, Span, Vector};

/// The pieces that each tree carries: twice its levels, so that filling it takes a third of the time.
pub(crate) fn pieces(size: u32) -> u32 {
    2 * ((size - 1).max(1).ilog2() + 1)
}

pub(crate) fn rounds(size: u32) -> u32 {
    pieces(size) / 2 * 3
}

/// A position's place in one of the trees.
struct Node {
    tree: u32,
    depth: u32,
    parent: Option<Position>,
    children: [Option<Position>; 2],
}

impl Node {
    /// Nodes are numbered from 1 after the root, in the second tree from one position further on.
    /// The odd ones are leaves, and the more zeros end a number, the higher is its node.
    fn new(group: Group, root: Position, tree: u32) -> Self {
        let last = group.len() - 1;
        let position = |node: u32| match node {
            0 => root,
            _ => group.after(root, (node - 1 + tree) % last + 1),
        };
        let children = |node: u32| match node {
            0 => [None, Some(1 << last.ilog2())],
            _ => {
                let mut steps = (0..node.trailing_zeros()).rev().map(|level| 1 << level);
                let left = steps.clone().next().map(|step| node - step);
                [left, steps.find(|step| node + step <= last).map(|step| node + step)]
            }
        };
        let own = match group.steps_between(root, group.me()) {
            0 => 0,
            steps => (steps - 1 + last - tree) % last + 1,
        };
        let (mut node, mut parent, mut depth) = (0, None, 0);
        while node != own {
            (parent, depth) = (Some(position(node)), depth + 1);
            node = children(node)[usize::from(own > node)].expect("every node is in the tree");
        }
        Self { tree, depth, parent, children: children(own).map(|child| child.map(position)) }
    }

    fn children(&self) -> impl Iterator<Item = Position> {
        self.children.into_iter().flatten()
    }

    /// Its tree's piece of this number, which is empty if there is none.
    fn piece(&self, whole: Span, number: i64, pieces: u32, element: usize) -> Span {
        match u32::try_from(number) {
            Ok(number) if number < pieces => {
                whole.share(2 * number + self.tree, 2 * pieces, element)
            }
            _ => Span::EMPTY,
        }
    }
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    let (nodes, pieces) =
        ([0, 1].map(|tree| Node::new(s.group(), root, tree)), pieces(s.group().len()));
    for round in 0..i64::from(rounds(s.group().len())) {
        let piece =
            |node: &Node, ahead| node.piece(data, round + ahead - i64::from(node.depth), pieces, 1);
        s.round();
        for node in &nodes {
            for child in node.children() {
                s.send(child, piece(node, 0));
            }
        }
        for node in &nodes {
            if let Some(parent) = node.parent {
                s.recv(parent, piece(node, 1));
            }
        }
    }
}

/// The broadcast, backwards. All positions need an output.
pub(crate) fn reduce(s: &mut Script, root: Position, Vector { input, output, element }: Vector) {
    let (nodes, pieces) =
        ([0, 1].map(|tree| Node::new(s.group(), root, tree)), pieces(s.group().len()));
    for round in (0..i64::from(rounds(s.group().len()))).rev() {
        let piece = |node: &Node, whole, ahead| {
            node.piece(whole, round + ahead - i64::from(node.depth), pieces, element)
        };
        s.round();
        for node in &nodes {
            if let Some(parent) = node.parent {
                s.send(
                    parent,
                    piece(node, if node.children().next().is_some() { output } else { input }, 1),
                );
            }
        }
        for node in &nodes {
            s.accumulate(piece(node, input, 0), node.children(), piece(node, output, 0));
        }
    }
}
