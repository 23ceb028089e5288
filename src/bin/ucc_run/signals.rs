//! Signals as data: they are blocked, and read from a descriptor.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::{mem, ptr};

use libc::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, c_int, pid_t};

use crate::check;

/// What the supervisor gets when the process that the user started is killed.
pub const FRONT_DIED: c_int = libc::SIGPWR;

const PASSED_ON: [c_int; 6] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2];

/// The source of signals. After a fork, each process reads its own from it.
pub struct Signals(File);

pub struct Signal {
    pub number: c_int,
    /// For SIGCHLD, the first of the children that have ended.
    pub sender: pid_t,
    from_keyboard: bool,
}

impl Signals {
    pub fn catch() -> io::Result<Self> {
        // What `nohup` and its kin ignore stays ignored.
        let wanted = PASSED_ON.into_iter().filter(|&number| !is_ignored(number));
        let set = set_of(wanted.chain([SIGCHLD, FRONT_DIED]));
        // SAFETY: `set` is initialised, and the new descriptor has no other owner.
        unsafe {
            // If SIGCHLD were inherited as ignored, the ranks' statuses would be thrown away.
            libc::signal(SIGCHLD, libc::SIG_DFL);
            check(libc::sigprocmask(libc::SIG_BLOCK, &set, ptr::null_mut()))?;
            Ok(Self(File::from_raw_fd(check(libc::signalfd(-1, &set, libc::SFD_CLOEXEC))?)))
        }
    }

    /// Waits for a signal.
    pub fn next(&self) -> io::Result<Signal> {
        let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
        (&self.0).read_exact(&mut bytes)?;
        // SAFETY: the struct holds only integers.
        let info: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
        let number = info.ssi_signo as c_int;
        let from_keyboard = matches!(number, SIGINT | SIGQUIT) && info.ssi_code == libc::SI_KERNEL;
        Ok(Signal { number, sender: info.ssi_pid as pid_t, from_keyboard })
    }
}

impl AsRawFd for Signals {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

impl Signal {
    /// Sends this signal on, unless the terminal has already sent it to the whole process group.
    pub fn pass_to(&self, child: pid_t) {
        if !self.from_keyboard {
            send(child, self.number);
        }
    }
}

/// Signals a child that has not been reaped, and whose pid therefore cannot be anyone else's.
pub fn send(child: pid_t, number: c_int) {
    // SAFETY: kill touches no memory.
    unsafe { libc::kill(child, number) };
}

/// Asks for signal `number` when `parent` dies. Fails if it already has.
pub fn on_parent_death(parent: u32, number: c_int) -> io::Result<()> {
    // SAFETY: this option takes one integer.
    check(unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, number as libc::c_ulong) })?;
    if std::os::unix::process::parent_id() != parent {
        return Err(io::Error::from_raw_os_error(libc::ESRCH));
    }
    Ok(())
}

pub fn unblock_all() {
    // SAFETY: the set is initialised.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, &set_of([]), ptr::null_mut()) };
}

pub fn die_of(number: c_int) {
    unblock_all();
    // SAFETY: raise touches no memory.
    unsafe { libc::raise(number) };
}

fn is_ignored(number: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and a null new action only reads the old one.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(number, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

fn set_of(numbers: impl IntoIterator<Item = c_int>) -> libc::sigset_t {
    // SAFETY: zeros are the empty set on Linux.
    unsafe {
        let mut set = mem::zeroed();
        for number in numbers {
            libc::sigaddset(&mut set, number);
        }
        set
    }
}
