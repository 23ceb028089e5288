//! The RDMA ports nearest to a GPU, and the fabric that they are on, from sysfs.

use super::pci::{Nearness, PciPath};
use crate::hash::digest;
use if_addrs::IfAddr;
use std::collections::BTreeSet;
use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

/// Every InfiniBand subnet has this prefix until its administrator gives it another.
const DEFAULT_PREFIX: &str = "fe80:0000:0000:0000";

/// A network's address, and the length of its prefix.
pub(super) type Subnet = (IpAddr, u8);

pub(crate) struct Host {
    pub(super) sysfs: PathBuf,
    /// The subnet of each IP address, with the name of its interface.
    pub(super) subnets: Vec<(String, Subnet)>,
}

/// Ports that are equally near to a GPU, and all on one fabric.
#[derive(Debug)]
pub(crate) struct Nearest {
    /// As UCX names them: `mlx5_0:1`.
    pub ports: Vec<String>,
    pub nearness: Nearness,
    /// Whether there is a usable port that is farther.
    pub leaves_some_out: bool,
    /// The same on all hosts for ports that reach each other.
    pub fabric: u64,
}

impl Host {
    pub fn this() -> Self {
        let mut interfaces = if_addrs::get_if_addrs().unwrap_or_default();
        interfaces.retain(|it| it.is_oper_up() && !it.is_link_local());
        let subnets = interfaces.into_iter().map(|it| (it.name, subnet(&it.addr))).collect();
        Self { sysfs: "/sys".into(), subnets }
    }

    /// Of the `devices` that are active RDMA ports, those nearest to the GPU at a PCI address.
    /// Fails with the reason why the GPU should not be confined to them.
    pub fn nearest(&self, gpu: &str, devices: &[String]) -> Result<Nearest, &'static str> {
        let gpu = PciPath::of(&self.sysfs.join("bus/pci/devices").join(gpu));
        let gpu = gpu.ok_or("sysfs does not show where it is")?;
        let ports = devices.iter().filter_map(|name| Port::if_active(&self.sysfs, name));
        let ports = Vec::from_iter(ports.map(|port| (gpu.nearness(&port.pci_path()), port)));
        let nearness = ports.iter().map(|it| it.0).max().ok_or("no RDMA port is usable")?;
        let (near, far): (Vec<_>, Vec<_>) = ports.iter().partition(|it| it.0 == nearness);

        // A card for management or storage may well be the nearest.
        let top_rate = |ports: &[&(_, Port)]| ports.iter().map(|it| it.1.gigabits()).max();
        if top_rate(&near) < top_rate(&far) {
            return Err("a farther port is faster than the nearest");
        }
        let fabrics = near.iter().map(|it| self.fabric(&it.1)).collect::<Option<Vec<_>>>();
        let fabrics = fabrics.ok_or("nothing shows which fabric its nearest port is on")?;
        if fabrics.iter().any(|&fabric| fabric != fabrics[0]) {
            return Err("its nearest ports are on different fabrics");
        }
        let ports = near.iter().map(|it| it.1.name.into()).collect();
        Ok(Nearest { ports, nearness, leaves_some_out: !far.is_empty(), fabric: fabrics[0] })
    }

    /// It takes a name that an administrator has given: an InfiniBand subnet prefix, or IP subnets.
    /// Fabrics that have no cable between them are alike in all that is left at its default.
    fn fabric(&self, port: &Port) -> Option<u64> {
        let subnets_of = |netdevs: Vec<String>| {
            let own = self.subnets.iter().filter(|(netdev, _)| netdevs.contains(netdev));
            Some(BTreeSet::from_iter(own.map(|it| it.1))).filter(|it| !it.is_empty())
        };
        match &*port.read("link_layer")? {
            "Ethernet" => Some(digest(subnets_of(port.roce_netdevs())?)),
            "InfiniBand" => {
                let gid = port.read("gids/0")?;
                let prefix = gid.get(..DEFAULT_PREFIX.len())?;
                let subnets = match prefix {
                    DEFAULT_PREFIX => subnets_of(port.ipoib_netdevs())?,
                    _ => BTreeSet::new(),
                };
                Some(digest((prefix, subnets, port.read("sm_lid")?, port.read("pkeys/0")?)))
            }
            _ => None,
        }
    }
}

fn subnet(address: &IfAddr) -> Subnet {
    match address {
        IfAddr::V4(it) => ((it.ip & it.netmask).into(), it.prefixlen),
        IfAddr::V6(it) => ((it.ip & it.netmask).into(), it.prefixlen),
    }
}

struct Port<'a> {
    name: &'a str,
    card: PathBuf,
    number: u32,
}

impl<'a> Port<'a> {
    fn if_active(sysfs: &Path, name: &'a str) -> Option<Self> {
        let (card, number) = name.rsplit_once(':')?;
        let card = sysfs.join("class/infiniband").join(card);
        let port = Self { name, card, number: number.parse().ok()? };
        (port.read("state")? == "4: ACTIVE").then_some(port)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.card.join(format!("ports/{}/{name}", self.number))
    }

    fn read(&self, name: &str) -> Option<String> {
        read(&self.file(name))
    }

    fn pci_path(&self) -> PciPath {
        PciPath::of(&self.card.join("device")).unwrap_or_default()
    }

    /// From text such as `2.5 Gb/sec (1X SDR)`.
    fn gigabits(&self) -> Option<u32> {
        self.read("rate")?.split([' ', '.']).next()?.parse().ok()
    }

    /// Each GID names one, and those that are not in use cannot be read.
    fn roce_netdevs(&self) -> Vec<String> {
        entries(&self.file("gid_attrs/ndevs")).filter_map(|gid| read(&gid)).collect()
    }

    /// They share the card's device, and count its ports from 0.
    fn ipoib_netdevs(&self) -> Vec<String> {
        let port_of = |netdev: &Path| read(&netdev.join("dev_port"))?.parse::<u32>().ok();
        let netdevs = entries(&self.card.join("device/net"));
        let own = netdevs.filter(|netdev| port_of(netdev) == self.number.checked_sub(1));
        own.filter_map(|netdev| Some(netdev.file_name()?.to_str()?.into())).collect()
    }
}

fn read(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.trim_end().into())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}
