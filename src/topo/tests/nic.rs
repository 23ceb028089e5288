//! The choice of network cards, on sysfs trees made in temporary folders.

use crate::hash::{random, split_mix};
use crate::topo::nic::{Host, Nearest};
use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

/// A NUMA node, a host bridge and a switch. The last two are numbered across the machine.
type Place = (i32, u32, Option<u32>);

struct Machine {
    host: Host,
    /// What UCX offers.
    devices: Vec<String>,
    buses: u32,
}

impl Machine {
    fn new() -> Self {
        let sysfs = std::env::temp_dir().join(format!("ucc-sysfs-{:x}", random()));
        fs::create_dir_all(sysfs.join("bus/pci/devices")).unwrap();
        let devices = ["eth0", "cuda"].map(String::from).into();
        Self { host: Host { sysfs, subnets: Vec::new() }, devices, buses: 0 }
    }

    /// Two sockets with two switches each, and two GPUs and two cards on every switch.
    fn dgx() -> (Self, Vec<String>) {
        let mut machine = Self::new();
        let places = (0..8).map(|n| (n as i32 / 4, n / 2, Some(n / 2)));
        places.clone().for_each(|place| machine.card(place));
        let gpus = places.map(|place| machine.gpu(place)).collect();
        (machine, gpus)
    }

    fn write(&self, file: &str, text: &str) {
        let file = self.host.sysfs.join(file);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, format!("{text}\n")).unwrap();
    }

    fn set(&self, card: usize, file: &str, text: &str) {
        self.write(&format!("class/infiniband/mlx5_{card}/ports/1/{file}"), text);
    }

    fn plug(&mut self, (numa, bridge, switch): Place) -> (String, PathBuf) {
        self.buses += 1;
        let (bus, root) = (self.buses, format!("devices/pci{bridge:04x}:00"));
        let address = format!("{bridge:04x}:{bus:02x}:00.0");
        let above = match switch {
            Some(n) => format!("0000:00:{n:02x}.1/0000:f0:00.0/0000:f1:{bus:02x}.0"),
            None => format!("0000:00:{bus:02x}.0"),
        };
        let folder = format!("{root}/{above}/{address}");
        self.write(&format!("{folder}/numa_node"), &numa.to_string());
        (address, self.host.sysfs.join(folder))
    }

    fn gpu(&mut self, place: Place) -> String {
        let (address, folder) = self.plug(place);
        symlink(folder, self.host.sysfs.join("bus/pci/devices").join(&address)).unwrap();
        address
    }

    /// An InfiniBand card whose IP address is in the same subnet as all others.
    fn card(&mut self, place: Place) {
        let n = self.host.subnets.len();
        self.set(n, "state", "4: ACTIVE");
        self.set(n, "link_layer", "InfiniBand");
        self.set(n, "rate", "200 Gb/sec (4X HDR)");
        self.set(n, "gids/0", &format!("fe80:0000:0000:0000:0c42:a103:0000:{n:04x}"));
        self.set(n, "sm_lid", "0x1");
        self.set(n, "pkeys/0", "0xffff");
        let link = format!("class/infiniband/mlx5_{n}/device");
        symlink(self.plug(place).1, self.host.sysfs.join(&link)).unwrap();
        self.write(&format!("{link}/net/ib{n}/dev_port"), "0");
        self.host.subnets.push((format!("ib{n}"), ([192, 0, 2, 0].into(), 24)));
        self.devices.push(format!("mlx5_{n}:1"));
    }

    fn nearest(&self, gpu: &str) -> Result<Nearest, &'static str> {
        self.host.nearest(gpu, &self.devices)
    }

    fn says(&self, gpu: &str) -> String {
        match self.nearest(gpu) {
            Ok(it) if it.leaves_some_out => format!("{} share {}", it.ports.join(","), it.nearness),
            Ok(_) => "all tie".into(),
            Err(why) => why.into(),
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        _ = fs::remove_dir_all(&self.host.sysfs);
    }
}

#[test]
fn each_gpu_of_a_dgx_gets_both_cards_of_its_switch() {
    let (dgx, gpus) = Machine::dgx();
    for (n, gpu) in gpus.iter().enumerate() {
        assert_eq!(dgx.says(gpu), format!("mlx5_{}:1,mlx5_{}:1 share a PCI switch", n & !1, n | 1));
        assert_eq!(dgx.nearest(gpu).unwrap().fabric, dgx.nearest(&gpus[0]).unwrap().fabric);
    }
}

#[test]
fn a_card_that_is_down_or_that_ucx_lacks_is_passed_over() {
    let (mut dgx, gpus) = Machine::dgx();
    dgx.set(0, "state", "1: DOWN");
    assert_eq!(dgx.says(&gpus[0]), "mlx5_1:1 share a PCI switch");
    dgx.devices.retain(|it| it != "mlx5_1:1");
    assert_eq!(dgx.says(&gpus[0]), "mlx5_2:1,mlx5_3:1 share a NUMA node");
    dgx.set(2, "state", "2: INIT");
    dgx.set(3, "state", "5: ACTIVE_DEFER");
    assert_eq!(dgx.says(&gpus[0]), "all tie");
}

