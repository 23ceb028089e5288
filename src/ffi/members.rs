//! Works out from a team's parameters who is in it.

use super::oob::ClientOob;
use super::*;
use crate::config::Client;
use crate::config::log::log;
use crate::error::{Result, ensure, error};
use crate::runtime::{Context, Team};
use crate::topo::Rank;
use std::ptr::NonNull;

/// What a team's parameters say, whichever way it is created.
struct Terms {
    size: u64,
    ep: Option<u64>,
    id: Option<u64>,
}

#[expect(clippy::unnecessary_lazy_evaluations, reason = "fields outside the mask are not read")]
fn terms(params: &ucc_team_params_t) -> Result<Terms> {
    let has = |field: ucc_team_params_field| field.is_in(params.mask);
    let mut sizes = [
        has(UCC_TEAM_PARAM_FIELD_TEAM_SIZE).then(|| params.team_size),
        has(UCC_TEAM_PARAM_FIELD_OOB).then(|| params.oob.n_oob_eps.into()),
        has(UCC_TEAM_PARAM_FIELD_EP_MAP).then(|| params.ep_map.ep_num),
    ]
    .into_iter()
    .flatten();
    let size = sizes
        .next()
        .ok_or_else(|| error!(InvalidParam, "a team needs a size, an OOB or an ep_map"))?;
    ensure!(
        sizes.all(|other| other == size),
        InvalidParam,
        "team_size, n_oob_eps and ep_num differ"
    );
    check_team_size(size)?;

    let range = has(UCC_TEAM_PARAM_FIELD_EP_RANGE).then(|| params.ep_range);
    let range = range.map(|it| enumerator(it, "ep_range", "kind of range")).transpose()?;
    let has_rank = has(UCC_TEAM_PARAM_FIELD_EP) && range == Some(UCC_COLLECTIVE_EP_RANGE_CONTIG);
    let ep = has_rank.then(|| params.ep);
    if let Some(ep) = ep {
        ensure!(ep < size, InvalidParam, "ep {ep} is outside the team of {size}");
    }
    if let Some(ep) = ep.filter(|_| has(UCC_TEAM_PARAM_FIELD_OOB)) {
        let rank = u64::from(params.oob.oob_ep);
        ensure!(ep == rank, InvalidParam, "ep {ep} is not oob_ep {rank}");
    }
    Ok(Terms { size, ep, id: has(UCC_TEAM_PARAM_FIELD_ID).then(|| params.id) })
}

/// `checked` is the outcome of the checks of the call's other arguments.
///
/// # Safety
///
/// The fields that the mask names are valid.
pub(super) unsafe fn create_team(
    context: &Context,
    params: &ucc_team_params_t,
    checked: Result<()>,
) -> Result<NonNull<Team>> {
    let has = |field: ucc_team_params_field| field.is_in(params.mask);
    let terms = checked.and_then(|()| terms(params));
    if has(UCC_TEAM_PARAM_FIELD_OOB) {
        // SAFETY: the client keeps its OOB working until the creation has ended.
        let oob = unsafe { ClientOob::new(&params.oob) }?;
        // The other ranks will wait in the OOB, and so learn of a mistake there.
        return Team::over_oob(context, Box::new(oob), terms.map(|terms| terms.id));
    }
    let Terms { size, ep, id } = terms?;
    let ep = ep.ok_or_else(|| {
        error!(InvalidParam, "a team without an OOB needs ep, with EP_RANGE_CONTIG")
    })?;
    let (own, world) = context.world()?;
    let (client, has_map) = (context.settings.client, has(UCC_TEAM_PARAM_FIELD_EP_MAP));
    ensure!(
        size <= world.into() || (client.is_mpi() && has_map),
        InvalidParam,
        "a team of {size} needs an OOB, as its context has {world} ranks"
    );
    let endpoints = if has_map {
        // SAFETY: the mask names the map.
        unsafe { endpoints(&params.ep_map) }?
    } else if size == 1 {
        vec![own.into()]
    } else {
        ensure!(
            size == world.into(),
            InvalidParam,
            "a team of part of its context needs an OOB or an ep_map"
        );
        (0..size).collect()
    };
    // After a refusal Open MPI would stop calling progress, for its other teams too.
    // SAFETY: the mask names the map.
    if client.is_mpi() && has_map && unsafe { spans_jobs(context, &params.ep_map, &endpoints) } {
        log!(Debug, "a team of {size} has ranks of other jobs, and is left to the caller");
        return Team::unserved(context);
    }
    Team::from_map(context, &endpoints, Rank(ep as u32), id)
}

/// Whether an MPI's communicator has ranks of several jobs, as after a spawn and a merge. All its
/// ranks get the same answer.
///
/// # Safety
///
/// As for [`endpoints`].
unsafe fn spans_jobs(context: &Context, map: &ucc_ep_map_t, endpoints: &[u64]) -> bool {
    if context.check_endpoints(endpoints).is_err() {
        return true;
    }
    // MPICH numbers the ranks of other jobs beyond those of its own, so there that check is enough.
    if context.settings.client != Client::OpenMpi || map.r#type != UCC_EP_MAP_CB {
        return false;
    }
    // SAFETY: the type names this member, and the team is being created.
    unsafe {
        let ucc_ep_map_cb { cb, cb_ctx } = map.unnamed.cb;
        cb.and_then(|callback| mpi_library::spans_jobs(callback as _, cb_ctx)).unwrap_or(false)
    }
}

/// The context rank of each team rank.
///
/// # Safety
///
/// The member of the union that the map's type names is valid.
unsafe fn endpoints(map: &ucc_ep_map_t) -> Result<Vec<u64>> {
    let (ranks, form) = (0..map.ep_num, enumerator(map.r#type, "ep_map.type", "kind of map")?);
    // SAFETY: as the caller says; an array has `ep_num` entries of the stated size.
    unsafe {
        Ok(match form {
            UCC_EP_MAP_FULL => ranks.collect(),
            UCC_EP_MAP_STRIDED => {
                let ucc_ep_map_strided { start, stride } = map.unnamed.strided;
                ranks.map(|rank| start.wrapping_add(rank.wrapping_mul(stride as u64))).collect()
            }
            UCC_EP_MAP_ARRAY => {
                let ucc_ep_map_array { map: array, elem_size } = map.unnamed.array;
                let array = non_null(array, "ep_map.array.map")?;
                let entry = |rank: u64| match (elem_size, rank as usize) {
                    (1, at) => Ok(array.cast::<u8>().add(at).read().into()),
                    (2, at) => Ok(array.cast::<u16>().add(at).read_unaligned().into()),
                    (4, at) => Ok(array.cast::<u32>().add(at).read_unaligned().into()),
                    (8, at) => Ok(array.cast::<u64>().add(at).read_unaligned()),
                    _ => Err(error!(
                        InvalidParam,
                        "ep_map.array.elem_size {elem_size} is not 1, 2, 4 or 8"
                    )),
                };
                ranks.map(entry).collect::<Result<_>>()?
            }
            UCC_EP_MAP_CB => {
                let ucc_ep_map_cb { cb, cb_ctx } = map.unnamed.cb;
                let callback = cb.ok_or_else(|| error!(InvalidParam, "ep_map.cb.cb is NULL"))?;
                ranks.map(|rank| callback(rank, cb_ctx)).collect()
            }
        })
    }
}

pub(super) fn check_team_size(size: u64) -> Result<()> {
    let most = Rank::LIMIT;
    ensure!((1..=most).contains(&size), InvalidParam, "a team has 1 to {most} ranks, not {size}");
    Ok(())
}
