//! The MPI that a program loads, and whether its collectives would be served.

use super::child::in_child;
use super::loader::{Loaded, is_layer};
use super::open_mpi::OpenMpi;
use super::{Finding, Subject, elf};
use crate::dylib;
use crate::inspect::files::find_program;
use std::ffi::c_int;
use std::io;
use std::path::{Path, PathBuf};

const SUBJECT: Subject = Subject("MPI");
const LAYER: Subject = Subject("layer");

/// Only an MPI and the layer define it. A profiler defines `MPI_Init`.
const MARK: &str = "PMPI_Init";
const ABI_VERSION: &str = "PMPI_Abi_get_version";

pub(super) fn library_among(loaded: &Loaded) -> Option<PathBuf> {
    loaded.libraries().find(|it| !is_layer(it) && elf::defines(it, MARK)).map(Path::to_owned)
}

/// The library that a tool beside `mpirun` loads.
pub(super) fn library_on_path() -> Result<PathBuf, Finding> {
    let launcher = ["mpirun", "mpiexec"].iter().find_map(|it| find_program(it.as_ref()));
    let launcher =
        launcher.ok_or_else(|| SUBJECT.ok("no mpirun is on the PATH, so none was examined"))?;
    // The launcher's name tells the two apart where they share /usr/bin.
    let is_hydra = launcher.ends_with("mpiexec.hydra");
    let mut tools = ["ompi_info", "mpichversion"].into_iter().skip(is_hydra.into());
    let library_of = |tool| library_among(&Loaded::by(&launcher.with_file_name(tool)).ok()?);
    tools.find_map(library_of).ok_or_else(|| {
        let fact = format!("no library was found for {}", launcher.display());
        SUBJECT.warning(fact, "Name a program that is linked to that MPI.")
    })
}

pub(super) fn linked_statically(program: &Path) -> Option<Finding> {
    let fact = format!("{} holds its own MPI, so nothing would be served", program.display());
    let cure = "Name a program that is linked to the MPI's shared library.";
    elf::defines(program, MARK).then(|| SUBJECT.problem(fact, cure))
}

#[derive(Clone, Copy, PartialEq)]
enum Abi {
    Standard,
    OpenMpi,
    Mpich,
    Unknown,
}

impl Abi {
    /// Decides as the layer does.
    fn of(library: &Path) -> Self {
        if elf::defines(library, ABI_VERSION) && in_child(|| is_standard(library)).is_ok() {
            Self::Standard
        } else if elf::defines(library, "ompi_mpi_comm_world") {
            Self::OpenMpi
        } else if elf::defines(library, "MPIR_Dup_fn") {
            Self::Mpich
        } else {
            Self::Unknown
        }
    }

    /// The call with which the layer has a non-blocking collective advanced inside any other.
    fn progress_hook(self) -> &'static str {
        if self == Self::Mpich { "PMPIX_Async_start" } else { "opal_progress_register" }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Standard => "MPI 5's standard ABI",
            Self::OpenMpi => "Open MPI's ABI",
            Self::Mpich => "MPICH's ABI",
            Self::Unknown => "an unknown ABI",
        }
    }
}

/// An MPI 5 has the call whichever ABI it was built for, so it has to be asked.
fn is_standard(library: &Path) -> io::Result<()> {
    type Version = unsafe extern "C" fn(major: &mut c_int, minor: &mut c_int) -> c_int;
    let library = dylib::load(library).map_err(io::Error::other)?;
    let (mut major, mut minor) = (-1, -1);
    // SAFETY: that is the call's signature, and it needs no `MPI_Init`.
    unsafe {
        let version = library.get::<Version>(ABI_VERSION.as_bytes()).map_err(io::Error::other)?;
        version(&mut major, &mut minor);
    }
    if major >= 1 { Ok(()) } else { Err(io::ErrorKind::Unsupported.into()) }
}

pub(super) struct Mpi<'a> {
    loaded: &'a Loaded,
    library: &'a Path,
    abi: Abi,
}

impl<'a> Mpi<'a> {
    pub fn new(loaded: &'a Loaded, library: &'a Path) -> Self {
        Self { loaded, library, abi: Abi::of(library) }
    }

    fn identity(&self) -> Finding {
        SUBJECT.ok(format_args!("{} has {}", self.library.display(), self.abi.name()))
    }

    pub fn with_layer(&self) -> [Finding; 2] {
        let mut libraries = self.loaded.libraries().chain([self.library]);
        let service = if self.abi == Abi::Unknown {
            let cure = "Use an MPI with the ABI of Open MPI, of MPICH or of MPI 5.";
            LAYER.problem("it does not know this ABI, so nothing would be served", cure)
        } else if libraries.any(|it| elf::defines(it, self.abi.progress_hook())) {
            LAYER.ok("blocking and non-blocking collectives would be served")
        } else {
            LAYER.ok("only blocking collectives would be served, as the MPI has no progress hook")
        };
        [self.identity(), service]
    }

    /// An MPI that was built with UCC may still call it. Gives what its plug-in for that loads.
    pub fn without_layer(&self, findings: &mut Vec<Finding>) -> Option<Loaded> {
        findings.push(self.identity());
        let open_mpi = (self.abi == Abi::OpenMpi).then(|| OpenMpi::of(self.library)).flatten();
        let own_use = match &open_mpi {
            Some(open_mpi) => open_mpi.use_of_ucc(),
            None if self.loaded.needs_libucc() => Ok("the MPI was configured with UCC".into()),
            None => Err("the MPI was not configured with UCC".into()),
        };
        let (absence, cure) = if self.loaded.libraries().any(is_layer) {
            ("it comes after the MPI", "Link with -lucc_mpi before the MPI's library.")
        } else {
            ("it is not preloaded", "Start the job with `ucc_run --mpi`, or link with -lucc_mpi.")
        };
        findings.push(match own_use {
            Ok(fact) => LAYER.ok(format_args!("{absence}, but {fact}")),
            Err(why) => {
                LAYER.problem(format_args!("nothing would be served: {absence}, and {why}"), cure)
            }
        });
        Loaded::by(&open_mpi?.plug_in()?).ok()
    }
}
