//! Where this installation's libraries are, and where the shell would find a program.

use crate::error::{Result, ensure, error};
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

/// The library with the C API.
pub const LIBUCC: &str = "libucc.so.1";
/// The library that serves an MPI's collectives.
pub const LAYER: &str = "libucc_mpi.so.1";

/// `PREFIX/lib/NAME`, for a running program in `PREFIX/bin`.
pub fn own_library(name: &str) -> Result<PathBuf> {
    let program =
        env::current_exe().map_err(|why| error!(Io, "cannot find this program: {why}"))?;
    let library = program.ancestors().nth(2).unwrap_or(Path::new("/")).join("lib").join(name);
    ensure!(library.is_file(), NotFound, "this installation lacks {}", library.display());
    Ok(library)
}

/// The file that a command's name stands for, with links followed.
pub fn find_program(name: &OsStr) -> Option<PathBuf> {
    if name.as_encoded_bytes().contains(&b'/') {
        return Path::new(name).canonicalize().ok();
    }
    let folders = env::var_os("PATH")?;
    env::split_paths(&folders).map(|it| it.join(name)).find(|it| it.is_file())?.canonicalize().ok()
}
