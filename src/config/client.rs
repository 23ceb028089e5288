//! Who calls the library. Some defaults and all fallback rules depend on it.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Client {
    /// A program or framework that takes a refusal for an error.
    #[default]
    Direct,
    OpenMpi,
    OpenShmem,
    /// MPICH and its derivatives. They pass no prefix, and are recognised at context creation.
    Mpich,
}

impl Client {
    pub(super) fn by_prefix(prefix: Option<&str>) -> Self {
        match prefix {
            Some("OMPI") => Self::OpenMpi,
            Some("OSHMEM") => Self::OpenShmem,
            _ => Self::Direct,
        }
    }

    /// Whether a rank whose call is refused runs it by other means, without telling its peers.
    pub fn falls_back(self) -> bool {
        self != Self::Direct
    }

    /// Whether the ranks of one call may pass different datatypes.
    pub fn is_mpi(self) -> bool {
        matches!(self, Self::OpenMpi | Self::Mpich)
    }
}
