//! Ranks that have connected, their groups, and posting calls.

use super::backoff::Backoff;
use super::bootstrap::Exchange;
use super::call::{Side, collective};
use super::operation::{Flight, Operation, Stage};
use super::queue::Queue;
use super::search::{Search, Team};
use super::{exception, limit, lock};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyString;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use ucc::native::{self, Envelope, Setup, Terms, mix};

/// How long calls that are still under way may stand still before teardown gives them up.
const GRACE: Duration = Duration::from_secs(1);
/// A post of fewer bytes is over sooner than the GIL might come back.
const SHORT: usize = 64 << 10;

/// Like the library's job, it lives for ever, and is only closed.
pub struct Shared {
    pub job: native::Job,
    pub queue: Queue,
    groups: Mutex<BTreeMap<u64, Arc<Team>>>,
    /// How many groups each list of members has had, by its hash. None once the job is closed.
    creations: Mutex<Option<HashMap<u64, u64>>>,
    teardown: Mutex<()>,
}

impl Shared {
    /// Comes before any lock, which a thread that the fork left behind may hold.
    pub fn check_process(&self) -> PyResult<()> {
        match self.job.is_inherited() {
            true => Err(PyRuntimeError::new_err("a forked child cannot use its parent's groups")),
            false => Ok(()),
        }
    }

    fn team(&self, key: u64) -> PyResult<Arc<Team>> {
        lock(&self.groups).get(&key).cloned().ok_or_else(destroyed)
    }

    /// Ends the calls of a group: by themselves as long as they move within `grace`, or else by failing.
    fn destroy(&self, key: u64, grace: Duration) {
        // The job is not closed until another thread's teardown of a group is over.
        let _alone = lock(&self.teardown);
        let Some(team) = lock(&self.groups).remove(&key) else { return };
        let mut backoff = Backoff::of_caller();
        let team = loop {
            // A post that is under way holds the team until its call is in the queue.
            let is_alone = Arc::strong_count(&team) == 1;
            let mut flights = self.queue.flights();
            flights.retain(|flight| flight.group == key && !flight.poll());
            if is_alone && flights.is_empty() {
                break Arc::into_inner(team).expect("nothing can find it any more");
            } else if backoff.idle() >= grace {
                flights.iter().for_each(|flight| flight.give_up("its process group was destroyed"));
            }
            backoff.rest(self.job.try_progress());
        };
        // It fails only in a forked child.
        _ = team.group.destroy();
        self.queue.hand_over(false);
    }
}

/// Processes that have connected.
#[pyclass(frozen, module = "ucc_rs._core")]
pub struct Job {
    shared: &'static Shared,
    rank: u32,
    size: u32,
}

#[pymethods]
impl Job {
    /// Waits for all ranks. Errors call each by its number in `names`.
    #[new]
    fn new(py: Python<'_>, rank: u32, names: Vec<u32>, allgather: Py<PyAny>) -> PyResult<Self> {
        let size = names.len() as u32;
        if rank >= size {
            return Err(PyValueError::new_err(format!("rank {rank} is outside a job of {size}")));
        }
        let job = py.detach(|| {
            let oob = Exchange { rank, size, allgather: &allgather, raised: Default::default() };
            let job = native::Job::create(&Setup::read(None), &oob, true);
            job.map_err(|why| oob.raised.into_inner().unwrap_or_else(|| exception(why)))
        })?;
        job.name_ranks(&names).map_err(exception)?;
        let (queue, groups, teardown) = Default::default();
        let creations = Mutex::new(Some(HashMap::new()));
        let shared = Box::leak(Box::new(Shared { job, queue, groups, creations, teardown }));
        Ok(Self { shared, rank, size })
    }

    /// Needs no message. Ranks make the groups that have the same members in the same order.
    fn group(&self, py: Python<'_>, members: Vec<u32>) -> PyResult<Group> {
        let shared = self.shared;
        shared.check_process()?;
        let me = members.iter().position(|&member| member == self.rank);
        let me = me.filter(|_| members.iter().all(|&member| member < self.size));
        let me = me.ok_or_else(|| PyValueError::new_err("those are no members for this rank"))?;
        let (me, size) = (me as u32, members.len() as u32);
        py.detach(|| {
            let digest = members.iter().fold(size.into(), |sum, &member| mix(sum, member.into()));
            let mut creations = lock(&shared.creations);
            let count = creations.as_mut().ok_or_else(destroyed)?.entry(digest).or_default();
            *count += 1;
            let key = mix(digest, *count);
            let group = native::Group::new(&shared.job, key, &members, me).map_err(exception)?;
            let (members, searches) = (Members { key, me, size }, Mutex::default());
            lock(&shared.groups).insert(key, Arc::new(Team { group, members, searches }));
            Ok(Group { shared, members })
        })
    }

    /// `handle` is a live `CUstream`, or a default stream of the current context.
    fn stream(&self, py: Python<'_>, handle: usize) -> PyResult<Stream> {
        self.shared.check_process()?;
        // SAFETY: the caller vouches for the stream.
        let make = || unsafe { native::Stream::new(&self.shared.job, handle as *mut _) };
        py.detach(make).map(Stream).map_err(exception)
    }

    /// Advances calls for the job's thread, and gives the callbacks that are due. None once it is closed.
    fn serve(&self, py: Python<'_>) -> PyResult<Option<Vec<Py<PyAny>>>> {
        let shared = self.shared;
        shared.check_process()?;
        let ended = py.detach(|| shared.queue.serve(&shared.job));
        let callbacks = ended.iter().filter_map(|flight| flight.release(py));
        Ok((!ended.is_empty()).then(|| callbacks.collect()))
    }

