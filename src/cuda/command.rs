//! Work for a stream as data, which is written under no lock of the driver's and then enqueued at once.

use super::driver::Driver;
use super::flag::{Flag, Stop};
use super::gpu::Gpu;
use super::kernel::{Kernel, Move};
use crate::error::Result;
use cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_SUPPORTED;
use cudarc::driver::sys::CUstreamBatchMemOpType::*;
use cudarc::driver::sys::{CUstream, CUstreamBatchMemOpParams};
use std::ffi::c_void;
use std::time::Duration;

/// The most waits and writes that the driver takes in one call.
const BATCH: usize = 255;
/// How long a host function sleeps between looks at its word.
const POLL_INTERVAL: Duration = Duration::from_micros(20);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Command {
    Wait(Flag),
    Set(Flag),
    /// By the driver, which is the quickest way to and from pinned memory.
    Copy(Move),
    Launch(Kernel),
}

impl Command {
    /// Goes no further if a [`Stop`] has been requested, as no other kernel does.
    pub const GUARD: Self = Self::Launch(Kernel::Copy(Vec::new()));

    fn as_memory_operation(&self) -> Option<CUstreamBatchMemOpParams> {
        let (operation, Flag { word, value }) = match *self {
            Self::Wait(flag) => (CU_STREAM_MEM_OP_WAIT_VALUE_32, flag),
            Self::Set(flag) => (CU_STREAM_MEM_OP_WRITE_VALUE_32, flag),
            _ => return None,
        };
        // Both kinds have this layout. With no flags a wait is for a wrapping "at least", and a
        // write follows a fence.
        let mut it = CUstreamBatchMemOpParams { pad: [0; _] };
        it.waitValue.operation = operation;
        it.waitValue.address = word as u64;
        it.waitValue.__bindgen_anon_1.value = value;
        Some(it)
    }
}

impl Gpu {
    /// # Safety
    ///
    /// The stream is live and of this GPU, which can reach all that the commands name until it has
    /// run them.
    pub unsafe fn enqueue(
        &self,
        stream: CUstream,
        commands: &[Command],
        stop: Option<&Stop>,
    ) -> Result<()> {
        if commands.is_empty() {
            return Ok(());
        }
        let is_flag = |command: &Command| matches!(command, Command::Wait(_) | Command::Set(_));
        let groups = commands.chunk_by(|a, b| is_flag(a) && is_flag(b));
        self.context.enter(|driver| {
            // SAFETY: the caller's promise.
            groups.flat_map(|group| group.chunks(BATCH)).try_for_each(|group| unsafe {
                match group[0] {
                    Command::Copy(Move { into, from, bytes }) => {
                        driver.cuMemcpyAsync(into as u64, from as u64, bytes, stream).check()
                    }
                    Command::Launch(ref kernel) => {
                        let stop = stop.map_or(0, Stop::address);
                        self.with_kernels(|it| it.prepare(kernel, stop))?.launch(driver, stream)
                    }
                    _ => enqueue_flags(driver, stream, group),
                }
            })
        })
    }
}

/// # Safety
///
/// As for [`Gpu::enqueue`], and the stream's context is current.
unsafe fn enqueue_flags(driver: &Driver, stream: CUstream, flags: &[Command]) -> Result<()> {
    unsafe extern "C" fn on_host(flags: *mut c_void) {
        // SAFETY: this is the box from below, the driver runs the function once, and the words are
        // valid until then.
        unsafe {
            for command in *Box::from_raw(flags.cast::<Vec<Command>>()) {
                match command {
                    Command::Set(flag) => flag.set(),
                    Command::Wait(flag) => {
                        while !flag.is_set() {
                            std::thread::sleep(POLL_INTERVAL);
                        }
                    }
                    _ => {}
                }
            }
        }
    }
    let mut all = Vec::from_iter(flags.iter().filter_map(Command::as_memory_operation));
    // SAFETY: the caller's promise. The function calls no CUDA, and owns the box unless it was refused.
    unsafe {
        let status = driver.cuStreamBatchMemOp_v2(stream, all.len() as _, all.as_mut_ptr(), 0);
        if !status.is(CUDA_ERROR_NOT_SUPPORTED) {
            return status.check();
        }
        let boxed = Box::into_raw(Box::new(flags.to_vec()));
        let status = driver.cuLaunchHostFunc(stream, Some(on_host), boxed.cast());
        status.check().inspect_err(|_| drop(Box::from_raw(boxed)))
    }
}
