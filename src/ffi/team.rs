//! Creating, querying and destroying teams.

use super::*;
use crate::error::{ensure, error};
use crate::runtime::Team;

/// Starts to create a team on exactly one context, without waiting. All members call this, and then
/// `ucc_team_create_test`. With an OOB, one member's bad parameters fail that test on all.
///
/// # Safety
/// `contexts` holds `num_contexts` live handles, `team_params` is readable and `new_team` is
/// writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_create_post(
    contexts: *mut ucc_context_h,
    num_contexts: u32,
    team_params: *const ucc_team_params_t,
    new_team: *mut ucc_team_h,
) -> ucc_status_t {
    guard("ucc_team_create_post", || {
        ensure!(num_contexts > 0, InvalidParam, "num_contexts is zero");
        let has_one = match num_contexts {
            1 => Ok(()),
            _ => Err(error!(NotSupported, "a team has one context, not {num_contexts}")),
        };
        let out = non_null(new_team, "new_team")?;
        // SAFETY: the caller vouches for all the pointers.
        unsafe {
            let context = object(non_null(contexts, "contexts")?.read())?;
            let params = non_null(team_params, "team_params")?.as_ref();
            out.write(members::create_team(context, params, has_one)?.as_ptr().cast());
        }
        Ok(())
    })
}

/// Advances the creation of a team. Returns `UCC_INPROGRESS` until it is ready or has failed.
///
/// # Safety
/// `team` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_create_test(team: ucc_team_h) -> ucc_status_t {
    guard_status("ucc_team_create_test", || {
        // SAFETY: the caller vouches for the handle.
        Ok(if unsafe { object(team) }?.test()? { UCC_OK } else { UCC_INPROGRESS })
    })
}

/// Destroys a team, without waiting for other ranks. Its outstanding collectives still complete.
///
/// # Safety
/// `team` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_destroy(team: ucc_team_h) -> ucc_status_t {
    // SAFETY: the handle is live, and is not used again.
    guard("ucc_team_destroy", || unsafe { Team::destroy(non_null(team, "the team")?.cast()) })
}

/// Fills in the fields that `team_attr->mask` selects.
///
/// # Safety
/// `team` is live and `team_attr` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_get_attr(
    team: ucc_team_h,
    team_attr: *mut ucc_team_attr_t,
) -> ucc_status_t {
    guard("ucc_team_get_attr", || {
        // SAFETY: the caller vouches for both.
        let (team, attr) = unsafe { (object(team)?, non_null(team_attr, "team_attr")?.as_mut()) };
        let (mask, member) = (attr.mask, team.membership()?);
        let (ordering, no_memory) = (UCC_COLLECTIVE_INIT_ORDERED, ucc_mem_map_params_t::default());
        UCC_TEAM_ATTR_FIELD_POST_ORDERING.fill(mask, &mut attr.ordering, ordering);
        UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS.fill(mask, &mut attr.outstanding_colls, u32::MAX);
        UCC_TEAM_ATTR_FIELD_EP.fill(mask, &mut attr.ep, member.rank.0);
        UCC_TEAM_ATTR_FIELD_EP_RANGE.fill(mask, &mut attr.ep_range, UCC_COLLECTIVE_EP_RANGE_CONTIG);
        UCC_TEAM_ATTR_FIELD_SYNC_TYPE.fill(mask, &mut attr.sync_type, UCC_NO_SYNC_COLLECTIVES);
        UCC_TEAM_ATTR_FIELD_MEM_PARAMS.fill(mask, &mut attr.mem_params, no_memory);
        UCC_TEAM_ATTR_FIELD_SIZE.fill(mask, &mut attr.size, member.size);
        if UCC_TEAM_ATTR_FIELD_EPS.is_in(mask) {
            attr.eps = team.endpoints()?.as_ptr().cast_mut();
        }
        Ok(())
    })
}

/// Starts to create a team of those ranks of `parent_team` that pass a non-zero `included`. All
/// ranks of the parent call this, and then `ucc_team_create_test`.
///
/// # Safety
/// `parent_team` is live and `new_team` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_team_create_from_parent(
    my_ep: u64,
    included: u32,
    parent_team: ucc_team_h,
    new_team: *mut ucc_team_h,
) -> ucc_status_t {
    guard("ucc_team_create_from_parent", || {
        let out = non_null(new_team, "new_team")?;
        // SAFETY: the caller vouches for both.
        unsafe { out.write(object(parent_team)?.split(my_ep, included != 0)?.as_ptr().cast()) };
        Ok(())
    })
}
