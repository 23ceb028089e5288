//! The environment is passed in, so these tests can run side by side.

use super::log::Level;
use super::*;
use crate::ErrorKind;
use crate::algos::{Kind, Rule};
use std::sync::atomic::{AtomicU32, Ordering};

type Variables<'a> = &'a [(&'a str, &'a str)];

fn read(client: Option<&str>, environment: Variables) -> Result<Config> {
    checked(Config::read_from(environment.iter().copied(), client, None, || None))
}

fn checked(config: Config) -> Result<Config> {
    config.check().map(|()| config)
}

fn settings(environment: Variables) -> Settings {
    read(None, environment).unwrap().settings
}

fn warnings(config: &Config) -> Vec<&str> {
    config.warnings().map(String::as_str).collect()
}

struct TempFile(PathBuf);

impl TempFile {
    fn new<T: AsRef<[u8]>>(content: T) -> Self {
        static COUNT: AtomicU32 = AtomicU32::new(0);
        let name = format!("ucc-{}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
        let path = std::env::temp_dir().join(name);
        std::fs::write(&path, content).unwrap();
        Self(path)
    }

    /// As the default `ucc.conf`.
    fn read(&self, environment: Variables) -> Result<Config> {
        checked(Config::read_from(environment.iter().copied(), Some("OMPI"), None, || {
            Some(self.0.clone())
        }))
    }
}

impl Drop for TempFile {
    fn drop(&mut self) {
        std::fs::remove_file(&self.0).unwrap();
    }
}

fn force(kind: Kind, algorithm: &str) -> Rule {
    Rule::force(kind.bit(), algorithm)
}

#[test]
fn defaults() {
    let s = settings(&[]);
    assert_eq!((s.log_level, s.coll_trace), (Level::Warn, Level::Warn));
    assert!(s.use_shm && s.use_ucx && s.ranks_reordering && s.plain_scatter);
    assert_eq!((s.yield_when_idle, s.single_copy_from, s.rules.len()), (None, None, 0));
    assert_eq!(settings(&[("UCC_LOG_LEVEL", ""), ("UCC_TLS", " ")]), s);
}

#[test]
fn scatter_is_refused_only_under_open_mpi_unless_set() {
    let scatter = |client, value| {
        read(Some(client), &[("UCC_ALLOW_SCATTER", value)]).unwrap().settings.plain_scatter
    };
    assert!(!scatter("OMPI", "auto") && scatter("OMPI", "y"));
    assert!(scatter("TORCH", "auto") && !scatter("TORCH", "n"));
}

#[test]
fn a_score_of_zero_disables_what_no_other_score_enables() {
    let disables = |name, text, bytes| settings(&[(name, text)]).disables(Kind::Bcast, bytes, 4);
    assert!(disables("UCC_TL_UCP_TUNE", "0#allreduce:inf", 8));
    assert!(disables("UCC_CL_BASIC_TUNE", "bcast:host:0-4k:[2-4]:0", 8));
    assert!(!disables("UCC_TL_SHM_TUNE", "0", 8));
    for text in ["", "bcast:inf#0", "bcast:1k-inf:0", "bcast:[8]:0", "cuda:0", "bcast:@chain:0"] {
        assert!(!disables("UCC_TL_UCP_TUNE", text, 8), "{text}");
    }
}

#[test]
fn sizes() {
    let threshold = |text| {
        read(None, &[("UCC_TL_SHM_SINGLE_COPY_THRESH", text)])
            .map(|it| it.settings.single_copy_from)
    };
    for (text, bytes) in [("0", 0), ("64K", 65536), ("2 mb", 2097152), ("INF", usize::MAX)] {
        assert_eq!(threshold(text), Ok(Some(bytes)));
    }
    for text in ["-1", "k", "1.5m", "4x", "99999999999t", "1é"] {
        assert_eq!(threshold(text).unwrap_err().kind(), ErrorKind::InvalidParam, "{text}");
    }
}

#[test]
fn transports() {
    let allowed = |environment| {
        let config = read(None, environment).unwrap();
        (config.settings.use_shm, config.settings.use_ucx, warnings(&config).len())
    };
    assert_eq!(allowed(&[("UCC_TLS", "sharp,ucp")]), (true, true, 1));
    assert_eq!(allowed(&[("UCC_TLS", "^shm")]), (false, true, 0));
    assert_eq!(allowed(&[("UCC_TLS", "cuda,ucp")]), (true, true, 0));
    assert_eq!(allowed(&[("UCC_TLS", "nccl")]), (true, true, 0));
    assert_eq!(allowed(&[("UCC_TLS", "^sharp,nccl")]), (true, true, 0));
    assert_eq!(allowed(&[("UCC_TLS", "^UCP")]), (true, false, 0));
    assert_eq!(allowed(&[("UCC_TLS", "^sharp,^ucp")]), (true, false, 0));
    assert!(read(None, &[("UCC_TLS", "shm,^ucp")]).is_err());
    assert_eq!(allowed(&[("UCC_TLS", "self")]), (false, false, 0));
    assert_eq!(allowed(&[("UCC_CL_BASIC_TLS", "shm"), ("UCC_TLS", "ucp")]), (true, false, 0));
    assert_eq!(allowed(&[("UCC_CL_BASIC_TLS", "shm"), ("UCC_CLS", "all")]), (true, true, 0));
    assert_eq!(allowed(&[("UCC_CL_HIER_TLS", "shm"), ("UCC_CLS", "hier")]), (true, false, 0));
}

#[test]
fn a_count_without_effect_may_be_whatever_libucc_takes() {
    for text in ["-1", "0x10", "1k", "10.0", "inf", "auto"] {
        assert_eq!(settings(&[("UCC_TL_UCP_NPOLLS", text)]), settings(&[]), "{text}");
    }
}

#[test]
fn stronger_sources_win() {
    let trace = |config: Result<Config>| config.unwrap().settings.coll_trace;
    let file = TempFile::new("OMPI_UCC_COLL_TRACE=diag\nUCC_COLL_TRACE=error");
    let given = TempFile::new("UCC_COLL_TRACE=info");
    let environment = [("OMPI_UCC_COLL_TRACE", "trace"), ("UCC_COLL_TRACE", "debug")];
    assert_eq!(trace(file.read(&[("UCC_CONFIG_FILE", "")])), Level::Warn);
    assert_eq!(trace(file.read(&[("TORCH_UCC_COLL_TRACE", "poll")])), Level::Diag);
    assert_eq!(trace(file.read(&[("UCC_CONFIG_FILE", given.0.to_str().unwrap())])), Level::Info);
    assert_eq!(trace(checked(file.read(&[]).unwrap().for_context(Some(&given.0)))), Level::Info);
    assert_eq!(trace(file.read(&environment[1..])), Level::Debug);

    let mut config = file.read(&environment).unwrap().for_context(Some(&given.0));
    assert_eq!(config.settings.coll_trace, Level::Trace);
    config.modify(None, "COLL_TRACE", "fatal").unwrap();
    assert_eq!(config.settings.coll_trace, Level::Fatal);
}

#[test]
fn the_calls_of_clients_succeed() {
    let mut config = read(Some("OMPI"), &[]).unwrap();
    for name in ["ESTIMATED_NUM_EPS", "ESTIMATED_NUM_PPN", "NODE_LOCAL_ID"] {
        config.modify(None, name, "4").unwrap();
    }
    config.modify(None, "CLS", "basic,hier,doca_urom,all").unwrap();
    config.modify(Some("tl/ucp"), "NPOLLS", "1").unwrap();
    config.modify(Some("tl/ucp,cl/basic"), "TUNE", "bcast:@ring").unwrap();
    assert_eq!(config.settings.rules, vec![force(Kind::Bcast, "ring"); 2]);
    config.modify(Some("all"), "TUNE", "").unwrap();
    assert_eq!(config.settings.rules, []);
}

#[test]
fn a_refused_modify_has_the_status_of_libucc_and_changes_nothing() {
    use ErrorKind::*;
    let mut config = read(None, &[]).unwrap();
    for (component, name, value, kind) in [
        (None, "NO_SUCH_NAME", "1", NoMessage),
        (Some("tl/ucp"), "CLS", "basic", NoMessage),
        (Some("cl/basic,tl/ucp"), "TLS", "self", NoMessage),
        (None, "CLS", "fancy", InvalidParam),
        (None, "ESTIMATED_NUM_EPS", "many", InvalidParam),
        (Some("ucp"), "TUNE", "0", InvalidParam),
        (Some("tl/sharp"), "TUNE", "0", NotFound),
    ] {
        assert_eq!(config.modify(component, name, value).unwrap_err().kind(), kind, "{name}");
        assert!(config.assignments.is_empty());
    }
}

#[test]
fn only_near_misses_in_the_environment_warn() {
    let names = "UCC_HOME UCC_DIR UCC_ROOT UCC_LIBS UCC_VERSION UCC_TL_NCCL_SYNC UCC_KN_RADIX \
        UCC_UCX_TLS UCC_UCX_NET_DEVICES UCC_UCX_LOG_LEVEL TORCH_UCC_UCX_TLS \
        TORCH_UCC_BLOCKING_WAIT TORCH_UCC_USE_FUTURE TORCH_UCC_PROFILING_ENABLE \
        TORCH_UCC_SHARED_COMM TORCH_UCC_USE_ALLGATHERV TORCH_UCC_ENABLE_HEALTH_CHECK \
        TORCH_UCC_ENABLE_COMMS_LOGGER UCC_ TORCH_UCC_LOG_LEVLE UCC_tls";
    let environment: Vec<_> = names.split(' ').map(|name| (name, "1")).collect();
    assert_eq!(
        warnings(&read(Some("TORCH"), &environment).unwrap()),
        [
            "TORCH_UCC_LOG_LEVLE is not a setting; did you mean TORCH_UCC_LOG_LEVEL?",
            "UCC_tls is not a setting; did you mean UCC_TLS?"
        ]
    );
}

#[test]
fn a_slip_in_one_of_our_nccl_settings_is_not_taken_for_one_of_libucc() {
    let environment = [("UCC_TL_NCCL_MIN_LENGHT", "1"), ("UCC_TL_NCCL_LAZY_INIT", "n")];
    assert_eq!(
        warnings(&read(None, &environment).unwrap()),
        ["UCC_TL_NCCL_MIN_LENGHT is not a setting; did you mean UCC_TL_NCCL_MIN_LENGTH?"]
    );
}

#[test]
fn tune_strings() {
    let rules = |text| read(None, &[("UCC_TL_UCP_TUNE", text)]).map(|it| it.settings.rules);
    assert_eq!(
        rules("allreduce:0-4k,1m-inf:@0# [2-8,16]:0:@Ring:Host,cuda:bcast,reduce").unwrap(),
        [
            Rule { bytes: vec![0..=4096, 1 << 20..=u64::MAX], ..force(Kind::Allreduce, "0") },
            Rule {
                kinds: Kind::Bcast.bit() | Kind::Reduce.bit(),
                team_sizes: vec![2..=8, 16..=16],
                forbid: true,
                ..force(Kind::Bcast, "ring")
            }
        ]
    );
    for text in ["0", "inf", "cuda:inf", "allreduce:cuda-managed:@ring", "#"] {
        assert_eq!(rules(text), Ok(vec![]), "{text}");
    }
    for text in ["allreduce", "alreduce:@0", "@", "@0:@1", "4k-1k:@0", "[2-:@0", "bcast:@a bcast"] {
        let error = rules(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("UCC_TL_UCP_TUNE: in '{text}': ")), "{error}");
    }
}

