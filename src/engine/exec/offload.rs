//! What the executor does for a run that its owner serves by other means.
//!
//! Such a run keeps its name and its place in the order, so timeouts, dead peers and disagreements
//! end it like any other. Its owner may have *child* tasks run under that name, and messages relayed.

use super::Executor;
use super::call::Call;
use super::check::Check;
use super::operands::Operands;
use super::task::{AGREEMENTS, ENVELOPE, Owner, State, StepId, Task, TaskId, fit_scratch};
use super::team::Team;
use crate::algos::{DEVICE_SEGMENT, Kind, Planner, Shape};
use crate::engine::p2p::{Message, Sink, SinkOp, Status};
use crate::engine::transport::{Peer, Transport, Usage};
use crate::engine::wire::{CallId, Header, PacketKind, Signature};
use crate::error::{Error, Result, ensure};
use crate::reduce::{Datatype, Op};
use crate::topo::Rank;
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec::Vec;

/// What a task keeps while a CUDA stream runs it.
pub(super) struct OnStream {
    /// Its signature at other times.
    signature: Signature,
    /// The numbers of the relays that have ended, until its owner takes them.
    pub relayed: Vec<u32>,
    /// The team's calls on streams before it.
    number: u32,
    investigations: u32,
}

/// A message of host memory that is moved for a stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relay {
    pub other: Rank,
    pub sends: bool,
    pub segment: u32,
    pub ordinal: u32,
    pub at: usize,
    pub len: usize,
}

/// That of the messages of a pairing, whichever call started it.
fn pairing_signature() -> Signature {
    Signature::new(Kind::Barrier, 0, Rank(0), 0, None).on_stream()
}

impl<T: Transport> Executor<T> {
    /// Leaves a reserved run to its owner, until that [ends it](Self::end_offload).
    pub fn offload(&mut self, id: TaskId) {
        self.tasks[id].state = State::Offloaded;
    }

    /// The same for a run that all its ranks give to a stream. A rank that does not disagrees.
    pub fn offload_to_stream(&mut self, id: TaskId) {
        self.has_used_streams = true;
        let task = &mut self.tasks[id];
        let (signature, (begun, ended)) = (task.signature, task.team.streamed.get());
        task.on_stream = Some(Box::new(OnStream {
            signature,
            relayed: Vec::new(),
            number: begun,
            investigations: 0,
        }));
        (task.state, task.signature) = (State::Offloaded, signature.on_stream());
        task.team.streamed.set((begun.wrapping_add(1), ended));
        self.streams += 1;
    }

    /// Ends an offloaded run if it was `served` or has failed, and otherwise starts its schedule.
    pub fn end_offload(&mut self, id: TaskId, served: Result<bool>) {
        self.fail_each(served.clone().err().map(|error| (id, error)));
        let task = &mut self.tasks[id];
        if let Some(on_stream) = task.on_stream.take() {
            let (begun, ended) = task.team.streamed.get();
            task.team.streamed.set((begun, ended.wrapping_add(1)));
            task.signature = on_stream.signature;
            self.streams -= 1;
            if let Some(team) = task.team.is_left.get().then(|| task.team.clone()) {
                self.leave(&team);
            }
        }
        let task = &mut self.tasks[id];
        match task.error {
            None if served == Ok(false) => self.start_reserved(id),
            _ => self.runner.finish(task),
        }
    }

    /// Why an offloaded run has failed, if it has.
    pub fn failure_of(&self, id: TaskId) -> Option<Error> {
        self.tasks[id].error.clone()
    }

    pub fn operands_of(&self, id: TaskId) -> Operands {
        let task = &self.tasks[id];
        let on_gpu = task.device.as_deref().filter(|it| it.is_on_gpu());
        Operands {
            name: task.call.0,
            shape: task.plan.shape().clone(),
            me: task.team.me,
            ranks: task.team.size(),
            bases: [task.src, task.dst].map(|base| base.expose_provenance()),
            on_device: on_gpu.map_or([false; 2], |buffers| buffers.sides()),
            gathered: on_gpu.map(|buffers| buffers.gathered.clone()).unwrap_or_default(),
            arithmetic: task.reduction.arithmetic(),
        }
    }

    pub fn planner(&self) -> &Planner {
        &self.planner
    }

