//! A team's handle, and what its context keeps for it.

use super::context::Context;
use super::device::Routes;
use super::domain::Domain;
use super::lock::Lock;
use super::oob::poll;
use super::request::Request;
use crate::algos::Kind;
use crate::config::log::{self, Level};
use crate::engine::{self, Members};
use crate::error::{Error, Result, ensure, error};
use crate::hash::mix;
use crate::memory;
use crate::topo::Rank;
use slab::Slab;
use std::collections::HashMap;
use std::fmt::Display;
use std::future::Future;
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

/// This rank's place in a team.
#[derive(Clone, Copy)]
pub(crate) struct Membership {
    pub rank: Rank,
    pub size: u32,
    /// What logs call the team.
    pub label: u64,
    /// Unlike that of any other team.
    pub key: u64,
    /// Whether each member has the same rank in the team as in its context.
    pub has_context_ranks: bool,
    /// Whether a rank of its domain had loaded ROCm or Level Zero when that was set up.
    pub foreign_gpus: bool,
}

/// Some ranks of a team: `start + i * stride` for `i` below `size`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ActiveSet {
    start: u32,
    stride: u32,
    size: u32,
}

impl ActiveSet {
    /// Puts the set in ascending order, so that all ways to write it are equal.
    pub fn new(start: u64, stride: i64, size: u64, team_size: u32) -> Result<Self> {
        let stride = if size == 1 { 1 } else { stride };
        let (first, team) = (i128::from(start), 0..i128::from(team_size));
        let fits = (1..=team_size.into()).contains(&size) && stride != 0;
        let last = if fits { first + i128::from(stride) * (i128::from(size) - 1) } else { -1 };
        ensure!(
            team.contains(&first) && team.contains(&last),
            InvalidParam,
            "the active set (start {start}, stride {stride}, size {size}) does not fit a team of {team_size}"
        );
        Ok(Self {
            start: first.min(last) as u32,
            stride: stride.unsigned_abs() as u32,
            size: size as u32,
        })
    }

    pub fn pair(a: Rank, b: Rank) -> Self {
        Self { start: a.0.min(b.0), stride: a.0.abs_diff(b.0), size: 2 }
    }

    pub(super) fn size(&self) -> u32 {
        self.size
    }

    /// A team rank's rank within the set.
    pub fn rank_of(&self, rank: Rank) -> Option<Rank> {
        let offset = rank.0.checked_sub(self.start)?;
        (offset % self.stride == 0 && offset / self.stride < self.size)
            .then(|| Rank(offset / self.stride))
    }
}

/// Ends with this rank's place, or with none if it was left out.
pub(super) type Joining = Pin<Box<dyn Future<Output = Result<Option<Membership>>>>>;

enum Creation {
    Running(Joining),
    Ended(Result<()>),
}

pub(crate) struct Team {
    context: NonNull<Context>,
    pub(super) index: usize,
    place: OnceLock<Membership>,
    endpoints: OnceLock<Vec<u64>>,
    creation: Lock<Creation>,
}

pub(super) struct TeamEntry {
    pub handle: NonNull<Team>,
    pub joined: Option<Joined>,
}

pub(super) struct Joined {
    pub domain: usize,
    pub label: u64,
    pub all: Rc<engine::Team>,
    /// Kept, because each counts its own tags.
    pub subsets: HashMap<ActiveSet, Rc<engine::Team>>,
    /// Each is made by the first call of those ranks that may need it.
    pub routes: HashMap<Option<ActiveSet>, Arc<Routes>>,
}

/// Finds a team for as long as it has not been destroyed.
#[derive(Clone, Copy)]
pub(super) struct TeamId {
    index: usize,
    key: u64,
}

impl TeamId {
    pub fn find(self, teams: &mut Slab<TeamEntry>) -> Result<&mut Joined> {
        let joined = teams.get_mut(self.index).and_then(|team| team.joined.as_mut());
        joined
            .filter(|it| it.all.key == self.key)
            .ok_or_else(|| error!(InvalidParam, "the team was destroyed"))
    }
}

#[cold]
fn not_ready() -> Error {
    error!(InvalidParam, "the team is not ready, has failed, or does not include this rank")
}

impl TeamEntry {
    #[inline(always)]
    pub fn joined(&mut self) -> Result<&mut Joined> {
        self.joined.as_mut().ok_or_else(not_ready)
    }
}

impl Joined {
    /// The ranks that take part in a call: all, or an active set that includes this rank.
    #[inline(always)]
    pub fn group(&mut self, set: Option<ActiveSet>, domain: &Domain) -> &Rc<engine::Team> {
        match set {
            None => &self.all,
            Some(set) => self.subset(set, domain),
        }
    }

    pub fn routes(&mut self, id: TeamId, set: Option<ActiveSet>) -> Arc<Routes> {
        self.routes.entry(set).or_insert_with(|| Arc::new(Routes::new(id, set))).clone()
    }

