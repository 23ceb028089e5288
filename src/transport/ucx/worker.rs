//! A UCX context with its one worker, and their endpoints and transfers, as Rust values.
//!
//! One thread at a time may use them, and endpoints and transfers are dropped before their worker.

use super::library;
use super::sys::*;
use crate::error::{Result, ensure, error};
use std::cell::Cell;
use std::ffi::{CStr, CString, c_void};
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};
use std::rc::Rc;

pub(super) struct Worker {
    pub ucp: &'static Ucp,
    pub context: ucp_context_h,
    pub handle: ucp_worker_h,
    /// `None` if it is not to be given any.
    pub serves_cuda: Option<bool>,
    /// Registered memory.
    pub regions: Vec<ucp_mem_h>,
    /// Readable when an armed worker wants progress.
    pub events: RawFd,
}

/// A message that has begun to arrive, and must be received.
pub(super) struct Arrival {
    message: ucp_tag_message_h,
    pub tag: u64,
    pub len: usize,
}

/// Sizes UCX's tables and chooses its devices.
fn create_context(ucp: &Ucp, peers: u32, devices: &str, features: u32) -> Result<ucp_context_h> {
    let devices = CString::new(devices).map_err(|_| error!(InvalidParam, "NUL in NET_DEVICES"))?;
    let mut changes: Vec<(&CStr, &CStr)> = Vec::new();
    if !devices.is_empty() && *devices != *c"all" {
        changes.push((c"NET_DEVICES", &devices));
    }
    // Devices within the host cannot report a peer's death. Without them, UCX fails now if it has no
    // network, and not at the first send.
    if std::env::var_os("UCX_TLS").is_none() {
        changes.extend([(c"SHM_DEVICES", c""), (c"SELF_DEVICES", c"")]);
    }
    // Packets are short and their receiver has promised room, so a handshake only costs time.
    // The threshold lies above them all. It is finite, as device memory needs the rendezvous.
    if std::env::var_os("UCX_RNDV_THRESH").is_none() {
        changes.push((c"RNDV_THRESH", c"1m"));
    }
    let params = ucp_params_t {
        field_mask: (UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS).into(),
        features: (UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP | features).into(),
        estimated_num_eps: peers as usize,
        ..Default::default()
    };
    let (mut config, mut context) = (null_mut(), null_mut());
    // SAFETY: every pointer is valid during its call, and the config is released once.
    unsafe {
        ucp.check("read its settings", ucp.ucp_config_read(null(), null(), &mut config))?;
        let changed = changes.iter().try_for_each(|(name, value)| {
            let status = ucp.ucp_config_modify(config, name.as_ptr(), value.as_ptr());
            ucp.check(&format!("set {name:?} to {value:?}"), status)
        });
        let started = changed.and_then(|()| {
            let (major, minor) = (UCP_API_MAJOR, UCP_API_MINOR);
            ucp.check("start", ucp.ucp_init_version(major, minor, &params, config, &mut context))
        });
        ucp.ucp_config_release(config);
        started.map(|()| context)
    }
}

fn serves_cuda(ucp: &Ucp, context: ucp_context_h) -> bool {
    let field_mask = UCP_ATTR_FIELD_MEMORY_TYPES.into();
    let mut facts = ucp_context_attr_t { field_mask, ..Default::default() };
    // SAFETY: the context is live, and `facts` is writable.
    let status = unsafe { ucp.ucp_context_query(context, &mut facts) };
    status == UCS_OK && facts.memory_types & 1 << UCS_MEMORY_TYPE_CUDA != 0
}

/// Spares UCX the look-up of where a buffer lies.
fn host_memory() -> ucp_request_param_t {
    ucp_request_param_t {
        op_attr_mask: UCP_OP_ATTR_FIELD_MEMORY_TYPE,
        memory_type: UCS_MEMORY_TYPE_HOST,
        ..Default::default()
    }
}

