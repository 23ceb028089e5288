//! The collector's sockets. It never blocks on one, and drops any that breaks the protocol.

use super::analysis::Analysis;
use super::intake::Source;
use crate::engine::WIRE_VERSION;
use crate::profile::address::Address;
use crate::profile::clock::{self, MILLISECOND, SECOND};
use crate::profile::journal;
use crate::profile::wire::{self, Any, LONGEST_FRAME};
use rustix::buffer::spare_capacity;
use rustix::event::{Timespec, epoll};
use rustix::io::{Errno, fcntl_dupfd_cloexec};
use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, Shutdown, SocketFlags, sockopt};
use rustix::process::{Resource, getrlimit};
use slab::Slab;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

/// The longest sleep, and so how late the job's end may be noticed.
const NAP: Timespec = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
/// The sockets that are served in one turn, and the connections that a listener may then bring.
const TURN: usize = 256;
/// The time between two analyses of the calls that have come in.
const ROUND: u64 = 100 * MILLISECOND;
/// How long the ranks are waited for after the job's end.
const PATIENCE: u64 = 3 * SECOND;
/// What a connection is allowed until it has shown the secret.
const HELLO_TIME: u64 = 10 * SECOND;
const HELLO_LEN: usize = 512;

pub(super) struct Server {
    address: Address,
    epoll: OwnedFd,
    /// They have the first keys in `epoll`, and the connections the rest.
    listeners: Vec<OwnedFd>,
    connections: Slab<Connection>,
    analysis: Analysis,
}

struct Connection {
    socket: OwnedFd,
    opened: u64,
    /// The start of a frame.
    received: Vec<u8>,
    /// Absent until it has said hello.
    source: Option<Source>,
}

impl Server {
    pub fn new(address: Address, listeners: Vec<OwnedFd>, analysis: Analysis) -> io::Result<Self> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?.try_clone()?;
        listeners.iter().enumerate().try_for_each(|(key, socket)| watch(&epoll, socket, key))?;
        Ok(Self { address, epoll, listeners, connections: Slab::new(), analysis })
    }

    /// Serves until `job` is disconnected, `awaited` ranks have come and all that came have gone.
    pub fn run(mut self, job: &Receiver<()>, awaited: u32) -> Analysis {
        let (mut events, mut next_round, mut deadline) = (Vec::with_capacity(TURN), 0, None);
        loop {
            events.clear();
            _ = epoll::wait(&self.epoll, spare_capacity(&mut events), Some(&NAP));
            events.iter().for_each(|event| self.serve(event.data.u64() as usize));
            let now = clock::now();
            if now >= next_round {
                next_round = now + ROUND;
                self.connections
                    .retain(|_, it| it.source.is_some() || now < it.opened + HELLO_TIME);
                let sources = self.connections.iter().filter_map(|(_, it)| it.source.as_ref());
                self.analysis.advance(sources, now);
            }
            if job.try_recv() == Err(TryRecvError::Disconnected) {
                let have_come = self.analysis.processes.len() >= awaited as usize;
                let are_gone = have_come && self.connections.is_empty();
                if are_gone || now >= *deadline.get_or_insert(now + PATIENCE) {
                    break;
                }
            }
        }
        _ = std::fs::remove_file(self.address.file());
        // A child that this process has forked would keep them all open.
        self.listeners.iter().for_each(|socket| _ = net::shutdown(socket, Shutdown::Both));
        for Connection { socket, source, .. } in self.connections.drain() {
            _ = net::shutdown(socket, Shutdown::Both);
            source.into_iter().for_each(|source| source.give_up(&mut self.analysis));
        }
        self.analysis.conclude();
        self.analysis
    }

    fn serve(&mut self, key: usize) {
        let Some(index) = key.checked_sub(self.listeners.len()) else {
            (0..TURN).try_for_each(|_| self.accept(key));
            return;
        };
        let Some(connection) = self.connections.get_mut(index) else { return };
        if connection.receive(&self.address, &mut self.analysis).is_none() {
            let Connection { socket, source, .. } = self.connections.remove(index);
            // A child that this process has forked would keep it there.
            _ = epoll::delete(&self.epoll, &socket);
            source.into_iter().for_each(|source| source.close(&mut self.analysis));
        }
    }

    /// `None` if no connection was to be had.
    fn accept(&mut self, listener: usize) -> Option<()> {
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = net::accept_with(&self.listeners[listener], flags);
        // In place of a closed stdout, it would be printed to.
        let socket = match socket.and_then(|socket| fcntl_dupfd_cloexec(socket, 3)) {
            Ok(socket) => socket,
            Err(Errno::AGAIN) => return None,
            Err(why) => {
                self.analysis.lacks_descriptors |= why == Errno::MFILE;
                // With no descriptor left, the listener stays ready.
                std::thread::sleep(Duration::from_millis(10));
                return None;
            }
        };
        let key = self.listeners.len() + self.connections.vacant_key();
        // A connection takes two descriptors, and half of all are left to the rest of the process.
        let limit = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        if self.connections.len() as u64 >= limit / 4 {
            self.analysis.lacks_descriptors = true;
        } else if answer(&socket, self.address.name).is_some()
            && watch(&self.epoll, &socket, key).is_ok()
        {
            let (opened, received) = (clock::now(), Vec::new());
            self.connections.insert(Connection { socket, opened, received, source: None });
        }
        Some(())
    }
}