#[test]
fn an_algorithm_that_does_not_exist_warns() {
    let count = |text| warnings(&read(None, &[("UCC_TL_UCP_TUNE", text)]).unwrap()).len();
    assert_eq!(count("@ring#allreduce:@sra_knomial#barrier:@0"), 0);
    assert_eq!(count("@rign#barrier:@ring#allreduce:@99"), 3);
}

#[test]
fn sections_narrow_rules_or_are_skipped() {
    let file = TempFile::new(
        "[team_size=4-8]\nUCC_TL_UCP_TUNE=bcast:[2-5]:@a#bcast:[9]:@b#reduce:@c\nUCC_YIELD=y\n\
         [vendor=intel team_size=40 ppn=40]\nUCC_TL_UCP_TUNE=bcast:@d\nUCC_TLS=self\n\
         [site]\nUCC_TL_UCP_TUNE=bcast:@e",
    );
    let s = file.read(&[]).unwrap().settings;
    let narrowed = |rule, sizes| Rule { team_sizes: vec![sizes], ..rule };
    let (a, c) = (force(Kind::Bcast, "a"), force(Kind::Reduce, "c"));
    assert_eq!(s.rules, [force(Kind::Bcast, "e"), narrowed(a, 4..=5), narrowed(c, 4..=8)]);
    assert!(s.use_shm && s.yield_when_idle.is_none());
    assert_eq!(file.read(&[("UCC_TL_UCP_TUNE", "inf")]).unwrap().settings.rules, []);
}

