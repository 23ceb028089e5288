//! `ucc_run` and its OOB, with real processes. Ranks are shell scripts, or this program again.

#![cfg(feature = "std")]

use std::ffi::c_void;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Output, Stdio};
use std::{env, ptr};

use ucc::ffi::*;

const UCC_RUN: &str = env!("CARGO_BIN_EXE_ucc_run");

/// The timeout turns a hang into a failure.
fn ucc_run(options: &str) -> Command {
    let mut command = Command::new(UCC_RUN);
    command.args(["--timeout", "120"]).args(options.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

fn start(options: &str, script: &str) -> Child {
    ucc_run(options).args(["sh", "-c", script]).spawn().unwrap()
}

/// Returns only when every process of the job has ended, as each holds the pipes.
fn run(options: &str, script: &str) -> Output {
    start(options, script).wait_with_output().unwrap()
}

#[track_caller]
fn expect(output: &Output, status: i32, complaint: &str) {
    assert_eq!(output.status.code(), Some(status), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains(complaint), "{output:?}");
}

fn sorted_lines(output: &Output) -> Vec<&str> {
    let mut lines: Vec<_> = str::from_utf8(&output.stdout).unwrap().lines().collect();
    lines.sort();
    lines
}

/// Reads `count` lines that the ranks print, and no more.
fn read_lines(job: &mut Child, count: usize) -> Vec<String> {
    let reader = BufReader::with_capacity(1, job.stdout.as_mut().unwrap());
    reader.lines().take(count).map(Result::unwrap).collect()
}

fn signal(job: &Child, number: i32) {
    // SAFETY: kill touches no memory.
    assert_eq!(unsafe { libc::kill(job.id() as i32, number) }, 0);
}

#[track_caller]
fn assert_gone(pids: &[String]) {
    assert!(!pids.is_empty());
    for pid in pids {
        assert!(!std::fs::exists(format!("/proc/{pid}")).unwrap(), "process {pid} is left");
    }
}

#[test]
fn ranks_know_their_place_and_only_the_first_reads_stdin() {
    let script = "[ $UCC_RUN_RANK = 0 ] && sleep 0.1; echo $UCC_RUN_RANK/$UCC_RUN_SIZE:$(cat)";
    let mut job = start("-n 3", script);
    job.stdin.take().unwrap().write_all(b"input").unwrap();
    let output = job.wait_with_output().unwrap();
    expect(&output, 0, "");
    assert_eq!(sorted_lines(&output), ["0/3:input", "1/3:", "2/3:"]);
}

#[test]
fn the_first_failure_ends_the_job_and_gives_its_status() {
    let exits = run("-n 3", "[ $UCC_RUN_RANK = 1 ] && exit 7; exec sleep 1000");
    expect(&exits, 7, "rank 1 failed with exit status: 7");
    let dies = run("-n 3", "[ $UCC_RUN_RANK = 2 ] && kill -KILL $$; exec sleep 1000");
    expect(&dies, 128 + 9, "rank 2 failed with signal: 9");
}

#[test]
fn keep_going_lets_the_others_finish() {
    let output = run("-n 3 --keep-going", "[ $UCC_RUN_RANK = 1 ] && exit 7; sleep 0.2; echo done");
    expect(&output, 7, "rank 1 failed");
    assert_eq!(sorted_lines(&output), ["done", "done"]);
}

#[test]
fn a_timeout_names_the_ranks_left() {
    expect(&run("-n 2 --timeout 0.1", "exec sleep 1000"), 124, "ranks 0, 1 still running");
}

#[test]
fn signals_are_passed_on_and_a_deaf_rank_is_killed() {
    let script = "trap 'echo usr1' USR1; trap 'echo term' TERM; echo up
                  while :; do sleep 0.01; done";
    let mut job = start("-n 2 --grace 1", script);
    assert_eq!(read_lines(&mut job, 2), ["up", "up"]);
    signal(&job, libc::SIGUSR1);
    assert_eq!(read_lines(&mut job, 2), ["usr1", "usr1"]);
    signal(&job, libc::SIGTERM);
    assert_eq!(read_lines(&mut job, 2), ["term", "term"]);
    expect(&job.wait_with_output().unwrap(), 128 + 15, "killing ranks 0, 1");
}

#[test]
fn no_process_outlives_a_job() {
    let mut job = start("-n 2", "sleep 1000 >/dev/null 2>&1 & echo $!");
    let pids = read_lines(&mut job, 2);
    expect(&job.wait_with_output().unwrap(), 0, "");
    assert_gone(&pids);
}

#[test]
fn no_process_outlives_a_killed_launcher() {
    let mut job = start("-n 2", "sleep 1000 >/dev/null 2>&1 & echo $!; echo $$; wait");
    let pids = read_lines(&mut job, 4);
    job.kill().unwrap();
    job.stdout.take().unwrap().read_to_end(&mut Vec::new()).unwrap();
    job.wait().unwrap();
    assert_gone(&pids);
}

#[test]
fn ranks_get_their_own_cores_when_they_fit() {
    let show = "grep Cpus_allowed_list /proc/self/status";
    let ours = Command::new("sh").args(["-c", show]).output().unwrap();
    let nproc = Command::new("nproc").env_remove("OMP_NUM_THREADS").output().unwrap();
    let cpus: usize = sorted_lines(&nproc)[0].parse().unwrap();

    let bound = run(&format!("-n {cpus}"), show);
    let mut sets = sorted_lines(&bound);
    sets.dedup();
    assert_eq!(sets.len(), cpus);
    assert!(sets.iter().all(|set| !set.contains(['-', ','])), "{sets:?}");
    for (ranks, options) in [(cpus, "--bind none"), (cpus + 1, "")] {
        let free = run(&format!("-n {ranks} {options}"), show);
        assert_eq!(sorted_lines(&free), sorted_lines(&ours).repeat(ranks));
    }
}

#[test]
fn more_ranks_than_the_soft_descriptor_limit() {
    let script = format!("ulimit -Sn 128; exec '{UCC_RUN}' -n 1024 sh -c 'ulimit -Sn'");
    let output = Command::new("sh").args(["-c", &script]).output().unwrap();
    expect(&output, 0, "");
    assert_eq!(sorted_lines(&output), ["128"; 1024]);
}

#[test]
fn bad_command_lines_get_one_line() {
    for (line, status, complaint) in [
        ("true", 2, "-n N must come"),
        ("-n 2", 2, "no program"),
        ("--mpi mpirun", 2, "--mpi takes only --summary and --trace"),
        ("-n 0 true", 2, "from 1 to"),
        ("-n 2 --bind socket true", 2, "auto or none"),
        ("-n 2 --timeout nan true", 2, "expected seconds"),
        ("-n 2 --frobnicate true", 2, "--frobnicate"),
        ("-n 2 /no/such/program", 127, "cannot start /no/such/program"),
        ("-n 2 /", 126, "cannot start /"),
    ] {
        let output = ucc_run(line).output().unwrap();
        expect(&output, status, complaint);
        assert_eq!(output.stderr.iter().filter(|&&byte| byte == b'\n').count(), 1, "{output:?}");
    }
}

struct Oob(ucc_oob_coll_t);

impl Oob {
    fn get() -> Result<Self, ucc_status_t> {
        let mut oob = ucc_oob_coll_t::default();
        // SAFETY: `oob` is writable.
        match unsafe { uccx_run_oob(&mut oob) } {
            UCC_OK => Ok(Self(oob)),
            failure => Err(failure),
        }
    }

    /// Starts an allgather, whose result must stay where it is until the request is freed.
    fn post(&self, block: &[u8]) -> Result<(*mut c_void, Vec<u8>), ucc_status_t> {
        let mut all = vec![0xEE; block.len() * self.0.n_oob_eps as usize];
        let (from, into) = (block.as_ptr().cast_mut().cast(), all.as_mut_ptr().cast());
        let (allgather, mut request) = (self.0.allgather.unwrap(), ptr::null_mut());
        // SAFETY: both buffers have the right length.
        match unsafe { allgather(from, into, block.len(), self.0.coll_info, &mut request) }.get() {
            Some(UCC_OK) => Ok((request, all)),
            failure => Err(failure.unwrap()),
        }
    }

    fn allgather(&self, block: &[u8]) -> Result<Vec<u8>, ucc_status_t> {
        let (request, all) = self.post(block)?;
        // SAFETY: the request is live until it is freed, and `all` outlives it.
        unsafe {
            while self.0.req_test.unwrap()(request) == UCC_INPROGRESS {}
            let status = self.0.req_test.unwrap()(request).get().unwrap();
            assert_eq!(self.0.req_free.unwrap()(request), UCC_OK);
            if status == UCC_OK { Ok(all) } else { Err(status) }
        }
    }

    fn check_allgather(&self, length: usize) {
        let block = |rank: u32| (0..length).map(move |i| ((i + 37 * rank as usize) % 251) as u8);
        let all = self.allgather(&block(self.0.oob_ep).collect::<Vec<_>>()).unwrap();
        assert!(all.into_iter().eq((0..self.0.n_oob_eps).flat_map(block)), "length {length}");
    }
}

/// Runs the calling test again as each rank of a job, and there runs `body` instead.
fn as_ranks(test: &str, launcher: &mut Command, body: impl FnOnce()) -> Output {
    if env::var_os("UCC_RUN_RANK").is_some() {
        body();
        std::process::exit(0);
    }
    let output = launcher.arg(env::current_exe().unwrap()).args([test, "--exact", "--nocapture"]);
    let output = output.output().unwrap();
    assert!(sorted_lines(&output).iter().any(|line| line.contains("running 1 test")), "{output:?}");
    output
}

#[test]
fn oob_gathers_any_length() {
    let output = as_ranks("oob_gathers_any_length", &mut ucc_run("-n 5"), || {
        for length in [0, 1, 8, 0, 4097, 1 << 20].into_iter().chain(0..20) {
            Oob::get().unwrap().check_allgather(length);
        }
    });
    expect(&output, 0, "");
}

#[test]
fn oob_works_in_other_namespaces() {
    let unshare = "unshare --map-root-user --pid --fork --ipc --mount --net";
    if !run("-n 1", &format!("{unshare} true")).status.success() {
        return eprintln!("skipped: this user cannot create namespaces");
    }
    let launcher = &mut ucc_run(&format!("-n 3 {unshare}"));
    let output = as_ranks("oob_works_in_other_namespaces", launcher, || {
        assert_eq!(std::process::id(), 1);
        Oob::get().unwrap().check_allgather(100);
    });
    expect(&output, 0, "");
}

#[test]
fn oob_without_the_launcher_has_one_rank() {
    let oob = Oob::get().unwrap();
    assert_eq!((oob.0.oob_ep, oob.0.n_oob_eps), (0, 1));
    oob.check_allgather(0);
    oob.check_allgather(100);
    // SAFETY: NULL is refused.
    assert_eq!(unsafe { uccx_run_oob(ptr::null_mut()) }, UCC_ERR_INVALID_PARAM);
}

#[test]
fn oob_fails_once_a_rank_has_left() {
    let output = as_ranks("oob_fails_once_a_rank_has_left", &mut ucc_run("-n 3"), || {
        let oob = Oob::get().unwrap();
        oob.check_allgather(4);
        for _ in 0..if oob.0.oob_ep == 1 { 0 } else { 2 } {
            assert_eq!(oob.allgather(b"x"), Err(UCC_ERR_IO_ERROR));
        }
    });
    expect(&output, 0, "");
    let said = [output.stdout, output.stderr].concat();
    assert!(String::from_utf8_lossy(&said).contains("rank 1 has left the job"));
}

#[test]
fn oob_survives_misuse() {
    let output = as_ranks("oob_survives_misuse", &mut ucc_run("-n 3"), || {
        let oob = Oob::get().unwrap();
        assert_eq!(oob.allgather(&vec![0; oob.0.oob_ep as usize]), Err(UCC_ERR_IO_ERROR));
        oob.check_allgather(4);

        let (unfinished, _result) = oob.post(&vec![1; 1 << 20]).unwrap();
        assert_eq!(oob.allgather(b"second"), Err(UCC_ERR_INVALID_PARAM));
        // SAFETY: the request is live.
        assert_eq!(unsafe { oob.0.req_free.unwrap()(unfinished) }, UCC_OK);
        oob.check_allgather(4);
    });
    expect(&output, 0, "");
}

#[test]
fn oob_refuses_a_descriptor_that_is_not_its_socket() {
    let test = "oob_refuses_a_descriptor_that_is_not_its_socket";
    let output = as_ranks(test, &mut ucc_run("-n 2"), || {
        use std::os::fd::AsRawFd;
        let fd = env::var("UCC_RUN_OOB").unwrap().split(':').nth(2).unwrap().parse().unwrap();
        let (other, _) = std::os::unix::net::UnixStream::pair().unwrap();
        // SAFETY: nothing owns `fd` yet.
        assert_eq!(unsafe { libc::dup2(other.as_raw_fd(), fd) }, fd);
        assert_eq!(Oob::get().err(), Some(UCC_ERR_NO_RESOURCE));
    });
    expect(&output, 0, "");
}
