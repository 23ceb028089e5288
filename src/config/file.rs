//! `ucc.conf`: where it is, and its lines as people and their editors write them.

use super::{Assignment, Source, value};
use crate::error::{Result, ensure, error};
use std::fs::File;
use std::io::{self, Read};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

const MAX_BYTES: usize = 1 << 20;
/// The newest `UCC_CONFIG_VERSION`. A file of any version up to it must keep its meaning.
const VERSION: u64 = 1;

/// The teams that the lines of a section are for: empty for all, and none if it is skipped.
type Scope = Option<Vec<RangeInclusive<u32>>>;

/// What `UCC_CONFIG_FILE=auto` means.
pub(super) fn default_path() -> Option<PathBuf> {
    let existing = |directory: PathBuf| Some(directory.join("ucc.conf")).filter(|it| it.exists());
    let home = std::env::var_os("HOME").filter(|home| !home.is_empty());
    home.and_then(|home| existing(home.into()))
        .or_else(|| existing(own_file()?.parent()?.parent()?.join("share")))
}

/// `<prefix>/lib/libucc.so.1`, or the program in `<prefix>/bin` that this code is linked into.
fn own_file() -> Option<PathBuf> {
    let (path, _) = crate::dylib::holding((own_file as *const ()).addr())?;
    let is_library = path.file_name()?.to_string_lossy().contains(".so");
    if is_library { Some(path) } else { std::env::current_exe().ok() }
}

pub(super) fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_BYTES {
        return Err(io::Error::other("it is longer than 1 MiB"));
    }
    // A byte-order mark overrides UTF-8. Malformed bytes are replaced, as comments may be in any
    // encoding, and dropped at the end, where a tool may have added one byte of newline to UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    Ok(text.trim_end_matches(char::REPLACEMENT_CHARACTER).replace("\r\n", "\n").replace('\r', "\n"))
}

/// The `NAME=value` lines that apply to some team, with their names in upper case.
pub(super) fn parse(text: &str, path: &Path, source: Source) -> Result<Vec<Assignment>> {
    let mut assignments = Vec::new();
    let mut scope: Scope = Some(Vec::new());
    for (line, text) in (1..).zip(text.lines().map(str::trim)) {
        let here = format_args!("{}:{line}", path.display());
        if text.starts_with('[') {
            scope = section(text).map_err(|why| why.within(here))?;
        } else if !is_blank(text) {
            let (name, value) = assignment(text).map_err(|why| why.within(here))?;
            if name == "UCC_CONFIG_VERSION" {
                check_version(value).map_err(|why| why.within(here))?;
            } else if let Some(team_sizes) = scope.clone() {
                let plain = Assignment::new(&name, value, source);
                assignments.push(Assignment {
                    team_sizes,
                    origin: format!("{here}: {name}"),
                    ..plain
                });
            }
        }
    }
    Ok(assignments)
}

fn check_version(text: &str) -> Result<()> {
    let version = (text.parse::<u64>().ok().filter(|&version| version > 0))
        .ok_or_else(|| error!(InvalidParam, "UCC_CONFIG_VERSION: '{text}' is not a version"))?;
    ensure!(
        version <= VERSION,
        InvalidParam,
        "the file has version {version}, and this library reads up to {VERSION}; update the \
         library, or write a new file with its ucc_perftest --tune"
    );
    Ok(())
}

fn is_blank(text: &str) -> bool {
    text.trim_start().chars().next().is_none_or(|first| first == '#' || first == ';')
}

/// `[a label]` or `[team_size=2-8 vendor=intel]`.
fn section(text: &str) -> Result<Scope> {
    let (inside, _) = text[1..]
        .split_once(']')
        .filter(|(_, rest)| is_blank(rest))
        .ok_or_else(|| error!(InvalidParam, "'{text}' must end with ]"))?;
    match inside.split('=').collect::<Vec<_>>()[..] {
        [_label] => Ok(Some(Vec::new())),
        [key, sizes] if value::is(key, "team_size") => value::team_sizes(sizes).map(Some),
        _ => Ok(None),
    }
}

fn assignment(text: &str) -> Result<(String, &str)> {
    let (name, rest) = (text.strip_prefix("export ").unwrap_or(text).split_once('='))
        .filter(|(name, _)| !name.trim().is_empty() && value::is_word(name.trim()))
        .ok_or_else(|| {
            error!(InvalidParam, "'{:.80}' is not UCC_NAME=value", text.escape_debug())
        })?;
    let name = name.trim().to_ascii_uppercase();
    let value = match rest.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), quoted)) => {
            let (value, after) = quoted
                .split_once(quote)
                .ok_or_else(|| error!(InvalidParam, "{name}: the closing {quote} is missing"))?;
            ensure!(is_blank(after), InvalidParam, "{name}: '{after}' follows the closing {quote}");
            value
        }
        _ => without_comment(rest, name.ends_with("_TUNE")),
    };
    Ok((name, value.trim()))
}

/// A comment starts after a space. In a TUNE string, `#` may also start a further `@algorithm`.
fn without_comment(text: &str, is_tune: bool) -> &str {
    let starts_comment = |&(at, mark): &(usize, &str)| {
        let continues = is_tune && mark == "#" && text[at..].contains('@');
        text[..at].ends_with(char::is_whitespace) && !continues
    };
    text.match_indices(['#', ';']).find(starts_comment).map_or(text, |(at, _)| &text[..at])
}
