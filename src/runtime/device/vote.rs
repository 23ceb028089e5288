//! A long plain post, whose ranks first find out whether they all have their buffers on GPUs.
//!
//! A rank with host buffers cannot know what the others have. So whether a call votes depends only
//! on what all its ranks know alike: their set-up, and the call's kind, length and reduction.

use super::gpu_lock::GpuLock;
use super::program::{Program, check_alignment};
use super::route::{Backend, Route, say_no_nccl};
use crate::config::log::{self, Level};
use crate::config::{NcclUse, Settings};
use crate::cuda::{self, Gpu};
use crate::engine::{Call, Operands};
use crate::error::Result;
use crate::hash::mix;
use crate::runtime::offload::{Outcome, Run};
use crate::runtime::oob::until;
use crate::topo::Rank;
use std::sync::Arc;

/// The commands that are enqueued at a time. More could fill the queue, and so block progress.
const COMMANDS: usize = 128;

/// What a rank says at set-up. A domain votes only if all say yes, so jobs without CUDA never do.
pub(in crate::runtime) fn is_candidate(settings: &Settings) -> bool {
    settings.nccl == NcclUse::Named || cuda::is_loaded()
}

/// `votes` is the domain's.
pub(super) fn is_due(settings: &Settings, votes: bool, call: &Call) -> bool {
    let is_long = match call.shape.kind.is_pairwise() {
        // No rank knows their length, so even the shortest would have to vote.
        true => settings.nccl == NcclUse::Named,
        false => call.shape.bytes >= settings.nccl_min_length,
    };
    if is_long && !votes && settings.nccl != NcclUse::Never {
        let why = "a rank loaded CUDA only after its context was made; name nccl in UCC_TLS";
        say_no_nccl(Level::Info, why);
    }
    is_long && votes
}

/// What each rank says, and all ranks' sums.
#[derive(Default)]
struct Ballot {
    on_host: u64,
    /// It cannot enqueue the call whole just now.
    busy: u64,
    /// In a pairwise call, the bytes that it sends. The balance adds up to zero if each send meets a
    /// receive of its length.
    sent: u64,
    balance: u64,
}

impl Ballot {
    fn of(call: &Operands) -> Self {
        let mut ballot = Self { on_host: (!call.is_all_on_device()).into(), ..Self::default() };
        // Rank 0 gives its blocks' lengths to each other rank, as it were.
        let share = if call.me == Rank(0) { u64::from(call.ranks - 1) } else { u64::MAX };
        ballot.balance = call.shape.common_digest().wrapping_mul(share);
        let others = (0..call.ranks).map(Rank).filter(|&rank| rank != call.me);
        for other in others.take_while(|_| call.shape.kind.is_pairwise()) {
            let name = |from: Rank, to: Rank, bytes| mix(mix(from.0.into(), to.0.into()), bytes);
            let [sent, received] = call.exchange_with(other).map(|len| len.map(|len| len as u64));
            ballot.sent += sent.unwrap_or(0);
            ballot.balance = (ballot.balance)
                .wrapping_add(sent.map_or(0, |bytes| name(call.me, other, bytes)))
                .wrapping_sub(received.map_or(0, |bytes| name(other, call.me, bytes)));
        }
        ballot
    }

    async fn cast(self, run: &Run) -> Result<Self> {
        let mut words = [self.on_host, self.busy, self.sent, self.balance];
        run.sum(&mut words).await?;
        let [on_host, busy, sent, balance] = words;
        Ok(Self { on_host, busy, sent, balance })
    }
}

/// Takes part in the vote of a call that this rank runs on the host.
pub(super) async fn decline(run: &Run) -> Result<()> {
    Ballot { on_host: 1, ..Ballot::default() }.cast(run).await.map(drop)
}

