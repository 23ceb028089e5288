//! What went wrong, as a kind for programs and a sentence for people.

use alloc::boxed::Box;
use alloc::string::String;
use core::fmt;

/// The class of an [`Error`]. Each has the value of its `ucc_status_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call is well formed, but the library cannot serve it.
    NotSupported = -1,
    /// The call names a feature that does not exist.
    NotImplemented = -2,
    /// An argument is wrong, or ranks disagree about a call.
    InvalidParam = -3,
    /// An allocation failed.
    NoMemory = -4,
    /// A system resource or a transport is unavailable.
    NoResource = -5,
    /// A failure with no class of its own.
    NoMessage = -6,
    /// The thing asked for is absent.
    NotFound = -7,
    /// A request outlived its timeout.
    TimedOut = -8,
    /// A peer or a link failed.
    Io = -9,
}

impl ErrorKind {
    /// The kind with this status code; unknown codes have no class.
    pub(crate) fn from_code(code: i32) -> Self {
        use ErrorKind::*;
        [NotSupported, NotImplemented, InvalidParam, NoMemory, NoResource, NotFound, TimedOut, Io]
            .into_iter()
            .find(|kind| *kind as i32 == code)
            .unwrap_or(NoMessage)
    }
}

/// A failure. Boxed, so that a `Result` on the fast path stays in registers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<(ErrorKind, String)>);

pub(crate) type Result<T, E = Error> = core::result::Result<T, E>;

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self(Box::new((kind, alloc::fmt::format(message))))
    }

    /// The class of this failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.0
    }

    /// The same failure, with where it happened put in front.
    #[cold]
    pub(crate) fn within(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind(), format_args!("{place}: {self}"))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.1)
    }
}

impl core::error::Error for Error {}

/// `error!(InvalidParam, "root {root} is outside the team")` makes an [`Error`].
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::error::error!($kind, $($message)+)),
        }
    };
}

pub(crate) use {ensure, error};
