//! Processes that work through their requests, and check each as it ends.

use super::gpu::{self, Gpu};
use super::job::Job;
use super::network::{Network, Port};
use crate::algos::Kind;
use crate::engine::{DeviceBuffers, Executor, Peer, TaskId, Team};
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
    task: Option<TaskId>,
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
    pub executor: Executor<Port>,
    pub requests: Vec<Request>,
    /// How many of the requests have been prepared.
    prepared: usize,
    pub gone: bool,
    /// With one, the job's seed puts each buffer on it or on the host.
    pub gpu: Option<Rc<Gpu>>,
}

impl Process {
    pub fn new(executor: Executor<Port>) -> Self {
        Self { executor, requests: Vec::new(), prepared: 0, gone: false, gpu: None }
    }

    pub fn add(&mut self, number: usize, job: Job, team: &Rc<Team>, runs: usize) {
        let (team, results, memory) = (Rc::clone(team), Vec::new(), Vec::new());
        let request = Request { number, job, team, runs, started: 0, results, task: None, memory };
        self.requests.push(request);
    }

    /// Starts a run of a request, after preparing all up to it in their order.
    pub fn start(&mut self, index: usize) {
        for owner in self.prepared..=index {
            let Request { job, team, task, memory, .. } = &mut self.requests[owner];
            let layout = job.layout(team.me.index());
            *memory = alloc::vec![REUSED; layout.len];
            memory.as_ptr().expose_provenance();
            let mut call = job.call(team.me.index(), &layout, memory.as_mut_ptr());
            let is_there =
                |buffer: *const u8, bit: u32| !buffer.is_null() && job.seed >> bit & 3 > 0;
            let (src, dst) = (is_there(call.src, team.me.0), is_there(call.dst, team.me.0 + 20));
            if let Some(gpu) = self.gpu.clone().filter(|_| src || dst) {
                call.src = if src { call.src.map_addr(gpu::on_device) } else { call.src };
                call.dst = if dst { call.dst.map_addr(gpu::on_device) } else { call.dst };
                call.device = Some(DeviceBuffers::new(gpu, src, dst));
            }
            // SAFETY: the memory lives as long as the executor, and is left alone during a run.
            *task = Some(unsafe { self.executor.prepare(team, &mut call, owner as u32) }.unwrap());
            self.prepared += 1;
        }
        let request = &mut self.requests[index];
        request.assert_untouched();
        let (job, me) = (request.job, request.team.me.index());
        request.memory.copy_from_slice(&job.before(me, &job.layout(me), request.started));
        request.started += 1;
        self.executor.start(request.task.unwrap());
    }

    pub fn fail(&mut self, index: usize, error: Error) {
        let before = self.requests[index].memory.clone();
        self.executor.fail(self.requests[index].task.unwrap(), error);
        assert!(self.requests[index].memory == before, "failing a request wrote to its buffers");
    }

    pub fn is_waiting(&self) -> bool {
        !self.gone && self.requests.iter().any(Request::is_running)
    }
}

pub struct World {
    /// First, as they hold memory of the network's GPUs.
    pub processes: Vec<Process>,
    pub network: Rc<RefCell<Network>>,
}

impl World {
    /// Checks the runs that have ended on one process, and reuses their buffers.
    pub fn collect(&mut self, peer: usize) {
        while let Some((index, result)) = self.processes[peer].executor.take_finished() {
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
            let Process { executor, requests, .. } = &mut self.processes[peer];
            let request = &mut requests[index as usize];
            request.memory.fill(REUSED);
            request.results.push(result);
            if request.is_done() {
                executor.release(request.task.unwrap());
            }
        }
    }

    pub fn progress(&mut self, peer: usize) {
        let moved = self.processes[peer].executor.progress();
        self.network.borrow_mut().events += u64::from(moved);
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
