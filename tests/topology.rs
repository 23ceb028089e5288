//! Discovery, dumps and replays in real processes, and the drawings of `ucc_info`.

#![cfg(feature = "std")]

use std::fs;
use std::process::Command;

const UCC_INFO: &str = env!("CARGO_BIN_EXE_ucc_info");
const DUMP: &str = "UCC_TOPO_DUMP_FILE";
const REPLAY: &str = "UCC_TOPO_REPLAY_FILE";
const HEADER: &str = "ucc-topology 1\n# rank host package numa l3 core\n";
const TWO_HOSTS_IN_TURN: &str = "0 7 0 0 0 0\n1 3 - - - -\n2 7 1 1 1 4\n3 3 - - - -\n4 7 0 0 0 1\n";

/// A path at which there is no file.
fn fresh(name: &str) -> String {
    let path = format!("{}/topology-{name}", env!("CARGO_TARGET_TMPDIR"));
    _ = fs::remove_file(&path);
    path
}

fn file(name: &str, rows: &str) -> String {
    let path = fresh(name);
    fs::write(&path, format!("{HEADER}{rows}")).unwrap();
    path
}

/// `ucc_perftest`, which checks its results, after the shell words `before`.
fn job(ranks: u32, before: &str, collective: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucc_run"));
    command.args(["--timeout", "120", "--bind", "none", "--keep-going", "-n", &ranks.to_string()]);
    command.args(["sh", "-c", &format!("{before} \"$0\" -n 1 -w 0 -c {collective}")]);
    command.arg(env!("CARGO_BIN_EXE_ucc_perftest")).env("UCX_NET_DEVICES", "lo");
    command
}

/// All output, of a run that must end with `code`.
#[track_caller]
fn output(command: &mut Command, code: i32) -> String {
    let output = command.output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(code), "{text}");
    text
}

fn draw(source: &str) -> Command {
    let mut command = Command::new(UCC_INFO);
    command.args(["-t", source]).env_clear();
    command
}

/// The rows that a job dumps on a machine that hwloc believes to be `machine`, with its ranks bound
/// to processors 0, 1 and both.
fn discovered(name: &str, variable: &str, machine: &str) -> Option<String> {
    let may_use = |cpu| Command::new("taskset").args(["-c", cpu, "true"]).output().unwrap().status;
    if !(may_use("0").success() && may_use("1").success()) {
        eprintln!("skipped: this test needs processors 0 and 1");
        return None;
    }
    let dump = fresh(name);
    let bind = "taskset $((UCC_RUN_RANK + 1))";
    output(job(3, bind, "allgather").env(DUMP, &dump).env(variable, machine), 0);
    Some(fs::read_to_string(dump).unwrap().strip_prefix(HEADER).unwrap().into())
}

#[test]
fn a_binding_is_located_unless_it_spans_parts() {
    let machine = "package:2 numa:1 l3:1 core:1 pu:1";
    let Some(rows) = discovered("bound", "HWLOC_SYNTHETIC", machine) else { return };
    assert_eq!(rows, "0 0 0 0 0 0\n1 0 1 1 1 1\n2 0 - - - -\n");
}

#[test]
fn parts_and_processors_that_hwloc_lacks_are_unknown() {
    let Some(rows) = discovered("lacking", "HWLOC_SYNTHETIC", "package:1 pu:1") else { return };
    assert_eq!(rows, "0 0 0 0 - -\n1 0 - - - -\n2 0 - - - -\n");
}

#[test]
fn a_job_runs_when_discovery_fails() {
    let broken = file("not-xml", "");
    let Some(rows) = discovered("failed", "HWLOC_XMLFILE", &broken) else { return };
    assert_eq!(rows, "0 0 - - - -\n1 0 - - - -\n2 0 - - - -\n");
}

