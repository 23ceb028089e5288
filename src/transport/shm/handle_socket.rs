//! Passes a segment's descriptor to a rank that cannot open it, over an abstract Unix socket.
//!
//! That needs no file system and no common PID or IPC namespace, and leaves nothing behind. Both
//! ends check that the other is the same user. No call waits: the kernel holds the descriptor until
//! the rank receives it.

use rustix::io::Errno;
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags};
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};

const FLAGS: SocketFlags = SocketFlags::NONBLOCK.union(SocketFlags::CLOEXEC);
const CONTROL_LEN: usize = rustix::cmsg_space!(ScmRights(1));

pub(crate) struct HandleSocket(OwnedFd);

fn socket_for(name: u64) -> io::Result<(OwnedFd, SocketAddrUnix)> {
    let socket = net::socket_with(AddressFamily::UNIX, SocketType::STREAM, FLAGS, None)?;
    Ok((socket, SocketAddrUnix::new_abstract_name(format!("ucc-{name:016x}").as_bytes())?))
}

impl HandleSocket {
    pub fn bind(name: u64) -> io::Result<Self> {
        let (socket, address) = socket_for(name)?;
        net::bind(&socket, &address)?;
        net::listen(&socket, i32::MAX)?;
        Ok(Self(socket))
    }

    pub fn send(name: u64, file: BorrowedFd<'_>) -> io::Result<()> {
        let (socket, address) = socket_for(name)?;
        net::connect(&socket, &address)?;
        ensure_same_user(&socket)?;
        let (files, mut space) = ([file], [MaybeUninit::uninit(); CONTROL_LEN]);
        let mut control = SendAncillaryBuffer::new(&mut space);
        control.push(SendAncillaryMessage::ScmRights(&files));
        net::sendmsg(&socket, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
        Ok(())
    }

    /// Takes the file that has been sent.
    pub fn receive(&self) -> io::Result<OwnedFd> {
        loop {
            let socket = net::accept_with(&self.0, FLAGS).map_err(|why| match why {
                Errno::AGAIN => io::Error::other("the node's first rank sent none"),
                _ => why.into(),
            })?;
            let (mut byte, mut space) = ([0], [MaybeUninit::uninit(); CONTROL_LEN]);
            let (data, mut control) =
                (IoSliceMut::new(&mut byte), RecvAncillaryBuffer::new(&mut space));
            if ensure_same_user(&socket).is_ok()
                && net::recvmsg(&socket, &mut [data], &mut control, RecvFlags::CMSG_CLOEXEC).is_ok()
                && let Some(RecvAncillaryMessage::ScmRights(mut files)) = control.drain().next()
                && let Some(file) = files.next()
            {
                return Ok(file);
            }
        }
    }
}

/// Not by rustix, whose type cannot hold the process id 0 of a peer in another PID namespace.
fn ensure_same_user(socket: &OwnedFd) -> io::Result<()> {
    let mut peer = libc::ucred { pid: 0, uid: !0, gid: !0 };
    let (fd, mut len) = (socket.as_raw_fd(), size_of_val(&peer) as libc::socklen_t);
    // SAFETY: `peer` is writable for `len` bytes. After a failure it names no user.
    unsafe {
        libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut len)
    };
    let is_same = peer.uid == rustix::process::geteuid().as_raw();
    is_same.then_some(()).ok_or_else(|| io::Error::other("the peer is another user"))
}
