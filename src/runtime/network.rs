//! A rank's way to other nodes during set-up: opening it, and what its peers must be told.
//!
//! UCX first gets all devices, as only it can tell which are usable. A rank that would rather have
//! only the cards nearest its GPU starts it again on those, and sends both addresses. All ranks then
//! keep the second, or all the first.

use super::host::Site;
use super::oob::Oob;
use crate::config::Settings;
use crate::config::log::log;
use crate::engine::Peer;
use crate::error::Result;
use crate::transport::{
    AddressTable, FailureDetector, PointToPoint, Proposal, Remote, Tagged, Ucx,
};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The bytes of a failure detector's record with all four addresses.
const DETECTOR_RECORD: usize = 104;

pub(super) struct Network<'a> {
    me: Peer,
    size: u32,
    on_host: u32,
    settings: &'a Settings,
    /// The client's own, which serves in place of UCX.
    clients: Option<Box<dyn PointToPoint>>,
    /// For that one, with its record.
    detector: Option<(FailureDetector, Vec<u8>)>,
    ucx: Option<Candidates>,
}

/// A rank's UCX and its bootstrap record.
type Opened = (Box<Ucx>, Vec<u8>);

struct Candidates {
    on_all: Opened,
    proposal: Proposal,
    on_nearest: Option<Opened>,
}

/// What comes before the records of a rank's [`Candidates`].
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Prefix {
    proposal: [u64; 2],
    on_all_len: u64,
}

impl<'a> Network<'a> {
    pub fn new(oob: &dyn Oob, settings: &'a Settings, on_host: usize) -> Self {
        let (me, size, on_host) = (Peer(oob.rank()), oob.size(), on_host as u32);
        Self { me, size, on_host, settings, clients: oob.network(), detector: None, ucx: None }
    }

    pub fn is_allowed(&self) -> bool {
        self.clients.is_some() || self.settings.use_ucx
    }

    /// The words that any rank's addresses are likely to fit. All ranks get the same answer.
    pub fn room(&self, sites: &[Site]) -> usize {
        let longest = sites.iter().map(|site| usize::from(site.address_len)).max();
        self.clients.as_ref().map_or(longest.unwrap_or(0), |_| DETECTOR_RECORD).div_ceil(8)
    }

    /// Opens it, unless that was done, and gives this rank's addresses. Only UCX can fail.
    pub fn open(&mut self, serve_ucx: impl FnOnce() -> Result<()>) -> Result<Vec<u8>> {
        if self.clients.is_some() {
            let warn = |why: &_| log!(Warn, "peers will not notice if this host is cut off: {why}");
            let open =
                || FailureDetector::for_settings(self.settings, self.size).inspect_err(warn).ok();
            self.detector = self.detector.take().or_else(open);
            return Ok(self.detector.as_ref().map_or(Vec::new(), |(_, record)| record.clone()));
        }
        let Candidates { on_all: (_, on_all), proposal, on_nearest } = match &self.ucx {
            Some(candidates) => candidates,
            None => {
                let candidates = self.start_ucx()?;
                serve_ucx()?;
                self.ucx.insert(candidates)
            }
        };
        let prefix = Prefix { proposal: proposal.summary(), on_all_len: on_all.len() as u64 };
        let on_nearest = on_nearest.as_ref().map_or(&[][..], |(_, record)| record);
        Ok([prefix.as_bytes(), on_all, on_nearest].concat())
    }

    fn start_ucx(&self) -> Result<Candidates> {
        let Self { me, size, on_host, settings, .. } = *self;
        let open =
            |devices| crate::fenv::isolated(|| Ucx::open_on(devices, me, size, on_host, settings));
        // Before UCX starts, which may initialise CUDA in a job that never uses it.
        let gpu = crate::cuda::current::pci_address();
        let on_all = open(None)?;
        let proposal = Proposal::new(&on_all.0, gpu.as_deref(), settings);
        let warn = |why: &_| {
            log!(Warn, "the network cards nearest this rank's GPU are not preferred: {why}")
        };
        let on_nearest = proposal.devices.as_deref().map(|devices| open(Some(devices)));
        let on_nearest = on_nearest.and_then(|opened| opened.inspect_err(warn).ok());
        Ok(Candidates { on_all, proposal, on_nearest })
    }

    /// Takes what [`Self::open`] gave each rank. `keep` stores the records that will be used.
    pub fn introduce<'b>(
        self,
        addresses: impl Fn(usize) -> &'b [u8],
        keep: impl FnOnce(&[&[u8]]) -> AddressTable,
    ) -> Remote {
        if let Some(clients) = self.clients {
            let mut tagged = Tagged::new(clients, self.me, self.size);
            if let Some((detector, _)) = self.detector {
                tagged.watch_with(
                    detector,
                    keep(&Vec::from_iter((0..self.size as usize).map(addresses))),
                );
            }
            return Remote::Tagged(tagged);
        }
        let Candidates { on_all, proposal, on_nearest } = self.ucx.expect("it was opened");
        let all = (0..self.size as usize).map(|rank| Offer::decode(addresses(rank)));
        let takes_nearest = proposal.is_accepted(all.clone().map(|offer| offer.proposal))
            && match all.clone().position(|offer| offer.lacks_nearest()) {
                Some(rank) => {
                    log!(
                        Debug,
                        "UCX keeps all network cards, as rank {rank} cannot do with its nearest"
                    );
                    false
                }
                None => {
                    log!(
                        Debug,
                        "UCX uses {}",
                        proposal.devices.as_deref().unwrap_or("all network cards")
                    );
                    true
                }
            };
        let (mut ucx, _) = on_nearest.filter(|_| takes_nearest).unwrap_or(on_all);
        let records: Vec<_> = all.map(|offer| offer.record(takes_nearest)).collect();
        // SAFETY: each is the record of the UCX that its rank has kept.
        unsafe { ucx.introduce(keep(&records)) };
        Remote::Ucx(ucx)
    }
}

/// Another rank's [`Candidates`].
struct Offer<'a> {
    proposal: [u64; 2],
    on_all: &'a [u8],
    /// Empty if it has none.
    on_nearest: &'a [u8],
}

impl<'a> Offer<'a> {
    fn decode(bytes: &'a [u8]) -> Self {
        let (prefix, records) = Prefix::read_from_prefix(bytes).expect("addresses have a prefix");
        let (on_all, on_nearest) = records.split_at(prefix.on_all_len as usize);
        Self { proposal: prefix.proposal, on_all, on_nearest }
    }

    /// Whether UCX failed to start on the cards that the rank proposes.
    fn lacks_nearest(&self) -> bool {
        let [_, has_devices] = self.proposal;
        has_devices != 0 && self.on_nearest.is_empty()
    }

    fn record(&self, takes_nearest: bool) -> &'a [u8] {
        if takes_nearest && !self.on_nearest.is_empty() { self.on_nearest } else { self.on_all }
    }
}