#[test]
#[cfg_attr(not(private_hwloc), ignore = "this system has no archive of hwloc that links")]
fn hwloc_is_private_and_loads_no_plugin() {
    let text = output(draw("here").env("LD_DEBUG", "files"), 0);
    assert!(text.contains("file=libc.so") && text.contains(" on core"), "{text}");
    assert!(!text.contains("libhwloc") && !text.contains("/hwloc_"), "{text}");
    assert!(!output(Command::new("nm").args(["-D", UCC_INFO]), 0).contains("hwloc"));
}

#[test]
fn a_replay_is_believed_and_changes_no_result() {
    let (replay, dump) = (file("replay", TWO_HOSTS_IN_TURN), fresh("replayed"));
    for collective in ["allgatherv", "reduce_scatter", "alltoall", "gather -r 3", "bcast -r 1"] {
        output(job(5, "", collective).env(REPLAY, &replay).env(DUMP, &dump), 0);
    }
    assert_eq!(fs::read(dump).unwrap(), fs::read(replay).unwrap());
}

#[test]
fn a_bad_replay_fails_every_rank_and_names_the_line() {
    let replay = file("bad", TWO_HOSTS_IN_TURN);
    for (ranks, complaint) in [(2, "line 5: the job has only 2"), (6, "line 7: the file ends")] {
        let text = output(job(ranks, "", "barrier").env(REPLAY, &replay), 1);
        assert_eq!(text.matches(&format!("{replay}: {complaint}")).count(), ranks as usize);
    }
}

#[test]
fn ranks_that_would_order_a_team_differently_all_fail() {
    let replay = file("partial", TWO_HOSTS_IN_TURN);
    let log_with = |setting: &str| {
        let only_rank_1 = format!("[ $UCC_RUN_RANK = 1 ] && export {setting};");
        output(job(5, &only_rank_1, "barrier").env(REPLAY, &replay), 1)
    };
    let text = log_with("UCC_TL_UCP_RANKS_REORDERING=n");
    assert_eq!(text.matches(") has another RANKS_REORDERING").count(), 5, "{text}");
    let text = log_with(&format!("{REPLAY}=/"));
    let names_it = |line: &&str| line.contains("on rank 1 (") && line.contains(REPLAY);
    assert_eq!(text.lines().filter(names_it).count(), 5, "{text}");
}

#[test]
fn a_dump_that_cannot_be_written_only_warns() {
    let text = output(job(2, "", "barrier").env(DUMP, fresh("no/such/directory")), 0);
    assert_eq!(text.matches("UCC_TOPO_DUMP_FILE: cannot write").count(), 1, "{text}");
}

#[test]
fn a_dump_is_drawn() {
    let expected = "\
5 ranks on 2 hosts
host 7
|- package 0, NUMA 0, L3 0: ranks 0 4 on cores 0 1
`- package 1, NUMA 1, L3 1: rank 2 on core 4
host 3: ranks 1 3

Ring, with 2 links between hosts
-> host 7: 0 4 2
-> host 3: 1 3
";
    assert_eq!(output(&mut draw(&file("drawn", TWO_HOSTS_IN_TURN)), 0), expected);
}

#[test]
fn the_ring_of_a_layout_obeys_the_setting() {
    let ring = |reorder| output(draw("4,2:cyclic").env("UCC_TL_UCP_RANKS_REORDERING", reorder), 0);
    assert!(ring("y").ends_with("2 links between hosts\n-> host 0: 0 2 4 5\n-> host 1: 1 3\n"));
    assert!(ring("n").contains("4 links between hosts\n-> host 0: 0\n-> host 1: 1\n"));
}

#[test]
fn what_cannot_be_drawn_is_explained() {
    assert!(output(&mut draw("2x"), 1).starts_with("ucc_info: layout '2x': "));
    assert!(output(&mut draw("absent"), 1).starts_with("ucc_info: absent: No such file"));
    assert_eq!(output(&mut draw("/"), 1), "ucc_info: /: not a regular file\n");
}
