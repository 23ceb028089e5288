//! Non-blocking collectives. Each is a generalized request, which a hook in the MPI's progress loop
//! completes, so that it advances within whatever call the program waits in.
//!
//! The hook may run on any thread, under the MPI's locks, and even within the engine's own calls of
//! the MPI. So it never waits for a lock.

use crate::abi::*;
use crate::layer::Layer;
use crate::library::{Mpi, SUCCESS, Status, symbol};
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Mutex, PoisonError};
use ucc::ErrorKind;
use ucc::native::{Collective, Group, Pending};

type Register = unsafe extern "C" fn(extern "C" fn() -> c_int) -> c_int;
type StartAsync =
    unsafe extern "C" fn(extern "C" fn(*mut c_void) -> c_int, *mut c_void, c_int) -> c_int;

const MPIX_STREAM_NULL: c_int = 0x3c00_0000;

pub enum Hook {
    /// A function that is called until it is removed.
    OpenMpi { add: Register, remove: Register },
    /// One that is called until it says that it is done.
    Mpich(StartAsync),
}

struct Running {
    call: Pending,
    request: Handle,
    /// It belongs to the request, which the MPI frees only once it is complete.
    outcome: &'static Outcome,
}

/// What a request's status is made from. Relaxed: completing the request publishes it.
struct Outcome {
    mpi: &'static Mpi,
    byte: Handle,
    error: AtomicI32,
}

struct Queue {
    running: Vec<Running>,
    is_hooked: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { running: Vec::new(), is_hooked: false });
/// Spares Open MPI's loop the lock. Relaxed: it is written under the lock, and only a hint.
static IS_BUSY: AtomicBool = AtomicBool::new(false);

thread_local!(static IS_INSIDE: Cell<bool> = const { Cell::new(false) });

impl Hook {
    pub fn find(mpi: &Mpi) -> Option<Self> {
        // SAFETY: these are their types in the MPIs' headers.
        unsafe {
            match mpi.abi {
                Abi::Mpich => symbol("PMPIX_Async_start").map(Self::Mpich),
                _ => Some(Self::OpenMpi {
                    add: symbol("opal_progress_register")?,
                    remove: symbol("opal_progress_unregister")?,
                }),
            }
        }
    }

    /// Whether this thread is within the MPI's progress loop, which MPICH must not enter again.
    pub fn is_inside() -> bool {
        IS_INSIDE.get()
    }

    fn add(&self) {
        // SAFETY: we are within a call of the MPI.
        unsafe {
            match self {
                Self::OpenMpi { add, .. } => add(of_open_mpi),
                Self::Mpich(start) => start(of_mpich, null_mut(), MPIX_STREAM_NULL),
            }
        };
    }

    /// Forgets the calls that the program has not waited for.
    pub fn remove(&self) {
        let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        queue.running.clear();
        if let (Self::OpenMpi { remove, .. }, true) = (self, queue.is_hooked) {
            // SAFETY: we are within a call of the MPI.
            unsafe { remove(of_open_mpi) };
        }
    }
}

extern "C" fn of_open_mpi() -> c_int {
    let queue = IS_BUSY.load(Relaxed).then(|| QUEUE.try_lock().ok());
    queue.flatten().map_or(0, |mut queue| queue.advance())
}

extern "C" fn of_mpich(_: *mut c_void) -> c_int {
    const DONE: c_int = 1;
    let Ok(mut queue) = QUEUE.try_lock() else { return 0 };
    queue.advance();
    queue.is_hooked = !queue.running.is_empty();
    if queue.is_hooked { 0 } else { DONE }
}

impl Queue {
    /// Gives the number of calls that have ended.
    fn advance(&mut self) -> c_int {
        let Some(layer) = Layer::get() else { return 0 };
        IS_INSIDE.set(true);
        layer.job.try_progress();
        let before = self.running.len();
        self.running.retain_mut(|running| !running.try_complete(layer));
        IS_INSIDE.set(false);
        IS_BUSY.store(!self.running.is_empty(), Relaxed);
        (before - self.running.len()) as c_int
    }
}

impl Running {
    fn try_complete(&mut self, layer: &Layer) -> bool {
        let Some(result) = self.call.try_finish() else { return false };
        self.outcome
            .error
            .store(result.map_or_else(|kind| layer.error_class(kind), |()| SUCCESS), Relaxed);
        // SAFETY: the request is ours, and is completed once.
        unsafe { (layer.mpi.Grequest_complete)(self.request) };
        true
    }
}

/// Starts a call, and gives the MPI's request for it.
///
/// # Safety
///
/// The call's buffers are valid until that request is complete, and the layer has a hook.
pub unsafe fn post(
    layer: &'static Layer,
    group: &Group,
    call: &Collective<'_>,
) -> Result<Handle, ErrorKind> {
    let (mpi, mut request) = (layer.mpi, Handle(0));
    layer.job.share().map_err(|why| why.kind())?;
    // SAFETY: as the caller says.
    let call = unsafe { group.post(call) }?;
    let outcome = Box::into_raw(Box::new(Outcome {
        mpi,
        byte: layer.types.byte,
        error: AtomicI32::new(SUCCESS),
    }));
    // SAFETY: the callbacks take that box, which lives until the last of them.
    let outcome = unsafe {
        if (mpi.Grequest_start)(query, free, cancel, outcome.cast(), &mut request) != SUCCESS {
            return Err(ErrorKind::NoMemory);
        }
        &*outcome
    };
    let mut running = Running { call, request, outcome };
    if !running.try_complete(layer) {
        let mut queue = QUEUE.lock().unwrap_or_else(PoisonError::into_inner);
        queue.running.push(running);
        IS_BUSY.store(true, Relaxed);
        if !std::mem::replace(&mut queue.is_hooked, true) {
            layer.hook.iter().for_each(Hook::add);
        }
    }
    Ok(request)
}

unsafe extern "C" fn query(outcome: *mut c_void, status: *mut Status) -> c_int {
    // SAFETY: the MPI passes the request's outcome, and a status to be filled in.
    unsafe {
        let Outcome { mpi, byte, error } = &*outcome.cast();
        (mpi.Status_set_elements)(status, *byte, 0);
        (mpi.Status_set_cancelled)(status, 0);
        error.load(Relaxed)
    }
}

unsafe extern "C" fn free(outcome: *mut c_void) -> c_int {
    // SAFETY: this is the request's last callback.
    drop(unsafe { Box::from_raw(outcome.cast::<Outcome>()) });
    SUCCESS
}

/// A collective cannot be cancelled.
unsafe extern "C" fn cancel(_: *mut c_void, _: c_int) -> c_int {
    SUCCESS
}
