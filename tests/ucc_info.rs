//! Runs `ucc_info` as users and build scripts do.

#![cfg(feature = "std")]

use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

const LIBUCC_SETTINGS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/libucc.conf");

fn ucc_info(flags: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ucc_info"));
    command.args(flags.split_whitespace()).env_clear();
    command
}

/// The exit code, standard output and standard error.
fn run(command: &mut Command) -> (Option<i32>, String, String) {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    (output.status.code(), text(output.stdout), text(output.stderr))
}

/// Standard output, of a run that must succeed without complaint.
fn shown(command: &mut Command) -> String {
    let (code, out, err) = run(command);
    assert_eq!((code, err.as_str()), (Some(0), ""));
    out
}

fn has_line(text: &str, wanted: &str) -> bool {
    text.lines().any(|line| line == wanted)
}

#[test]
fn version_and_scores_have_the_form_of_libucc() {
    let text = shown(&mut ucc_info("-s -v"));
    let starts = [
        "# UCC version=1.9.0 revision ",
        "# Configured with: ",
        "Default CLs scores: basic=",
        "Default TLs scores: self=",
    ];
    assert_eq!(text.lines().count(), starts.len());
    assert!(text.lines().zip(starts).all(|(line, start)| line.starts_with(start)), "{text}");
}

#[test]
fn the_build_compiles_as_c() {
    let text = shown(&mut ucc_info("-b"));
    assert!(text.lines().all(|line| line.starts_with("#define ")), "{text}");
    let flags = ["-Wall", "-Wextra", "-Werror", "-fsyntax-only", "-xc", "-"];
    let mut cc = Command::new("cc").args(flags).stdin(Stdio::piped()).spawn().unwrap();
    let program = text + "const char *text = PACKAGE_STRING UCC_CONFIGURE_FLAGS;\n";
    cc.stdin.take().unwrap().write_all(program.as_bytes()).unwrap();
    assert!(cc.wait().unwrap().success());
}

#[test]
fn settings_follow_the_environment_and_the_file_at_home() {
    let home = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ucc_info_home");
    std::fs::create_dir_all(&home).unwrap();
    std::fs::write(home.join("ucc.conf"), "UCC_LOG_LEVEL=debug\nUCC_TLS=shm\nUCC_CLS=").unwrap();
    let text = shown(ucc_info("-c").env("HOME", &home).env("UCC_LOG_LEVEL", "error"));
    std::fs::remove_dir_all(home).unwrap();
    for line in ["UCC_CLS=basic", "UCC_LOG_LEVEL=ERROR", "UCC_CL_BASIC_TLS=shm"] {
        assert!(has_line(&text, line), "{line} is not in\n{text}");
    }
    assert!(!text.contains('#') && !text.contains("RADIX"), "{text}");
}

#[test]
fn every_setting_of_libucc_is_accepted() {
    let text = shown(ucc_info("-caf").env("UCC_CONFIG_FILE", LIBUCC_SETTINGS));
    let theirs = std::fs::read_to_string(LIBUCC_SETTINGS).unwrap();
    let missing: Vec<_> = theirs.lines().skip(1).filter(|line| !has_line(&text, line)).collect();
    assert_eq!(missing, ["UCC_CONFIG_FILE=auto"], "only this one was overridden");
    assert!(has_line(&text, "# inherits:  UCC_TUNE"));
}

#[test]
fn mistakes_go_to_standard_error() {
    let (code, out, err) = run(ucc_info("-c").env("UCC_LOGLEVEL", "info"));
    assert_eq!((code, out), (Some(0), shown(&mut ucc_info("-c"))));
    assert!(err.lines().count() == 1 && err.contains("did you mean UCC_LOG_LEVEL?"), "{err}");

    let (code, out, err) = run(ucc_info("-c").env("UCC_LOG_LEVEL", "loud"));
    assert_eq!((code, out.as_str()), (Some(1), ""));
    assert!(err.contains("UCC_LOG_LEVEL: 'loud'"), "{err}");
}

