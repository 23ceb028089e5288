//! Lets a future serve a run in place of its schedule.
//!
//! Progress polls the future. What that sends bears the run's name and signature, so timeouts, dead
//! peers and disagreements end it like any other.

use super::context::{Context, State};
use super::oob::{poll, until};
use super::requests::Prepared;
use super::team::{ActiveSet, TeamId};
use crate::engine::{self, Executor, Operands, TaskId};
use crate::error::{Error, Result, error};
use crate::transport::Router;
use std::cell::Cell;
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

/// The words of one exchange, which must fit in one segment.
const WORDS: usize = 512;
/// How often ranks that wait for something of their own compare their states.
const BEAT: Duration = Duration::from_millis(100);

/// Who runs a call. All ranks come to the same answer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    /// No buffer was touched, and the schedule runs.
    Declined,
    Served,
}

/// A future's handle on its offloaded run. Its calls fail once the run has.
pub(super) struct Run {
    context: NonNull<Context>,
    pub domain: usize,
    pub task: TaskId,
    /// What logs call its team.
    pub label: u64,
    /// Set while progress polls the future. A posting thread holds no lock, and takes one for each call.
    held: Cell<Option<NonNull<Executor<Router>>>>,
    /// The two ranks that agree, if those are not the run's own.
    pair: Option<(TeamId, ActiveSet)>,
    turns: Cell<u32>,
}

impl Run {
    pub fn new(context: &Context, record: &Prepared) -> Self {
        let &Prepared { domain, task, team_label: label, .. } = record;
        let (held, turns) = Default::default();
        Self { context: context.into(), domain, task, label, held, pair: None, turns }
    }

    /// A second handle, which makes no agreements.
    pub fn again(&self) -> Self {
        Self { held: Cell::new(None), turns: Cell::new(0), ..*self }
    }

    /// For a posting thread, whose run waits while two ranks of its team agree.
    pub fn pairing(&self, team: TeamId, pair: ActiveSet) -> Self {
        Self { pair: Some((team, pair)), ..self.again() }
    }

    pub fn is_pairing(&self) -> bool {
        self.pair.is_some()
    }

    pub fn context(&self) -> &Context {
        // SAFETY: a context ends its runs before it goes.
        unsafe { self.context.as_ref() }
    }

    /// `act` calls nothing of this run.
    pub fn with<T>(&self, act: impl FnOnce(&mut Executor<Router>) -> T) -> T {
        match self.held.get() {
            // SAFETY: `Offload::advance` has lent it for the poll, and this is its only use.
            Some(mut executor) => act(unsafe { executor.as_mut() }),
            None => act(&mut self.lock().domains[self.domain].executor),
        }
    }

