//! One run of a call that may go to NCCL: the vote, the set-up if it is the first, and the launch.
//!
//! Every decision follows from sums that all ranks see alike. While NCCL works they go on adding up
//! their states, so that a failure or a death, of which NCCL would tell nobody, reaches them all.

use super::host::HostName;
use super::nccl::{Route, say_once};
use super::offload::{Agreement, Attempt, Outcome};
use super::oob::until;
use crate::algos::Kind;
use crate::config::log::{self, Level};
use crate::cuda;
use crate::error::{Result, ensure, error};
use crate::hash::digest;
use crate::transport::nccl::{GpuLock, Nccl, NcclComm, NcclWork};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How often ranks that wait for NCCL compare their states.
const BEAT: Duration = Duration::from_millis(100);
/// How long NCCL's set-up may take, once all ranks have started it.
const SET_UP_LIMIT: Duration = Duration::from_secs(300);

/// What a rank would give NCCL to do, and where.
pub(super) struct Assignment {
    pub work: NcclWork,
    pub cuda: Rc<cuda::CudaContext>,
    pub gpu: u128,
}

/// The proposal to run a call on NCCL.
pub(super) struct Proposal {
    pub route: Rc<Route>,
    pub kind: Kind,
    pub on_device: bool,
    pub assignment: Option<Assignment>,
}

/// A rank's yes, which keeps its other calls from NCCL.
struct Reservation<'a> {
    route: &'a Route,
    assignment: &'a Assignment,
    nccl: &'static Nccl,
    _lock: GpuLock,
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        self.route.is_reserved.set(false);
    }
}

impl Proposal {
    pub fn attempt(self: Rc<Self>, agreement: Rc<Agreement>) -> Attempt {
        Box::pin(async move {
            let outcome = match self.vote(&agreement).await? {
                Some(reservation) => reservation.serve(&agreement).await?,
                None => Outcome::Declined,
            };
            self.trace(outcome);
            Ok(outcome)
        })
    }

    fn reservation(&self) -> Option<Reservation<'_>> {
        let (route, assignment) = (&*self.route, self.assignment.as_ref()?);
        let elsewhere = |it: &NcclComm| !Rc::ptr_eq(&it.context, &assignment.cuda);
        if route.closed.get()
            || route.is_reserved.get()
            || route.communicator.borrow().as_ref().is_some_and(elsewhere)
        {
            return None;
        }
        if cuda::any_stream_waits() {
            say_once(
                Level::Info,
                "a stream waits for a triggered post, and NCCL might wait for it",
            );
            return None;
        }
        let nccl = Nccl::load().inspect_err(|why| route.rule_out(why)).ok()?;
        let lock = GpuLock::try_lock(assignment.gpu)?;
        route.is_reserved.set(true);
        Some(Reservation { route, assignment, nccl, _lock: lock })
    }

    /// Gives this rank's reservation if all ranks have one.
    async fn vote(&self, agreement: &Agreement) -> Result<Option<Reservation<'_>>> {
        let (route, reservation) = (&*self.route, self.reservation());
        let work = reservation.as_ref().map(|reservation| &reservation.assignment.work);
        let (sent, balance) = work.map_or((0, 0), |work| (work.sent(), work.balance()));
        let mut ballot = [reservation.is_none().into(), route.closed.get().into(), sent, balance];
        agreement.sum(&mut ballot).await?;
        let [noes, closed, sent, balance] = ballot;
        if closed > 0 {
            route.close(Level::Info, "another rank cannot use it; its log says why");
            drop(reservation);
            let unused = if route.is_reserved.get() { None } else { route.communicator.take() };
            if let Some(mut communicator) = unused {
                until(|| Ok(communicator.abort())).await?;
            }
            return Ok(None);
        }
        let is_long = !self.kind.is_pairwise() || sent / route.size as u64 >= route.min_length as _;
        Ok(reservation.filter(|_| noes == 0 && balance == 0 && is_long))
    }

    fn trace(&self, outcome: Outcome) {
        let Route { me, label, traces, .. } = *self.route;
        if traces && self.on_device {
            let (name, by) =
                (self.kind.name(), if outcome == Outcome::Served { "NCCL" } else { "CUDA" });
            let line = format_args!("coll_route: {name} on TL_{by}, team_id {label}, rank {me}");
            log::write(Level::Info, line);
        }
    }
}

