//! A rank's connection to its collector, and the thread that sends what the rank has recorded. That
//! touches nothing of the job's.

use super::Place;
use super::allowance::Allowance;
use super::backlog::Backlog;
use crate::config::Summary;
use crate::config::log::host_name;
use crate::engine::WIRE_VERSION;
use crate::hash::{mix, random};
use crate::profile::address::Address;
use crate::profile::wire::{Hello, Item};
use crate::profile::{clock, journal};
use crate::threads::{self, lock};
use rustix::io::{Errno, retry_on_intr};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, RecvFlags, SendFlags, Shutdown};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};
use zerocopy::FromZeros;

/// The first frames follow each other at once, as their round trips align the clocks.
const FIRST_FRAMES: u32 = 8;
/// How long a rank waits for its collector, at its start and again at its end.
const PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct Sender {
    thread: JoinHandle<()>,
    socket: Arc<OwnedFd>,
    /// Dropping it asks for the last frame.
    go_on: mpsc::Sender<()>,
    /// It is disconnected once the thread has ended.
    running: Receiver<()>,
}

struct Uplink {
    socket: Arc<OwnedFd>,
    backlog: Arc<Mutex<Backlog>>,
    period: Duration,
    go_on: Receiver<()>,
    _running: mpsc::Sender<()>,
}

impl Sender {
    /// Returns once the collector has admitted the rank, and opened its journal if it can.
    pub fn start(
        address: &Address,
        Place { rank, size }: Place,
        summary: Summary,
    ) -> io::Result<(Self, Arc<Mutex<Backlog>>)> {
        static PROCESS: LazyLock<u64> = LazyLock::new(random);
        let deadline = Instant::now() + PATIENCE;
        let unanswered = |why| io::Error::other(format!("no collector answers: {why}"));
        let socket = Arc::new(connect(address, deadline).map_err(unanswered)?);
        let (journal, journal_id) = journal::Writer::create().ok().unzip();
        let pid = std::process::id();
        let hello = Hello {
            version: WIRE_VERSION,
            summary: summary as u32,
            secret: address.secret,
            process: mix(*PROCESS, pid.into()),
            clock: clock::identity(),
            journal: journal_id.unwrap_or_else(FromZeros::new_zeroed),
            pid,
            rank,
            size: size.into(),
        };
        let hello = |frame: &mut _| hello.write(host_name().as_bytes(), frame);
        let round_trip =
            exchange(&socket, &mut Vec::new(), hello, Some(deadline)).map_err(unanswered)?;
        set_socket_timeout(&socket, Timeout::Recv, None)?;

        let allowance = Allowance::among(size);
        let backlog = Arc::new(Mutex::new(Backlog::new(journal, allowance)));
        let (go_on, running) = (mpsc::channel(), mpsc::channel());
        let uplink = Uplink {
            socket: socket.clone(),
            backlog: backlog.clone(),
            period: allowance.period,
            go_on: go_on.1,
            _running: running.0,
        };
        // A collector that has gone has made its report, and said there who was still running.
        let thread = threads::spawn("ucc-report", move || _ = uplink.run(round_trip))?;
        Ok((Self { thread, socket, go_on: go_on.0, running: running.1 }, backlog))
    }

    /// Sends the rest, unless the collector takes too long. The library may be unloaded afterwards.
    pub fn finish(self) {
        drop(self.go_on);
        let ends = || self.running.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Disconnected);
        let has_ended = ends();
        // This wakes the thread. Closing would not end a connection that a forked child has too.
        _ = net::shutdown(&self.socket, Shutdown::Both);
        // If exit was called by a signal handler, this very thread may hold the backlog for good.
        if has_ended || ends() {
            _ = self.thread.join();
        }
    }
}

impl Uplink {
    fn run(self, mut round_trip: [u64; 3]) -> io::Result<()> {
        let (mut frame, first) = (Vec::new(), (0..FIRST_FRAMES).map(|_| Duration::ZERO));
        for pause in first.chain(std::iter::repeat(self.period)) {
            let is_last = self.go_on.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected);
            let fill = |frame: &mut _| lock(&self.backlog).drain(frame, round_trip, is_last);
            round_trip = exchange(&self.socket, &mut frame, fill, None)?;
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

/// The first connection, on this host or else to another, on which the collector gives its name.
fn connect(address: &Address, deadline: Instant) -> io::Result<OwnedFd> {
    let greeted = |socket: OwnedFd| match receive(&socket, Some(deadline))? == address.name {
        // A clone is numbered 3 or more. In place of a closed stdout, the socket would be printed to.
        true => socket.try_clone(),
        false => Err(io::Error::other("another program listens at its address")),
    };
    let mut outcome = address.connect_here().and_then(greeted);
    let mut ports = address.connect_elsewhere();
    while outcome.is_err()
        && Instant::now() < deadline
        && let Some(socket) = ports.next()
    {
        outcome = socket.and_then(greeted);
    }
    outcome
}

/// Sends the frame that `fill` writes, and gives the times of its round trip.
fn exchange(
    socket: &OwnedFd,
    frame: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>),
    deadline: Option<Instant>,
) -> io::Result<[u64; 3]> {
    const HEADER: usize = size_of::<u32>();
    frame.resize(HEADER, 0);
    fill(frame);
    let len = (frame.len() - HEADER) as u32;
    frame[..HEADER].copy_from_slice(&len.to_ne_bytes());
    let (sent, mut rest) = (clock::now(), &frame[..]);
    while !rest.is_empty() {
        rest = &rest[retry_on_intr(|| net::send(socket, rest, SendFlags::NOSIGNAL))?..];
    }
    Ok([sent, receive(socket, deadline)?, clock::now()])
}

fn receive(socket: &OwnedFd, deadline: Option<Instant>) -> io::Result<u64> {
    let mut word = [0; size_of::<u64>()];
    let received = retry_on_intr(|| {
        // Anew after each signal, or a profiler's timer would prolong the wait for ever.
        if let Some(left) = deadline.map(|it| it.saturating_duration_since(Instant::now())) {
            set_socket_timeout(socket, Timeout::Recv, Some(left.max(Duration::from_millis(1))))?;
        }
        net::recv(socket, &mut word, RecvFlags::WAITALL)
    });
    match received {
        Ok((len, _)) if len == word.len() => Ok(u64::from_ne_bytes(word)),
        Ok(_) => Err(Errno::CONNRESET.into()),
        Err(Errno::AGAIN) => Err(Errno::TIMEDOUT.into()),
        Err(why) => Err(why.into()),
    }
}
