//! The two ends of a probe: a TCP port that closes with its process, and a handshake with one.

use crate::transport::mapping::Mapping;
use rustix::event::{EventfdFlags, eventfd};
use rustix::io::Errno;
use rustix::mm::ProtFlags;
use rustix::net::addr::SocketAddrStorage;
use rustix::net::{self, AddressFamily, SocketAddrAny, SocketFlags, SocketType, sockopt};
use std::any::Any;
use std::ffi::c_int;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::num::NonZeroU32;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::NonNull;
use std::time::Duration;

/// For this many seconds the kernel keeps a connection that has sent nothing out of the accept
/// queue, and it forgets one that is reset meanwhile.
const DEFERRAL: c_int = 8 * 3600;

/// A filter that passes only segments with SYN or RST, so that no handshake ends on this side.
///
/// More probes at once than `somaxconn` are answered with SYN cookies, which know no deferral. They
/// would fill the accept queue for good, and a port with a full queue is as silent as a lost host.
static OPENINGS_ONLY: [libc::sock_filter; 4] = {
    use libc::{BPF_ABS, BPF_B, BPF_JMP, BPF_JSET, BPF_LD, BPF_RET, sock_filter};
    const FLAGS_OFFSET: u32 = 13;
    const SYN_OR_RST: u32 = 0b110;
    [
        sock_filter { code: (BPF_LD | BPF_B | BPF_ABS) as u16, jt: 0, jf: 0, k: FLAGS_OFFSET },
        sock_filter { code: (BPF_JMP | BPF_JSET) as u16, jt: 0, jf: 1, k: SYN_OR_RST },
        sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: u32::MAX },
        sock_filter { code: BPF_RET as u16, jt: 0, jf: 0, k: 0 },
    ]
};

/// Opens a port that so many peers may probe at once, and gives what keeps it open.
pub(super) fn listen(ip: IpAddr, peers: u32) -> io::Result<(Vec<Box<dyn Any>>, SocketAddr)> {
    let first = open(ip, SocketType::STREAM)?;
    let (len, filter) = (OPENINGS_ONLY.len() as u16, OPENINGS_ONLY.as_ptr().cast_mut());
    let program = libc::sock_fprog { len, filter };
    // Recent kernels refuse a filter without `CAP_NET_ADMIN`. Enough sockets then share the port
    // that no backlog is more than half full, and so no cookie is ever sent.
    let others = match set_option(&first, libc::SOL_SOCKET, libc::SO_ATTACH_FILTER, program) {
        true => 0,
        false => 2 * peers / longest_backlog(),
    };
    net::bind(&first, &SocketAddr::new(ip, 0))?;
    // Only now, or the kernel might have chosen the port of another rank.
    sockopt::set_socket_reuseport(&first, others > 0)?;
    let address = net::getsockname(&first)?.try_into()?;
    let mut keepers = vec![start_listening(first)?];
    for _ in 0..others {
        let other = open(ip, SocketType::STREAM)?;
        sockopt::set_socket_reuseport(&other, true)?;
        net::bind(&other, &address)?;
        keepers.push(start_listening(other)?);
    }
    Ok((keepers, address))
}

fn longest_backlog() -> u32 {
    let text = std::fs::read_to_string("/proc/sys/net/core/somaxconn").unwrap_or_default();
    text.trim().parse().map_or(4096, NonZeroU32::get)
}

fn start_listening(socket: OwnedFd) -> io::Result<Box<dyn Any>> {
    set_option(&socket, libc::SOL_TCP, libc::TCP_DEFER_ACCEPT, DEFERRAL);
    net::listen(&socket, c_int::MAX)?;
    Ok(match Mapping::new(&socket, 1, ProtFlags::empty()) {
        // Unlike a descriptor, the mapping does not pass to children, who would keep the port open.
        Ok(mapping) => Box::new(mapping),
        // Linux before 4.18 cannot map a socket. There, a child hides a death until it calls `exec`.
        Err(_) => Box::new(socket),
    })
}

#[derive(Clone, Copy)]
pub(super) enum Answer {
    Accepted,
    /// By a TCP reset, which is what a host sends for a closed port.
    Reset,
    /// By one of the ICMP errors that firewalls send.
    Rejected,
    /// There is no way to the host.
    Unreachable,
}

pub(super) struct Handshake {
    socket: OwnedFd,
    answer: Option<Answer>,
}

