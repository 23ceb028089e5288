//! Cross-memory attach: a receiver reads the sender's buffer with `process_vm_readv`.
//!
//! Every read also fetches a secret from the sender's private memory. So a process id that means
//! another process here, in another PID namespace or after reuse, makes the read fail.

use crate::engine::CmaHandle;
use crate::reduce::Cpu;
use rustix::process::{PTracer, set_ptracer};
use std::sync::LazyLock;
use std::time::Instant;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The shortest message worth a round trip and a system call.
const AUTO_FROM: usize = 64 << 10;
/// No setting goes below this, as shorter messages fit a cell.
const SHORTEST: usize = 512;

/// What a [`CmaHandle`] says.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct CmaBuffer {
    pid: u64,
    data: u64,
    secret_at: u64,
    secret: u64,
}

/// Says whether it read all. `None` if that process cannot be read at all.
///
/// # Safety
///
/// `into` is writable.
pub(super) unsafe fn read(handle: &CmaHandle, into: *mut [u8]) -> Option<bool> {
    let remote: CmaBuffer = zerocopy::transmute!(*handle);
    let mut secret = !remote.secret;
    let run = |at: u64, len| libc::iovec { iov_base: at as *mut _, iov_len: len };
    let local = [run((&raw mut secret) as u64, 8), run(into.cast::<u8>() as u64, into.len())];
    let runs = [run(remote.secret_at, 8), run(remote.data, into.len())];
    // SAFETY: both local runs are writable, and the kernel checks the remote ones.
    let read =
        unsafe { libc::process_vm_readv(remote.pid as _, local.as_ptr(), 2, runs.as_ptr(), 2, 0) };
    (secret == remote.secret).then_some(read as usize == 8 + into.len())
}

/// Yama's default lets only a process's ancestors read it. As UCX and Open MPI do, this lifts that
/// to the kernel's rule without Yama: the same user may. It fails where there is no Yama.
pub(crate) fn allow_peers_to_read() {
    _ = set_ptracer(PTracer::Any);
}

/// The sender's side.
pub(super) struct CmaExporter {
    pub pid: u32,
    secret: Box<u64>,
    /// The shortest message to export.
    from: usize,
    /// Whether to export it even where CMA is slower.
    forced: bool,
}

impl CmaExporter {
    pub fn new(secret: u64, from: Option<usize>) -> Self {
        let (forced, from) = (from.is_some(), from.unwrap_or(AUTO_FROM).max(SHORTEST));
        Self { pid: std::process::id(), secret: Box::new(secret), from, forced }
    }

    #[inline(always)]
    pub fn is_worth(&self, len: usize) -> bool {
        len >= self.from && (self.forced || *IS_FASTER)
    }

    pub fn export(&self, data: &[u8]) -> CmaHandle {
        let (data, secret_at) = (data.as_ptr() as u64, (&raw const *self.secret) as u64);
        zerocopy::transmute!(CmaBuffer {
            pid: self.pid.into(),
            data,
            secret_at,
            secret: *self.secret
        })
    }
}

/// Whether the kernel's one copy beats our two, which overlap on two cores. Pinning pages can make
/// it several times slower than ours, above all in virtual machines.
static IS_FASTER: LazyLock<bool> = LazyLock::new(|| {
    let (data, mut into) = (vec![1u8; 2 * AUTO_FROM], vec![2u8; 2 * AUTO_FROM]);
    let (exporter, cpu, into) = (CmaExporter::new(0, None), Cpu::detect(), &raw mut into[..]);
    let handle = exporter.export(&data);
    let fastest = |copy: &dyn Fn() -> bool| {
        let timed = |_| {
            let start = Instant::now();
            copy().then(|| start.elapsed())
        };
        (0..4).filter_map(timed).min()
    };
    // SAFETY: `into` is writable.
    let kernel = fastest(&|| unsafe { read(&handle, into) } == Some(true));
    let ours = fastest(&|| {
        // SAFETY: the vectors are distinct and equally long.
        unsafe { cpu.copy(std::hint::black_box(into.cast()), data.as_ptr(), data.len()) };
        true
    });
    kernel.zip(ours).is_some_and(|(kernel, ours)| 2 * kernel < 3 * ours)
});
