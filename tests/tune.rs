//! `ucc_perftest --tune`, and that the library obeys the files that it writes.

#![cfg(feature = "std")]

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// Every later version of the library must read this file in the same way. Never edit it.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/tuned-v1.conf");

fn perftest(ranks: usize, flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucc_run"));
    command.args([
        "--timeout",
        "300",
        "-n",
        &ranks.to_string(),
        env!("CARGO_BIN_EXE_ucc_perftest"),
    ]);
    command.args(["-n", "1", "-w", "0"]).args(flags.split(' ')).env("UCC_CONFIG_FILE", "");
    command
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
fn assert_refused(Output { status, stdout, stderr }: Output, reason: &str) {
    let said = String::from_utf8([stdout, stderr].concat()).unwrap();
    assert!(!status.success() && said.contains(reason), "{said}");
}

/// The algorithms that the trace in `text` shows for a collective, without repeats in a row.
fn traced<'a>(text: &'a str, collective: &str) -> Vec<&'a str> {
    let is_call = |line: &&str| {
        let call = line.split_once("coll_init: ").map_or("", |(_, call)| call);
        call.split(|c: char| !c.is_alphabetic()).next().unwrap().eq_ignore_ascii_case(collective)
    };
    let name = |line: &'a str| line.rsplit_once("ucc-rs ").unwrap().1.split(',').next().unwrap();
    let mut names: Vec<_> = text.lines().filter(is_call).map(name).collect();
    names.dedup();
    names
}

/// The algorithm of a call with `count` floats, under the rules in `file`.
fn algorithm(file: impl AsRef<Path>, ranks: usize, collective: &str, count: usize) -> String {
    let mut command = perftest(ranks, &format!("-c {collective} -b {count} -e {count}"));
    command.env("UCC_CONFIG_FILE", file.as_ref()).env("UCC_COLL_TRACE", "info");
    let text = succeed(&mut command);
    assert!(!text.contains("WARN"), "{text}");
    let [name] = traced(&text, collective)[..] else { panic!("{text}") };
    name.into()
}

struct Folder(PathBuf);

impl Folder {
    fn new(name: &str) -> Self {
        let name = format!("tune-{name}-{}", std::process::id());
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
        fs::create_dir_all(&path).unwrap();
        Self(path)
    }

    fn files(&self) -> usize {
        fs::read_dir(&self.0).unwrap().count()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        fs::remove_dir_all(&self.0).unwrap();
    }
}

#[test]
fn a_file_of_version_1_keeps_its_meaning() {
    for (ranks, collective, count, forced) in [
        (3, "allreduce", 16, "ring"),
        (3, "allreduce", 17, "tree"),
        (3, "allgather", 4, "ring"),
        (3, "alltoallv", 1000, "pairwise"),
        (3, "barrier", 0, "binomial"),
        (2, "allreduce", 2, "halving"),
    ] {
        assert_eq!(algorithm(VERSION_1, ranks, collective, count), forced, "{collective} {count}");
    }
    for (ranks, collective, count) in
        [(3, "allreduce", 257), (3, "allgather", 5), (4, "allreduce", 2)]
    {
        let default = algorithm("", ranks, collective, count);
        assert_eq!(algorithm(VERSION_1, ranks, collective, count), default, "{collective} {count}");
    }
}

#[test]
fn a_newer_file_is_refused_whatever_follows_its_version() {
    let folder = Folder::new("newer");
    let file = folder.0.join("newer.conf");
    fs::write(&file, "UCC_CONFIG_VERSION=2\n<rules of the future>\n").unwrap();
    let output = perftest(2, "-c barrier").env("UCC_CONFIG_FILE", &file).output().unwrap();
    assert_refused(output, "newer.conf:1: the file has version 2, and this library reads up to 1");
}

#[test]
fn what_is_tuned_is_obeyed() {
    let folder = Folder::new("obeyed");
    // With no threshold every size gets a rule, however noisy the machine is.
    let text = succeed(perftest(3, "--tune -e 32 --threshold 0").current_dir(&folder.0));
    assert!(!text.contains('\r') && text.contains("reduce_scatterv"), "{text}");
    assert_eq!(folder.files(), 1);

    let file = folder.0.join("ucc-tuned.conf");
    let rules = fs::read_to_string(&file).unwrap();
    for (collective, count, bytes) in
        [("allreduce", 2, 8), ("allreduce", 32, 128), ("bcast", 8, 32), ("allgather", 32, 384)]
    {
        let prefix = format!("UCC_CL_BASIC_TUNE={collective}:one_host:");
        let rule = rules.lines().filter_map(|line| line.strip_prefix(&prefix)).find_map(|rule| {
            let fields: Vec<_> = rule.split(['-', ':', '@', ' ']).collect();
            let range = fields[0].parse().unwrap()..=fields[1].parse::<usize>().unwrap();
            range.contains(&bytes).then_some(fields[3])
        });
        assert_eq!(Some(algorithm(&file, 3, collective, count).as_str()), rule, "{rules}");
    }
}

#[test]
fn each_algorithm_runs_whatever_rules_are_in_force() {
    let folder = Folder::new("contenders");
    let mut command = perftest(3, "--tune -c allreduce -e 2");
    command.env("UCC_CONFIG_FILE", VERSION_1).env("UCC_TL_SHM_TUNE", "allreduce:@tree");
    let text = succeed(command.env("UCC_COLL_TRACE", "info").current_dir(&folder.0));
    let mut names = traced(&text, "allreduce");
    assert_eq!(names[0], algorithm("", 3, "allreduce", 2));
    names.sort_unstable();
    names.dedup();
    for name in ["direct", "direct_split", "doubling", "halving", "ring", "tree"] {
        assert!(names.contains(&name), "{names:?}");
    }
    assert!(!names.contains(&"rails"), "{names:?}");
}

#[test]
fn a_run_replaces_only_what_it_measured() {
    let folder = Folder::new("again");
    let file = folder.0.join("site.conf");
    fs::copy(VERSION_1, &file).unwrap();
    let flags = "--tune site.conf -c allreduce -e 2 --threshold 4000000000";
    let text = succeed(perftest(3, flags).current_dir(&folder.0));
    assert!(text.contains("the default stands"), "{text}");
    let before = fs::read_to_string(VERSION_1).unwrap();
    let kept =
        before.lines().filter(|line| !line.contains(":8-64:") && !line.contains(":65-1024:"));
    assert_eq!(Vec::from_iter(fs::read_to_string(&file).unwrap().lines()), Vec::from_iter(kept));
}

#[test]
fn mistakes_show_at_once_and_lose_nothing() {
    let folder = Folder::new("mistakes");
    fs::write(folder.0.join("ucc.conf"), "UCC_LOG_LEVEL=info\n").unwrap();
    for (ranks, flags, reason) in [
        (2, "--tune=ucc.conf", "--tune did not write it"),
        (2, "--tune .", "--tune did not write it"),
        (2, "--tune missing/file", "cannot write missing/file"),
        (2, "--tune -c memcpy", "--tune is for collectives"),
        (2, "--tune -m cuda", "plain posts on host memory"),
        (2, "--threshold 5", "needs --tune"),
        (1, "--tune", "two ranks or more"),
    ] {
        assert_refused(perftest(ranks, flags).current_dir(&folder.0).output().unwrap(), reason);
    }
    assert_eq!(fs::read_to_string(folder.0.join("ucc.conf")).unwrap(), "UCC_LOG_LEVEL=info\n");
    assert_eq!(folder.files(), 1);
}
