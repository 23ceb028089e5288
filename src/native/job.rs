//! A context, its teams, and the two ways to run a call: to its end, or in the background.

use super::packed::{self, Packed};
use super::packer::{self, Packer};
use super::pool::Pool;
use super::{Buffer, Collective, Key, Kind, Oob};
use crate::config::log::{self, Level};
use crate::config::{Client, Config};
use crate::cuda::{self, DeviceLocation};
use crate::engine::{Call, DeviceBuffers, Peer};
use crate::error::{Error, ErrorKind, Result};
use crate::profile::{Place, Profile, Reach};
use crate::runtime::{CacheKey, Context, Options, Request, Staging, Team, fail_on_team, overlap};
use crate::topo::Rank;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

/// Where the source and the destination of a call are, and its device.
type Located = ([Option<DeviceLocation>; 2], Option<Box<DeviceBuffers>>);

/// The settings of `ucc.conf` and the environment.
pub struct Setup(Config);

impl Setup {
    /// Reads them, with the variables of a client's `prefix`, and directs the log by them. A bad
    /// one fails [`Job::create`], on all ranks.
    pub fn read(prefix: Option<&str>) -> Self {
        // The caller decides on all ranks alike what is served, and reports failures itself.
        let config = Config::read_unchecked(prefix, None).for_client(Client::Direct);
        config.apply_logging();
        Self(config)
    }

    /// The profile of a rank that has no [`Job`], if one is wanted. Only a wrapper's collector can be
    /// found without one, so otherwise rank 0 reports on itself alone.
    pub fn profile_alone(&self, rank: u32, size: u32) -> Option<Profile> {
        let (settings, place) = (self.0.settings(), Place { rank, size });
        if rank == 0 && Profile::is_wanted(settings) {
            Profile::lead(settings, place, 1, Reach::Host).map(|(profile, _)| profile)
        } else if !settings.collector.is_empty() {
            Profile::follow(&settings.collector, settings, place)
        } else {
            None
        }
    }

    /// How long ranks wait for each other at the start.
    pub fn init_timeout(&self) -> Option<Duration> {
        self.0.settings().mpi_init_timeout
    }
}

/// The ranks that have connected. Its groups refer to it for ever, so it is only [closed](Self::close).
pub struct Job {
    pub(super) context: Arc<Context>,
    /// Used only under the context's lock.
    pool: Rc<Pool>,
}

// SAFETY: all that is not thread-safe is reached under the context's lock, and the creator says
// whether calls may overlap.
unsafe impl Send for Job {}
// SAFETY: as above.
unsafe impl Sync for Job {}

impl Job {
    /// Waits for all ranks of `oob`. Calls may overlap only if it is `threaded`, or [shared](Self::share).
    pub fn create(setup: &Setup, oob: &dyn Oob, threaded: bool) -> Result<Self> {
        let context = Context::create(threaded, &setup.0, Some(oob), false, Vec::new())?;
        Ok(Self { context, pool: Rc::default() })
    }

    /// Ends all calls and groups, and lets go of the network.
    ///
    /// # Safety
    ///
    /// None of its groups or pending calls is used again.
    pub unsafe fn close(&self) -> Result<()> {
        self.context.disconnect()
    }

    /// Lets any thread call [`Self::try_progress`] and [`Pending::try_finish`] from now on.
    pub fn share(&self) -> Result<()> {
        self.context.share()
    }

    /// Advances the calls under way, unless some thread is in another call of the job. Says whether
    /// anything moved.
    pub fn try_progress(&self) -> bool {
        self.context.try_progress()
    }

    /// Has errors name each of its ranks by this number, in all groups made from now on.
    pub fn name_ranks(&self, names: &[u32]) -> Result<()> {
        self.context.name_peers(names)
    }

    /// Says that a launcher ends the job when a rank has gone, so that it is given time for that.
    pub fn await_launcher(&self) -> Result<()> {
        self.context.await_launcher()
    }

    /// A share in its profile, if it has one. That stays open until both are closed.
    pub fn profile(&self) -> Option<Profile> {
        self.context.profile.as_ref()?.share()
    }

