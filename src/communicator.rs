//! Collectives for Rust programs that bring their own transport. It needs `alloc`, but not `std`.

use crate::algos::{Kind, Machine, Planner, Shape};
use crate::engine::{self, Call, Executor, FRAGMENT_ALIGN, Generation, Header};
use crate::engine::{Members, Packet, Peer, TaskId, Team};
use crate::error::{Error, Result, ensure, error};
use crate::reduce::{Cpu, Datatype, Op};
use crate::topo::{Rank, RankMap};
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::task::Poll;
use zerocopy::{FromBytes, IntoBytes};

/// Carries packets between the ranks of a [`Communicator`]: whole, without loss, and in order
/// between each two. No call may wait for a peer.
pub trait Transport {
    /// The longest packet that it carries, which is at least 128 bytes.
    const MAX_PACKET: usize;

    /// Sends `head` and `body` as one packet, or gives `false` if there is no room now.
    fn send(&mut self, to: u32, head: &[u8], body: &[u8]) -> bool;

    /// Moves the oldest packet from a rank into `packet`, and gives its length.
    ///
    /// A rank also asks for packets from itself, though it sends itself none.
    fn receive(&mut self, from: u32, packet: &mut [u8]) -> Option<usize>;
}

struct Adapter<T> {
    transport: T,
    /// By peer: a buffer, and the length of the packet in it that has not been popped.
    oldest: Vec<(Vec<u8>, usize)>,
}

// SAFETY: a payload lies in its peer's buffer, which is written only after a pop.
unsafe impl<T: Transport> engine::Transport for Adapter<T> {
    fn try_send(
        &mut self,
        to: Peer,
        head: &Header,
        data: &[u8],
        _: Option<Generation>,
    ) -> Option<usize> {
        let most = (T::MAX_PACKET - Header::LEN) / FRAGMENT_ALIGN * FRAGMENT_ALIGN;
        let body = &data[..data.len().min(most)];
        self.transport.send(to.0, head.as_bytes(), body).then_some(body.len())
    }

    fn peek(&mut self, from: Peer) -> Option<Packet> {
        let (packet, len) = &mut self.oldest[from.index()];
        if !(Header::LEN..=packet.len()).contains(len) {
            packet.resize(T::MAX_PACKET, 0);
            *len = self.transport.receive(from.0, packet)?;
        }
        let (header, payload) = Header::read_from_prefix(packet.get(..*len)?).ok()?;
        Some(Packet { header, payload })
    }

    fn pop(&mut self, from: Peer) {
        self.oldest[from.index()].1 = 0;
    }

    /// Such a transport has no doorbells, so any peer may want to be read.
    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>) {
        rung.extend((0..self.oldest.len() as u32).map(Peer));
    }
}

/// A call that all ranks make, with this rank's buffers.
///
/// Where a buffer has a block for each rank, the blocks are equally long and in rank order.
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant describes its fields")]
pub enum Collective<'a> {
    /// Ends once all ranks have begun it.
    Barrier,
    /// Copies the root's `data` to that of the others.
    Bcast { root: u32, data: &'a mut [u8] },
    /// Combines the `src` of all ranks into the `dst` of each.
    Allreduce { src: &'a [u8], dst: &'a mut [u8], datatype: Datatype, op: Op },
    /// Combines the `src` of all ranks, and gives each its block in `dst`.
    ReduceScatter { src: &'a [u8], dst: &'a mut [u8], datatype: Datatype, op: Op },
    /// Puts the `src` of each rank in its block of every `dst`.
    Allgather { src: &'a [u8], dst: &'a mut [u8] },
    /// Puts block `j` of the `src` of rank `i` in block `i` of the `dst` of rank `j`.
    Alltoall { src: &'a [u8], dst: &'a mut [u8] },
}

/// One rank of a team. All ranks start the same collectives in the same order.
pub struct Communicator<T: Transport> {
    executor: Executor<Adapter<T>>,
    team: Rc<Team>,
    cpu: Cpu,
    current: Option<TaskId>,
}

/// A collective under way. Dropping it early abandons it, and fails it on ranks that wait for it.
#[must_use = "a collective advances only while it is polled"]
pub struct Running<'a, T: Transport> {
    communicator: &'a mut Communicator<T>,
    result: Option<Result<()>>,
    buffers: PhantomData<&'a mut [u8]>,
}