impl Handshake {
    pub fn start(to: SocketAddr) -> io::Result<Self> {
        let socket = open(to.ip(), SocketType::STREAM)?;
        // Closing it then sends a reset, which leaves no trace on either host.
        sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        match net::connect(&socket, &to) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(Self { socket, answer: None }),
            Err(Errno::NETUNREACH | Errno::HOSTUNREACH | Errno::NETDOWN) => {
                Ok(Self { socket, answer: Some(Answer::Unreachable) })
            }
            Err(why) => Err(why.into()),
        }
    }

    pub fn test(&mut self) -> Option<Answer> {
        // A connected socket has an error too, if a firewall has come since. Reading that clears it.
        self.answer = self.answer.or_else(|| match sockopt::socket_error(&self.socket).ok()? {
            _ if net::getpeername(&self.socket).is_ok() => Some(Answer::Accepted),
            Ok(()) => None,
            Err(Errno::CONNRESET) => Some(Answer::Accepted),
            // "Port unreachable" gives the same error as a reset, but also leaves a report.
            Err(errno) => Some(match Report::take(&self.socket) {
                None if errno == Errno::CONNREFUSED => Answer::Reset,
                Some(report) if report.is_rejection => Answer::Rejected,
                _ => Answer::Unreachable,
            }),
        });
        self.answer
    }
}

/// An ICMP error that the kernel has kept for a socket.
pub(super) struct Report {
    pub errno: Errno,
    /// Where the packet was going.
    pub to: Option<SocketAddr>,
    is_rejection: bool,
}

impl Report {
    /// rustix does not decode these.
    pub fn take(socket: &OwnedFd) -> Option<Self> {
        /// The codes of "destination unreachable" that say "administratively prohibited".
        const PROHIBITED: [u8; 3] = [9, 10, 13];
        let (mut name, mut control) = (SocketAddrStorage::zeroed(), [0u64; 16]);
        // SAFETY: zeros are a valid header. The kernel fills the two buffers up to the lengths that
        // it leaves there, and the only control message is a `sock_extended_err`.
        let (error, to) = unsafe {
            let mut header: libc::msghdr = std::mem::zeroed();
            (header.msg_name, header.msg_namelen) =
                ((&raw mut name).cast(), size_of_val(&name) as _);
            header.msg_control = control.as_mut_ptr().cast();
            header.msg_controllen = size_of_val(&control) as _;
            if libc::recvmsg(socket.as_raw_fd(), &mut header, libc::MSG_ERRQUEUE) < 0 {
                return None;
            }
            let first = NonNull::new(libc::CMSG_FIRSTHDR(&header))?;
            let error = libc::CMSG_DATA(first.as_ptr()).cast::<libc::sock_extended_err>();
            let to =
                (header.msg_namelen > 0).then(|| SocketAddrAny::read(&name, header.msg_namelen));
            (error.read_unaligned(), to)
        };
        let errno = Errno::from_raw_os_error(error.ee_errno as c_int);
        let is_rejection = matches!(errno, Errno::CONNREFUSED | Errno::ACCESS)
            || (error.ee_origin == libc::SO_EE_ORIGIN_ICMP && PROHIBITED.contains(&error.ee_code));
        Some(Self { errno, to: to.and_then(|to| to.try_into().ok()), is_rejection })
    }
}

/// A socket that does not block, and keeps its [`Report`]s.
pub(super) fn open(ip: IpAddr, kind: SocketType) -> io::Result<OwnedFd> {
    let (family, level, keep_reports) = match ip {
        IpAddr::V4(_) => (AddressFamily::INET, libc::SOL_IP, libc::IP_RECVERR),
        IpAddr::V6(_) => (AddressFamily::INET6, libc::SOL_IPV6, libc::IPV6_RECVERR),
    };
    let socket =
        net::socket_with(family, kind, SocketFlags::CLOEXEC | SocketFlags::NONBLOCK, None)?;
    set_option(&socket, level, keep_reports, c_int::from(true));
    Ok(socket)
}

/// Whether this process has too few descriptors left for a UCX worker and its first connection.
pub(crate) fn lacks_descriptors() -> bool {
    const NEEDED: usize = 12;
    let taken = (0..NEEDED).map(|_| eventfd(0, EventfdFlags::CLOEXEC));
    matches!(taken.collect::<Result<Vec<_>, _>>(), Err(Errno::MFILE | Errno::NFILE))
}

/// For the options that rustix lacks. Probes work without them, if less well. Says whether it was set.
fn set_option<T>(socket: &OwnedFd, level: c_int, name: c_int, value: T) -> bool {
    let len = size_of_val(&value) as _;
    // SAFETY: the socket is open, and the value is `len` bytes. The kernel only reads through it.
    unsafe {
        libc::setsockopt(socket.as_raw_fd(), level, name, (&raw const value).cast(), len) == 0
    }
}
