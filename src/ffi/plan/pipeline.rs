//! Splitting a model into stages, and placing the stages on a team.

use super::arguments::{Output, input, name, names, only_known};
use crate::error::{Result, ensure, error};
use crate::fenv;
use crate::ffi::abi::*;
use crate::ffi::guard::{guard, non_null};
use crate::ffi::handle::object;
use crate::plan::{Model, Name, Placement, Side, Stages, try_collect};

/// Gives each layer its stage. Stages are runs of layers, numbered from 0, and none is empty.
/// `is_global` gets 1 for each layer that `globals` names and 0 for the others, unless it is NULL.
/// It needs no library or context.
///
/// On an error, both outputs are untouched.
///
/// # Safety
/// `params`, its arrays and their strings are readable. The outputs have room for `n_layers`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_split_pipeline(
    params: *const uccx_split_params_t,
    stages: *mut u64,
    is_global: *mut u8,
) -> ucc_status_t {
    // SAFETY: the caller vouches for all the pointers.
    guard("uccx_split_pipeline", || unsafe {
        let params = non_null(params, "params")?.as_ref();
        only_known(params.mask, WAYS_TO_SPLIT | UCCX_SPLIT_PARAM_FIELD_GLOBALS, "mask")?;
        let layers = names(params.names, params.n_layers, "names")?;
        let model = Model::new(&layers, params.n_stages)?;
        let split = split(&model, params)?;
        let marks = if UCCX_SPLIT_PARAM_FIELD_GLOBALS.is_in(params.mask) {
            model.mark(&names(params.globals, params.n_globals, "globals")?)?
        } else {
            model.mark(&[])?
        };
        let wanted = if is_global.is_null() { 0 } else { params.n_layers };
        let is_global = Output::new(is_global, wanted, "is_global")?;
        let stages = Output::new(stages, params.n_layers, "stages")?;

        stages.fill((0..layers.len()).map(|layer| split.of(layer) as u64));
        is_global.fill(marks.into_iter().map(u8::from));
        Ok(())
    })
}

const WAYS_TO_SPLIT: u64 = UCCX_SPLIT_PARAM_FIELD_POINTS.bit()
    | UCCX_SPLIT_PARAM_FIELD_PREFIXES.bit()
    | UCCX_SPLIT_PARAM_FIELD_COSTS.bit();

/// # Safety
/// The arrays that the mask selects, and their strings, are readable.
unsafe fn split(model: &Model<'_>, params: &uccx_split_params_t) -> Result<Stages> {
    let has = |field: uccx_split_params_field| field.is_in(params.mask);
    let ways = (params.mask & WAYS_TO_SPLIT).count_ones();
    ensure!(
        ways == 1 || (ways == 0 && params.n_stages == 1),
        InvalidParam,
        "the mask must select one of points, prefixes and costs, but selects {ways}"
    );
    // SAFETY: as the caller says.
    unsafe {
        if has(UCCX_SPLIT_PARAM_FIELD_POINTS) {
            let points = input(params.points, params.n_points, "points")?.iter().enumerate();
            model.split_at(&try_collect(points.map(|(at, it)| point(it, at)))?)
        } else if has(UCCX_SPLIT_PARAM_FIELD_PREFIXES) {
            model.split_by_prefixes(&names(params.prefixes, params.n_prefixes, "prefixes")?)
        } else if has(UCCX_SPLIT_PARAM_FIELD_COSTS) {
            let costs = input(params.costs, params.n_layers, "costs")?;
            fenv::isolated(|| model.split_by_costs(costs))
        } else {
            model.split_at(&[])
        }
    }
}

/// # Safety
/// The point's name is NULL or a C string.
unsafe fn point(point: &uccx_split_point_t, at: usize) -> Result<(Name<'_>, Side)> {
    // SAFETY: as the caller says.
    let (name, kind) = (unsafe { name(point.name, "points", at) }?, point.kind);
    match kind.get() {
        Some(UCCX_SPLIT_BEGINNING) => Ok((name, Side::Beginning)),
        Some(UCCX_SPLIT_END) => Ok((name, Side::End)),
        None => Err(error!(InvalidParam, "layer {name}: {kind:?} is no kind of split point")),
    }
}

/// Arranges the ranks of a team into pipelines of `n_stages`, so that the fewest stage boundaries
/// cross hosts. It sends no message, and all ranks find the same arrangement.
///
/// The number is the least possible if all hosts have equally many ranks, if there are at most 20
/// hosts, and in most other cases. It is never above 1.5 times the least.
///
/// Returns `UCC_ERR_NOT_SUPPORTED` unless the members' contexts were created over one OOB, as only
/// then can a map name them. On an error, `placement` and its arrays are untouched.
///
/// # Safety
/// `params` is readable and its team is live. `placement` and its arrays are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_place_stages(
    params: *const uccx_place_params_t,
    placement: *mut uccx_placement_t,
) -> ucc_status_t {
    // SAFETY: the caller vouches for all the pointers.
    guard("uccx_place_stages", || unsafe {
        let params = non_null(params, "params")?.as_ref();
        let out = non_null(placement, "placement")?.as_mut();
        only_known(params.mask, 0, "mask")?;
        let (seats, me) = object(params.team)?.seats()?;
        let placement = Placement::new(&seats, params.n_stages)?;
        let (stage, replica) = placement.find(me);
        let replicas = seats.len() as u64 / params.n_stages;
        let pipeline = Output::new(out.pipeline_eps, params.n_stages, "pipeline_eps")?;
        let data_parallel = Output::new(out.data_parallel_eps, replicas, "data_parallel_eps")?;

        pipeline.fill(placement.pipeline(replica));
        data_parallel.fill(placement.data_parallel(stage));
        out.stage = stage as u64;
        out.replica = replica as u64;
        out.n_crossings = placement.crossings() as u64;
        out.pipeline_map = array_map(out.pipeline_eps, params.n_stages);
        out.data_parallel_map = array_map(out.data_parallel_eps, replicas);
        Ok(())
    })
}

fn array_map(endpoints: *mut u64, ep_num: u64) -> ucc_ep_map_t {
    let array = ucc_ep_map_array { map: endpoints.cast(), elem_size: size_of::<u64>() };
    ucc_ep_map_t { r#type: UCC_EP_MAP_ARRAY.into(), ep_num, unnamed: EpMapForm { array } }
}
