//! The layer's life: it starts at the end of `MPI_Init`, and stops as late in `MPI_Finalize` as the
//! MPI still works. Either all ranks of the world have it, or all leave every call to the MPI.

use crate::abi::*;
use crate::call::Address;
use crate::communicator::Communicators;
use crate::datatype::Types;
use crate::library::{Attribute, Mpi, SUCCESS, Status, copy_nothing, symbol};
use crate::nonblocking::Hook;
use crate::oob::World;
use crate::{Reason, roll_call, summary};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use ucc::ErrorKind;
use ucc::native::{Job, Setup, log_error};

pub struct Layer {
    pub mpi: &'static Mpi,
    pub job: Job,
    pub communicators: Communicators,
    pub types: Types,
    /// Absent if any rank's MPI has none.
    pub hook: Option<Hook>,
    pub in_place: Address,
    world: World,
}

/// Null unless calls are served. The layer that it points to is never freed.
static LAYER: AtomicPtr<Layer> = AtomicPtr::new(null_mut());
static WHY_ABSENT: OnceLock<Reason> = OnceLock::new();

impl Layer {
    #[inline(always)]
    pub fn get() -> Option<&'static Self> {
        // SAFETY: it is null or leaked. Acquire: pairs with the store in `start_after`.
        unsafe { LAYER.load(Acquire).as_ref() }
    }

    #[cold]
    pub fn why_absent() -> Reason {
        WHY_ABSENT.get().unwrap_or(&"MPI_Init was not called")
    }

    /// Lets the MPI move the program's own messages, as it would within its own collectives.
    #[inline(never)]
    pub fn move_mpi(&self) {
        let World { comm, rank, .. } = self.world;
        // SAFETY: we are within a call of the MPI. No rank sends to itself on our communicator, so
        // this finds nothing, and then looks at the network.
        unsafe { (self.mpi.Iprobe)(rank.cast_signed(), 0, comm, &mut 0, &mut Status::default()) };
    }

    pub fn error_class(&self, kind: ErrorKind) -> c_int {
        self.mpi.integer(match kind {
            ErrorKind::InvalidParam => MPI_ERR_TRUNCATE,
            ErrorKind::NoMemory => MPI_ERR_NO_MEM,
            _ => MPI_ERR_OTHER,
        })
    }

    /// # Safety
    ///
    /// All ranks of the world call this, as the first thing after `MPI_Init`.
    unsafe fn start() -> Result<Self, Reason> {
        let mpi = Mpi::get().ok_or("the MPI's ABI is unknown")?;
        let setup = Setup::read((mpi.abi == Abi::OpenMpi).then_some("OMPI"));
        // SAFETY: as the caller says.
        let ((rank, size), layer) =
            unsafe { (mpi.place_in(mpi.handle(MPI_COMM_WORLD)), Self::agree(mpi, &setup)) };
        summary::open(|| match &layer {
            Ok(layer) => layer.job.profile(),
            Err(_) => setup.profile_alone(rank, size),
        });
        layer
    }

    /// # Safety
    ///
    /// As for [`Self::start`].
    unsafe fn agree(mpi: &'static Mpi, setup: &Setup) -> Result<Self, Reason> {
        let (hook, mut level, mut keyval) = (Hook::find(mpi), 0, 0);
        // SAFETY: as the caller says.
        unsafe {
            // The attributes of this communicator go first in MPI_Finalize, and the oldest last.
            (mpi.Comm_create_keyval)(copy_nothing, stop, &mut keyval, null_mut());
            (mpi.Comm_set_attr)(mpi.handle(MPI_COMM_SELF), keyval, null_mut());
            (mpi.Comm_free_keyval)(&mut keyval);

            let facts = [!tolerates_faults(), hook.is_some()];
            let [is_plain, has_hook] = roll_call::all_agree(mpi, facts, setup.init_timeout());
            is_plain.then_some(()).ok_or("the MPI is to survive dead ranks")?;

            (mpi.Query_thread)(&mut level);
            let world = World::new(mpi);
            let job = connect(setup, &world, level == mpi.integer(MPI_THREAD_MULTIPLE));
            let job = job.inspect_err(|_| world.close())?;
            Ok(Self {
                types: Types::new(mpi, private_copy(mpi, MPI_COMM_SELF)),
                communicators: Communicators::new(mpi),
                hook: hook.filter(|_| has_hook),
                in_place: Address(mpi.integer(MPI_IN_PLACE) as usize),
                mpi,
                job,
                world,
            })
        }
    }
}

