//! A private stream, and events that tell how far it has come. Nothing here waits but the drop.

use super::context::CudaContext;
use super::driver::Driver;
use crate::engine::DeviceEvent;
use crate::error::Result;
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use std::collections::VecDeque;
use std::ptr::null_mut;
use std::rc::Rc;

pub(crate) struct CudaEvent {
    context: Rc<CudaContext>,
    handle: CUevent,
}

impl CudaEvent {
    pub fn new(context: &Rc<CudaContext>) -> Result<Self> {
        let (mut handle, flags) = (null_mut(), CUevent_flags::CU_EVENT_DISABLE_TIMING as _);
        // SAFETY: it writes only the handle.
        context.enter(|driver| unsafe { driver.cuEventCreate(&mut handle, flags) }.check())?;
        Ok(Self { context: context.clone(), handle })
    }

    /// # Safety
    ///
    /// `stream` is live, and of the event's context.
    pub unsafe fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context.enter(|driver| unsafe { driver.cuEventRecord(self.handle, stream) }.check())
    }

    pub fn has_passed(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.context.enter(|driver| unsafe { driver.cuEventQuery(self.handle) }.has_ended())
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        // SAFETY: the event is ours, and may be destroyed while it is pending.
        self.context.clean_up(|driver| unsafe { driver.cuEventDestroy_v2(self.handle) });
    }
}

pub(crate) struct Stream {
    context: Rc<CudaContext>,
    /// Null until there is work.
    handle: CUstream,
    /// Every [`DeviceEvent`] before this one has passed.
    oldest: u64,
    /// The later ones. One that could not get a CUDA event waits for the stream to be idle.
    pending: VecDeque<Option<CudaEvent>>,
    free: Vec<CudaEvent>,
}

impl Stream {
    pub fn new(context: Rc<CudaContext>) -> Self {
        Self { context, handle: null_mut(), oldest: 0, pending: VecDeque::new(), free: Vec::new() }
    }

    /// Runs `call`, which puts work on the stream, with its context current.
    pub fn enqueue(&mut self, call: impl FnOnce(&Driver, CUstream) -> Result<()>) -> Result<()> {
        self.context.enter(|driver| {
            if self.handle.is_null() {
                let (mut made, flags) = (null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING as _);
                // SAFETY: it writes only the handle.
                unsafe { driver.cuStreamCreate(&mut made, flags) }.check()?;
                self.handle = made;
            }
            call(driver, self.handle)
        })
    }

    /// Marks the end of the work so far. It cannot fail, as a request that has failed needs one.
    pub fn record(&mut self) -> DeviceEvent {
        let event = self.record_event();
        self.pending.push_back(event);
        DeviceEvent(self.oldest + self.pending.len() as u64 - 1)
    }

    fn record_event(&mut self) -> Option<CudaEvent> {
        if self.handle.is_null() {
            return None;
        }
        let event = self.free.pop().or_else(|| CudaEvent::new(&self.context).ok())?;
        // SAFETY: the stream is live, and both are of this context.
        unsafe { event.record(self.handle) }.ok().map(|()| event)
    }

    pub fn has_passed(&mut self, event: DeviceEvent) -> Result<bool> {
        while self.oldest <= event.0 {
            if !self.pending[0].as_ref().map_or_else(|| self.is_idle(), CudaEvent::has_passed)? {
                return Ok(false);
            }
            self.free.extend(self.pending.pop_front().flatten());
            self.oldest += 1;
        }
        Ok(true)
    }

    pub fn is_idle(&self) -> Result<bool> {
        if self.handle.is_null() {
            return Ok(true);
        }
        // SAFETY: the stream is live.
        self.context.enter(|driver| unsafe { driver.cuStreamQuery(self.handle) }.has_ended())
    }
}

impl Drop for Stream {
    /// Lets the work end, so that its memory can be freed. None of it waits for anything.
    fn drop(&mut self) {
        if !self.handle.is_null() && self.context.is_alive() {
            while self.is_idle() == Ok(false) {
                std::thread::yield_now();
            }
            // SAFETY: the stream is ours.
            self.context.clean_up(|driver| unsafe { driver.cuStreamDestroy_v2(self.handle) });
        }
    }
}
