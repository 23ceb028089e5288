//! UCX's endpoints, requests and receive descriptors as Rust values. None outlives its worker.

use super::sys::*;
use super::worker::Worker;
use crate::error::Result;
use std::cell::Cell;
use std::ffi::{CStr, c_char, c_uint, c_void};
use std::ptr::{NonNull, null, null_mut, without_provenance_mut};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// UCX pairs the nth endpoint that a worker makes to a peer with the nth that the peer makes to it.
///
/// Dropping one closes it by force: all requests on it soon end, and the peer is not told.
pub(super) struct Endpoint {
    ucp: &'static Ucp,
    /// Null if it could not be made.
    handle: ucp_ep_h,
    /// Shared with UCX's callback.
    status: Rc<Status>,
}

struct Status {
    value: Cell<ucs_status_t>,
    /// Its worker's [`Worker::has_failures`].
    has_failures: Rc<Cell<bool>>,
}

impl Status {
    #[inline]
    fn get(&self) -> ucs_status_t {
        self.value.get()
    }

    fn set(&self, status: ucs_status_t) {
        if self.value.replace(status) == UCS_OK && status != UCS_OK {
            self.has_failures.set(true);
        }
    }
}

impl Endpoint {
    /// It does not wait for the peer. An endpoint that cannot be made has failed from the start.
    ///
    /// # Safety
    ///
    /// `address` is some worker's [`Worker::address`].
    pub unsafe fn connect(worker: &Worker, address: &[u8]) -> Self {
        unsafe extern "C" fn on_failure(status: *mut c_void, _: ucp_ep_h, why: ucs_status_t) {
            // SAFETY: the status lives until its endpoint is closed, which silences this callback.
            unsafe { &*status.cast::<Status>() }.set(why);
        }
        let status =
            Rc::new(Status { value: UCS_OK.into(), has_failures: worker.has_failures.clone() });
        let arg = Rc::as_ptr(&status).cast_mut().cast();
        let fields = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS
            | UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE
            | UCP_EP_PARAM_FIELD_ERR_HANDLER;
        let params = ucp_ep_params_t {
            field_mask: fields.into(),
            address: address.as_ptr().cast(),
            err_mode: UCP_ERR_HANDLING_MODE_PEER,
            err_handler: ucp_err_handler { cb: Some(on_failure), arg },
            ..Default::default()
        };
        let (ucp, mut handle) = (worker.ucp, null_mut());
        // SAFETY: the worker is live, and the caller vouches for the address.
        status.set(unsafe { ucp.ucp_ep_create(worker.handle, &params, &mut handle) });
        let handle = if status.get() == UCS_OK { handle } else { null_mut() };
        Self { ucp, handle, status }
    }

    /// One from a worker to itself. This waits for it, as UCX 1.13 may abort if an endpoint is
    /// closed while it connects.
    pub fn loopback(worker: &Worker) -> Self {
        const TIMEOUT: Duration = Duration::from_secs(2);
        // SAFETY: it is the worker's own address.
        let endpoint = unsafe { Self::connect(worker, &worker.address) };
        let (connected, start) = (endpoint.flush(), Instant::now());
        while connected.status() == UCS_INPROGRESS && start.elapsed() < TIMEOUT {
            if !worker.progress() {
                std::thread::yield_now();
            }
        }
        // UCX's first keepalive comes within so many calls, and grows a pool. That belongs to set-up.
        (0..64).for_each(|_| _ = worker.progress());
        endpoint
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.status.get() != UCS_OK
    }

    /// No further operation will be started.
    pub fn fail(&self, why: ucs_status_t) {
        self.status.set(why);
    }

    pub fn check(&self, what: &str) -> Result<()> {
        self.ucp.check(what, self.status.get())
    }

    #[inline]
    fn start(&self, operation: impl FnOnce(&Ucp) -> ucs_status_ptr_t) -> Request {
        match self.status.get() {
            UCS_OK => Request { ucp: self.ucp, handle: operation(self.ucp) },
            failure => Request::failed(self.ucp, failure),
        }
    }

    /// Sends an active message.
    ///
    /// # Safety
    ///
    /// `header` and `data` stay readable until the request has ended or the worker is gone.
    #[inline]
    pub unsafe fn send(
        &self,
        id: u32,
        header: &[u8],
        data: *const [u8],
        params: &ucp_request_param_t,
    ) -> Request {
        let (head, body) = (header.as_ptr().cast(), data.cast());
        // SAFETY: the endpoint is open, and the caller vouches for the memory.
        self.start(|ucp| unsafe {
            ucp.ucp_am_send_nbx(self.handle, id, head, header.len(), body, data.len(), params)
        })
    }

    /// Ends when the peer's worker or card has all that was sent.
    pub fn flush(&self) -> Request {
        // SAFETY: the endpoint is open.
        self.start(|ucp| unsafe { ucp.ucp_ep_flush_nbx(self.handle, &Default::default()) })
    }

    /// A flush that goes on although the endpoint has been given up, and after which it is safe to close.
    ///
    /// UCX 1.13 may abort if one is closed while it connects. And up to at least 1.22, a closed one with
    /// bytes left for its TCP socket is used after it is freed, if room and the peer's close come together.
    pub fn drain(&self) -> Request {
        if self.handle.is_null() {
            return Request::failed(self.ucp, self.status.get());
        }
        // SAFETY: the endpoint is open.
        let handle = unsafe { self.ucp.ucp_ep_flush_nbx(self.handle, &Default::default()) };
        Request { ucp: self.ucp, handle }
    }

