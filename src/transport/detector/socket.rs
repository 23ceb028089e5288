//! The two ends of a probe: a TCP port that closes with its process, and a handshake with one.

use crate::transport::mapping::Mapping;
use rustix::io::Errno;
use rustix::mm::ProtFlags;
use rustix::net::{self, AddressFamily, RecvFlags, SocketFlags, SocketType, sockopt};
use std::any::Any;
use std::ffi::c_int;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::time::Duration;

/// For this many seconds the kernel keeps a connection that has sent nothing out of the accept
/// queue, and it forgets one that is reset meanwhile. So probes never fill the queue.
const DEFERRAL: c_int = 8 * 3600;

/// Opens a port, and gives what keeps it open.
pub(super) fn listen(ip: IpAddr) -> io::Result<(Box<dyn Any>, SocketAddr)> {
    let socket = tcp_socket(ip)?;
    set_option(&socket, libc::SOL_TCP, libc::TCP_DEFER_ACCEPT, DEFERRAL);
    net::bind(&socket, &SocketAddr::new(ip, 0))?;
    net::listen(&socket, c_int::MAX)?;
    let address = net::getsockname(&socket)?.try_into()?;
    Ok(match Mapping::new(&socket, 1, ProtFlags::empty()) {
        // Unlike a descriptor, the mapping does not pass to children, who would keep the port open.
        Ok(mapping) => (Box::new(mapping), address),
        // Linux before 4.18 cannot map a socket. There, a child hides a death until it calls `exec`.
        Err(_) => (Box::new(socket), address),
    })
}

#[derive(Clone, Copy)]
pub(super) enum Answer {
    Accepted,
    /// By a TCP reset, which is what a host sends for a closed port.
    Reset,
    /// By an ICMP error, which is what routers and most firewalls send.
    Unreachable,
}

pub(super) struct Handshake {
    socket: OwnedFd,
    answer: Option<Answer>,
}

impl Handshake {
    pub fn start(to: SocketAddr) -> io::Result<Self> {
        let socket = tcp_socket(to.ip())?;
        // Closing it then sends a reset, which leaves no trace on either host.
        sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        // "Port unreachable" gives the same error as a reset, but also leaves a report.
        match to {
            SocketAddr::V4(_) => set_option(&socket, libc::SOL_IP, libc::IP_RECVERR, 1),
            SocketAddr::V6(_) => set_option(&socket, libc::SOL_IPV6, libc::IPV6_RECVERR, 1),
        }
        match net::connect(&socket, &to) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(Self { socket, answer: None }),
            Err(why) => Err(why.into()),
        }
    }

    pub fn test(&mut self) -> Option<Answer> {
        let has_report = || net::recv(&self.socket, &mut [0; 0], RecvFlags::ERRQUEUE).is_ok();
        // Reading the error clears it.
        self.answer = self.answer.or_else(|| match sockopt::socket_error(&self.socket).ok()? {
            Ok(()) => net::getpeername(&self.socket).ok().map(|_| Answer::Accepted),
            Err(Errno::CONNRESET) => Some(Answer::Accepted),
            Err(Errno::CONNREFUSED) if !has_report() => Some(Answer::Reset),
            Err(_) => Some(Answer::Unreachable),
        });
        self.answer
    }
}

fn tcp_socket(ip: IpAddr) -> io::Result<OwnedFd> {
    let family = if ip.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    Ok(net::socket_with(family, SocketType::STREAM, flags, None)?)
}

/// For the options that rustix lacks. Probes work without them, if less well.
fn set_option(socket: &OwnedFd, level: c_int, name: c_int, value: c_int) {
    let len = size_of_val(&value) as _;
    // SAFETY: the socket is open, and the value is `len` bytes.
    unsafe { libc::setsockopt(socket.as_raw_fd(), level, name, (&raw const value).cast(), len) };
}
