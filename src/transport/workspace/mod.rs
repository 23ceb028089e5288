//! Our own schedules on a stream, through memory that the ranks of a team open once.
//!
//! A call is enqueued whole. Its streams order their steps by flags, so within a node no host takes
//! part. Between nodes, progress moves pinned memory and sets flags, with no call to the driver.
//! All ranks must enqueue the same calls in the same order.

mod compile;
mod memory;
mod ring;
mod stamp;
#[cfg(test)]
mod tests;

pub(crate) use compile::Relayed;

use super::Finalizers;
use crate::algos::{Machine, Planner};
use crate::cuda::{Command, Flag, Gpu, PoolBlock};
use crate::engine::{Memory, Operands};
use crate::error::Result;
use crate::threads::lock;
use crate::topo::{Rank, RankMap};
use compile::{Compiler, Link, Links};
use memory::{Address, Mapped, Shared, Word};
use ring::{GRANULE, Ring};
use stamp::Stamps;
use std::sync::{Arc, Mutex};

/// How far past a word's count its release lies: beyond all that is enqueued, and short of a wrap.
const RELEASE: i32 = 1 << 30;

/// The words by which a rank's workspace is found.
pub(crate) type Locator = [u64; size_of::<Address>() / size_of::<u64>()];

/// Who the ranks of a workspace are, and how their calls are planned.
pub(crate) struct Layout {
    pub me: Rank,
    pub map: RankMap,
    /// The ranks of this one's node.
    pub node: Vec<Rank>,
    pub planner: Planner,
}

impl Layout {
    fn place(&self) -> usize {
        self.node.iter().position(|&rank| rank == self.me).expect("it is on its own node")
    }

    fn capacities(&self) -> (usize, usize) {
        capacities(&self.planner.machine, self.node.len())
    }

    /// A rank has a ring for each other, in their order. `at` is where its rings are mapped.
    fn ring(&self, at: usize, from: usize, to: usize) -> usize {
        at + (from - usize::from(from > to)) * self.capacities().0
    }

    /// The rows of the page of flags that follow the ranks': those that progress sets, those that it
    /// reads, and the count of calls.
    fn rows(&self) -> [usize; 3] {
        [0, 1, 2].map(|row| self.node.len() + row)
    }
}

/// Of a ring from a rank of the node, and of one to or from the network. A segment is shared out among
/// a node's ranks, if unevenly, and a ring holds a round wherever in it that starts.
fn capacities(machine: &Machine, node: usize) -> (usize, usize) {
    let share = (machine.team_segment / node).max(machine.segment);
    (3 * share.next_multiple_of(GRANULE), 2 * machine.team_segment)
}

/// A call as a stream runs it.
pub(crate) struct Compiled {
    pub commands: Vec<Command>,
    pub relayed: Vec<Relayed>,
    pub scratch: Option<Arc<PoolBlock>>,
}

pub(crate) struct Workspace {
    layout: Layout,
    links: Mutex<Links>,
    /// The longest that a call has needed. Calls run one after another, so they share it.
    scratch: Mutex<Option<Arc<PoolBlock>>>,
    /// The two rings of the network.
    pinned: Vec<PoolBlock>,
    /// Absent once it is dropped.
    shared: Option<Shared>,
    gpu: Arc<Gpu>,
    finalizers: Arc<Finalizers>,
}

impl Workspace {
    /// It must be [opened](Self::open) and then [linked](Self::link).
    pub fn new(layout: Layout, gpu: Arc<Gpu>, finalizers: Arc<Finalizers>) -> Result<Self> {
        gpu.load_kernels()?;
        let ring_bytes = (layout.node.len() - 1) * layout.capacities().0;
        let shared = Some(Shared::new(&gpu, layout.place(), layout.rows()[2] + 1, ring_bytes)?);
        let (links, scratch, pinned) = Default::default();
        Ok(Self { layout, links, scratch, pinned, shared, gpu, finalizers })
    }

    fn shared(&self) -> &Shared {
        self.shared.as_ref().expect("it has not been dropped")
    }

    pub fn locator(&self) -> Locator {
        zerocopy::transmute!(self.shared().address)
    }

    /// Maps the memory of its node's other ranks, and says whether it could.
    pub fn open(&mut self, all: &[Locator]) -> bool {
        let node = self.layout.node.iter().map(|rank| zerocopy::transmute!(all[rank.index()]));
        self.shared.as_mut().is_some_and(|shared| shared.open(node))
    }