    fn subset(&mut self, set: ActiveSet, domain: &Domain) -> &Rc<engine::Team> {
        let all = &self.all;
        self.subsets.entry(set).or_insert_with(|| {
            let ranks = (0..set.size).map(|i| Rank(set.start + i * set.stride));
            let members: Members = ranks.map(|rank| all.members.peer(rank)).collect();
            let me = set.rank_of(all.me).expect("the caller is in its active set");
            let key = mix(all.key.rotate_left(32), members.digest());
            let subset = domain.team(key, me, members, Some(all.clone()));
            domain.record_team(&subset, self.label);
            subset
        })
    }
}

impl Team {
    /// Logs an init for `UCC_COLL_TRACE`, in the form that people search libucc's logs for.
    #[cold]
    pub fn trace(&self, kind: Kind, arguments: impl Display, on_device: bool, request: &Request) {
        let Ok(Membership { rank, label, .. }) = self.membership() else { return };
        let mut name = kind.name().to_owned();
        name[..1].make_ascii_uppercase();
        let (algorithm, route) =
            (request.algorithm().unwrap_or("?"), self.transports().unwrap_or("?"));
        let device = if on_device { "TL_CUDA, " } else { "" };
        log::write(
            Level::Info,
            format_args!(
                "coll_init: {name}{arguments}; CL_BASIC {{{device}{route}}}, team_id {label}, rank {rank}, ucc-rs {algorithm}, req {request:p}"
            ),
        );
    }

    pub(super) fn id(&self, joined: &Joined) -> TeamId {
        TeamId { index: self.index, key: joined.all.key }
    }

    /// What carries this rank's messages.
    fn transports(&self) -> Result<&'static str> {
        let state = &mut *self.context().state.lock()?;
        let joined = state.teams[self.index].joined()?;
        Ok(state.domains[joined.domain].transports(&joined.all.members))
    }

    /// Starts to create a team. `found` gets its index in the context.
    pub(super) fn begin(
        context: &Context,
        join: impl FnOnce(usize) -> Joining,
    ) -> Result<NonNull<Self>> {
        memory::admit_awaited()?;
        let mut state = context.state.lock()?;
        let entry = state.teams.vacant_entry();
        let handle = NonNull::from(Box::leak(Box::new(Self {
            context: context.into(),
            index: entry.key(),
            place: OnceLock::new(),
            endpoints: OnceLock::new(),
            creation: Lock::new(Creation::Running(join(entry.key())), context.threaded),
        })));
        entry.insert(TeamEntry { handle, joined: None });
        Ok(handle)
    }

    pub fn context<'a>(&self) -> &'a Context {
        // SAFETY: a context destroys its teams before it goes.
        unsafe { self.context.as_ref() }
    }

    /// Advances the creation, and says whether it has ended.
    pub fn test(&self) -> Result<bool> {
        let Some(mut creation) = self.creation.try_lock() else {
            return Ok(self.place.get().is_some());
        };
        if let Creation::Running(joining) = &mut *creation
            && let Poll::Ready(place) = poll(joining.as_mut())
        {
            let note = |place: Option<Membership>| {
                place.into_iter().for_each(|place| _ = self.place.set(place))
            };
            *creation = Creation::Ended(place.map(note));
        }
        match &*creation {
            Creation::Running(_) => Ok(false),
            Creation::Ended(result) => result.clone().map(|()| true),
        }
    }

    #[inline(always)]
    pub fn membership(&self) -> Result<&Membership> {
        self.place.get().ok_or_else(not_ready)
    }

    /// The endpoint of each rank, which is that rank, in memory that lasts as long as the team.
    pub fn endpoints(&self) -> Result<&[u64]> {
        let size = self.membership()?.size;
        Ok(self.endpoints.get_or_init(|| (0..size.into()).collect()))
    }

    /// Frees the handle. Requests keep what they need of the team.
    ///
    /// # Safety
    ///
    /// `team` is live, and is not used again.
    pub unsafe fn destroy(team: NonNull<Self>) -> Result<()> {
        // SAFETY: the handle is live.
        let (context, index) = unsafe { (team.as_ref().context(), team.as_ref().index) };
        if context.is_inherited() {
            return Ok(());
        }
        // SAFETY: as above.
        let untested = unsafe { team.as_ref() }.creation.lock().is_ok();
        ensure!(untested, InvalidParam, "a team may not be destroyed from within its own test");
        let mut state = context.state.lock()?;
        if let Some(Joined { domain, all, subsets, .. }) = state.teams.remove(index).joined {
            state.uncache(domain, &all);
            for ranks in subsets.values().chain([&all]) {
                state.domains[domain].executor.leave(ranks);
                state.domains[domain].record_destruction(ranks);
                context.profile_leave(&state.domains[domain], ranks);
            }
            state.release_domain(domain);
            if state.owes_aborts() {
                context.run_in_background(&mut state);
            }
        }
        // An unfinished creation calls the client as it is dropped.
        drop(state);
        // SAFETY: `begin` leaked the box, and nothing refers to it any more.
        drop(unsafe { Box::from_raw(team.as_ptr()) });
        Ok(())
    }
}
