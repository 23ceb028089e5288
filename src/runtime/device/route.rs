//! What a team has set up for calls that are enqueued whole: a communicator of NCCL's, and a workspace.
//!
//! Each is made by the first call that needs it, and all ranks come to the same answer.

use crate::algos::DEVICE_SEGMENT;
use crate::config::NcclUse;
use crate::config::log::{self, Level};
use crate::cuda::Gpu;
use crate::engine::Operands;
use crate::error::{Error, Result, ensure, error};
use crate::hash::digest;
use crate::runtime::offload::Run;
use crate::runtime::team::{ActiveSet, TeamId};
use crate::transport::nccl::{Nccl, NcclComm, NcclWork};
use crate::transport::workspace::{Layout, Workspace};
use std::fmt::Display;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long NCCL's set-up may take, once all ranks have started it.
const SET_UP_LIMIT: Duration = Duration::from_secs(300);
/// The segments of a send and its receive. A rank may have a workspace for each of many peers.
const PAIR_SEGMENT: usize = 4 << 20;

/// Those of a team, or of two of its ranks.
pub(in crate::runtime) struct Routes {
    pub(super) team: TeamId,
    pub(super) pair: Option<ActiveSet>,
    pub(super) plain: Route,
    /// A team uses the first. A pair has one for each sender, so that neither waits for the other.
    pub(super) triggered: [Route; 2],
    /// Whether a thread has started to set a pair up, and how that ended.
    pub(super) is_claimed: AtomicBool,
    pub(super) paired: OnceLock<Result<()>>,
}

impl Routes {
    pub fn new(team: TeamId, pair: Option<ActiveSet>) -> Self {
        let (plain, triggered, is_claimed, paired) = Default::default();
        Self { team, pair, plain, triggered, is_claimed, paired }
    }
}

#[derive(Default)]
pub(super) struct Route {
    /// That of its first call.
    pub gpu: OnceLock<Arc<Gpu>>,
    nccl: OnceLock<Option<Arc<NcclComm>>>,
    workspace: OnceLock<Arc<Workspace>>,
    /// Why it is of no more use.
    pub failure: OnceLock<Error>,
}

#[derive(Clone)]
pub(super) enum Backend {
    Nccl(Arc<NcclComm>),
    Workspace(Arc<Workspace>),
}

impl Backend {
    /// As libucc's logs name it.
    pub fn name(backend: Option<&Self>) -> &'static str {
        if matches!(backend, Some(Self::Nccl(_))) { "TL_NCCL" } else { "TL_CUDA" }
    }

    /// Has the streams that run its calls go on to their ends, with wrong data. Call it until they
    /// have, and until it says that it has done its part.
    pub fn abort(&self) -> bool {
        match self {
            Self::Nccl(comm) => comm.abort(),
            Self::Workspace(workspace) => {
                workspace.release();
                true
            }
        }
    }

    /// After an abort: whether it will enqueue nothing more.
    pub fn is_quiet(&self) -> bool {
        !matches!(self, Self::Nccl(comm) if !comm.is_quiet())
    }
}

impl Route {
    /// Whether its calls may be on this GPU.
    pub fn accepts(&self, gpu: &Arc<Gpu>) -> bool {
        self.gpu.get().is_none_or(|own| Arc::ptr_eq(own, gpu))
    }

    /// NCCL, if it serves this call and these ranks.
    pub async fn nccl_for(
        &self,
        run: &Run,
        gpu: &Arc<Gpu>,
        call: &Operands,
    ) -> Result<Option<Backend>> {
        if NcclWork::serves(call) {
            Ok(self.nccl(run, gpu).await?.map(Backend::Nccl))
        } else {
            Ok(None)
        }
    }

    pub async fn nccl(&self, run: &Run, gpu: &Arc<Gpu>) -> Result<Option<Arc<NcclComm>>> {
        self.gpu.get_or_init(|| gpu.clone());
        if self.nccl.get().is_none() {
            let is_named = run.context().settings.nccl == NcclUse::Named;
            let (made, level) = match choose_nccl(run, gpu).await? {
                Ok(nccl) => (connect(run, nccl, gpu).await?, Level::Warn),
                Err(why) => (Err(why), if is_named { Level::Warn } else { Level::Info }),
            };
            _ = self.nccl.set(made.inspect_err(|why| say_no_nccl(level, why)).ok().map(Arc::new));
        }
        Ok(self.nccl.get().cloned().flatten())
    }

