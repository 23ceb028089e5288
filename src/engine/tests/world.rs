//! Processes that work through their requests, and check each as it ends.

use super::job::Job;
use super::network::{Network, Port};
use crate::algos::Kind;
use crate::engine::{Engine, OpId, Peer, Team};
use crate::error::{Error, Result};
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;

/// What a client writes all over a buffer once the request has ended.
const REUSED: u8 = 0xee;

/// One rank's part in a job.
pub struct Request {
    /// Equal on the ranks of one job.
    pub number: usize,
    pub job: Job,
    pub team: Rc<Team>,
    pub runs: usize,
    pub started: usize,
    pub results: Vec<Result<()>>,
    op: Option<OpId>,
    /// Never moved or borrowed while the request runs.
    memory: Vec<u8>,
}

impl Request {
    pub fn is_running(&self) -> bool {
        self.started > self.results.len()
    }

    pub fn is_done(&self) -> bool {
        self.results.len() == self.runs
    }

    pub fn can_start(&self) -> bool {
        !self.is_running() && !self.is_done()
    }

    fn assert_untouched(&self) {
        let untouched = self.is_running() || self.memory.iter().all(|&byte| byte == REUSED);
        assert!(untouched, "a buffer was written after its request ended: {:?}", self.job);
    }
}

pub struct Process {
    pub engine: Engine<Port>,
    pub requests: Vec<Request>,
    /// How many of the requests have been prepared.
    prepared: usize,
    pub gone: bool,
}

impl Process {
    pub fn new(engine: Engine<Port>) -> Self {
        Self { engine, requests: Vec::new(), prepared: 0, gone: false }
    }

    pub fn add(&mut self, number: usize, job: Job, team: &Rc<Team>, runs: usize) {
        let (team, results, memory) = (Rc::clone(team), Vec::new(), Vec::new());
        let request = Request { number, job, team, runs, started: 0, results, op: None, memory };
        self.requests.push(request);
    }

    /// Starts a run of a request, after preparing all up to it in their order.
    pub fn start(&mut self, index: usize) {
        for owner in self.prepared..=index {
            let Request { job, team, op, memory, .. } = &mut self.requests[owner];
            let layout = job.layout(team.me.index());
            *memory = alloc::vec![REUSED; layout.len];
            let mut call = job.call(team.me.index(), &layout, memory.as_mut_ptr());
            // SAFETY: the memory lives as long as the engine, and is left alone during a run.
            *op = Some(unsafe { self.engine.prepare(team, &mut call, owner as u32) }.unwrap());
            self.prepared += 1;
        }
        let request = &mut self.requests[index];
        request.assert_untouched();
        let (job, me) = (request.job, request.team.me.index());
        request.memory.copy_from_slice(&job.before(me, &job.layout(me), request.started));
        request.started += 1;
        self.engine.start(request.op.unwrap());
    }

    pub fn fail(&mut self, index: usize, error: Error) {
        let before = self.requests[index].memory.clone();
        self.engine.fail(self.requests[index].op.unwrap(), error);
        assert!(self.requests[index].memory == before, "failing a request wrote to its buffers");
    }

    pub fn is_waiting(&self) -> bool {
        !self.gone && self.requests.iter().any(Request::is_running)
    }
}

pub struct World {
    pub network: Rc<RefCell<Network>>,
    pub processes: Vec<Process>,
}

impl World {
    /// Checks the runs that have ended on one process, and reuses their buffers.
    pub fn collect(&mut self, peer: usize) {
        while let Some((index, result)) = self.processes[peer].engine.take_finished() {
            let request = &self.processes[peer].requests[index as usize];
            let (job, me, run) = (request.job, request.team.me.index(), request.results.len());
            assert!(request.is_running(), "a run ended twice: {job:?}");
            let mistake = job.mistake(me, run, &request.memory, result.is_ok());
            assert_eq!(mistake, None, "a wrong byte on rank {me} after {result:?}: {job:?}");
            if result.is_ok() && matches!(job.kind, Kind::Barrier | Kind::Fanin | Kind::Fanout) {
                for (peer, other) in self.parts(request.number) {
                    let awaited = job.gets(me) && job.gives(other.team.me.index());
                    assert!(!awaited || other.started > run, "{peer} was not waited for: {job:?}");
                }
            }
            let Process { engine, requests, .. } = &mut self.processes[peer];
            let request = &mut requests[index as usize];
            request.memory.fill(REUSED);
            request.results.push(result);
            if request.is_done() {
                engine.release(request.op.unwrap());
            }
        }
    }

    pub fn progress(&mut self, peer: usize) {
        self.processes[peer].engine.progress();
        self.collect(peer);
    }

    pub fn leave(&mut self, peer: usize) {
        self.processes[peer].gone = true;
        self.network.borrow_mut().leave(Peer(peer as u32));
    }

    /// Every process's request for one job.
    pub fn parts(&self, number: usize) -> impl Iterator<Item = (usize, &Request)> {
        self.requests().filter(move |(_, request)| request.number == number)
    }

    pub fn requests(&self) -> impl Iterator<Item = (usize, &Request)> {
        let processes = self.processes.iter().enumerate();
        processes.flat_map(|(peer, process)| process.requests.iter().map(move |it| (peer, it)))
    }

    pub fn assert_untouched(&self) {
        self.requests().for_each(|(_, request)| request.assert_untouched());
    }
}
