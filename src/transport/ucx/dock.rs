//! The transfers of device memory on a worker. Its caller holds the lock, and may be the janitor.
//!
//! Each is an active message, because only those can insist on a rendezvous. That lets the card
//! read and write the device, while packets stay eager. No receive is posted before its message has
//! been announced, so there is nothing to cancel: one that is no longer expected is turned away.

use super::station::Station;
use super::sys::*;
use super::worker::{Transfer, Worker};
use crate::config::log::log;
use crate::engine::{Cargo, Device, Header, Home, Peer, Purpose};
use crate::error::{Result, error};
use std::any::Any;
use std::cell::RefCell;
use std::ffi::c_void;
use std::ptr::{null_mut, without_provenance_mut};
use std::rc::Rc;

const MESSAGE_ID: u32 = 0;

/// The header of a message: its sender and serial.
type Label = [u32; 2];

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub peer: Peer,
    pub cargo: Cargo,
    /// Which of the worker's regions holds the cargo.
    pub region: usize,
    pub report: Header,
}

/// A message that waits at its sender.
struct Announcement {
    label: Option<Label>,
    /// `None` if UCX has sent it eagerly after all, and so it is lost.
    descriptor: Option<*mut c_void>,
    len: usize,
}

/// It is dropped after its worker, and [cleared](Self::clear) before.
pub(super) struct Dock {
    home: Box<dyn Home>,
    /// Shared with UCX's callback.
    announced: Rc<RefCell<Vec<Announcement>>>,
    /// By region: the label of its last send, which UCX reads until that has ended.
    labels: Vec<Rc<Label>>,
    expected: Vec<Job>,
    moving: Vec<(Job, Transfer)>,
}

unsafe extern "C" fn on_message(
    announced: *mut c_void,
    label: *const c_void,
    label_len: usize,
    descriptor: *mut c_void,
    len: usize,
    param: *const ucp_am_recv_param_t,
) -> ucs_status_t {
    // SAFETY: the list outlives the worker, and UCX vouches for the label and the parameters.
    unsafe {
        let waits = (*param).recv_attr & u64::from(UCP_AM_RECV_ATTR_FLAG_RNDV) != 0;
        let descriptor = waits.then_some(descriptor);
        let label =
            (label_len == size_of::<Label>()).then(|| label.cast::<Label>().read_unaligned());
        let announced = &*announced.cast::<RefCell<Vec<Announcement>>>();
        announced.borrow_mut().push(Announcement { label, descriptor, len });
        if waits { UCS_INPROGRESS } else { UCS_OK }
    }
}

impl Dock {
    fn open(worker: &Worker, home: Box<dyn Home>) -> Result<Self> {
        let announced = Rc::<RefCell<Vec<Announcement>>>::default();
        let fields = UCP_AM_HANDLER_PARAM_FIELD_ID
            | UCP_AM_HANDLER_PARAM_FIELD_CB
            | UCP_AM_HANDLER_PARAM_FIELD_ARG;
        let params = ucp_am_handler_param_t {
            field_mask: fields.into(),
            id: MESSAGE_ID,
            cb: Some(on_message),
            arg: Rc::as_ptr(&announced).cast_mut().cast(),
            ..Default::default()
        };
        // SAFETY: the worker is live, and the list outlives it.
        let status = unsafe { worker.ucp.ucp_worker_set_am_recv_handler(worker.handle, &params) };
        worker.ucp.check("take active messages", status)?;
        Ok(Self { home, announced, labels: Vec::new(), expected: Vec::new(), moving: Vec::new() })
    }

    /// Makes the device's context current if UCX may have work in it.
    pub fn enter_if_busy(&self) -> Option<Box<dyn Any>> {
        (!self.moving.is_empty()).then(|| self.home.enter())?
    }

    /// Forgets all jobs, and makes the context current for whatever UCX has left to undo.
    pub fn clear(&mut self) -> Option<Box<dyn Any>> {
        self.expected.clear();
        self.moving.clear();
        self.home.enter()
    }

    /// Starts a transfer with the context current. It fails if the context is gone.
    fn start(
        &mut self,
        worker: &Worker,
        job: Job,
        call: impl FnOnce(ucp_request_param_t) -> ucs_status_ptr_t,
    ) -> bool {
        let params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_MEMORY_TYPE | UCP_OP_ATTR_FIELD_MEMH,
            memory_type: UCS_MEMORY_TYPE_CUDA,
            memh: worker.regions[job.region],
            ..Default::default()
        };
        let request = self.home.enter().map(|_current| call(params));
        let transfer = match request {
            Some(request) => Transfer::new(worker.ucp, request),
            None => Transfer::failed(worker.ucp, UCS_ERR_NO_DEVICE),
        };
        self.moving.push((job, transfer));
        request.is_some()
    }

    fn receive(&mut self, worker: &Worker, Announcement { label, descriptor, len }: Announcement) {
        let is_it = |job: &Job| {
            label == Some([job.peer.0, job.cargo.serial]) && len == job.report.rest as usize
        };
        let (ucp, handle) = (worker.ucp, worker.handle);
        let job = self.expected.iter().position(is_it).map(|at| self.expected.swap_remove(at));
        let Some(descriptor) = descriptor else {
            let failure = Transfer::failed(ucp, UCS_ERR_UNSUPPORTED);
            return self.moving.extend(job.map(|job| (job, failure)));
        };
        // SAFETY: the descriptor is used once. The cargo lies in its region, which outlives the
        // worker and is not reclaimed while it moves.
        unsafe {
            let taken = job.is_some_and(|job| {
                let into = without_provenance_mut(job.cargo.at);
                self.start(worker, job, |params| {
                    ucp.ucp_am_recv_data_nbx(handle, descriptor, into, len, &params)
                })
            });
            if !taken {
                ucp.ucp_am_data_release(handle, descriptor);
            }
        }
    }
}

