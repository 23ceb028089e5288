//! A team as the engine sees it: who its ranks are, and how its calls are told apart.

use super::check::Check;
use super::occurrences::Occurrences;
use crate::engine::p2p::Origin;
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
use core::cell::{Cell, OnceCell, RefCell};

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

    #[inline(always)]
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

/// How a request finds its counterparts on the other ranks.
#[derive(Clone, Copy, Debug)]
pub(super) enum Sequence {
    /// By init order; each start of the request is the next call.
    Ordered { next: CallId },
    /// By tag, in the order of starts with that tag.
    Tagged { tag: u64 },
}

#[derive(Debug)]
pub(crate) struct Team {
    /// Equal on all ranks, and unlike that of any other team, past or present.
    pub key: u64,
    pub me: Rank,
    pub members: Members,
    pub map: RankMap,
    pub roster: Rc<Roster>,
    /// The team of which this is an active set.
    pub parent: Option<Rc<Team>>,
    inits: Cell<u64>,
    /// Its tasks and those of its active sets.
    pub(super) tasks: Cell<u32>,
    pub(super) is_listed: Cell<bool>,
    /// The check that all its calls share, but for the pairwise ones.
    pub(super) barrier: OnceCell<Rc<Check>>,
    /// A member that is dead, and how many deaths were known when that was looked for.
    dead_member: Cell<(Option<Peer>, usize)>,
    /// The calls that this rank has given to streams, and those of them that have ended.
    pub(super) streamed: Cell<(u32, u32)>,
    /// Whether its client has destroyed it.
    pub(super) is_left: Cell<bool>,
    tags: RefCell<Occurrences>,
}

impl Team {
    pub fn new(key: u64, me: Rank, members: Members, map: RankMap) -> Self {
        let (roster, inits, streamed, is_left, tags) = Default::default();
        let (parent, tasks, is_listed, barrier, dead_member) = Default::default();
        Self {
            key,
            me,
            members,
            map,
            roster,
            parent,
            tasks,
            is_listed,
            barrier,
            dead_member,
            inits,
            streamed,
            is_left,
            tags,
        }
    }

    pub fn size(&self) -> u32 {
        self.members.len()
    }

    pub(super) fn own_peer(&self) -> Peer {
        self.members.peer(self.me)
    }

    /// The client's team.
    #[inline(always)]
    pub fn whole(&self) -> &Self {
        self.parent.as_deref().unwrap_or(self)
    }

    pub fn has_tasks(&self) -> bool {
        self.tasks.get() > 0
    }

    /// `dead` only grows.
    pub(super) fn dead_member(&self, dead: &BTreeSet<Peer>) -> Option<Peer> {
        if let (None, known) = self.dead_member.get()
            && known < dead.len()
        {
            self.dead_member.set((self.members.iter().find(|it| dead.contains(it)), dead.len()));
        }
        self.dead_member.get().0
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
            Some(tag) => Sequence::Tagged { tag },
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

    fn tagged_call(&self, tag: u64, count: u64) -> CallId {
        CallId(tag_base(self.key).wrapping_add(tag.wrapping_mul(GOLDEN)).wrapping_add(count))
    }

    /// The name that the next call with this tag will have.
    pub(super) fn next_tagged(&self, tag: u64) -> CallId {
        self.tagged_call(tag, self.tags.borrow().get(0, tag) + 1)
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
            Sequence::Tagged { tag } => self.start_tagged(*tag),
        }
    }

    #[inline(never)]
    fn start_tagged(&self, tag: u64) -> CallId {
        self.tagged_call(tag, self.tags.borrow_mut().add(0, tag))
    }

    /// That of a request's current run.
    pub(super) fn origin(&self, sequence: Sequence) -> Origin {
        let (tag, count) = match sequence {
            Sequence::Ordered { .. } => (0, self.inits.get()),
            Sequence::Tagged { tag } => (tag.wrapping_add(1), self.tags.borrow().get(0, tag)),
        };
        Origin { team: self.whole().key, group: self.key, tag, count }
    }

    /// That of [all calls](Self::all_calls), which no rank is past while it has the team.
    pub(super) fn whole_origin(&self) -> Origin {
        Origin { team: self.key, group: self.key, tag: 0, count: u64::MAX }
    }

    /// Whether this rank has yet to come as far as another rank's call.
    pub(super) fn is_behind(&self, Origin { tag, count, .. }: Origin) -> bool {
        count > tag.checked_sub(1).map_or(self.inits.get(), |tag| self.tags.borrow().get(0, tag))
    }

    pub(super) fn tombstone(&self) -> Tombstone {
        let (inits, most_tagged) = (self.inits.get(), self.tags.borrow().highest());
        Tombstone { team: self.whole().key, key: self.key, inits, most_tagged }
    }
}

fn tag_base(key: u64) -> u64 {
    mix(!key, 0)
}

/// What is kept for a while of a team or an active set that has ended.
pub(super) struct Tombstone {
    /// The key of the client's team.
    pub team: u64,
    key: u64,
    inits: u64,
    /// The calls with its busiest tag.
    most_tagged: u64,
}

impl Tombstone {
    /// Whether a call is among those that it was at or near. A name does not tell its team, so this
    /// undoes the naming. Another team's call passes once in 2^42 times.
    pub fn would_have_made(&self, CallId(call): CallId) -> bool {
        const INVERSE: u64 = 0xf1de_83e1_9937_733d;
        const _: () = assert!(GOLDEN.wrapping_mul(INVERSE) == 1);
        const NUMBERS: u64 = 1 << 16;
        const RUNS: u64 = 16;
        let number = |base, run| call.wrapping_sub(base).wrapping_sub(run).wrapping_mul(INVERSE);
        let first = self.inits.saturating_sub(NUMBERS / 2);
        let mut counts = (1..=RUNS).chain(self.most_tagged..self.most_tagged + RUNS);
        (0..RUNS).any(|run| number(self.key, run).wrapping_sub(first) < NUMBERS)
            || counts.any(|count| number(tag_base(self.key), count) < NUMBERS)
    }
}
