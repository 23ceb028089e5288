//! The predefined reduction operations.

/// How a reduction combines two elements. The discriminants are those of `ucc_reduction_op_t`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// The sum. Integers wrap.
    Sum = 0,
    /// The product. Integers wrap.
    Prod = 1,
    /// The greater of two integers or reals. NaN wins, and +0 is greater than -0.
    Max = 2,
    /// The lesser of two integers or reals. NaN wins, and -0 is less than +0.
    Min = 3,
    /// 1 if neither integer is 0, else 0.
    Land = 4,
    /// 1 if either integer is not 0, else 0.
    Lor = 5,
    /// 1 if exactly one of two integers is 0, else 0.
    Lxor = 6,
    /// The bitwise and of integers.
    Band = 7,
    /// The bitwise or of integers.
    Bor = 8,
    /// The bitwise exclusive or of integers.
    Bxor = 9,
    /// The greatest value and its index. Always refused: no datatype holds such a pair.
    Maxloc = 10,
    /// The least value and its index. Always refused: no datatype holds such a pair.
    Minloc = 11,
    /// The [sum](Self::Sum), divided by the number of ranks. Integers truncate toward zero.
    Avg = 12,
}

impl Op {
    /// Every operation, in the order of the ids.
    pub(crate) const ALL: [Self; 13] = [
        Self::Sum,
        Self::Prod,
        Self::Max,
        Self::Min,
        Self::Land,
        Self::Lor,
        Self::Lxor,
        Self::Band,
        Self::Bor,
        Self::Bxor,
        Self::Maxloc,
        Self::Minloc,
        Self::Avg,
    ];

    #[inline]
    pub(crate) fn from_id(id: u32) -> Option<Self> {
        Self::ALL.get(usize::try_from(id).ok()?).copied()
    }

    /// The name that libucc prints and parses.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Prod => "prod",
            Self::Max => "max",
            Self::Min => "min",
            Self::Land => "land",
            Self::Lor => "lor",
            Self::Lxor => "lxor",
            Self::Band => "band",
            Self::Bor => "bor",
            Self::Bxor => "bxor",
            Self::Maxloc => "maxloc",
            Self::Minloc => "minloc",
            Self::Avg => "avg",
        }
    }
}
