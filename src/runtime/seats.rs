//! A team as the pipeline planner sees it.

use super::context::WORLD;
use super::team::Team;
use crate::error::{Result, ensure};
use crate::plan::{Seat, collect};
use crate::topo::{Position, Rank};

impl Team {
    /// The seat of each rank in ring order, and that of this one.
    pub fn seats(&self) -> Result<(Vec<Seat>, Seat)> {
        let state = &mut *self.context().state.lock()?;
        let joined = state.teams[self.index].joined()?;
        ensure!(
            joined.domain == WORLD,
            NotSupported,
            "no ep_map can name the team's ranks, as their contexts were not created over one OOB"
        );
        let (team, locations) = (&joined.all, &state.domains[WORLD].locations);
        let seat = |rank: Rank| {
            let peer = team.members.peer(rank);
            Seat { host: locations.host(peer), endpoint: peer.0 }
        };
        let ring = (0..team.size()).map(|at| seat(team.map.rank(Position(at))));
        Ok((collect(ring)?, seat(team.me)))
    }
}