impl Worker {
    pub fn new(peers: u32, devices: &str, cuda: Option<bool>) -> Result<Self> {
        let ucp = library::load()?;
        let may_use_cuda = cuda != Some(false);
        let context =
            create_context(ucp, peers, devices, if may_use_cuda { UCP_FEATURE_AM } else { 0 })?;
        let serves_cuda = may_use_cuda.then(|| serves_cuda(ucp, context));
        let mut worker =
            Self { ucp, context, handle: null_mut(), events: -1, serves_cuda, regions: Vec::new() };
        ensure!(
            cuda != Some(true) || serves_cuda == Some(true),
            NotSupported,
            "UCC_CUDA_DIRECT is y, but UCX {} serves no CUDA memory",
            ucp.version()
        );
        let params = ucp_worker_params_t {
            field_mask: (UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_FLAGS).into(),
            thread_mode: UCS_THREAD_MODE_SERIALIZED,
            // Nothing can end the receive of a message whose sender died half way.
            flags: UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK.into(),
            ..Default::default()
        };
        // SAFETY: the context is live, and the results are writable.
        unsafe {
            ucp.check(
                "make a worker",
                ucp.ucp_worker_create(context, &params, &mut worker.handle),
            )?;
            ucp.check("signal events", ucp.ucp_worker_get_efd(worker.handle, &mut worker.events))?;
        }
        Ok(worker)
    }

    pub fn version(&self) -> String {
        self.ucp.version()
    }

    pub fn address(&self) -> Result<Vec<u8>> {
        let (ucp, mut address, mut len) = (self.ucp, null_mut(), 0);
        // SAFETY: the address is `len` bytes, until it is released.
        unsafe {
            let status = ucp.ucp_worker_get_address(self.handle, &mut address, &mut len);
            ucp.check("give its address", status)?;
            let bytes = std::slice::from_raw_parts(address.cast::<u8>(), len).to_vec();
            ucp.ucp_worker_release_address(self.handle, address);
            Ok(bytes)
        }
    }

    /// Says whether anything happened.
    pub fn progress(&self) -> bool {
        // SAFETY: the worker is live, and our callbacks do not come back here.
        unsafe { self.ucp.ucp_worker_progress(self.handle) != 0 }
    }

    /// Asks for [`Self::events`] to signal the next event. It is false if one has come already.
    pub fn arm(&self) -> Result<bool> {
        // SAFETY: the worker is live.
        match unsafe { self.ucp.ucp_worker_arm(self.handle) } {
            UCS_ERR_BUSY => Ok(false),
            status => self.ucp.check("signal events", status).map(|()| true),
        }
    }

    /// Makes an event.
    pub fn signal(&self) {
        // SAFETY: the worker is live.
        unsafe { self.ucp.ucp_worker_signal(self.handle) };
    }

    /// # Safety
    ///
    /// `address` begins with what [`Self::address`] gave on some worker.
    pub unsafe fn connect(&self, address: &[u64]) -> Result<Endpoint> {
        unsafe extern "C" fn on_failure(failed: *mut c_void, _: ucp_ep_h, _: ucs_status_t) {
            // SAFETY: the flag lives until its endpoint is closed, which silences this callback.
            unsafe { &*failed.cast::<Cell<bool>>() }.set(true);
        }
        let failed = Rc::new(Cell::new(false));
        let fields = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
            | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
            | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        let params = ucp_ep_params_t {
            field_mask: fields.into(),
            address: address.as_ptr().cast(),
            err_mode: UCP_ERR_HANDLING_MODE_PEER,
            err_handler: ucp_err_handler { cb: Some(on_failure), arg: failed.as_ptr().cast() },
            ..Default::default()
        };
        let (ucp, mut handle) = (self.ucp, null_mut());
        // SAFETY: the worker is live, and the caller vouches for the address.
        ucp.check("connect", unsafe { ucp.ucp_ep_create(self.handle, &params, &mut handle) })?;
        Ok(Endpoint { ucp, handle, failed })
    }

    /// The oldest message from anyone.
    pub fn next_arrival(&self) -> Option<Arrival> {
        let mut info = ucp_tag_recv_info::default();
        // SAFETY: the worker is live, and `info` is writable.
        let message = unsafe { self.ucp.ucp_tag_probe_nb(self.handle, 0, 0, 1, &mut info) };
        (!message.is_null()).then_some(Arrival { message, tag: info.sender_tag, len: info.length })
    }

