//! The engine's device, made of all that one of our contexts holds in one CUDA context.
//!
//! Making one calls nothing that can fail. So a rank that is short of memory finds that out while
//! its request runs, and can tell the others. Any thread may use it, without the context's lock.

use super::context::CudaContext;
use super::driver::Driver;
use super::flag::Stop;
use super::ipc::Ipc;
use super::kernel::{Kernel, Kernels};
use super::pointer::{DeviceLocation, locate};
use super::pool::{Pool, PoolBlock};
use super::stream::Stream;
use crate::engine::{Device, DeviceBuffers, DeviceEvent, IpcHandle, Lease, Memory, Strided, rows};
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use crate::threads::lock;
use cudarc::driver::sys::{CUDA_MEMCPY2D, CUcontext, CUmemorytype};
use std::any::Any;
use std::ptr::{null, null_mut};
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

/// The GPUs that a UCC context has used.
#[derive(Default)]
pub(crate) struct Gpus(Mutex<Vec<Arc<Gpu>>>);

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
        let mut buffers = DeviceBuffers::new(Rc::new(gpu), src.is_some(), dst.is_some());
        buffers.straddles = src.is_some_and(|src| src != handle);
        Ok(buffers)
    }

    pub(super) fn in_context(&self, driver: &'static Driver, handle: CUcontext) -> Arc<Gpu> {
        let mut gpus = lock(&self.0);
        gpus.retain(|gpu| gpu.context.is_alive());
        let at = gpus.iter().position(|gpu| gpu.context.handle == handle).unwrap_or_else(|| {
            gpus.push(Arc::new(Gpu::new(CudaContext::new(driver, handle))));
            gpus.len() - 1
        });
        gpus[at].clone()
    }

    /// The one GPU that all these addresses belong to, if it has been used.
    pub fn holding(&self, addresses: impl Iterator<Item = usize>) -> Option<Arc<Gpu>> {
        let driver = Driver::loaded()?;
        let mut handles = addresses.map(|at| CudaContext::handle_for(driver, locate(at)?).ok());
        let first = handles.next()??;
        let gpu = lock(&self.0).iter().find(|gpu| gpu.context.handle == first)?.clone();
        handles.all(|handle| handle == Some(first)).then_some(gpu)
    }
}

pub(crate) struct Gpu {
    /// The executor's, which waits for nobody. First, so that its work has ended when the rest is dropped.
    stream: Mutex<Stream>,
    /// For work that waits for other ranks.
    side_stream: Mutex<Stream>,
    /// Absent until a kernel is needed.
    kernels: Mutex<Option<Kernels>>,
    ipc: Mutex<Ipc>,
    /// Absent until the client names a stream.
    pub(super) stop: OnceLock<Stop>,
    /// By [`Memory`].
    pools: [Pool; 2],
    /// Pinned memory that holds nothing but flags.
    pub(super) flags: Pool,
    pub context: Arc<CudaContext>,
}

impl Gpu {
    fn new(context: CudaContext) -> Self {
        let context = Arc::new(context);
        let pool = |memory| Pool::new(context.clone(), memory);
        Self {
            stream: Stream::new(context.clone()).into(),
            side_stream: Stream::new(context.clone()).into(),
            kernels: Mutex::default(),
            ipc: Ipc::new(context.clone()).into(),
            stop: OnceLock::new(),
            pools: [Memory::Device, Memory::Pinned].map(pool),
            flags: pool(Memory::Pinned),
            context,
        }
    }

    pub fn take(&self, memory: Memory, bytes: usize) -> Result<PoolBlock> {
        self.pools[memory as usize].take(bytes)
    }

    pub fn stream(&self) -> MutexGuard<'_, Stream> {
        lock(&self.stream)
    }

    pub fn side_stream(&self) -> MutexGuard<'_, Stream> {
        lock(&self.side_stream)
    }

    /// After this, no launch waits for the device.
    pub fn load_kernels(&self) -> Result<()> {
        self.with_kernels(Kernels::load_all)
    }

    pub(super) fn with_kernels<T>(&self, act: impl FnOnce(&mut Kernels) -> Result<T>) -> Result<T> {
        match &mut *lock(&self.kernels) {
            Some(kernels) => act(kernels),
            none => act(none.insert(Kernels::new(&self.context)?)),
        }
    }

    /// # Safety
    ///
    /// The GPU can reach all that the kernel names, until the executor's stream has run it.
    unsafe fn launch(&self, kernel: &Kernel) -> Result<()> {
        let launch = self.with_kernels(|kernels| kernels.prepare(kernel, 0))?;
        // SAFETY: the caller's promise.
        self.stream().enqueue(|driver, stream| unsafe { launch.launch(driver, stream) })
    }
}

impl Device for Arc<Gpu> {
    fn lease(&self, memory: Memory, bytes: usize) -> Result<Lease> {
        self.take(memory, bytes).map(|block| Lease::new(block.at, Rc::new(block)))
    }

    fn computes(&self, datatype: Datatype, op: Op) -> bool {
        Kernel::alignment(datatype, op).is_some()
    }

    unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<()> {
        // SAFETY: the caller vouches for both runs.
        self.stream().enqueue(|driver, stream| unsafe {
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
            if count > 1 && are_pitches && self.stream().enqueue(at_once).is_ok() {
                return Ok(());
            }
            rows(into, from, count).try_for_each(|(into, from)| self.copy(into, from, bytes))
        }
    }

    unsafe fn reduce(
        &self,
        how: (Datatype, Op),
        into: usize,
        inputs: &[usize],
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(&Kernel::Reduce { how, into, inputs: inputs.to_vec(), bytes }) }
    }

    unsafe fn divide(
        &self,
        datatype: Datatype,
        data: usize,
        bytes: usize,
        ranks: u32,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch(&Kernel::Finish { datatype, data, bytes, ranks }) }
    }

    fn record(&self) -> DeviceEvent {
        self.stream().record()
    }

    fn has_passed(&self, event: DeviceEvent) -> Result<bool> {
        self.stream().has_passed(event)
    }

    fn make_current(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.context.make_current()?))
    }

    fn would_export(&self, bytes: usize) -> bool {
        // A shorter message goes through the host, so that its sender does not wait.
        const FROM: usize = 16 << 10;
        bytes >= FROM && !lock(&self.ipc).is_refused
    }

    fn export(&self, data: usize) -> Option<IpcHandle> {
        lock(&self.ipc).export(data as u64)
    }

    fn attach(&self, handle: &IpcHandle, bytes: usize) -> Option<Lease> {
        lock(&self.ipc).attach(handle, bytes)
    }
}
