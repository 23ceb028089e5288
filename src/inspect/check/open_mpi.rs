//! Whether an Open MPI has its own component for UCC, and would call it.

use std::path::{Path, PathBuf};
use std::process::Command;

/// The output of `ompi_info`, which takes the environment and the parameter files into account.
pub(super) struct OpenMpi(String);

impl OpenMpi {
    /// Asks the installation that `library` is part of, in `lib/` or in `lib/ARCHITECTURE/`.
    pub fn of(library: &Path) -> Option<Self> {
        let library = library.canonicalize().ok()?;
        let mut tools = library.ancestors().skip(2).take(2).map(|it| it.join("bin/ompi_info"));
        let mut command = Command::new(tools.find(|it| it.is_file())?);
        let output = command.args(["--parsable", "--all"]).output().ok()?;
        output.status.success().then(|| Self(String::from_utf8_lossy(&output.stdout).into_owned()))
    }

    /// The component's file, unless it is built into the library.
    pub fn plug_in(&self) -> Option<PathBuf> {
        let file = Path::new(self.value("path:pkglibdir")?).join("mca_coll_ucc.so");
        file.exists().then_some(file)
    }

    /// That it calls UCC, or why it does not.
    pub fn use_of_ucc(&self) -> Result<String, String> {
        let name = format!("Open MPI {}", self.value("ompi:version:full").unwrap_or("?"));
        let priority = self.parameter("ucc", "priority");
        let rival = ["hcoll", "han", "tuned"]
            .into_iter()
            .find(|it| self.parameter(it, "priority") >= priority);
        if !self.selects_ucc() {
            Err(format!("{name} is told to leave out its component ucc"))
        } else if self.value("mca:coll:ucc:version").is_none() {
            Err(format!("{name} has no UCC"))
        } else if self.parameter("ucc", "enable") == Some(0) {
            Err(format!("{name} has UCC, but switched off"))
        } else if let Some(rival) = rival {
            Err(format!("{name} prefers its component {rival} to ucc"))
        } else {
            Ok(format!("{name} hands its collectives to UCC"))
        }
    }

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
}
