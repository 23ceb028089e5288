//! What the standard library would supply: a heap, a console and an end to a panic.
//!
//! The C library starts the program, and stands in for a board's serial port and reset line.

use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::fmt::{self, Write};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[link(name = "c")]
unsafe extern "C" {
    fn write(file: i32, bytes: *const u8, len: usize) -> isize;
    safe fn abort() -> !;
}

pub fn print(text: &str) {
    // SAFETY: the text is readable for its length.
    unsafe { write(1, text.as_ptr(), text.len()) };
}

struct Console;

impl Write for Console {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        print(text);
        Ok(())
    }
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo<'_>) -> ! {
    _ = writeln!(Console, "{info}");
    abort()
}

// Linux's prebuilt `alloc` names these two, though nothing unwinds. A bare-metal target's does not.
#[unsafe(no_mangle)]
extern "C" fn rust_eh_personality() {}

#[unsafe(no_mangle)]
extern "C" fn _Unwind_Resume() -> ! {
    abort()
}

const HEAP_BYTES: usize = 1 << 20;

/// Hands out one array from front to back, and takes nothing back.
struct Heap {
    bytes: UnsafeCell<[u8; HEAP_BYTES]>,
    used: AtomicUsize,
}

#[global_allocator]
static HEAP: Heap = Heap { bytes: UnsafeCell::new([0; HEAP_BYTES]), used: AtomicUsize::new(0) };

// SAFETY: each byte is given to one caller only.
unsafe impl Sync for Heap {}

// SAFETY: each block is aligned, and lies in a part of the array that was reserved for it alone.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let reserve = |used: usize| {
            used.checked_add(layout.size() + layout.align()).filter(|&end| end <= HEAP_BYTES)
        };
        // Relaxed: the count publishes nothing.
        self.used.fetch_update(Relaxed, Relaxed, reserve).map_or(core::ptr::null_mut(), |used| {
            let start = self.bytes.get().cast::<u8>().wrapping_add(used);
            start.map_addr(|address| address.next_multiple_of(layout.align()))
        })
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}