pub(super) async fn serve(run: &Run, route: &Route, call: Operands) -> Result<Outcome> {
    let (own, reserved) = (Ballot::of(&call), reserve(run, route, &call));
    let all = Ballot { busy: reserved.is_none().into(), ..own }.cast(run).await?;
    let least = run.context().settings.nccl_min_length as u64;
    let is_long = !call.shape.kind.is_pairwise() || all.sent / u64::from(call.ranks) >= least;
    let is_on_devices = all.on_host == 0 && all.balance == 0 && is_long;
    let mut served = None;
    if let Some((gpu, _lock)) = reserved.filter(|_| is_on_devices && all.busy == 0) {
        let ran = run_whole(run, route, gpu, &call).await;
        served = ran.inspect_err(|why| _ = route.failure.set(why.clone()))?;
    }
    if call.on_device.contains(&true) {
        trace(run, &call, served.as_ref());
    }
    if served.is_some() {
        return Ok(Outcome::Served);
    }
    // The same plan as the workspace's, so that a sum's bits do not depend on who was busy.
    run.with(|executor| executor.replan(run.task, is_on_devices)).map(|()| Outcome::Declined)
}

/// This rank's GPU and its one turn, if it could enqueue the call whole.
fn reserve(run: &Run, route: &Route, call: &Operands) -> Option<(Arc<Gpu>, GpuLock)> {
    if route.failure.get().is_some() || !call.is_all_on_device() || check_alignment(call).is_err() {
        return None;
    }
    if cuda::serves_streams() {
        say_no_nccl(
            Level::Info,
            "plain posts could get in the way of an execution engine's stream",
        );
        return None;
    }
    let gpu = match call.device_addresses().next() {
        // A rank with nothing to move follows the others, once it is known which GPU is its own.
        None => route.gpu.get()?.clone(),
        Some(_) => run.context().gpus.holding(call.device_addresses())?,
    };
    let lock = GpuLock::try_lock(gpu.context.handle.addr()).filter(|_| route.accepts(&gpu))?;
    Some((gpu, lock))
}

/// Runs the call on the GPU's side stream, and says what did. It ends on no rank before it has on all,
/// as one that fails lets its stream go on with wrong data.
async fn run_whole(
    run: &Run,
    route: &Route,
    gpu: Arc<Gpu>,
    call: &Operands,
) -> Result<Option<Backend>> {
    let backend = match route.nccl_for(run, &gpu, call).await? {
        Some(nccl) => nccl,
        // Between nodes the executor does better, as it may give device memory to the network.
        None if run.with_team(|_, team| team.node().count() < team.size() as usize)? => {
            return Ok(None);
        }
        None => match route.workspace(run, &gpu).await? {
            workspace if workspace.is_direct() => Backend::Workspace(workspace),
            _ => return Ok(None),
        },
    };
    let program = Program::new(backend.clone(), gpu.clone(), call.clone(), false)?;
    let stream = gpu.side_stream().handle()?;
    let (mut enqueued, mut event) = (None, None);
    let mut has_ended = || loop {
        // A kernel that gives up also ends, so NCCL is asked again after the event has passed.
        let has_passed =
            event.map_or(Ok(enqueued.is_none()), |it| gpu.side_stream().has_passed(it))?;
        if !program.is_enqueued()? {
            // NCCL's thread may need this core.
            std::thread::yield_now();
            return Ok(false);
        } else if !has_passed {
            event.get_or_insert_with(|| gpu.side_stream().record());
            return Ok(false);
        } else if enqueued == Some(program.len()) {
            return Ok(true);
        }
        let start = enqueued.unwrap_or(0);
        let end = *enqueued.insert(program.len().min(start + COMMANDS));
        event = None;
        // SAFETY: the stream is the GPU's own, and all is kept until it is idle. The turn orders the calls.
        unsafe { program.enqueue(start..end, stream, None) }?;
    };
    let result = run.all(|| has_ended().inspect_err(|why| run.fail(why))).await.flatten();
    if result.is_err() {
        until(|| {
            Ok(backend.abort() && backend.is_quiet() && gpu.side_stream().is_idle() != Ok(false))
        })
        .await?;
    }
    result.map(|()| Some(backend))
}

pub(super) fn trace(run: &Run, call: &Operands, backend: Option<&Backend>) {
    if run.context().settings.traces(call.me) {
        let (name, by, me) = (call.shape.kind.name(), Backend::name(backend), call.me);
        log::write(
            Level::Info,
            format_args!("coll_route: {name} on {by}, team_id {}, rank {me}", run.label),
        );
    }
}
