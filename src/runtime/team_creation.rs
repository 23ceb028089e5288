//! The three ways to create a team: by a map, over an OOB, and from a parent.
//!
//! Each ends with a key that all members share and no other team has.

use super::context::{Context, State, WORLD};
use super::meeting::{Meeting, meet};
use super::oob::{Oob, until};
use super::request::{Options, Request};
use super::team::{Joined, Membership, Team};
use crate::algos::{Kind, Shape};
use crate::config::log::log;
use crate::engine::{Call, Members, Peer};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::hash::{mix, random};
use crate::memory;
use crate::topo::Rank;
use std::collections::HashMap;
use std::ptr::NonNull;

impl State {
    fn join(
        &mut self,
        index: usize,
        domain: usize,
        key: u64,
        id: Option<u64>,
        me: Rank,
        members: Members,
    ) -> Membership {
        let place = Membership {
            key,
            rank: me,
            size: members.len(),
            // Without an id, a number that all ranks share and that no id is likely to be.
            label: id.unwrap_or(0x8000 | key >> 49),
            has_context_ranks: domain == WORLD && members == Members::first(members.len()),
            foreign_gpus: self.domains[domain].foreign_gpus,
        };
        let all = self.domains[domain].team(key, me, members, None);
        self.domains[domain].record_team(&all, place.label);
        log!(Debug, "team {} is ready: rank {me} of {}", place.label, place.size);
        self.domains[domain].users += 1;
        self.teams[index].joined = Some(Joined {
            domain,
            label: place.label,
            all,
            subsets: HashMap::new(),
            routes: HashMap::new(),
        });
        place
    }
}

/// Lets a creation, which its context outlives, refer to it.
fn unbound(context: &Context) -> &'static Context {
    // SAFETY: a context destroys its teams, and so their creations, before it goes.
    unsafe { NonNull::from(context).as_ref() }
}

fn repeated(values: impl Iterator<Item = u64>) -> Option<u64> {
    let mut values: Vec<u64> = values.collect();
    values.sort_unstable();
    values.windows(2).find(|pair| pair[0] == pair[1]).map(|pair| pair[0])
}

impl Context {
    /// This context's rank among those of its OOB, and their number.
    pub fn world(&self) -> Result<(u32, u32)> {
        let state = self.state.lock()?;
        Ok((state.domains[WORLD].me.0, state.domains[WORLD].size))
    }

    /// Refuses one more team if there is no memory for it.
    pub(super) fn admit_team(&self) -> Result<()> {
        /// What a team may add to a table, as that doubles.
        const IN_TABLES: usize = 512;
        memory::admit(self.state.lock()?.teams.len() * IN_TABLES)
    }

    /// Refuses a map that names anything but distinct ranks of this context.
    pub fn check_endpoints(&self, endpoints: &[u64]) -> Result<()> {
        let (_, world) = self.world()?;
        if let Some(stray) = endpoints.iter().find(|&&endpoint| endpoint >= world.into()) {
            return Err(error!(
                InvalidParam,
                "the team has context rank {stray}, but the context has {world}"
            ));
        }
        match repeated(endpoints.iter().copied()) {
            Some(twice) => Err(error!(InvalidParam, "context rank {twice} is in the team twice")),
            None => Ok(()),
        }
    }
}

impl Team {
    /// A team of the context ranks `endpoints`, in that order. It needs no messages.
    pub fn from_map(
        context: &Context,
        endpoints: &[u64],
        me: Rank,
        id: Option<u64>,
    ) -> Result<NonNull<Self>> {
        let (own, _) = context.world()?;
        // Such a client would go on without the team on this rank alone. Its next call tells the others.
        if !context.settings.client.falls_back() {
            context.admit_team()?;
        }
        context.check_endpoints(endpoints)?;
        let members: Members = endpoints.iter().map(|&endpoint| Peer(endpoint as u32)).collect();
        ensure!(
            members.peer(me) == Peer(own),
            InvalidParam,
            "ep {me} is not where the map puts this context's rank {own}"
        );
        let (series, number) = (mix(members.digest(), id.is_some().into()), id.unwrap_or(0));
        let key = mix(mix(series, number), context.state.lock()?.creations.add(series, number));
        Self::with_key(context, key, id, me, members)
    }

    /// A team of distinct context ranks, who have their key already.
    pub fn with_key(
        context: &Context,
        key: u64,
        id: Option<u64>,
        me: Rank,
        members: Members,
    ) -> Result<NonNull<Self>> {
        let context = unbound(context);
        let team = Self::begin(context, |index| {
            Box::pin(async move {
                Ok(Some(context.state.lock()?.join(index, WORLD, key, id, me, members)))
            })
        })?;
        // SAFETY: the team was just made.
        unsafe { team.as_ref() }.test()?;
        Ok(team)
    }

