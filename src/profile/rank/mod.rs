//! A rank's side: its connections to collectors, and how long each of them lives.
//!
//! The contexts of a process that report to one collector share a connection. It is closed when the
//! last of them is destroyed, or else at exit, which many programs reach without destroying theirs.

mod allowance;
mod backlog;
mod sender;

pub(crate) use backlog::Post;

use super::address::{Address, Reach};
use super::collector::Collector;
use super::wire::Topic;
use crate::config::log::log;
use crate::config::{Settings, Summary};
use crate::threads::{lock, lock_within, try_lock};
use backlog::Backlog;
use sender::Sender;
use std::cell::Cell;
use std::fmt::Display;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, Once};
use std::time::Duration;

/// A rank's number in its job, and the job's size.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub rank: u32,
    pub size: u32,
}

struct Connection {
    /// A forked child inherits the connection without its threads, and leaves it alone.
    pid: u32,
    address: Address,
    shares: usize,
    backlog: Arc<Mutex<Backlog>>,
    sender: Sender,
    /// The collector, if that is a thread of this process.
    collector: Option<Collector>,
}

static CONNECTIONS: Mutex<Vec<Connection>> = Mutex::new(Vec::new());

thread_local!(static CALLED: Cell<Option<&'static str>> = const { Cell::new(None) });

/// A share in a connection, through which calls are recorded.
pub struct Profile {
    pid: u32,
    backlog: Arc<Mutex<Backlog>>,
    /// Relaxed: it only keeps the share from being given up twice.
    is_closed: AtomicBool,
}

impl Profile {
    /// The words in which ranks pass an address on.
    pub(crate) const ADDRESS_WORDS: usize = Address::LEN / size_of::<u64>();

    pub(crate) fn is_wanted(settings: &Settings) -> bool {
        settings.summary != Summary::None || !settings.collector.is_empty()
    }

    /// Reports to the collector that the settings name, or to that of an earlier context, or else to
    /// a new one in this process, which expects so many `ranks`. Gives its address for them too.
    ///
    /// The first may be out of reach or long gone, as that of a wrapper round `sbatch` is.
    pub(crate) fn lead(
        settings: &Settings,
        place: Place,
        ranks: u32,
        reach: Reach,
    ) -> Option<(Self, String)> {
        if !settings.collector.is_empty() {
            match Self::connect(&settings.collector, settings, place, &mut None) {
                Err(why) if settings.summary != Summary::None => {
                    log!(Warn, "this rank makes the summary in place of its wrapper: {why}");
                }
                outcome => return Some((or_warn(outcome)?, settings.collector.clone())),
            }
        }
        let earlier = connections().last().map(|it| it.address.to_string());
        let (address, mut collector) = match earlier {
            Some(address) => (address, None),
            None => {
                let collector = or_warn(Collector::within_rank(settings, ranks, reach))?;
                (collector.address(), Some(collector))
            }
        };
        let profile = Self::connect(&address, settings, place, &mut collector);
        // One that no connection has taken must not outlive the library.
        collector.map(Collector::finish).map(or_warn);
        Some((or_warn(profile)?, address))
    }

    /// Reports to the collector at an address that [`Self::lead`] gave.
    pub(crate) fn follow(address: &str, settings: &Settings, place: Place) -> Option<Self> {
        or_warn(Self::connect(address, settings, place, &mut None))
    }

    /// A new connection takes the `collector` with it.
    fn connect(
        address: &str,
        settings: &Settings,
        place: Place,
        collector: &mut Option<Collector>,
    ) -> io::Result<Self> {
        static AT_EXIT: Once = Once::new();
        // SAFETY: the C library runs the handler before it unloads us.
        AT_EXIT.call_once(|| _ = unsafe { libc::atexit(close_all) });
        let unusable = |why| io::Error::other(format!("UCC_COLLECTOR: {why}"));
        let address: Address = address.parse().map_err(unusable)?;
        let mut connections = connections();
        if let Some(known) = connections.iter_mut().find(|it| it.address == address) {
            return Ok(known.share());
        }
        let (sender, backlog) = Sender::start(&address, place, settings.summary)?;
        let (pid, collector) = (std::process::id(), collector.take());
        let mut new = Connection { pid, address, shares: 0, backlog, sender, collector };
        let profile = new.share();
        connections.push(new);
        Ok(profile)
    }

    /// Another share in the same connection, unless that is closed.
    pub fn share(&self) -> Option<Self> {
        connections().iter_mut().find(|it| self.belongs_to(it)).map(Connection::share)
    }

    fn belongs_to(&self, connection: &Connection) -> bool {
        Arc::ptr_eq(&self.backlog, &connection.backlog)
    }

    /// Gives the share up, as dropping it does. The last one sends the rest, or logs the summary.
    pub fn close(&self) {
        if self.is_inherited() || self.is_closed.swap(true, Relaxed) {
            return;
        }
        let mut connections = connections();
        let Some(at) = connections.iter().position(|it| self.belongs_to(it)) else { return };
        connections[at].shares -= 1;
        if connections[at].shares == 0 {
            let last = connections.remove(at);
            drop(connections);
            last.close();
        }
    }

    /// Does what exit would, in a process that is about to abort.
    pub fn close_all() {
        close_all();
    }

    fn is_inherited(&self) -> bool {
        self.pid != std::process::id()
    }

    /// Has this thread's next call listed under the client's own name for it, while the result lives.
    pub fn calling(name: &'static str) -> impl Drop {
        struct Named;
        impl Drop for Named {
            fn drop(&mut self) {
                CALLED.set(None);
            }
        }
        CALLED.set(Some(name));
        Named
    }

    /// `members` are the team's ranks in the job, and are asked for once.
    pub(crate) fn post<M: Iterator<Item = u32>>(&self, post: Post, members: impl FnOnce() -> M) {
        let name = CALLED.take().unwrap_or(post.name);
        lock(&self.backlog).post(Post { name, ..post }, members);
    }

    pub(crate) fn end(&self, request: usize, failed: bool) {
        lock(&self.backlog).end(request, failed);
    }

    pub(crate) fn name_team(&self, key: u64, name: &str, members: impl Iterator<Item = u32>) {
        lock(&self.backlog).name_team(key, name, members);
    }

    pub(crate) fn forget_team(&self, key: u64) {
        lock(&self.backlog).forget_team(key);
    }

    pub(crate) fn renumber(&self, place: Place) {
        lock(&self.backlog).renumber(place);
    }

    /// Counts a call of an MPI's that was served.
    pub fn serve(&self, time: Duration) {
        lock(&self.backlog).note(Topic::SERVED, "", "", time);
    }

    /// Counts a call that the MPI has served.
    pub fn leave(&self, what: &'static str, why: &str, time: Duration) {
        lock(&self.backlog).note(Topic::LEFT, what, why, time);
    }

    #[cold]
    pub(crate) fn refuse(&self, what: &'static str, why: impl Display) {
        if !self.is_inherited() {
            lock(&self.backlog).note(Topic::REFUSED, what, &why.to_string(), Duration::ZERO);
        }
    }
}

impl Drop for Profile {
    fn drop(&mut self) {
        self.close();
    }
}

impl Connection {
    fn share(&mut self) -> Profile {
        self.shares += 1;
        Profile { pid: self.pid, backlog: self.backlog.clone(), is_closed: false.into() }
    }

    fn close(self) {
        self.sender.finish();
        self.collector.map(Collector::finish).map(or_warn);
    }
}

/// Those of this process.
fn connections() -> MutexGuard<'static, Vec<Connection>> {
    let (mut all, pid) = (lock(&CONNECTIONS), std::process::id());
    all.extract_if(.., |it| it.pid != pid).for_each(std::mem::forget);
    all
}

extern "C" fn close_all() {
    let Some(all) = lock_within(100, || try_lock(&CONNECTIONS)).map(|mut it| it.split_off(0))
    else {
        return;
    };
    for connection in all {
        match connection.pid == std::process::id() {
            true => connection.close(),
            false => std::mem::forget(connection),
        }
    }
}

/// A job goes on without its report.
fn or_warn<T>(result: io::Result<T>) -> Option<T> {
    result.inspect_err(|why| log!(Warn, "this rank's calls are not reported: {why}")).ok()
}
