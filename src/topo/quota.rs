//! The CPU quota of this process's cgroup, in version 1 or 2.
//!
//! `available_parallelism` would not do: it hides the quota from a rank that is bound to one core,
//! and does not say who shares it.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Quota {
    /// The inode of the cgroup that sets it, which is the same in all cgroup namespaces of a host.
    pub cgroup: u64,
    /// How many processes it can keep running, and at least 1.
    pub cpus: u64,
}

impl Quota {
    /// The tightest of the cgroup and its ancestors. Of equals, that is the one that most share.
    pub fn of_this_process() -> Option<Self> {
        Self::find(&fs::read_to_string("/proc/self/cgroup").ok()?, Path::new("/sys/fs/cgroup"))
    }

    fn find(memberships: &str, root: &Path) -> Option<Self> {
        let mut quotas = Vec::new();
        for line in memberships.lines() {
            let (controllers, path) = line.split_once(':')?.1.split_once(':')?;
            let (mount, files): (_, &[_]) = match controllers {
                "" => (root.to_owned(), &["cpu.max"]),
                _ if controllers.split(',').any(|it| it == "cpu") => {
                    (root.join("cpu"), &["cpu.cfs_quota_us", "cpu.cfs_period_us"])
                }
                _ => continue,
            };
            // A container may see only its own cgroup, as the root.
            let cgroups = Path::new(path.trim_start_matches('/')).ancestors();
            quotas.extend(cgroups.filter_map(|cgroup| Self::read(&mount.join(cgroup), files)));
        }
        quotas.into_iter().rev().min_by_key(|quota| quota.cpus)
    }

    /// The files hold a time and its period. For no limit, the time is `max` or -1.
    fn read(cgroup: &Path, files: &[&str]) -> Option<Self> {
        let texts = files.iter().map(|file| fs::read_to_string(cgroup.join(file)).ok());
        let text = texts.collect::<Option<String>>()?;
        let mut numbers = text.split_whitespace().map(|word| word.parse::<u64>().ok());
        let cpus = numbers.next()??.checked_div(numbers.next()??)?;
        Some(Self { cgroup: cgroup.metadata().ok()?.ino(), cpus: cpus.max(1) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tightest_quota_above_a_process_is_found() {
        let root = std::env::temp_dir().join(format!("ucc-cgroups-{}", std::process::id()));
        for (file, text) in [
            ("job/cpu.max", "250000 100000\n"),
            ("job/free/cpu.max", "max 100000\n"),
            ("job/same/cpu.max", "200000 100000\n"),
            ("job/tight/cpu.max", "50000 100000\n"),
            ("cpu/cpu.cfs_quota_us", "300000\n"),
            ("cpu/cpu.cfs_period_us", "100000\n"),
            ("cpu/free/cpu.cfs_quota_us", "-1\n"),
            ("cpu/free/cpu.cfs_period_us", "100000\n"),
        ] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), text).unwrap();
        }
        let of = |at, cpus| Some(Quota { cgroup: root.join(at).metadata().unwrap().ino(), cpus });
        for (memberships, expected) in [
            ("0::/job/free\n", of("job", 2)),
            ("0::/job/same\n", of("job", 2)),
            ("0::/job/tight\n", of("job/tight", 1)),
            ("0::/other\n", None),
            ("3:cpuset:/job\n2:cpu,cpuacct:/free\n0::/\n", of("cpu", 3)),
            ("1:cpu:/docker/unseen\n", of("cpu", 3)),
            ("3:cpuset:/job\n", None),
        ] {
            assert_eq!(Quota::find(memberships, &root), expected, "{memberships}");
        }
        fs::remove_dir_all(root).unwrap();
    }
}
