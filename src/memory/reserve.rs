//! The allocator of the libraries that C and Python load: `malloc`, with a reserve behind it.
//!
//! The reserve is address space, and takes memory only when it is used. It grows with the ranks and
//! the requests, so that it always holds what one call may add to their tables. Its regions are
//! never unmapped, so that allocating and freeing need no lock.

use super::region::Region;
use crate::error::{Result, ensure};
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{NonNull, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

/// The bytes that every process has.
const FIRST: usize = 4 << 20;

#[repr(align(128))]
struct Bytes(#[expect(dead_code, reason = "reached through pointers")] [u8; FIRST]);

static mut BYTES: Bytes = Bytes([0; FIRST]);

static STATIC_REGION: Region = {
    let start = NonNull::new((&raw mut BYTES).cast::<u8>()).unwrap();
    // SAFETY: they are aligned zeros, and nothing else names them.
    unsafe { Region::new(NonNull::slice_from_raw_parts(start, FIRST)) }
};

/// Those that have been needed, of `FIRST << index` bytes each.
static MAPPED_REGIONS: [OnceLock<Region>; 16] = [const { OnceLock::new() }; _];

// Relaxed: whoever frees a piece has seen it counted, and the rest are hints.
/// The bytes of the reserve that are in use.
static TAKEN: AtomicUsize = AtomicUsize::new(0);
/// What a call may take without the reserve growing. The first region also keeps what earlier ones took.
static COVERED: AtomicUsize = AtomicUsize::new(FIRST / 2);
/// One, or zero from when `malloc` has refused until it is seen to work.
static HAS_MEMORY: AtomicU8 = AtomicU8::new(1);

/// For `#[global_allocator]`.
pub struct Allocator;

// SAFETY: each piece is the system's or a region's, as aligned and long as was asked, and goes back
// to where it came from.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let piece = unsafe { System.alloc(layout) };
        if piece.is_null() { take(layout) } else { piece }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise, and the piece is as long as the layout.
        unsafe {
            let reserved =
                || NonNull::new(take(layout)).inspect(|it| it.write_bytes(0, layout.size()));
            let piece = NonNull::new(System.alloc_zeroed(layout)).or_else(reserved);
            piece.map_or(null_mut(), NonNull::as_ptr)
        }
    }

    #[inline]
    unsafe fn dealloc(&self, piece: *mut u8, layout: Layout) {
        if TAKEN.load(Relaxed) == 0 || !give_back(piece, layout) {
            // SAFETY: the caller's promise, and it is the system's.
            unsafe { System.dealloc(piece, layout) }
        }
    }

    #[inline]
    unsafe fn realloc(&self, piece: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the caller's promises, and the two pieces are live and apart.
        unsafe {
            let resized =
                if holds(piece) { null_mut() } else { System.realloc(piece, layout, len) };
            if !resized.is_null() {
                return resized;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(len, layout.align()));
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(piece, len.min(layout.size()));
                self.dealloc(piece, layout);
            }
            moved
        }
    }
}

fn regions() -> impl Iterator<Item = &'static Region> {
    [&STATIC_REGION].into_iter().chain(MAPPED_REGIONS.iter().filter_map(OnceLock::get))
}

#[cold]
fn take(layout: Layout) -> *mut u8 {
    HAS_MEMORY.store(0, Relaxed);
    regions()
        .find_map(|region| region.take(layout))
        .inspect(|_| _ = TAKEN.fetch_add(layout.size(), Relaxed))
        .map_or(null_mut(), NonNull::as_ptr)
}

/// Says whether the piece was the reserve's.
#[cold]
fn give_back(piece: *mut u8, layout: Layout) -> bool {
    let Some(region) = regions().find(|region| region.holds(piece)) else { return false };
    region.give_back(piece, layout);
    TAKEN.fetch_sub(layout.size(), Relaxed);
    true
}

pub(super) fn holds(piece: *const u8) -> bool {
    TAKEN.load(Relaxed) > 0 && regions().any(|region| region.holds(piece))
}

/// Whether `malloc` has refused, and has not been seen to work since.
#[inline(always)]
pub fn is_short() -> bool {
    is_short_or(false)
}

/// One comparison for both, so that a short call pays nothing for the first.
#[inline(always)]
pub(crate) fn is_short_or(other: bool) -> bool {
    u8::from(other) >= HAS_MEMORY.load(Relaxed)
}

/// Whether `malloc` would give so many bytes just now.
pub fn is_available(bytes: usize) -> bool {
    let Ok(layout) = Layout::array::<u8>(bytes.max(1)) else { return false };
    // SAFETY: the layout is not empty, and the piece goes straight back. The hint keeps the two
    // calls from being optimised away.
    let piece = unsafe {
        NonNull::new(std::hint::black_box(System.alloc(layout)))
            .inspect(|piece| System.dealloc(piece.as_ptr(), layout))
    };
    HAS_MEMORY.fetch_and(piece.is_some().into(), Relaxed);
    piece.is_some()
}

/// Whether `malloc` has enough for a few small allocations just now.
pub(crate) fn works() -> bool {
    is_available(64 << 10)
}

/// Lets a call begin that may need `bytes` of the reserve, unless the heap is exhausted.
#[inline]
pub(crate) fn admit(bytes: usize) -> Result<()> {
    if is_short() || bytes > COVERED.load(Relaxed) { admit_with_care(bytes) } else { Ok(()) }
}

/// The same for a call that peers will wait for, with no way to learn that it was refused. It may
/// live off the reserve for a while.
pub(crate) fn admit_awaited() -> Result<()> {
    admit(0).or_else(|why| if TAKEN.load(Relaxed) < FIRST / 8 { Ok(()) } else { Err(why) })
}

#[cold]
fn admit_with_care(bytes: usize) -> Result<()> {
    let has_memory = HAS_MEMORY.swap(1, Relaxed) == 1 || works();
    ensure!(has_memory && cover(bytes).is_some(), NoMemory, "no memory is left on the heap");
    Ok(())
}

/// Adds a region of at least `bytes`, unless there is one.
fn cover(bytes: usize) -> Option<()> {
    if bytes <= COVERED.load(Relaxed) {
        return Some(());
    }
    let mut places = MAPPED_REGIONS.iter().zip((0..).map(|index| FIRST << index));
    let (place, len) = places.find(|&(_, len)| len >= bytes)?;
    let access = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: a new mapping, at an address that the kernel picks.
    let start = unsafe { mmap_anonymous(null_mut(), len, access, MapFlags::PRIVATE) }.ok()?;
    // SAFETY: it is fresh pages.
    let region =
        unsafe { Region::new(NonNull::slice_from_raw_parts(NonNull::new(start.cast())?, len)) };
    if place.set(region).is_err() {
        // SAFETY: another thread's has the place, so this one was never used.
        _ = unsafe { munmap(start, len) };
    }
    COVERED.fetch_max(len, Relaxed);
    Some(())
}
