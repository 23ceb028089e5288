//! Shows the version, the build, the settings and the algorithms, in the forms of libucc's tool.

use std::error::Error;
use std::ffi::{CStr, OsString};
use std::io::{self, Write};
use std::process::ExitCode;
use ucc::inspect::{self, Finding, Severity};

const USAGE: &str = "\
Usage: ucc_info [options]
       ucc_info --check [PROGRAM]
       ucc_info --job [PID] [--all]
Give at least one option. They combine, as in -caf.
  -v  The version
  -b  The build, as C #define lines
  -c  The settings in force
  -a  The same, and those of libucc that have no effect here
  -f  The same, with what each one means
  -s  The components' scores: of those that can serve a peer, the highest does
  -A  The algorithms that a TUNE setting can name
  -t here|FILE|LAYOUT
      A topology and its ring: this machine's, a dump's, or one such as 2x4:cyclic
  -e COLLECTIVE[:SIZE][:crowded]
      Instead of that drawing, a call's algorithm there and what crosses the network.
      SIZE, such as 8 or 1m, is that of the vector or of one block
  --check [PROGRAM]
      What would stop or slow a job in this environment, and what to do about it.
      The exit status is 0 for nothing, 1 for a problem, and 2 for warnings alone
  --job [PID]
      What the ranks of your jobs on this host are in, and who holds up whom.
      PID picks a job, by one of its ranks or by its launcher
  --all
      With --job: each rank on its own, with all its recorded calls
  -h  This help
";

/// The exit codes of libucc's tool.
const NO_OPTION: u8 = 254;
const BAD_OPTION: u8 = 255;

const WARNINGS_ALONE: u8 = 2;

const NAME: &str = env!("CARGO_PKG_NAME");
const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Default, PartialEq)]
struct Options {
    version: bool,
    build: bool,
    settings: bool,
    hidden: bool,
    full: bool,
    scores: bool,
    algorithms: bool,
    topology: Option<String>,
    explain: Option<String>,
    check: bool,
    /// What to check, besides the machine.
    program: Option<OsString>,
    job: bool,
    pid: Option<u32>,
    all: bool,
    help: bool,
}

fn main() -> ExitCode {
    let options = match parse_options() {
        Ok(options) if options != Options::default() => options,
        Ok(_) => return fail(NO_OPTION, format_args!("no option given\n{USAGE}")),
        Err(error) => return fail(BAD_OPTION, format_args!("{error}\n{USAGE}")),
    };
    let reader_left = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    let checks = options.check && !options.help;
    let findings = if checks { inspect::check(options.program.as_deref()) } else { Vec::new() };
    match show(&options, &findings, &mut io::stdout().lock()) {
        Err(error) if !error.downcast_ref().is_some_and(reader_left) => {
            fail(1, format_args!("{error}\n"))
        }
        _ => match findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Problem) => ExitCode::FAILURE,
            Some(Severity::Warning) => WARNINGS_ALONE.into(),
            Some(Severity::Ok) | None => ExitCode::SUCCESS,
        },
    }
}

fn fail(code: u8, message: std::fmt::Arguments<'_>) -> ExitCode {
    // If standard error is closed too, the code alone has to do.
    _ = write!(io::stderr(), "ucc_info: {message}");
    code.into()
}