impl Connection {
    /// Reads some of a frame, and takes that in if it is whole. `None` ends the connection.
    fn receive(&mut self, address: &Address, analysis: &mut Analysis) -> Option<()> {
        self.received.reserve(HELLO_LEN);
        match net::recv(&self.socket, spare_capacity(&mut self.received), RecvFlags::empty()) {
            Ok((1.., _)) | Err(Errno::AGAIN | Errno::INTR) => {}
            _ => return None,
        }
        let Some((len, frame)) = self.received.split_first_chunk() else { return Some(()) };
        let len = u32::from_ne_bytes(*len) as usize;
        if len > self.source.as_ref().map_or(HELLO_LEN, |_| LONGEST_FRAME) || frame.len() > len {
            return None;
        } else if frame.len() < len {
            return Some(());
        }
        match &mut self.source {
            Some(source) => {
                // First, as a quick answer aligns the clocks better. The rank may have died since.
                _ = answer(&self.socket, clock::now());
                source.take_frame(frame, analysis)?;
            }
            None => {
                self.source = Some(self.admit(frame, address, analysis)?);
                answer(&self.socket, clock::now())?;
            }
        }
        self.received.clear();
        self.received.shrink_to(64 << 10);
        Some(())
    }

    fn admit(
        &self,
        mut frame: &[u8],
        address: &Address,
        analysis: &mut Analysis,
    ) -> Option<Source> {
        let (Any::Hello(hello), host) = wire::read(&mut frame)? else { return None };
        if hello.secret != address.secret || hello.version != WIRE_VERSION {
            return None;
        }
        let is_here = sockopt::socket_domain(&self.socket) == Ok(AddressFamily::UNIX);
        let journal = is_here.then(|| journal::Reader::open(hello.journal).ok()).flatten();
        Source::open(&hello, host, journal, analysis)
    }
}

fn watch(epoll: &OwnedFd, socket: &OwnedFd, key: usize) -> io::Result<()> {
    Ok(epoll::add(epoll, socket, epoll::EventData::new_u64(key as u64), epoll::EventFlags::IN)?)
}

/// A rank reads each word before it sends again, so there is room for it.
fn answer(socket: &OwnedFd, word: u64) -> Option<()> {
    let sent = net::send(socket, &word.to_ne_bytes(), SendFlags::NOSIGNAL);
    (sent == Ok(size_of::<u64>())).then_some(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Settings;
    use crate::profile::Reach;
    use crate::profile::wire::{Hello, Item};
    use std::io::{Read, Write};
    use std::os::unix::net::UnixStream;
    use zerocopy::FromZeros;

    #[test]
    fn only_a_hello_with_the_secret_is_answered() {
        let (address, listeners) = Address::listen(Reach::Host, &Settings::default()).unwrap();
        let server = Server::new(address.clone(), listeners, Analysis::new(false)).unwrap();
        let (go_on, job) = std::sync::mpsc::channel();
        let server = std::thread::spawn(move || server.run(&job, 0));
        let is_answered = |bytes: &[u8]| {
            let mut socket = UnixStream::from(address.connect_here().unwrap());
            socket.read_exact(&mut [0; 8]).unwrap();
            socket.write_all(bytes).unwrap();
            socket.read_exact(&mut [0; 8]).is_ok()
        };
        let hello = |rank, secret| {
            let (version, mut item) = (WIRE_VERSION, Vec::new());
            Hello { version, rank, secret, ..Hello::new_zeroed() }.write(b"node", &mut item);
            [&(item.len() as u32).to_ne_bytes()[..], &item].concat()
        };
        assert!(!is_answered(&hello(1, address.secret ^ 1)));
        assert!(!is_answered(b"GET / HTTP/1.1\r\n\r\n"));
        assert!(is_answered(&hello(2, address.secret)));
        drop(go_on);
        assert!(server.join().unwrap().processes.iter().map(|it| it.rank).eq([2]));
    }
}