impl<T: Transport> Communicator<T> {
    /// Makes rank `rank` of `size`.
    pub fn new(transport: T, rank: u32, size: u32, cpu: Cpu) -> Result<Self, Error> {
        const { assert!(T::MAX_PACKET >= 128, "a transport must carry packets of 128 bytes") };
        ensure!(rank < size, InvalidParam, "rank {rank} is outside the team of {size}");
        let adapter = Adapter { transport, oldest: alloc::vec![(Vec::new(), 0); size as usize] };
        let planner = Planner { machine: Machine::default(), rules: Vec::new() };
        let team = Team::new(0, Rank(rank), Members::first(size), RankMap::one_node(size, false));
        let executor = Executor::new(adapter, size, planner, cpu);
        Ok(Self { executor, team: Rc::new(team), cpu, current: None })
    }

    /// Starts a collective, without waiting for other ranks.
    pub fn start<'a>(&'a mut self, collective: Collective<'a>) -> Result<Running<'a, T>, Error> {
        // A `Running` that was leaked has left its task behind, with buffers that may be gone.
        self.abandon();
        let mut call = self.decode(collective)?;
        // SAFETY: the buffers are borrowed while `Running` lives, and only that makes progress.
        let task = unsafe { self.executor.prepare(&self.team, &mut call, 0) }?;
        self.current = Some(task);
        self.executor.start(task);
        Ok(Running { communicator: self, result: None, buffers: PhantomData })
    }

    fn decode(&self, collective: Collective<'_>) -> Result<Call> {
        let (size, mut root, mut reduction) = (self.team.size() as usize, 0, None);
        // The blocks in the source and in the destination follow each pair of buffers.
        let (kind, src, src_blocks, dst, dst_blocks): (_, &[u8], _, &mut [u8], _) = match collective
        {
            Collective::Barrier => (Kind::Barrier, &[], 0, &mut [], 0),
            Collective::Bcast { root: from, data } => {
                root = from;
                if Rank(root) == self.team.me {
                    (Kind::Bcast, data, 1, &mut [], 0)
                } else {
                    (Kind::Bcast, &[], 0, data, 1)
                }
            }
            Collective::Allreduce { src, dst, datatype, op } => {
                reduction = Some((datatype, op));
                (Kind::Allreduce, src, 1, dst, 1)
            }
            Collective::ReduceScatter { src, dst, datatype, op } => {
                reduction = Some((datatype, op));
                (Kind::ReduceScatter, src, size, dst, 1)
            }
            Collective::Allgather { src, dst } => (Kind::Allgather, src, 1, dst, size),
            Collective::Alltoall { src, dst } => (Kind::Alltoall, src, size, dst, size),
        };
        let bytes = src.len().checked_div(src_blocks).unwrap_or(dst.len());
        let element = reduction.map_or(1, |(datatype, _)| datatype.size());
        let fits = |len, blocks| bytes.checked_mul(blocks) == Some(len);
        let whole =
            fits(src.len(), src_blocks) && fits(dst.len(), dst_blocks) && bytes % element == 0;
        ensure!(
            whole,
            InvalidParam,
            "{} and {} bytes are no buffers for this {}",
            src.len(),
            dst.len(),
            kind.name()
        );
        ensure!((root as usize) < size, InvalidParam, "root {root} is outside the team of {size}");

        let shape = Shape { kind, root: Rank(root), element, bytes, ..Shape::default() };
        let mut call = Call { shape, src: src.as_ptr(), dst: dst.as_mut_ptr(), ..Call::default() };
        if let Some((datatype, op)) = reduction {
            call.reduce_with(self.cpu, datatype, op)?;
        }
        Ok(call)
    }

    fn abandon(&mut self) {
        if let Some(task) = self.current.take() {
            self.executor.fail(task, error!(NoMessage, "the call was abandoned"));
            self.executor.take_finished();
            self.executor.release(task);
        }
    }
}

impl<T: Transport> Running<'_, T> {
    /// Does what can be done now, and gives the result once there is one.
    pub fn poll(&mut self) -> Poll<Result<(), Error>> {
        if self.result.is_none() {
            let executor = &mut self.communicator.executor;
            executor.progress();
            self.result = executor.take_finished().map(|(_, result)| result);
        }
        self.result.clone().map_or(Poll::Pending, Poll::Ready)
    }

    /// Polls until there is a result.
    pub fn wait(mut self) -> Result<(), Error> {
        loop {
            match self.poll() {
                Poll::Ready(result) => return result,
                Poll::Pending => core::hint::spin_loop(),
            }
        }
    }
}

impl<T: Transport> Drop for Running<'_, T> {
    fn drop(&mut self) {
        self.communicator.abandon();
    }
}
