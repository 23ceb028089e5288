//! A collective's way: to the engine, or on to the MPI.

use crate::abi::Handle;
use crate::call::Call;
use crate::communicator::State;
use crate::decode::{Decoder, INVALID, Refusal};
use crate::layer::Layer;
use crate::library::SUCCESS;
use crate::repeat::Repeat;
use crate::{nonblocking, summary};
use std::ffi::c_int;
use ucc::ErrorKind;
use ucc::native;

/// A rank that never has to wait lets the MPI move its messages once in so many calls.
const CALLS_PER_MOVE: u32 = 8;

/// How a call that was served has ended.
type Outcome = Result<(), ErrorKind>;

/// Runs a blocking call that is in the request cache, with no decoding. `None` if it is not.
///
/// # Safety
///
/// The arguments are as the standard asks, or such as an MPI refuses.
#[inline(always)]
pub unsafe fn again(call: &Call, handle: Handle) -> Option<c_int> {
    let layer = Layer::get().filter(|_| !summary::is_kept())?;
    // SAFETY: as the caller says, and no other thread may be in a collective on this communicator.
    unsafe {
        let comm = layer.communicators.get(handle)?;
        let State { group, calls, .. } = &mut *comm.state.get();
        let repeat = Repeat::of(layer, call, comm.rank)?;
        let outcome = group.as_ref()?.run_again(
            repeat.key,
            repeat.bases(),
            #[inline(always)]
            |held| repeat.arrays_hold(layer, comm.size(), held),
            || layer.move_mpi(),
        )?;
        count_call(layer, calls);
        Some(conclude(layer, handle, outcome))
    }
}

/// Serves a call, which is non-blocking if it has a `request`, or has the `mpi` make it.
///
/// # Safety
///
/// As for [`again`].
#[inline(never)]
pub unsafe fn anew(
    name: &'static str,
    call: &Call,
    comm: Handle,
    request: Option<*mut Handle>,
    mpi: &dyn Fn() -> c_int,
) -> c_int {
    let Some(layer) = Layer::get() else { return summary::leave(name, Layer::why_absent(), mpi) };
    // SAFETY: as the caller says.
    let outcome = match summary::count(name, || unsafe { serve(layer, name, call, comm, request) })
    {
        Ok(served) => served,
        Err(Refusal::Left(why) | Refusal::Failed(_, why)) => return summary::leave(name, why, mpi),
    };
    // SAFETY: as the caller says.
    unsafe { conclude(layer, comm, outcome) }
}

/// # Safety
///
/// As for [`again`].
unsafe fn serve(
    layer: &'static Layer,
    name: &'static str,
    given: &Call,
    handle: Handle,
    request: Option<*mut Handle>,
) -> Result<Outcome, Refusal> {
    const FOREIGN: &str = "it is on an intercommunicator, or on one not made from MPI_COMM_WORLD";
    // SAFETY: as the caller says.
    let comm = unsafe { layer.communicators.get(handle) }.ok_or(Refusal::Left(FOREIGN))?;
    let (rank, size) = (comm.rank, comm.size());
    match request {
        // All that we could add there is device memory.
        _ if size == 1 && !native::has_cuda() => {
            Err(Refusal::Left("the communicator has one rank"))
        }
        Some(_) if layer.hook.is_none() => {
            Err(Refusal::Left("the MPI has no hook that would advance it"))
        }
        Some(request) if request.is_null() => Err(INVALID),
        _ => Ok(()),
    }?;
    // SAFETY: no other thread may be in a collective on this communicator.
    let State { group, storage, calls } = unsafe { &mut *comm.state.get() };
    let group = match group {
        Some(group) => group,
        None => match comm.make_group(&layer.job) {
            Ok(made) => {
                // SAFETY: as the caller says.
                unsafe { summary::name(layer.mpi, handle, &made) };
                group.insert(made)
            }
            Err(kind) => return Ok(Err(kind)),
        },
    };
    // SAFETY: as the caller says.
    let mut call = match unsafe { Decoder { layer, rank, size }.decode(given, storage) } {
        Err(Refusal::Failed(kind, why)) => return Ok(Err(group.refuse(name, kind, why))),
        call => call?,
    };
    if group.is_disabled(&call) {
        return Err(Refusal::Left("a TUNE setting gives it a score of 0"));
    }
    call.key = Repeat::of(layer, given, rank).filter(|it| it.may_be_kept(layer)).map(|it| it.key);
    // SAFETY: as the caller says.
    Ok(unsafe {
        match request {
            None => group.run(&call, || layer.move_mpi()).inspect(|()| count_call(layer, calls)),
            Some(request) => {
                nonblocking::post(layer, group, &call).map(|it| layer.mpi.write(request, 0, it))
            }
        }
    })
}

#[inline(always)]
fn count_call(layer: &Layer, calls: &mut u32) {
    if calls.is_multiple_of(CALLS_PER_MOVE) {
        layer.move_mpi();
    }
    *calls = calls.wrapping_add(1);
}

/// Gives a call's status. A failure, which has been logged, goes to the error handler first.
///
/// # Safety
///
/// The communicator is live.
#[inline(always)]
unsafe fn conclude(layer: &Layer, comm: Handle, outcome: Outcome) -> c_int {
    let Err(kind) = outcome else { return SUCCESS };
    let class = layer.error_class(kind);
    // SAFETY: as the caller says, and we hold nothing that the handler might need.
    unsafe { (layer.mpi.Comm_call_errhandler)(comm, class) };
    class
}
