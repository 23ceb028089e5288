//! Real sockets and processes, on the loopback or in network namespaces of the test's own.

use super::Liveness::{Alive, Dead, Unknown};
use super::*;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs, thread};

/// Runs one test of this file in a new process, behind `prefix`.
fn rerun(prefix: &[&str], test: &str) -> Command {
    let mut command = Command::new("env");
    command.args(prefix).arg(env::current_exe().unwrap());
    let test = format!("{}::{test}", module_path!().split_once("::").unwrap().1);
    command.args(["--exact", &test, "--include-ignored", "--nocapture"]);
    command
}

/// What [`Rank`] runs. It and its forked child live until their input ends.
#[test]
#[ignore = "other tests start it"]
fn rank() {
    let Ok(devices) = env::var("TEST_DEVICES") else { return println!("skipped: not a rank") };
    let (_detector, record) = FailureDetector::open(&devices).unwrap();
    // SAFETY: the child makes only system calls, into a buffer of its own.
    unsafe {
        if libc::fork() == 0 {
            libc::read(0, [0u8].as_mut_ptr().cast(), 1);
            libc::_exit(0);
        }
    }
    println!("\nrecord {}", record.iter().map(|byte| format!("{byte} ")).collect::<String>());
    _ = std::io::stdin().read(&mut [0]);
}

struct Rank {
    process: Child,
    record: Vec<u8>,
    _output: BufReader<ChildStdout>,
}

impl Rank {
    fn start(prefix: &[&str], devices: &str) -> Self {
        let mut command = rerun(prefix, "rank");
        command.env("TEST_DEVICES", devices).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let mut output = BufReader::new(process.stdout.take().unwrap());
        let line = output.by_ref().lines().map(Result::unwrap).find(|it| it.starts_with("record"));
        let bytes = line.as_ref().unwrap().split_whitespace().skip(1).map(|it| it.parse().unwrap());
        Self { process, record: bytes.chain([0; 11]).collect(), _output: output }
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.process.wait().unwrap();
    }
}

/// What 20 probes say, without repeats, and without the `Unknown` before the first answer.
fn watch(detector: &mut FailureDetector, record: &[u8]) -> Vec<Liveness> {
    let peer = Peer(random() as u32);
    let probe = |_| (thread::sleep(Duration::from_millis(25)), detector.probe(peer, record)).1;
    let mut answers = Vec::from_iter((0..20).map(probe).filter(|&it| it != Unknown));
    answers.dedup();
    answers
}

fn on_loopback() -> (FailureDetector, Vec<u8>) {
    FailureDetector::open("lo").unwrap()
}

#[test]
fn a_killed_rank_is_dead_although_its_child_lives() {
    let (mut detector, rank) = (on_loopback().0, Rank::start(&[], "lo"));
    assert_eq!(watch(&mut detector, &rank.record), [Alive]);
    rank.signal(Signal::KILL);
    assert_eq!(watch(&mut detector, &rank.record).last(), Some(&Dead));
}

#[test]
fn a_rank_that_closed_before_its_first_probe_is_dead() {
    let (mut detector, record) = (on_loopback().0, on_loopback().1);
    assert_eq!(watch(&mut detector, &record).last(), Some(&Dead));
}

#[test]
fn a_stopped_rank_answers_more_probes_than_its_backlog_holds() {
    let (mut detector, rank) = (on_loopback().0, Rank::start(&[], "lo"));
    rank.signal(Signal::STOP);
    for peer in (0..5000).chain(0..5000).map(Peer) {
        assert_ne!(detector.probe(peer, &rank.record), Dead);
        assert!(detector.probes.len() <= MAX_PROBES);
    }
    let alive = (0..5000).filter(|&peer| detector.probe(Peer(peer), &rank.record) == Alive);
    assert!(alive.count() > 4500);
    assert_eq!(watch(&mut detector, &rank.record), [Alive]);
}

