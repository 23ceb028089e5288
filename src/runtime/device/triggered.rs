//! A triggered post on a CUDA stream: all of the device's work is enqueued before it returns.
//!
//! Progress then only follows flags and moves host memory. A run that fails releases its waits, but
//! first [stops](crate::cuda::Stop) the GPU, so that no stream goes on with wrong data.

use super::super::context::State;
use super::super::ee::Deferred;
use super::super::offload::{Offload, Outcome, Run};
use super::super::oob::until;
use super::super::request::Request;
use super::pairing::Poster;
use super::program::{Program, check_alignment};
use super::route::{Backend, Route, Routes};
use super::through_host::Gate;
use super::vote::trace;
use crate::config::log::{Level, log};
use crate::cuda::{ClientStream, Command, Flag, Flags, StreamWork};
use crate::engine::Operands;
use crate::error::{Error, Result, ensure, error};
use crate::transport::workspace::Relayed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// How long a run that has failed waits for its stream to stop. That may be in the client's earlier work.
const STOP_TIMEOUT: Duration = Duration::from_secs(1);

/// How long the peers get to stop their GPUs before NCCL is aborted. Its kernels then skip their
/// work, but still tell their neighbours that it is done.
const NOTICE: Duration = Duration::from_secs(1);

/// How enqueuing a run's work ended. Progress follows the run from before that, as a full queue makes
/// the post wait, but never ends it before.
#[derive(Default)]
pub(super) struct Issue {
    result: OnceLock<Result<()>>,
    _under_way: StreamWork,
}

impl Issue {
    pub fn has_ended(&self) -> bool {
        self.result.get().is_some()
    }

    /// Fails if the stream will not run all of the work.
    pub fn check(&self, stream: &ClientStream) -> Result<()> {
        self.result.get().cloned().transpose().and(check_running(stream))
    }
}

fn check_running(stream: &ClientStream) -> Result<()> {
    ensure!(
        !stream.stop().is_requested(),
        NoResource,
        "another call's failure has stopped its GPU"
    );
    Ok(())
}

pub(super) fn request_stop(stream: &ClientStream, why: &Error) {
    if stream.stop().request() {
        log!(
            Error,
            "stopping all CUDA work on this GPU, as a stream would go on with wrong data: {why}"
        );
    }
}

/// Stops the GPU for a run that has failed, and waits until nothing can touch the run's buffers.
pub(super) async fn stop(
    run: &Run,
    (stream, issue): (&ClientStream, &Issue),
    done: Flag,
    result: &Result<()>,
    mut release: impl FnMut() -> bool,
) {
    let (Err(why), mut released) = (result, None) else { return };
    // The peers hear of it before they can be sent anything wrong.
    run.fail(why);
    request_stop(stream, why);
    // SAFETY: the caller holds the flag.
    let has_stopped = || stream.stop().was_obeyed() || unsafe { done.is_set() };
    _ = until(|| {
        let is_over = release()
            && (has_stopped()
                || released.get_or_insert_with(Instant::now).elapsed() > STOP_TIMEOUT);
        Ok(is_over && issue.has_ended() && run.with(|executor| executor.is_drained(run.task)))
    })
    .await;
}

/// A call on the client's stream.
struct Enqueued {
    program: Program,
    done: Flags<1>,
    issue: Issue,
    /// Last, as it keeps the memory of the rest.
    stream: Arc<ClientStream>,
}

impl Enqueued {
    async fn follow(&self, run: &Run) -> Result<Outcome> {
        let (mut relays, [done]) = (Relays::new(&self.program.relayed), self.done.all);
        let has_ended = || {
            self.issue.check(&self.stream)?;
            // SAFETY: the flag is held.
            let is_done = relays.advance(run) && self.issue.has_ended() && unsafe { done.is_set() };
            self.program.is_enqueued().map(|_| is_done)
        };
        let result = run.until(has_ended).await.and_then(|()| run.check_with_peers());
        if result.is_err() {
            self.program
                .blocks
                .iter()
                .map(Arc::as_ref)
                .chain([&self.done.block])
                .for_each(|it| it.retire());
            let (backend, since) = (&self.program.backend, Instant::now());
            let may_abort = || !matches!(backend, Backend::Nccl(_)) || since.elapsed() > NOTICE;
            let release = || may_abort() && backend.abort();
            stop(run, (&self.stream, &self.issue), done, &result, release).await;
        }
        result.map(|()| Outcome::Served)
    }
}

/// The messages that progress moves for a stream.
struct Relays<'a> {
    all: &'a [Relayed],
    /// Of receives, sends, and those that follow no flag: their numbers, and how many have started
    /// and have been passed on.
    queues: [(Vec<u32>, usize, usize); 3],
    has_ended: Vec<bool>,
}