#[test]
fn a_file_may_be_written_in_many_ways() {
    let plain = "UCC_YIELD=y\nUCC_TL_UCP_TUNE=bcast:@0#reduce:@1\n";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{plain}").encode_utf16().flat_map(bytes).collect()
    };
    for content in [
        plain.into(),
        plain.replace('\n', "\r\n").into(),
        plain.replace('\n', "\r").into(),
        plain.to_lowercase().into(),
        format!("\u{feff}{plain}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        [&utf16(u16::to_le_bytes)[..], b"\n"].concat(),
        [b"# caf\xe9\n", plain.as_bytes()].concat(),
        "export UCC_YIELD='y' # why\n\n; so\nUCC_TL_UCP_TUNE=\"bcast:@0#reduce:@1\"".into(),
        "\t UCC_YIELD = YES ; why\n UCC_TL_UCP_TUNE = bcast : @0 # reduce:@1 # why ".into(),
    ] {
        let config = TempFile::new::<Vec<u8>>(content).read(&[]).unwrap();
        assert_eq!(config.settings.yield_when_idle, Some(true));
        assert_eq!(config.settings.rules, [force(Kind::Bcast, "0"), force(Kind::Reduce, "1")]);
        assert_eq!(warnings(&config), [""; 0]);
    }
}