    /// Gives an offloaded task the plan for devices or that for hosts, as all its ranks must.
    pub fn replan(&mut self, id: TaskId, for_devices: bool) -> Result<()> {
        let task = &mut self.tasks[id];
        if task.has_device_plan != for_devices {
            let Team { map, me, .. } = &*task.team;
            let other = for_devices.then(|| self.planner.for_devices(map, DEVICE_SEGMENT));
            let planner = other.as_ref().unwrap_or(&self.planner);
            let plan = planner.plan(map, *me, task.plan.shape(), None);
            fit_scratch(&mut task.slots, &plan)?;
            task.device.iter().for_each(|buffers| buffers.release_scratch());
            (task.plan, task.has_device_plan) = (plan, for_devices);
            task.bound.clear();
        }
        Ok(())
    }

    // Children

    /// Starts to add up `words` over all ranks of an offloaded run, as its agreement number `turn`.
    ///
    /// # Safety
    ///
    /// The words are left alone until the child has a [result](Self::take_result).
    pub unsafe fn start_agreement(
        &mut self,
        of: TaskId,
        turn: u32,
        words: *mut [u64],
    ) -> Result<TaskId> {
        let parent = &self.tasks[of];
        self.start_sum(of, &parent.team.clone(), (parent.call, parent.signature), turn, words)
    }

    /// The same over a team of two, once in its life. Its ranks may be in different calls.
    ///
    /// # Safety
    ///
    /// As for an agreement.
    pub unsafe fn start_pairing(
        &mut self,
        of: TaskId,
        pair: &Rc<Team>,
        turn: u32,
        words: *mut [u64],
    ) -> Result<TaskId> {
        self.start_sum(of, pair, (pair.pairing(), pairing_signature()), turn, words)
    }

    fn start_sum(
        &mut self,
        of: TaskId,
        team: &Rc<Team>,
        name: (CallId, Signature),
        turn: u32,
        words: *mut [u64],
    ) -> Result<TaskId> {
        let bytes = words.len() * size_of::<u64>();
        let shape =
            Shape { kind: Kind::Allreduce, in_place: true, element: 8, bytes, ..Shape::default() };
        let mut call = Call { shape, dst: words.cast(), may_offload: true, ..Call::default() };
        call.reduce_with(self.runner.p2p.cpu, Datatype::Uint64, Op::Sum)?;
        let mut task = self.tasks.plan(&self.planner, team, &mut call)?;
        ensure!(task.plan.segments() <= 1, NoResource, "{bytes} bytes do not fit an agreement");
        (task.call, task.signature) = name;
        (task.first_segment, task.owner) = (AGREEMENTS + turn % 2, Owner::Task(of));
        let id = self.tasks.insert(task);
        self.start_reserved(id);
        Ok(id)
    }

    /// The peers that have started a pairing, in which this rank takes no part yet.
    pub fn suitors(&self) -> impl Iterator<Item = Peer> {
        let unexpected = self.runner.p2p.unexpected();
        unexpected.filter(|(_, it)| { it.signature } == pairing_signature()).map(|(peer, _)| peer)
    }

    /// Whether that is the pairing of this team.
    pub fn is_awaited_by(&self, pair: &Team) -> bool {
        self.runner.p2p.unexpected().any(|(_, header)| { header.call } == pair.pairing())
    }

    /// Starts an offloaded call itself, on copies of its buffers in host memory. Its peers see no
    /// difference.
    ///
    /// # Safety
    ///
    /// The copies are as [`Self::prepare`] needs them, until the child has a result.
    pub unsafe fn start_on_host(&mut self, of: TaskId, copies: &Operands) -> Result<TaskId> {
        let parent = &self.tasks[of];
        let [src, dst] = copies.bases.map(core::ptr::with_exposed_provenance_mut::<u8>);
        let (team, name, may_offload) = (parent.team.clone(), parent.call, parent.may_offload);
        let (shape, reduction) = (copies.shape.clone(), parent.reduction.clone());
        let mut call = Call { shape, src, dst, reduction, may_offload, ..Call::default() };
        let mut task = self.tasks.plan(&self.planner, &team, &mut call)?;
        (task.call, task.owner) = (name, Owner::Task(of));
        task.check = Check::of(&self.planner, &team, &call.shape, self.checks_calls);
        let id = self.tasks.insert(task);
        self.start_reserved(id);
        Ok(id)
    }

    /// Frees a child that has ended, and gives its result. Each fails when the other does.
    pub fn take_result(&mut self, of: TaskId, child: TaskId) -> Option<Result<()>> {
        self.fail_each(self.failure_of(of).map(|error| (child, error)));
        if self.tasks[child].state != State::Idle {
            return None;
        }
        self.fail_each(self.failure_of(child).map(|error| (of, error)));
        self.release(child);
        Some(self.failure_of(of).map_or(Ok(()), Err))
    }

    // Streams