    /// Unless all ranks could open theirs, every message is relayed.
    pub fn link(&mut self, is_mapped: bool) -> Result<()> {
        let (layout, shared) = (&self.layout, self.shared.as_ref().expect("it is not dropped"));
        let (me, own, (capacity, network_capacity)) =
            (layout.place(), &shared.page, layout.capacities());
        let Links { direct, network, stamps, .. } = &mut *lock(&self.links);
        let link = |(at, peer): (usize, &Option<Mapped>)| {
            let Mapped { rings, page } = peer.as_ref().filter(|_| is_mapped)?;
            let [theirs, ours] =
                [rings.as_ref()?, shared.rings.as_ref()?].map(|it| it.handle as usize);
            let ring = |base, written, read| Ring::new(base, capacity, written, read);
            let (to, from) = (layout.ring(theirs, me, at), layout.ring(ours, at, me));
            let outbound = ring(to, page.word(me, Word::Written), own.word(at, Word::Read));
            let inbound = ring(from, own.word(at, Word::Written), page.word(me, Word::Read));
            stamps.insert((layout.node[at], true), Stamps::new(page.word(me, Word::Stamps)));
            stamps.insert((layout.node[at], false), Stamps::new(own.word(at, Word::Stamps)));
            Some((layout.node[at], Link { outbound, inbound }))
        };
        *direct = shared.peers.iter().enumerate().filter_map(link).collect();
        if direct.len() + 1 < layout.map.size() as usize {
            let [by_host, by_stream, _] = layout.rows();
            let mut ring = |writer, reader| -> Result<Ring> {
                let block = self.gpu.take(Memory::Pinned, network_capacity)?;
                let (written, read) =
                    (own.word(writer, Word::Written), own.word(reader, Word::Read));
                let ring = Ring::new(block.at, network_capacity, written, read);
                self.pinned.push(block);
                Ok(ring)
            };
            let (outbound, inbound) = (ring(by_stream, by_host)?, ring(by_host, by_stream)?);
            *network = Some(Link { outbound, inbound });
        }
        Ok(())
    }

    /// Whether no message of a call's data is relayed.
    pub fn is_direct(&self) -> bool {
        self.pinned.is_empty()
    }

    /// The commands of the next call, whose source [lies apart](Operands::gathered). After an error,
    /// or if they are not enqueued, the workspace must be [released](Self::release).
    pub fn compile(&self, call: &Operands) -> Result<Compiled> {
        let Layout { map, planner, .. } = &self.layout;
        let plan = planner.plan(map, call.me, &call.shape, None);
        let (needed, mut kept) = (plan.first().scratch_len(), lock(&self.scratch));
        if needed > kept.as_ref().map_or(0, |block| block.len) {
            *kept = Some(Arc::new(self.gpu.take(Memory::Device, needed)?));
        }
        let (scratch, links) = (kept.clone(), &mut *lock(&self.links));
        // The call before it may be on another stream.
        let before = self.turn(links.calls);
        let compiler = Compiler::new(links, call, scratch.as_ref().map_or(0, |block| block.at));
        let (mut commands, relayed) = compiler.compile(&plan, map)?;
        commands.insert(0, Command::Wait(before));
        commands.push(Command::Set(before.ahead(1)));
        Ok(Compiled { commands, relayed, scratch })
    }

    fn turn(&self, value: u32) -> Flag {
        Flag { word: self.shared().page.word(self.layout.rows()[2], Word::Written), value }
    }

    /// Lets its streams pass every wait, for good. A peer's stream may undo that, so it is repeated
    /// until they have ended.
    pub fn release(&self) {
        let links = lock(&self.links);
        let awaited = |link: &Link| [link.outbound.counts().1, link.inbound.counts().0];
        let flags = links.direct.values().chain(&links.network).flat_map(awaited);
        let counts = flags.chain([self.turn(links.calls)]).map(|flag| flag.ahead(RELEASE));
        let stamps = links.stamps.iter().filter(|((_, sends), _)| !sends);
        for flag in counts.chain(stamps.flat_map(|(_, it)| it.releases())) {
            // SAFETY: the page is mapped.
            unsafe { flag.set() };
        }
        self.pinned.iter().for_each(PoolBlock::retire);
    }
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if let Some(shared) = self.shared.take() {
            self.finalizers.spawn(|finalizer| shared.close(finalizer));
        }
    }
}
