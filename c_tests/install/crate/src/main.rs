//! A dependant of the crate. It sums the ranks that `ucc_run` started, and prints the result.

use std::ptr::{null, null_mut};
use ucc::ffi::*;

fn main() {
    let (mut lib_config, mut context_config, mut request) = (null_mut(), null_mut(), null_mut());
    let (mut lib, mut context, mut team) = (null_mut(), null_mut(), null_mut());
    let mut oob = ucc_oob_coll_t::default();
    let ok = |status| assert!(status == UCC_OK);
    // SAFETY: each call gets live handles from those before it, and places for its results.
    unsafe {
        ok(uccx_run_oob(&mut oob));
        ok(ucc_lib_config_read(null(), null(), &mut lib_config));
        ok(ucc_init_version(1, 8, &Default::default(), lib_config, &mut lib));
        ok(ucc_context_config_read(lib, null(), &mut context_config));
        let mask = UCC_CONTEXT_PARAM_FIELD_OOB.bit();
        let params = ucc_context_params_t { mask, oob, ..Default::default() };
        ok(ucc_context_create(lib, &params, context_config, &mut context));
        let mask = UCC_TEAM_PARAM_FIELD_OOB.bit();
        let params = ucc_team_params_t { mask, oob, ..Default::default() };
        ok(ucc_team_create_post(&mut context, 1, &params, &mut team));
        while ucc_team_create_test(team) == UCC_INPROGRESS {
            ok(ucc_context_progress(context));
        }

        let (mut value, mut sum) = (oob.oob_ep + 1, 0);
        let buffer = |at: *mut u32| ucc_coll_buffer_info_t {
            buffer: at.cast(),
            count: 1,
            datatype: UCC_DT_UINT32,
            mem_type: UCC_MEMORY_TYPE_HOST.into(),
        };
        let mut args = ucc_coll_args_t {
            coll_type: UCC_COLL_TYPE_ALLREDUCE.into(),
            op: UCC_OP_SUM.into(),
            ..Default::default()
        };
        (args.src.info, args.dst.info) = (buffer(&mut value), buffer(&mut sum));
        ok(ucc_collective_init_and_post(&mut args, &mut request, team));
        while (&raw const (*request).status).read_volatile() == UCC_INPROGRESS {
            ok(ucc_context_progress(context));
        }
        ok(ucc_collective_finalize(request));
        println!("{sum}");
    }
}