impl Reservation<'_> {
    /// Runs the call on NCCL. Whatever goes wrong closes the route, and aborts the communicator.
    async fn serve(self, agreement: &Agreement) -> Result<Outcome> {
        let (route, kept) = (self.route, self.route.communicator.take());
        let is_new = kept.is_none();
        let mut communicator = kept.unwrap_or_else(|| {
            NcclComm::new(self.nccl, self.assignment.cuda.clone(), route.finalizers.clone())
        });
        let outcome = self.run(agreement, &mut communicator, is_new).await;
        if outcome == Ok(Outcome::Served) {
            route.communicator.replace(Some(communicator));
            return outcome;
        }
        route.close(Level::Info, "a call has failed on it");
        until(|| Ok(communicator.abort())).await?;
        outcome
    }

    async fn run(
        &self,
        agreement: &Agreement,
        comm: &mut NcclComm,
        is_new: bool,
    ) -> Result<Outcome> {
        if is_new {
            if let Err(why) = self.compare_gpus(agreement).await? {
                self.route.rule_out(why);
                return Ok(Outcome::Declined);
            }
            if let Err(why) = self.set_up(agreement, comm).await? {
                self.route.close(Level::Warn, why);
                return Ok(Outcome::Declined);
            }
        }
        // SAFETY: all earlier work has ended on all ranks, and the request runs until this has, or
        // until the abort.
        let launched = unsafe { comm.launch(&self.assignment.work) };
        await_all(agreement, || launched.clone().and_then(|()| comm.has_ended())).await??;
        Ok(Outcome::Served)
    }

    /// Whether NCCL would take these ranks. Here and below, the outer error is the call's own, and
    /// the inner is one that all ranks get.
    async fn compare_gpus(&self, agreement: &Agreement) -> Result<Result<()>> {
        let mut gpus = vec![[0; 2]; self.route.size as usize];
        let place = digest((self.assignment.gpu, HostName::of_this_host()));
        gpus[self.route.me.index()] = [place, self.nccl.version() as u64];
        agreement.sum(gpus.as_flattened_mut()).await?;
        gpus.sort_unstable();
        let check = |pair: &[[u64; 2]]| {
            let ([place, one], [next, other]) = (pair[0], pair[1]);
            ensure!(one == other, NotSupported, "ranks have its versions {one} and {other}");
            ensure!(place != next || self.route.shared_gpus, NotSupported, "ranks share a GPU");
            Ok(())
        };
        Ok(gpus.windows(2).try_for_each(check))
    }

    async fn set_up(&self, agreement: &Agreement, comm: &mut NcclComm) -> Result<Result<()>> {
        let Route { me, size, .. } = *self.route;
        let make = |_: &_| self.nccl.new_id();
        let made = if me.0 == 0 { self.assignment.cuda.enter(make) } else { Ok([0; 16]) };
        if let Err(why) = await_all(agreement, || made.clone().map(|_| true)).await? {
            return Ok(Err(why));
        }
        let mut id = made?;
        agreement.sum(&mut id).await?;

        let (started, since) = (comm.join(id, me, size), Instant::now());
        await_all(agreement, || {
            started.clone()?;
            ensure!(since.elapsed() < SET_UP_LIMIT, TimedOut, "its set-up took {SET_UP_LIMIT:?}");
            comm.has_joined()
        })
        .await
    }
}

/// Waits until something has ended on all ranks, or has failed on any.
async fn await_all(
    agreement: &Agreement,
    mut has_ended: impl FnMut() -> Result<bool>,
) -> Result<Result<()>> {
    loop {
        let (since, mut ended) = (Instant::now(), has_ended());
        while ended == Ok(false) && since.elapsed() < BEAT {
            agreement.next_progress().await?;
            ended = has_ended();
        }
        let mut states = [(ended == Ok(false)).into(), ended.is_err().into()];
        agreement.sum(&mut states).await?;
        match states {
            [0, 0] => return Ok(Ok(())),
            [_, 0] => {}
            _ => return Ok(ended.and(Err(error!(Io, "NCCL failed on another rank; see its log")))),
        }
    }
}