    /// Receives a message, or discards it if `into` is too short.
    ///
    /// # Safety
    ///
    /// `into` stays writable until the transfer has ended or the worker is gone.
    pub unsafe fn receive(&self, arrival: Arrival, into: *mut [u8]) -> Transfer {
        let (ucp, start, message) = (self.ucp, into.cast(), arrival.message);
        // SAFETY: the message is this worker's and is used once; the caller vouches for `into`.
        Transfer::new(ucp, unsafe {
            ucp.ucp_tag_msg_recv_nbx(self.handle, start, into.len(), message, &host_memory())
        })
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // SAFETY: all handles are ours, and are not used again.
        unsafe {
            if !self.handle.is_null() {
                self.ucp.ucp_worker_destroy(self.handle);
            }
            for &region in &self.regions {
                self.ucp.ucp_mem_unmap(self.context, region);
            }
            self.ucp.ucp_cleanup(self.context);
        }
    }
}

pub(super) struct Endpoint {
    ucp: &'static Ucp,
    pub handle: ucp_ep_h,
    /// Shared with UCX's callback.
    failed: Rc<Cell<bool>>,
}

impl Endpoint {
    pub fn has_failed(&self) -> bool {
        self.failed.get()
    }

    /// # Safety
    ///
    /// `data` stays readable until the transfer has ended or the worker is gone.
    pub unsafe fn send(&self, tag: u64, data: *const [u8]) -> Transfer {
        // SAFETY: the endpoint is open, and the caller vouches for `data`.
        Transfer::new(self.ucp, unsafe {
            self.ucp.ucp_tag_send_nbx(self.handle, data.cast(), data.len(), tag, &host_memory())
        })
    }

    /// Ends when the peer has all that was sent.
    pub fn flush(&self) -> Transfer {
        let params = ucp_request_param_t::default();
        // SAFETY: the endpoint is open.
        Transfer::new(self.ucp, unsafe { self.ucp.ucp_ep_flush_nbx(self.handle, &params) })
    }

    /// Cancels what is still being sent. It does not wait for the peer.
    pub fn close(self) -> Transfer {
        let params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_FLAGS,
            flags: UCP_EP_CLOSE_FLAG_FORCE,
            ..Default::default()
        };
        // SAFETY: the endpoint is open, and is not used again.
        Transfer::new(self.ucp, unsafe { self.ucp.ucp_ep_close_nbx(self.handle, &params) })
    }
}

/// A send, receive, flush or close. Dropping it does not stop it.
pub(super) struct Transfer {
    ucp: &'static Ucp,
    /// A request, or a status in the guise of a pointer.
    request: ucs_status_ptr_t,
}

impl Transfer {
    pub fn new(ucp: &'static Ucp, request: ucs_status_ptr_t) -> Self {
        Self { ucp, request }
    }

    pub fn failed(ucp: &'static Ucp, status: ucs_status_t) -> Self {
        Self::new(ucp, std::ptr::without_provenance_mut(status as usize))
    }

    fn status_at_once(&self) -> Option<ucs_status_t> {
        let status = ucs_status_t::try_from(self.request.addr().cast_signed()).ok();
        status.filter(|status| (UCS_ERR_LAST..=UCS_OK).contains(status))
    }

    pub fn status(&self) -> ucs_status_t {
        // SAFETY: what is not a status is a request, which is ours until `drop`.
        let check = || unsafe { self.ucp.ucp_request_check_status(self.request) };
        self.status_at_once().unwrap_or_else(check)
    }

    /// Whether it succeeded, once it has ended.
    pub fn outcome(&self) -> Option<bool> {
        let status = self.status();
        (status != UCS_INPROGRESS).then_some(status == UCS_OK)
    }
}

impl Drop for Transfer {
    fn drop(&mut self) {
        if self.status_at_once().is_none() {
            // SAFETY: the request is ours, and is not used again.
            unsafe { self.ucp.ucp_request_free(self.request) };
        }
    }
}
