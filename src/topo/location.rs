//! Where one rank runs.

#![forbid(unsafe_code)]

/// A rank's host, and the parts of it that hold all the processors that the rank may use. A part is
/// `None` if there is no such one, or if discovery did not tell. Parts are numbered per host.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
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

    /// Equal for ranks that share `level` and every level outside it. So levels nest even where a
    /// cache spans NUMA nodes, and the ranks whose part is unknown count as sharing one.
    pub fn down_to(self, level: Level) -> (u32, [Option<u16>; 3]) {
        let mut parts = [self.package, self.numa, self.l3];
        parts[level as usize..].fill(None);
        (self.host, parts)
    }
}
