//! Which calls vote on NCCL, and what a team keeps for them.
//!
//! A rank with host buffers cannot know what the others have. So whether a call votes depends only
//! on what all its ranks know alike: their set-up, and the call's kind, length and reduction.

use super::context::Context;
use super::nccl_offload::{Assignment, Proposal};
use super::team::Joined;
use crate::config::log::{self, Level};
use crate::config::{NcclUse, Settings};
use crate::cuda;
use crate::engine::Call;
use crate::topo::Rank;
use crate::transport::nccl::{Finalizers, NcclComm, NcclWork, can_compute};
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::rc::Rc;

/// What a rank says at set-up. A domain votes only if all say yes, so jobs without CUDA never do.
pub(super) fn is_candidate(settings: &Settings) -> bool {
    match settings.nccl {
        NcclUse::Never => false,
        NcclUse::Allowed => cuda::is_loaded(),
        NcclUse::Named => true,
    }
}

/// A team's way to NCCL.
pub(super) struct Route {
    pub me: Rank,
    pub size: u32,
    pub label: u64,
    pub named: bool,
    pub shared_gpus: bool,
    pub min_length: usize,
    pub traces: bool,
    /// For good. The next vote tells the other ranks.
    pub closed: Cell<bool>,
    /// Whether a call has said yes, and not ended. Only that call may take the communicator.
    pub is_reserved: Cell<bool>,
    pub communicator: RefCell<Option<NcclComm>>,
    pub finalizers: Rc<Finalizers>,
}

impl Route {
    fn new(context: &Context, team: &Joined) -> Self {
        let (settings, me) = (&context.settings, team.all.me);
        Self {
            me,
            size: team.all.size(),
            label: team.label,
            named: settings.nccl == NcclUse::Named,
            shared_gpus: settings.nccl_shared_gpus,
            min_length: settings.nccl_min_length,
            traces: settings.traces(me),
            closed: Cell::new(false),
            is_reserved: Cell::new(false),
            communicator: RefCell::new(None),
            finalizers: context.finalizers.clone(),
        }
    }

    /// Closes the route for a reason that is news only to those who asked for NCCL.
    pub fn rule_out(&self, why: impl Display) {
        self.close(if self.named { Level::Warn } else { Level::Info }, why);
    }

    pub fn close(&self, level: Level, why: impl Display) {
        if !self.closed.replace(true) {
            say_once(level, why);
        }
    }
}

pub(super) fn say_once(level: Level, why: impl Display) {
    log::once(level, format_args!("NCCL is not used: {why}"));
}

/// The vote that a call of the whole team starts with, if any. `votes` is its domain's.
#[cold]
pub(super) fn propose(
    context: &Context,
    team: &mut Joined,
    votes: bool,
    call: &Call,
) -> Option<Rc<Proposal>> {
    let (settings, shape) = (&context.settings, &call.shape);
    let worthwhile = match shape.kind.is_pairwise() {
        // No rank knows their length, so even the shortest would have to vote.
        true => settings.nccl == NcclUse::Named,
        false => shape.bytes >= settings.nccl_min_length.max(1),
    };
    if !worthwhile || shape.kind.is_scan() || team.all.size() == 1 || !can_compute(&call.reduction)
    {
        return None;
    }
    if !votes {
        let why = match settings.nccl {
            NcclUse::Never => "UCC_TLS leaves it out",
            _ => "a rank loaded CUDA only after its context was made; name nccl in UCC_TLS",
        };
        say_once(Level::Info, why);
        return None;
    }
    let route = team.nccl.clone().unwrap_or_else(|| Rc::new(Route::new(context, team)));
    team.nccl = Some(route.clone());
    let assignment = assignment(context, &route, call);
    Some(Rc::new(Proposal {
        route,
        kind: shape.kind,
        on_device: call.device.is_some(),
        assignment,
    }))
}

/// `None` unless all that the call touches is on one GPU, and lies as NCCL needs it.
fn assignment(context: &Context, route: &Route, call: &Call) -> Option<Assignment> {
    let overlaps = call.device.as_ref().is_some_and(|it| !it.gathered.is_empty());
    if route.closed.get() || overlaps {
        return None;
    }
    let work = NcclWork::new(call, route.me, route.size)?;
    let cuda = if work.addresses().next().is_none() {
        // A rank with nothing to move follows the others, once it is known which GPU is its own.
        route.communicator.borrow().as_ref()?.context.clone()
    } else {
        call.device.as_ref()?;
        context.gpus.context_of_all(work.addresses())?
    };
    let gpu = cuda.primary_uuid().inspect_err(|why| say_once(Level::Info, why)).ok()?;
    Some(Assignment { work, cuda, gpu })
}