impl<'a> Relays<'a> {
    fn new(all: &'a [Relayed]) -> Self {
        let queue_of = |it: &Relayed| it.flags.map_or(2, |_| usize::from(it.message.sends));
        let numbers =
            |queue| (0..).zip(all).filter(|it| queue_of(it.1) == queue).map(|it| it.0).collect();
        Self {
            all,
            queues: [0, 1, 2].map(|queue| (numbers(queue), 0, 0)),
            has_ended: vec![false; all.len()],
        }
    }

    /// Says whether all have ended.
    fn advance(&mut self, run: &Run) -> bool {
        // SAFETY: the workspace has the flags and the rings, and is held until the run has drained.
        run.with(|executor| unsafe {
            for (numbers, started, _) in &mut self.queues {
                while let Some(&number) = numbers.get(*started)
                    && let Relayed { message, flags } = self.all[number as usize]
                    && flags.is_none_or(|(after, _)| after.is_set())
                    && executor.failure_of(run.task).is_none()
                {
                    executor.relay(run.task, number, message);
                    *started += 1;
                }
            }
            for number in executor.take_relayed(run.task) {
                self.has_ended[number as usize] = true;
            }
            for (numbers, _, passed) in &mut self.queues {
                // A flag counts the messages of earlier calls too.
                while let Some(&number) =
                    numbers.get(*passed).filter(|&&it| self.has_ended[it as usize])
                    && let then = self.all[number as usize].flags.map(|(_, then)| then)
                    && then.is_none_or(|then| then.ahead(-1).is_set())
                {
                    then.into_iter().for_each(|then| then.set());
                    *passed += 1;
                }
            }
        });
        self.queues.iter().all(|(numbers, _, passed)| *passed == numbers.len())
    }
}

impl Request {
    /// Enqueues a run, and says whether it could. If not, the request has failed and has told its
    /// peers. After an error it is as it was. No callback is due in either case.
    pub(in crate::runtime) fn post_on_stream(&self, stream: &Arc<ClientStream>) -> Result<bool> {
        check_running(stream)?;
        let is_capturing = stream.is_capturing()?;
        let (call, routes) = {
            let State { domains, requests, .. } = &mut *self.context().state.lock()?;
            let record = requests.record(self.index)?;
            self.may_run(record)?;
            let ways = record.ways.as_ref().filter(|ways| ways.streams && record.staging.is_none());
            (
                domains[record.domain].executor.operands_of(record.task),
                ways.map(|it| it.routes.clone()),
            )
        };
        match routes.filter(|_| call.is_all_on_device()) {
            Some(routes) => self.post_whole(stream, &routes, call, is_capturing),
            None if is_capturing => Err(not_capturable()),
            None => self.post_through_host(stream, call),
        }
    }

    fn post_through_host(&self, stream: &Arc<ClientStream>, call: Operands) -> Result<bool> {
        let gate = Arc::new(Gate::new(stream.clone(), call)?);
        let mut state = self.context().state.lock()?;
        let run = self.reserve(&mut state)?;
        let record = state.requests.record(self.index)?;
        record.gate = Some(gate.clone());
        match record.staging {
            Some(_) => state.deferred.push(Deferred::behind(self.index, gate.clone())),
            None => state.start_gated(run, self.index),
        }
        self.context().run_in_background(&mut state);
        drop(state);
        self.conclude(&gate.issue, gate.enqueue())
    }

    fn post_whole(
        &self,
        stream: &Arc<ClientStream>,
        routes: &Routes,
        call: Operands,
        is_capturing: bool,
    ) -> Result<bool> {
        let (context, gpu) = (self.context(), &stream.gpu);
        let route = &routes.triggered[routes.pair.map_or(0, |_| call.shape.root.index())];
        let holder = context.gpus.holding(call.device_addresses());
        let is_there =
            holder.map_or(call.device_addresses().next().is_none(), |it| Arc::ptr_eq(&it, gpu));
        ensure!(is_there, InvalidParam, "a buffer is not on the GPU of the stream");
        ensure!(route.accepts(gpu), InvalidParam, "the team's earlier calls were on another GPU");
        check_alignment(&call)?;
        let (done, issue) = (Flags::new(gpu)?, Issue::default());

        let mut state = context.state.lock()?;
        let run = self.reserve(&mut state)?;
        let executor = &mut state.domains[run.domain].executor;
        executor.offload_to_stream(run.task);
        let call = executor.operands_of(run.task);
        state.posting += 1;
        drop(state);
        let poster = Poster { run: &run, routes, gpu };
        let program = prepare(&poster, route, call, is_capturing);

        let mut state = context.state.lock()?;
        let enqueued = program.map(|mut program| {
            let last =
                if is_capturing { Vec::new() } else { program.append(Command::Set(done.all[0])) };
            (Arc::new(Enqueued { program, done, issue, stream: stream.clone() }), last)
        });
        let (enqueued, last) = match enqueued {
            Ok(both) => both,
            Err(error) => return self.end_post(state, &run, Err(error)),
        };
        if !is_capturing {
            let (theirs, run) = (enqueued.clone(), run.again());
            state.offloads.push(Offload::new(run, true, async move |run| theirs.follow(run).await));
            state.posting -= 1;
            context.run_in_background(&mut state);
        }
        drop(state);

        // SAFETY: the run holds all until the stream has ended it, or keeps the blocks for good. The
        // client orders its posts.
        let issued = unsafe {
            enqueued.program.enqueue(0..enqueued.program.len(), stream.handle, Some(stream.stop()))
        }
        .and_then(|()| poster.wait(run.until(|| enqueued.program.is_enqueued())))
        // SAFETY: as above.
        .and_then(|()| unsafe { stream.enqueue(&last) });
        if is_capturing {
            return self.end_post(context.state.lock()?, &run, issued);
        }
        self.conclude(&enqueued.issue, issued)
    }