    /// Whether this is a forked child's copy, which is of no use.
    pub fn is_inherited(&self) -> bool {
        self.context.is_inherited()
    }

    /// Whether some ranks share no memory. All get the same answer.
    pub fn uses_network(&self) -> Result<bool> {
        self.context.uses_network()
    }

    /// Whether any rank has loaded ROCm or Level Zero, whose memory cannot be told from the host's.
    pub fn has_foreign_gpus(&self) -> Result<bool> {
        self.context.has_foreign_gpus()
    }
}

/// Some ranks of a job, whose calls match in the order in which they are made.
pub struct Group {
    pub(super) job: &'static Job,
    team: NonNull<Team>,
    pub(super) key: u64,
    pub(super) me: Rank,
    pub(super) size: u32,
}

// SAFETY: as for its job.
unsafe impl Send for Group {}
// SAFETY: as above.
unsafe impl Sync for Group {}

impl Group {
    /// Needs no message. All members pass the same `key`, which no other group has.
    pub fn new(job: &'static Job, key: u64, members: &[u32], me: u32) -> Result<Self> {
        let (me, size) = (Rank(me), members.len() as u32);
        let team = Team::with_key(
            &job.context,
            key,
            None,
            me,
            members.iter().copied().map(Peer).collect(),
        )?;
        Ok(Self { job, team, key, me, size })
    }

    /// Has a summary and a trace call it so from now on.
    pub fn set_name(&self, name: &str) -> Result<()> {
        self.team().set_name(name)
    }

    /// Calls that are under way go on.
    pub fn destroy(self) -> Result<()> {
        // SAFETY: the team is ours, and goes with this.
        unsafe { Team::destroy(self.team) }
    }

    #[inline(always)]
    pub(super) fn team(&self) -> &Team {
        // SAFETY: it lives until `destroy`.
        unsafe { self.team.as_ref() }
    }

    /// Whether a TUNE setting gives the call a score of 0. All ranks get the same answer.
    pub fn is_disabled(&self, call: &Collective<'_>) -> bool {
        let blocks = match call.kind {
            kind if kind.is_pairwise() => 0,
            Kind::Allgather | Kind::Alltoall | Kind::Gather | Kind::Scatter => self.size,
            _ => 1,
        };
        let bytes = call.bytes as u64 * u64::from(blocks);
        self.job.context.settings.disables(call.kind, bytes, self.size)
    }

    /// Runs a call to its end, and calls `idle` now and then while it waits. A failure is logged.
    ///
    /// # Safety
    ///
    /// The call's buffers are valid, and its lengths are those that its kind asks for.
    pub unsafe fn run(&self, call: &Collective<'_>, idle: impl Fn()) -> Result<(), ErrorKind> {
        // SAFETY: the caller's promise, and the call ends before this returns.
        unsafe { self.start(call, true) }?.wait(self.job, &idle)
    }

    /// As [`Self::run`], for a call on these bases that had this key, if its request is still
    /// cached and the bases are absent (zero) or surely host memory. `arrays_hold` is shown its blocks, if it had any.
    /// A profile does not see the call.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`].
    #[inline(always)]
    pub unsafe fn run_again(
        &self,
        key: Key,
        bases: [usize; 2],
        arrays_hold: impl FnOnce(&[(u64, i64)]) -> bool,
        idle: impl Fn(),
    ) -> Option<Result<(), ErrorKind>> {
        let is_host = |base| base == 0 || cuda::is_heap_or_stack(base);
        if !(is_host(bases[0]) && is_host(bases[1])) && cuda::is_loaded() {
            return None;
        }
        // SAFETY: the caller's promise, and the call ends before this returns.
        Some(
            match unsafe {
                Request::run_cached::<false>(
                    &self.job.context,
                    key.on(self.key, bases),
                    arrays_hold,
                    true,
                )
            }? {
                None => Ok(()),
                request => Pending::new(request, None).wait(self.job, &idle),
            },
        )
    }

