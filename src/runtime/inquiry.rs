//! For a client that reports failures itself: why a run failed, whom it waits for, giving it up,
//! and looking for a message before receiving it.

use super::context::State;
use super::request::{OK, Request};
use super::requests::Prepared;
use super::team::{ActiveSet, Team};
use crate::error::{Error, ErrorKind, Result};
use crate::topo::Rank;

impl Request {
    /// Frees a request whose run has ended, and says how, in words.
    pub fn try_conclude(&self) -> Option<Result<()>> {
        let status = self.outcome()?;
        Some(self.context().state.lock().and_then(|mut state| {
            let failure = state.requests.record(self.index)?.failure.take();
            self.finalize_in(&mut state)?;
            let unexplained =
                || Error::new(ErrorKind::from_code(status), format_args!("see the log"));
            if status == OK { Ok(()) } else { Err(failure.unwrap_or_else(unexplained)) }
        }))
    }

    /// The ranks that the run waits for just now, in words.
    pub fn awaited(&self) -> Option<String> {
        let mut state = self.context().state.lock().ok()?;
        let &mut Prepared { domain, task, .. } = state.requests.record(self.index).ok()?;
        state.domains[domain].executor.describe_waits().remove(&task)
    }

    /// Fails the run, unless it has ended. Its status appears once nothing touches its buffers.
    pub fn give_up(&self, why: Error) -> Result<()> {
        let mut state = self.context().state.lock()?;
        let &mut Prepared { domain, task, .. } = state.requests.record(self.index)?;
        state.domains[domain].executor.fail(task, why);
        state.advance_offloads();
        self.context().publish(state);
        Ok(())
    }
}

impl Team {
    /// Whether rank `from` has sent this one the next message with this tag in their active set.
    pub fn probe(&self, from: Rank, tag: u64) -> Result<bool> {
        let mut state = self.context().state.lock()?;
        let State { domains, teams, .. } = &mut *state;
        let joined = teams[self.index].joined()?;
        let (domain, peer) = (&mut domains[joined.domain], joined.all.members.peer(from));
        let pair = joined.group(Some(ActiveSet::pair(joined.all.me, from)), domain);
        let has_come = domain.executor.probe(pair, peer, tag);
        self.context().publish(state);
        Ok(has_come)
    }
}
