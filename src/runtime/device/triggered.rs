//! A triggered post on a CUDA stream: all of the device's work is enqueued before it returns.

use super::enqueued::Enqueued;
use super::pairing::Poster;
use super::program::{Program, check_alignment};
use super::route::{Backend, Route, Routes};
use super::stop::{Issue, check_running};
use super::through_host::Gate;
use super::vote::trace;
use crate::cuda::{ClientStream, Command, Flags};
use crate::engine::Operands;
use crate::error::{Error, Result, ensure, error};
use crate::runtime::context::State;
use crate::runtime::ee::Deferred;
use crate::runtime::lock::Guard;
use crate::runtime::offload::{Offload, Run};
use crate::runtime::request::Request;
use std::sync::Arc;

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
        let call = Operands { name: executor.call_of(run.task).0, ..call };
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

    /// Marks the run as in progress, and [reserves](State::reserve) it.
    pub(in crate::runtime) fn reserve(&self, state: &mut State) -> Result<Run> {
        let context = self.context();
        self.may_run(state.requests.record(self.index)?)?;
        self.mark_in_progress();
        context.set_busy(true);
        Ok(Run::new(context, state.reserve(context, self.index)?))
    }

    /// Ends a run that progress has not been given: it has failed with nothing enqueued, or was captured.
    fn end_post<'a>(
        &'a self,
        mut state: Guard<'a, State>,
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
        issue.end(issued);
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
