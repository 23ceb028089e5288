//! The soft limit on descriptors, which is usually 1,024 whatever the hard one allows.

use crate::error::{Result, error};
use rustix::fs::{Mode, OFlags, open};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A lower limit is somebody's choice, and stands.
const USUAL: u64 = 1024;
/// What is left to the program.
const SPARE: u64 = 256;

/// The sum of all reservations. Relaxed: it is only a count.
static RESERVED: AtomicU64 = AtomicU64::new(0);

/// Room for descriptors that are opened only when they are needed, which no later call counts on.
pub(super) struct Reservation(u64);

impl Reservation {
    pub fn new(count: u64) -> Self {
        RESERVED.fetch_add(count, Relaxed);
        make_room(0);
        Self(count)
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        RESERVED.fetch_sub(self.0, Relaxed);
    }
}

/// Makes room for `count` more. Fails if not even one can be had, without which a rank cannot so
/// much as tell which host it is on.
pub(super) fn ensure_room(count: u64) -> Result<()> {
    make_room(count);
    match open_any() {
        Err(why @ (Errno::MFILE | Errno::NFILE)) => {
            Err(error!(NoResource, "no shared memory or network can be opened: {why}"))
        }
        _ => Ok(()),
    }
}

fn open_any() -> rustix::io::Result<OwnedFd> {
    open("/", OFlags::PATH | OFlags::CLOEXEC, Mode::empty())
}

/// Raises the soft limit, as far as the hard one lets it, if `count` more might not fit under it.
fn make_room(count: u64) {
    let Rlimit { current: Some(soft @ USUAL..), maximum } = getrlimit(Resource::Nofile) else {
        return;
    };
    // A new descriptor gets the lowest free number, which says nothing of those above a gap.
    let lowest_free = || open_any().map_or(soft, |probe| probe.as_raw_fd() as u64);
    let taken =
        std::fs::read_dir("/proc/self/fd").map_or_else(|_| lowest_free(), |all| all.count() as u64);
    let wanted = (taken + RESERVED.load(Relaxed) + count + SPARE).min(maximum.unwrap_or(u64::MAX));
    if wanted > soft {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