    /// Starts a call without waiting. A failure is logged.
    ///
    /// # Safety
    ///
    /// As for [`Self::run`], until the result has [finished](Pending::try_finish).
    pub unsafe fn post(&self, call: &Collective<'_>) -> Result<Pending, ErrorKind> {
        // SAFETY: the caller's promise.
        unsafe { self.start(call, false) }
    }

    /// Fails the group's next call, which this rank cannot make, on the ranks that wait for it.
    #[cold]
    pub fn refuse(&self, name: &str, kind: ErrorKind, why: &str) -> ErrorKind {
        let error = Error::new(kind, format_args!("{why}"));
        if fail_on_team(self.team(), name, &error).is_err() {
            log::write(Level::Error, format_args!("{name}: {error}"));
        }
        kind
    }

    /// # Safety
    ///
    /// As for [`Self::post`].
    unsafe fn start(&self, call: &Collective<'_>, waits: bool) -> Result<Pending, ErrorKind> {
        // SAFETY: the caller's promise, and the copies last as long as the request.
        unsafe {
            if call.is_on_device() || (call.has_layout() && call.longer_side() > packed::LONGEST) {
                return Ok(Pending::new(Some(self.start_anew(call, waits)?), None));
            }
            if call.has_layout() || call.is_scattered_in_place() {
                return self.start_packed(call, waits);
            }
            Ok(Pending::new(self.start_on_host(call, waits)?, None))
        }
    }

    /// # Safety
    ///
    /// As for [`Self::post`].
    unsafe fn start_packed(
        &self,
        call: &Collective<'_>,
        waits: bool,
    ) -> Result<Pending, ErrorKind> {
        let own = call.is_scattered_in_place().then(|| call.own_block(self.me));
        let result = own.map_or(0..call.dst.len, |own| own.offset..own.offset + own.len);
        // SAFETY: the caller's promise.
        unsafe {
            let (packed, call) = Packed::new(call, result);
            Ok(Pending::new(self.start_on_host(&call, waits)?, Some(packed)))
        }
    }

    /// Gives no request if the call has succeeded already.
    ///
    /// # Safety
    ///
    /// As for [`Self::post`], and the buffers are plain host memory.
    unsafe fn start_on_host(
        &self,
        call: &Collective<'_>,
        waits: bool,
    ) -> Result<Option<NonNull<Request>>, ErrorKind> {
        let (context, print) = (&*self.job.context, call.fingerprint(self.key));
        let arrays_hold = |held: &[_]| call.arrays().eq(held.iter().copied());
        // SAFETY: the caller's promise.
        unsafe {
            let cached = match context.profile {
                None => Request::run_cached::<false>(context, print, arrays_hold, waits),
                Some(_) => Request::run_cached::<true>(context, print, arrays_hold, waits),
            };
            match cached {
                Some(request) => Ok(request),
                None => self.start_anew(call, waits).map(Some),
            }
        }
    }

    /// Plans a call, and posts it.
    ///
    /// # Safety
    ///
    /// As for [`Self::post`].
    #[inline(never)]
    unsafe fn start_anew(
        &self,
        call: &Collective<'_>,
        urgent: bool,
    ) -> Result<NonNull<Request>, ErrorKind> {
        let refuse = |why: Error| self.refuse(call.kind.name(), why.kind(), &why.to_string());
        let options = Options { urgent, ..Options::default() };
        // SAFETY: the caller's promise, and the request is live until it is finalized.
        unsafe {
            let located = self.locate(call).map_err(refuse)?;
            let decode = |into: &mut _, key: &mut _| self.decode(call, located, into, key);
            let made = Request::init(self.team(), &options, decode);
            let made = made.map_err(refuse)?;
            if self.job.context.settings.traces(self.me) {
                let length = format_args!(": {} bytes", call.longer_side());
                self.team().trace(call.kind, length, call.is_on_device(), made.as_ref());
            }
            made.as_ref().post().map_err(refuse)?;
            Ok(made)
        }
    }

