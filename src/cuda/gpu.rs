//! The engine's device, made of all that one of our contexts holds in one CUDA context.
//!
//! Making one calls nothing that can fail. So a rank that is short of memory finds that out while
//! its request runs, and can tell the others.

use super::context::CudaContext;
use super::driver::Driver;
use super::ipc::Ipc;
use super::kernel::{KernelId, Kernels};
use super::pointer::{DeviceLocation, locate};
use super::pool::Pool;
use super::stream::Stream;
use super::stream_wait::StreamWaits;
use crate::engine::{Device, DeviceBuffers, DeviceEvent, IpcHandle, Lease, Memory, Strided, rows};
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use cudarc::driver::sys::{CUDA_MEMCPY2D, CUcontext, CUmemorytype};
use std::any::Any;
use std::cell::{RefCell, RefMut};
use std::ptr::{null, null_mut};
use std::rc::Rc;

/// The GPUs that a UCC context has used. Its lock guards them.
#[derive(Default)]
pub(crate) struct Gpus(RefCell<Vec<Rc<Gpu>>>);

impl Gpus {
    /// The device for a call, one of whose sides is not host memory.
    pub fn device_buffers(
        &self,
        src: Option<DeviceLocation>,
        dst: Option<DeviceLocation>,
    ) -> Result<Box<DeviceBuffers>> {
        let driver = Driver::loaded().expect("the driver has located a buffer");
        let context =
            |side: Option<_>| side.map(|at| CudaContext::handle_for(driver, at)).transpose();
        let (src, dst) = (context(src)?, context(dst)?);
        let handle = dst.or(src).expect("one side is on a device");
        let gpu = self.in_context(driver, handle);
        let mut buffers = DeviceBuffers::new(gpu, src.is_some(), dst.is_some());
        buffers.straddles = src.is_some_and(|src| src != handle);
        Ok(buffers)
    }

    pub(super) fn in_context(&self, driver: &'static Driver, handle: CUcontext) -> Rc<Gpu> {
        let mut gpus = self.0.borrow_mut();
        gpus.retain(|gpu| gpu.context.is_alive());
        let at = gpus.iter().position(|gpu| gpu.context.handle == handle).unwrap_or_else(|| {
            gpus.push(Rc::new(Gpu::new(CudaContext::new(driver, handle))));
            gpus.len() - 1
        });
        gpus[at].clone()
    }

    pub(super) fn alive(&self) -> Vec<Rc<Gpu>> {
        self.0.borrow().iter().filter(|gpu| gpu.context.is_alive()).cloned().collect()
    }

    /// The one context that all these addresses belong to, if it has been used.
    pub fn context_of_all(
        &self,
        addresses: impl Iterator<Item = usize>,
    ) -> Option<Rc<CudaContext>> {
        let driver = Driver::loaded()?;
        let mut handles = addresses.map(|at| CudaContext::handle_for(driver, locate(at)?).ok());
        let first = handles.next()??;
        let gpus = self.0.borrow();
        let gpu = gpus.iter().find(|gpu| gpu.context.handle == first)?;
        handles.all(|handle| handle == Some(first)).then(|| gpu.context.clone())
    }
}

pub(super) struct Gpu {
    /// First, so that its work has ended when the rest is dropped.
    stream: RefCell<Stream>,
    pub waits: RefCell<StreamWaits>,
    /// Absent until a kernel is needed.
    kernels: RefCell<Option<Kernels>>,
    ipc: RefCell<Ipc>,
    /// By [`Memory`].
    pools: [RefCell<Pool>; 2],
    pub context: Rc<CudaContext>,
}

impl Gpu {
    fn new(context: CudaContext) -> Self {
        let context = Rc::new(context);
        Self {
            stream: Stream::new(context.clone()).into(),
            waits: RefCell::default(),
            kernels: RefCell::default(),
            ipc: Ipc::new(context.clone()).into(),
            pools: [Memory::Device, Memory::Pinned].map(|it| Pool::new(context.clone(), it).into()),
            context,
        }
    }

