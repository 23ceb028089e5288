//! Hands a segment to the other ranks of a node, over abstract Unix sockets.
//!
//! That needs no file system and no common PID or IPC namespace, and leaves nothing behind. Both
//! ends check that the other is the same user. No call waits: the kernel holds a delivery until the
//! rank collects it.

use super::mapping::checked;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

pub(crate) struct Door(UnixListener);

fn socket_name(name: u64) -> String {
    format!("ucc-{name:016x}")
}

/// The control message that carries one descriptor.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    fd: RawFd,
}

impl Door {
    pub fn open(name: u64) -> io::Result<Self> {
        let listener =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(socket_name(name))?)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Leaves `file` at the door called `name`.
    pub fn deliver(name: u64, file: BorrowedFd<'_>) -> io::Result<()> {
        let socket = connect(&socket_name(name))?;
        ensure_same_user(socket.as_fd())?;
        // SAFETY: `sendmsg` only reads the message, which is valid during the call.
        transfer(file.as_raw_fd(), |message| unsafe {
            libc::sendmsg(socket.as_raw_fd(), message, libc::MSG_NOSIGNAL)
        })
        .map(drop)
    }

    /// Takes the file that was delivered.
    pub fn collect(self) -> io::Result<OwnedFd> {
        loop {
            let (socket, _) = self.0.accept().map_err(|error| match error.kind() {
                io::ErrorKind::WouldBlock => io::Error::other("the node's first rank sent none"),
                _ => error,
            })?;
            if ensure_same_user(socket.as_fd()).is_err() {
                continue;
            }
            // SAFETY: the buffers of the message are valid and writable during the call.
            let fd = transfer(-1, |message| unsafe {
                let flags = libc::MSG_DONTWAIT | libc::MSG_CMSG_CLOEXEC;
                libc::recvmsg(socket.as_raw_fd(), message, flags)
            });
            if let Ok(fd @ 0..) = fd {
                // SAFETY: the kernel has just made this descriptor for us.
                return Ok(unsafe { OwnedFd::from_raw_fd(fd) });
            }
        }
    }
}

/// Runs `call` on a message of one byte and the descriptor `fd`, and gives the descriptor after it.
fn transfer(fd: RawFd, call: impl FnOnce(*mut libc::msghdr) -> isize) -> io::Result<RawFd> {
    // SAFETY: zeros are valid for these plain C structs, and the length is only computed.
    let (mut rights, mut message, len): (Rights, libc::msghdr, _) = unsafe {
        (std::mem::zeroed(), std::mem::zeroed(), libc::CMSG_LEN(size_of::<RawFd>() as u32))
    };
    rights.header.cmsg_len = len as _;
    (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
    rights.fd = fd;
    let mut byte = 0u8;
    let mut data = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    message.msg_control = (&raw mut rights).cast();
    message.msg_controllen = size_of::<Rights>() as _;
    checked(call(&raw mut message))?;
    Ok(rights.fd)
}

/// Connects without waiting, which std's own `connect` would do if the backlog were full.
fn connect(name: &str) -> io::Result<OwnedFd> {
    let kind = libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
    // SAFETY: nothing else owns the new descriptor.
    let socket = unsafe { OwnedFd::from_raw_fd(checked(libc::socket(libc::AF_UNIX, kind, 0))?) };
    let mut address = libc::sockaddr_un { sun_family: libc::AF_UNIX as _, sun_path: [0; 108] };
    for (to, byte) in address.sun_path[1..].iter_mut().zip(name.bytes()) {
        *to = byte as _;
    }
    let len = std::mem::offset_of!(libc::sockaddr_un, sun_path) + 1 + name.len();
    // SAFETY: the address is valid for `len` bytes.
    checked(unsafe { libc::connect(socket.as_raw_fd(), (&raw const address).cast(), len as _) })?;
    Ok(socket)
}

fn ensure_same_user(socket: BorrowedFd<'_>) -> io::Result<()> {
    let mut peer = libc::ucred { pid: 0, uid: !0, gid: !0 };
    let mut len = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: `peer` is writable for `len` bytes, and `geteuid` cannot fail.
    let me = unsafe {
        let (fd, value) = (socket.as_raw_fd(), (&raw mut peer).cast());
        checked(libc::getsockopt(fd, libc::SOL_SOCKET, libc::SO_PEERCRED, value, &raw mut len))?;
        libc::geteuid()
    };
    if peer.uid == me { Ok(()) } else { Err(io::Error::other("the peer is another user")) }
}
