//! The settings that have an effect. Parsing, printing, help and `docs/settings.md` come from here.
//!
//! To add one, add a field and a row.

use super::client::Client;
use super::log::Level;
use super::names::Name;
use super::{tune, value};
use crate::algos::{Kind, Rule};
use crate::error::Result;
use crate::topo::Rank;
use std::hash::Hash;
use std::time::Duration;

/// What `UCC_TLS` says of NCCL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum NcclUse {
    #[default]
    Never,
    Allowed,
    Named,
}

/// What `UCC_SUMMARY` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Summary {
    #[default]
    None,
    Job,
    EachRank,
}

/// What the user and the client chose. The rows below say what each field means.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Settings {
    pub log_level: Level,
    pub log_file: String,
    pub coll_trace: Level,
    pub summary: Summary,
    /// An address, or empty.
    pub collector: String,
    /// This and `use_ucx` may both be false, which only teams of one can live with.
    pub use_shm: bool,
    pub use_ucx: bool,
    pub nccl: NcclUse,
    pub nccl_min_length: usize,
    pub nccl_shared_gpus: bool,
    pub net_devices: String,
    /// `None` gives UCX device memory if it serves that.
    pub cuda_direct: Option<bool>,
    pub ranks_reordering: bool,
    /// Paths, or empty.
    pub topo_dump: String,
    pub topo_replay: String,
    pub rules: Vec<Rule>,
    /// The TUNE tokens that have a score and no algorithm.
    scores: Vec<Rule>,
    pub client: Client,
    pub plain_scatter: bool,
    pub check_asymmetric_dt: bool,
    /// A mask of [`Kind::bit`].
    pub mpich_kinds: u32,
    pub abort_on_error: bool,
    pub grace: Option<Duration>,
    pub check_calls: bool,
    pub stall_after: Option<Duration>,
    pub host_timeout: Option<Duration>,
    pub mpi_init_timeout: Option<Duration>,
    /// `None` yields when ranks outnumber their cores.
    pub yield_when_idle: Option<bool>,
    /// `None` leaves the length to the transport, and `usize::MAX` means never.
    pub single_copy_from: Option<usize>,
    cl_basic: bool,
    cl_hier: bool,
    pub(super) warnings: Vec<String>,
}

pub(super) struct Row {
    pub name: Name,
    pub default: &'static str,
    pub syntax: &'static str,
    pub help: &'static str,
    /// Rows are applied in order, so one may read what those above it have set.
    pub apply: fn(&mut Settings, &str) -> Result<()>,
}

const LEVEL: &str = "[FATAL|ERROR|WARN|DIAG|INFO|DEBUG|TRACE|REQ|DATA|ASYNC|FUNC|POLL]";
const TRANSPORTS: &str =
    "all, or a list of shm, ucp, cuda, nccl, self; a leading ^ excludes the list";
const RULES: &str = "tokens such as allreduce:0-4k:[2-8]:@ring, joined by #";