    pub fn kernels(&self) -> Result<RefMut<'_, Kernels>> {
        if self.kernels.borrow().is_none() {
            self.kernels.replace(Some(Kernels::new(&self.context)?));
        }
        Ok(RefMut::map(self.kernels.borrow_mut(), |it| it.as_mut().expect("they were just loaded")))
    }
}

impl Device for Gpu {
    fn lease(&self, memory: Memory, bytes: usize) -> Result<Lease> {
        self.pools[memory as usize].borrow_mut().lease(bytes)
    }

    fn computes(&self, datatype: Datatype, op: Op) -> bool {
        KernelId::reducing(datatype, op).is_some()
    }

    unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both runs.
        self.stream.borrow_mut().enqueue(|driver, stream| unsafe {
            driver.cuMemcpyAsync(into as u64, from as u64, bytes, stream).check()
        })
    }

    unsafe fn copy_rows(
        &self,
        into: Strided,
        from: Strided,
        count: usize,
        bytes: usize,
    ) -> Result<()> {
        let unified = CUmemorytype::CU_MEMORYTYPE_UNIFIED;
        let copy = CUDA_MEMCPY2D {
            srcXInBytes: 0,
            srcY: 0,
            srcMemoryType: unified,
            srcHost: null(),
            srcDevice: from.0 as u64,
            srcArray: null_mut(),
            srcPitch: from.1,
            dstXInBytes: 0,
            dstY: 0,
            dstMemoryType: unified,
            dstHost: null_mut(),
            dstDevice: into.0 as u64,
            dstArray: null_mut(),
            dstPitch: into.1,
            WidthInBytes: bytes,
            Height: count,
        };
        let are_pitches =
            [into.1, from.1].iter().all(|it| (bytes..=i32::MAX as usize).contains(it));
        // SAFETY: the caller vouches for all rows.
        unsafe {
            let at_once = |driver: &Driver, stream| driver.copy_2d(&copy, stream);
            // The driver may refuse a pitch that it did not choose itself.
            if count > 1 && are_pitches && self.stream.borrow_mut().enqueue(at_once).is_ok() {
                return Ok(());
            }
            rows(into, from, count).try_for_each(|(into, from)| self.copy(into, from, bytes))
        }
    }

    unsafe fn reduce(
        &self,
        (datatype, op): (Datatype, Op),
        into: usize,
        inputs: &[usize],
        bytes: usize,
    ) -> Result<()> {
        let kernel = KernelId::reducing(datatype, op).expect("the engine asked `computes`");
        let stream = &mut self.stream.borrow_mut();
        // SAFETY: the caller's promise.
        unsafe { self.kernels()?.launch(stream, kernel, (into, inputs), bytes, 1) }
    }

    unsafe fn divide(
        &self,
        datatype: Datatype,
        data: usize,
        bytes: usize,
        ranks: u32,
    ) -> Result<()> {
        let (stream, kernel) = (&mut self.stream.borrow_mut(), KernelId::finishing(datatype));
        // SAFETY: the caller's promise.
        unsafe { self.kernels()?.launch(stream, kernel, (data, &[]), bytes, ranks) }
    }

    fn record(&self) -> DeviceEvent {
        self.stream.borrow_mut().record()
    }

    fn has_passed(&self, event: DeviceEvent) -> Result<bool> {
        self.stream.borrow_mut().has_passed(event)
    }

    fn make_current(&self) -> Option<Box<dyn Any>> {
        self.context.enter(|_| Ok(())).ok()?;
        Some(Box::new(self.context.to_ref().enter()?))
    }

    fn export(&self, data: usize, bytes: usize) -> Option<IpcHandle> {
        // A shorter message is staged, so that its sender neither waits nor has its memory mapped.
        const FROM: usize = 16 << 10;
        (bytes >= FROM).then(|| self.ipc.borrow_mut().export(data as u64))?
    }

    fn attach(&self, handle: &IpcHandle, bytes: usize) -> Option<Lease> {
        self.ipc.borrow_mut().attach(handle, bytes)
    }
}