#[test]
fn a_fault_in_a_file_names_its_line() {
    for line in ["UCC_YIELD", "UCC_YIELD=maybe", "UCC_YIELD='y", "[site", "[team_size=x]", "=1"] {
        let file = TempFile::new(format!("# first\n\n{line}\n"));
        let error = file.read(&[]).unwrap_err().to_string();
        assert!(error.starts_with(&format!("{}:3: ", file.0.display())), "{error}");
    }
    let file = TempFile::new("TORCH_UCC_TLS=ucp\nYIELD=y");
    let expected =
        format!("{}:2: YIELD is not a setting; did you mean UCC_YIELD?", file.0.display());
    assert_eq!(warnings(&file.read(&[]).unwrap()), [expected]);
}

#[test]
fn an_unreadable_file_only_warns() {
    let too_long = TempFile::new(vec![b'\n'; (1 << 20) + 1]);
    for path in [too_long.0.with_extension("absent"), too_long.0.clone(), std::env::temp_dir()] {
        let config = read(None, &[]).unwrap().for_context(Some(&path));
        assert!(warnings(&config)[0].starts_with(&format!("cannot read {}", path.display())));
    }
}

#[test]
fn what_is_printed_reads_back() {
    let environment = [
        ("UCC_LOG_FILE", "my #1.log"),
        ("UCC_TLS", "^ucp"),
        ("UCC_TUNE", "bcast:[2]:@0#0"),
        ("UCC_COLL_TRACE", "info"),
    ];
    let config = read(Some("OMPI"), &environment).unwrap();
    let everything =
        Detail { values: true, header: true, help: true, hidden: true, components: true };
    let again = TempFile::new(config.listing("A title", everything)).read(&[]).unwrap();
    assert_eq!(again.settings, config.settings);
    assert_eq!(warnings(&again), [""; 0]);
}

#[test]
fn the_collector_s_secret_is_not_printed() {
    let config = read(None, &[("UCC_COLLECTOR", "1+5ec2e7")]).unwrap();
    let text = config.listing("", Detail { values: true, ..Detail::default() });
    assert!(text.contains("\nUCC_COLLECTOR=\n"), "{text}");
}

#[test]
fn the_sections_in_force_are_printed_and_read_back() {
    let file = TempFile::new(
        "UCC_TL_UCP_TUNE=bcast:@0
         [team_size=2-8,16]
         UCC_TL_UCP_TUNE=allreduce:@ring
         UCC_TL_SHM_TUNE=overridden:@0
         UCC_LOG_FILE=not_a_rule
         [team_size=9-inf]
         UCC_TL_UCP_TUNE=allreduce:@0 #reduce:@0
         [vendor=intel]
         UCC_TL_UCP_TUNE=skipped:@0",
    );
    let config = file.read(&[("UCC_TL_SHM_TUNE", "gather:@0")]).unwrap();
    let text = config.listing("", Detail { values: true, ..Detail::default() });
    let sections = "[team_size=2-8,16]\nUCC_TL_UCP_TUNE=allreduce:@ring\n\n\
        [team_size=9-inf]\nUCC_TL_UCP_TUNE=\"allreduce:@0 #reduce:@0\"\n\n[all teams]\n";
    assert_eq!(text.split_once("\n\n").unwrap().1, sections);
    assert_eq!(TempFile::new(text).read(&[]).unwrap().settings, config.settings);
}
