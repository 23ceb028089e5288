//! A collective's way: to the engine, or on to the MPI.

use crate::abi::Handle;
use crate::call::Call;
use crate::communicator::State;
use crate::decode::{Decoder, INVALID, Refusal};
use crate::layer::Layer;
use crate::library::SUCCESS;
use crate::summary;
use std::ffi::c_int;
use ucc::ErrorKind;
use ucc::native::{self, Collective, Group};

/// A rank that never has to wait lets the MPI move its messages once in so many calls.
const CALLS_PER_MOVE: u32 = 8;

/// # Safety
///
/// The arguments are as the standard asks, or such as an MPI refuses.
#[inline(always)]
pub unsafe fn blocking(
    name: &'static str,
    call: &Call,
    comm: Handle,
    mpi: impl FnOnce() -> c_int,
) -> c_int {
    // SAFETY: as the caller says.
    unsafe {
        route(name, call, comm, mpi, Ok, |layer, group, call, calls| {
            let result = group.run(call, || layer.move_mpi());
            if calls.is_multiple_of(CALLS_PER_MOVE) {
                layer.move_mpi();
            }
            result
        })
    }
}

/// # Safety
///
/// As for [`blocking`].
#[inline(always)]
pub unsafe fn nonblocking(
    name: &'static str,
    call: &Call,
    comm: Handle,
    request: *mut Handle,
    mpi: impl Fn() -> c_int,
) -> c_int {
    /// One copy serves all of them, as their requests cost more than their decoding does.
    #[inline(never)]
    unsafe fn start(
        name: &'static str,
        call: &Call,
        comm: Handle,
        request: *mut Handle,
        mpi: &dyn Fn() -> c_int,
    ) -> c_int {
        let check = |layer: &'static Layer| match layer.hook {
            None => Err(Refusal::Left("the MPI has no hook that would advance it")),
            Some(_) if request.is_null() => Err(INVALID),
            Some(_) => Ok(layer),
        };
        // SAFETY: the caller's promise.
        unsafe {
            route(name, call, comm, mpi, check, |layer, group, call, _| {
                layer.mpi.write(request, 0, crate::nonblocking::post(layer, group, call)?);
                Ok(())
            })
        }
    }
    // SAFETY: as the caller says.
    unsafe { start(name, call, comm, request, &mpi) }
}

/// Has `run` serve a call, unless it is the MPI's.
///
/// # Safety
///
/// As for [`blocking`].
#[inline(always)]
unsafe fn route(
    name: &'static str,
    call: &Call,
    comm: Handle,
    mpi: impl FnOnce() -> c_int,
    check: impl FnOnce(&'static Layer) -> Result<&'static Layer, Refusal>,
    run: impl FnOnce(&'static Layer, &Group, &Collective<'_>, u32) -> Result<(), ErrorKind>,
) -> c_int {
    let since = summary::clock();
    let layer = Layer::get().ok_or_else(|| Refusal::Left(Layer::why_absent())).and_then(check);
    // SAFETY: as the caller says.
    let served =
        layer.and_then(|layer| Ok((layer, unsafe { serve(layer, name, call, comm, run) }?)));
    let (layer, (result, bytes)) = match served {
        Ok(served) => served,
        Err(Refusal::Left(why) | Refusal::Failed(_, why)) => return summary::leave(name, why, mpi),
    };
    if let Some(since) = since {
        summary::count(name, since, bytes, result.is_err());
    }
    // SAFETY: the communicator is live, and we hold nothing that its handler might need.
    result.map_or_else(|kind| unsafe { raise(layer, comm, kind) }, |()| SUCCESS)
}

/// Gives a served call's result and its bytes.
///
/// # Safety
///
/// As for [`blocking`].
#[inline(always)]
unsafe fn serve(
    layer: &'static Layer,
    name: &'static str,
    call: &Call,
    comm: Handle,
    run: impl FnOnce(&'static Layer, &Group, &Collective<'_>, u32) -> Result<(), ErrorKind>,
) -> Result<(Result<(), ErrorKind>, usize), Refusal> {
    const FOREIGN: &str =
        "the communicator is an intercommunicator, or is not made from MPI_COMM_WORLD";
    // SAFETY: as the caller says.
    let comm = unsafe { layer.communicators.get(comm) }.ok_or(Refusal::Left(FOREIGN))?;
    let (rank, size) = (comm.rank, comm.members.len() as u32);
    // All that we could add there is device memory.
    if size == 1 && !native::has_cuda() {
        return Err(Refusal::Left("the communicator has one rank"));
    }
    // SAFETY: no other thread may be in a collective on this communicator.
    let State { group, storage, calls } = unsafe { &mut *comm.state.get() };
    let group = match group {
        Some(group) => group,
        None => {
            match comm.make_group(&layer.job).map_err(|why| (native::log_error(&why), why.kind())) {
                Ok(made) => group.insert(made),
                Err(((), kind)) => return Ok((Err(kind), 0)),
            }
        }
    };
    // SAFETY: as the caller says.
    let call = match unsafe { Decoder { layer, rank, size }.decode(call, storage) } {
        Err(Refusal::Failed(kind, why)) => return Ok((Err(group.refuse(name, kind, why)), 0)),
        call => call?,
    };
    if layer.has_scores && group.is_disabled(&call) {
        return Err(Refusal::Left("a TUNE setting gives it a score of 0"));
    }
    *calls = calls.wrapping_add(1);
    Ok((run(layer, group, &call, calls.wrapping_sub(1)), call.longer_side()))
}

/// Reports a failure, which has been logged, to the communicator's error handler.
///
/// # Safety
///
/// The communicator is live.
#[cold]
unsafe fn raise(layer: &Layer, comm: Handle, kind: ErrorKind) -> c_int {
    let class = layer.error_class(kind);
    // SAFETY: as the caller says.
    unsafe { (layer.mpi.Comm_call_errhandler)(comm, class) };
    class
}
