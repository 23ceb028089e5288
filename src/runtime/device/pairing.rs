//! Set-up that a triggered post waits for, and that of two ranks for their sends and receives.
//!
//! The first message between two ranks sets up both directions, whichever each posts first. Ranks
//! that wait for each other in a ring would never get there, so one that waits also answers another
//! who waits for it. It answers only a lower rank while it is pairing itself, which leaves no cycle.

use super::route::Routes;
use crate::cuda::Gpu;
use crate::error::Result;
use crate::runtime::context::State;
use crate::runtime::offload::Run;
use crate::runtime::oob::poll;
use crate::runtime::team::ActiveSet;
use crate::topo::Rank;
use crate::transport::nccl::NcclWork;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

/// A posting thread, which holds no lock.
pub(super) struct Poster<'a> {
    pub run: &'a Run,
    pub routes: &'a Routes,
    pub gpu: &'a Arc<Gpu>,
}

impl Poster<'_> {
    /// Makes progress until the future has ended.
    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        loop {
            if let Poll::Ready(output) = poll(future.as_mut()) {
                return output;
            }
            _ = self.run.context().progress();
            if let Some(routes) = self.suitor() {
                // A failure is the run's too, and so ends the future.
                _ = Poster { routes: &routes, ..*self }.pair();
            }
            // NCCL's threads may need this core.
            std::thread::yield_now();
        }
    }

    /// Sets its pair up, or waits for the thread that does.
    pub fn pair(&self) -> Result<()> {
        let Routes { team, pair: Some(pair), is_claimed, paired, .. } = self.routes else {
            return Ok(());
        };
        // Relaxed: the result is published by its own cell.
        if !is_claimed.swap(true, Relaxed) {
            _ = paired.set(self.wait(self.connect(&self.run.pairing(*team, *pair))));
        }
        self.wait(self.run.until(|| paired.get().cloned().transpose().map(|it| it.is_some())))
    }

    async fn connect(&self, run: &Run) -> Result<()> {
        let me = run.with_team(|_, pair| pair.me)?;
        for (route, sender) in self.routes.triggered.iter().zip([0, 1].map(Rank)) {
            let Some(comm) = route.nccl(run, self.gpu).await? else {
                route.workspace(run, self.gpu).await?;
                continue;
            };
            // NCCL connects at the first message, whose post would wait for the other rank's.
            let stream = self.gpu.side_stream().handle()?;
            // SAFETY: the communicator is new, and the message is empty.
            let sent = unsafe { comm.launch(&NcclWork::message(me, sender, 0, 0), stream) };
            run.all(|| sent.clone().and_then(|()| comm.is_ready("connect"))).await??;
        }
        Ok(())
    }

    /// The routes to a rank of the team that waits to pair with this one, and may be answered now.
    fn suitor(&self) -> Option<Arc<Routes>> {
        let State { domains, teams, .. } = &mut *self.run.context().state.lock().ok()?;
        let team = self.routes.team.find(teams).ok()?;
        let (domain, all) = (&domains[team.domain], team.all.clone());
        let is_pairing = self.routes.pair.is_some() && self.routes.paired.get().is_none();
        domain.executor.suitors().find_map(|peer| {
            let other = all.members.rank_of(peer).filter(|&other| other < all.me || !is_pairing)?;
            let pair = ActiveSet::pair(all.me, other);
            domain.executor.is_awaited_by(team.group(Some(pair), domain)).then_some(())?;
            Some(team.routes(self.routes.team, Some(pair)))
                .filter(|it| !it.is_claimed.load(Relaxed))
        })
    }
}
