//! `ucc_info --check`: what would stop or slow a job that starts in this process's environment.
//!
//! Nothing is inferred that can be tried: the real loader, MPI, UCX and kernel are asked.

mod child;
mod elf;
mod loader;
mod mpi;
mod open_mpi;
mod transports;

use super::files::{LAYER, LIBUCC, find_program, own_library};
use crate::config::{Config, Settings};
use loader::Loaded;
use mpi::Mpi;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// How much a finding matters, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// Nothing to do.
    Ok,
    /// Jobs run, but more slowly or only on one host.
    Warning,
    /// A job fails, or runs without this library.
    Problem,
}

/// One fact, and what to do about it.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    /// How much it matters.
    pub severity: Severity,
    subject: &'static str,
    fact: String,
    cure: Option<&'static str>,
}

/// What findings are about.
#[derive(Clone, Copy)]
struct Subject(&'static str);

impl Subject {
    fn ok(self, fact: impl ToString) -> Finding {
        Finding { severity: Severity::Ok, subject: self.0, fact: fact.to_string(), cure: None }
    }

    fn warning(self, fact: impl ToString, cure: &'static str) -> Finding {
        Finding { severity: Severity::Warning, cure: Some(cure), ..self.ok(fact) }
    }

    fn problem(self, fact: impl ToString, cure: &'static str) -> Finding {
        Finding { severity: Severity::Problem, cure: Some(cure), ..self.ok(fact) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let severity = match self.severity {
            Severity::Ok => "ok",
            Severity::Warning => "warning",
            Severity::Problem => "PROBLEM",
        };
        write!(f, "{severity:<9}{:<15}{}", self.subject, self.fact)?;
        self.cure.map_or(Ok(()), |cure| write!(f, "\n{:24}{cure}", ""))
    }
}

/// Examines this host, and `program` or else the MPI on the `PATH`. It forks, so the caller has
/// only one thread.
pub fn check(program: Option<&OsStr>) -> Vec<Finding> {
    let mut findings = vec![installation()];
    let settings = settings(&mut findings);
    let client = match program {
        Some(program) => client(program, &mut findings),
        None => mpi_on_path(&mut findings),
    };
    findings.extend(client.as_ref().and_then(|it| it.loaded.libucc()));
    findings.push(transports::single_copy());
    if let Some(settings) = &settings {
        findings.push(transports::shared_memory(settings));
        if client.as_ref().is_none_or(|it| it.needs_ucx) {
            let ucx = client.as_ref().and_then(|it| it.loaded.find("libucp.so"));
            findings.push(transports::ucx(settings, ucx));
        }
    }
    findings
}

fn installation() -> Finding {
    const SUBJECT: Subject = Subject("installation");
    match own_library(LIBUCC).and_then(|library| own_library(LAYER).map(|_| library)) {
        Ok(library) => SUBJECT.ok(library.display()),
        Err(why) => SUBJECT.problem(why, "Install again, and leave bin/ and lib/ side by side."),
    }
}

/// Reads the settings as each client would. Gives those of Open MPI, if they are valid.
fn settings(findings: &mut Vec<Finding>) -> Option<Settings> {
    const SUBJECT: Subject = Subject("settings");
    const CURE: &str = "Correct or remove it. `ucc_info -caf` describes every setting.";
    let configs =
        [Some("OMPI"), Some("OSHMEM"), Some("TORCH"), None].map(|it| Config::read(it, None));
    let mut faults = BTreeSet::new();
    for config in &configs {
        match config {
            Ok(config) => faults.extend(config.warnings().map(|it| SUBJECT.warning(it, CURE))),
            Err(why) => faults.extend([SUBJECT.problem(why, CURE)]),
        }
    }
    if faults.is_empty() {
        findings.push(SUBJECT.ok("the environment and ucc.conf are understood"));
    }
    findings.extend(faults);
    let [open_mpi, ..] = configs;
    open_mpi.ok().map(|config| config.settings().clone())
}

const PROGRAM: Subject = Subject("program");
const NAME_ANOTHER: &str = "Name the program that the ranks run, or the library that it opens.";

/// A program's way to this library.
struct Client {
    /// What it loads on that way: by itself, or through its MPI.
    loaded: Loaded,
    /// Between hosts the layer uses the MPI's network, and only the C API needs UCX.
    needs_ucx: bool,
}

fn mpi_on_path(findings: &mut Vec<Finding>) -> Option<Client> {
    let library = mpi::library_on_path().map_err(|finding| findings.push(finding)).ok()?;
    let loaded = load(&library).map_err(|finding| findings.push(finding)).ok()?;
    Some(through_mpi(loaded, &library, findings))
}

fn client(program: &OsStr, findings: &mut Vec<Finding>) -> Option<Client> {
    let loaded = load_program(program).map_err(|finding| findings.push(finding)).ok()?;
    if let Some(library) = mpi::library_among(&loaded) {
        return Some(through_mpi(loaded, &library, findings));
    }
    if !loaded.needs_libucc() {
        findings.push(without_mpi(loaded.file(), "is linked to neither libucc nor MPI"));
    }
    Some(Client { loaded, needs_ucx: true })
}

fn through_mpi(loaded: Loaded, library: &Path, findings: &mut Vec<Finding>) -> Client {
    let mpi = Mpi::new(&loaded, library);
    let calls_ucc = loaded.links_libucc_itself() && loaded.file() != library;
    if loaded.has_layer_before(library) {
        findings.extend(mpi.with_layer());
        return Client { needs_ucx: calls_ucc || loaded.find("liboshmem.so").is_some(), loaded };
    }
    let plug_in = if calls_ucc { None } else { mpi.without_layer(findings) };
    Client { loaded: plug_in.unwrap_or(loaded), needs_ucx: true }
}

fn load_program(name: &OsStr) -> Result<Loaded, Finding> {
    let path = find_program(name).filter(|it| it.is_file());
    let path = path.ok_or_else(|| {
        PROGRAM.problem(format_args!("there is no {}", name.display()), NAME_ANOTHER)
    })?;
    let mut start = [0; 2];
    if File::open(&path).and_then(|mut it| it.read_exact(&mut start)).is_ok() && start == *b"#!" {
        return Err(without_mpi(&path, "is a script"));
    }
    let loaded = load(&path);
    let calls_ucc = loaded.as_ref().is_ok_and(Loaded::links_libucc_itself);
    mpi::linked_statically(&path).filter(|_| !calls_ucc).map_or(loaded, Err)
}

fn load(file: &Path) -> Result<Loaded, Finding> {
    let loaded = Loaded::by(file).map_err(|why| PROGRAM.problem(why, NAME_ANOTHER))?;
    if let Some(name) = loaded.missing() {
        let fact = format!("{} finds no {name}", file.display());
        return Err(PROGRAM.problem(fact, "Put that library's folder on LD_LIBRARY_PATH."));
    }
    Ok(loaded)
}

fn without_mpi(program: &Path, fact: &str) -> Finding {
    let program = program.display();
    let fact = format!("{program} {fact}: nothing would be served, unless it loads an MPI later");
    PROGRAM.warning(fact, NAME_ANOTHER)
}
