//! Ends the processes that ranks leave behind, such as the program under a killed `sh -c`.

use std::collections::HashSet;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use crate::{check, reap, signals};

/// Makes this process the parent of every descendant that loses its own.
pub fn adopt() -> io::Result<()> {
    // SAFETY: this option takes one integer.
    check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) }).map(drop)
}

/// Ends all children, and theirs as they are adopted: with SIGTERM, and from `kill_at` SIGKILL.
pub fn end_all(kill_at: Instant) {
    let mut warned = HashSet::new();
    // Reaping fails once there are no children, which usually spares the search.
    while reap(-1).is_ok() {
        let children = children();
        if children.is_empty() {
            return;
        }
        // Reaping also proves that a pid is our child, in case /proc shows another namespace.
        for child in children.into_iter().filter(|&child| matches!(reap(child), Ok(None))) {
            if Instant::now() >= kill_at {
                signals::send(child, libc::SIGKILL);
            } else if warned.insert(child) {
                signals::send(child, libc::SIGTERM);
            }
        }
        thread::sleep(Duration::from_millis(5));
    }
}

fn children() -> Vec<libc::pid_t> {
    let me = std::process::id().to_string();
    let child = |entry: fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // "pid (name) state parent ...", where the name may hold anything.
        let after_name = stat.rsplit(|&byte| byte == b')').next()?;
        (str::from_utf8(after_name).ok()?.split_whitespace().nth(1)? == me).then_some(pid)
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(child).collect()
}
