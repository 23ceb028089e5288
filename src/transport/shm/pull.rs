//! Single copy: a receiver reads the sender's buffer with `process_vm_readv`.
//!
//! Every read also fetches a secret from the sender's private memory. So a process id that means
//! another process here, in another PID namespace or after reuse, makes the pull fail.

use crate::engine::CmaHandle;
use crate::reduce::Cpu;
use std::sync::LazyLock;
use std::time::Instant;

/// The shortest message worth a round trip and a system call.
const AUTO_FROM: usize = 64 << 10;

/// What a [`CmaHandle`] says.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Claim {
    pid: u64,
    data: u64,
    secret_at: u64,
    secret: u64,
}

impl Claim {
    pub fn to_ticket(self) -> CmaHandle {
        // SAFETY: the sizes are equal, and neither type has padding or invalid values.
        unsafe { std::mem::transmute(self) }
    }

    pub fn from_ticket(ticket: &CmaHandle) -> Self {
        // SAFETY: as above.
        unsafe { std::mem::transmute(*ticket) }
    }

    /// Says whether it read all. `None` if that process cannot be read at all.
    ///
    /// # Safety
    ///
    /// `into` is writable.
    pub unsafe fn read(&self, into: *mut [u8]) -> Option<bool> {
        let mut secret = !self.secret;
        let run = |at: u64, len| libc::iovec { iov_base: at as *mut _, iov_len: len };
        let local = [run((&raw mut secret) as u64, 8), run(into.cast::<u8>() as u64, into.len())];
        let remote = [run(self.secret_at, 8), run(self.data, into.len())];
        // SAFETY: both local runs are writable, and the kernel checks the remote ones.
        let read = unsafe {
            libc::process_vm_readv(self.pid as _, local.as_ptr(), 2, remote.as_ptr(), 2, 0)
        };
        (secret == self.secret).then_some(read as usize == 8 + into.len())
    }
}

/// A rank's side of the pulls from it.
pub(super) struct Source {
    pub pid: u32,
    secret: Box<u64>,
    /// The shortest message to offer.
    from: usize,
    /// Whether to offer it even where pulling is slower.
    forced: bool,
}

impl Source {
    pub fn new(secret: u64, from: Option<usize>) -> Self {
        let (forced, from) = (from.is_some(), from.unwrap_or(AUTO_FROM).max(1));
        Self { pid: std::process::id(), secret: Box::new(secret), from, forced }
    }

    #[inline(always)]
    pub fn is_worth(&self, len: usize) -> bool {
        len >= self.from && (self.forced || *PAYS)
    }

    pub fn claim(&self, data: &[u8]) -> Claim {
        let (data, secret_at) = (data.as_ptr() as u64, (&raw const *self.secret) as u64);
        Claim { pid: self.pid.into(), data, secret_at, secret: *self.secret }
    }
}

/// Whether the kernel's one copy beats our two, which overlap on two cores. Pinning pages can make
/// it several times slower than ours, above all in virtual machines.
static PAYS: LazyLock<bool> = LazyLock::new(|| {
    let (data, mut into) = (vec![1u8; 2 * AUTO_FROM], vec![2u8; 2 * AUTO_FROM]);
    let (source, cpu, into) = (Source::new(0, None), Cpu::detect(), &raw mut into[..]);
    let claim = source.claim(&data);
    let fastest = |copy: &dyn Fn() -> bool| {
        let timed = |_| {
            let start = Instant::now();
            copy().then(|| start.elapsed())
        };
        (0..4).filter_map(timed).min()
    };
    // SAFETY: `into` is writable.
    let kernel = fastest(&|| unsafe { claim.read(into) } == Some(true));
    let ours = fastest(&|| {
        // SAFETY: the vectors are distinct and equally long.
        unsafe { cpu.copy(std::hint::black_box(into.cast()), data.as_ptr(), data.len()) };
        true
    });
    kernel.zip(ours).is_some_and(|(kernel, ours)| 2 * kernel < 3 * ours)
});
