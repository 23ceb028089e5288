//! Where on its host this process runs: the kernel says on which processors, and hwloc where those
//! are. Nothing here fails: what cannot be learnt is unknown.

use super::Location;
use crate::fenv;
use hwloc2::{ObjectType, Topology, TopologyFlag, TopologyObject};
use std::iter::successors;
use std::sync::OnceLock;

/// The parts of host 0 that hold all the processors that the first thread to ask may use.
pub(crate) fn this_process() -> Location {
    static FOUND: OnceLock<Location> = OnceLock::new();
    *FOUND.get_or_init(|| {
        let allowed = affinity();
        // SAFETY: the call takes no pointer.
        let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
        // A rank that may run anywhere is no nearer to one peer than to another.
        if allowed.len() >= online as usize {
            return Location::default();
        }
        locate(&allowed).into_iter().reduce(Location::shared_with).unwrap_or_default()
    })
}

/// The location of each processor that this thread may use, of which there is at least one.
pub(crate) fn allowed_processors() -> Vec<Location> {
    let found = locate(&affinity());
    if found.is_empty() { vec![Location::default()] } else { found }
}

/// The kernel's numbers of the processors that this thread may use. hwloc's own answer would be
/// "all" under `HWLOC_SYNTHETIC` and `HWLOC_XMLFILE`.
pub(crate) fn affinity() -> Vec<u32> {
    let mut mask = [0u64; 128];
    // SAFETY: the mask is as long as stated. After a failure it stays empty.
    unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
    (0..128 * 64).filter(|cpu| mask[*cpu as usize / 64] >> (cpu % 64) & 1 == 1).collect()
}

fn locate(cpus: &[u32]) -> Vec<Location> {
    let topology = load();
    let known = topology.as_ref().and_then(|it| it.objects_with_type(&ObjectType::PU).ok());
    let known = known.unwrap_or_default();
    let find = |&cpu| known.iter().find(|processor| processor.os_index() == cpu);
    cpus.iter().map(|cpu| find(cpu).map_or(Location::default(), |it| location(it))).collect()
}

fn load() -> Option<Topology> {
    #[cfg(private_hwloc)]
    {
        unsafe extern "C" {
            fn private_hwloc_prepare();
        }
        static PREPARED: std::sync::Once = std::sync::Once::new();
        // SAFETY: it sets two variables that only hwloc reads, before any thread has called that.
        PREPARED.call_once(|| unsafe { private_hwloc_prepare() });
    }
    // With the whole machine in view, ranks in different cgroups number its parts alike.
    fenv::isolated(|| Topology::with_flags(vec![TopologyFlag::IncludeDisallowed]))
}

fn location(processor: &TopologyObject) -> Location {
    let part = |kind| {
        let mut holders = successors(Some(processor), |object| object.parent());
        holders.find(|object| object.object_type() == kind)?.logical_index().try_into().ok()
    };
    Location {
        host: 0,
        package: part(ObjectType::Package),
        // hwloc2 panics when asked for NUMA nodes as objects. Of several local ones, as with
        // high-bandwidth memory, the first stands for all.
        numa: processor.nodeset().and_then(|nodes| nodes.first().try_into().ok()),
        l3: part(ObjectType::L3Cache),
        core: part(ObjectType::Core),
    }
}
