//! Finds the IP addresses that belong to a value of UCX's `NET_DEVICES`.

use crate::hash::{digest, random};
use if_addrs::{IfAddr, Interface};
use std::collections::HashSet;
use std::fs;
use std::net::IpAddr;
use std::path::Path;

/// A word for this network stack, and one address of each chosen interface with its prefix length.
pub(crate) fn select(devices: &str) -> (u64, Vec<(IpAddr, u8)>) {
    let mut all = if_addrs::get_if_addrs().unwrap_or_default();
    // Clones of a running virtual machine share a boot id, but not their addresses.
    let ips = Vec::from_iter(all.iter().map(Interface::ip));
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
    let stack = boot.zip(fs::read_link("/proc/thread-self/ns/net").ok());
    let stack = stack.map_or_else(random, |stack| digest((stack, ips)));

    all.retain(|it| it.is_oper_up() && !it.is_link_local());
    all.sort_by_key(|it| (it.is_loopback(), it.ip().is_ipv6()));
    let mut seen = HashSet::new();
    all.retain(|it| seen.insert(netdev(it).to_owned()));

    let names = Vec::from_iter(all.iter().map(netdev));
    let chosen = choose(devices, &names, Path::new("/sys/class/infiniband"));
    let mut chosen = Vec::from_iter(all.iter().filter(|it| chosen.contains(&netdev(it))));
    // Any other address serves the peers on this host as well.
    if chosen.len() > 1 {
        chosen.retain(|it| !it.is_loopback());
    }
    let with_prefix = |it: &Interface| match &it.addr {
        IfAddr::V4(address) => (it.ip(), address.prefixlen),
        IfAddr::V6(address) => (it.ip(), address.prefixlen),
    };
    (stack, chosen.into_iter().map(with_prefix).collect())
}

/// `eth0` for the alias `eth0:1`.
fn netdev(interface: &Interface) -> &str {
    interface.name.split_once(':').map_or(&interface.name, |(netdev, _)| netdev)
}

/// Those of `netdevs` that `devices` allows. `rdma` has the kernel's folder for each RDMA device.
pub(super) fn choose<'a>(devices: &str, netdevs: &[&'a str], rdma: &Path) -> Vec<&'a str> {
    let only =
        |keep: &dyn Fn(&str) -> bool| netdevs.iter().copied().filter(|it| keep(it)).collect();
    if let Some(excluded) = devices.strip_prefix('^') {
        return only(&|netdev| !excluded.split(',').any(|device| device == netdev));
    }
    let of_device = |device: &str| -> Vec<&'a str> {
        let (name, port) = device.split_once(':').unwrap_or((device, "1"));
        let folder = rdma.join(name);
        if device == "all" {
            return netdevs.to_vec();
        } else if !folder.join("ports").exists() {
            return only(&|netdev| netdev == device);
        }
        // RoCE names a netdev for each GID. That of IP over InfiniBand shares the PCI device.
        let gids = fs::read_dir(folder.join("ports").join(port).join("gid_attrs/ndevs"));
        let gids = gids.into_iter().flatten().flatten();
        let roce = Vec::from_iter(gids.filter_map(|gid| fs::read_to_string(gid.path()).ok()));
        let own: Vec<_> = only(&|netdev| match &roce[..] {
            [] => folder.join("device/net").join(netdev).exists(),
            names => names.iter().any(|name| name.trim_end() == netdev),
        });
        if own.is_empty() { netdevs.to_vec() } else { own }
    };
    devices.split(',').flat_map(of_device).collect()
}
