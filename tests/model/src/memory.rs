//! Atomics and cells with the layout of the real ones. Loom's stand-ins are kept by address.

use core::cell::RefCell;
use core::sync::atomic::Ordering;
use loom::thread::{self, ThreadId};
use real::boxed::Box;
use real::collections::BTreeMap;
use real::rc::Rc;

/// The thread that begins a model is its sender, and all others receive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Side {
    Sender,
    Receiver,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Load,
    Store,
    Fence,
}

#[derive(Default)]
struct Shadow {
    sender: Option<ThreadId>,
    weakened: Option<(Side, Access)>,
    atomics: BTreeMap<usize, Rc<loom::sync::atomic::AtomicU64>>,
    cells: BTreeMap<usize, Rc<loom::cell::UnsafeCell<()>>>,
}

// Loom runs all its threads on one real one.
thread_local!(static SHADOW: RefCell<Shadow> = RefCell::default());

pub fn reset(weakened: Option<(Side, Access)>) {
    SHADOW.set(Shadow { sender: Some(thread::current().id()), weakened, ..Shadow::default() });
}

fn side() -> Side {
    let sender = SHADOW.with_borrow(|shadow| shadow.sender);
    if sender == Some(thread::current().id()) { Side::Sender } else { Side::Receiver }
}

fn ordering(access: Access, asked: Ordering) -> Ordering {
    let weakened = SHADOW.with_borrow(|shadow| shadow.weakened);
    if weakened == Some((side(), access)) { Ordering::Relaxed } else { asked }
}

/// Zeroed shared memory, with an atomic at the start of every 128 bytes, or in each word of so few.
///
/// # Safety
///
/// Zeros are a valid `T`.
pub unsafe fn shared<T>() -> Box<T> {
    // SAFETY: as the caller says.
    let memory: Box<T> = Box::new(unsafe { core::mem::zeroed() });
    let apart = if size_of::<T>() > 128 { 128 } else { 8 };
    let addresses = (0..size_of::<T>()).step_by(apart).map(|at| (&raw const *memory).addr() + at);
    SHADOW.with_borrow_mut(|shadow| shadow.atomics.extend(addresses.map(|at| (at, Rc::default()))));
    memory
}

fn stand_in<T>(place: *const T) -> Rc<loom::cell::UnsafeCell<()>> {
    SHADOW.with_borrow_mut(|shadow| shadow.cells.entry(place.addr()).or_default().clone())
}

/// Tells loom of a plain access: the sender writes, and receivers read.
pub fn touch<T>(place: *const T) {
    match side() {
        Side::Sender => touch_to_write(place),
        Side::Receiver => stand_in(place).with(|_| ()),
    }
}

pub fn touch_to_write<T>(place: *const T) {
    stand_in(place).with_mut(|_| ());
}

#[repr(transparent)]
pub struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub fn get(&self) -> *mut T {
        touch(self.0.get());
        self.0.get()
    }
}

#[repr(transparent)]
pub struct Atomic<T>(T);

pub type AtomicU32 = Atomic<u32>;
pub type AtomicU64 = Atomic<u64>;

impl<T: Into<u64> + TryFrom<u64, Error: core::fmt::Debug>> Atomic<T> {
    fn stand_in(&self) -> Rc<loom::sync::atomic::AtomicU64> {
        SHADOW.with_borrow(|shadow| shadow.atomics[&(&raw const *self).addr()].clone())
    }

    pub fn load(&self, order: Ordering) -> T {
        self.stand_in().load(ordering(Access::Load, order)).try_into().unwrap()
    }

    pub fn store(&self, value: T, order: Ordering) {
        self.stand_in().store(value.into(), ordering(Access::Store, order));
    }

    pub fn compare_exchange(
        &self,
        old: T,
        new: T,
        order: Ordering,
        otherwise: Ordering,
    ) -> Result<u64, u64> {
        let order = ordering(Access::Load, order);
        self.stand_in().compare_exchange(old.into(), new.into(), order, otherwise)
    }

    pub fn fetch_add(&self, value: T, order: Ordering) -> T {
        self.stand_in().fetch_add(value.into(), order).try_into().unwrap()
    }
}

pub fn fence(order: Ordering) {
    if ordering(Access::Fence, order) != Ordering::Relaxed {
        loom::sync::atomic::fence(order);
    }
}
