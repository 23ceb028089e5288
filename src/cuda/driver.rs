//! The driver that the client has loaded, and the calls that we make to it.
//!
//! The types, constants and signatures are cudarc's. The calls are not: its loader may open another
//! copy of the driver and panics without one, and a status that its enum lacks is undefined behaviour.

use crate::config::log::log;
use crate::dylib;
use crate::error::{Error, Result, error};
use cudarc::driver::sys::{self, *};
use libloading::Library;
use std::ffi::{c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

/// A `CUresult`, and the call that gave it.
#[derive(Clone, Copy)]
#[must_use]
pub(crate) struct DriverResult {
    code: c_uint,
    call: &'static str,
}

impl DriverResult {
    pub fn check(self) -> Result<()> {
        if self.is(CUresult::CUDA_SUCCESS) { Ok(()) } else { Err(self.error()) }
    }

    /// The answer of a query: whether the work has ended.
    pub fn has_ended(self) -> Result<bool> {
        if self.is(CUresult::CUDA_ERROR_NOT_READY) {
            Ok(false)
        } else {
            self.check().map(|()| true)
        }
    }

    pub fn is(self, result: CUresult) -> bool {
        self.code == result as c_uint
    }

    #[cold]
    fn error(self) -> Error {
        let Self { code, call } = self;
        if self.is(CUresult::CUDA_ERROR_OUT_OF_MEMORY) {
            return error!(NoMemory, "{call} found no memory");
        }
        error!(NoResource, "{call} failed with CUDA error {code}")
    }
}

macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        #[expect(non_snake_case, reason = "NVIDIA's names")]
        pub(crate) struct Driver {
            $($name: unsafe extern "C" fn($($type),*) -> c_uint,)*
            library: Library,
        }

        $(const _: unsafe fn($($type),*) -> CUresult = sys::$name;)*

        #[expect(non_snake_case, clippy::too_many_arguments, reason = "NVIDIA's calls")]
        impl Driver {
            /// Fails with the name of a call that the library lacks.
            fn bind(library: Library) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the library is kept with it, and the constant above checks the type.
                    $name: *unsafe { library.get(stringify!($name).as_bytes()) }.or(Err(stringify!($name)))?,
                )* library })
            }

            $(
                /// # Safety
                ///
                /// As NVIDIA documents the call.
                pub unsafe fn $name(&self, $($argument: $type),*) -> DriverResult {
                    // SAFETY: the caller's promise.
                    DriverResult { code: unsafe { (self.$name)($($argument),*) }, call: stringify!($name) }
                }
            )*
        }
    };
}

calls! {
    cuPointerGetAttributes(count: c_uint, which: *mut CUpointer_attribute, values: *mut *mut c_void, at: CUdeviceptr);
    cuDeviceGet(device: *mut CUdevice, ordinal: c_int);
    cuDeviceGetCount(count: *mut c_int);
    cuDeviceGetPCIBusId(text: *mut c_char, len: c_int, device: CUdevice);
    cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice);
    cuDeviceGetAttribute(value: *mut c_int, which: CUdevice_attribute, device: CUdevice);
    cuDevicePrimaryCtxGetState(device: CUdevice, flags: *mut c_uint, active: *mut c_int);
    cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice);
    cuDevicePrimaryCtxRelease_v2(device: CUdevice);
    cuCtxGetCurrent(context: *mut CUcontext);
    cuCtxGetDevice(device: *mut CUdevice);
    cuCtxPushCurrent_v2(context: CUcontext);
    cuCtxPopCurrent_v2(context: *mut CUcontext);
    cuMemAlloc_v2(at: *mut CUdeviceptr, bytes: usize);
    cuMemFree_v2(at: CUdeviceptr);
    cuMemHostAlloc(at: *mut *mut c_void, bytes: usize, flags: c_uint);
    cuMemFreeHost(at: *mut c_void);
    cuMemHostRegister_v2(at: *mut c_void, bytes: usize, flags: c_uint);
    cuMemHostUnregister(at: *mut c_void);
    cuMemcpyAsync(into: CUdeviceptr, from: CUdeviceptr, bytes: usize, stream: CUstream);
    cuIpcGetMemHandle(handle: *mut CUipcMemHandle, base: CUdeviceptr);
    cuIpcOpenMemHandle_v2(base: *mut CUdeviceptr, handle: CUipcMemHandle, flags: c_uint);
    cuIpcCloseMemHandle(base: CUdeviceptr);
    cuStreamCreate(stream: *mut CUstream, flags: c_uint);
    cuStreamQuery(stream: CUstream);
    cuStreamDestroy_v2(stream: CUstream);
    cuStreamGetCtx(stream: CUstream, context: *mut CUcontext);
    cuStreamIsCapturing(stream: CUstream, status: *mut CUstreamCaptureStatus);
    cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode);
    cuStreamBatchMemOp_v2(stream: CUstream, count: c_uint, all: *mut CUstreamBatchMemOpParams, flags: c_uint);
    cuLaunchHostFunc(stream: CUstream, function: CUhostFn, data: *mut c_void);
    cuEventCreate(event: *mut CUevent, flags: c_uint);
    cuEventRecord(event: CUevent, stream: CUstream);
    cuEventQuery(event: CUevent);
    cuEventDestroy_v2(event: CUevent);
    cuModuleLoadData(module: *mut CUmodule, image: *const c_void);
    cuModuleGetFunction(function: *mut CUfunction, module: CUmodule, name: *const c_char);
    cuModuleUnload(module: CUmodule);
    cuLaunchKernel(function: CUfunction, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint,
        block_x: c_uint, block_y: c_uint, block_z: c_uint, shared: c_uint, stream: CUstream,
        parameters: *mut *mut c_void, extra: *mut *mut c_void);
}

impl Driver {
    /// It is only a short cut, so a driver is not turned away for lack of it.
    ///
    /// # Safety
    ///
    /// As NVIDIA documents `cuMemcpy2DAsync`.
    pub unsafe fn copy_2d(&self, copy: &CUDA_MEMCPY2D, stream: CUstream) -> Result<()> {
        type Copy = unsafe extern "C" fn(*const CUDA_MEMCPY2D, CUstream) -> c_uint;
        let call = "cuMemcpy2DAsync_v2";
        // SAFETY: that is its type, and the caller vouches for the arguments.
        unsafe {
            let function = self.library.get::<Copy>(call.as_bytes());
            let function = function.map_err(|_| error!(NotSupported, "the driver lacks {call}"))?;
            DriverResult { code: function(copy, stream), call }.check()
        }
    }

    /// The driver, if the process has loaded it by now. Asking takes no system call, unless some
    /// library was loaded since the last time.
    #[inline]
    pub fn loaded() -> Option<&'static Self> {
        static DRIVER: OnceLock<Option<Driver>> = OnceLock::new();
        /// The count of loads at which the driver was last absent. Relaxed: it guards no data.
        static ABSENT_AT: AtomicU64 = AtomicU64::new(0);

        if let Some(driver) = DRIVER.get() {
            return driver.as_ref();
        }
        // How many libraries the process has ever loaded.
        let loads = dylib::find_map(|object| Some(object.dlpi_adds))?;
        if loads == ABSENT_AT.load(Relaxed) {
            return None;
        }
        let Some(library) = dylib::find("libcuda.so.1") else {
            ABSENT_AT.store(loads, Relaxed);
            return None;
        };
        let complain =
            |call: &&str| log!(Warn, "CUDA memory is not served: the driver lacks {call}");
        DRIVER.get_or_init(|| Self::bind(library).inspect_err(complain).ok()).as_ref()
    }
}