    /// Gives the run its place among the team's calls, and starts its clock.
    pub(in crate::runtime) fn reserve(&self, state: &mut State) -> Result<Run> {
        let context = self.context();
        if context.settings.coll_trace >= Level::Debug {
            state.trace("coll_post", self.index);
        }
        let record = state.requests.record(self.index)?;
        self.may_run(record)?;
        self.mark_in_progress();
        state.watchdog.time(record, context);
        state.domains[record.domain].executor.reserve(record.task);
        context.set_busy(true);
        Ok(Run::new(context, record))
    }

    /// Ends a run that progress has not been given: it has failed with nothing enqueued, or was captured.
    fn end_post<'a>(
        &'a self,
        mut state: super::super::lock::Guard<'a, State>,
        run: &Run,
        result: Result<()>,
    ) -> Result<bool> {
        state.posting -= 1;
        let executor = &mut state.domains[run.domain].executor;
        let result = result.and_then(|()| executor.failure_of(run.task).map_or(Ok(()), Err));
        executor.end_offload(run.task, result.clone().map(|()| true));
        if result.is_err() {
            state.requests.record(self.index)?.callback = None;
        }
        self.context().publish(state);
        Ok(result.is_ok() || self.await_failure())
    }

    /// Leaves the run to progress. Unless that failed, the request may be freed from here on.
    fn conclude(&self, issue: &Issue, issued: Result<()>) -> Result<bool> {
        let is_issued = issued.is_ok();
        if !is_issued {
            self.context().state.lock()?.requests.record(self.index)?.callback = None;
        }
        _ = issue.result.set(issued);
        Ok(is_issued || self.await_failure())
    }

    /// Gives `false`, once the request has its status.
    fn await_failure(&self) -> bool {
        while self.outcome().is_none() {
            _ = self.context().progress();
        }
        false
    }
}

impl State {
    /// Starts the reserved run of a request that has a gate.
    pub(in crate::runtime) fn start_gated(&mut self, run: Run, index: u32) {
        let record = self.requests.record(index).expect("a request in progress is held");
        let gate = record.gate.clone().expect("it has a gate");
        let (votes, has_more) =
            (record.ways.as_ref().is_some_and(|it| it.votes), record.staging.is_some());
        self.domains[run.domain].executor.offload(run.task);
        self.offloads
            .push(Offload::new(run, true, async move |run| gate.serve(run, votes, has_more).await));
    }
}

fn not_capturable() -> Error {
    error!(
        NotSupported,
        "a graph can capture only a call that NCCL runs on the buffers as they lie"
    )
}

/// Sets up what the call needs, with the other ranks, and writes its program.
fn prepare(
    poster: &Poster<'_>,
    route: &Route,
    call: Operands,
    is_capturing: bool,
) -> Result<Program> {
    let &Poster { run, routes, gpu } = poster;
    route.failure.get().map_or(Ok(()), |why| Err(why.clone().within("an earlier call failed")))?;
    let lasting = |why: &Error| _ = route.failure.set(why.clone());
    poster.pair().inspect_err(lasting)?;
    let backend = match poster.wait(route.nccl_for(run, gpu, &call)).inspect_err(lasting)? {
        Some(nccl) => nccl,
        None if is_capturing => return Err(not_capturable()),
        None => Backend::Workspace(poster.wait(route.workspace(run, gpu)).inspect_err(lasting)?),
    };
    // NCCL would take what a peer's aborted kernel has left for it.
    run.check_with_peers()?;
    trace(run, &call, Some(&backend));
    let program =
        Program::new(backend, gpu.clone(), call, routes.pair.is_some()).inspect_err(lasting)?;
    if is_capturing && !program.blocks.is_empty() { Err(not_capturable()) } else { Ok(program) }
}