    /// A handle that can be tested and destroyed, and runs no collective.
    pub fn unserved(context: &Context) -> Result<NonNull<Self>> {
        Self::begin(context, |_| Box::pin(async { Ok(None) }))
    }

    /// A team of the ranks of `oob`. If the `id` is an error on any of them, all tests give that.
    pub fn over_oob(
        context: &Context,
        oob: Box<dyn Oob>,
        id: Result<Option<u64>>,
    ) -> Result<NonNull<Self>> {
        let context = unbound(context);
        Self::begin(context, |index| {
            Box::pin(async move {
                let Meeting { domain, key, members } =
                    meet(context, &*oob, id.clone().err()).await?;
                let (me, mut state) = (Rank(oob.rank()), context.state.lock()?);
                Ok(Some(state.join(index, domain.index, key, id?, me, members)))
            })
        })
    }

    /// A team of those ranks of this one that are `included`, in the order of their `endpoint`s.
    pub fn split(&self, endpoint: u64, included: bool) -> Result<NonNull<Self>> {
        let context = unbound(self.context());
        // The request takes its place in the parent's order now, and keeps the domain alive.
        let answer = context.admit_team().map_or(NO_MEMORY, |()| included.into());
        let vote = Vote::post(self, [answer, endpoint, random()])?;
        let mut state = context.state.lock()?;
        let parent = state.teams[self.index].joined()?;
        let (domain, me, members) = (parent.domain, parent.all.me, parent.all.members.clone());
        let roster = parent.all.roster.clone();
        drop(state);
        Self::begin(context, |index| {
            Box::pin(async move {
                let votes = vote.count(context).await?;
                if let Some(rank) = votes.iter().position(|vote| vote[0] == NO_MEMORY) {
                    let name = roster.name(members.peer(Rank(rank as u32)));
                    return Err(error!(NoMemory, "on {name}: no memory is left on the heap"));
                }
                let mut ranks: Vec<Rank> = (0..members.len()).map(Rank).collect();
                ranks.retain(|rank| votes[rank.index()][0] != 0);
                ranks.sort_by_key(|rank| votes[rank.index()][1]);
                let Some(own) = ranks.iter().position(|&rank| rank == me) else { return Ok(None) };
                let members = ranks.iter().map(|&rank| members.peer(rank)).collect();
                Ok(Some(context.state.lock()?.join(
                    index,
                    domain,
                    votes[0][2],
                    None,
                    Rank(own as u32),
                    members,
                )))
            })
        })
    }
}

/// What a rank votes in place of whether it is included.
const NO_MEMORY: u64 = 2;

/// An allgather of three words on a parent team.
struct Vote {
    request: NonNull<Request>,
    words: Vec<[u64; 3]>,
}

impl Vote {
    fn post(parent: &Team, mine: [u64; 3]) -> Result<Self> {
        let mut words = vec![mine; parent.membership()?.size as usize];
        let shape = Shape {
            kind: Kind::Allgather,
            in_place: true,
            element: 1,
            bytes: size_of_val(&mine),
            ..Shape::default()
        };
        let allgather = Call { shape, dst: words.as_mut_ptr().cast(), ..Call::default() };
        let decode = |call: &mut Call, _: &mut _| {
            *call = allgather;
            Ok(None)
        };
        let options = Options { is_vital: true, ..Options::default() };
        // SAFETY: the words stay in place until `drop` has ended the request.
        let request = unsafe { Request::init(parent, &options, decode) }?;
        let vote = Self { request, words };
        vote.request().post()?;
        Ok(vote)
    }

    fn request(&self) -> &Request {
        // SAFETY: the request is ours until `drop`.
        unsafe { self.request.as_ref() }
    }

    async fn count(&self, context: &Context) -> Result<&[[u64; 3]]> {
        until(|| {
            context.progress()?;
            match self.request().outcome() {
                Some(status @ ..0) => Err(Error::new(
                    ErrorKind::from_code(status),
                    format_args!("the parent team failed"),
                )),
                outcome => Ok(outcome.is_some()),
            }
        })
        .await?;
        Ok(&self.words)
    }
}

impl Drop for Vote {
    fn drop(&mut self) {
        if self.request().cancel().is_err() {
            // The request may still run.
            std::mem::take(&mut self.words).leak();
        }
    }
}
