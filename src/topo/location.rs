//! Where one rank runs.

#![forbid(unsafe_code)]

/// A rank's host, and the parts of it that hold all the processors that the rank may use. A part is
/// `None` if there is no such one, or if discovery did not tell. Parts are numbered per host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    /// Equal for ranks that share memory. The value has no other meaning.
    pub host: u32,
    pub package: Option<u16>,
    pub numa: Option<u16>,
    pub l3: Option<u16>,
    pub core: Option<u16>,
}

/// What ranks can share, from the outside in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Level {
    Host,
    Package,
    Numa,
    L3,
}

impl Level {
    pub const ALL: [Self; 4] = [Self::Host, Self::Package, Self::Numa, Self::L3];
}

impl Location {
    /// Somewhere on `host`.
    pub fn on_host(host: u32) -> Self {
        Self { host, ..Self::default() }
    }

    /// The package, NUMA node, L3 cache and core.
    pub fn parts(self) -> [Option<u16>; 4] {
        [self.package, self.numa, self.l3, self.core]
    }

    pub fn with_parts(self, [package, numa, l3, core]: [Option<u16>; 4]) -> Self {
        Self { package, numa, l3, core, ..self }
    }

    /// The parts in one word, for peers. Part number 65535 arrives as unknown.
    pub fn to_word(self) -> u64 {
        let lane = |part: Option<u16>| u64::from(part.unwrap_or(u16::MAX));
        self.parts().into_iter().fold(0, |word, part| word << 16 | lane(part))
    }

    pub fn from_word(host: u32, word: u64) -> Self {
        let part = |shift: u32| Some((word >> shift) as u16).filter(|&part| part != u16::MAX);
        Self::on_host(host).with_parts([48, 32, 16, 0].map(part))
    }

    /// The parts that hold both this location and `other`, which is on the same host.
    pub fn shared_with(self, other: Self) -> Self {
        let (mine, theirs) = (self.parts(), other.parts());
        self.with_parts(core::array::from_fn(|at| mine[at].filter(|_| mine[at] == theirs[at])))
    }

    /// Equal for ranks that share `level` and every level outside it. So levels nest even where a
    /// cache spans NUMA nodes, and the ranks whose part is unknown count as sharing one.
    pub fn down_to(self, level: Level) -> (u32, [Option<u16>; 3]) {
        let mut parts = [self.package, self.numa, self.l3];
        parts[level as usize..].fill(None);
        (self.host, parts)
    }
}
