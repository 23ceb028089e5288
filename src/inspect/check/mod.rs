//! `ucc_info --check`: what would stop or slow a job that starts in this process's environment.
//!
//! Nothing is inferred that can be tried: the real loader, MPI, UCX and kernel are asked.

mod loader;
mod mpi;
mod transports;

use super::files::{find_program, own_library};
use crate::config::{Config, Settings};
use loader::Loaded;
use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fmt;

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
    let loaded = match program {
        Some(program) => client(program, &mut findings),
        None => mpi::examine(&mut findings),
    };
    findings.extend(loaded.as_ref().and_then(Loaded::libucc));
    findings.push(transports::single_copy());
    if let Some(settings) = &settings {
        let ucx = loaded.as_ref().and_then(|it| it.find("libucp.so"));
        findings.extend([transports::shared_memory(settings), transports::ucx(settings, ucx)]);
    }
    findings
}

fn installation() -> Finding {
    const SUBJECT: Subject = Subject("installation");
    match own_library() {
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

/// Gives what `program` loads on its way to UCC: by itself, or through its MPI.
fn client(program: &OsStr, findings: &mut Vec<Finding>) -> Option<Loaded> {
    const SUBJECT: Subject = Subject("program");
    const CURE: &str = "Name the dynamically linked program that the ranks run, not a script.";
    let Some(path) = find_program(program) else {
        findings.push(SUBJECT.problem(format_args!("there is no {}", program.display()), CURE));
        return None;
    };
    let loaded = Loaded::by(&path).map_err(|why| findings.push(SUBJECT.problem(why, CURE))).ok()?;
    if let Some(name) = loaded.missing() {
        let fact = format!("{} finds no {name}", path.display());
        findings.push(SUBJECT.problem(fact, "Put that library's folder on LD_LIBRARY_PATH."));
        return None;
    }
    let uses_mpi = loaded.find("libmpi").is_some();
    if uses_mpi && !loaded.links_libucc_itself() {
        let through_mpi = mpi::examine(findings);
        // Unless UCC is in a plug-in, the program's own search path has a say.
        return if loaded.needs_libucc() { Some(loaded) } else { through_mpi };
    }
    if !loaded.needs_libucc() {
        let fact = format!("{} is linked to neither libucc nor MPI", path.display());
        findings.push(SUBJECT.warning(fact, "If it opens one itself, check that library instead."));
    }
    Some(loaded)
}
