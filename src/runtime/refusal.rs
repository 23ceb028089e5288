//! A call that one rank refuses while the others may be running it.

use super::staging::shared;
use super::{Options, Request, Staging, Team};
use crate::algos::Shape;
use crate::engine::Call;
use crate::error::{Error, Result, error};

/// Gives a call that this rank had to refuse its place in the team's order, and fails it there. That
/// logs the error and tells the other ranks, or ends the process: see `UCC_ABORT_ON_ERROR`.
#[cold]
pub(crate) fn fail_on_team(team: &Team, name: &str, error: &Error) -> Result<()> {
    struct Refusal(Error);
    impl Staging for Refusal {
        fn before(&self) -> Result<()> {
            Err(self.0.clone())
        }
    }
    // Only this kind of error is told to the whole team, whatever its schedules are.
    let refusal = error!(InvalidParam, "it stands in for a refused {name}: {error}");
    let barrier = |call: &mut Call, _: &mut _| {
        *call = Call { shape: Shape { element: 1, ..Shape::default() }, ..Call::default() };
        Ok(Some(shared(Refusal(refusal))))
    };
    let options = Options { is_vital: true, ..Options::default() };
    // SAFETY: a barrier has no buffers, and the request lives until it is finalized.
    let request = unsafe { Request::init(team, &options, barrier)?.as_ref() };
    request.post()?;
    request.finalize()
}
