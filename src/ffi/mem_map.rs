//! Handles for mapped memory.
//!
//! No transport needs memory registered ahead of a collective, so a handle only describes its
//! segment. Clients copy its bytes to other ranks, into memory from `malloc`, and expect
//! `ucc_mem_unmap` to `free` the original and the copies alike.

use core::ops::Range;
use core::ptr::{NonNull, null_mut};

use super::*;
use crate::error::{Result, ensure, error};

/// The bytes of a handle.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
struct Blob {
    magic: [u8; 8],
    address: u64,
    len: u64,
    /// Ties the fields together, so that a partial or damaged copy is noticed.
    check: u64,
}

impl Blob {
    const MAGIC: [u8; 8] = *b"uccrsmh1";

    fn new(address: u64, len: u64) -> Self {
        Self { magic: Self::MAGIC, address, len, check: !address ^ len.rotate_left(32) }
    }
}

fn addresses(start: usize, len: usize) -> Range<usize> {
    start..start.saturating_add(len)
}

/// The addresses of the segment behind a handle. Refuses bytes that no export wrote.
///
/// # Safety
/// `handle` is NULL, or has 8 readable bytes, and a whole blob's if those are the magic.
pub(super) unsafe fn segment(handle: ucc_mem_map_mem_h) -> Result<Range<usize>> {
    let blob = non_null(handle.cast::<Blob>(), "*memh")?;
    // SAFETY: the caller's promise; the magic is read first.
    unsafe { (blob.cast::<[u8; 8]>().read() == Blob::MAGIC).then(|| blob.read_unaligned()) }
        .filter(|blob| *blob == Blob::new(blob.address, blob.len))
        .map(|blob| addresses(blob.address as usize, blob.len as usize))
        .ok_or_else(|| {
            error!(InvalidParam, "*memh is not a whole copy of a handle that ucc-rs exported")
        })
}

/// The addresses of each segment of a list.
///
/// # Safety
/// The list is NULL, or has `n_segments` entries.
pub(super) unsafe fn segments(params: &ucc_mem_map_params_t) -> Vec<Range<usize>> {
    let count = if params.segments.is_null() { 0 } else { params.n_segments as usize };
    // SAFETY: the caller's promise.
    let entries = (0..count).map(|index| unsafe { params.segments.add(index).read() });
    entries.map(|entry| addresses(entry.address.expose_provenance(), entry.len)).collect()
}

/// Allocates the handle of the one segment in `params`.
///
/// # Safety
/// `params` is NULL or readable, and so are its segments.
unsafe fn export(params: *const ucc_mem_map_params_t) -> Result<NonNull<Blob>> {
    // SAFETY: the caller's promise.
    let ucc_mem_map_params_t { segments, n_segments } =
        unsafe { non_null(params, "params")?.read() };
    ensure!(n_segments == 1, InvalidParam, "a handle maps one segment, not {n_segments}");
    // SAFETY: the caller's promise.
    let ucc_mem_map_t { address, len } = unsafe { non_null(segments, "params->segments")?.read() };
    ensure!(!address.is_null() || len == 0, InvalidParam, "the segment of {len} bytes is at NULL");
    ensure!(
        address.addr().checked_add(len).is_some(),
        InvalidParam,
        "the segment of {len} bytes at {address:p} runs past the end of memory"
    );

    // SAFETY: `malloc` has no preconditions.
    let blob = NonNull::new(unsafe { libc::malloc(size_of::<Blob>()) }.cast::<Blob>())
        .ok_or_else(|| error!(NoMemory, "no memory for a handle"))?;
    // SAFETY: the allocation is fresh, and large and aligned enough.
    unsafe { blob.write(Blob::new(address.expose_provenance() as u64, len as u64)) };
    Ok(blob)
}

