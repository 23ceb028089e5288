//! A private stream, and events that tell how far it has come. Nothing here waits but the drop.

use super::context::{CudaContext, Owned};
use super::driver::Driver;
use crate::engine::DeviceEvent;
use crate::error::Result;
use cudarc::driver::sys::{CUevent, CUevent_flags, CUstream, CUstream_flags};
use std::collections::VecDeque;
use std::sync::Arc;

type CudaEvent = Owned<CUevent>;

impl CudaEvent {
    fn new(context: &Arc<CudaContext>) -> Result<Self> {
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as _;
        // SAFETY: it writes only the handle, and an event may be destroyed while it is pending.
        unsafe {
            context.create(|driver, it| driver.cuEventCreate(it, flags), Driver::cuEventDestroy_v2)
        }
    }

    /// # Safety
    ///
    /// `stream` is live, and of the event's context.
    unsafe fn record(&self, stream: CUstream) -> Result<()> {
        // SAFETY: the caller's promise.
        self.context.enter(|driver| unsafe { driver.cuEventRecord(self.handle, stream) }.check())
    }

    fn has_passed(&self) -> Result<bool> {
        // SAFETY: the event is live.
        self.context.enter(|driver| unsafe { driver.cuEventQuery(self.handle) }.has_ended())
    }
}

pub(crate) struct Stream {
    context: Arc<CudaContext>,
    /// Absent until there is work.
    stream: Option<Owned<CUstream>>,
    /// Every [`DeviceEvent`] before this one has passed.
    oldest: u64,
    /// The later ones. One that could not get a CUDA event waits for the stream to be idle.
    pending: VecDeque<Option<CudaEvent>>,
    free: Vec<CudaEvent>,
}

impl Stream {
    pub fn new(context: Arc<CudaContext>) -> Self {
        Self { context, stream: None, oldest: 0, pending: VecDeque::new(), free: Vec::new() }
    }

    pub fn handle(&mut self) -> Result<CUstream> {
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as _;
        let stream = match &mut self.stream {
            Some(stream) => stream,
            // SAFETY: it writes only the handle.
            none => none.insert(unsafe {
                self.context.create(
                    |driver, it| driver.cuStreamCreate(it, flags),
                    Driver::cuStreamDestroy_v2,
                )
            }?),
        };
        Ok(stream.handle)
    }

    /// Runs `call`, which puts work on the stream, with its context current.
    pub fn enqueue(&mut self, call: impl FnOnce(&Driver, CUstream) -> Result<()>) -> Result<()> {
        let stream = self.handle()?;
        self.context.enter(|driver| call(driver, stream))
    }

    /// Marks the end of the work so far. It cannot fail, as a request that has failed needs one.
    pub fn record(&mut self) -> DeviceEvent {
        let event = self.record_event();
        self.pending.push_back(event);
        DeviceEvent(self.oldest + self.pending.len() as u64 - 1)
    }

    fn record_event(&mut self) -> Option<CudaEvent> {
        let stream = self.stream.as_ref()?;
        let event = self.free.pop().or_else(|| CudaEvent::new(&self.context).ok())?;
        // SAFETY: the stream is live, and both are of this context.
        unsafe { event.record(stream.handle) }.ok().map(|()| event)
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
        let Some(stream) = &self.stream else { return Ok(true) };
        // SAFETY: the stream is live.
        self.context.enter(|driver| unsafe { driver.cuStreamQuery(stream.handle) }.has_ended())
    }
}

impl Drop for Stream {
    /// Lets the work end, so that its memory can be freed. By now, none of it waits for anything.
    fn drop(&mut self) {
        while self.stream.is_some() && self.context.is_alive() && self.is_idle() == Ok(false) {
            std::thread::yield_now();
        }
    }
}
