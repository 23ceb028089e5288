//! Which libraries the dynamic loader gives a file, and why. It asks glibc's `ldd`.

use super::{Finding, Subject, elf};
use crate::error::{Result, ensure, error};
use crate::inspect::files::LIBUCC;
use std::path::{Path, PathBuf};
use std::process::Command;

const SUBJECT: Subject = Subject("search path");

/// The libraries of a program or of another library.
pub(super) struct Loaded {
    file: PathBuf,
    /// The loader's account of its searches, and lines such as `libc.so.6 => /lib/libc.so.6
    /// (0x7f00)`. A preload's has only its path.
    trace: String,
    /// The first file to ask for libucc.
    asker: Option<PathBuf>,
}

impl Loaded {
    pub fn by(file: &Path) -> Result<Self> {
        let trace = ldd(Command::new("ldd").env("LD_DEBUG", "libs"), file)?;
        // Nobody asks for a library that is preloaded.
        let asks =
            ldd(Command::new("ldd").env("LD_DEBUG", "files").env_remove("LD_PRELOAD"), file)?;
        let ask = asks.split_once(&format!("file={LIBUCC} [0];  needed by "));
        let asker = ask.and_then(|(_, rest)| Some(rest.split_once(" [0]")?.0.into()));
        Ok(Self { file: file.into(), trace, asker })
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The libraries that were found, in the order in which symbols are looked up.
    pub fn libraries(&self) -> impl Iterator<Item = &Path> {
        let lines = self.trace.lines().filter_map(|line| line.trim().rsplit_once(" (0x"));
        lines.map(|(it, _)| Path::new(it.split_once(" => ").map_or(it, |(_, path)| path)))
    }

    /// The first library that was found and whose name starts so.
    pub fn find(&self, name: &str) -> Option<&Path> {
        self.libraries().find(|path| is_named(path, name))
    }

    /// Whether the layer's functions win over those of `library`.
    pub fn has_layer_before(&self, library: &Path) -> bool {
        self.libraries().take_while(|&path| path != library).any(is_layer)
    }

    /// The first library besides libucc that was not found.
    pub fn missing(&self) -> Option<&str> {
        let lines = self.trace.lines();
        lines.filter_map(|it| it.trim().strip_suffix(" => not found")).find(|&name| name != LIBUCC)
    }

    pub fn needs_libucc(&self) -> bool {
        self.asker.is_some()
    }

    pub fn links_libucc_itself(&self) -> bool {
        self.asker.as_ref() == Some(&self.file)
    }

    /// Whose libucc it gets, if it needs one.
    pub fn libucc(&self) -> Option<Finding> {
        if !self.needs_libucc() {
            return None;
        }
        let file = self.file.display();
        let Some(library) = self.find("libucc.so") else {
            let cure = "Put this installation's lib/ on LD_LIBRARY_PATH, or use `ucc_run --mpi`.";
            return Some(SUBJECT.problem(format_args!("{file} finds no {LIBUCC}"), cure));
        };
        let (source, path) = (self.source(), library.display());
        if is_ucc_rs(library) {
            return Some(SUBJECT.ok(format_args!("{file} gets ucc-rs, {path}, by {source}")));
        }
        if self.has_layer_before(library) {
            return Some(SUBJECT.ok(format_args!("{file} gets ucc-rs from the layer, not {path}")));
        }
        let cure = if source.starts_with("RPATH") {
            "An RPATH beats LD_LIBRARY_PATH. Start the job with `ucc_run --mpi`, which preloads."
        } else {
            "Start the job with `ucc_run --mpi`, which preloads this installation's library."
        };
        Some(SUBJECT.problem(format_args!("{file} gets another libucc, {path}, by {source}"), cure))
    }

    /// The last place where the loader looked, such as `RPATH from file libmpi.so`.
    fn source(&self) -> &str {
        let Some((_, search)) = self.trace.rsplit_once(&format!("find library={LIBUCC} ")) else {
            return "LD_PRELOAD";
        };
        let steps = search.lines().skip(1).take_while(|line| !line.trim_end().ends_with(':'));
        let last = steps.filter(|line| line.contains(" search ")).last();
        let named = last.and_then(|line| line.split_once("\t\t(")?.1.strip_suffix(')'));
        named.unwrap_or("the system's cache")
    }
}

/// Gives all that it writes: its versions differ in which stream gets the trace.
fn ldd(command: &mut Command, file: &Path) -> Result<String> {
    let output = command.arg(file).env("LC_ALL", "C").env_remove("LD_DEBUG_OUTPUT").output();
    let output = output.map_err(|why| error!(NotFound, "cannot run ldd: {why}"))?;
    ensure!(output.status.success(), InvalidParam, "ldd cannot read {}", file.display());
    Ok(String::from_utf8_lossy(&[output.stderr, output.stdout].concat()).into())
}

fn is_named(library: &Path, start: &str) -> bool {
    library.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(start.as_bytes()))
}

pub(super) fn is_layer(library: &Path) -> bool {
    is_named(library, "libucc_mpi.so")
}

/// Any copy counts, so one that was put in place of another's file does too.
fn is_ucc_rs(library: &Path) -> bool {
    elf::defines(library, "uccx_run_oob")
}
