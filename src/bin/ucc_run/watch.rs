//! Runs another launcher as a child, so that this process is left to report on its job.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::signals::{self, Signals};
use crate::{cannot_run, reap, shell_status};

/// Passes signals to the launcher until it ends, and returns its status.
pub fn run(mut launcher: Command, signals: &Signals) -> io::Result<u8> {
    let supervisor = std::process::id();
    // SAFETY: the closure makes only system calls.
    unsafe {
        launcher.pre_exec(move || {
            signals::unblock_all();
            signals::on_parent_death(supervisor, libc::SIGKILL)
        });
    }
    let pid = match launcher.spawn() {
        Ok(child) => child.id() as libc::pid_t,
        Err(error) => return Ok(cannot_run(&launcher, &error)),
    };
    // Each rank takes descriptors of the collector's. The launcher keeps the user's limit.
    _ = crate::spawn::raise_descriptor_limit(0);
    loop {
        let signal = signals.next()?;
        match signal.number {
            libc::SIGCHLD => {
                if let Some((_, status)) = reap(pid)? {
                    return Ok(shell_status(status));
                }
            }
            signals::FRONT_DIED => signals::send(pid, libc::SIGKILL),
            _ => signal.pass_to(pid),
        }
    }
}
