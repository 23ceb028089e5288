//! Shares out the CPUs that this process may use.

use std::{fs, mem};

/// A CPU set for each rank: a core each if there are enough, else a hardware thread each, else
/// `None`, which leaves the ranks to the scheduler.
pub fn share_out(ranks: usize) -> Option<Vec<libc::cpu_set_t>> {
    let cpus = allowed()?;
    let mut cores: Vec<(String, Vec<usize>)> = Vec::new();
    for &cpu in &cpus {
        let siblings = format!("/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list");
        let core = fs::read_to_string(siblings).unwrap_or_else(|_| cpu.to_string());
        match cores.iter_mut().find(|(known, _)| *known == core) {
            Some((_, threads)) => threads.push(cpu),
            None => cores.push((core, vec![cpu])),
        }
    }
    if ranks <= cores.len() {
        Some(cores.iter().map(|(_, threads)| set_of(threads)).collect())
    } else {
        (ranks <= cpus.len()).then(|| cpus.chunks(1).map(set_of).collect())
    }
}

fn allowed() -> Option<Vec<usize>> {
    let mut set = set_of(&[]);
    // SAFETY: `set` is writable and has the size given.
    crate::check(unsafe { libc::sched_getaffinity(0, size_of_val(&set), &mut set) }).ok()?;
    // SAFETY: every index lies within the set.
    Some((0..libc::CPU_SETSIZE as usize).filter(|&i| unsafe { libc::CPU_ISSET(i, &set) }).collect())
}

fn set_of(cpus: &[usize]) -> libc::cpu_set_t {
    // SAFETY: zeros are the empty set, and `cpus` were read from a set of this size.
    unsafe {
        let mut set = mem::zeroed();
        cpus.iter().for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        set
    }
}