    /// What UCX expects a message to take on the fastest rail.
    pub fn seconds_for(&self, message_size: usize) -> Result<f64> {
        self.check("connect")?;
        let field_mask = UCP_EP_PERF_PARAM_FIELD_MESSAGE_SIZE.into();
        let params = ucp_ep_evaluate_perf_param_t { field_mask, message_size };
        let field_mask = UCP_EP_PERF_ATTR_FIELD_ESTIMATED_TIME.into();
        let mut answer = ucp_ep_evaluate_perf_attr_t { field_mask, estimated_time: 0.0 };
        // SAFETY: the endpoint is open, and `answer` is writable.
        let status = unsafe { self.ucp.ucp_ep_evaluate_perf(self.handle, &params, &mut answer) };
        self.ucp.check("estimate its speed", status).map(|()| answer.estimated_time)
    }

    /// The transport and the device of each lane. UCX 1.13 names none.
    pub fn lanes(&self) -> Vec<[String; 2]> {
        /// `ucp_ep_attr_t` as later versions have extended it.
        #[repr(C)]
        struct Query {
            base: ucp_ep_attr_t,
            entries: *mut [*const c_char; 2],
            count: c_uint,
            entry_size: usize,
        }
        const UCP_EP_ATTR_FIELD_TRANSPORTS: u64 = 1 << 3;
        let mut lanes = [[null(); 2]; 64];
        let mut query = Query {
            base: ucp_ep_attr_t { field_mask: UCP_EP_ATTR_FIELD_TRANSPORTS, ..Default::default() },
            entries: lanes.as_mut_ptr(),
            count: lanes.len() as c_uint,
            entry_size: size_of_val(&lanes[0]),
        };
        // SAFETY: the endpoint is open, and UCX fills at most `count` entries, with strings.
        unsafe {
            if !self.has_failed() {
                self.ucp.ucp_ep_query(self.handle, (&raw mut query).cast());
            }
            let named = lanes.iter().take_while(|names| !names.contains(&null()));
            named.map(|names| names.map(|it| CStr::from_ptr(it).to_string_lossy().into())).collect()
        }
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        let params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_FLAGS,
            flags: UCP_EP_CLOSE_FLAG_FORCE,
            ..Default::default()
        };
        if !self.handle.is_null() {
            // SAFETY: the endpoint is open, and is not used again.
            let handle = unsafe { self.ucp.ucp_ep_close_nbx(self.handle, &params) };
            drop(Request { ucp: self.ucp, handle });
        }
    }
}

/// A send, receive or flush. Dropping it does not stop it.
pub(super) struct Request {
    ucp: &'static Ucp,
    /// A request, or a status in the guise of a pointer.
    handle: ucs_status_ptr_t,
}

impl Request {
    pub fn failed(ucp: &'static Ucp, status: ucs_status_t) -> Self {
        Self { ucp, handle: without_provenance_mut(status as usize) }
    }

    #[inline]
    fn immediate_status(&self) -> Option<ucs_status_t> {
        let status = self.handle.addr().cast_signed();
        (UCS_ERR_LAST.into()..=0).contains(&status).then_some(status as ucs_status_t)
    }

    #[inline]
    pub fn status(&self) -> ucs_status_t {
        // SAFETY: what is not a status is a request, which is ours until `drop`.
        let check = || unsafe { self.ucp.ucp_request_check_status(self.handle) };
        self.immediate_status().unwrap_or_else(check)
    }

    pub fn check(&self, what: &str) -> Result<()> {
        self.ucp.check(what, self.status())
    }
}

impl Drop for Request {
    #[inline]
    fn drop(&mut self) {
        if self.immediate_status().is_none() {
            // SAFETY: the request is ours, and is not used again.
            unsafe { self.ucp.ucp_request_free(self.handle) };
        }
    }
}

/// A message that UCX holds for us: its data, or for a rendezvous the means to fetch it.
pub(super) struct Descriptor {
    ucp: &'static Ucp,
    worker: ucp_worker_h,
    data: NonNull<c_void>,
}

impl Descriptor {
    /// # Safety
    ///
    /// The worker's callback was given `data`, may keep it, and returns `UCS_INPROGRESS`. This is
    /// not dropped before then.
    pub unsafe fn keep(ucp: &'static Ucp, worker: ucp_worker_h, data: NonNull<c_void>) -> Self {
        Self { ucp, worker, data }
    }

    /// # Safety
    ///
    /// `into` is as long as the message, and stays writable until the request has ended.
    pub unsafe fn receive(self, into: *mut [u8], params: &ucp_request_param_t) -> Request {
        let Self { ucp, worker, data } = *std::mem::ManuallyDrop::new(self);
        // SAFETY: the descriptor is used once, and the caller vouches for the memory.
        let handle = unsafe {
            ucp.ucp_am_recv_data_nbx(worker, data.as_ptr(), into.cast(), into.len(), params)
        };
        Request { ucp, handle }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours, and is not used again.
        unsafe { self.ucp.ucp_am_data_release(self.worker, self.data.as_ptr()) };
    }
}
