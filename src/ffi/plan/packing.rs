//! Packing sequences into bins, and dealing the bins to ranks.

use core::ptr::NonNull;

use super::arguments::{Output, input, only_known};
use crate::error::{Result, ensure, error};
use crate::fenv;
use crate::ffi::abi::*;
use crate::ffi::guard::{guard, non_null};
use crate::ffi::members::check_team_size;
use crate::plan::{Algorithm, Deal, Owners, PackOptions, Transfer, pack};

/// Packs sequences into bins of a capacity, in O(n log n). Each item is in one bin, and no bin is
/// empty. Equal arguments give equal bins on every rank. It needs no library or context.
///
/// On an error, `bins` and its arrays are untouched.
///
/// # Safety
/// `params` and its arrays are readable. `bins` and its arrays are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_pack_sequences(
    params: *const uccx_pack_params_t,
    bins: *mut uccx_bins_t,
) -> ucc_status_t {
    // SAFETY: the caller vouches for all the pointers.
    guard("uccx_pack_sequences", || unsafe {
        let params = non_null(params, "params")?.as_ref();
        let out = non_null(bins, "bins")?.as_mut();
        let mut options = pack_options(params)?;
        let lengths = input(params.lengths, params.n_items, "lengths")?;
        if UCCX_PACK_PARAM_FIELD_COSTS.is_in(params.mask) {
            options.costs = Some(input(params.costs, params.n_items, "costs")?);
        }
        let bins = fenv::isolated(|| pack(lengths, &options))?;
        let starts = Output::new(out.starts, bins.starts.len() as u64, "bins.starts")?;
        let items = Output::new(out.items, params.n_items, "bins.items")?;

        out.n_bins = bins.starts.len() as u64 - 1;
        starts.fill(bins.starts);
        items.fill(bins.items);
        Ok(())
    })
}

fn pack_options(params: &uccx_pack_params_t) -> Result<PackOptions<'_>> {
    let has = |field: uccx_pack_params_field| field.is_in(params.mask);
    let fields = UCCX_PACK_PARAM_FIELD_FLAGS
        | UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT
        | UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE
        | UCCX_PACK_PARAM_FIELD_SEED
        | UCCX_PACK_PARAM_FIELD_COSTS;
    only_known(params.mask, fields, "mask")?;
    let flags = if has(UCCX_PACK_PARAM_FIELD_FLAGS) { params.flags } else { 0 };
    only_known(flags, UCCX_PACK_FLAG_EVEN_LOAD.bit(), "flags")?;

    let seed = if has(UCCX_PACK_PARAM_FIELD_SEED) { params.seed } else { 0 };
    let algorithm = match params.algorithm.get() {
        Some(UCCX_PACK_CONCATENATIVE) => Algorithm::Concatenative,
        Some(UCCX_PACK_FIRST_FIT_DECREASING) => Algorithm::FirstFitDecreasing,
        Some(UCCX_PACK_FIRST_FIT_SHUFFLE) => Algorithm::FirstFitShuffle { seed },
        Some(UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING) => Algorithm::ModifiedFirstFitDecreasing,
        None => return Err(error!(InvalidParam, "{:?} is no packing algorithm", params.algorithm)),
    };
    let mut options = PackOptions::new(algorithm, params.capacity);
    options.even_load = UCCX_PACK_FLAG_EVEN_LOAD.is_in(flags);
    if has(UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT) {
        options.min_bin_count = params.min_bin_count;
    }
    if has(UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE) {
        options.bin_count_multiple = params.bin_count_multiple;
    }
    Ok(options)
}

/// Deals bin `b` to rank `b % n_ranks`, and tells what `params->rank` then sends and receives.
/// Either `send` or `receive` may be NULL, if it is not wanted. It needs no library or context.
///
/// In an alltoallv, `send` describes `src.info_v` and `receive` describes `dst.info_v`. In a
/// scatterv, the root's `send` describes `src.info_v`, and `receive->n_elements` is
/// `dst.info.count`.
///
/// On an error, both and their arrays are untouched.
///
/// # Safety
/// `params` and its arrays are readable. `send`, `receive` and their arrays are writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_deal_bins(
    params: *const uccx_deal_params_t,
    send: *mut uccx_transfer_t,
    receive: *mut uccx_transfer_t,
) -> ucc_status_t {
    // SAFETY: the caller vouches for all the pointers.
    guard("uccx_deal_bins", || unsafe {
        let params = non_null(params, "params")?.as_ref();
        let deal = deal(params)?;
        let sent = NonNull::new(send).map(|out| answer(out, deal.sent_by(params.rank)?));
        let sent = sent.transpose().map_err(|why| why.within("send"))?;
        let received = NonNull::new(receive).map(|out| answer(out, deal.received_by(params.rank)?));
        let received = received.transpose().map_err(|why| why.within("receive"))?;

        sent.into_iter().chain(received).for_each(|write| write());
        Ok(())
    })
}

/// # Safety
/// The arrays that the mask leaves in use are readable.
unsafe fn deal(params: &uccx_deal_params_t) -> Result<Deal<'_>> {
    let has = |field: uccx_deal_params_field| field.is_in(params.mask);
    let both = UCCX_DEAL_PARAM_FIELD_ROOT | UCCX_DEAL_PARAM_FIELD_OWNERS;
    only_known(params.mask, both, "mask")?;
    ensure!(params.mask != both, InvalidParam, "the mask selects both root and owners");
    let (n_items, bins, ranks, rank) = (params.n_items, params.bins, params.n_ranks, params.rank);
    check_team_size(ranks)?;
    ensure!(rank < ranks, InvalidParam, "rank {rank} is outside the team of {ranks}");
    ensure!(
        bins.n_bins <= n_items,
        InvalidParam,
        "{n_items} items cannot fill {} bins",
        bins.n_bins
    );
    // SAFETY: as the caller says.
    unsafe {
        let lengths = input(params.lengths, n_items, "lengths")?;
        let starts = input(bins.starts, bins.n_bins + 1, "bins.starts")?;
        let items = input(bins.items, n_items, "bins.items")?;
        let owners = if has(UCCX_DEAL_PARAM_FIELD_OWNERS) {
            Owners::Each(input(params.owners, n_items, "owners")?)
        } else {
            Owners::Root(if has(UCCX_DEAL_PARAM_FIELD_ROOT) { params.root } else { 0 })
        };
        Deal::new(lengths, starts, items, owners, ranks)
    }
}

/// Checks the arrays of `out`, and gives a function that writes `transfer` there.
///
/// # Safety
/// `out` and its arrays are writable until that has been called.
unsafe fn answer(out: NonNull<uccx_transfer_t>, transfer: Transfer) -> Result<impl FnOnce()> {
    let (n_items, ranks) = (transfer.order.len() as u64, transfer.counts.len() as u64);
    let out = out.as_ptr();
    // SAFETY: as the caller says.
    unsafe {
        let order = Output::new((*out).order, n_items, "order")?;
        let counts = Output::new((*out).counts, ranks, "counts")?;
        let displacements = Output::new((*out).displacements, ranks, "displacements")?;
        Ok(move || {
            (*out).n_items = n_items;
            (*out).n_elements = transfer.counts.iter().sum();
            displacements.fill(transfer.displacements());
            counts.fill(transfer.counts);
            order.fill(transfer.order);
        })
    }
}
