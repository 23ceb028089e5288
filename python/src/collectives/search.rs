//! Receives that wait for a message before they are posted: those from any rank, and those behind one.
//!
//! As in MPI, a message goes to the earliest receive that accepts it.

use super::call::Side;
use super::job::Members;
use super::lock;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use ucc::native::{self, Buffer, Collective, Envelope, Kind, Submitted, Terms};

/// A group, which is destroyed once no post or search holds it.
pub struct Team {
    pub group: native::Group,
    pub members: Members,
    /// Held from a look at the messages until their receive is posted.
    pub searches: Mutex<Searches>,
}

#[derive(Default)]
pub struct Searches {
    /// The rank that each accepts, if not all, by its tag and its number.
    all: BTreeMap<(u32, u64), Option<u32>>,
    count: u64,
    /// Where the next look starts, so that no sender is starved.
    next_source: u32,
}

impl Searches {
    /// Whether a search with this tag and a lower number would take a message from `peer`.
    pub fn claims(&self, Envelope { peer, tag }: Envelope, number: u64) -> bool {
        self.all.range((tag, 0)..(tag, number)).any(|(_, only)| only.is_none_or(|it| it == peer))
    }
}

pub struct Search {
    team: Arc<Team>,
    /// Its tag and its number.
    key: (u32, u64),
    only: Option<u32>,
    dst: Side,
    timeout: Option<Duration>,
    since: Instant,
}

impl Search {
    /// `searches` are the team's.
    pub fn new(
        (team, searches): (&Arc<Team>, &mut Searches),
        (only, tag): (Option<u32>, u32),
        dst: Side,
        timeout: Option<Duration>,
    ) -> Self {
        searches.count += 1;
        let key = (tag, searches.count);
        searches.all.insert(key, only);
        Self { team: team.clone(), key, only, dst, timeout, since: Instant::now() }
    }

    /// Posts the receive if its message has come, and gives its sender too.
    ///
    /// # Safety
    ///
    /// The destination is valid until the receive has ended.
    pub unsafe fn look(&self) -> Result<Option<(u32, Submitted)>, String> {
        let (Team { group, members: Members { me, size, .. }, searches }, (tag, number)) =
            (&*self.team, self.key);
        let mut searches = lock(searches);
        let (first, count) = self.only.map_or((searches.next_source, *size), |peer| (peer, 1));
        for peer in (0..count).map(|step| (first + step) % size).filter(|peer| peer != me) {
            let envelope = Envelope { peer, tag };
            if searches.claims(envelope, number)
                || !group.probe(envelope).map_err(|why| why.to_string())?
            {
                continue;
            }
            searches.next_source = peer + 1;
            let (src, dst) = (Buffer::default(), self.dst.buffer());
            let (kind, root, in_place, bytes) = (Kind::Bcast, peer, false, dst.len);
            let call =
                Collective { kind, root, in_place, bytes, reduction: None, src, dst, key: None };
            let terms =
                Terms { timeout: self.timeout, envelope: Some(envelope), ..Terms::default() };
            // SAFETY: the caller's promise.
            let receive = unsafe { group.submit(&call, terms) }.map_err(|why| why.to_string())?;
            return Ok(Some((peer, receive)));
        }
        match self.timeout.filter(|&timeout| self.since.elapsed() > timeout) {
            Some(timeout) => {
                Err(format!("timed out after {timeout:?}, waiting for {}", self.awaited()))
            }
            None => Ok(None),
        }
    }

    pub fn awaited(&self) -> &'static str {
        self.only.map_or("any rank", |_| "its sender, behind a receive from any rank")
    }
}

impl Drop for Search {
    fn drop(&mut self) {
        lock(&self.team.searches).all.remove(&self.key);
    }
}
