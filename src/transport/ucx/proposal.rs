//! Whether ranks leave UCX only the RDMA ports nearest to their GPUs.
//!
//! A rank that keeps only some ports may lose the way to a peer. So each proposes its nearest ones,
//! and they are taken only if those of all ranks are on one fabric.

use super::{Ucx, worker};
use crate::config::Settings;
use crate::config::log::log;
use crate::topo::nic::Host;

/// The default is a rank's veto.
#[derive(Default)]
pub(crate) struct Proposal {
    /// A value for `NET_DEVICES`. `None` if all ports are equally near.
    pub devices: Option<String>,
    fabric: Option<u64>,
}

impl Proposal {
    /// Chooses among the devices that `ucx` has opened, for the GPU at a PCI address.
    pub fn new(ucx: &Ucx, gpu: Option<&str>, settings: &Settings) -> Self {
        let nearest = match gpu {
            _ if worker::chosen_devices(settings).is_some() => Err("NET_DEVICES is set".into()),
            None => Err("this rank's GPU is not known".into()),
            Some(gpu) => (Host::this().nearest(gpu, &ucx.outbox.worker.devices()))
                .map(|nearest| (gpu, nearest))
                .map_err(|why| format!("for GPU {gpu}, {why}")),
        };
        let log_veto = |why: &String| log!(Debug, "no network card is preferred: {why}");
        let Ok((gpu, nearest)) = nearest.inspect_err(log_veto) else {
            return Self::default();
        };
        let (ports, shared) = (nearest.ports.join(","), nearest.nearness);
        match nearest.leaves_some_out {
            true => log!(Debug, "GPU {gpu} is nearest to {ports}, with which it shares {shared}"),
            false => log!(Debug, "GPU {gpu} is equally near to all of {ports}"),
        }
        Self { devices: nearest.leaves_some_out.then_some(ports), fabric: Some(nearest.fabric) }
    }

    /// What the other ranks need to know of it. A veto is a fabric of 0.
    pub fn summary(&self) -> [u64; 2] {
        [self.fabric.map_or(0, |fabric| fabric.max(1)), self.devices.is_some().into()]
    }

    /// Whether some rank is to start UCX anew, given all summaries. It is the same on all ranks.
    pub fn is_accepted(&self, mut all: impl Iterator<Item = [u64; 2]> + Clone) -> bool {
        let [mine, _] = self.summary();
        if mine == 0 {
            return false;
        }
        let Some((rank, [other, _])) = all.clone().enumerate().find(|(_, it)| it[0] != mine) else {
            return all.any(|[_, has_devices]| has_devices != 0);
        };
        let why = if other == 0 { "prefers no card" } else { "prefers cards on another fabric" };
        log!(Debug, "UCX keeps all network cards, as rank {rank} {why}");
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_ranks_accept_if_all_are_on_one_fabric_and_some_would_leave_ports_out() {
        let kinds = [(None, false), (Some(7), false), (Some(7), true), (Some(8), true)];
        for job in 0..kinds.len().pow(3) {
            let ranks = [job % 4, job / 4 % 4, job / 16];
            let proposals = ranks.map(|kind| kinds[kind]).map(|(fabric, has_devices)| Proposal {
                devices: has_devices.then(String::new),
                fabric,
            });
            let on_first = ranks.iter().all(|kind| [1, 2].contains(kind)) && ranks.contains(&2);
            for proposal in &proposals {
                let accepted = proposal.is_accepted(proposals.iter().map(Proposal::summary));
                assert_eq!(accepted, on_first || ranks == [3; 3], "{ranks:?}");
            }
        }
    }
}