    pub async fn workspace(&self, run: &Run, gpu: &Arc<Gpu>) -> Result<Arc<Workspace>> {
        self.gpu.get_or_init(|| gpu.clone());
        if let Some(workspace) = self.workspace.get() {
            return Ok(workspace.clone());
        }
        let segment = if run.is_pairing() { PAIR_SEGMENT } else { DEVICE_SEGMENT };
        let layout = run.with_team(|executor, team| Layout {
            me: team.me,
            map: team.map.clone(),
            node: team.node().collect(),
            planner: executor.planner().for_devices(&team.map, segment),
        })?;
        let mut workspace = Workspace::new(layout, gpu.clone(), run.context().finalizers.clone())?;
        let locators = run.gather(workspace.locator()).await?;
        let mut failures = [(!workspace.open(&locators)).into()];
        run.sum(&mut failures).await?;
        workspace.link(failures == [0])?;
        Ok(self.workspace.get_or_init(|| Arc::new(workspace)).clone())
    }
}

pub(super) fn say_no_nccl(level: Level, why: impl Display) {
    log::once(level, format_args!("NCCL is not used: {why}"));
}

/// Whether all ranks have NCCL, and it would take them. Here and below, the outer error is the run's
/// own, and the inner is one that all ranks get.
async fn choose_nccl(run: &Run, gpu: &Gpu) -> Result<Result<&'static Nccl>> {
    let settings = &run.context().settings;
    let own = (|| {
        ensure!(settings.nccl != NcclUse::Never, NotSupported, "UCC_TLS leaves it out");
        let uuid = gpu.context.primary_uuid()?;
        Ok((Nccl::load()?, digest((uuid, log::host_name()))))
    })();
    let record = |&(nccl, place): &(&Nccl, u64)| {
        [place, nccl.version() as u64, settings.nccl_shared_gpus.into()]
    };
    let mut all = run.gather(own.as_ref().map_or([0; 3], record)).await?;
    all.sort_unstable();
    let may_share = all.iter().all(|&[.., may_share]| may_share != 0);
    let check = |pair: &[[u64; 3]]| {
        let ([place, one, _], [next, other, _]) = (pair[0], pair[1]);
        ensure!(one != 0, NotSupported, "another rank cannot use it; its log says why");
        ensure!(one == other, NotSupported, "ranks have its versions {one} and {other}");
        ensure!(place != next || may_share, NotSupported, "ranks share a GPU");
        Ok(())
    };
    Ok(own.and_then(|(nccl, _)| all.windows(2).try_for_each(check).map(|()| nccl)))
}

async fn connect(run: &Run, nccl: &'static Nccl, gpu: &Gpu) -> Result<Result<NcclComm>> {
    let (me, size) = run.with_team(|_, team| (team.me, team.size()))?;
    let made = if me.0 == 0 { gpu.context.enter(|_| nccl.new_id()) } else { Ok([0; 16]) };
    if let Err(why) = run.all(|| made.clone().map(|_| true)).await? {
        return Ok(Err(why));
    }
    let mut id = made?;
    run.sum(&mut id).await?;

    let (finalizers, since) = (run.context().finalizers.clone(), Instant::now());
    let comm = NcclComm::join((nccl, id), (me, size), gpu.context.clone(), finalizers);
    let has_joined = || {
        if since.elapsed() > SET_UP_LIMIT {
            return Err(error!(TimedOut, "its set-up took {SET_UP_LIMIT:?}"));
        }
        comm.as_ref().map_err(Error::clone)?.is_ready("start")
    };
    let joined = run.all(has_joined).await;
    if joined != Ok(Ok(())) {
        comm.iter().for_each(|comm| _ = comm.abort());
    }
    Ok(joined?.and(comm))
}
