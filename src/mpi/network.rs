//! The MPI's own point-to-point calls, on our copy of the world, as the network between nodes.

use crate::abi::*;
use crate::library::{Mpi, SUCCESS, Status, symbol};
use crate::nonblocking::Hook;
use std::ffi::c_int;
use std::io;
use ucc::native::{PointToPoint, Posted};

type IsComplete = unsafe extern "C" fn(Handle) -> c_int;

pub struct Network {
    mpi: &'static Mpi,
    comm: Handle,
    byte: Handle,
    /// MPICH's test that makes no progress. It came with MPICH's hook.
    is_complete: Option<IsComplete>,
    /// The arrays of `MPI_Testsome`, whose elements are as long as any ABI's.
    handles: Vec<Handle>,
    places: Vec<c_int>,
    statuses: Vec<Status>,
}

impl Network {
    /// # Safety
    ///
    /// The MPI may be called while this lives, and nothing else sends on `comm`, which returns errors.
    pub unsafe fn new(mpi: &'static Mpi, comm: Handle) -> Self {
        // SAFETY: that is its type in MPICH's header.
        let is_complete = unsafe { symbol("PMPIX_Request_is_complete") };
        let (handles, places, statuses) = Default::default();
        Self { mpi, comm, byte: mpi.handle(MPI_BYTE), is_complete, handles, places, statuses }
    }

    /// # Safety
    ///
    /// As for [`PointToPoint::test`].
    unsafe fn test_some(&mut self, requests: &[Posted], ended: &mut Vec<usize>) -> io::Result<()> {
        let Self { mpi, handles, places, statuses, .. } = self;
        // Open MPI's `MPI_Testsome` reports what its progress has ended only in the next call.
        if let &[Posted(only)] = requests {
            let mut has_ended = 0;
            // SAFETY: the request is live.
            let status =
                unsafe { (mpi.Test)(&mut Handle(only), &mut has_ended, &mut Status::default()) };
            ended.extend((has_ended != 0).then_some(0));
            return check("MPI_Test", status);
        }
        if handles.len() < requests.len() {
            handles.resize(requests.len(), Handle(0));
            places.resize(requests.len(), 0);
            statuses.resize_with(requests.len(), Status::default);
        }
        let (handles, mut count) = (handles.as_mut_ptr(), 0);
        // SAFETY: the requests are live, and each array has room for all of them.
        let status = unsafe {
            for (place, request) in requests.iter().enumerate() {
                mpi.write(handles, place, Handle(request.0));
            }
            let len = requests.len() as c_int;
            (mpi.Testsome)(len, handles, &mut count, places.as_mut_ptr(), statuses.as_mut_ptr())
        };
        ended.extend(places[..count.max(0) as usize].iter().map(|&place| place as usize));
        check("MPI_Testsome", status)
    }
}

fn check(function: &str, status: c_int) -> io::Result<()> {
    match status {
        SUCCESS => Ok(()),
        _ => Err(io::Error::other(format!("{function} failed with error {status}"))),
    }
}

impl PointToPoint for Network {
    /// Every MPI has so many, and more would gain nothing.
    fn largest_tag(&self) -> u32 {
        32767
    }

    unsafe fn send(&mut self, to: u32, tag: u32, data: *const [u8]) -> io::Result<Posted> {
        let (mut request, len) = (Handle(0), data.len() as c_int);
        let (to, tag) = (to.cast_signed(), tag.cast_signed());
        // SAFETY: the caller vouches for the buffer.
        let status = unsafe {
            (self.mpi.Isend)(data.cast(), len, self.byte, to, tag, self.comm, &mut request)
        };
        check("MPI_Isend", status).map(|()| Posted(request.0))
    }

    unsafe fn recv(&mut self, from: u32, tag: u32, into: *mut [u8]) -> io::Result<Posted> {
        let (mut request, len, tag) = (Handle(0), into.len() as c_int, tag.cast_signed());
        let from = from.cast_signed();
        // SAFETY: the caller vouches for the buffer.
        let status = unsafe {
            (self.mpi.Irecv)(into.cast(), len, self.byte, from, tag, self.comm, &mut request)
        };
        check("MPI_Irecv", status).map(|()| Posted(request.0))
    }

    unsafe fn test(&mut self, requests: &[Posted], ended: &mut Vec<usize>) -> io::Result<()> {
        let Some(is_complete) = self.is_complete.filter(|_| Hook::is_inside()) else {
            // SAFETY: the caller's promise.
            return unsafe { self.test_some(requests, ended) };
        };
        for (place, &Posted(request)) in requests.iter().enumerate() {
            // SAFETY: the request is live. A wait for a complete one makes no progress either.
            unsafe {
                if is_complete(Handle(request)) != 0 {
                    ended.push(place);
                    let status = (self.mpi.Wait)(&mut Handle(request), &mut Status::default());
                    check("MPI_Wait", status)?;
                }
            }
        }
        Ok(())
    }

    unsafe fn cancel(&mut self, receive: Posted) {
        // SAFETY: the request is live.
        unsafe { (self.mpi.Cancel)(&mut Handle(receive.0)) };
    }

    unsafe fn free(&mut self, request: Posted) {
        // SAFETY: the request is live.
        unsafe { (self.mpi.Request_free)(&mut Handle(request.0)) };
    }
}
