//! The predefined reduction operations.

use super::named_enum;

named_enum! {
    /// How a reduction combines two elements. The discriminants are those of `ucc_reduction_op_t`.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub enum Op {
        /// The sum. Integers wrap.
        Sum = 0 => "sum",
        /// The product. Integers wrap.
        Prod = 1 => "prod",
        /// The greater of two integers or reals. NaN wins, and +0 is greater than -0.
        Max = 2 => "max",
        /// The lesser of two integers or reals. NaN wins, and -0 is less than +0.
        Min = 3 => "min",
        /// 1 if neither integer is 0, else 0.
        Land = 4 => "land",
        /// 1 if either integer is not 0, else 0.
        Lor = 5 => "lor",
        /// 1 if exactly one of two integers is 0, else 0.
        Lxor = 6 => "lxor",
        /// The bitwise and of integers.
        Band = 7 => "band",
        /// The bitwise or of integers.
        Bor = 8 => "bor",
        /// The bitwise exclusive or of integers.
        Bxor = 9 => "bxor",
        /// Of two [pairs](super::Datatype), the one with the greater value. NaN wins. Of equal values,
        /// as -0 and +0 are and any two NaNs, the lower index wins. The result's padding is zero.
        Maxloc = 10 => "maxloc",
        /// As [`Maxloc`](Self::Maxloc), for the lesser value.
        Minloc = 11 => "minloc",
        /// The [sum](Self::Sum), divided by the number of ranks. Integers truncate toward zero.
        Avg = 12 => "avg",
    }
}

impl Op {
    #[inline]
    pub(crate) fn from_id(id: u32) -> Option<Self> {
        Self::ALL.get(usize::try_from(id).ok()?).copied()
    }
}
