//! The device's copy and reduction kernels on their own, so that `ucc_perftest` can time them.

use super::context::CudaContext;
use super::driver::Driver;
use super::gpu::{Gpu, Gpus};
use super::kernel::OPERANDS;
use super::pointer::locate;
use crate::engine::Device;
use crate::error::{Error, ensure, error};
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use std::sync::Arc;

/// A stream, and the kernels to run on it.
pub struct Queue(Arc<Gpu>);

impl Queue {
    /// A queue in the CUDA context of the memory at `address`.
    pub fn beside(address: usize) -> Result<Self, Error> {
        let found = Driver::loaded().zip(locate(address));
        let (driver, at) = found.ok_or_else(|| error!(InvalidParam, "that is no CUDA memory"))?;
        Ok(Self(Gpus::default().in_context(driver, CudaContext::handle_for(driver, at)?)))
    }

    /// Enqueues the driver's copy.
    ///
    /// # Safety
    ///
    /// Both are that many bytes of CUDA memory, apart, and left alone until [`Self::wait`].
    pub unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.0.copy(into, from, bytes) }
    }

    /// Enqueues the reduction of two or more vectors. It takes the ids of the C API.
    ///
    /// # Safety
    ///
    /// As for a copy, and all hold whole, aligned elements.
    pub unsafe fn reduce(
        &self,
        (datatype, op): (u64, u32),
        into: usize,
        sources: &[usize],
        bytes: usize,
    ) -> Result<(), Error> {
        let how = Datatype::from_id(datatype).zip(Op::from_id(op)).filter(|&(datatype, op)| {
            Reducer::new(Cpu::detect(), datatype, op).is_some() && self.0.computes(datatype, op)
        });
        let how = how.ok_or_else(|| error!(NotSupported, "no kernel does this reduction"))?;
        ensure!(sources.len() >= 2, InvalidParam, "a reduction needs two vectors");
        let mut inputs = [sources[0]; OPERANDS];
        // SAFETY: the caller's promise.
        unsafe {
            for more in sources[1..].chunks(OPERANDS - 1) {
                inputs[1..=more.len()].copy_from_slice(more);
                self.0.reduce(how, into, &inputs[..=more.len()], bytes)?;
                inputs[0] = into;
            }
            if how.1 == Op::Avg {
                self.0.divide(how.0, into, bytes, sources.len() as u32)?;
            }
        }
        Ok(())
    }

    /// Waits for all that was enqueued.
    pub fn wait(&self) -> Result<(), Error> {
        let event = self.0.record();
        while !self.0.has_passed(event)? {
            std::thread::yield_now();
        }
        Ok(())
    }
}
