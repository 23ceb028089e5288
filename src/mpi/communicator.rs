//! The communicators that are served. Each has an attribute of ours, on all of its ranks or on none.
//!
//! | It was made | Its key, which tells its calls from all others |
//! |---|---|
//! | By `MPI_Init` | Is a constant |
//! | As a duplicate of a served one | Follows from that one's key, and how many duplicates it has had |
//! | From a served one in another way, or by a merge within the world | Is drawn by its first rank |
//!
//! Any other is left to the MPI: an intercommunicator, one of a session, or one with other jobs' ranks.

use crate::abi::*;
use crate::decode::Storage;
use crate::layer::Layer;
use crate::library::{Attribute, Mpi, SUCCESS};
use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use ucc::ErrorKind;
use ucc::native::{Group, Job, log_error, mix, random};

pub struct Communicator {
    key: u64,
    pub rank: u32,
    /// Each rank's number in the world.
    members: Arc<[u32]>,
    /// Relaxed: a program orders the collective calls on one communicator.
    duplicates: AtomicU64,
    /// For the same reason, only the thread that is in a collective on it touches this.
    pub state: UnsafeCell<State>,
}

#[derive(Default)]
pub struct State {
    /// Made by the first call that is served.
    pub group: Option<Group>,
    pub storage: Storage,
    pub calls: u32,
}

/// The groups of freed communicators. The MPI frees one whenever it likes, even within a call of
/// the engine's, so each waits here until another is made.
static RETIRED: Mutex<Vec<Group>> = Mutex::new(Vec::new());

impl Communicator {
    fn new(key: u64, rank: u32, members: Arc<[u32]>) -> Self {
        let (duplicates, state) = Default::default();
        Self { key, rank, members, duplicates, state }
    }

    /// Another of the same ranks.
    fn with_key(&self, key: u64) -> Self {
        Self::new(key, self.rank, self.members.clone())
    }

    fn into_attribute(self) -> Attribute {
        Box::into_raw(Box::new(self)).cast()
    }

    #[inline(always)]
    pub fn size(&self) -> u32 {
        self.members.len() as u32
    }

    /// A failure is logged.
    #[cold]
    pub fn make_group(&self, job: &'static Job) -> Result<Group, ErrorKind> {
        let retired = std::mem::take(&mut *RETIRED.lock().unwrap_or_else(PoisonError::into_inner));
        let made = retired.into_iter().try_for_each(Group::destroy);
        let made = made.and_then(|()| Group::new(job, self.key, &self.members, self.rank));
        made.inspect_err(|why| log_error(why)).map_err(|why| why.kind())
    }
}

pub struct Communicators {
    mpi: &'static Mpi,
    keyval: c_int,
    null: Handle,
    /// The world and `MPI_COMM_SELF`, whose attributes serve only their duplicates. That spares most
    /// calls the MPI's search, and lasts through `MPI_Finalize`.
    predefined: [(Handle, Communicator); 2],
}

// SAFETY: a communicator's state is used by one thread at a time, and the rest never changes.
unsafe impl Send for Communicators {}
// SAFETY: as above.
unsafe impl Sync for Communicators {}

impl Communicators {
    /// # Safety
    ///
    /// The MPI may be called, now and until [`Self::close`].
    pub unsafe fn new(mpi: &'static Mpi) -> Self {
        let (mut keyval, world) = (0, mpi.handle(MPI_COMM_WORLD));
        // SAFETY: as the caller says.
        unsafe {
            (mpi.Comm_create_keyval)(duplicate, delete, &mut keyval, null_mut());
            let (rank, size) = mpi.place_in(world);
            let both = [
                (mix(0, 1), world, rank, 0..size),
                (mix(0, 2), mpi.handle(MPI_COMM_SELF), 0, rank..rank + 1),
            ];
            let predefined = both.map(|(key, handle, rank, members)| {
                let comm = Communicator::new(key, rank, members.collect());
                (mpi.Comm_set_attr)(handle, keyval, comm.with_key(key).into_attribute());
                (handle, comm)
            });
            Self { mpi, keyval, null: mpi.handle(MPI_COMM_NULL), predefined }
        }
    }

    /// # Safety
    ///
    /// Nothing else is called afterwards.
    pub unsafe fn close(&self) {
        // SAFETY: the key is ours, and is not used again.
        unsafe { (self.mpi.Comm_free_keyval)(&mut { self.keyval }) };
    }

    /// # Safety
    ///
    /// The handle is null, or live while the result is used.
    #[inline(always)]
    pub unsafe fn get(&self, handle: Handle) -> Option<&Communicator> {
        let handle = self.mpi.clean(handle);
        let known = self.predefined.iter().find(|(predefined, _)| *predefined == handle);
        // SAFETY: as the caller says.
        known.map(|(_, comm)| comm).or_else(|| unsafe { self.ask(handle) })
    }

    /// # Safety
    ///
    /// As for [`Self::get`].
    unsafe fn ask(&self, handle: Handle) -> Option<&Communicator> {
        let (mut attribute, mut is_set) = (null_mut(), 0);
        // SAFETY: as the caller says, and an attribute goes with its handle.
        unsafe {
            if ![self.null, Handle(0), FREEING.get()].contains(&handle) {
                (self.mpi.Comm_get_attr)(handle, self.keyval, &mut attribute, &mut is_set);
            }
            attribute.cast::<Communicator>().as_ref().filter(|_| is_set != 0)
        }
    }

