//! A team as the engine sees it: who its ranks are, and how its calls are told apart.

use crate::engine::recorder::Order;
use crate::engine::roster::Roster;
use crate::engine::transport::Peer;
use crate::engine::wire::CallId;
use crate::hash::{GOLDEN, mix};
use crate::topo::{Level, Position, Rank, RankMap};
use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use hashbrown::HashTable;

/// The peer behind each rank. Evenly spaced members take constant memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Members {
    /// The stride wraps, which is how it counts down.
    Strided {
        start: u32,
        stride: u32,
        len: u32,
    },
    Listed(Box<[Peer]>),
}

impl Members {
    pub fn first(len: u32) -> Self {
        Self::Strided { start: 0, stride: 1, len }
    }

    pub fn len(&self) -> u32 {
        match self {
            Self::Strided { len, .. } => *len,
            Self::Listed(peers) => peers.len() as u32,
        }
    }

    pub fn peer(&self, rank: Rank) -> Peer {
        match self {
            Self::Strided { start, stride, .. } => {
                Peer(start.wrapping_add(stride.wrapping_mul(rank.0)))
            }
            Self::Listed(peers) => peers[rank.index()],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Peer> + Clone {
        (0..self.len()).map(|rank| self.peer(Rank(rank)))
    }

    pub fn rank_of(&self, peer: Peer) -> Option<Rank> {
        self.iter().position(|member| member == peer).map(|at| Rank(at as u32))
    }

    /// A hash of the members in order, whichever way they are stored.
    pub fn digest(&self) -> u64 {
        self.iter().fold(self.len().into(), |digest, peer| mix(digest, peer.0.into()))
    }
}

impl FromIterator<Peer> for Members {
    fn from_iter<I: IntoIterator<Item = Peer>>(peers: I) -> Self {
        let peers: Vec<Peer> = peers.into_iter().collect();
        let start = peers.first().map_or(0, |peer| peer.0);
        let stride = peers.get(1).map_or(1, |peer| peer.0.wrapping_sub(start));
        let strided = Self::Strided { start, stride, len: peers.len() as u32 };
        if strided.iter().eq(peers.iter().copied()) { strided } else { Self::Listed(peers.into()) }
    }
}

/// Counts how often each well-mixed key has come up.
#[derive(Debug, Default)]
pub(crate) struct Occurrences(HashTable<(u64, u64)>);

impl Occurrences {
    /// A name for this occurrence of `key`, which differs from that of every other.
    #[inline(never)]
    pub fn next(&mut self, key: u64) -> u64 {
        let entry = self.0.entry(key, |seen| seen.0 == key, |seen| seen.0);
        let (_, count) = entry.or_insert((key, 0)).into_mut();
        *count = count.wrapping_add(1);
        mix(key, *count)
    }

    /// What [`Self::next`] would give.
    fn peek(&self, key: u64) -> u64 {
        let count = self.0.find(key, |seen| seen.0 == key).map_or(0, |seen| seen.1);
        mix(key, count.wrapping_add(1))
    }
}

/// How a request finds its counterparts on the other ranks.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sequence {
    /// By init order; each start of the request is the next call.
    Ordered { next: CallId },
    /// By tag, in the order of starts with that tag.
    Tagged { key: u64 },
}

#[derive(Debug)]
pub(crate) struct Team {
    /// Equal on all ranks, and unlike that of any other team, past or present.
    pub key: u64,
    pub me: Rank,
    pub members: Members,
    pub map: RankMap,
    pub roster: Rc<Roster>,
    inits: Cell<u64>,
    /// The calls that this rank has given to streams, and those of them that have ended.
    pub(super) streamed: Cell<(u32, u32)>,
    /// Whether its client has destroyed it.
    pub(super) is_left: Cell<bool>,
    tags: RefCell<Occurrences>,
}

impl Team {
    pub fn new(key: u64, me: Rank, members: Members, map: RankMap) -> Self {
        let (roster, inits, streamed, is_left, tags) = Default::default();
        Self { key, me, members, map, roster, inits, streamed, is_left, tags }
    }

    pub fn size(&self) -> u32 {
        self.members.len()
    }

    /// The ranks of this one's node, itself among them, in ring order.
    pub fn node(&self) -> impl Iterator<Item = Rank> {
        let nodes = self.map.groups(Level::Host);
        let run = nodes.run(nodes.group_of(self.map.position(self.me)));
        (run.first.0..run.first.0 + run.len).map(|at| self.map.rank(Position(at)))
    }

    /// The others of its node, and those before and after it in the ring. It is theirs in turn.
    pub(super) fn neighbours(&self) -> Vec<Peer> {
        let (at, size) = (self.map.position(self.me).0, self.size());
        let beside = [at + 1, at + size - 1].map(|at| self.map.rank(Position(at % size)));
        let ranks = self.node().chain(beside).filter(|&rank| rank != self.me);
        Vec::from_iter(ranks.map(|rank| self.members.peer(rank)).collect::<BTreeSet<_>>())
    }

    pub fn name_of(&self, peer: Peer) -> String {
        self.roster.name(peer)
    }

    /// Takes the next place in the init order, unless there is a tag.
    #[inline(always)]
    pub(super) fn sequence(&self, tag: Option<u64>) -> Sequence {
        match tag {
            Some(tag) => Sequence::Tagged { key: self.key_of(tag) },
            None => {
                let number = self.inits.replace(self.inits.get().wrapping_add(1));
                Sequence::Ordered {
                    next: CallId(self.key.wrapping_add(number.wrapping_mul(GOLDEN))),
                }
            }
        }
    }

    /// That of the call which has just taken its [sequence](Self::sequence).
    #[inline(always)]
    pub(super) fn order(&self, tag: Option<u64>) -> Order {
        Order { team: self.key, number: tag.map_or(self.inits.get(), |tag| tag | Order::TAGGED) }
    }

    #[inline(always)]
    fn key_of(&self, tag: u64) -> u64 {
        mix(!self.key, tag)
    }

    /// The name that the next call with this tag will have.
    pub(super) fn next_tagged(&self, tag: u64) -> CallId {
        CallId(self.tags.borrow().peek(self.key_of(tag)))
    }

    /// Stands for all calls of the team, and is the name of none.
    pub(super) fn all_calls(&self) -> CallId {
        CallId(mix(self.key, u64::MAX))
    }

    /// The name of the [pairing](super::Executor::start_pairing) of a team of two.
    pub(super) fn pairing(&self) -> CallId {
        CallId(mix(self.key, u64::MAX - 1))
    }

    /// Names a request's next run.
    #[inline(always)]
    pub(super) fn next_call(&self, sequence: &mut Sequence) -> CallId {
        match sequence {
            Sequence::Ordered { next } => core::mem::replace(next, CallId(next.0.wrapping_add(1))),
            Sequence::Tagged { key } => CallId(self.tags.borrow_mut().next(*key)),
        }
    }
}