fn parse_options() -> Result<Options, lexopt::Error> {
    use lexopt::Arg::{Long, Short, Value};
    use lexopt::ValueExt;
    let mut options = Options::default();
    let mut parser = lexopt::Parser::from_env();
    while let Some(argument) = parser.next()? {
        match argument {
            Short('v') | Long("version") => options.version = true,
            Short('b') => options.build = true,
            Short('c') => options.settings = true,
            Short('a') => options.hidden = true,
            Short('f') => options.full = true,
            Short('s') => options.scores = true,
            Short('A') => options.algorithms = true,
            Short('t') => options.topology = Some(parser.value()?.string()?),
            Short('e') => options.explain = Some(parser.value()?.string()?),
            Long("check") => options.check = true,
            Long("job") => options.job = true,
            Long("all") => (options.job, options.all) = (true, true),
            Value(pid) if options.job && options.pid.is_none() => options.pid = Some(pid.parse()?),
            Value(program) if options.check && options.program.is_none() => {
                options.program = Some(program);
            }
            Short('h') | Long("help") => options.help = true,
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(options)
}

fn show(
    options: &Options,
    findings: &[Finding],
    out: &mut impl Write,
) -> Result<(), Box<dyn Error>> {
    if options.help {
        return Ok(out.write_all(USAGE.as_bytes())?);
    }
    if options.version {
        writeln!(out, "# UCC version={} revision {NAME}-{RELEASE}", api_version())?;
        writeln!(out, "# Configured with: {}", build_flags())?;
    }
    if options.build {
        build(out)?;
    }
    if options.settings || options.hidden || options.full {
        let (text, warnings) = inspect::settings(options.full, options.hidden)?;
        // Kept off standard output, which can then be saved as a ucc.conf.
        for warning in warnings {
            writeln!(io::stderr(), "ucc_info: warning: {warning}")?;
        }
        out.write_all(text.as_bytes())?;
    }
    if options.scores {
        // The order is fixed: a rank reaches itself directly, its node by shared memory, and the
        // rest by UCX. The numbers give that order on libucc's scale.
        writeln!(out, "Default CLs scores: basic=10")?;
        writeln!(out, "Default TLs scores: self=50 shm=20 ucp=10")?;
    }
    if options.algorithms {
        ["tl/shm", "tl/ucp"].into_iter().try_for_each(|component| algorithms(out, component))?;
    }
    if let Some(call) = &options.explain {
        let source = options.topology.as_deref().unwrap_or("here");
        out.write_all(inspect::explanation(call, source)?.as_bytes())?;
    } else if let Some(source) = &options.topology {
        out.write_all(inspect::topology(source)?.as_bytes())?;
    }
    if options.job {
        out.write_all(inspect::jobs(options.pid, options.all)?.as_bytes())?;
    }
    findings.iter().try_for_each(|finding| writeln!(out, "{finding}"))?;
    Ok(out.flush()?)
}

fn api_version() -> String {
    // SAFETY: the call returns a static C string.
    unsafe { CStr::from_ptr(ucc::ffi::ucc_get_version_string()) }.to_string_lossy().into_owned()
}

fn build_flags() -> String {
    let debug = if cfg!(debug_assertions) { "enable" } else { "disable" };
    format!("--host={}-{} --{debug}-debug", std::env::consts::ARCH, std::env::consts::OS)
}

/// MPICH's configure compiles this, so it holds nothing but definitions.
fn build(out: &mut impl Write) -> io::Result<()> {
    let version = api_version();
    let version = version.rsplit_once('.').map_or(&*version, |(major_minor, _)| major_minor);
    let text = |text: &str| format!("{text:?}");
    [
        ("HAVE_CUDA", "1".to_owned()),
        ("PACKAGE", text("ucc")),
        ("PACKAGE_NAME", text("ucc")),
        ("PACKAGE_STRING", text(&format!("ucc {version}"))),
        ("PACKAGE_VERSION", text(version)),
        ("UCC_BIG_ENDIAN", u8::from(cfg!(target_endian = "big")).to_string()),
        ("UCC_CONFIGURE_FLAGS", text(&build_flags())),
        ("UCC_RS_VERSION", text(RELEASE)),
        ("VERSION", text(version)),
    ]
    .into_iter()
    .try_for_each(|(name, value)| writeln!(out, "#define {name:<25} {value}"))
}

fn algorithms(out: &mut impl Write, component: &str) -> io::Result<()> {
    writeln!(out, "{component} algorithms:")?;
    for (collective, algorithms) in inspect::algorithms() {
        let (initial, rest) = collective.split_at(1);
        writeln!(out, "  {}{rest}", initial.to_uppercase())?;
        for (number, (name, about)) in algorithms.into_iter().enumerate() {
            writeln!(out, "    {number} : {name:>16} : {about}")?;
        }
    }
    writeln!(out)
}