/// Exports or imports the handle of a segment of memory.
///
/// An export takes one segment in `params`, and gives a handle of `*memh_size` bytes in `*memh`.
/// To import, copy those bytes into memory from `malloc` and point `*memh` at it: the copy becomes
/// a handle, and `*memh_size` becomes 0. Release either kind with `ucc_mem_unmap`.
///
/// # Safety
/// `memh` and `memh_size` are writable. For an export, `params` and its segment list are readable.
/// For an import, `*memh` is readable, and `memh_size` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_mem_map(
    context: ucc_context_h,
    mode: Raw<ucc_mem_map_mode_t>,
    params: *const ucc_mem_map_params_t,
    memh_size: *mut usize,
    memh: *mut ucc_mem_map_mem_h,
) -> ucc_status_t {
    guard("ucc_mem_map", || {
        non_null(context, "context")?;
        let memh = non_null(memh, "memh")?;
        match mode.get() {
            // SAFETY: the caller's promise.
            Some(UCC_MEM_MAP_MODE_EXPORT) => unsafe {
                let memh_size = non_null(memh_size, "memh_size")?;
                memh.write(export(params)?.as_ptr().cast());
                memh_size.write(size_of::<Blob>());
                Ok(())
            },
            // SAFETY: the caller's promise.
            Some(UCC_MEM_MAP_MODE_IMPORT) => unsafe {
                segment(memh.read())?;
                if !memh_size.is_null() {
                    memh_size.write(0);
                }
                Ok(())
            },
            Some(UCC_MEM_MAP_MODE_EXPORT_OFFLOAD | UCC_MEM_MAP_MODE_IMPORT_OFFLOAD) => {
                Err(error!(NotSupported, "{mode:?} needs an offload device, and none is supported"))
            }
            _ => Err(error!(InvalidParam, "{mode:?} is not a mode")),
        }
    })
}

/// Releases an exported or imported handle with `free`, and sets `*memh` to NULL.
///
/// # Safety
/// `memh` is writable, and `*memh` is a handle in memory from `malloc`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_mem_unmap(memh: *mut ucc_mem_map_mem_h) -> ucc_status_t {
    guard("ucc_mem_unmap", || {
        let memh = non_null(memh, "memh")?;
        // SAFETY: the caller's promise.
        unsafe {
            segment(memh.read())?;
            libc::free(memh.replace(null_mut()));
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(
        mode: impl Into<Raw<ucc_mem_map_mode_t>>,
        segments: &mut [ucc_mem_map_t],
        size: &mut usize,
        handle: &mut ucc_mem_map_mem_h,
    ) -> ucc_status_t {
        let n_segments = segments.len() as u64;
        let params = ucc_mem_map_params_t { segments: segments.as_mut_ptr(), n_segments };
        // SAFETY: the context is never read, and the tests pass NULL or whole handles.
        unsafe { ucc_mem_map(NonNull::dangling().as_ptr(), mode.into(), &params, size, handle) }
    }

    fn segment(address: usize, len: usize) -> ucc_mem_map_t {
        ucc_mem_map_t { address: core::ptr::without_provenance_mut(address), len }
    }

    #[test]
    fn only_an_intact_copy_is_imported() {
        let (mut size, mut handle) = (0, null_mut());
        assert_eq!(
            map(UCC_MEM_MAP_MODE_EXPORT, &mut [segment(4096, 64)], &mut size, &mut handle),
            UCC_OK
        );
        // SAFETY: both handles come from `malloc` and have `size` bytes.
        unsafe {
            let mut copy = libc::malloc(size);
            copy.copy_from(handle, size);
            for at in 0..size_of::<Blob>() {
                *copy.cast::<u8>().add(at) ^= 1;
                let status = map(UCC_MEM_MAP_MODE_IMPORT, &mut [], &mut size, &mut copy);
                assert_eq!(status, UCC_ERR_INVALID_PARAM, "byte {at}");
                *copy.cast::<u8>().add(at) ^= 1;
            }
            assert_eq!(map(UCC_MEM_MAP_MODE_IMPORT, &mut [], &mut size, &mut copy), UCC_OK);
            assert_eq!(size, 0);
            for handle in [&mut handle, &mut copy] {
                assert_eq!(ucc_mem_unmap(handle), UCC_OK);
                assert!(handle.is_null());
                assert_eq!(ucc_mem_unmap(handle), UCC_ERR_INVALID_PARAM);
            }
        }
    }

    #[test]
    fn bad_arguments_make_no_handle() {
        let (mut size, mut handle) = (0, null_mut());
        let good = segment(4096, 64);
        for mut segments in
            [vec![], vec![good; 2], vec![segment(0, 1)], vec![segment(2, usize::MAX)]]
        {
            let status = map(UCC_MEM_MAP_MODE_EXPORT, &mut segments, &mut size, &mut handle);
            assert_eq!(status, UCC_ERR_INVALID_PARAM);
        }
        assert_eq!(
            map(Raw::from_int(77), &mut [good], &mut size, &mut handle),
            UCC_ERR_INVALID_PARAM
        );
        assert!(handle.is_null());
    }
}
