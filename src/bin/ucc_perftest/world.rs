//! The library, a context and a team of all ranks, and requests on that team.

use std::ffi::{CStr, CString};
use std::ptr::{null, null_mut};

use ucc::ffi::*;

use crate::Result;
use crate::bootstrap::Bootstrap;
use crate::gpu::Stream;

/// Turns any status but `UCC_OK` into an error.
#[inline]
pub fn check(what: &str, status: impl Into<Raw<ucc_status_t>>) -> Result<()> {
    let status = status.into();
    if status == UCC_OK {
        return Ok(());
    }
    // SAFETY: the result is always a C string.
    let text = unsafe { CStr::from_ptr(ucc_status_string(status)) };
    Err(format!("{what} failed: {}", text.to_string_lossy()).into())
}

/// After an error nothing is torn down: the process exits, and the launcher ends the others.
pub struct World<'a> {
    pub job: &'a Bootstrap,
    pub context: ucc_context_h,
    lib: ucc_lib_h,
    team: ucc_team_h,
    engine: Option<(ucc_ee_h, Stream)>,
}

impl<'a> World<'a> {
    pub fn create(job: &'a Bootstrap) -> Result<Self> {
        Self::with_rules(job, None)
    }

    /// `rules` is a TUNE string that replaces all of the user's.
    pub fn with_rules(job: &'a Bootstrap, rules: Option<&str>) -> Result<Self> {
        let lib_params = ucc_lib_params_t {
            mask: UCC_LIB_PARAM_FIELD_THREAD_MODE.bit(),
            thread_mode: UCC_THREAD_SINGLE.into(),
            ..Default::default()
        };
        let context_params = ucc_context_params_t {
            mask: UCC_CONTEXT_PARAM_FIELD_TYPE | UCC_CONTEXT_PARAM_FIELD_OOB,
            r#type: UCC_CONTEXT_SHARED.into(),
            oob: job.oob,
            ..Default::default()
        };
        let team_params = ucc_team_params_t {
            mask: UCC_TEAM_PARAM_FIELD_OOB
                | UCC_TEAM_PARAM_FIELD_EP
                | UCC_TEAM_PARAM_FIELD_EP_RANGE,
            oob: job.oob,
            ep: job.rank as u64,
            ep_range: UCC_COLLECTIVE_EP_RANGE_CONTIG.into(),
            ..Default::default()
        };
        let (mut lib, mut context, mut team) = (null_mut(), null_mut(), null_mut());
        // SAFETY: each call gets live handles from those before it, and places for its results.
        unsafe {
            let mut config = null_mut();
            check("ucc_lib_config_read", ucc_lib_config_read(null(), null(), &mut config))?;
            let status =
                ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, &lib_params, config, &mut lib);
            ucc_lib_config_release(config);
            check("ucc_init", status)?;

            let mut config = null_mut();
            check("ucc_context_config_read", ucc_context_config_read(lib, null(), &mut config))?;
            if let Some(rules) = rules.map(CString::new).transpose()? {
                let (all, name) = (c"all".as_ptr(), c"TUNE".as_ptr());
                let status = ucc_context_config_modify(config, all, name, rules.as_ptr());
                check("ucc_context_config_modify", status)?;
            }
            let status = ucc_context_create(lib, &context_params, config, &mut context);
            ucc_context_config_release(config);
            check("ucc_context_create", status)?;

            let status = ucc_team_create_post(&mut context, 1, &team_params, &mut team);
            check("ucc_team_create_post", status)?;
            let world = Self { job, context, lib, team, engine: None };
            world.wait("ucc_team_create_test", || ucc_team_create_test(team).into())?;
            Ok(world)
        }
    }

    /// Makes every later run, but for the barriers between them, a triggered one.
    pub fn trigger_on(&mut self, stream: Stream) -> Result<()> {
        let params = ucc_ee_params_t {
            ee_type: UCC_EE_CUDA_STREAM.into(),
            ee_context: stream.handle(),
            ee_context_size: size_of_val(&stream),
        };
        let mut ee = null_mut();
        // SAFETY: the team and the stream are live.
        check("ucc_ee_create", unsafe { ucc_ee_create(self.team, &params, &mut ee) })?;
        self.engine = Some((ee, stream));
        Ok(())
    }

    pub fn destroy(self) -> Result<()> {
        // SAFETY: the handles are live, and requests, which borrow `self`, are gone.
        unsafe {
            if let Some((ee, _)) = self.engine {
                check("ucc_ee_destroy", ucc_ee_destroy(ee))?;
            }
            self.wait("ucc_team_destroy", || ucc_team_destroy(self.team).into())?;
            check("ucc_context_destroy", ucc_context_destroy(self.context))?;
            check("ucc_finalize", ucc_finalize(self.lib))
        }
    }

    /// # Safety
    /// What `args` points to outlives the request, and nothing else uses it during a run.
    #[inline]
    pub unsafe fn init(&self, args: &mut ucc_coll_args_t) -> Result<Request<'_>> {
        let mut handle = null_mut();
        // SAFETY: the caller's promise.
        check("ucc_collective_init", unsafe { ucc_collective_init(args, &mut handle, self.team) })?;
        Ok(Request { world: self, handle })
    }

    pub fn barrier(&self) -> Result<()> {
        let coll_type = UCC_COLL_TYPE_BARRIER.into();
        // SAFETY: a barrier has no buffers.
        let request =
            unsafe { self.init(&mut ucc_coll_args_t { coll_type, ..Default::default() }) }?;
        request.run_plain()?;
        request.finalize()
    }

    #[inline]
    fn wait(&self, what: &str, test: impl Fn() -> Raw<ucc_status_t>) -> Result<()> {
        loop {
            let status = test();
            if status != UCC_INPROGRESS {
                return check(what, status);
            }
            // SAFETY: the context is live.
            check("ucc_context_progress", unsafe { ucc_context_progress(self.context) })?;
        }
    }
}

pub struct Request<'a> {
    world: &'a World<'a>,
    handle: ucc_coll_req_h,
}

impl Request<'_> {
    /// Posts the collective and waits for it.
    #[inline]
    pub fn run(&self) -> Result<()> {
        match &self.world.engine {
            None => self.run_plain(),
            Some((ee, stream)) => self.run_triggered(*ee).and_then(|()| stream.wait()),
        }
    }

    fn run_triggered(&self, ee: ucc_ee_h) -> Result<()> {
        let ev_type = UCC_EVENT_COMPUTE_COMPLETE.into();
        let mut event = ucc_ev_t { ev_type, req: self.handle, ..Default::default() };
        let mut posted = null_mut();
        // SAFETY: as for a plain run, and the engine is live.
        unsafe {
            check("ucc_collective_triggered_post", ucc_collective_triggered_post(ee, &mut event))?;
            check("ucc_ee_get_event", ucc_ee_get_event(ee, &mut posted))?;
            check("ucc_ee_ack_event", ucc_ee_ack_event(ee, posted))?;
            self.world.wait("the collective", || (*self.handle).status)
        }
    }

    #[inline]
    fn run_plain(&self) -> Result<()> {
        // SAFETY: the request is live, and only this thread's progress calls write its status.
        unsafe {
            check("ucc_collective_post", ucc_collective_post(self.handle))?;
            self.world.wait("the collective", || (*self.handle).status)
        }
    }

    #[inline]
    pub fn finalize(self) -> Result<()> {
        // SAFETY: the request is live, and this is its last use.
        check("ucc_collective_finalize", unsafe { ucc_collective_finalize(self.handle) })
    }
}
