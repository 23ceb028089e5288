//! Whether the MPI on the `PATH` has UCC, and would call it.

use super::loader::Loaded;
use super::{Finding, Subject};
use crate::inspect::files::find_program;
use std::path::Path;
use std::process::Command;

const SUBJECT: Subject = Subject("MPI");

/// Gives what the MPI loads, if it has UCC.
pub(super) fn examine(findings: &mut Vec<Finding>) -> Option<Loaded> {
    let Some(launcher) = ["mpirun", "mpiexec"].iter().find_map(|it| find_program(it.as_ref()))
    else {
        findings.push(SUBJECT.ok("no mpirun is on the PATH, so none was examined"));
        return None;
    };
    let ask = |tool: &str, options: &[&str]| {
        let output = Command::new(launcher.with_file_name(tool)).args(options).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    };
    // The launcher's name tells the two apart where they share /usr/bin.
    let is_hydra = launcher.ends_with("mpiexec.hydra");
    let open_mpi = (!is_hydra).then(|| ask("ompi_info", &["--parsable", "--all"])).flatten();
    let Some(info) = open_mpi.map(OpenMpi) else {
        findings.push(other_mpi(&launcher, ask("mpichversion", &[])));
        return None;
    };
    findings.push(info.finding());
    info.value("mca:coll:ucc:version")?;
    let plug_in = Path::new(info.value("path:pkglibdir")?).join("mca_coll_ucc.so");
    let library = Path::new(info.value("path:libdir")?).join("libmpi.so.40");
    let loaded = Loaded::by(if plug_in.exists() { &plug_in } else { &library });
    let cure = "Install glibc's ldd, or see with UCC_COLL_TRACE=info who serves a job.";
    loaded.map_err(|why| findings.push(SUBJECT.warning(why, cure))).ok()
}

/// The output of `ompi_info`, which takes the environment and the parameter files into account.
struct OpenMpi(String);

impl OpenMpi {
    fn value(&self, key: &str) -> Option<&str> {
        self.0.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))
    }

    fn parameter(&self, component: &str, name: &str) -> Option<i64> {
        let key = format!("mca:coll:{component}:param:coll_{component}_{name}:value");
        self.value(&key)?.parse().ok()
    }

    /// Whether the parameter `coll`, a list with or without a `^`, leaves UCC in.
    fn selects_ucc(&self) -> bool {
        let list = self.value("mca:coll:base:param:coll:value").unwrap_or("");
        let is_named = list.trim_start_matches('^').split(',').any(|name| name == "ucc");
        list.is_empty() || is_named != list.starts_with('^')
    }

    fn finding(&self) -> Finding {
        let known = |key| self.value(key).unwrap_or("?");
        let name = format!("Open MPI {} in {}", known("ompi:version:full"), known("path:prefix"));
        let priority = self.parameter("ucc", "priority");
        let rival = ["hcoll", "han", "tuned"]
            .into_iter()
            .find(|it| self.parameter(it, "priority") >= priority);
        if !self.selects_ucc() {
            let cure = "Let the MCA parameter `coll` include ucc, or unset it.";
            SUBJECT.problem(format_args!("{name} is told to leave out its component ucc"), cure)
        } else if self.value("mca:coll:ucc:version").is_none() {
            let cure = "Use one that has it, such as conda-forge's, or configure it --with-ucc=PREFIX. \
                        If it has mca_coll_ucc.so, put this installation's lib/ on LD_LIBRARY_PATH.";
            SUBJECT.problem(format_args!("{name} has no UCC"), cure)
        } else if self.parameter("ucc", "enable") == Some(0) {
            let cure = "Start the job with `ucc_run --mpi`, or set OMPI_MCA_coll_ucc_enable=1.";
            SUBJECT.problem(format_args!("{name} has UCC, but switched off"), cure)
        } else if let Some(rival) = rival {
            let cure = "Set OMPI_MCA_coll_ucc_priority=100, as `ucc_run --mpi` does.";
            SUBJECT.problem(format_args!("{name} prefers its component {rival} to ucc"), cure)
        } else {
            SUBJECT.ok(format_args!("{name} hands its collectives to UCC"))
        }
    }
}

fn other_mpi(launcher: &Path, mpich_version: Option<String>) -> Finding {
    let launcher = launcher.display();
    match mpich_version {
        Some(text) if text.contains("--with-ucc") => {
            SUBJECT.ok(format_args!("the MPICH of {launcher} was configured with UCC"))
        }
        Some(_) => SUBJECT.problem(
            format_args!("the MPICH of {launcher} was not configured with UCC"),
            "Configure it --with-ucc=PREFIX, or call UCC from the program through uccx_mpi.h.",
        ),
        None => SUBJECT.warning(
            format_args!("{launcher} has no working ompi_info or mpichversion beside it"),
            "See with `ucc_run --mpi --summary` whether a job calls UCC.",
        ),
    }
}
