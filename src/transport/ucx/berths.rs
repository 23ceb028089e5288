//! The device memory that UCX sends from and receives into. Only the rank's own calls come here.
//!
//! A berth is registered once and kept until the worker is gone, so no message waits for the card
//! to pin memory, and nothing depends on UCX's registration cache or on its hooks in CUDA.

use super::Ucx;
use super::dock::Job;
use super::station::Station;
use crate::config::log::log;
use crate::engine::{Cargo, Device, Direct, Header, Lease, Memory, Peer};
use crate::error::{Result, ensure, error};
use std::rc::Rc;

/// Berths are powers of two, from this size.
const SMALLEST: usize = 128 << 10;
/// The bytes of all berths. Some GPUs can show a card only 256 MiB.
const BUDGET: usize = 128 << 20;

struct Berth {
    /// Shared with the step that has leased it.
    memory: Rc<Lease>,
    len: usize,
}

#[derive(Default)]
pub(super) struct Berths {
    /// In the order of the dock's regions.
    all: Vec<Berth>,
    /// The first to ask. One worker can be progressed in only one CUDA context.
    device: Option<Rc<dyn Device>>,
    /// No more berths are to be made.
    closed: bool,
    serial: u32,
}

impl Berths {
    fn lease(&mut self, station: &mut Station, bytes: usize) -> Option<Lease> {
        let len = bytes.max(SMALLEST).next_power_of_two();
        let is_free = |(index, berth): (usize, &Berth)| {
            berth.len == len && Rc::strong_count(&berth.memory) == 1 && station.reclaim(index)
        };
        let index = match self.all.iter().enumerate().position(is_free) {
            Some(index) => index,
            None if self.closed || self.bytes() + len > BUDGET => return None,
            None => self.grow(station, len)?,
        };
        let memory = self.all[index].memory.clone();
        Some(Lease::new(memory.at, memory))
    }

    fn bytes(&self) -> usize {
        self.all.iter().map(|berth| berth.len).sum()
    }

    fn grow(&mut self, station: &mut Station, len: usize) -> Option<usize> {
        match make_berth(station, &**self.device.as_ref()?, len) {
            Ok(berth) => self.all.push(berth),
            Err(why) => {
                log!(Debug, "device messages between nodes are staged: {why}");
                self.closed = true;
                return None;
            }
        }
        if self.all.len() == 1 {
            log!(Debug, "long device messages between nodes go straight to UCX");
        }
        Some(self.all.len() - 1)
    }

    fn job(&self, peer: Peer, cargo: Cargo, report: Header) -> Job {
        let end = cargo.at + report.rest as usize;
        let holds =
            |berth: &Berth| berth.memory.at <= cargo.at && end <= berth.memory.at + berth.len;
        let region = self.all.iter().position(holds).expect("cargo lies in a berth");
        Job { peer, cargo, region, report }
    }
}

fn make_berth(station: &mut Station, device: &dyn Device, len: usize) -> Result<Berth> {
    let Some(serves_cuda) = station.worker.serves_cuda else {
        return Err(error!(NotSupported, "UCC_CUDA_DIRECT is n"));
    };
    ensure!(serves_cuda, NotSupported, "UCX {} serves no CUDA memory", station.worker.version());
    let memory = Rc::new(device.lease(Memory::Device, len)?);
    // SAFETY: the berths and their device are dropped after the station.
    unsafe { station.register(device, memory.at, len) }?;
    Ok(Berth { memory, len })
}

impl Direct for Ucx {
    fn berth(&mut self, device: &Rc<dyn Device>, bytes: usize) -> Option<Lease> {
        let Self(janitor, berths) = self;
        let is_ours = Rc::ptr_eq(berths.device.get_or_insert_with(|| device.clone()), device);
        is_ours.then(|| berths.lease(janitor.lock().attend(), bytes))?
    }

    fn ship(&mut self, to: Peer, cargo: Cargo, report: Header) {
        self.0.lock().attend().ship(self.1.job(to, cargo, report));
    }

    fn expect(&mut self, from: Peer, cargo: Cargo, report: Header) {
        self.0.lock().attend().expect(self.1.job(from, cargo, report));
    }

    fn next_serial(&mut self) -> u32 {
        self.1.serial = self.1.serial.wrapping_add(1);
        self.1.serial
    }
}
