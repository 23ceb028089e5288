//! Our own copy of the world, over which the ranks connect.

use crate::abi::*;
use crate::layer::private_copy;
use crate::library::{Mpi, SUCCESS, Status, symbol};
use crate::network::Network;
use std::ffi::{c_int, c_void};
use std::time::Duration;
use ucc::Error;
use ucc::native::{Oob, PointToPoint, io_error};

pub struct World {
    pub mpi: &'static Mpi,
    pub comm: Handle,
    pub rank: u32,
    size: u32,
}

impl World {
    /// # Safety
    ///
    /// All ranks of the world call this, and the MPI may be called until [`Self::close`].
    pub unsafe fn new(mpi: &'static Mpi) -> Self {
        // SAFETY: as the caller says.
        unsafe {
            let comm = private_copy(mpi, MPI_COMM_WORLD);
            let (rank, size) = mpi.place_in(comm);
            Self { mpi, comm, rank, size }
        }
    }

    /// A barrier, during which it calls `idle`.
    pub fn wait_for_all(&self, idle: impl Fn()) {
        // SAFETY: the promise made to `new`.
        self.wait(|request| unsafe { (self.mpi.Ibarrier)(self.comm, request) }, idle);
    }

    /// Keeps an older MPICH over UCX's TCP from hanging at the end of `MPI_Finalize`.
    ///
    /// There a rank waits for an answer from each peer that it has sent to, and then answers nobody.
    /// That ends only if all have sent to each other, and none answers before it has asked too.
    pub fn prepare_disconnection(&self) {
        /// For the other ranks to leave the MPI's progress loop.
        const GRACE: Duration = Duration::from_millis(50);
        /// TCP is rare beyond so many ranks, and their number of pairs is not small.
        const MOST_RANKS: u32 = 512;
        // SAFETY: every symbol has an address.
        let has = |name| unsafe { symbol::<usize>(name) }.is_some();
        let is_affected =
            self.mpi.abi == Abi::Mpich && has("ucp_disconnect_nb") && !has("PMPIX_Async_start");
        if !is_affected || self.size > MOST_RANKS {
            return;
        }
        let (ranks, byte) = (self.size as usize, self.mpi.handle(MPI_BYTE));
        let (ones, places) = (vec![1; ranks], Vec::from_iter(0..self.size.cast_signed()));
        let (ones, places, mut bytes) = (ones.as_ptr(), places.as_ptr(), vec![0u8; 2 * ranks]);
        let (from, into) = bytes.split_at_mut(ranks);
        // SAFETY: the promise made to `new`, and the arrays have an entry for each rank.
        let exchange = |request: &mut _| unsafe {
            let (from, into) = (from.as_ptr(), into.as_mut_ptr());
            (self.mpi.Ialltoallv)(
                from, ones, places, byte, into, ones, places, byte, self.comm, request,
            )
        };
        self.wait(exchange, || {});
        std::thread::sleep(GRACE);
    }

    /// Waits for the request that `start` makes, with the core given away.
    fn wait(&self, start: impl FnOnce(&mut Handle) -> c_int, idle: impl Fn()) {
        let (mut request, mut has_ended) = (Handle(0), 0);
        let mut result = start(&mut request);
        while result == SUCCESS && has_ended == 0 {
            idle();
            std::thread::sleep(Duration::from_micros(100));
            // SAFETY: the request is live until it has ended.
            result =
                unsafe { (self.mpi.Test)(&mut request, &mut has_ended, &mut Status::default()) };
        }
    }

    /// # Safety
    ///
    /// Nothing uses the communicator afterwards.
    pub unsafe fn close(&self) {
        // SAFETY: as the caller says.
        unsafe { (self.mpi.Comm_free)(&mut { self.comm }) };
    }
}

fn check(status: c_int) -> Result<(), Error> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(io_error(format_args!("the MPI's allgather failed with error {status}"))),
    }
}

/// It does not block, as MPICH would then keep a core that another rank may need.
impl Oob for World {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    unsafe fn post(&self, mine: *mut u8, all: *mut u8, len: usize) -> Result<*mut c_void, Error> {
        let (mut request, byte, len) = (Handle(0), self.mpi.handle(MPI_BYTE), len as c_int);
        // SAFETY: the caller vouches for the buffers.
        check(unsafe {
            (self.mpi.Iallgather)(mine, len, byte, all, len, byte, self.comm, &mut request)
        })?;
        Ok(std::ptr::without_provenance_mut(request.0))
    }

    unsafe fn test(&self, request: *mut c_void) -> Result<bool, Error> {
        let mut has_ended = 0;
        // SAFETY: the request is live until this says that it has ended.
        check(unsafe {
            (self.mpi.Test)(&mut Handle(request.addr()), &mut has_ended, &mut Status::default())
        })?;
        Ok(has_ended != 0)
    }

    /// The last test has done that.
    unsafe fn free(&self, _request: *mut c_void) -> Result<(), Error> {
        Ok(())
    }

    fn network(&self) -> Option<Box<dyn PointToPoint>> {
        // SAFETY: the job is closed before the communicator is, and we make only collectives on that.
        Some(Box::new(unsafe { Network::new(self.mpi, self.comm) }))
    }
}
