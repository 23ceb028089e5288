//! A job's locations from a few characters, for tools and tests.
//!
//! | Layout | Meaning |
//! |---|---|
//! | `2x4` | 2 hosts of 4 ranks, in blocks: ranks 0 to 3 are on the first |
//! | `3,1,4` or `7x8,5` | hosts of unequal sizes |
//! | `2x4:cyclic` | ranks are dealt to the hosts in turn |
//! | `2x4:random=7` | ranks are shuffled, by seed 7 |
//! | `2x16:packages=2:numa=4:l3=8` | parts per host, which its ranks fill evenly and in order |
//! | `2x16:packages=2:spread` | a host's ranks are dealt to its packages in turn |

#![forbid(unsafe_code)]

use super::Location;
use crate::error::{Result, ensure, error};
use crate::hash::split_mix;
use alloc::vec::Vec;

/// Far above any job, and low enough that a slip of the finger exhausts no memory.
const MAX_RANKS: usize = super::Rank::LIMIT as usize;

#[derive(Default)]
struct Layout {
    /// The number of ranks on each host.
    hosts: Vec<u16>,
    placement: Placement,
    /// Packages, NUMA nodes and L3 caches per host.
    parts: [Option<u16>; 3],
    spread: bool,
}

#[derive(Default)]
enum Placement {
    #[default]
    Block,
    Cyclic,
    Random(u64),
}

impl Location {
    /// The location of each rank of the layout that `spec` describes.
    pub fn of_layout(spec: &str) -> Result<Vec<Self>> {
        let layout = Layout::parse(spec);
        Ok(layout.map_err(|why| why.within(format_args!("layout '{spec}'")))?.locations())
    }
}

impl Layout {
    fn parse(spec: &str) -> Result<Self> {
        let mut layout = Self::default();
        let mut fields = spec.split(':').map(str::trim);
        let mut ranks = 0;
        for term in fields.next().unwrap_or_default().split(',') {
            let (hosts, each) = term.split_once('x').unwrap_or(("1", term));
            let (hosts, each) = (count(hosts, MAX_RANKS)?, small_count(each)?);
            ranks = hosts.saturating_mul(each.into()).saturating_add(ranks);
            ensure!(ranks <= MAX_RANKS, InvalidParam, "the limit is {MAX_RANKS} ranks");
            layout.hosts.extend(core::iter::repeat_n(each, hosts));
        }
        for field in fields {
            match field.split_once('=').map_or((field, None), |(key, value)| (key, Some(value))) {
                ("block", None) => layout.placement = Placement::Block,
                ("cyclic", None) => layout.placement = Placement::Cyclic,
                ("random", seed) => {
                    let seed = seed.map_or(Ok(0), str::parse);
                    let seed = seed.map_err(|_| error!(InvalidParam, "'{field}' has no seed"))?;
                    layout.placement = Placement::Random(seed);
                }
                ("spread", None) => layout.spread = true,
                ("packages", Some(value)) => layout.parts[0] = Some(small_count(value)?),
                ("numa", Some(value)) => layout.parts[1] = Some(small_count(value)?),
                ("l3", Some(value)) => layout.parts[2] = Some(small_count(value)?),
                _ => {
                    return Err(error!(
                        InvalidParam,
                        "'{field}' is none of block, cyclic, random=SEED, packages=N, numa=N, \
                         l3=N and spread"
                    ));
                }
            }
        }
        let has_packages = layout.parts[0].is_some();
        ensure!(has_packages || !layout.spread, InvalidParam, "spread needs packages=N");
        Ok(layout)
    }

    fn locations(&self) -> Vec<Location> {
        // Each rank, after the number of ranks that come before it on its host.
        let mut ranks = Vec::new();
        for (host, &size) in (0..).zip(&self.hosts) {
            ranks.extend((0..).zip(self.on_host(host, size)));
        }
        match self.placement {
            Placement::Block => {}
            Placement::Cyclic => ranks.sort_by_key(|&(turn, _): &(u32, _)| turn),
            Placement::Random(mut state) => {
                for last in (1..ranks.len()).rev() {
                    ranks.swap(last, (split_mix(&mut state) % (last as u64 + 1)) as usize);
                }
            }
        }
        ranks.into_iter().map(|(_, location)| location).collect()
    }

    /// The locations of one host's ranks, lowest rank first.
    fn on_host(&self, host: u32, size: u16) -> Vec<Location> {
        let bound_to = |core: u16| {
            let share = |parts: u16| (u32::from(core) * u32::from(parts) / u32::from(size)) as u16;
            let [package, numa, l3] = self.parts.map(|parts| parts.map(share));
            Location { host, package, numa, l3, core: Some(core) }
        };
        let cores: Vec<_> = (0..size).map(bound_to).collect();
        if !self.spread {
            return cores;
        }
        let packages = cores.chunk_by(|a, b| a.package == b.package);
        let mut turns: Vec<_> = packages.flat_map(|package| package.iter().enumerate()).collect();
        turns.sort_by_key(|&(turn, _)| turn);
        turns.into_iter().map(|(_, &location)| location).collect()
    }
}

fn count(text: &str, limit: usize) -> Result<usize> {
    let count = text.trim().parse().ok().filter(|count| (1..=limit).contains(count));
    count.ok_or_else(|| error!(InvalidParam, "'{text}' is not a number from 1 to {limit}"))
}

fn small_count(text: &str) -> Result<u16> {
    Ok(count(text, u16::MAX.into())? as u16)
}