    /// Gives a new intracommunicator its attribute, unless it has a rank of another job.
    ///
    /// # Safety
    ///
    /// `made` holds a handle that all of its ranks have just been given, or the null one.
    unsafe fn adopt(&self, made: *const Handle) -> c_int {
        let (mpi, mut key) = (self.mpi, random());
        // SAFETY: as the caller says, and the key is eight bytes.
        unsafe {
            let made = mpi.read(made, 0);
            let Some((rank, members)) = self.members(made) else { return SUCCESS };
            match (mpi.Bcast)((&raw mut key).cast(), 8, mpi.handle(MPI_BYTE), 0, made) {
                SUCCESS => (mpi.Comm_set_attr)(
                    made,
                    self.keyval,
                    Communicator::new(key, rank, members).into_attribute(),
                ),
                error => error,
            }
        }
    }

    /// This rank's number in a communicator, and those of its members in the world if all have one.
    ///
    /// # Safety
    ///
    /// The handle is live, or the null one.
    unsafe fn members(&self, comm: Handle) -> Option<(u32, Arc<[u32]>)> {
        if comm == self.null {
            return None;
        }
        let (mpi, [mut own, mut world]) = (self.mpi, [Handle(0); 2]);
        // SAFETY: as the caller says, and both arrays have an entry for each rank.
        unsafe {
            let (rank, size) = mpi.place_in(comm);
            let ranks = Vec::from_iter(0..size.cast_signed());
            let mut members = vec![mpi.integer(MPI_UNDEFINED); ranks.len()];
            (mpi.Comm_group)(comm, &mut own);
            (mpi.Comm_group)(self.predefined[0].0, &mut world);
            (mpi.Group_translate_ranks)(
                own,
                size.cast_signed(),
                ranks.as_ptr(),
                world,
                members.as_mut_ptr(),
            );
            (mpi.Group_free)(&mut own);
            (mpi.Group_free)(&mut world);
            Some((rank, members.into_iter().map(|it| it.try_into().ok()).collect::<Option<_>>()?))
        }
    }
}

thread_local! {
    static IS_CONSTRUCTING: Cell<bool> = const { Cell::new(false) };
    static FREEING: Cell<Handle> = const { Cell::new(Handle(0)) };
}

/// Has the MPI free a communicator, and serve what the callbacks of its attributes call on it. Ours
/// may go before those on some ranks and after them on others, and MPICH would crash if we asked.
///
/// # Safety
///
/// `comm` is NULL, or holds a handle.
pub unsafe fn free(comm: *const Handle, mpi: impl FnOnce() -> c_int) -> c_int {
    let Some(layer) = Layer::get().filter(|_| !comm.is_null()) else { return mpi() };
    // SAFETY: as the caller says.
    let (outer, status) = (FREEING.replace(unsafe { layer.mpi.read(comm, 0) }), mpi());
    FREEING.set(outer);
    status
}

/// Runs a constructor that makes no duplicate. Open MPI's `MPI_Comm_create_group` copies attributes
/// all the same, and must not be counted as one, as only some of the parent's ranks call it.
pub fn construct(mpi: impl FnOnce() -> c_int) -> c_int {
    let (was, status) = (IS_CONSTRUCTING.replace(true), mpi());
    IS_CONSTRUCTING.set(was);
    status
}

/// # Safety
///
/// A constructor has just made the communicator from `parent`.
pub unsafe fn adopt_child(parent: Handle, made: *const Handle) -> c_int {
    let communicators = Layer::get().map(|layer| &layer.communicators);
    // SAFETY: as the caller says. The children of an intracommunicator are such too.
    unsafe {
        communicators.filter(|all| all.get(parent).is_some()).map_or(SUCCESS, |all| all.adopt(made))
    }
}

/// # Safety
///
/// `MPI_Intercomm_merge` has just made the communicator.
pub unsafe fn adopt_merged(_: Handle, made: *const Handle) -> c_int {
    // SAFETY: as the caller says.
    Layer::get().map_or(SUCCESS, |layer| unsafe { layer.communicators.adopt(made) })
}

/// It needs no message, so it suits `MPI_Comm_idup` too.
unsafe extern "C" fn duplicate(
    _: Handle,
    _: c_int,
    _: *mut c_void,
    original: Attribute,
    copy: *mut Attribute,
    is_copied: *mut c_int,
) -> c_int {
    // SAFETY: the MPI passes our attribute, and two places to be written.
    unsafe {
        if IS_CONSTRUCTING.get() {
            is_copied.write(0);
            return SUCCESS;
        }
        let original = &*original.cast::<Communicator>();
        let key = mix(original.key, original.duplicates.fetch_add(1, Relaxed));
        copy.write(original.with_key(key).into_attribute());
        is_copied.write(1);
    }
    SUCCESS
}

unsafe extern "C" fn delete(_: Handle, _: c_int, attribute: Attribute, _: *mut c_void) -> c_int {
    // SAFETY: the attribute was a box, and its communicator takes no more calls.
    let State { group, .. } =
        unsafe { Box::from_raw(attribute.cast::<Communicator>()) }.state.into_inner();
    RETIRED.lock().unwrap_or_else(PoisonError::into_inner).extend(group);
    SUCCESS
}
