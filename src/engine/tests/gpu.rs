//! A device whose work runs when the test says so.
//!
//! Its addresses are host addresses with a bit set that makes the host fault on them.

use super::network::Route;
use crate::engine::{AlignedBuffer, Device, DeviceEvent, IpcHandle, Lease, Memory};
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use alloc::boxed::Box;
use alloc::collections::{BTreeSet, VecDeque};
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::any::Any;
use core::cell::{Cell, RefCell};
use core::ptr::with_exposed_provenance_mut;
use fastrand::Rng;

const DEVICE_BIT: usize = 1 << 62;

pub fn on_device(address: usize) -> usize {
    address | DEVICE_BIT
}

pub fn is_on_device(address: usize) -> bool {
    address & DEVICE_BIT != 0
}

pub fn on_host(address: usize) -> usize {
    address & !DEVICE_BIT
}

fn pointer<T>(address: usize) -> *mut T {
    with_exposed_provenance_mut(on_host(address))
}

enum Work {
    Copy { into: usize, from: usize, bytes: usize },
    Add { into: usize, inputs: Vec<usize>, bytes: usize, divisor: u32 },
}

/// Spoils a lease's memory as it is given back, which shows if anything still uses it.
struct Spoiler(usize, usize);

impl Drop for Spoiler {
    fn drop(&mut self) {
        // SAFETY: the device keeps the memory, and outlives its leases.
        unsafe { pointer::<u8>(self.0).write_bytes(0xdd, self.1) };
    }
}

pub struct Gpu {
    rng: RefCell<Rng>,
    failed_attaches: f32,
    has_kernels: bool,
    stream: RefCell<VecDeque<Work>>,
    done: Cell<u64>,
    attaches: Cell<u64>,
    memory: RefCell<Vec<AlignedBuffer>>,
}

impl Gpu {
    pub fn new(mut rng: Rng, failed_attaches: f32) -> Rc<Self> {
        let (has_kernels, (stream, done, attaches, memory)) = (rng.u8(..4) > 0, Default::default());
        Rc::new(Self {
            rng: rng.into(),
            failed_attaches,
            has_kernels,
            stream,
            done,
            attaches,
            memory,
        })
    }

    /// Runs some of the oldest work, and says whether there was any.
    pub fn advance(&self, routes: &mut BTreeSet<Route>) -> bool {
        routes.extend((self.attaches.get() > 0).then_some(Route::Ipc));
        let mut stream = self.stream.borrow_mut();
        let count = self.rng.borrow_mut().usize(1..=3).min(stream.len());
        for work in stream.drain(..count) {
            // SAFETY: the world and the devices keep all their memory until they end.
            unsafe {
                match work {
                    Work::Copy { into, from, bytes } => {
                        pointer::<u8>(into).copy_from(pointer(from), bytes)
                    }
                    Work::Add { into, inputs, bytes, divisor } => {
                        routes.insert(Route::Kernel);
                        for at in (0..bytes).step_by(4) {
                            let words = inputs.iter().map(|input| *pointer::<u32>(input + at));
                            *pointer(into + at) = words.fold(0, u32::wrapping_add) / divisor;
                        }
                    }
                }
            }
        }
        self.done.set(self.done.get() + count as u64);
        count > 0
    }

    fn enqueue(&self, work: Work) -> Result<()> {
        self.stream.borrow_mut().push_back(work);
        Ok(())
    }
}

impl Device for Gpu {
    fn lease(&self, memory: Memory, bytes: usize) -> Result<Lease> {
        let mut buffer = AlignedBuffer::default();
        buffer.fit(bytes)?;
        let at = buffer.as_ptr().expose_provenance();
        self.memory.borrow_mut().push(buffer);
        let at = if memory == Memory::Device { on_device(at) } else { at };
        Ok(Lease::new(at, Rc::new(Spoiler(at, bytes))))
    }

    fn computes(&self, datatype: Datatype, _: Op) -> bool {
        self.has_kernels && datatype == Datatype::Uint32
    }

    unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<()> {
        self.enqueue(Work::Copy { into, from, bytes })
    }

    unsafe fn reduce(
        &self,
        _: (Datatype, Op),
        into: usize,
        inputs: &[usize],
        bytes: usize,
    ) -> Result<()> {
        self.enqueue(Work::Add { into, inputs: inputs.to_vec(), bytes, divisor: 1 })
    }

    unsafe fn divide(&self, _: Datatype, data: usize, bytes: usize, ranks: u32) -> Result<()> {
        self.enqueue(Work::Add { into: data, inputs: [data].into(), bytes, divisor: ranks })
    }

    fn record(&self) -> DeviceEvent {
        DeviceEvent(self.done.get() + self.stream.borrow().len() as u64)
    }

    fn has_passed(&self, event: DeviceEvent) -> Result<bool> {
        Ok(self.done.get() >= event.0)
    }

    fn make_current(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(()))
    }

    fn would_export(&self, _: usize) -> bool {
        self.rng.borrow_mut().bool()
    }

    fn export(&self, data: usize) -> Option<IpcHandle> {
        (self.rng.borrow_mut().u8(..8) > 0)
            .then(|| core::array::from_fn(|at| data.to_ne_bytes()[at % 8]))
    }

    fn attach(&self, handle: &IpcHandle, _: usize) -> Option<Lease> {
        self.attaches.set(self.attaches.get() + 1);
        let works = self.rng.borrow_mut().f32() >= self.failed_attaches;
        works.then(|| Lease::new(usize::from_ne_bytes(handle.as_chunks().0[0]), Rc::new(())))
    }
}