pub(super) const ROWS: &[Row] = &[
    Row {
        name: Name::global("CLS"),
        default: "basic",
        syntax: "a list of basic, hier, doca_urom, all",
        help: "Whose list of transports counts. Hierarchical algorithms need no layer of their \
               own: they are chosen by cost.",
        apply: |s, text| value::layers(text).map(|it| (s.cl_basic, s.cl_hier) = it),
    },
    Row {
        name: Name::global("LOG_LEVEL"),
        default: "WARN",
        syntax: LEVEL,
        help: "How much is logged. Each level includes those before it.",
        apply: |s, text| value::level(text).map(|it| s.log_level = it),
    },
    Row {
        name: Name::global("LOG_FILE"),
        default: "",
        syntax: "a path, stdout or stderr",
        help: "The file that the log is appended to. %h stands for the host and %p for the \
               process id. If it is empty, a trace, a summary and a log above the level WARN go \
               to standard output, and otherwise errors and warnings go to standard error.",
        apply: |s, text| value::text(text).map(|it| s.log_file = it),
    },
    Row {
        name: Name::global("COLL_TRACE"),
        default: "WARN",
        syntax: LEVEL,
        help: "At INFO, rank 0 logs each collective as it is initialised, whatever the log level. \
               DEBUG adds posts and finalizes.",
        apply: |s, text| value::level(text).map(|it| s.coll_trace = it),
    },
    Row {
        name: Name::global("SUMMARY"),
        default: "n",
        syntax: "[y|n|all]",
        help: "Whether one report on the job's calls is logged at its end: their time, and who was \
               waited for. With all, a table for each rank follows it.",
        apply: |s, text| value::summary(text).map(|it| s.summary = it),
    },
    Row {
        name: Name::global("COLLECTOR"),
        default: "",
        syntax: "an address, or empty",
        help: "Where ranks report their calls, for a summary or a trace. ucc_run sets it.",
        apply: |s, text| value::text(text).map(|it| s.collector = it),
    },
    Row {
        name: Name::global("CONFIG_FILE"),
        default: "auto",
        syntax: "a path, auto, or empty",
        help: "The file of settings: with auto, the first that exists of $HOME/ucc.conf and the \
               installation's share/ucc.conf; none if empty. Only the environment can set it.",
        // It is obeyed earlier, while the assignments are collected.
        apply: |_, _| Ok(()),
    },
    Row {
        name: Name::global("NET_DEVICES"),
        default: "all",
        syntax: "all, or a list such as eth0,mlx5_0:1",
        help: "The network devices that UCX may use. With all, UCX_NET_DEVICES decides.",
        apply: |s, text| value::text(text).map(|it| s.net_devices = it),
    },
    Row {
        name: Name::global("CUDA_DIRECT"),
        default: "auto",
        syntax: "[auto|y|n]",
        help: "Whether long messages between nodes are given to UCX in device memory, or staged \
               through the host. With auto they are given to a UCX that serves CUDA memory, \
               except over TCP; with y a UCX that serves none fails context creation.",
        apply: |s, text| value::auto_or(text, value::flag).map(|it| s.cuda_direct = it),
    },
    Row {
        name: Name::global("ALLOW_SCATTER"),
        default: "auto",
        syntax: "[auto|y|n]",
        help: "Whether plain scatter is served. With auto it is, except under Open MPI and \
               MPICH, which would hang when only the root passes a derived datatype.",
        apply: |s, text| {
            value::auto_or(text, value::flag)
                .map(|it| s.plain_scatter = it.unwrap_or(!s.client.is_mpi()))
        },
    },
    Row {
        name: Name::global("CHECK_ASYMMETRIC_DT"),
        default: "n",
        syntax: "[y|n]",
        help: "Whether gather, gatherv, scatter and scatterv are left to an MPI on all ranks, \
               because some may pass a derived datatype.",
        apply: |s, text| value::flag(text).map(|it| s.check_asymmetric_dt = it),
    },
    Row {
        name: Name::global("MPICH_COLLECTIVES"),
        default: "all",
        syntax: "all, or a list such as barrier,allreduce",
        help: "The collectives that are served under MPICH, which has no such list of its own.",
        apply: |s, text| tune::kinds(text).map(|it| s.mpich_kinds = it),
    },
    Row {
        name: Name::global("ABORT_ON_ERROR"),
        default: "auto",
        syntax: "[auto|y|n]",
        help: "Whether a collective that fails aborts the process, after its log line. With auto \
               it does under Open MPI, its OpenSHMEM and MPICH, which would otherwise report \
               success or run the collective again on half-written buffers. Under those, a call \
               with bad arguments counts as failed.",
        apply: |s, text| {
            value::auto_or(text, value::flag)
                .map(|it| s.abort_on_error = it.unwrap_or(s.client.falls_back()))
        },
    },
    Row {
        name: Name::global("GRACE_TIME"),
        default: "3",
        syntax: "seconds, or inf",
        help: "How long a rank of an MPI job that has lost a peer waits for its launcher's signal, \
               before it reports the failure or ends itself.",
        apply: |s, text| value::seconds(text).map(|it| s.grace = it),
    },
    Row {
        name: Name::global("CHECK_CALLS"),
        default: "n",
        syntax: "[y|n]",
        help: "Whether all ranks compare the collective, counts, datatype, operation and root \
               before each call runs, at the price of a barrier. Otherwise they do so only where \
               their messages meet.",
        apply: |s, text| value::flag(text).map(|it| s.check_calls = it),
    },
    Row {
        name: Name::global("STALL_TIME"),
        default: "60",
        syntax: "seconds, or inf",
        help: "How long a collective waits before it logs, once, whom it is waiting for.",
        apply: |s, text| value::seconds(text).map(|it| s.stall_after = it),
    },
    Row {
        name: Name::global("HOST_TIMEOUT"),
        default: "60",
        syntax: "seconds, or inf",
        help: "Within this time, calls that wait for a host that answers nothing fail, and name it. \
               A slow or stopped rank is waited for however long it takes, as its kernel answers.",
        apply: |s, text| value::seconds(text).map(|it| s.host_timeout = it),
    },
    Row {
        name: Name::global("MPI_INIT_TIMEOUT"),
        default: "30",
        syntax: "seconds, or inf",
        help: "How long the MPI layer waits after MPI_Init for the other ranks, before it ends \
               the job and names those that have not loaded it.",
        apply: |s, text| value::seconds(text).map(|it| s.mpi_init_timeout = it),
    },
    Row {
        name: Name::global("TOPO_DUMP_FILE"),
        default: "",
        syntax: "a path",
        help: "The file to which rank 0 of a context with an OOB writes where each rank runs.",
        apply: |s, text| value::text(text).map(|it| s.topo_dump = it),
    },
    Row {
        name: Name::global("TOPO_REPLAY_FILE"),
        default: "",
        syntax: "a path",
        help: "A dump that algorithms believe instead of where the ranks of a context with an OOB \
               really run. Every rank reads it. Transports still follow reality.",
        apply: |s, text| value::text(text).map(|it| s.topo_replay = it),
    },
    Row {
        name: Name::global("YIELD"),
        default: "auto",
        syntax: "[auto|y|n]",
        help: "Whether a progress call that finds requests waiting and nothing to do gives up the \
               core. With auto it does when ranks outnumber their cores, or the CPU quota \
               of a cgroup that they share.",
        apply: |s, text| value::auto_or(text, value::flag).map(|it| s.yield_when_idle = it),
    },
    Row {
        name: Name::of("CL_BASIC", "TLS"),
        default: "all",
        syntax: TRANSPORTS,
        help: "The transports that may be used: shm is shared memory and ucp is UCX. As in \
               libucc, ucp brings in shared memory; ^shm forces UCX within a host. Our own \
               schedules always serve device memory, and cuda names them alone. cuda brings in \
               shm, and nccl both shm and ucp, for their control messages. \
               Naming any other draws a warning.",
        apply: |s, text| s.allow_transports(text, s.cl_basic),
    },
    Row {
        name: Name::of("CL_BASIC", "TUNE"),
        default: "",
        syntax: RULES,
        help: "Forces algorithms, or with a score of 0 forbids them. ucc_info -A lists them.",
        apply: Settings::add_rules_and_scores,
    },
    Row {
        name: Name::of("CL_HIER", "TLS"),
        default: "all",
        syntax: TRANSPORTS,
        help: "Further transports that may be used, if UCC_CLS includes hier.",
        apply: |s, text| s.allow_transports(text, s.cl_hier),
    },
    Row {
        name: Name::of("TL_NCCL", "MIN_LENGTH"),
        default: "256k",
        syntax: "a size such as 64k, or inf",
        help: "The length of a vector, or of one block, from which the ranks of a plain post \
               vote on running it as a call on GPUs, by NCCL or by our own plan for them.",
        apply: |s, text| value::length(text).map(|it| s.nccl_min_length = it),
    },
    Row {
        name: Name::of("TL_NCCL", "SHARED_GPUS"),
        default: "n",
        syntax: "[y|n]",
        help: "Whether NCCL is tried although ranks share a GPU. It refuses them unless each has \
               an NCCL_HOSTID of its own, which is only good for trials.",
        apply: |s, text| value::flag(text).map(|it| s.nccl_shared_gpus = it),
    },
    Row {
        name: Name::of("TL_UCP", "RANKS_REORDERING"),
        default: "y",
        syntax: "[y|n]",
        help: "Whether algorithms may order ranks by where they run, and not by their number.",
        apply: |s, text| value::flag(text).map(|it| s.ranks_reordering = it),
    },
    Row {
        name: Name::of("TL_UCP", "TUNE"),
        default: "",
        syntax: RULES,
        help: "Further rules, for any transport. They override those of UCC_CL_BASIC_TUNE.",
        apply: Settings::add_rules_and_scores,
    },
    Row {
        name: Name::of("TL_SHM", "SINGLE_COPY_THRESH"),
        default: "auto",
        syntax: "a size such as 64k, auto, or inf",
        help: "The message length from which a rank copies straight from its peer's buffer, with \
               process_vm_readv, where the kernel permits it. It is at least 512, and with inf \
               it never does. Reductions never do. Except with inf, a rank that shares its \
               host lets all processes of its user trace it (PR_SET_PTRACER), as UCX does.",
        apply: |s, text| value::auto_or(text, value::length).map(|it| s.single_copy_from = it),
    },
    Row {
        name: Name::of("TL_SHM", "TUNE"),
        default: "",
        syntax: RULES,
        help: "Further rules, for any transport. They override those of UCC_TL_UCP_TUNE.",
        apply: |s, text| tune::parse(text).map(|(rules, _)| s.rules.extend(rules)),
    },
];

