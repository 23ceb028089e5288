//! What a context tells the job's [profile](crate::profile).

use super::context::{Context, State};
use super::domain::Domain;
use super::oob::{Oob, allgather};
use super::requests::Entry;
use super::team::Team;
use crate::algos::Kind;
use crate::config::Settings;
use crate::engine::{self, Peer, Roster};
use crate::error::Result;
use crate::hash::mix;
use crate::profile::{Place, Post, Profile, Reach};
use std::ops::RangeInclusive;
use std::sync::Arc;
use zerocopy::IntoBytes;

/// The labels of teams whose client gave them no id.
const DRAWN_LABELS: RangeInclusive<u64> = 0x8000..=0xffff;

/// If any rank wants a profile, all report to the collector that the first of those names.
pub(super) async fn join(
    oob: &dyn Oob,
    domain: &Domain,
    settings: &Settings,
) -> Result<Option<Profile>> {
    let Some(leader) = domain.profiled_by else { return Ok(None) };
    let (place, mut words) = (domain.place(), [0u64; Profile::ADDRESS_WORDS]);
    let is_remote = domain.executor.transport().link().is_some();
    let reach = if is_remote { Reach::Network } else { Reach::Host };
    let own = (leader == domain.me).then(|| Profile::lead(settings, place, domain.size, reach));
    if let Some(Some((_, address))) = &own {
        words.as_mut_bytes()[..address.len()].copy_from_slice(address.as_bytes());
    }
    let all = allgather(oob, &words).await?;
    let address =
        String::from_utf8_lossy(all[leader.index() * words.len()..][..words.len()].as_bytes());
    Ok(match (own, address.trim_end_matches('\0')) {
        (Some(own), _) => own.map(|(profile, _)| profile),
        (None, "") => None,
        (None, address) => Profile::follow(address, settings, place),
    })
}

fn job_rank(roster: &Roster, peer: Peer) -> u32 {
    roster.get(peer).map_or(peer.0, |process| process.rank)
}

fn job_ranks(team: &engine::Team) -> impl Iterator<Item = u32> {
    team.members.iter().map(|peer| job_rank(&team.roster, peer))
}

impl Domain {
    pub fn place(&self) -> Place {
        let ranks = (0..self.size).map(|peer| job_rank(&self.roster, Peer(peer)));
        let size = ranks.max().map_or(0, |last| last.saturating_add(1));
        Place { rank: job_rank(&self.roster, self.me), size }
    }
}

impl Context {
    /// Follows the reservation of a run.
    #[cold]
    pub(super) fn profile_post(&self, domain: &Domain, entry: &Entry) {
        let (Some(profile), Some(record)) = (&self.profile, &entry.record) else { return };
        let Domain { executor, id, .. } = domain;
        let (team, shape) = (executor.team_of(record.task), executor.plan_of(record.task).shape());
        let spreads =
            matches!(shape.kind, Kind::Bcast | Kind::Fanout | Kind::Scatter | Kind::Scatterv);
        let post = Post {
            request: Arc::as_ptr(&entry.handle).addr(),
            name: shape.kind.name(),
            id: mix(*id, executor.call_of(record.task).0),
            team_key: mix(*id, team.key),
            team_id: Some(record.team_label).filter(|label| !DRAWN_LABELS.contains(label)),
            bytes: shape.longer_side(team.me, team.size()),
            source: spreads.then(|| job_rank(&team.roster, team.members.peer(shape.root))),
        };
        profile.post(post, || job_ranks(team));
    }

    #[cold]
    pub(super) fn profile_end(&self, entry: &Entry, result: &Result<()>) {
        let request = Arc::as_ptr(&entry.handle).addr();
        self.profile.iter().for_each(|profile| profile.end(request, result.is_err()));
    }

    /// The ranks of a team, or of one of its active sets, make no more calls.
    pub(super) fn profile_leave(&self, domain: &Domain, ranks: &engine::Team) {
        self.profile.iter().for_each(|profile| profile.forget_team(mix(domain.id, ranks.key)));
    }
}

impl Team {
    /// Has the profile call it so from now on.
    pub fn set_name(&self, name: &str) -> Result<()> {
        let Some(profile) = &self.context().profile else { return Ok(()) };
        let State { teams, domains, .. } = &mut *self.context().state.lock()?;
        let joined = teams[self.index].joined()?;
        let key = mix(domains[joined.domain].id, joined.all.key);
        profile.name_team(key, name, job_ranks(&joined.all));
        Ok(())
    }
}
