//! An OOB over the MPI whose launcher started this process. Its library is opened at run time, so
//! one binary serves Open MPI, the MPICH family, and machines with neither.

use std::ffi::{c_char, c_int, c_void};
use std::path::PathBuf;
use std::ptr::null_mut;
use std::{env, fs, iter};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use ucc::ffi::*;

use crate::Result;

/// A pointer in Open MPI and an `int` in MPICH. Either is passed as one word.
type Handle = usize;

type Allgather =
    unsafe extern "C" fn(*const c_void, c_int, Handle, *mut c_void, c_int, Handle, Handle) -> c_int;

/// MPIs that share a binary interface.
struct Family {
    /// What their launchers set.
    variable: &'static str,
    libraries: &'static [&'static str],
    /// Gives `MPI_COMM_WORLD` and `MPI_BYTE`.
    handles: fn(&Library) -> Result<[Handle; 2]>,
}

const FAMILIES: [Family; 2] = [
    Family {
        variable: "PMI_RANK",
        libraries: &["libmpi.so.12", "libmpich.so.12"],
        handles: |_| Ok([0x4400_0000, 0x4c00_010d]),
    },
    Family {
        variable: "PMIX_RANK",
        libraries: &["libmpi.so.40"],
        handles: |library| {
            // SAFETY: only the addresses are taken.
            let address = |name| unsafe { symbol::<*const u8>(library, name) };
            Ok([address("ompi_mpi_comm_world")? as Handle, address("ompi_mpi_byte")? as Handle])
        },
    },
];

pub struct Mpi {
    library: Library,
    allgather: Allgather,
    world: Handle,
    byte: Handle,
    rank: u32,
    size: u32,
}

impl Mpi {
    /// Initialises MPI, if one of its launchers started this process. It is never unloaded.
    pub fn join() -> Result<Option<&'static Self>> {
        let Some(family) = FAMILIES.iter().find(|it| env::var_os(it.variable).is_some()) else {
            return Ok(None);
        };
        let library = family.open()?;
        let [world, byte] = (family.handles)(&library)?;
        type Init = unsafe extern "C" fn(*mut c_int, *mut *mut *mut c_char) -> c_int;
        type Query = unsafe extern "C" fn(Handle, *mut u32) -> c_int;
        let (mut rank, mut size) = (0, 0);
        // SAFETY: the types are those of the MPI standard, which lets `MPI_Init` have no arguments.
        let allgather = unsafe {
            check("MPI_Init", symbol::<Init>(&library, "MPI_Init")?(null_mut(), null_mut()))?;
            for (name, answer) in [("MPI_Comm_rank", &mut rank), ("MPI_Comm_size", &mut size)] {
                check(name, symbol::<Query>(&library, name)?(world, answer))?;
            }
            symbol(&library, "MPI_Allgather")?
        };
        Ok(Some(Box::leak(Box::new(Self { library, allgather, world, byte, rank, size }))))
    }

    /// Its allgather blocks, which is safe here: no rank starts one while a collective is running.
    pub fn oob(&'static self) -> ucc_oob_coll_t {
        ucc_oob_coll_t {
            allgather: Some(allgather),
            req_test: Some(nothing_left),
            req_free: Some(nothing_left),
            coll_info: (&raw const *self).cast_mut().cast(),
            n_oob_eps: self.size,
            oob_ep: self.rank,
        }
    }

    pub fn finalize(&self) -> Result<()> {
        type Finalize = unsafe extern "C" fn() -> c_int;
        // SAFETY: the type is that of the MPI standard, and MPI is initialised.
        check("MPI_Finalize", unsafe { symbol::<Finalize>(&self.library, "MPI_Finalize")?() })
    }
}

impl Family {
    /// Prefers the launcher's own library to whichever the system has.
    fn open(&self) -> Result<Library> {
        let beside_launcher = launcher_prefix()
            .into_iter()
            .flat_map(|prefix| ["lib", "lib64"].map(|folder| prefix.join(folder)));
        let folders = beside_launcher.chain([PathBuf::new()]);
        let mut failures = Vec::new();
        for path in folders.flat_map(|it| self.libraries.iter().map(move |name| it.join(name))) {
            // SAFETY: MPI libraries are made to be loaded. Their plug-ins need the global symbols.
            match unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) } {
                Ok(library) => return Ok(library),
                Err(why) => failures.push(why.to_string()),
            }
        }
        let (variable, failures) = (self.variable, failures.join("; "));
        Err(format!(
            "{variable} is set, but the launcher's MPI library does not load: put its folder on \
             LD_LIBRARY_PATH ({failures})"
        )
        .into())
    }
}

/// Where the nearest ancestor that is a launcher or its daemon is installed.
fn launcher_prefix() -> Option<PathBuf> {
    const LAUNCHERS: [&str; 5] = ["prte", "prted", "orterun", "orted", "hydra_pmi_proxy"];
    let parent_of = |pid: &String| {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        Some(status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().to_owned())
    };
    let launcher = iter::successors(Some("self".to_owned()), parent_of)
        .filter_map(|pid| fs::read_link(format!("/proc/{pid}/exe")).ok())
        .find(|program| LAUNCHERS.iter().any(|name| program.ends_with(name)))?;
    Some(launcher.parent()?.parent()?.into())
}

/// # Safety
/// `T` is a pointer of the symbol's type, and is not used after the library is gone.
unsafe fn symbol<T: Copy>(library: &Library, name: &str) -> Result<T> {
    // SAFETY: the caller's promise.
    Ok(*unsafe { library.get::<T>(name.as_bytes()) }?)
}

fn check(what: &str, code: c_int) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(format!("{what} failed with code {code}").into()) }
}

unsafe extern "C" fn allgather(
    from: *mut c_void,
    into: *mut c_void,
    len: usize,
    mpi: *mut c_void,
    request: *mut *mut c_void,
) -> Raw<ucc_status_t> {
    let Ok(len) = len.try_into() else { return UCC_ERR_NOT_SUPPORTED.into() };
    // SAFETY: `mpi` is what `oob` gave, and the caller gives buffers for `len` bytes a rank.
    let code = unsafe {
        request.write(mpi);
        let Mpi { allgather, world, byte, .. } = *mpi.cast();
        allgather(from, len, byte, into, len, byte, world)
    };
    if code == 0 { UCC_OK } else { UCC_ERR_IO_ERROR }.into()
}

extern "C" fn nothing_left(_request: *mut c_void) -> Raw<ucc_status_t> {
    UCC_OK.into()
}
