//! The ranks of a team's OOB find the domain that the team will run in.
//!
//! | The members' contexts | The domain | Exchanges |
//! |---|---|---|
//! | Were created over one OOB | That of the contexts | 1 |
//! | Are all in a domain that an earlier team has created, and still holds | That one | 2 |
//! | Otherwise | A new one | Those of a context, after 1 or 2 |

use super::context::{Context, State, WORLD};
use super::domain::{Domain, admit_ranks};
use super::host::launcher_rank;
use super::oob::{Oob, allgather, share_failure};
use crate::engine::{Members, Peer, Process};
use crate::error::{Error, Result};
use crate::hash::random;
use std::collections::HashSet;
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

/// What each member tells the others.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Introduction {
    /// The address of its context.
    context: u64,
    /// The id of the domain that its context created, and its number there.
    world: u64,
    peer: u32,
    has_other_domains: u16,
    has_failed: u16,
    /// Random. The first rank's becomes the team's.
    key: u64,
}

/// Where a team will run.
pub(super) struct Meeting<'a> {
    pub domain: Hold<'a>,
    pub key: u64,
    pub members: Members,
}

/// Keeps a domain from going. It is not dropped under its context's lock.
pub(super) struct Hold<'a> {
    context: &'a Context,
    pub index: usize,
}

impl<'a> Hold<'a> {
    fn new(context: &'a Context, state: &mut State, index: usize) -> Self {
        state.domains[index].users += 1;
        Self { context, index }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        _ = self.context.state.lock().map(|mut state| state.release_domain(self.index));
    }
}

/// All ranks succeed, or all fail. They do if any has a `fault`.
pub(super) async fn meet<'a>(
    context: &'a Context,
    oob: &dyn Oob,
    fault: Option<Error>,
) -> Result<Meeting<'a>> {
    let fault = fault.or_else(|| admit_ranks(oob.size()).and_then(|()| context.admit_team()).err());
    let all = introduce(context, oob, fault).await?;
    let meeting = |domain, members| Meeting { domain, key: all[0].key, members };
    let are_distinct =
        HashSet::<u64>::from_iter(all.iter().map(|it| it.context)).len() == all.len();
    if are_distinct && all.iter().all(|it| it.world == all[0].world) {
        let domain = Hold::new(context, &mut *context.state.lock()?, WORLD);
        return Ok(meeting(domain, all.iter().map(|it| Peer(it.peer)).collect()));
    }
    if are_distinct && all.iter().all(|it| it.has_other_domains != 0) {
        // Some member may have let go of the domain that the others have in mind.
        let found = newest_with(context, &all)?;
        let id = found.as_ref().map_or(0, |&(id, ..)| id);
        let ids = allgather(oob, &[id]).await?;
        if let Some((_, domain, members)) = found.filter(|_| ids.iter().all(|&it| it == id)) {
            return Ok(meeting(domain, members));
        }
    }
    let serve_ucx = || context.thread(&mut context.state.lock()?).map(drop);
    let mut domain = Domain::connect(oob, &context.settings, false, serve_ucx).await?;
    if are_distinct {
        domain.contexts = all.iter().map(|it| it.context).zip((0..).map(Peer)).collect();
    }
    let mut state = context.state.lock()?;
    state.domains[WORLD].recorder.clone().attach(&mut domain);
    let index = state.domains.insert(domain);
    Ok(meeting(Hold::new(context, &mut state, index), Members::first(oob.size())))
}

async fn introduce(
    context: &Context,
    oob: &dyn Oob,
    fault: Option<Error>,
) -> Result<Vec<Introduction>> {
    let (mine, process) = {
        let domains = &context.state.lock()?.domains;
        let Domain { id, me, size, ref roster, .. } = domains[WORLD];
        let mine = Introduction {
            context: context.address,
            world: id,
            peer: me.0,
            has_other_domains: (domains.len() > 1).into(),
            has_failed: fault.is_some().into(),
            key: random(),
        };
        let own = roster.get(me).expect("a domain names its peers").clone();
        // A context of one has not told this rank from any other.
        let rank = if size > 1 { own.rank } else { launcher_rank().unwrap_or(oob.rank()) };
        (mine, Process { rank, ..own })
    };
    let mine: [u64; 4] = transmute!(mine);
    let words = allgather(oob, &mine).await?;
    let all: Vec<Introduction> =
        words.as_chunks::<4>().0.iter().map(|&it| transmute!(it)).collect();
    match all.iter().position(|it| it.has_failed != 0) {
        None => Ok(all),
        Some(culprit) => {
            Err(share_failure(oob, culprit, fault.map(|why| (process.to_string(), why))).await)
        }
    }
}

/// The id of the last domain to be created that has all these contexts, and their numbers in it.
fn newest_with<'a>(
    context: &'a Context,
    all: &[Introduction],
) -> Result<Option<(u64, Hold<'a>, Members)>> {
    let mut state = context.state.lock()?;
    let has_all = |domain: &Domain| all.iter().all(|it| domain.contexts.contains_key(&it.context));
    let fitting = state.domains.iter().filter(|(_, domain)| has_all(domain));
    let Some((index, domain)) = fitting.max_by_key(|(_, domain)| domain.created) else {
        return Ok(None);
    };
    let (id, members) = (domain.id, all.iter().map(|it| domain.contexts[&it.context]).collect());
    Ok(Some((id, Hold::new(context, &mut state, index), members)))
}
