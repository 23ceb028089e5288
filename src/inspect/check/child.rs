//! Tries things in a process that may die of them.

use std::io::{self, Read, Write};

/// Makes an attempt that may be fatal, such as a filtered system call or a mixture of UCX versions.
pub(super) fn in_child(attempt: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
    let (mut reader, mut writer) = io::pipe()?;
    // SAFETY: `ucc_info` has one thread, so the child may do anything. It never returns.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    } else if child == 0 {
        _ = writeln!(writer, "{}", attempt().err().map(|why| why.to_string()).unwrap_or_default());
        // SAFETY: the call has no requirements.
        unsafe { libc::_exit(0) };
    }
    drop(writer);
    let mut answer = String::new();
    reader.read_to_string(&mut answer)?;
    // SAFETY: the status may be null.
    unsafe { libc::waitpid(child, std::ptr::null_mut(), 0) };
    match answer.strip_suffix('\n') {
        Some("") => Ok(()),
        Some(why) => Err(io::Error::other(why)),
        None => Err(io::Error::other("it kills the process that tries")),
    }
}
