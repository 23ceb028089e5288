//! `--mpi`: the user's own launcher, with this installation's MPI layer in its ranks.
//!
//! Everything travels in the environment. Hydra passes all of it on, and so does Slurm unless it has
//! an export list. Open MPI passes on its own variables, and those that it is told to.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::process::Command;
use std::{env, io};

use ucc::inspect;

use crate::options::{Program, Variables};

const PRELOAD: &str = "LD_PRELOAD";

/// gcc's AddressSanitizer refuses to start behind a preload, unless it is told that this is meant.
const SANITIZER: &str = "ASAN_OPTIONS";
const SANITIZER_OPTION: &str = "verify_asan_link_order=0";

/// Open MPI's list of variables for every rank of every app context.
const LIST_PARAMETER: &str = "mca_base_env_list";
const LIST_VARIABLE: &str = "OMPI_MCA_mca_base_env_list";

/// That list misses the ranks that Open MPI 5 spawns on other hosts, which would then run without
/// the layer. They get the variables that PMIx is told to collect, by default these.
const SPAWN_VARIABLE: &str = "PMIX_MCA_pmdl_ompi_include_envars";
const SPAWN_DEFAULT: &str = "OMPI_*,OPAL_*";

/// What Slurm takes for `--export`.
const SLURM_LISTS: [&str; 3] = ["SLURM_EXPORT_ENV", "SRUN_EXPORT_ENV", "SBATCH_EXPORT"];

/// The layer serves MPI, and OpenSHMEM calls UCC itself. Command lines override these.
///
/// If one turns the MPI's own use of UCC on, that gets the calls that the layer leaves. It routes
/// them by each rank's datatype, and so could swap data. A barrier has none.
const SWITCHES: [(&str, &str); 6] = [
    ("OMPI_MCA_coll_ucc_enable", "0"),
    ("OMPI_MCA_coll_ucc_cts", "barrier"),
    ("MPIR_CVAR_CH4_UCC_ENABLE", "0"),
    ("UCC_MPICH_COLLECTIVES", "barrier"),
    ("OMPI_MCA_scoll_ucc_enable", "1"),
    ("OMPI_MCA_scoll_ucc_priority", "100"),
];

pub fn command(launcher: &Program, variables: &Variables) -> io::Result<Command> {
    let libraries = [library(inspect::LAYER)?, library(inspect::LIBUCC)?].join(":");
    let mut command = launcher.command(variables);
    command.envs(SWITCHES.into_iter().filter(|(name, _)| env::var_os(name).is_none()));
    for name in [PRELOAD, SANITIZER] {
        command.env(name, merged(name, &text_of(name)?, &libraries));
    }

    let names = names_to_pass_on(&command);
    let collected = env::var(SPAWN_VARIABLE).unwrap_or_else(|_| SPAWN_DEFAULT.into());
    command.env(SPAWN_VARIABLE, names.iter().fold(collected, |list, name| list + "," + name));
    for variable in SLURM_LISTS.into_iter().filter(|name| env::var_os(name).is_some()) {
        command.env(variable, export_list(&text_of(variable)?, &libraries, &names));
    }
    let amend = |(at, arg): (usize, &OsString)| {
        amended(&launcher.args[..=at], &libraries, &names)
            .map_or_else(|| arg.clone(), OsString::from)
    };
    let mut args: Vec<_> = launcher.args.iter().enumerate().map(amend).collect();
    if is_open_mpi_4(&launcher.name) && args.iter().any(|arg| arg == "-x") {
        args = with_exports(&args, &names);
    } else {
        command.env(LIST_VARIABLE, extended_list(&text_of(LIST_VARIABLE)?, &libraries, &names));
    }
    command.args(args);
    Ok(command)
}

/// A library's path, if a list of preloads can hold it.
fn library(name: &str) -> io::Result<String> {
    let path = inspect::own_library(name).map_err(io::Error::other)?;
    let text = path.to_str().filter(|text| !text.contains([' ', ':', ';']));
    text.map(String::from).ok_or_else(|| {
        let why = "install under a UTF-8 path with no space, colon or semicolon";
        io::Error::other(format!("{} cannot be preloaded: {why}", path.display()))
    })
}

/// A variable's value, which is empty if it is not set.
fn text_of(name: &str) -> io::Result<String> {
    let value = env::var_os(name).unwrap_or_default().into_string();
    value.map_err(|_| io::Error::other(format!("{name} is not UTF-8")))
}

/// The preload, the sanitizer's options and the settings, with or without a client's prefix.
fn names_to_pass_on(command: &Command) -> BTreeSet<String> {
    let added = command.get_envs().map(|(name, _)| name.to_owned());
    let names = env::vars_os().map(|(name, _)| name).chain(added);
    let is_setting = |name: &str| name.starts_with("UCC_") || name.starts_with("OSHMEM_UCC_");
    names
        .filter_map(|name| name.into_string().ok())
        .filter(|name| [PRELOAD, SANITIZER].contains(&name.as_str()) || is_setting(name))
        .filter(|name| !name.starts_with("UCC_RUN_"))
        .collect()
}

