//! A UCX context and its workers.
//!
//! One thread at a time may use them. A worker's endpoints, requests and descriptors are dropped before it.

use super::library;
use super::message::Datatype;
use super::sys::*;
use crate::config::Settings;
use crate::error::{Result, error};
use rustix::event::{EventfdFlags, eventfd};
use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::os::fd::RawFd;
use std::ptr::{null, null_mut};
use std::rc::Rc;

/// A variable of UCX's, such as `TLS`. As in libucc, `UCC_UCX_TLS` overrides `UCX_TLS`.
fn variable(name: &str) -> Option<String> {
    ["UCC_UCX_", "UCX_"].iter().find_map(|prefix| std::env::var(format!("{prefix}{name}")).ok())
}

/// The user's value of `NET_DEVICES`. Ours is `all` by default, so only UCX's can choose that.
pub(crate) fn chosen_devices(settings: &Settings) -> Option<String> {
    let ours = Some(&settings.net_devices).filter(|it| !it.is_empty() && *it != "all");
    ours.cloned().or_else(|| variable("NET_DEVICES"))
}

/// The settings that we make unless the user has: the transport's prefix, the names that go together,
/// and their value.
const DEFAULTS: [(&str, &[&str], &CStr); 5] = [
    // Otherwise a post waits in `connect`.
    ("TCP_", &["CONN_NB"], c"y"),
    // No zero-copy sends: closing an endpoint amid one crashes UCX once the peer closes too.
    ("TCP_", &["MAX_IOV"], c"0"),
    // Copied sends then take few system calls. The first must not exceed the second.
    ("TCP_", &["TX_SEG_SIZE", "RX_SEG_SIZE"], c"256k"),
    // A year. Software acknowledges datagrams, so a stopped rank would be given up.
    ("", &["UD_TIMEOUT"], c"525600m"),
    // It would be taken for the link, and a rank sends nothing to itself.
    ("", &["SELF_DEVICES"], c""),
];

fn changes(is_one_host: bool) -> Vec<(String, &'static CStr)> {
    let mut changes = Vec::new();
    for (prefix, names, value) in DEFAULTS {
        // UCX 1.13 takes a transport's settings only without its prefix, and 1.22 only with it.
        let names = names.iter().flat_map(|&name| [format!("{prefix}{name}"), name.into()]);
        if names.clone().all(|name| variable(&name).is_none()) {
            changes.extend(names.map(|name| (name, value)));
        }
    }
    // Shared memory would be taken for the link too, and by default cannot report a peer's death.
    if variable("SHM_DEVICES").is_none() && !(is_one_host && variable("TLS").is_some()) {
        changes.push(("SHM_DEVICES".into(), c""));
    }
    changes
}

fn create_context(ucp: &Ucp, params: &ucp_params_t, devices: &str) -> Result<ucp_context_h> {
    let devices = CString::new(devices).map_err(|_| error!(InvalidParam, "NUL in NET_DEVICES"))?;
    let (mut config, mut context) = (null_mut(), null_mut());
    // SAFETY: every pointer is valid during its call, and the config is released once.
    unsafe {
        ucp.check("read its settings", ucp.ucp_config_read(c"UCC".as_ptr(), null(), &mut config))?;
        for (name, value) in changes(params.estimated_num_ppn == params.estimated_num_eps) {
            let name = CString::new(name).expect("our names have no NUL");
            // A version that lacks a setting, or the transport that it is for, may refuse it.
            ucp.ucp_config_modify(config, name.as_ptr(), value.as_ptr());
        }
        let status = match *devices == *c"all" {
            true => UCS_OK,
            false => ucp.ucp_config_modify(config, c"NET_DEVICES".as_ptr(), devices.as_ptr()),
        };
        let changed = ucp.check(&format!("use the devices {devices:?}"), status);
        let started = changed.and_then(|()| {
            let (major, minor) = (UCP_API_MAJOR, UCP_API_MINOR);
            ucp.check("start", ucp.ucp_init_version(major, minor, params, config, &mut context))
        });
        ucp.ucp_config_release(config);
        started.map(|()| context)
    }
}

struct Context(&'static Ucp, ucp_context_h);

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and its workers are gone.
        unsafe { self.0.ucp_cleanup(self.1) };
    }
}

pub(super) struct Worker {
    pub ucp: &'static Ucp,
    pub handle: ucp_worker_h,
    /// How many its context has had before it.
    pub number: u32,
    pub address: Vec<u8>,
    /// Set when an endpoint of any of the context's workers fails.
    pub has_failures: Rc<Cell<bool>>,
    context: Rc<Context>,
    pub datatype: Datatype,
}