    fn lock(&self) -> super::lock::Guard<'_, State> {
        self.context().state.lock().expect("this thread has locked it to post the run")
    }

    /// Also gives the ranks that agree.
    pub fn with_team<T>(
        &self,
        act: impl FnOnce(&mut Executor<Router>, &Rc<engine::Team>) -> T,
    ) -> Result<T> {
        let Some((team, pair)) = self.pair else {
            return Ok(self.with(|executor| {
                let team = executor.team_of(self.task).clone();
                act(executor, &team)
            }));
        };
        let State { domains, teams, .. } = &mut *self.lock();
        let domain = &mut domains[self.domain];
        let pair = team.find(teams)?.group(Some(pair), domain);
        Ok(act(&mut domain.executor, pair))
    }

    /// Fails it now, which tells its peers.
    pub fn fail(&self, why: &Error) {
        self.with(|executor| executor.fail(self.task, why.clone()));
    }

    pub fn check(&self) -> Result<()> {
        self.with(|executor| executor.failure_of(self.task)).map_or(Ok(()), Err)
    }

    /// The same, after reading what its peers have said.
    pub fn check_with_peers(&self) -> Result<()> {
        self.with(|executor| {
            executor.progress();
            executor.poll_all();
        });
        self.check()
    }

    /// Waits for `is_done` to say so, or for the run to fail.
    pub async fn until(&self, mut is_done: impl FnMut() -> Result<bool>) -> Result<()> {
        until(|| if is_done()? { Ok(true) } else { self.check().map(|()| false) }).await
    }

    async fn join(&self, child: TaskId) -> Result<()> {
        let result = || self.with(|executor| executor.take_result(self.task, child));
        until(|| result().transpose().map(|ended| ended.is_some())).await
    }

    /// Replaces each word by its wrapping sum over all ranks.
    pub async fn sum(&self, words: &mut [u64]) -> Result<()> {
        for part in words.chunks_mut(WORDS) {
            self.check()?;
            let turn = self.turns.replace(self.turns.get() + 1);
            // SAFETY: the words are borrowed until the child has ended, as no future is dropped before.
            let child = self.with_team(|executor, team| unsafe {
                match self.pair {
                    None => executor.start_agreement(self.task, turn, part),
                    Some(_) => executor.start_pairing(self.task, team, turn, part),
                }
            });
            self.join(child??).await?;
        }
        Ok(())
    }

    /// Gives every rank's record, by rank.
    pub async fn gather<const N: usize>(&self, mine: [u64; N]) -> Result<Vec<[u64; N]>> {
        let (me, size) = self.with_team(|_, team| (team.me, team.size()))?;
        let mut all = vec![[0; N]; size as usize];
        all[me.index()] = mine;
        self.sum(all.as_flattened_mut()).await.map(|()| all)
    }

    /// Waits until something has ended on all ranks, or has failed on any. The outer error is the
    /// run's own, and the inner is one that all ranks get.
    pub async fn all(&self, mut has_ended: impl FnMut() -> Result<bool>) -> Result<Result<()>> {
        loop {
            let (since, mut ended) = (Instant::now(), Ok(false));
            self.until(|| {
                ended = has_ended();
                Ok(ended != Ok(false) || since.elapsed() >= BEAT)
            })
            .await?;
            let mut states = [(ended == Ok(false)).into(), ended.is_err().into()];
            self.sum(&mut states).await?;
            let elsewhere = || error!(Io, "it failed on another rank; see its log");
            match states {
                [0, 0] => return Ok(Ok(())),
                [_, 0] => {}
                _ => return Ok(ended.and_then(|_| Err(elsewhere()))),
            }
        }
    }

    /// Runs the call's own schedule on host memory.
    ///
    /// # Safety
    ///
    /// The buffers of `copies` are valid until this has ended.
    pub async unsafe fn on_host(&self, copies: &Operands) -> Result<()> {
        self.check()?;
        // SAFETY: the caller's promise.
        self.join(self.with(|executor| unsafe { executor.start_on_host(self.task, copies) })?).await
    }
}

pub(super) struct Offload {
    pub domain: usize,
    /// Whether it calls neither the driver nor the client, so that any thread may advance it.
    pub is_plain: bool,
    run: Rc<Run>,
    /// It touches no buffer once it has ended, even by an error.
    future: Pin<Box<dyn Future<Output = Result<Outcome>>>>,
}

impl Offload {
    /// Takes over a run that is offloaded.
    pub fn new(
        run: Run,
        is_plain: bool,
        serve: impl AsyncFnOnce(&Run) -> Result<Outcome> + 'static,
    ) -> Self {
        let (domain, run) = (run.domain, Rc::new(run));
        let theirs = run.clone();
        Self { domain, is_plain, run, future: Box::pin(async move { serve(&theirs).await }) }
    }

    /// Does what can be done now, and says whether there is more.
    pub fn advance(&mut self, executor: &mut Executor<Router>) -> bool {
        self.run.held.set(Some(executor.into()));
        let polled = poll(self.future.as_mut());
        self.run.held.set(None);
        let Poll::Ready(outcome) = polled else { return true };
        executor.end_offload(self.run.task, outcome.map(|outcome| outcome == Outcome::Served));
        false
    }
}
