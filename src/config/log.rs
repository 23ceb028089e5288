//! The log: whole lines, to `UCC_LOG_FILE` or else to a standard stream.
//!
//! What the user asked for, by a level above the default, a trace or a summary, goes to standard
//! output, as in libucc. Other lines go to standard error, and so stay out of a program's results.
//!
//! It is usable from the first call on, at the default level, and a line that cannot be written is
//! dropped: there is nowhere left to report that.

use crate::threads::lock;
use std::fmt;
use std::fs::File;
use std::io::{self, Write};
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd};
use std::panic::Location;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU8, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};

/// How much is logged. Each level includes those before it; none of ours is finer than `Trace`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Level {
    Fatal,
    Error,
    #[default]
    Warn,
    Diag,
    Info,
    Debug,
    Trace,
    Req,
    Data,
    Async,
    Func,
    Poll,
}

impl Level {
    #[rustfmt::skip]
    pub const ALL: [Self; 12] = [
        Self::Fatal, Self::Error, Self::Warn, Self::Diag, Self::Info, Self::Debug, Self::Trace,
        Self::Req, Self::Data, Self::Async, Self::Func, Self::Poll,
    ];

    pub fn name(self) -> String {
        format!("{self:?}").to_ascii_uppercase()
    }
}

/// Relaxed everywhere: the level publishes no other memory.
static LEVEL: AtomicU8 = AtomicU8::new(Level::Warn as u8);

/// The file or the stream that `UCC_LOG_FILE` names.
static DESTINATION: Mutex<Option<Box<dyn AsRawFd + Send>>> = Mutex::new(None);

/// `log!(Warn, "rank {rank} is slow")` writes a line if `UCC_LOG_LEVEL` asks for it.
macro_rules! log {
    ($level:ident, $($message:tt)+) => {
        if $crate::config::log::enabled($crate::config::log::Level::$level) {
            $crate::config::log::write($crate::config::log::Level::$level, format_args!($($message)+))
        }
    };
}

pub(crate) use log;

#[inline]
pub(crate) fn enabled(level: Level) -> bool {
    level as u8 <= LEVEL.load(Ordering::Relaxed)
}

/// Writes a line whatever the level of the log.
#[cold]
#[track_caller]
pub(crate) fn write(level: Level, message: fmt::Arguments<'_>) {
    let line = line(level, Location::caller(), message);
    let destination = lock(&DESTINATION);
    let fd = match &*destination {
        Some(named) => named.as_raw_fd(),
        None if level > Level::Warn || enabled(Level::Diag) => libc::STDOUT_FILENO,
        None => libc::STDERR_FILENO,
    };
    // Unbuffered, so that lines of different ranks do not interleave and a crash loses none.
    // SAFETY: the lock keeps our file open, and the descriptor is only written to, never closed.
    _ = ManuallyDrop::new(unsafe { File::from_raw_fd(fd) }).write_all(line.as_bytes());
}

/// Logs a line, unless this process has done so before.
#[track_caller]
pub(crate) fn once(level: Level, line: impl fmt::Display) {
    static SAID: Mutex<Vec<String>> = Mutex::new(Vec::new());
    if !enabled(level) {
        return;
    }
    let (mut said, line) = (lock(&SAID), line.to_string());
    if !said.contains(&line) {
        write(level, format_args!("{line}"));
        said.push(line);
    }
}

pub(super) fn set_level(level: Level) {
    LEVEL.store(level as u8, Ordering::Relaxed);
}

/// Sends the log to the file or stream that `pattern` names, unless it is empty.
pub(super) fn set_file(pattern: &str) -> io::Result<()> {
    let destination: Option<Box<dyn AsRawFd + Send>> = match pattern {
        "" => None,
        "stdout" => Some(Box::new(libc::STDOUT_FILENO)),
        "stderr" => Some(Box::new(libc::STDERR_FILENO)),
        // Appending lets ranks, and several libraries in one process, share a file.
        _ => Some(Box::new(File::options().append(true).create(true).open(expand(pattern))?)),
    };
    *lock(&DESTINATION) = destination;
    Ok(())
}

fn expand(pattern: &str) -> String {
    pattern.replace("%p", &std::process::id().to_string()).replace("%h", &host_name())
}

fn line(level: Level, origin: &Location<'_>, message: fmt::Arguments<'_>) -> String {
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    let (seconds, micros) = (now.as_secs(), now.subsec_micros());
    let (host, pid) = (host_name(), std::process::id());
    let file = origin.file().rsplit('/').next().unwrap_or_default();
    let (line, level) = (origin.line(), level.name());
    format!(
        "[{seconds}.{micros:06}] [{host}:{pid:<5}] {file:>14}:{line:<4} UCC  {level:<5} {message}\n"
    )
}

pub(crate) fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The only test that moves the log. Lines of other tests may land in its file meanwhile.
    #[test]
    fn lines_are_appended_to_the_file_of_this_host_and_process() {
        let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
        let (host, pid, directory) = (host.trim(), std::process::id(), std::env::temp_dir());
        for word in ["one", "two"] {
            set_file(directory.join("ucc-%h-%p.log").to_str().unwrap()).unwrap();
            write(Level::Poll, format_args!("{word}"));
        }
        set_file("/dev/full").unwrap();
        write(Level::Poll, format_args!("dropped"));
        set_file("").unwrap();

        let path = directory.join(format!("ucc-{host}-{pid}.log"));
        let text = std::fs::read_to_string(&path).unwrap();
        std::fs::remove_file(path).unwrap();
        let lines: Vec<_> = text.lines().filter_map(|it| it.split_once(" UCC  POLL  ")).collect();
        assert_eq!(lines.iter().map(|line| line.1).collect::<Vec<_>>(), ["one", "two"]);
        assert!(lines[0].0.contains(&format!("] [{host}:{pid}")), "{text}");
    }
}