impl Worker {
    /// The first of a new context. `devices` is a value of `NET_DEVICES`.
    pub fn new(peers: u32, ranks_on_host: u32, devices: &str) -> Result<Self> {
        let ucp = library::load()?;
        let fields = UCP_PARAM_FIELD_FEATURES
            | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS
            | UCP_PARAM_FIELD_ESTIMATED_NUM_PPN;
        let params = ucp_params_t {
            field_mask: fields.into(),
            // Only together with tags does WAKEUP rule out the devices that lack it.
            features: (UCP_FEATURE_AM | UCP_FEATURE_WAKEUP).into(),
            estimated_num_eps: peers as usize,
            estimated_num_ppn: ranks_on_host as usize,
            ..Default::default()
        };
        Self::within(
            Rc::new(Context(ucp, create_context(ucp, &params, devices)?)),
            0,
            Rc::default(),
        )
    }

    pub fn successor(&self) -> Result<Self> {
        Self::within(self.context.clone(), self.number + 1, self.has_failures.clone())
    }

    fn within(context: Rc<Context>, number: u32, has_failures: Rc<Cell<bool>>) -> Result<Self> {
        let (Context(ucp, within), handle, address) = (&*context, null_mut(), Vec::new());
        let (ucp, within, datatype) = (*ucp, *within, Datatype::new(ucp)?);
        let mut worker = Self { ucp, handle, number, address, has_failures, context, datatype };
        let params = ucp_worker_params_t {
            field_mask: (UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_FLAGS).into(),
            thread_mode: UCS_THREAD_MODE_SERIALIZED,
            // Sends to a peer that has died may never end.
            flags: UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK.into(),
            ..Default::default()
        };
        // SAFETY: the context is live, and the handle is writable.
        let mut create = || unsafe { ucp.ucp_worker_create(within, &params, &mut worker.handle) };
        let (mut status, mut placeholders) =
            (ucp.ignoring_unused_settings(&mut create), Vec::new());
        // A listener that UCX has closed for lack of descriptors keeps its handler, under its number.
        while status == UCS_ERR_ALREADY_EXISTS && placeholders.len() < 8 {
            placeholders.push([(); 16].map(|()| eventfd(0, EventfdFlags::CLOEXEC)));
            status = ucp.ignoring_unused_settings(&mut create);
        }
        ucp.check("make a worker", status)?;
        worker.address = worker.ask_address()?;
        Ok(worker)
    }

    fn ask_address(&self) -> Result<Vec<u8>> {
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

    /// The devices for which UCX has a transport, within its settings and the process's rights.
    /// It tells only in text, with lines like `# resource 1 : md 1 dev 1 flags -- rc_mlx5/mlx5_0:1`.
    pub fn devices(&self) -> Vec<String> {
        let (mut start, mut len) = (null_mut(), 0);
        // SAFETY: the context is live. Closing the stream leaves us `len` bytes at `start` to free.
        let text = unsafe {
            let stream = libc::open_memstream(&mut start, &mut len);
            if stream.is_null() {
                return Vec::new();
            }
            self.ucp.ucp_context_print_info(self.context.1, stream.cast());
            libc::fclose(stream);
            let text = (!start.is_null()).then(|| std::slice::from_raw_parts(start.cast(), len));
            let text = String::from_utf8_lossy(text.unwrap_or_default()).into_owned();
            libc::free(start.cast());
            text
        };
        let words =
            text.lines().filter(|it| it.contains(" resource ")).flat_map(|it| it.split(' '));
        let devices = BTreeSet::from_iter(words.filter_map(|word| Some(word.split_once('/')?.1)));
        devices.into_iter().map(String::from).collect()
    }

    pub fn serves_cuda(&self) -> bool {
        let field_mask = UCP_ATTR_FIELD_MEMORY_TYPES.into();
        let mut facts = ucp_context_attr_t { field_mask, ..Default::default() };
        // SAFETY: the context is live, and `facts` is writable.
        let status = unsafe { self.ucp.ucp_context_query(self.context.1, &mut facts) };
        status == UCS_OK && facts.memory_types & 1 << UCS_MEMORY_TYPE_CUDA != 0
    }

    pub fn caches_registrations(&self) -> bool {
        let is_off = |value: String| matches!(&*value.to_lowercase(), "n" | "no" | "off" | "0");
        !variable("RCACHE_ENABLE").is_some_and(is_off) && self.ucp.has_memory_events()
    }

    /// Says whether anything happened.
    #[inline]
    pub fn progress(&self) -> bool {
        // SAFETY: the worker is live, and our callbacks do not come back here.
        unsafe { self.ucp.ucp_worker_progress(self.handle) != 0 }
    }

    /// A descriptor that the next event makes readable, unless one has come already.
    pub fn arm(&self) -> Option<RawFd> {
        let (ucp, mut events) = (self.ucp, -1);
        // SAFETY: the worker is live, and `events` is writable.
        let is_armed = unsafe {
            ucp.ucp_worker_get_efd(self.handle, &mut events) == UCS_OK
                && ucp.ucp_worker_arm(self.handle) == UCS_OK
        };
        is_armed.then_some(events)
    }

    /// Makes that descriptor readable.
    #[cold]
    pub fn signal(&self) {
        // SAFETY: the worker is live.
        unsafe { self.ucp.ucp_worker_signal(self.handle) };
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is ours, and is not used again.
            unsafe { self.ucp.ucp_worker_destroy(self.handle) };
        }
    }
}
