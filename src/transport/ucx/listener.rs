//! A socket on which a worker accepts TCP connections, made to end with its process.
//!
//! It is closed on exec and in a forked child. So a peer whose connection is refused knows that the
//! rank is gone, whoever still holds the rank's other sockets.

use super::addresses::Port;
use super::descriptors::Descriptor;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Once, OnceLock};

/// For this many seconds, the kernel hides from UCX a connection that has sent nothing. So pings
/// cost the rank no work, and do not fill its backlog while it is stopped.
const DEFERRAL: libc::c_int = 60;

pub(super) struct Listener {
    pub socket: Descriptor,
    pub port: Port,
    slot: &'static Slot,
}

/// A place in the list of all listeners. That only grows, so a forked child reads it with no lock.
#[derive(Default)]
struct Slot {
    /// A descriptor with its inode, or [`FREE`]. Relaxed: the word stands alone.
    socket: AtomicU64,
    next: OnceLock<Box<Slot>>,
}

const FREE: u64 = 0;
static FIRST: Slot = Slot { socket: AtomicU64::new(FREE), next: OnceLock::new() };

impl Listener {
    /// Takes charge of `socket` if it listens on a port that the worker's `address` names.
    pub fn recognize(socket: Descriptor, address: &[u8]) -> Option<Self> {
        // UCX binds to an interface's address. Most other servers of the process do not.
        let port = Port::new(socket.listens_at().filter(|at| !at.ip().is_unspecified())?);
        address.windows(2).find(|&bytes| bytes == port.number().to_be_bytes())?;

        static HOOK: Once = Once::new();
        // SAFETY: the handler is async-signal-safe, and is removed when this library is unloaded.
        HOOK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(close_in_child)) });
        let word = u64::from(socket.fd.cast_unsigned()) << 32 | u64::from(socket.inode);
        let mut slot = &FIRST;
        while slot.socket.compare_exchange(FREE, word, Relaxed, Relaxed).is_err() {
            slot = slot.next.get_or_init(Box::default);
        }
        socket.close_on_exec();
        let (value, len) = (std::ptr::from_ref(&DEFERRAL).cast(), size_of_val(&DEFERRAL) as _);
        // SAFETY: the value is `len` bytes.
        unsafe { libc::setsockopt(socket.fd, libc::SOL_TCP, libc::TCP_DEFER_ACCEPT, value, len) };
        Some(Self { socket, port, slot })
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.slot.socket.store(FREE, Relaxed);
    }
}

extern "C" fn close_in_child() {
    for slot in std::iter::successors(Some(&FIRST), |slot| slot.next.get().map(Box::as_ref)) {
        let word = slot.socket.swap(FREE, Relaxed);
        let socket = Descriptor { fd: (word >> 32) as _, inode: word as u32 };
        // The fork may have caught another thread between closing a socket and freeing its slot.
        if word != FREE && socket.is_socket() {
            // SAFETY: only the worker refers to it, and a child neither uses nor destroys that.
            unsafe { libc::close(socket.fd) };
        }
    }
}
