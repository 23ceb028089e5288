//! What only the layer can tell the job's profile: its names for calls and communicators, and which
//! calls it leaves to the MPI.

use crate::Reason;
use crate::abi::Handle;
use crate::library::Mpi;
use std::ffi::{CStr, c_int};
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;
use ucc::native::{Group, Setup, launcher_rank};
use ucc::profile::Profile;

static PROFILE: OnceLock<Option<Profile>> = OnceLock::new();
/// Relaxed: it only spares most calls the look at the profile.
static IS_KEPT: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub fn is_kept() -> bool {
    IS_KEPT.load(Relaxed)
}

#[inline(always)]
fn profile() -> Option<&'static Profile> {
    is_kept().then(|| PROFILE.get()?.as_ref())?
}

/// Only the first call counts.
pub fn open(profile: impl FnOnce() -> Option<Profile>) {
    IS_KEPT.store(PROFILE.get_or_init(profile).is_some(), Relaxed);
}

/// With sessions or an unknown MPI, only the launcher can tell the rank.
#[cold]
fn open_without_mpi() {
    let rank = || launcher_rank().unwrap_or(0);
    open(|| Setup::read(None).profile_alone(rank(), rank().saturating_add(1)));
}

/// A program that never gets here closes it at exit.
pub fn close() {
    profile().inspect(|profile| profile.close());
}

/// The MPI is about to end the job, perhaps without calling exit.
pub fn close_early() {
    Profile::close_all();
}

/// Gives the name of a communicator to its new group.
///
/// # Safety
///
/// The communicator is live.
#[cold]
pub unsafe fn name(mpi: &Mpi, comm: Handle, group: &Group) {
    /// More than any MPI's `MPI_MAX_OBJECT_NAME`.
    const ROOM: usize = 1024;
    if profile().is_some() {
        let mut name = [0u8; ROOM];
        // SAFETY: as the caller says, and there is room.
        unsafe { (mpi.Comm_get_name)(comm, name.as_mut_ptr().cast(), &mut 0) };
        _ = group
            .set_name(&CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy());
    }
}

/// Tries to `serve` a call, and counts it unless that gives an error.
#[inline(always)]
pub fn count<T, E>(name: &'static str, serve: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    let counted = profile().map(|profile| (profile, Instant::now(), Profile::calling(name)));
    let served = serve();
    if let (Some((profile, since, _)), Ok(_)) = (&counted, &served) {
        profile.serve(since.elapsed());
    }
    served
}

/// Has the MPI make a call.
pub fn leave(name: &'static str, why: Reason, mpi: impl FnOnce() -> c_int) -> c_int {
    open_without_mpi();
    let (counted, status) = (profile().map(|profile| (profile, Instant::now())), mpi());
    counted.inspect(|(profile, since)| profile.leave(name, why, since.elapsed()));
    status
}
