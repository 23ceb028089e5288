//! Reading, changing and printing settings. Both kinds of handle are a `Box<Config>`.

use core::ffi::{CStr, c_char, c_int};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use libc::FILE;

use super::*;
use crate::config::{Config, Detail};
use crate::error::{Result, ensure, error};

/// Reads the library's settings from the environment. With an `env_prefix`, `PREFIX_UCC_X`
/// overrides `UCC_X`. A bad setting fails `ucc_context_create`, on all of its ranks.
///
/// # Safety
/// The strings are NULL or end in a zero byte, and `config` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_read(
    env_prefix: *const c_char,
    filename: *const c_char,
    config: *mut ucc_lib_config_h,
) -> ucc_status_t {
    // SAFETY: the caller's promises are those that the helpers ask for.
    guard("ucc_lib_config_read", || unsafe {
        create(config, || {
            Ok(Config::read_unchecked(optional_text(env_prefix, "env_prefix")?, path(filename)))
        })
    })
}

/// Frees the result of `ucc_lib_config_read`.
///
/// # Safety
/// `config` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_release(config: ucc_lib_config_h) {
    // SAFETY: the caller gives the handle up.
    _ = unsafe { free(config.cast::<Config>(), "config") };
}

/// Prints the library's settings.
///
/// # Safety
/// `config` is live, `stream` is open and `title` is NULL or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_print(
    config: ucc_lib_config_h,
    stream: *mut FILE,
    title: *const c_char,
    print_flags: Raw<ucc_config_print_flags_t>,
) {
    // SAFETY: the caller's promises are those that the helpers ask for.
    guard("ucc_lib_config_print", || unsafe {
        print(object(config)?, stream, title, detail(print_flags))
    });
}

/// Changes one of the library's settings. `name` has no `UCC_` in front.
///
/// # Safety
/// `config` is live and the strings end in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_modify(
    config: ucc_lib_config_h,
    name: *const c_char,
    value: *const c_char,
) -> ucc_status_t {
    // SAFETY: the handle is a `Config` that the caller lends us, and the strings are terminated.
    guard("ucc_lib_config_modify", || unsafe {
        let config = non_null(config, "config")?.cast::<Config>().as_mut();
        config.modify_for_client(None, text(name, "name")?, text(value, "value")?)
    })
}

/// Reads a context's settings from the environment, under the library's prefix.
///
/// # Safety
/// `lib_handle` is live, `filename` is NULL or ends in a zero byte, and `config` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_read(
    lib_handle: ucc_lib_h,
    filename: *const c_char,
    config: *mut ucc_context_config_h,
) -> ucc_status_t {
    // SAFETY: a live `ucc_lib_h` is a `Library`; the other promises are those of the helpers.
    guard("ucc_context_config_read", || unsafe {
        create(config, || {
            let library = non_null(lib_handle, "lib_handle")?.cast::<library::Library>().as_ref();
            Ok(library.config.for_context(path(filename))).inspect(Config::report_warnings)
        })
    })
}

/// Frees the result of `ucc_context_config_read`.
///
/// # Safety
/// `config` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_release(config: ucc_context_config_h) {
    // SAFETY: the caller gives the handle up.
    _ = unsafe { free(config.cast::<Config>(), "config") };
}

/// Prints a context's settings.
///
/// # Safety
/// `config` is live, `stream` is open and `title` is NULL or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_print(
    config: ucc_context_config_h,
    stream: *mut FILE,
    title: *const c_char,
    print_flags: Raw<ucc_config_print_flags_t>,
) {
    // SAFETY: the caller's promises are those that the helpers ask for.
    guard("ucc_context_config_print", || unsafe {
        let detail = Detail { components: true, ..detail(print_flags) };
        print(object(config)?, stream, title, detail)
    });
}

/// Changes one of a context's settings. `component` is NULL for the context's own, or else a name
/// such as `tl/ucp`.
///
/// # Safety
/// `config` is live and the strings are NULL or end in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_modify(
    config: ucc_context_config_h,
    component: *const c_char,
    name: *const c_char,
    value: *const c_char,
) -> ucc_status_t {
    // SAFETY: the handle is a `Config` that the caller lends us, and the strings are terminated.
    guard("ucc_context_config_modify", || unsafe {
        let config = non_null(config, "config")?.cast::<Config>().as_mut();
        let component = optional_text(component, "component")?;
        config.modify_for_client(component, text(name, "name")?, text(value, "value")?)?;
        config.report_warnings();
        Ok(())
    })
}

