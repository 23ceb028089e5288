//! The soft limit on descriptors, which is usually 1,024 whatever the hard one allows.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use std::fs::File;
use std::os::fd::AsRawFd;

/// A lower limit is somebody's choice, and stands.
const USUAL: u64 = 1024;
/// What is left to the program.
const SPARE: u64 = 256;

/// Raises the soft limit, as far as the hard one lets it, if `count` more might not fit under it.
pub(super) fn make_room(count: u64) {
    let Rlimit { current: Some(soft @ USUAL..), maximum } = getrlimit(Resource::Nofile) else {
        return;
    };
    // A new descriptor gets the lowest free number.
    let taken = File::open("/").map_or(soft, |probe| probe.as_raw_fd() as u64);
    let wanted = (taken + count + SPARE).min(maximum.unwrap_or(u64::MAX));
    if wanted > soft {
        _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}