    /// Starts a message of a run on a stream. Its `number` is [reported](Self::take_relayed) at its end.
    ///
    /// # Safety
    ///
    /// Its memory is valid until then, or until the run has failed and [is drained](Self::is_drained).
    pub unsafe fn relay(&mut self, id: TaskId, number: u32, relay: Relay) {
        let (task, p2p) = (&self.tasks[id], &mut self.runner.p2p);
        let Relay { other, sends, segment, ordinal, at, len } = relay;
        let mut signature = task.signature_with(other, sends);
        // Each rank's envelopes give the length of its own block.
        let sender = if sends { task.team.me } else { other };
        if let (ENVELOPE, Some(block)) =
            (segment, task.plan.shape().common_blocks().get(sender.index()))
        {
            signature.bytes = block.len as u64;
        }
        let message = Message {
            peer: task.team.members.peer(other),
            header: Header::new(task.call, signature, segment, ordinal, len as u32),
            token: StepId { task: id, slot: 0, index: number }.into(),
        };
        let data = core::ptr::with_exposed_provenance_mut(at);
        // SAFETY: the caller's promise.
        let status = unsafe {
            match sends {
                true => p2p.send(message, data, None, Usage::default()),
                false => {
                    p2p.recv(message, Sink { into: data, op: SinkOp::Copy, non_temporal: false })
                }
            }
        };
        if status == Status::Done {
            self.tasks[id].on_stream.iter_mut().for_each(|it| it.relayed.push(number));
        }
        self.handle_events();
    }

    pub fn take_relayed(&mut self, id: TaskId) -> Vec<u32> {
        let on_stream = self.tasks[id].on_stream.as_mut();
        on_stream.map(|it| core::mem::take(&mut it.relayed)).unwrap_or_default()
    }

    /// Whether the network has let go of the memory of a run that has failed.
    pub fn is_drained(&self, id: TaskId) -> bool {
        !self.runner.p2p.holds_buffers(self.tasks[id].call)
    }

    pub(super) fn on_streams(&self) -> impl Iterator<Item = (TaskId, &Task)> {
        self.tasks.iter().filter(|(_, task)| task.on_stream.is_some()).take(self.streams)
    }

    /// Each team's oldest run on a stream, with the neighbours whose death it answers for. One that has
    /// said farewell after all the calls that this rank has made is owed nothing.
    pub(super) fn watches(&self) -> impl Iterator<Item = (TaskId, Peer)> {
        let mut oldest = BTreeMap::new();
        for (id, task) in self.on_streams().filter(|(_, task)| task.can_fail()) {
            let Some(on_stream) = &task.on_stream else { continue };
            let age = task.team.streamed.get().0.wrapping_sub(on_stream.number);
            let known = oldest.entry(task.team.key).or_insert((age, id));
            *known = (age, id).max(*known);
        }
        oldest.into_values().flat_map(|(_, id)| {
            let task = &self.tasks[id];
            let (failures, team) = (&self.runner.p2p.failures, &task.team);
            let has_left =
                |peer| failures.has_left_after(peer, team.all_calls(), team.streamed.get().0);
            team.neighbours().into_iter().filter(move |&it| !has_left(it)).map(move |it| (id, it))
        })
    }

    /// Shows slow runs on streams to their neighbours, ever more seldom, and gives those.
    pub(super) fn probe_for_streams(&mut self) -> Vec<Peer> {
        let watches = Vec::from_iter(self.watches());
        for watches in watches.chunk_by(|a, b| a.0 == b.0) {
            let task = &mut self.tasks[watches[0].0];
            let count = &mut task.on_stream.as_mut().expect("it is watched").investigations;
            *count = count.saturating_add(1);
            if count.is_power_of_two() && *count > 1 {
                watches.iter().for_each(|&(id, peer)| self.send_probe(id, peer));
            }
        }
        watches.into_iter().map(|(_, peer)| peer).collect()
    }

    /// Tells a team's neighbours that this rank may go although their streams are behind, as soon as
    /// its own calls on streams have ended. A team's active sets are left before it.
    pub fn leave(&mut self, team: &Rc<Team>) {
        self.teams.add(team);
        team.is_left.set(true);
        let (begun, ended) = team.streamed.get();
        let farewell = Header::new(team.all_calls(), Signature::default(), 0, 0, ended);
        for peer in if ended > 0 && ended == begun { team.neighbours() } else { Vec::new() } {
            self.runner.p2p.send_notice(peer, farewell.with(PacketKind::Farewell), Vec::new());
        }
        self.end_team_if_over(team.whole());
    }
}
