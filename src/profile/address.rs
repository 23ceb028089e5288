//! Where a collector listens, and how a rank gets there.

use crate::config::Settings;
use crate::error::{Error, error};
use crate::hash::random;
use crate::transport::{chosen_devices, interfaces};
use rustix::net::sockopt::{Timeout, set_socket_timeout};
use rustix::net::{self, AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;
use std::{fmt, io};

/// The interfaces that a collector listens on.
const INTERFACES: usize = 4;
/// How long a rank waits for one of them to take its connection. TCP tries again after a second.
const CONNECTING: Duration = Duration::from_millis(1200);

/// Where the ranks of a collector may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// In its own network namespace.
    Host,
    /// In any namespace that sees its temporary folder.
    Namespaces,
    /// On any host.
    Network,
}

/// It displays as the value of `UCC_COLLECTOR`.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Address {
    /// Any user may know it. The Unix sockets are named after it.
    pub name: u64,
    /// Only the job knows it.
    pub secret: u64,
    ports: Vec<SocketAddr>,
}

impl Address {
    /// The longest text.
    pub const LEN: usize = 256;

    /// Gives the listening sockets too, which never block. A port or a file that cannot be had is
    /// done without: the report then names the ranks that are missing.
    pub fn listen(reach: Reach, settings: &Settings) -> io::Result<(Self, Vec<OwnedFd>)> {
        let mut address = Self { name: random(), secret: random(), ports: Vec::new() };
        let mut sockets = vec![bind(&address.abstract_name()?)?];
        if reach == Reach::Namespaces {
            sockets.extend(address.file_name().and_then(|name| bind(&name)));
        } else if reach == Reach::Network {
            let (_, ips) = interfaces::select(chosen_devices(settings).as_deref().unwrap_or("all"));
            let listeners = ips.into_iter().map(|(ip, _)| TcpListener::bind((ip, 0)));
            for listener in listeners.flatten().take(INTERFACES) {
                listener.set_nonblocking(true)?;
                address.ports.push(listener.local_addr()?);
                sockets.push(listener.into());
            }
        }
        sockets.iter().try_for_each(|socket| net::listen(socket, libc::SOMAXCONN))?;
        // A clone is numbered 3 or more, and so never takes the place of a closed stdout.
        Ok((address, sockets.iter().map(OwnedFd::try_clone).collect::<io::Result<_>>()?))
    }

    pub fn file(&self) -> PathBuf {
        std::env::temp_dir().join(self.to_socket_name())
    }

    fn to_socket_name(&self) -> String {
        format!("ucc-collector-{:016x}", self.name)
    }

    fn abstract_name(&self) -> io::Result<SocketAddrUnix> {
        Ok(SocketAddrUnix::new_abstract_name(self.to_socket_name().as_bytes())?)
    }

    fn file_name(&self) -> io::Result<SocketAddrUnix> {
        Ok(SocketAddrUnix::new(self.file())?)
    }

    /// A connection to a collector on this host.
    pub fn connect_here(&self) -> io::Result<OwnedFd> {
        connect(&self.abstract_name()?).or_else(|_| connect(&self.file_name()?))
    }

    /// Tries each port as it is asked for: first those in one of this host's subnets.
    pub fn connect_elsewhere(&self) -> impl Iterator<Item = io::Result<OwnedFd>> {
        let (mut ports, (_, subnets)) = (self.ports.clone(), interfaces::select("all"));
        ports.sort_by_key(|port| !subnets.iter().any(|&subnet| contains(subnet, port.ip())));
        ports.into_iter().map(|port| {
            let stream = TcpStream::connect_timeout(&port, CONNECTING)
                .map_err(|why| io::Error::new(why.kind(), format!("{port}: {why}")))?;
            stream.set_nodelay(true)?;
            Ok(stream.into())
        })
    }
}

fn unix_socket(flags: SocketFlags) -> io::Result<OwnedFd> {
    let flags = flags | SocketFlags::CLOEXEC;
    Ok(net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?)
}

fn bind(name: &SocketAddrUnix) -> io::Result<OwnedFd> {
    let socket = unix_socket(SocketFlags::NONBLOCK)?;
    net::bind(&socket, name)?;
    Ok(socket)
}

fn connect(name: &SocketAddrUnix) -> io::Result<OwnedFd> {
    let socket = unix_socket(SocketFlags::empty())?;
    set_socket_timeout(&socket, Timeout::Send, Some(CONNECTING))?;
    net::connect(&socket, name)?;
    set_socket_timeout(&socket, Timeout::Send, None)?;
    Ok(socket)
}

fn contains((network, prefix): (IpAddr, u8), ip: IpAddr) -> bool {
    let common = match (network, ip) {
        (IpAddr::V4(a), IpAddr::V4(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        (IpAddr::V6(a), IpAddr::V6(b)) => (a.to_bits() ^ b.to_bits()).leading_zeros(),
        _ => return false,
    };
    common >= prefix.into()
}

/// Launchers give meanings to commas, semicolons and equals signs.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:x}+{:x}", self.name, self.secret)?;
        self.ports.iter().try_for_each(|port| write!(f, "+{port}"))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut parts = text.split('+');
        let mut parse = || {
            let mut word = || u64::from_str_radix(parts.next()?, 16).ok();
            let (name, secret) = (word()?, word()?);
            let ports = parts.by_ref().map(|port| port.parse().ok()).collect::<Option<Vec<_>>>()?;
            let fits = text.len() <= Self::LEN && ports.len() <= INTERFACES;
            fits.then_some(Self { name, secret, ports })
        };
        // The text is not quoted, as it may hold a secret.
        parse().ok_or_else(|| error!(InvalidParam, "it is not what ucc_run sets it to"))
    }
}
