//! Calls on CUDA memory that do not take the executor's steps one by one.
//!
//! | Call | Way | Module |
//! |---|---|---|
//! | Triggered, all on the GPU, matched in order | NCCL or the workspace, on the client's stream | [`triggered`] |
//! | Any other triggered one | The stream waits while the host runs it | [`through_host`] |
//! | Plain and long | Ranks vote; then NCCL, the workspace, or the executor with a plan for devices | [`vote`] |
//! | Plain and short | The host runs it, between a download and an upload | [`through_host`] |
//!
//! Once a triggered post has returned, its run needs no call to the driver. That could wait for a lock
//! whose holder waits for the stream. Nor does the post itself call the driver under the context's lock.

mod enqueued;
mod gpu_lock;
mod pairing;
mod program;
mod route;
mod stop;
mod through_host;
mod triggered;
mod vote;

pub(super) use route::Routes;
pub(super) use through_host::Gate;

use super::context::Context;
use super::offload::{Offload, Run};
use super::team::{ActiveSet, Joined, TeamId};
use crate::algos::Kind;
use crate::cuda::Kernel;
use crate::engine::{Call, Executor, Reduction};
use crate::transport::Router;
use std::sync::Arc;

/// A plain call below this length takes two copies, in place of one or two for each message.
const SHORT: usize = 16 << 10;

/// Progress polls each offloaded run, but only the steps that can go on. So beyond this many, a short
/// call takes steps.
const FEW: usize = 8;

/// What a request knows of these ways, if it may take any. All its ranks agree on `votes`, and those
/// with one kind of memory on `streams`.
#[derive(Clone)]
pub(super) struct Ways {
    routes: Arc<Routes>,
    /// Whether each run that is not enqueued whole starts with a vote.
    votes: bool,
    streams: bool,
    is_short: bool,
}

impl Ways {
    /// `votes` is the team's domain's.
    #[cold]
    pub fn of(
        context: &Context,
        (id, team): (TeamId, &mut Joined),
        set: Option<ActiveSet>,
        votes: bool,
        call: &Call,
    ) -> Option<Self> {
        let (settings, shape) = (&context.settings, &call.shape);
        let size = set.map_or(team.all.size(), |set| set.size());
        let has_kernel = match call.reduction {
            Reduction::None => true,
            Reduction::Builtin(_, datatype, op) => Kernel::alignment(datatype, op).is_some(),
            Reduction::Custom(_) => false,
        };
        let is_fit = has_kernel && (shape.bytes > 0 || shape.kind.is_pairwise());
        let is_message = shape.kind == Kind::Bcast && size == 2;
        let streams =
            is_fit && call.may_stream && !settings.check_calls && (set.is_none() || is_message);
        let votes = is_fit && set.is_none() && size > 1 && vote::is_due(settings, votes, call);
        let is_short = call.device.as_ref().is_some_and(|it| it.is_on_gpu())
            && shape.longer_side(team.all.me, size) < SHORT
            && size > 1;
        (votes || streams || is_short).then(|| Self {
            routes: team.routes(id, set),
            votes,
            streams,
            is_short,
        })
    }

    pub fn votes(&self) -> bool {
        self.votes
    }

    /// Takes over the reserved run of a plain post, unless the executor is to run it. So many `others`
    /// are offloaded now.
    pub fn offload(
        &self,
        run: Run,
        executor: &mut Executor<Router>,
        others: usize,
    ) -> Option<Offload> {
        if !self.votes && (!self.is_short || others >= FEW) {
            return None;
        }
        let (call, task) = (executor.operands_of(run.task), run.task);
        let offload = if self.votes {
            let routes = self.routes.clone();
            let is_on_host = !call.is_all_on_device() && !call.on_device.contains(&true);
            Offload::new(run, is_on_host, async move |run| {
                vote::serve(run, &routes.plain, call).await
            })
        } else {
            let gpu = run.context().gpus.holding(call.device_addresses())?;
            Offload::new(run, false, async move |run| {
                through_host::serve_plain(run, gpu, call).await
            })
        };
        executor.offload(task);
        Some(offload)
    }
}

pub(super) use vote::is_candidate;