#[test]
fn with_no_card_one_card_or_an_unseen_gpu_there_is_nothing_to_choose() {
    let mut machine = Machine::new();
    let gpu = machine.gpu((0, 0, Some(0)));
    assert_eq!(machine.says(&gpu), "no RDMA port is usable");
    machine.card((0, 0, Some(0)));
    assert_eq!(machine.says(&gpu), "all tie");
    assert_eq!(machine.says("0000:ff:00.0"), "sysfs does not show where it is");
}

#[test]
fn a_card_on_no_pci_bus_is_the_farthest() {
    let mut machine = Machine::new();
    let gpu = machine.gpu((0, 0, None));
    machine.card((0, 0, None));
    machine.card((0, 1, None));
    fs::remove_file(machine.host.sysfs.join("class/infiniband/mlx5_0/device")).unwrap();
    assert_eq!(machine.says(&gpu), "mlx5_1:1 share a NUMA node");
}

#[test]
fn a_slow_card_is_not_preferred_to_a_fast_one() {
    let (dgx, gpus) = Machine::dgx();
    dgx.set(0, "rate", "2.5 Gb/sec (1X SDR)");
    assert_eq!(dgx.says(&gpus[0]), "mlx5_0:1,mlx5_1:1 share a PCI switch");
    dgx.set(1, "rate", "25 Gb/sec (1X EDR)");
    assert_eq!(dgx.says(&gpus[0]), "a farther port is faster than the nearest");
}

#[test]
fn any_sign_of_another_fabric_counts() {
    let changes: [fn(&mut Machine, usize); 5] = [
        |dgx, card| dgx.set(card, "sm_lid", "0x2"),
        |dgx, card| dgx.set(card, "pkeys/0", "0x8001"),
        |dgx, card| dgx.set(card, "gids/0", "fe80:0000:0000:0001:0c42:a103:0000:0000"),
        |dgx, card| dgx.host.subnets[card].1.0 = [198, 51, 100, 0].into(),
        |dgx, card| {
            dgx.set(card, "link_layer", "Ethernet");
            dgx.set(card, "gid_attrs/ndevs/3", &format!("ib{card}"));
        },
    ];
    for change in changes {
        let (mut dgx, gpus) = Machine::dgx();
        change(&mut dgx, 0);
        assert_eq!(dgx.says(&gpus[0]), "its nearest ports are on different fabrics");
        change(&mut dgx, 1);
        assert_ne!(dgx.nearest(&gpus[0]).unwrap().fabric, dgx.nearest(&gpus[2]).unwrap().fabric);
    }
}

#[test]
fn a_fabric_needs_an_ip_subnet_or_a_prefix_of_its_own() {
    const UNKNOWN: &str = "nothing shows which fabric its nearest port is on";
    let (mut dgx, gpus) = Machine::dgx();
    dgx.write("class/infiniband/mlx5_2/device/net/ib2/dev_port", "1");
    assert_eq!(dgx.says(&gpus[2]), UNKNOWN, "the address is that of the card's other port");
    dgx.host.subnets.clear();
    assert_eq!(dgx.says(&gpus[0]), UNKNOWN);
    for card in 0..2 {
        dgx.set(card, "gids/0", &format!("fec0:0000:0000:0007:0c42:a103:0000:000{card}"));
    }
    assert_eq!(dgx.says(&gpus[0]), "mlx5_0:1,mlx5_1:1 share a PCI switch");
    for link_layer in ["Ethernet", "Unknown"] {
        (0..2).for_each(|card| dgx.set(card, "link_layer", link_layer));
        assert_eq!(dgx.says(&gpus[0]), UNKNOWN);
    }
}

#[test]
fn on_random_machines_just_the_nearest_active_cards_are_chosen() {
    for seed in 0..100 {
        let mut state = seed;
        let mut below = |limit: u64| (split_mix(&mut state) % limit) as u32;
        let (mut machine, knows_numa) = (Machine::new(), below(4) > 0);
        let places = Vec::from_iter((0..=below(8)).map(|_| {
            let (bridge, switch) = (below(4), below(3));
            let numa = if knows_numa { bridge as i32 / 2 } else { -1 };
            (numa, bridge, (switch < 2).then_some(2 * bridge + switch))
        }));
        let (gpu, mut active) = (places[0], Vec::new());
        for (n, &card) in places[1..].iter().enumerate() {
            machine.card(card);
            let shares = [
                card.2.is_some() && card.2 == gpu.2,
                card.1 == gpu.1,
                knows_numa && card.0 == gpu.0,
                true,
            ];
            match below(5) {
                0 => machine.set(n, "state", "1: DOWN"),
                _ => active.push((shares.iter().position(|&it| it), format!("mlx5_{n}:1"))),
            }
        }
        let expected = active.iter().map(|it| it.0).min().map(|least| {
            let ports =
                Vec::from_iter(active.iter().filter(|it| it.0 == least).map(|it| it.1.clone()));
            (ports.len() < active.len(), ports)
        });
        let gpu = machine.gpu(gpu);
        let found = machine.nearest(&gpu).ok().map(|it| (it.leaves_some_out, it.ports));
        assert_eq!(found, expected, "seed {seed}");
    }
}
