//! The thread that sends what a rank has recorded. It touches nothing of the job's.

use super::Place;
use super::allowance::Allowance;
use super::backlog::Backlog;
use crate::config::Summary;
use crate::config::log::{host_name, log};
use crate::engine::WIRE_VERSION;
use crate::hash::{mix, random};
use crate::profile::address::Address;
use crate::profile::wire::{Hello, Item};
use crate::profile::{clock, journal};
use crate::threads::{self, lock};
use rustix::io::Errno;
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, RecvFlags, SendFlags, Shutdown};
use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::Duration;
use zerocopy::FromZeros;

/// The first frames follow each other at once, as their round trips align the clocks.
const FIRST_FRAMES: u32 = 8;
/// How long a rank waits for its collector, at its start and again at its end.
const PATIENCE: Duration = Duration::from_secs(5);
/// How long what listens at an address may take to say that it is the collector.
const GREETING: Duration = Duration::from_secs(5);

pub(super) struct Sender {
    thread: JoinHandle<()>,
    socket: Arc<OnceLock<OwnedFd>>,
    /// Dropping it asks for the last frame.
    go_on: mpsc::Sender<()>,
    /// It is disconnected once the thread has ended.
    running: Receiver<()>,
}

struct Uplink {
    address: Address,
    hello: Hello,
    backlog: Arc<Mutex<Backlog>>,
    socket: Arc<OnceLock<OwnedFd>>,
    go_on: Receiver<()>,
    /// Gets a message once a collector on this host has opened the journal, or if there is none.
    running: mpsc::Sender<()>,
}

impl Sender {
    pub fn start(
        address: Address,
        Place { rank, size }: Place,
        summary: Summary,
    ) -> io::Result<(Self, Arc<Mutex<Backlog>>)> {
        static PROCESS: LazyLock<u64> = LazyLock::new(random);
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
        let backlog = Arc::new(Mutex::new(Backlog::new(journal, Allowance::among(size))));
        let (socket, go_on, running) = (Arc::default(), mpsc::channel(), mpsc::channel());
        let uplink = Uplink {
            address,
            hello,
            backlog: backlog.clone(),
            socket: Arc::clone(&socket),
            go_on: go_on.1,
            running: running.0,
        };
        let thread = threads::spawn("ucc-report", move || uplink.run())?;
        _ = running.1.recv_timeout(PATIENCE);
        Ok((Self { thread, socket, go_on: go_on.0, running: running.1 }, backlog))
    }

    /// Sends the rest, unless the collector takes too long.
    pub fn finish(self) {
        drop(self.go_on);
        let ends_within = |limit| loop {
            if let Err(why) = self.running.recv_timeout(limit) {
                break why == RecvTimeoutError::Disconnected;
            }
        };
        let has_ended = ends_within(PATIENCE);
        // A forked child has a copy of the descriptor, so closing ours would not end the connection.
        self.socket.get().inspect(|socket| _ = net::shutdown(socket, Shutdown::Both));
        // If exit was called by a signal handler, this very thread may hold the backlog for good.
        if has_ended || ends_within(PATIENCE) {
            _ = self.thread.join();
        }
    }
}

impl Uplink {
    fn run(self) {
        match self.connect() {
            // A collector that has gone has made its report, and said there who was still running.
            Ok(socket) => _ = self.send_all(self.socket.get_or_init(|| socket)),
            Err(why) => {
                log!(Warn, "this rank's calls are not reported: no collector answers: {why}")
            }
        }
    }

    fn connect(&self) -> io::Result<OwnedFd> {
        let mut outcome = self.address.connect_here().and_then(|socket| self.greeted(socket));
        if outcome.is_err() {
            _ = self.running.send(());
            let mut ports = self.address.connect_elsewhere();
            while let Some(socket) = outcome.is_err().then(|| ports.next()).flatten() {
                outcome = socket.and_then(|socket| self.greeted(socket));
            }
        }
        outcome
    }

    fn greeted(&self, socket: OwnedFd) -> io::Result<OwnedFd> {
        set_socket_timeout(&socket, Timeout::Recv, Some(GREETING))?;
        if receive(&socket)? != self.address.name {
            return Err(io::Error::other("another program listens at its address"));
        }
        set_socket_timeout(&socket, Timeout::Recv, None)?;
        // A clone is numbered 3 or more. In place of a closed stdout, the socket would be printed to.
        socket.try_clone()
    }

    fn send_all(&self, socket: &OwnedFd) -> io::Result<()> {
        let mut frame = Vec::new();
        let hello = |frame: &mut _| self.hello.write(host_name().as_bytes(), frame);
        let mut round_trip = exchange(socket, &mut frame, hello)?;
        _ = self.running.send(());
        let period = Allowance::among(self.hello.size as u32).period;
        for pause in (0..FIRST_FRAMES).map(|_| Duration::ZERO).chain(std::iter::repeat(period)) {
            let is_last = self.go_on.recv_timeout(pause) == Err(RecvTimeoutError::Disconnected);
            let fill = |frame: &mut _| lock(&self.backlog).drain(frame, round_trip, is_last);
            round_trip = exchange(socket, &mut frame, fill)?;
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

/// Sends the frame that `fill` writes, and gives the times of its round trip.
fn exchange(
    socket: &OwnedFd,
    frame: &mut Vec<u8>,
    fill: impl FnOnce(&mut Vec<u8>),
) -> io::Result<[u64; 3]> {
    const HEADER: usize = size_of::<u32>();
    frame.resize(HEADER, 0);
    fill(frame);
    let len = (frame.len() - HEADER) as u32;
    frame[..HEADER].copy_from_slice(&len.to_ne_bytes());
    let (sent, mut rest) = (clock::now(), &frame[..]);
    while !rest.is_empty() {
        let part = rustix::io::retry_on_intr(|| net::send(socket, rest, SendFlags::NOSIGNAL))?;
        rest = &rest[part..];
    }
    Ok([sent, receive(socket)?, clock::now()])
}

fn receive(socket: &OwnedFd) -> io::Result<u64> {
    let mut word = [0; size_of::<u64>()];
    match rustix::io::retry_on_intr(|| net::recv(socket, &mut word, RecvFlags::WAITALL))? {
        (len, _) if len == word.len() => Ok(u64::from_ne_bytes(word)),
        _ => Err(Errno::CONNRESET.into()),
    }
}
