//! Which libucc the dynamic loader gives a file, and why. It asks glibc's `ldd`.

use super::{Finding, Subject};
use crate::error::{Result, ensure, error};
use crate::inspect::files::SONAME;
use std::path::{Path, PathBuf};
use std::process::Command;

const SUBJECT: Subject = Subject("search path");

/// The libraries of a program or of another library.
pub(super) struct Loaded {
    file: PathBuf,
    /// Lines such as `libc.so.6 => /lib/libc.so.6 (0x7f00)`. A preload has only its path.
    list: String,
    /// The loader's own account of its searches.
    trace: String,
}

impl Loaded {
    pub fn by(file: &Path) -> Result<Self> {
        let mut ldd = Command::new("ldd");
        // Binding the functions shows who calls UCC, even where a preload spares the search.
        ldd.arg("-r").arg(file).env("LC_ALL", "C");
        ldd.env("LD_DEBUG", "libs,files,bindings").env_remove("LD_DEBUG_OUTPUT");
        let output = ldd.output().map_err(|why| error!(NotFound, "cannot run ldd: {why}"))?;
        let [list, trace] =
            [output.stdout, output.stderr].map(|it| String::from_utf8_lossy(&it).into_owned());
        ensure!(output.status.success(), InvalidParam, "ldd cannot read {}", file.display());
        Ok(Self { file: file.into(), list, trace })
    }

    /// The first library that was found and whose name starts so.
    pub fn find(&self, name: &str) -> Option<&Path> {
        let paths = self.list.lines().filter_map(|line| line.trim().rsplit_once(" (0x"));
        let mut paths = paths.map(|(it, _)| it.split_once(" => ").map_or(it, |(_, path)| path));
        paths.find(|it| it.rsplit('/').next().is_some_and(|it| it.starts_with(name))).map(Path::new)
    }

    fn lacks_libucc(&self) -> bool {
        self.list.contains(&format!("{SONAME} => not found"))
    }

    /// The files whose calls to UCC were bound.
    fn callers(&self) -> impl Iterator<Item = &Path> {
        let bindings = self.trace.lines().filter(|line| line.contains("symbol `ucc_"));
        let files =
            bindings.filter_map(|line| line.split_once("binding file ")?.1.split_once(" ["));
        files.map(|(file, _)| Path::new(file))
    }

    pub fn needs_libucc(&self) -> bool {
        self.lacks_libucc() || self.callers().any(|file| Some(file) != self.find("libucc.so"))
    }

    pub fn links_libucc_itself(&self) -> bool {
        let request = format!("file={SONAME} [0];  needed by {} [", self.file.display());
        self.trace.contains(&request) || self.callers().any(|file| file == self.file)
    }

    /// Whose libucc it gets, if it needs one.
    pub fn libucc(&self) -> Option<Finding> {
        if !self.needs_libucc() {
            return None;
        }
        let file = self.file.display();
        let Some(library) = self.find("libucc.so") else {
            let cure = "Put this installation's lib/ on LD_LIBRARY_PATH, or use `ucc_run --mpi`.";
            return Some(SUBJECT.problem(format_args!("{file} finds no {SONAME}"), cure));
        };
        let (source, path) = (self.source(), library.display());
        if is_ucc_rs(library) {
            return Some(SUBJECT.ok(format_args!("{file} gets ucc-rs, {path}, by {source}")));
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
        let Some((_, search)) = self.trace.rsplit_once(&format!("find library={SONAME} ")) else {
            return "LD_PRELOAD";
        };
        let steps = search.lines().skip(1).take_while(|line| !line.trim_end().ends_with(':'));
        let last = steps.filter(|line| line.contains(" search ")).last();
        let named = last.and_then(|line| line.split_once("\t\t(")?.1.strip_suffix(')'));
        named.unwrap_or("the system's cache")
    }
}

/// Any copy counts, so one that was put in place of another's file does too.
fn is_ucc_rs(library: &Path) -> bool {
    const OUR_SYMBOL: &[u8] = b"\0uccx_run_oob\0";
    let bytes = std::fs::read(library).unwrap_or_default();
    bytes.windows(OUR_SYMBOL.len()).any(|window| window == OUR_SYMBOL)
}
