//! The GPU that the calling thread works on, as far as the client has told the driver.

use super::driver::Driver;
use std::ffi::CStr;

/// The PCI address, as sysfs spells it, of the current context's GPU or else the only visible one.
/// `None` until the client has loaded and initialised the driver.
pub(crate) fn pci_address() -> Option<String> {
    let driver = Driver::loaded()?;
    let (mut device, mut count, mut text) = (0, 0, [0u8; 32]);
    // SAFETY: these write only the variables given, and no more of the text than its length.
    unsafe {
        if driver.cuCtxGetDevice(&mut device).check().is_err() {
            driver.cuDeviceGetCount(&mut count).check().ok().filter(|()| count == 1)?;
            driver.cuDeviceGet(&mut device, 0).check().ok()?;
        }
        let len = text.len() as _;
        driver.cuDeviceGetPCIBusId(text.as_mut_ptr().cast(), len, device).check().ok()?;
    }
    Some(CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?.to_ascii_lowercase())
}