impl Settings {
    /// Whether libucc would be left without a component for a call. There the highest score wins.
    pub fn disables(&self, kind: Kind, bytes: u64, ranks: u32) -> bool {
        let mut scores = self.scores.iter().filter(|score| score.covers(kind, bytes, ranks));
        scores.next().is_some_and(|score| score.forbid) && scores.all(|score| score.forbid)
    }

    /// At `info` a team's first rank logs each call, and at `debug` every rank does.
    pub fn traces(&self, rank: Rank) -> bool {
        self.coll_trace >= if rank.0 == 0 { Level::Info } else { Level::Debug }
    }

    /// Whether libucc would choose its one-sided alltoallv, which is its number 2.
    pub fn one_sided_alltoallv(&self, ranks: u32) -> bool {
        let last = self.rules.iter().rfind(|rule| rule.covers(Kind::Alltoallv, 0, ranks));
        last.is_some_and(|rule| !rule.forbid && tune::is_one_sided(rule))
    }

    /// The settings by which a rank declines or reinterprets a call, and which all must share.
    pub fn fallback_policy(&self) -> impl Hash {
        (self.plain_scatter, self.check_asymmetric_dt, self.mpich_kinds, &self.scores)
    }

    /// For the components without which libucc serves no call on the host.
    fn add_rules_and_scores(&mut self, text: &str) -> Result<()> {
        let (rules, scores) = tune::parse(text)?;
        self.rules.extend(rules);
        self.scores.extend(scores);
        Ok(())
    }

    fn allow_transports(&mut self, text: &str, layer_in_use: bool) -> Result<()> {
        let selection = value::Selection::parse(text)?;
        if layer_in_use {
            let nccl = match (selection.names("nccl"), selection.includes("nccl")) {
                (true, _) => NcclUse::Named,
                (_, true) => NcclUse::Allowed,
                _ => NcclUse::Never,
            };
            self.nccl = self.nccl.max(nccl);
            let brings_in_shm = ["ucp", "cuda", "nccl"].iter().any(|name| selection.names(name));
            self.use_shm |= selection.includes("shm") || brings_in_shm;
            self.use_ucx |= selection.includes("ucp") || nccl == NcclUse::Named;
            let known = ["shm", "ucp", "cuda", "nccl", "self"];
            for name in selection.wanted_beyond(&known) {
                let known = "shm, ucp, cuda, nccl and self";
                self.warnings.push(format!("transport {name} is not available; there are {known}"));
            }
        }
        Ok(())
    }
}