/// Starts the layer if `MPI_Init` has succeeded, and passes its `status` on.
///
/// # Safety
///
/// It is that call's status.
pub unsafe fn start_after(status: c_int) -> c_int {
    /// One form of `MPI_Init` may call the other. Relaxed: that is on the same thread.
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if status == SUCCESS && !HAS_STARTED.swap(true, Relaxed) {
        // SAFETY: as the caller says.
        match unsafe { Layer::start() } {
            // Release: pairs with the load in `Layer::get`.
            Ok(layer) => LAYER.store(Box::leak(Box::new(layer)), Release),
            Err(why) => _ = WHY_ABSENT.set(why),
        }
    }
    status
}

unsafe extern "C" fn stop(_: Handle, _: c_int, _: Attribute, _: *mut c_void) -> c_int {
    _ = WHY_ABSENT.set("MPI_Finalize has begun");
    // SAFETY: it is null or leaked. The program's other threads have left the MPI by now, and no
    // later call finds the layer.
    unsafe {
        if let Some(layer) = LAYER.swap(null_mut(), Acquire).as_ref() {
            layer.hook.iter().for_each(Hook::remove);
            // The network takes leave of its peers, and waits only briefly for them.
            layer.world.wait_for_all(|| _ = layer.job.try_progress());
            let uses_network = layer.job.uses_network() == Ok(true);
            layer.job.close().unwrap_or_else(log_error);
            layer.types.close();
            layer.communicators.close();
            if uses_network {
                layer.world.prepare_disconnection();
            }
            layer.world.close();
        }
    }
    summary::close();
    SUCCESS
}

/// # Safety
///
/// All ranks of the world call this.
unsafe fn connect(setup: &Setup, world: &World, threaded: bool) -> Result<Job, Reason> {
    let job = Job::create(setup, world, threaded).and_then(|it| it.await_launcher().map(|()| it));
    let job = job.inspect_err(|why| log_error(why)).ok();
    let facts =
        [job.is_some(), job.as_ref().is_some_and(|job| job.has_foreign_gpus() == Ok(false))];
    // SAFETY: as the caller says.
    match (unsafe { roll_call::all_agree(world.mpi, facts, None) }, job) {
        ([true, true], Some(job)) => Ok(job),
        ([true, _], _) => Err("a rank has loaded ROCm or Level Zero, whose memory is not served"),
        _ => Err("a rank has a bad setting, or the ranks could not connect"),
    }
}

/// Under ULFM, the MPI's own collectives report a death in the way that the program relies on.
fn tolerates_faults() -> bool {
    // SAFETY: the symbol is a C `bool`, which MPI_Init has set.
    let open_mpi =
        unsafe { symbol::<*const bool>("ompi_ftmpi_enabled").is_some_and(|it| it.read()) };
    let is_on = |value: String| !["", "0", "no", "false", "off"].contains(&&*value.to_lowercase());
    open_mpi || std::env::var("MPIR_CVAR_ENABLE_FT").is_ok_and(is_on)
}

/// A duplicate of a predefined communicator, on which errors are returned.
///
/// # Safety
///
/// All of its ranks call this.
pub unsafe fn private_copy(mpi: &Mpi, of: Object) -> Handle {
    let mut copy = Handle(0);
    // SAFETY: as the caller says. Any error so far is fatal.
    unsafe {
        (mpi.Comm_dup)(mpi.handle(of), &mut copy);
        (mpi.Comm_set_errhandler)(copy, mpi.handle(MPI_ERRORS_RETURN));
    }
    copy
}
