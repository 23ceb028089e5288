//! Real sockets and processes, on the loopback or in network namespaces of the test's own.

use super::Finding::{Alive, Dead, Rejected, Silent, Unknown};
use super::prober::MAX_PROBES;
use super::record::DetectorRecord;
use super::*;
use crate::hash::random;
use rustix::net::sockopt::set_socket_linger;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::{env, fs, thread};

const PEERS: u32 = 400;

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
    let (_detector, record) = FailureDetector::open(&devices, PEERS, None).unwrap();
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
fn watch(detector: &mut FailureDetector, record: &[u8]) -> Vec<Finding> {
    let peer = Peer(random() as u32);
    let probe = |_| {
        (thread::sleep(Duration::from_millis(25)), detector.look(peer, record, 0, Instant::now())).1
    };
    let mut answers = Vec::from_iter((0..20).map(probe).filter(|&it| it != Unknown));
    answers.dedup();
    answers
}

fn on_loopback() -> (FailureDetector, Vec<u8>) {
    FailureDetector::open("lo", PEERS, None).unwrap()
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
    let mut look = |peer| {
        assert!(detector.prober.probes.len() <= MAX_PROBES);
        detector.look(Peer(peer), &rank.record, 0, Instant::now())
    };
    assert!((0..5000).chain(0..5000).all(|peer| matches!(look(peer), Alive | Unknown)));
    let alive = (0..5000).filter(|&peer| look(peer) == Alive);
    assert!(alive.count() > 4500);
    assert_eq!(watch(&mut detector, &rank.record), [Alive]);
}

#[test]
fn no_connection_takes_a_place_in_the_accept_queue() {
    // There, any user has the capability that the filter may need.
    if !is_private("no_connection_takes_a_place_in_the_accept_queue") {
        return;
    }
    let (_keeper, address) = socket::listen([127, 0, 0, 1].into(), PEERS).unwrap();
    // A byte ends the deferral, as a SYN cookie does. Linux's queue holds 4,096 by default.
    for _ in 0..4200 {
        let mut stream = TcpStream::connect_timeout(&address, Duration::from_secs(10)).unwrap();
        set_socket_linger(&stream, Some(Duration::ZERO)).unwrap();
        stream.write_all(&[0]).unwrap();
    }
}

#[test]
fn a_rank_without_privileges_answers_all_its_peers_at_once() {
    if !is_private("a_rank_without_privileges_answers_all_its_peers_at_once") {
        return;
    }
    if let Err(why) = fs::write("/proc/sys/net/core/somaxconn", "128") {
        return println!("skipped: this kernel lets no user namespace set its backlog: {why}");
    }
    let rank = Rank::start(&["unshare", "--user"], "lo");
    rank.signal(Signal::STOP);
    let address = DetectorRecord::decode(&rank.record).unwrap().addresses[0].socket();
    for _ in 0..3 {
        let probe = |_| {
            let stream = TcpStream::connect_timeout(&address, Duration::from_secs(10)).unwrap();
            set_socket_linger(&stream, Some(Duration::ZERO)).unwrap();
            stream
        };
        drop(Vec::from_iter((0..PEERS).map(probe)));
    }
    assert_eq!(watch(&mut on_loopback().0, &rank.record), [Alive]);
}

#[test]
fn nothing_is_known_without_an_interface_or_from_a_broken_record() {
    let (mut detector, gone) = (on_loopback().0, on_loopback().1);
    let (mut blind, empty) = FailureDetector::open("no-such-device", PEERS, None).unwrap();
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
    assert!(detector.prober.probes.is_empty());
}