/// Whether a transfer failed with its connection.
fn is_cut_off(status: ucs_status_t) -> bool {
    matches!(
        status,
        UCS_ERR_UNREACHABLE
            | UCS_ERR_CANCELED
            | UCS_ERR_NOT_CONNECTED
            | UCS_ERR_CONNECTION_RESET
            | UCS_ERR_LAST_ENDPOINT_FAILURE..=UCS_ERR_FIRST_LINK_FAILURE
    )
}

const OPEN: &str = "a region has been registered";

impl Station {
    /// Adds a region of device memory.
    ///
    /// # Safety
    ///
    /// It is on the same device as all others, and stays allocated until the station is gone.
    pub unsafe fn register(&mut self, device: &dyn Device, at: usize, len: usize) -> Result<()> {
        let dock = match &mut self.dock {
            Some(dock) => dock,
            none => none.insert(Dock::open(&self.worker, device.home())?),
        };
        let fields = UCP_MEM_MAP_PARAM_FIELD_ADDRESS
            | UCP_MEM_MAP_PARAM_FIELD_LENGTH
            | UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE;
        let params = ucp_mem_map_params_t {
            field_mask: fields.into(),
            address: without_provenance_mut(at),
            length: len,
            memory_type: UCS_MEMORY_TYPE_CUDA,
            ..Default::default()
        };
        let _current = dock.home.enter().ok_or_else(|| error!(NoResource, "CUDA has gone"))?;
        let (ucp, mut region) = (self.worker.ucp, null_mut());
        // SAFETY: the context is live, and the caller vouches for the memory.
        let status = unsafe { ucp.ucp_mem_map(self.worker.context, &params, &mut region) };
        ucp.check("register device memory", status)?;
        self.worker.regions.push(region);
        dock.labels.push(Rc::default());
        Ok(())
    }

    /// Says whether UCX has let go of a region, which then expects nothing.
    pub fn reclaim(&mut self, region: usize) -> bool {
        let dock = self.dock.as_mut().expect(OPEN);
        dock.expected.retain(|job| job.region != region);
        dock.moving.iter().all(|(job, _)| job.region != region)
    }

    pub fn expect(&mut self, job: Job) {
        self.dock.as_mut().expect(OPEN).expected.push(job);
    }

    pub fn ship(&mut self, job: Job) {
        let Some(endpoint) = self.connected(job.peer).working_endpoint() else { return };
        let endpoint = endpoint.handle;
        let (dock, ucp) = (self.dock.as_mut().expect(OPEN), self.worker.ucp);
        dock.labels[job.region] = Rc::new([self.me.0, job.cargo.serial]);
        let (label, label_len) = (Rc::as_ptr(&dock.labels[job.region]).cast(), size_of::<Label>());
        let (data, len) = (without_provenance_mut(job.cargo.at), job.report.rest as usize);
        dock.start(&self.worker, job, |mut params| {
            params.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
            params.flags = UCP_AM_SEND_FLAG_RNDV;
            // SAFETY: the endpoint is open. The cargo and its label belong to a region, which
            // outlives the worker and is not reclaimed while it moves.
            unsafe {
                ucp.ucp_am_send_nbx(endpoint, MESSAGE_ID, label, label_len, data, len, &params)
            }
        });
    }

    /// Lets UCX work, starts to receive what it has announced, and reports the jobs that have ended.
    pub fn progress_with_dock(&mut self) -> bool {
        let (dock, worker) = (self.dock.as_mut().expect(OPEN), &self.worker);
        let _current = dock.enter_if_busy();
        let moved = worker.progress();
        dock.announced.take().into_iter().for_each(|message| dock.receive(worker, message));
        let ended = dock.moving.extract_if(.., |(_, it)| it.status() != UCS_INPROGRESS);
        let ended: Vec<_> = ended.map(|(job, transfer)| (job, transfer.status())).collect();
        for &(Job { peer, report, .. }, status) in &ended {
            match self.worker.ucp.check("move device memory", status) {
                Ok(()) => self.report(peer, Some(report)),
                Err(_) if is_cut_off(status) => self.report(peer, None),
                Err(why) => {
                    log!(Error, "{why}; UCC_CUDA_DIRECT=n stages it instead");
                    self.report(peer, Some(report.to(Purpose::Lost)));
                }
            }
        }
        moved || !ended.is_empty()
    }
}
