//! A rank's side of `ucc_run`: its place in the job, and an allgather through the launcher.
//!
//! The socket belongs to the process, so all of its contexts and teams share one [`Job`].

use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::{Mutex, OnceLock};
use std::{env, io};

use super::launch_wire::{Channel, Frame, Packet, TICKET_VARIABLE, Ticket, socket_inode};
use crate::error::{Error, Result, ensure, error};
use crate::threads::lock;

/// The ranks that were started together.
pub(crate) struct Job {
    pub(crate) rank: u32,
    pub(crate) size: u32,
    /// Absent in a process that `ucc_run` did not start.
    link: Option<Mutex<Link>>,
}

struct Link {
    channel: Channel,
    /// An [`Allgather`] is waiting for its answer.
    busy: bool,
    /// Answers still to come for allgathers that were dropped unfinished.
    unwanted: usize,
}

impl Job {
    /// This process's job. The first call takes over the inherited socket.
    pub(crate) fn get() -> Result<&'static Self> {
        static JOB: OnceLock<Result<Job>> = OnceLock::new();
        JOB.get_or_init(Self::join).as_ref().map_err(Error::clone)
    }

    fn join() -> Result<Self> {
        let Some(text) = env::var_os(TICKET_VARIABLE) else {
            return Ok(Self { rank: 0, size: 1, link: None });
        };
        let Ticket { rank, size, fd, inode } =
            text.to_str().and_then(Ticket::decode).ok_or_else(|| {
                error!(InvalidParam, "{TICKET_VARIABLE}={text:?} does not come from ucc_run")
            })?;
        ensure!(
            socket_inode(fd) == Some(inode),
            NoResource,
            "rank {rank}: descriptor {fd} is not the socket from ucc_run; a wrapper must leave it \
             open, and a process that is no rank must unset {TICKET_VARIABLE}"
        );
        // SAFETY: this is the socket that ucc_run left for us, and `get` takes it only once.
        let socket = unsafe {
            libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC);
            UnixStream::from_raw_fd(fd)
        };
        let channel = Channel::new(socket).map_err(lost)?;
        Ok(Self { rank, size, link: Some(Mutex::new(Link { channel, busy: false, unwanted: 0 })) })
    }

    /// Starts an allgather of a copy of `block`.
    pub(crate) fn allgather(&'static self, block: &[u8]) -> Result<Allgather> {
        let total = block.len() * self.size as usize;
        let Some(shared) = &self.link else {
            return Ok(Allgather { total, waiting_on: None, alone: Some(block.to_vec()) });
        };
        let mut link = lock(shared);
        ensure!(!link.busy, InvalidParam, "the OOB of ucc_run runs one allgather at a time");
        link.channel.queue(Packet::data(&[block]).map_err(lost)?);
        link.channel.flush().map_err(lost)?;
        link.busy = true;
        Ok(Allgather { total, waiting_on: Some(shared), alone: None })
    }
}

impl Link {
    fn answer(&mut self) -> io::Result<Option<Frame>> {
        self.channel.flush()?;
        while self.unwanted > 0 {
            if self.channel.receive()?.is_none() {
                return Ok(None);
            }
            self.unwanted -= 1;
        }
        self.channel.receive()
    }
}

/// An allgather under way. Dropping it early leaves the job usable.
pub(crate) struct Allgather {
    total: usize,
    waiting_on: Option<&'static Mutex<Link>>,
    /// The result in a job without a launcher.
    alone: Option<Vec<u8>>,
}

impl Allgather {
    /// All blocks in rank order, once they are here. The outcome is given only once.
    pub(crate) fn test(&mut self) -> Result<Option<Vec<u8>>> {
        let Some(shared) = self.waiting_on else { return Ok(self.alone.take()) };
        let mut link = lock(shared);
        let Some(answer) = link.answer().transpose() else {
            drop(link);
            // The launcher, or the rank that it waits for, may need this core.
            std::thread::yield_now();
            return Ok(None);
        };
        link.busy = false;
        self.waiting_on = None;
        match answer.map_err(lost)? {
            Frame::Data(blocks) if blocks.len() == self.total => Ok(Some(blocks)),
            Frame::Data(_) => Err(error!(Io, "two processes of one rank used ucc_run's OOB")),
            Frame::Failure(reason) => Err(error!(Io, "an OOB allgather failed: {reason}")),
        }
    }
}

impl Drop for Allgather {
    fn drop(&mut self) {
        if let Some(mut link) = self.waiting_on.map(lock) {
            link.busy = false;
            link.unwanted += 1;
        }
    }
}

fn lost(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::OutOfMemory => error!(NoMemory, "no memory for an OOB allgather"),
        _ => error!(Io, "lost the connection to ucc_run: {cause}"),
    }
}