#[test]
fn every_listed_algorithm_can_be_named() {
    let text = shown(&mut ucc_info("-A"));
    let (mut collectives, mut tokens) = (Vec::new(), Vec::new());
    for line in text.split_once("tl/ucp algorithms:\n").unwrap().1.trim().lines() {
        match line.split(" : ").map(str::trim).collect::<Vec<_>>()[..] {
            [collective] => collectives.push(collective),
            [number, name, _, ..] => {
                tokens.extend(
                    [number, name].map(|it| format!("{}:@{it}", collectives.last().unwrap())),
                );
            }
            _ => panic!("'{line}' is not `number : name : description`"),
        }
    }
    assert_eq!(collectives[16..], ["Scan", "Exscan"]);
    assert!(collectives.iter().all(|it| tokens.contains(&format!("{it}:@0"))), "{text}");
    shown(ucc_info("-c").env("UCC_TL_UCP_TUNE", tokens.join("#")));
}

#[test]
fn usage() {
    let usage = shown(&mut ucc_info("-h"));
    assert!(usage.starts_with("Usage: ucc_info [options]\n"));
    for (flags, expected) in [("", 254), ("-z", 255), ("-c extra", 255)] {
        let (code, out, err) = run(&mut ucc_info(flags));
        assert_eq!((code, out.as_str()), (Some(expected), ""));
        assert!(err.ends_with(&usage), "{err}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(shown(ucc_info("-vbcafsA").stdout(writer)), "");
}

#[test]
fn an_explanation_marks_the_choice_and_counts_its_bytes() {
    let is_chosen =
        |text: &str, name| text.lines().any(|line| line.starts_with(&format!("* {name} ")));
    let text = shown(&mut ucc_info("-t 2x4:cyclic -e allgather:1m"));
    assert!(is_chosen(&text, "host_ring"), "{text}");
    assert!(text.contains("8388608 (1.00 times the fewest, 8388608)"), "{text}");
    // A ring of 8 ranks passes 7 blocks over each of its 2 crossings.
    let text = shown(ucc_info("-t 2x4:cyclic -e allgather:1m").env("UCC_TL_UCP_TUNE", "@ring"));
    assert!(is_chosen(&text, "ring"), "{text}");
    assert!(text.contains("14680064 (1.75 times the fewest, 8388608)"), "{text}");
    let text = shown(&mut ucc_info("-t 2x4 -e allreduce:8:crowded"));
    assert!(has_line(&text, "  steps in a segment   1"), "{text}");
    for collective in ["gatherv", "scatterv", "alltoallv", "reduce_scatterv", "bcast"] {
        let text = shown(&mut ucc_info(&format!("-t 3,1,2:random=1 -e {collective}:1001k")));
        assert!(text.contains("(1.00 times"), "{text}");
    }
    assert!(shown(&mut ucc_info("-e barrier")).contains("Nothing crosses"));
    assert!(shown(&mut ucc_info("-t 1000x100 -e bcast:1g")).contains("too large to count"));
}

#[test]
fn a_bad_question_is_refused_with_its_reason() {
    for (call, reason) in [
        ("allreduse:8", "'allreduse' is none of allgather,"),
        ("bcast:-1", "'-1' is not a size"),
        ("bcast:99999999999999g", "is not a size"),
        ("alltoall:99999g", "more than 128 TiB"),
    ] {
        let (code, out, err) = run(&mut ucc_info(&format!("-t 2x4 -e {call}")));
        assert!(code == Some(1) && out.is_empty() && err.contains(reason), "{call}: {err}");
    }
}

/// Has the kernel answer `process_vm_readv` with `action`, as a container's filter does.
fn filter_single_copy(command: &mut Command, action: u32) {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_process_vm_readv as u32),
        step(libc::BPF_RET, 0, action),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    // SAFETY: the closure makes only system calls, which read its own copy of the filter.
    unsafe {
        command.pre_exec(move || {
            let filter = libc::sock_fprog { len: 4, filter: steps.as_ptr().cast_mut() };
            let failed = libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1u64, 0u64, 0u64, 0u64) != 0
                || libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter) != 0;
            if failed { Err(std::io::Error::last_os_error()) } else { Ok(()) }
        });
    }
}

#[test]
fn the_check_finds_denied_single_copy() {
    for (action, reason) in [
        (libc::SECCOMP_RET_ERRNO | libc::EPERM as u32, "Operation not permitted"),
        (libc::SECCOMP_RET_KILL_PROCESS, "it kills the process"),
    ] {
        let mut command = ucc_info("--check");
        filter_single_copy(
            command.env("UCC_TLS", "shm").current_dir(env!("CARGO_TARGET_TMPDIR")),
            action,
        );
        let (_, out, _) = run(&mut command);
        let is_finding =
            |line: &str| line.starts_with("warning  single copy") && line.contains(reason);
        assert!(out.lines().any(is_finding), "{out}");
    }
}
