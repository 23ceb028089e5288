//! Starts one rank, with its socket, environment and core.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Stdio;

use ucc::launch_wire::{Channel, TICKET_VARIABLE, Ticket, socket_inode};

use crate::options::{Options, Variables};
use crate::{check, cores, signals};

/// A rank's socket lies at the first free descriptor from here: above those that scripts redirect,
/// and below those that valgrind reserves.
const FIRST_SLOT: libc::c_int = 20;

/// Descriptors that the supervisor may need besides one per rank.
const SPARE_DESCRIPTORS: u64 = 64;

pub struct Spawner<'a> {
    options: &'a Options,
    variables: &'a Variables,
    cores: Option<Vec<libc::cpu_set_t>>,
    /// Reserves the number under which every rank finds its socket.
    slot: OwnedFd,
    /// The limit that the user set, which the ranks get back.
    descriptor_limit: libc::rlimit,
}

impl<'a> Spawner<'a> {
    pub fn new(options: &'a Options, variables: &'a Variables) -> io::Result<Self> {
        let descriptor_limit = raise_descriptor_limit(options.ranks)?;
        let null = File::open("/dev/null")?;
        // SAFETY: the duplicate has no other owner.
        let slot = unsafe {
            let slot = libc::fcntl(null.as_raw_fd(), libc::F_DUPFD_CLOEXEC, FIRST_SLOT);
            OwnedFd::from_raw_fd(check(slot)?)
        };
        let cores = options.bind.then(|| cores::share_out(options.ranks as usize)).flatten();
        Ok(Self { options, variables, cores, slot, descriptor_limit })
    }

    /// Returns the rank's pid, and our end of its socket.
    pub fn spawn(&self, rank: u32) -> io::Result<(libc::pid_t, Channel)> {
        let (ours, theirs) = UnixStream::pair()?;
        let channel = Channel::new(ours)?;
        let (socket, slot, size) = (theirs.as_raw_fd(), self.slot.as_raw_fd(), self.options.ranks);
        let inode = socket_inode(socket).ok_or_else(io::Error::last_os_error)?;

        let mut command = self.options.program.command(self.variables);
        command
            .args(&self.options.program.args)
            .env("UCC_RUN_RANK", rank.to_string())
            .env("UCC_RUN_SIZE", size.to_string())
            .env(TICKET_VARIABLE, Ticket { rank, size, fd: slot, inode }.encode())
            .stdin(if rank == 0 { Stdio::inherit() } else { Stdio::null() });

        let core = self.cores.as_ref().map(|cores| cores[rank as usize]);
        let (supervisor, limit) = (std::process::id(), self.descriptor_limit);
        // SAFETY: the closure makes only system calls, on its own copies of these values.
        unsafe {
            command.pre_exec(move || {
                signals::on_parent_death(supervisor, libc::SIGKILL)?;
                signals::unblock_all();
                check(libc::dup2(socket, slot))?;
                check(libc::setrlimit(libc::RLIMIT_NOFILE, &limit))?;
                if let Some(core) = &core {
                    // A rank that cannot be bound still runs correctly.
                    libc::sched_setaffinity(0, size_of_val(core), core);
                }
                Ok(())
            });
        }
        Ok((command.spawn()?.id() as libc::pid_t, channel))
    }
}

/// Returns the limit as it was.
pub fn raise_descriptor_limit(ranks: u32) -> io::Result<libc::rlimit> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is writable.
    check(unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) })?;
    let (needed, allowed) = (u64::from(ranks) + SPARE_DESCRIPTORS, limit.rlim_max);
    if allowed < needed {
        let why = format!("{ranks} ranks need {needed} descriptors, but `ulimit -Hn` is {allowed}");
        return Err(io::Error::other(why));
    }
    let raised = libc::rlimit { rlim_cur: allowed, ..limit };
    // SAFETY: `raised` is readable.
    check(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &raised) })?;
    Ok(limit)
}