    /// Asks the driver, which may wait for a stream, and so must not be done under the context's lock.
    pub(super) fn locate(&self, call: &Collective<'_>) -> Result<Located> {
        let locations = [call.src, call.dst].map(|side| side.location());
        let [src, dst] = locations;
        let src = if call.is_scattered_in_place() { dst } else { src };
        let buffers = src.or(dst).map(|_| self.job.context.gpus.device_buffers(src, dst));
        Ok((locations, buffers.transpose()?))
    }

    /// Fills in what [`Request::init`] asks for, under the context's lock.
    pub(super) fn decode(
        &self,
        given: &Collective<'_>,
        (locations, buffers): Located,
        into: &mut Call,
        key: &mut CacheKey,
    ) -> Result<Option<Arc<dyn Staging>>> {
        let context = &self.job.context;
        let is_plain = !given.has_layout() && locations.iter().all(Option::is_none);
        let (mut call, mut sides) = (*given, [0, 1]);
        // On the host, the result is moved afterwards. Here it overwrites a copy of the input.
        if !is_plain && call.is_scattered_in_place() {
            call.src = Buffer { blocks: call.src.blocks, ..call.dst };
            (call.in_place, call.dst.len, sides) = (false, call.own_block(self.me).len, [1, 1]);
        }
        for (buffer, side) in [&mut call.src, &mut call.dst].into_iter().zip(sides) {
            buffer.base = buffer.layout.map_or(buffer.base, |_| packer::BASES[side]);
        }
        call.fill(into, context.cpu)?;
        let [src, dst] = sides.map(|side| locations[side]);
        into.device = buffers;
        if call.has_layout() {
            let layouts = [given.src, given.dst].map(|it| it.layout.cloned().unwrap_or_default());
            let gpu = into.device.take().map(|buffers| buffers.device());
            let packer = Rc::new(Packer::new(layouts, gpu, self.job.pool.clone()));
            let is_apart =
                |buffer: Buffer<'_>, at: Option<_>| buffer.layout.is_some() || at.is_some();
            into.device =
                Some(DeviceBuffers::new(packer, is_apart(call.src, src), is_apart(call.dst, dst)));
        }
        key.extents = overlap::extents(into, call.src.len, call.dst.len);
        let print = call.fingerprint(self.key);
        if !key.extents.fit(print.1) {
            return overlap::resolve(into, self.me, call.src.len, call.dst.len);
        }
        // With a trace, the next such call is to be seen too.
        if is_plain && context.settings.coll_trace < Level::Info {
            key.keep(print);
            key.arrays.extend(call.arrays());
        }
        Ok(None)
    }
}

/// A call that has started. Dropping it before it has finished leaks it.
pub struct Pending {
    request: Option<NonNull<Request>>,
    packed: Option<Packed>,
    result: Result<(), ErrorKind>,
}

// SAFETY: as for its job.
unsafe impl Send for Pending {}

impl Pending {
    /// A call that has no request has succeeded already.
    #[inline(always)]
    fn new(request: Option<NonNull<Request>>, packed: Option<Packed>) -> Self {
        Self { request, packed, result: Ok(()) }
    }

    /// Gives the result if the call has ended, and if no thread is in another call of the job.
    pub fn try_finish(&mut self) -> Option<Result<(), ErrorKind>> {
        if let Some(request) = self.request {
            // SAFETY: the request is live until this succeeds.
            self.result = unsafe { request.as_ref() }.try_finalize()?;
            self.request = None;
        }
        if let Some(packed) = self.packed.take().filter(|_| self.result.is_ok()) {
            // SAFETY: the call has succeeded, and its buffers were promised until now.
            unsafe { packed.deliver() };
        }
        Some(self.result)
    }

    #[inline(never)]
    fn wait(mut self, job: &Job, idle: &dyn Fn()) -> Result<(), ErrorKind> {
        /// The progress calls between two calls of `idle`, which takes as long as several.
        const TURNS: u32 = 16;
        loop {
            for _ in 0..TURNS {
                if let Some(result) = self.try_finish() {
                    return result;
                }
                job.context.progress().map_err(|why| why.kind())?;
            }
            idle();
        }
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        if self.request.is_some() {
            std::mem::forget(self.packed.take());
        }
    }
}
