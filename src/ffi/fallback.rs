//! Which calls are left to a client that has collectives of its own.
//!
//! Open MPI, its OpenSHMEM and MPICH run a refused call themselves, each rank deciding alone. A
//! call that only some ranks give to us pairs with the next call of the others. So:
//!
//! | The reason is seen by | We |
//! |---|---|
//! | All ranks alike | Decline: `UCC_ERR_NOT_SUPPORTED`, no error logged, no place in the team's order |
//! | Perhaps one rank | [Fail the call on the team](crate::runtime::fail_on_team) |
//!
//! An MPI also keeps a call on those ranks that pass a derived datatype, without telling us. Such a
//! program works on libucc wherever libucc declines on the other ranks, so we decline there too.

use super::abi::*;
use super::decode::{Decoder, RawCall};
use super::generic::predefined;
use crate::algos::Kind;
use crate::config::{Client, Settings};
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use crate::runtime::Membership;

/// Why a call is declined before its arguments are checked.
pub(super) fn by_arguments(
    call: RawCall<'_>,
    settings: &Settings,
    team: &Membership,
    cpu: Cpu,
) -> Option<&'static str> {
    use Kind::*;
    let (kind, client) = (call.kind, settings.client);
    if kind == Scatter && !settings.plain_scatter {
        return Some("a derived type at the root alone would hang; see UCC_ALLOW_SCATTER");
    }
    if !client.falls_back() {
        return None;
    }
    let datatypes = || call.datatypes().map(predefined);
    let is_float128 = |it| matches!(it, UCC_DT_FLOAT128 | UCC_DT_FLOAT128_COMPLEX);
    let reduces = |datatype: Datatype| {
        Op::from_id(call.args.op.int() as u32).and_then(|op| Reducer::new(cpu, datatype, op))
    };
    Some(if client == Client::Mpich && settings.mpich_kinds & kind.bit() == 0 {
        "UCC_MPICH_COLLECTIVES does not list it"
    } else if team.foreign_gpus && datatypes().next().is_some() {
        "a rank has loaded ROCm or Level Zero, whose memory is not served"
    } else if settings.check_asymmetric_dt && matches!(kind, Gather | Gatherv | Scatter | Scatterv)
    {
        "UCC_CHECK_ASYMMETRIC_DT says that ranks may pass different types"
    } else if matches!(kind, Alltoall | Alltoallv) && call.is_in_place() {
        "in place, a derived type on some ranks would hang"
    } else if datatypes().any(|datatype| datatype.is_none()) {
        // The client's way to say that this rank falls back.
        "the client has no UCC datatype for it"
    } else if kind.reduces() && call.datatypes().any(is_float128) {
        "only the client knows whether float128 is long double or REAL16"
    } else if kind.reduces() && datatypes().flatten().any(|it| reduces(it).is_none()) {
        "the operation is not defined on the datatype"
    } else if client == Client::OpenShmem && kind == Bcast && !team.has_context_ranks {
        "in an active set, OpenSHMEM's root is a PE number and not a rank"
    } else {
        return None;
    })
}

/// Why a call is declined for its length. Ranks of a reduction all pass the same datatype.
pub(super) fn by_length(
    call: &Decoder<'_>,
    settings: &Settings,
    team: &Membership,
) -> Option<&'static str> {
    if !settings.client.is_mpi() || call.kind.reduces() {
        return None;
    }
    let (kind, bytes) = (call.kind, call.message_size(team.size)?);
    if bytes == 0 && !kind.is_pairwise() && kind != Kind::Allgatherv {
        // libucc gives it no place in the order, so it does not matter who else calls.
        return Some("it moves nothing");
    }
    settings.disables(kind, bytes, team.size).then_some("a TUNE setting gives it a score of 0")
}
