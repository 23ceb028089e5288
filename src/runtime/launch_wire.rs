//! What `ucc_run` and its ranks say to each other, over one inherited stream socket per rank.
//!
//! For each allgather a rank sends one [`Frame`] with its block, and gets one back: all blocks in
//! rank order, or the reason why there are none. Both ends are on one host, and neither blocks.

use rustix::io::Errno;
use rustix::net::{SendFlags, send};
use std::collections::VecDeque;
use std::io::{self, Read};
use std::mem::{self, MaybeUninit};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

/// The environment variable that holds a rank's [`Ticket`].
pub const TICKET_VARIABLE: &str = "UCC_RUN_OOB";

/// Tells a rank who it is and where its socket lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    /// This process's place in the job.
    pub rank: u32,
    /// The number of ranks.
    pub size: u32,
    /// The inherited descriptor.
    pub fd: RawFd,
    /// The socket's inode, which is the same in every namespace. It exposes a descriptor that a
    /// wrapper closed and something else reused.
    pub inode: u64,
}

impl Ticket {
    /// The value of [`TICKET_VARIABLE`].
    pub fn encode(&self) -> String {
        format!("{}:{}:{}:{}", self.rank, self.size, self.fd, self.inode)
    }

    pub(crate) fn decode(text: &str) -> Option<Self> {
        let mut fields = text.split(':');
        let ticket = Self {
            rank: fields.next()?.parse().ok()?,
            size: fields.next()?.parse().ok()?,
            fd: fields.next()?.parse().ok()?,
            inode: fields.next()?.parse().ok()?,
        };
        (fields.next().is_none() && ticket.rank < ticket.size).then_some(ticket)
    }
}

/// The inode behind `fd`, if that is an open socket.
pub fn socket_inode(fd: RawFd) -> Option<u64> {
    let mut stat = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: fstat takes any descriptor, and fills `stat` when it succeeds.
    let stat = unsafe { (libc::fstat(fd, stat.as_mut_ptr()) == 0).then(|| stat.assume_init()) }?;
    (stat.st_mode & libc::S_IFMT == libc::S_IFSOCK).then_some(stat.st_ino)
}

/// One message. On the wire it is a 64-bit length, whose top bit marks a failure, and the bytes.
pub enum Frame {
    /// A rank's block, or everyone's.
    Data(Vec<u8>),
    /// Why an allgather failed.
    Failure(String),
}

const HEADER: usize = size_of::<u64>();
const FAILURE: u64 = 1 << 63;

/// A frame ready to be sent. Clones share the bytes.
#[derive(Clone)]
pub struct Packet(Arc<Vec<u8>>);

impl Packet {
    /// The blocks, end to end. Fails if memory runs out.
    pub fn data(blocks: &[impl AsRef<[u8]>]) -> io::Result<Self> {
        let length: usize = blocks.iter().map(|block| block.as_ref().len()).sum();
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(HEADER + length)?;
        bytes.extend((length as u64).to_ne_bytes());
        blocks.iter().for_each(|block| bytes.extend_from_slice(block.as_ref()));
        Ok(Self(Arc::new(bytes)))
    }

    /// The news that an allgather failed.
    pub fn failure(reason: &str) -> Self {
        let header = (FAILURE | reason.len() as u64).to_ne_bytes();
        Self(Arc::new([&header, reason.as_bytes()].concat()))
    }
}

/// One end of a socket, with the frames that are part way in and out.
pub struct Channel {
    socket: UnixStream,
    header: Vec<u8>,
    body: Vec<u8>,
    outgoing: VecDeque<Packet>,
    /// How much of the first outgoing packet has left.
    sent: usize,
}

impl Channel {
    /// Takes over `socket`, and makes it non-blocking.
    pub fn new(socket: UnixStream) -> io::Result<Self> {
        socket.set_nonblocking(true)?;
        let (header, body, outgoing) = Default::default();
        Ok(Self { socket, header, body, outgoing, sent: 0 })
    }

    /// Queues a packet for [`Self::flush`].
    pub fn queue(&mut self, packet: Packet) {
        self.outgoing.push_back(packet);
    }

    /// Whether [`Self::flush`] has work left.
    pub fn is_sending(&self) -> bool {
        !self.outgoing.is_empty()
    }

    /// Sends what the socket will take. If the other end has gone, drops the queue and fails.
    pub fn flush(&mut self) -> io::Result<()> {
        while let Some(Packet(bytes)) = self.outgoing.front() {
            let rest = &bytes[self.sent..];
            // NOSIGNAL spares the client's process a SIGPIPE.
            match send(&self.socket, rest, SendFlags::NOSIGNAL) {
                Ok(sent) if sent < rest.len() => self.sent += sent,
                Ok(_) => {
                    self.outgoing.pop_front();
                    self.sent = 0;
                }
                Err(Errno::AGAIN) => break,
                Err(error) => {
                    self.outgoing.clear();
                    self.sent = 0;
                    return Err(error.into());
                }
            }
        }
        Ok(())
    }

    /// The next frame, once all of it has arrived. Never reads beyond it, since a rank's next
    /// program may go on with the same socket.
    pub fn receive(&mut self) -> io::Result<Option<Frame>> {
        if !fill(&self.socket, &mut self.header, HEADER as u64)? {
            return Ok(None);
        }
        let header = u64::from_ne_bytes(std::array::from_fn(|i| self.header[i]));
        if !fill(&self.socket, &mut self.body, header & !FAILURE)? {
            return Ok(None);
        }
        self.header.clear();
        let body = mem::take(&mut self.body);
        Ok(Some(match header & FAILURE {
            0 => Frame::Data(body),
            _ => Frame::Failure(String::from_utf8_lossy(&body).into_owned()),
        }))
    }
}

impl AsRawFd for Channel {
    fn as_raw_fd(&self) -> RawFd {
        self.socket.as_raw_fd()
    }
}

/// Reads until `bytes` is `length` long (true) or the socket is empty (false).
fn fill(socket: &UnixStream, bytes: &mut Vec<u8>, length: u64) -> io::Result<bool> {
    match socket.take(length - bytes.len() as u64).read_to_end(bytes) {
        Ok(_) if bytes.len() as u64 == length => Ok(true),
        Ok(_) => Err(io::ErrorKind::UnexpectedEof.into()),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(false),
        Err(error) => Err(error),
    }
}
