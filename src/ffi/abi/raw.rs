//! C enums as they arrive: any integer, which must be checked before Rust may call it an enum.

use core::ffi::c_int;
use core::fmt;
use core::marker::PhantomData;

/// An enum of the C API whose values can be checked.
pub trait CEnum: Copy + fmt::Debug {
    /// The enumerator with this value, if there is one.
    fn from_int(value: c_int) -> Option<Self>;
    /// This enumerator's value.
    fn int(self) -> c_int;
}

/// What C declares as `ucc_status_t`, for the layers below that know a status only as a number.
pub type RawStatus = c_int;

/// A field or argument that C declares as `E`, and that may hold any integer.
///
/// ```
/// use ucc::ffi::*;
///
/// let op: Raw<ucc_reduction_op_t> = UCC_OP_MAX.into();
/// assert_eq!(op.get(), Some(UCC_OP_MAX));
/// assert_eq!(Raw::<ucc_reduction_op_t>::from_int(-1).get(), None);
/// ```
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Raw<E>(c_int, PhantomData<E>);

impl<E: CEnum> Raw<E> {
    /// Wraps an integer, whether or not it is an enumerator.
    pub const fn from_int(value: c_int) -> Self {
        Self(value, PhantomData)
    }

    /// The integer held.
    pub const fn int(self) -> c_int {
        self.0
    }

    /// The enumerator held, if it is one.
    pub fn get(self) -> Option<E> {
        E::from_int(self.0)
    }
}

impl<E: CEnum> Default for Raw<E> {
    fn default() -> Self {
        Self::from_int(0)
    }
}

impl<E: CEnum> From<E> for Raw<E> {
    fn from(value: E) -> Self {
        Self::from_int(value.int())
    }
}

impl<E: CEnum> PartialEq<E> for Raw<E> {
    fn eq(&self, other: &E) -> bool {
        self.0 == other.int()
    }
}

/// The enumerator's name, or else the integer.
impl<E: CEnum> fmt::Debug for Raw<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.get() {
            Some(known) => known.fmt(f),
            None => self.0.fmt(f),
        }
    }
}

/// Implements [`CEnum`] for enums that derive `TryFromBytes`, and pins their size.
macro_rules! checked {
    ($($enum:ident),+) => {$(
        static_assertions::assert_eq_size!($enum, core::ffi::c_int);

        impl CEnum for $enum {
            #[inline]
            fn from_int(value: core::ffi::c_int) -> Option<Self> {
                Self::try_read_from_bytes(&value.to_ne_bytes()).ok()
            }

            #[inline]
            fn int(self) -> core::ffi::c_int {
                self as core::ffi::c_int
            }
        }
    )+};
}

/// Lets enums of single bits build and query `u64` masks: `A | B`, `A.bit()`, `A.is_in(mask)`.
macro_rules! bits {
    ($($enum:ident),+) => {$(
        static_assertions::assert_eq_size!($enum, core::ffi::c_int);

        impl $enum {
            /// The mask that holds only this.
            pub const fn bit(self) -> u64 {
                self as u64
            }

            /// Whether `mask` holds this.
            pub const fn is_in(self, mask: u64) -> bool {
                mask & self.bit() != 0
            }

            /// Sets the field that this selects, if `mask` asks for it.
            pub fn fill<T>(self, mask: u64, field: &mut T, value: impl Into<T>) {
                if self.is_in(mask) {
                    *field = value.into();
                }
            }
        }

        impl core::ops::BitOr for $enum {
            type Output = u64;

            fn bitor(self, other: Self) -> u64 {
                self.bit() | other.bit()
            }
        }

        impl core::ops::BitOr<$enum> for u64 {
            type Output = u64;

            fn bitor(self, other: $enum) -> u64 {
                self | other.bit()
            }
        }

        impl core::ops::BitOrAssign<$enum> for u64 {
            fn bitor_assign(&mut self, other: $enum) {
                *self |= other.bit();
            }
        }
    )+};
}

/// Gives unions, which cannot derive it, the all-zero `Default`.
macro_rules! zeroed {
    ($($union:ident),+) => {$(
        impl Default for $union {
            fn default() -> Self {
                // SAFETY: the members are integers, raw pointers and optional function pointers.
                unsafe { core::mem::zeroed() }
            }
        }
    )+};
}

pub(super) use {bits, checked, zeroed};
