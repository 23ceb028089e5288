//! Flow control. An eager message may find no receive, so it needs credit from its receiver.
//!
//! Each peer has a window of bytes that it may have sent and we have not yet consumed. Credit goes
//! back a quarter of a window at a time. A message without credit goes by rendezvous, so nobody
//! waits for credit, and the receiver then widens that window if it can. All windows together never
//! exceed [`CAP`], whatever the number of peers.

/// The bytes of unexpected messages that a rank may come to hold.
pub(in crate::engine) const CAP: u32 = 64 << 20;
/// The part of that which is dealt out evenly at the start.
const DEALT: u32 = CAP / 4;
const WIDEST_AT_FIRST: u32 = 1 << 20;
const WIDEST: u32 = 4 << 20;

/// What keeping a message costs beyond its bytes.
pub(in crate::engine) const OVERHEAD: u32 = 192;

/// The windows of one rank.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Budget {
    /// Equal on all ranks.
    pub first_window: u32,
    /// What is left to widen windows with.
    pub reserve: u32,
}

impl Budget {
    pub fn new(peers: u32) -> Self {
        Self { first_window: WIDEST_AT_FIRST.min(DEALT / peers), reserve: CAP - DEALT }
    }
}

/// The accounts with one peer.
pub(super) struct Credit {
    /// What we may send.
    available: u64,
    /// What it may.
    window: u64,
    /// The part of that which we have consumed, and not yet given back.
    owed: u64,
}

impl Credit {
    pub fn new(budget: Budget) -> Self {
        let window = budget.first_window.into();
        Self { available: window, window, owed: 0 }
    }

    /// Pays for a message, if there is enough.
    pub fn try_spend(&mut self, len: u32) -> bool {
        self.spend_if(len, || true)
    }

    /// The same if `send`, which is asked only then, says that it went.
    #[inline(always)]
    pub fn spend_if(&mut self, len: u32, send: impl FnOnce() -> bool) -> bool {
        let price = u64::from(len) + u64::from(OVERHEAD);
        let is_spent = price <= self.available && send();
        if is_spent {
            self.available -= price;
        }
        is_spent
    }

    /// Takes back what was paid for the last `rest` bytes of a message, which will not be sent.
    pub fn refund(&mut self, rest: u32) {
        self.available += u64::from(rest) + u64::from(OVERHEAD);
    }

    pub fn grant(&mut self, bytes: u32) {
        self.available = self.available.saturating_add(bytes.into());
    }

    /// Notes that `len` of a message's last `rest` bytes are gone, and says if an update is due.
    #[inline(always)]
    pub fn consume(&mut self, len: usize, rest: u32) -> bool {
        self.owed += len as u64 + if len == rest as usize { OVERHEAD.into() } else { 0 };
        self.owed >= self.window / 4
    }

    /// Makes room for more messages like one of `len` bytes that found none.
    pub fn widen(&mut self, len: u32, budget: &mut Budget) {
        let wanted = (2 * self.window).max(4 * (u64::from(len) + u64::from(OVERHEAD)));
        let more = wanted.min(WIDEST.into()).saturating_sub(self.window).min(budget.reserve.into());
        budget.reserve -= more as u32;
        self.window += more;
        self.owed += more;
    }

    /// Offers what is owed to `send`, which says whether it went. If not, it stays owed.
    pub fn give_back(&mut self, send: impl FnOnce(u32) -> bool) {
        let bytes = self.owed.min(self.window);
        if bytes > 0 && send(bytes as u32) {
            self.owed = 0;
        }
    }
}
