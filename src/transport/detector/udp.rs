//! A rank's UDP port. It is open as long as the rank lives, and carries notes when no connection does.

use super::socket::{self, Report};
use crate::threads::{lock, try_lock};
use rustix::io::Errno;
use rustix::net::{self, RecvFlags, SendFlags, SocketType};
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::{Mutex, Once};

/// The datagrams that one call reads, so that a flood holds nothing up.
const BURST: usize = 512;
/// Room for a note with the address of a UCX worker on any number of cards.
const LONGEST: usize = 16 << 10;

/// All that are open in this process.
static ALL: Mutex<Vec<RawFd>> = Mutex::new(Vec::new());

/// A child would keep the ports open, and so hide its parent's death.
extern "C" fn close_in_child() {
    for fd in try_lock(&ALL).iter_mut().flat_map(|all| all.drain(..)) {
        // SAFETY: a child neither uses nor drops the contexts of its parent.
        unsafe { libc::close(fd) };
    }
}

pub(super) struct UdpPort(OwnedFd);

impl UdpPort {
    /// Also gives its port.
    pub fn bind(ip: IpAddr) -> io::Result<(Self, u16)> {
        static HOOK: Once = Once::new();
        // SAFETY: the handler is async-signal-safe, and is removed when this library is unloaded.
        HOOK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) });
        let socket = socket::open(ip, SocketType::DGRAM)?;
        net::bind(&socket, &SocketAddr::new(ip, 0))?;
        let address = SocketAddr::try_from(net::getsockname(&socket)?)?;
        lock(&ALL).push(socket.as_raw_fd());
        Ok((Self(socket), address.port()))
    }

    pub fn send(&self, to: SocketAddr, datagram: &[u8]) {
        let send = || net::sendto(&self.0, datagram, SendFlags::empty(), &to);
        // The first try may only get the error of an earlier datagram.
        _ = send().or_else(|_| send());
    }

    pub fn receive(&self, mut each: impl FnMut(&[u8])) {
        // No memory is taken unless something has come.
        if net::recv(&self.0, &mut [0u8; 0], RecvFlags::PEEK).err() == Some(Errno::AGAIN) {
            return;
        }
        let mut buffer = vec![0; LONGEST];
        for _ in 0..BURST {
            match net::recv(&self.0, &mut buffer[..], RecvFlags::empty()) {
                Ok((len, _)) if len < LONGEST => each(&buffer[..len]),
                Err(Errno::AGAIN) => break,
                // One that may have been cut short, or the error of one that we sent.
                _ => {}
            }
        }
    }

    /// The ports that our datagrams have found closed.
    pub fn take_bounces(&self) -> impl Iterator<Item = SocketAddr> {
        let reports = std::iter::from_fn(|| Report::take(&self.0)).take(BURST);
        reports.filter(|report| report.errno == Errno::CONNREFUSED).filter_map(|report| report.to)
    }
}

impl Drop for UdpPort {
    fn drop(&mut self) {
        lock(&ALL).retain(|&fd| fd != self.0.as_raw_fd());
    }
}