/// Stores a new handle, or NULL on failure.
///
/// # Safety
/// `out` is NULL or writable.
unsafe fn create<H>(out: *mut *mut H, read: impl FnOnce() -> Result<Config>) -> Result<()> {
    let out = non_null(out, "config")?;
    // SAFETY: `out` is not NULL, so it is writable.
    let store = |config: *mut Config| unsafe { out.write(config.cast()) };
    store(core::ptr::null_mut());
    crate::memory::admit_awaited()?;
    read().map(|config| store(Box::into_raw(Box::new(config))))
}

fn detail(flags: Raw<ucc_config_print_flags_t>) -> Detail {
    let has = |flag: ucc_config_print_flags_t| flags.int() & flag as c_int != 0;
    Detail {
        values: has(UCC_CONFIG_PRINT_CONFIG),
        header: has(UCC_CONFIG_PRINT_HEADER),
        help: has(UCC_CONFIG_PRINT_DOC),
        hidden: has(UCC_CONFIG_PRINT_HIDDEN),
        components: false,
    }
}

/// # Safety
/// `stream` is NULL or open, and `title` is NULL or ends in a zero byte.
unsafe fn print(
    config: &Config,
    stream: *mut FILE,
    title: *const c_char,
    detail: Detail,
) -> Result<()> {
    let stream = non_null(stream, "stream")?.as_ptr();
    // SAFETY: the title is NULL or terminated.
    let title = unsafe { bytes(title) }.map_or("UCC configuration".into(), String::from_utf8_lossy);
    let listing = config.listing(&title, detail);
    // SAFETY: the stream is open, and the pointer and length are those of `listing`.
    let written = unsafe { libc::fwrite(listing.as_ptr().cast(), 1, listing.len(), stream) };
    ensure!(written == listing.len(), Io, "cannot write: {}", std::io::Error::last_os_error());
    Ok(())
}

/// # Safety
/// `string` is NULL, or ends in a zero byte and is unchanged for `'a`.
unsafe fn bytes<'a>(string: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: it is not NULL, so it is terminated.
    (!string.is_null()).then(|| unsafe { CStr::from_ptr(string) }.to_bytes())
}

/// # Safety
/// As for [`bytes`].
unsafe fn path<'a>(string: *const c_char) -> Option<&'a Path> {
    // SAFETY: the same promise.
    unsafe { bytes(string) }.filter(|it| !it.is_empty()).map(|it| OsStr::from_bytes(it).as_ref())
}

/// # Safety
/// As for [`bytes`].
unsafe fn optional_text<'a>(string: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the same promise.
    let text = unsafe { bytes(string) }.map(str::from_utf8).transpose();
    text.map_err(|_| error!(InvalidParam, "{name} is not UTF-8"))
}

/// # Safety
/// As for [`bytes`].
unsafe fn text<'a>(string: *const c_char, name: &str) -> Result<&'a str> {
    // SAFETY: the same promise.
    unsafe { optional_text(string, name) }?.ok_or_else(|| error!(InvalidParam, "{name} is NULL"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::ptr::{null, null_mut};

    #[test]
    fn a_change_is_printed_and_null_is_refused() {
        let (name, value, bad) = (c"CLS".as_ptr(), c"hier".as_ptr(), UCC_ERR_INVALID_PARAM);
        let (mut config, mut context) = (null_mut(), core::ptr::dangling_mut());
        let mut printed = [0u8; 8192];
        // SAFETY: each pointer is NULL, or valid for its call.
        unsafe {
            assert_eq!(ucc_lib_config_read(null(), null(), null_mut()), bad);
            assert_eq!(ucc_context_config_read(null_mut(), null(), &mut context), bad);
            assert!(context.is_null());
            assert_eq!(ucc_context_config_modify(context, null(), name, value), bad);
            ucc_context_config_release(context);

            assert_eq!(ucc_lib_config_read(c"TEST".as_ptr(), null(), &mut config), UCC_OK);
            assert_eq!(ucc_lib_config_modify(null_mut(), name, value), bad);
            assert_eq!(ucc_lib_config_modify(config, null(), value), bad);
            assert_eq!(ucc_lib_config_modify(config, name, null()), bad);
            assert_eq!(ucc_lib_config_modify(config, name, value), UCC_OK);

            let stream = libc::fmemopen(printed.as_mut_ptr().cast(), 8192, c"w".as_ptr());
            ucc_lib_config_print(null_mut(), stream, null(), Raw::from_int(3));
            ucc_lib_config_print(config, null_mut(), null(), Raw::from_int(3));
            ucc_lib_config_print(config, stream, c"Title".as_ptr(), Raw::from_int(3));
            libc::fclose(stream);
            ucc_lib_config_release(config);
        }
        assert!(printed.starts_with(b"#\n# Title\n#\n\nUCC_CLS=hier\n"));
    }
}
