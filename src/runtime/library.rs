//! What `ucc_init` makes: a configuration and a thread mode, from which contexts are created.

use crate::config::Config;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Threads {
    Single,
    Funneled,
    Multiple,
}

/// Contexts copy what they need, so a library may be finalized before them.
pub(crate) struct Library {
    config: Config,
    threads: Threads,
}

impl Library {
    pub fn new(config: Config, threads: Threads) -> Self {
        Self { config, threads }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn threads(&self) -> Threads {
        self.threads
    }
}
