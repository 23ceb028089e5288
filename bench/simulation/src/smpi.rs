//! What this program calls of SimGrid, of `hooks.cpp` and of libc.

use std::ffi::{c_char, c_int, c_void};

/// A communicator, a datatype, an operation or a request.
pub type Handle = *const c_void;
type In = *const u8;
type Out = *mut u8;

#[rustfmt::skip]
unsafe extern "C" {
    pub safe static MPI_COMM_WORLD: Handle;
    pub safe static smpi_MPI_BYTE: c_void;
    pub safe static smpi_MPI_UNSIGNED: c_void;
    pub safe static smpi_MPI_SUM: c_void;

    pub fn MPI_Init(argc: *mut c_int, argv: *mut c_void);
    pub fn MPI_Comm_rank(comm: Handle, rank: &mut u32);
    pub fn MPI_Isend(data: In, count: c_int, of: Handle, to: u32, tag: u32, comm: Handle, request: &mut Handle);
    pub fn MPI_Irecv(into: Out, count: c_int, of: Handle, from: u32, tag: u32, comm: Handle, request: &mut Handle);
    pub fn MPI_Waitany(count: c_int, requests: *mut Handle, index: &mut u32, status: *mut c_void);

    pub fn MPI_Barrier(comm: Handle);
    pub fn MPI_Bcast(data: Out, count: c_int, of: Handle, root: u32, comm: Handle);
    pub fn MPI_Reduce(src: In, dst: Out, count: c_int, of: Handle, op: Handle, root: u32, comm: Handle);
    pub fn MPI_Allreduce(src: In, dst: Out, count: c_int, of: Handle, op: Handle, comm: Handle);
    pub fn MPI_Reduce_scatter(src: In, dst: Out, counts: *const c_int, of: Handle, op: Handle, comm: Handle);
    pub fn MPI_Allgather(src: In, _: c_int, _: Handle, dst: Out, _: c_int, _: Handle, comm: Handle);
    pub fn MPI_Alltoall(src: In, _: c_int, _: Handle, dst: Out, _: c_int, _: Handle, comm: Handle);
    pub fn MPI_Gather(src: In, _: c_int, _: Handle, dst: Out, _: c_int, _: Handle, root: u32, comm: Handle);
    pub fn MPI_Scatter(src: In, _: c_int, _: Handle, dst: Out, _: c_int, _: Handle, root: u32, comm: Handle);

    /// From then on, this rank's messages take their time but move no bytes.
    pub fn smpi_replay_init(instance: *const c_char, rank: u32, delay: f64);
    pub safe fn simgrid_get_clock() -> f64;
    pub safe fn sg_actor_sleep_until(seconds: f64);

    pub fn hooks_find_hosts(comm: Handle);
    pub safe fn hooks_end_warm_up();
    pub safe fn hooks_set_ups() -> u32;
    pub safe fn hooks_set_overheads(within_host: f64, between_hosts: f64);

    pub fn fork() -> c_int;
    pub safe fn wait(status: &mut c_int) -> c_int;
    pub safe fn _exit(code: c_int) -> !;
}
