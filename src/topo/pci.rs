//! Where a device is in the PCI tree, which its path in sysfs spells out:
//!
//! ```text
//! devices/pci0000:00/0000:00:01.0/0000:01:00.0/0000:02:08.0/0000:04:00.0
//!         host bridge  root port   a switch's upper and lower port  device
//! ```

use std::fmt;
use std::fs;
use std::path::Path;

/// The default is a device that is on no PCI bus, and so is near nothing.
#[derive(Default)]
pub(super) struct PciPath {
    /// From the host bridge down to the device.
    hops: Vec<String>,
    numa: Option<u32>,
}

impl PciPath {
    /// Follows a link to a PCI device, or to something beneath one.
    pub fn of(link: &Path) -> Option<Self> {
        let folder = link.canonicalize().ok()?;
        let is_host_bridge = |name: &String| name.starts_with("pci") && name.contains(':');
        let names = folder.iter().map(|name| name.to_string_lossy().into_owned());
        let hops = Vec::from_iter(names.skip_while(|name| !is_host_bridge(name)));
        let numa_file = |folder: &Path| fs::read_to_string(folder.join("numa_node")).ok();
        // The kernel writes -1 if it does not know.
        let numa = folder.ancestors().take(hops.len()).find_map(numa_file);
        let numa = numa.and_then(|text| text.trim().parse().ok());
        (!hops.is_empty()).then_some(Self { hops, numa })
    }

    pub fn nearness(&self, other: &Self) -> Nearness {
        let shared_hops = self.hops.iter().zip(&other.hops).take_while(|(a, b)| a == b).count();
        Nearness { shared_hops, shares_numa: self.numa.is_some() && self.numa == other.numa }
    }
}

/// Greater is nearer. NUMA nodes also break ties, as a virtual machine may have one bus for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Nearness {
    shared_hops: usize,
    shares_numa: bool,
}

impl fmt::Display for Nearness {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match (self.shared_hops, self.shares_numa) {
            (2.., _) => "a PCI switch",
            (1, true) => "a host bridge and a NUMA node",
            (1, false) => "a host bridge",
            (0, true) => "a NUMA node",
            (0, false) => "nothing",
        })
    }
}