/// The user's value of a variable, with whatever we add to that one.
fn merged(name: &str, theirs: &str, libraries: &str) -> String {
    match name {
        PRELOAD => preload(theirs, libraries),
        // Of two values for an option, the later wins.
        SANITIZER if !theirs.starts_with(SANITIZER_OPTION) => {
            format!("{SANITIZER_OPTION}:{theirs}")
        }
        _ => theirs.into(),
    }
}

/// The user's preloads, less any copy of ours, and then ours. A sanitizer's must stay the first,
/// and a profiler's must see the calls before the layer serves them.
fn preload(theirs: &str, libraries: &str) -> String {
    let is_replaced = |path: &str| {
        let file = path.rsplit_once('/').map_or(path, |(_, file)| file);
        file.starts_with("libucc.so") || file.starts_with("libucc_mpi.so")
    };
    let kept = theirs.split([' ', ':']).filter(|path| !path.is_empty() && !is_replaced(path));
    kept.chain([libraries]).collect::<Vec<_>>().join(":")
}

/// `NAME`, or `NAME=value` with the value merged.
fn assignment(entry: &str, libraries: &str) -> String {
    match entry.split_once('=') {
        Some((name, theirs)) => format!("{name}={}", merged(name, theirs, libraries)),
        None => entry.into(),
    }
}

fn name_in(entry: &str) -> &str {
    entry.split_once('=').map_or(entry, |(name, _)| name)
}

/// The user's list of variables for Open MPI, and those of `names` that it lacks.
fn extended_list(theirs: &str, libraries: &str, names: &BTreeSet<String>) -> String {
    let theirs = || theirs.split(';').filter(|entry| !entry.is_empty());
    let lacking = names.iter().filter(|&name| theirs().all(|entry| name_in(entry) != name));
    // Given only its name, Open MPI 4 loses a variable whose value holds an equals sign.
    let spelt = |name: &String| {
        let value = merged(name, &env::var(name).unwrap_or_default(), libraries);
        let needs_value = value.contains('=') && !value.contains(';');
        if needs_value { format!("{name}={value}") } else { name.clone() }
    };
    let entries = theirs().map(|entry| assignment(entry, libraries)).chain(lacking.map(spelt));
    entries.collect::<Vec<_>>().join(";")
}

/// The user's export list for Slurm, and whatever of ours it would drop.
fn export_list(theirs: &str, libraries: &str, names: &BTreeSet<String>) -> String {
    let is_any =
        |entry: &str, words: &[&str]| words.iter().any(|it| it.eq_ignore_ascii_case(entry));
    let theirs = || theirs.split(',').filter(|entry| !is_any(entry, &["", "NONE", "NIL"]));
    let ours = names.iter().map(String::as_str).chain(SWITCHES.map(|(name, _)| name));
    let lacking: BTreeSet<_> = ours
        .filter(|&name| theirs().all(|entry| name_in(entry) != name && !is_any(entry, &["ALL"])))
        .collect();
    let entries = theirs().map(|entry| assignment(entry, libraries));
    entries.chain(lacking.into_iter().map(String::from)).collect::<Vec<_>>().join(",")
}

/// A new text for the last of `args`, if it is an option that would undo the environment.
fn amended(args: &[OsString], libraries: &str, names: &BTreeSet<String>) -> Option<String> {
    let back = |steps| args.iter().nth_back(steps).and_then(|arg| arg.to_str());
    let in_commas = |list| export_list(list, libraries, names);
    match (back(2), back(1), back(0)?) {
        (_, Some("-x" | "--x" | "-genv" | "-env"), entry) => Some(assignment(entry, libraries)),
        (Some("-genv" | "-env"), Some(name), theirs) => Some(merged(name, theirs, libraries)),
        (_, Some(LIST_PARAMETER), list) => Some(extended_list(list, libraries, names)),
        (_, Some("--export"), list) => Some(in_commas(list)),
        (_, _, arg) => Some(format!("--export={}", in_commas(arg.strip_prefix("--export=")?))),
    }
}

/// Before version 5, Open MPI refuses a line that has both `-x` and the list.
fn is_open_mpi_4(launcher: &OsStr) -> bool {
    inspect::find_program(launcher).is_some_and(|path| path.ends_with("orterun"))
}

/// Starts each app context with a `-x` for those of `names` that it does not export itself.
fn with_exports(args: &[OsString], names: &BTreeSet<String>) -> Vec<OsString> {
    let exporting = |context: &[OsString]| {
        let exports = |name: &str| {
            context.windows(2).any(|it| it[0] == "-x" && name_in(&it[1].to_string_lossy()) == name)
        };
        let added = names.iter().filter(|name| !exports(name));
        added.flat_map(|name| ["-x".into(), name.into()]).chain(context.to_vec()).collect()
    };
    let contexts: Vec<Vec<OsString>> = args.split(|arg| arg == ":").map(exporting).collect();
    contexts.join(&OsString::from(":"))
}