#[test]
fn only_notes_with_the_secret_arrive() {
    let ((sender, _), (mut receiver, record)) = (on_loopback(), on_loopback());
    let mut forged = record.clone();
    forged[8] ^= 1;
    sender.tell(&forged, b"forged");
    sender.tell(&record, b"true");
    let notes =
        (0..1000).map(|_| (thread::sleep(Duration::from_millis(5)), receiver.take_notes()).1);
    assert_eq!(notes.flatten().next().unwrap(), b"true");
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

const TIMEOUT: Duration = Duration::from_secs(60);

fn shell(prefix: &[&str], script: &str) -> bool {
    Command::new("env").args(prefix).args(["sh", "-ec", script]).status().unwrap().success()
}

/// Whether this process has a network of its own. If not, it has run the `test` in one that has.
fn is_private(test: &str) -> bool {
    const PRIVATE: [&str; 4] = ["unshare", "--map-root-user", "--net", "--mount"];
    if env::var_os("TEST_IS_PRIVATE").is_some() {
        assert!(shell(&[], "ip link set lo up"));
        return true;
    } else if shell(&PRIVATE, "ip link add type veth; nft add table inet t") {
        assert!(rerun(&PRIVATE, test).env("TEST_IS_PRIVATE", "y").status().unwrap().success());
    } else {
        println!("skipped: it takes user namespaces, ip and nft");
    }
    false
}

const THERE: [&str; 2] = ["nsenter", "--net=/run/netns/there"];

/// Makes that host, behind `net0`. It does not ration its ICMP errors.
fn rank_on_another_host() -> Rank {
    let hosts = "mount -t tmpfs run /run; ip netns add there
        ip link add net0 up type veth peer name net0 netns there
        ip address add 192.0.2.1/24 dev net0; ip -n there address add 192.0.2.2/24 dev net0
        ip -n there link set net0 up
        until ip link show net0 | grep -q 'state UP' && ip -n there link | grep -q 'state UP'
        do sleep 0.02; done";
    assert!(shell(&[], hosts) && shell(&THERE, "echo 0 >/proc/sys/net/ipv4/icmp_ratelimit"));
    Rank::start(&THERE, "net0")
}

/// Gives that host's input this one rule.
fn firewall(rule: &str) {
    let chain = format!("chain c {{ type filter hook input priority 0; {rule}; }}");
    assert!(shell(
        &THERE,
        &format!("echo 'flush ruleset; table inet t {{ {chain}; }}' | nft -f -")
    ));
}

fn greeted(devices: &str, rank: &Rank) -> FailureDetector {
    let mut detector = FailureDetector::open(devices, PEERS, Some(TIMEOUT)).unwrap().0;
    detector.greet([&rank.record[..]]);
    thread::sleep(Duration::from_millis(100));
    detector
}

#[test]
fn a_greeting_counts_although_a_firewall_came_before_it_was_read() {
    if !is_private("a_greeting_counts_although_a_firewall_came_before_it_was_read") {
        return;
    }
    let rank = rank_on_another_host();
    let mut idle = greeted("net0", &rank);
    // The port sends its half of the handshake again, and our answer to that is rejected.
    firewall("meta l4proto tcp counter reject with icmpx admin-prohibited");
    let wait = "while nft list ruleset | grep -q 'packets 0 '; do sleep 0.05; done";
    assert!(shell(&[&["timeout", "60"][..], &THERE].concat(), wait));
    assert_eq!(watch(&mut idle, &rank.record), [Rejected]);
    assert!(idle.can_see(&rank.record));
}

#[test]
fn a_death_a_firewall_and_a_cut_are_told_apart() {
    if !is_private("a_death_a_firewall_and_a_cut_are_told_apart") {
        return;
    }
    let rank = rank_on_another_host();
    let greeted = |devices| greeted(devices, &rank);
    assert_eq!(watch(&mut greeted("lo"), &rank.record), [], "net0 is not to be used");

    let (mut early, mut idle) = (greeted("net0"), greeted("all"));
    assert_eq!(watch(&mut early, &rank.record), [Alive]);
    for rule in ["meta l4proto tcp reject with tcp reset", "reject with icmpx admin-prohibited"] {
        firewall(rule);
        assert_eq!(watch(&mut early, &rank.record), [Rejected], "{rule}");
    }

    firewall("drop");
    let mut blind = greeted("net0");
    // After how many looks, so far apart on a clock of our own, the host is called cut off.
    let looks_until_cut_off = |detector: &mut FailureDetector, apart: Duration| {
        let (peer, start) = (Peer(random() as u32), Instant::now());
        (0..300).find(|&look| {
            assert!(matches!(
                detector.look(peer, &rank.record, 0, start + apart * look),
                Silent | Unknown
            ));
            detector.take_cut_off(peer)
        })
    };
    let tick = Duration::from_millis(250);
    let named_after = tick * looks_until_cut_off(&mut early, tick).unwrap();
    assert!((TIMEOUT * 9 / 10..TIMEOUT).contains(&named_after), "{named_after:?}");
    assert_eq!(looks_until_cut_off(&mut early, 10 * TIMEOUT), Some(5), "it was suspended");
    assert_eq!(looks_until_cut_off(&mut blind, tick), None, "no probe has ever got through");
    let (start, mut named) = (Instant::now(), Vec::new());
    for look in 0..=20 {
        for peer in (0..8 * MAX_PROBES as u32).map(Peer) {
            let finding = early.look(peer, &rank.record, 0, start + TIMEOUT / 20 * look);
            named.extend(early.take_cut_off(peer).then_some((peer, finding)));
        }
    }
    assert_eq!(named[0].0, Peer(0), "the probes of the others must not crowd out all of its own");
    assert!(named.iter().all(|it| it.1 == Silent), "a probe that was cut short proves nothing");

    firewall("accept");
    rank.signal(Signal::KILL);
    assert_eq!(watch(&mut idle, &rank.record).last(), Some(&Dead));

    let mut look = |now| idle.look(Peer(0), &rank.record, 0, now);
    assert!((0..400).any(|_| (thread::sleep(tick / 10), look(Instant::now())).1 == Dead));
    firewall("drop");
    let start = Instant::now();
    assert!((0..20).all(|step| look(start + tick * step) == Dead), "its address has gone too");
}