    /// Destroys its groups, and disconnects. In a forked child it does nothing.
    fn close(&self, py: Python<'_>) -> PyResult<()> {
        let shared = self.shared;
        py.detach(|| {
            if shared.job.is_inherited() || lock(&shared.creations).take().is_none() {
                return Ok(());
            }
            let keys = Vec::from_iter(lock(&shared.groups).keys().copied());
            keys.into_iter().for_each(|key| shared.destroy(key, GRACE));
            let _alone = lock(&shared.teardown);
            shared.queue.close();
            // SAFETY: no group is left or can be made, and the calls of each have finished.
            unsafe { shared.job.close() }.map_err(exception)
        })
    }
}

/// A CUDA stream that calls can be ordered on.
#[pyclass(frozen, module = "ucc_rs._core")]
pub struct Stream(native::Stream);

#[derive(Clone, Copy)]
pub struct Members {
    pub key: u64,
    pub me: u32,
    pub size: u32,
}

/// Some ranks of a job, whose collectives match in the order in which they are posted.
#[pyclass(frozen, module = "ucc_rs._core")]
pub struct Group {
    shared: &'static Shared,
    members: Members,
}

fn destroyed() -> PyErr {
    PyRuntimeError::new_err("the process group was destroyed")
}

#[pymethods]
impl Group {
    /// Starts a call, on memory that lives as long as `owner`. With an `envelope` of a peer and a
    /// tag, a bcast is a message from its root. Unless it is in the `background`, the caller waits.
    #[expect(clippy::too_many_arguments, reason = "an object for them would cost each call more")]
    fn post(
        &self,
        py: Python<'_>,
        kind: &str,
        src: Option<Side>,
        dst: Option<Side>,
        root: i64,
        reduction: Option<(Bound<'_, PyString>, Bound<'_, PyString>)>,
        envelope: Option<(u32, u32)>,
        stream: Option<&Stream>,
        timeout: f64,
        background: bool,
        owner: Py<PyAny>,
    ) -> PyResult<Operation> {
        let (shared, Members { key, me, size }) = (self.shared, self.members);
        shared.check_process()?;
        let (src, dst) = (src.unwrap_or_default(), dst.unwrap_or_default());
        let reduction = match &reduction {
            Some((datatype, op)) => Some((datatype.to_str()?, op.to_str()?)),
            None => None,
        };
        let call = collective((me, size), kind, [&src, &dst], root, reduction)?;
        let is_short = stream.is_none() && call.longer_side() < SHORT;
        let terms = Terms {
            timeout: limit(timeout),
            urgent: !background && is_short,
            envelope: envelope.map(|(peer, tag)| Envelope { peer, tag }),
            stream: stream.map(|stream| &stream.0),
        };
        let mut owner = Some(owner);
        let mut post = || {
            let team = shared.team(key)?;
            let receives = terms.envelope.filter(|it| it.peer == call.root && stream.is_none());
            let stage = match receives.map(|envelope| (envelope, lock(&team.searches))) {
                Some((it, mut searches)) if searches.claims(it, u64::MAX) => {
                    let (list, wanted) = ((&team, &mut *searches), (Some(it.peer), it.tag));
                    Stage::Searching(Search::new(list, wanted, dst.clone(), terms.timeout))
                }
                _searches => {
                    // SAFETY: the lengths fit the kind, and the flight keeps `owner` until the call has ended.
                    Stage::Running(unsafe { team.group.submit(&call, terms) }.map_err(exception)?)
                }
            };
            let flight = Flight::new(shared, key, stage, owner.take());
            let is_queued = !flight.poll();
            if is_queued {
                shared.queue.add(flight.clone());
            }
            PyResult::Ok((flight, is_queued))
        };
        let (flight, is_queued) = if is_short { post() } else { py.detach(post) }?;
        // A signal that came during a long post may keep the caller from waiting.
        if is_queued && (background || !is_short) {
            shared.queue.hand_over(background && !is_short);
        }
        Ok(Operation(flight))
    }

    /// Starts to receive, into host memory, the first message with this tag from any other rank.
    fn receive_any(
        &self,
        dst: Side,
        tag: u32,
        timeout: f64,
        owner: Py<PyAny>,
    ) -> PyResult<Operation> {
        let (shared, members) = (self.shared, self.members);
        shared.check_process()?;
        let team = shared.team(members.key)?;
        let search =
            Search::new((&team, &mut lock(&team.searches)), (None, tag), dst, limit(timeout));
        let flight = Flight::new(shared, members.key, Stage::Searching(search), Some(owner));
        shared.queue.add(flight.clone());
        shared.queue.hand_over(false);
        Ok(Operation(flight))
    }

    /// Has a summary and a trace call it so.
    fn set_name(&self, name: &str) -> PyResult<()> {
        self.shared.check_process()?;
        self.shared.team(self.members.key)?.group.set_name(name).map_err(exception)
    }

    /// Ends its calls, at once if it is to `abort`. In a forked child it does nothing.
    fn destroy(&self, py: Python<'_>, abort: bool) {
        if !self.shared.job.is_inherited() {
            let grace = if abort { Duration::ZERO } else { GRACE };
            py.detach(|| self.shared.destroy(self.members.key, grace));
        }
    }
}