#[test]
fn nothing_is_known_without_an_interface_or_from_a_broken_record() {
    let (mut detector, gone) = (on_loopback().0, on_loopback().1);
    let (mut blind, empty) = FailureDetector::open("no-such-device").unwrap();
    assert_eq!(watch(&mut blind, &gone), []);
    assert_eq!(watch(&mut detector, &empty), []);
    assert_eq!(watch(&mut detector, &gone[..gone.len() - 1]), []);
}

#[test]
fn the_loopback_of_another_host_is_not_probed() {
    let (mut detector, mut record) = (on_loopback().0, on_loopback().1);
    record[0] ^= 1;
    detector.greet([&record[..]]);
    assert_eq!(watch(&mut detector, &record), []);
    assert!(detector.probes.is_empty());
}

#[test]
fn devices_lead_to_their_netdevs() {
    let rdma = env::temp_dir().join(format!("ucc-rdma-{}", random()));
    for folder in ["roce/ports/2/gid_attrs/ndevs", "ib/ports", "ib/device/net/ib0", "bare/ports"] {
        fs::create_dir_all(rdma.join(folder)).unwrap();
    }
    fs::write(rdma.join("roce/ports/2/gid_attrs/ndevs/3"), "eth1\n").unwrap();
    let choose = |devices| interfaces::choose(devices, &["eth0", "eth1", "ib0"], &rdma).join(" ");
    let chosen = ["all", "eth1", "^eth1,ib0", "roce:2", "ib:1,eth0", "bare:1", "eth9"].map(choose);
    fs::remove_dir_all(&rdma).unwrap();
    let all = "eth0 eth1 ib0";
    assert_eq!(chosen, [all, "eth1", "eth0", "eth1", "ib0 eth0", all, ""]);
}

fn shell(prefix: &[&str], script: &str) -> bool {
    Command::new("env").args(prefix).args(["sh", "-ec", script]).status().unwrap().success()
}

#[test]
fn between_hosts_only_a_reset_on_an_open_path_is_a_death() {
    const PRIVATE: [&str; 4] = ["unshare", "--map-root-user", "--net", "--mount"];
    if env::var_os("TEST_IS_PRIVATE").is_none() {
        if !shell(&PRIVATE, "ip link add type veth; nft add table inet t") {
            return println!("skipped: it takes user namespaces, ip and nft");
        }
        let mut test = rerun(&PRIVATE, "between_hosts_only_a_reset_on_an_open_path_is_a_death");
        return assert!(test.env("TEST_IS_PRIVATE", "y").status().unwrap().success());
    }
    let there = ["nsenter", "--net=/run/netns/there"];
    let hosts = "mount -t tmpfs run /run; ip netns add there; ip link set lo up
        ip link add net0 up type veth peer name net0 netns there
        ip address add 192.0.2.1/24 dev net0; ip -n there address add 192.0.2.2/24 dev net0
        ip -n there link set net0 up
        until ip link show net0 | grep -q 'state UP' && ip -n there link | grep -q 'state UP'
        do sleep 0.02; done";
    assert!(shell(&[], hosts));
    let firewall = |rule: &str| {
        let chain = format!("chain c {{ type filter hook input priority 0; {rule}; }}");
        assert!(shell(
            &there,
            &format!("nft flush ruleset; echo 'table inet t {{ {chain}; }}' | nft -f -")
        ));
    };
    let rank = Rank::start(&there, "net0");
    let greeted = |devices| {
        let mut detector = FailureDetector::open(devices).unwrap().0;
        detector.greet([&rank.record[..]]);
        thread::sleep(Duration::from_millis(100));
        detector
    };
    assert_eq!(watch(&mut greeted("lo"), &rank.record), [], "net0 is not to be used");

    let (mut early, mut idle) = (greeted("net0"), greeted("all"));
    assert_eq!(watch(&mut early, &rank.record), [Alive]);
    firewall("meta l4proto tcp reject with tcp reset");
    assert_eq!(watch(&mut greeted("net0"), &rank.record), []);
    firewall("meta l4proto tcp reject");
    assert_eq!(watch(&mut early, &rank.record), []);
    firewall("accept");
    rank.signal(Signal::KILL);
    assert_eq!(watch(&mut idle, &rank.record).last(), Some(&Dead));
}
