//! Where on its host this process runs: the kernel says on which processors, and hwloc where those
//! are and what caches they have. Nothing here fails: what cannot be learnt is unknown, or typical.

use super::Location;
use crate::fenv;
use hwloc2::{ObjectType, Topology, TopologyFlag, TopologyObject};
use std::iter::successors;
use std::sync::OnceLock;

/// What the first thread to ask learns from one load of hwloc.
struct Found {
    location: Location,
    caches: (usize, usize),
}

fn found() -> &'static Found {
    static FOUND: OnceLock<Found> = OnceLock::new();
    FOUND.get_or_init(|| {
        let (topology, allowed) = (load(), affinity());
        let processors = processors(&topology);
        // SAFETY: the call takes no pointer.
        let online = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) };
        // A rank that may run anywhere is no nearer to one peer than to another.
        let bound_to = if allowed.len() < online as usize { &allowed[..] } else { &[] };
        let location = locate(&processors, bound_to).reduce(Location::shared_with);
        let cache = |kind| holder(processors.first()?, kind);
        let own = cache(ObjectType::L2Cache).and_then(cache_size);
        let shared = cache(ObjectType::L3Cache)
            .and_then(|it| cache_size(it)?.checked_div(it.cpuset()?.weight().try_into().ok()?));
        Found {
            location: location.unwrap_or_default(),
            caches: (own.unwrap_or(512 << 10), shared.unwrap_or(2 << 20)),
        }
    })
}

/// The parts of host 0 that hold all the processors that the first thread to ask may use.
pub(crate) fn this_process() -> Location {
    found().location
}

/// The bytes of the first processor's second-level cache, and of its share of the third level.
pub(crate) fn cache_sizes() -> (usize, usize) {
    found().caches
}

/// The location of each processor that this thread may use, of which there is at least one.
pub(crate) fn allowed_processors() -> Vec<Location> {
    let found: Vec<_> = locate(&processors(&load()), &affinity()).collect();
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

fn processors(topology: &Option<Topology>) -> Vec<&TopologyObject> {
    topology.as_ref().and_then(|it| it.objects_with_type(&ObjectType::PU).ok()).unwrap_or_default()
}

fn locate(known: &[&TopologyObject], cpus: &[u32]) -> impl Iterator<Item = Location> {
    let find = |&cpu| known.iter().find(|processor| processor.os_index() == cpu);
    cpus.iter().map(move |cpu| find(cpu).map_or(Location::default(), |it| location(it)))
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

fn holder(processor: &TopologyObject, kind: ObjectType) -> Option<&TopologyObject> {
    successors(Some(processor), |object| object.parent()).find(|it| it.object_type() == kind)
}

/// hwloc gives 0 for a size that it does not know.
fn cache_size(cache: &TopologyObject) -> Option<usize> {
    cache.cache_attributes()?.size().try_into().ok().filter(|&size| size > 0)
}

fn location(processor: &TopologyObject) -> Location {
    let part = |kind| holder(processor, kind)?.logical_index().try_into().ok();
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
