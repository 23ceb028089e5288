//! The lines of `UCC_COLL_TRACE`, in the form that people search libucc's logs for.

use super::decode::Decoder;
use crate::config::log::{self, Level};
use crate::runtime::{Membership, Request, Team};

/// At `info` the team's first rank logs each init, and at `debug` every rank does.
#[cold]
pub(super) fn init(level: Level, call: Decoder<'_>, request: &Request, team: &Team) {
    let Ok(Membership { rank, label, .. }) = team.membership() else { return };
    if rank.0 != 0 && level < Level::Debug {
        return;
    }
    let mut name = call.kind.name().to_owned();
    name[..1].make_ascii_uppercase();
    let (algorithm, route) = (request.algorithm().unwrap_or("?"), team.transports().unwrap_or("?"));
    let device = if call.is_on_device() { "TL_CUDA, " } else { "" };
    log::write(
        Level::Info,
        format_args!(
            "coll_init: {name}{call}; CL_BASIC {{{device}{route}}}, team_id {label}, rank {rank}, ucc-rs {algorithm}, req {request:p}"
        ),
    );
}
