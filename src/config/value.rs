//! The spellings of values. Letter case and the spaces around words never matter.

use super::Summary;
use super::log::Level;
use crate::error::{Result, ensure, error};
use crate::fenv;
use std::ops::RangeInclusive;
use std::time::Duration;

/// Drops surrounding spaces and one pair of quotes.
pub(super) fn tidy(text: &str) -> &str {
    let text = text.trim();
    let unquoted = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    unquoted('"').or_else(|| unquoted('\'')).map_or(text, str::trim)
}

pub(super) fn is(text: &str, word: &str) -> bool {
    text.trim().eq_ignore_ascii_case(word)
}

pub(super) fn is_any(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| is(text, word))
}

pub(super) fn is_word(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub(super) fn list(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

pub(super) fn auto_or<T>(text: &str, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    if is_any(text, &["auto", "try"]) { Ok(None) } else { parse(text).map(Some) }
}

pub(super) fn text(text: &str) -> Result<String> {
    ensure!(!text.contains(char::REPLACEMENT_CHARACTER), InvalidParam, "'{text}' is not UTF-8");
    Ok(text.into())
}

pub(super) fn flag(text: &str) -> Result<bool> {
    let yes = is_any(text, &["y", "yes", "on", "true", "1"]);
    let no = is_any(text, &["n", "no", "off", "false", "0"]);
    ensure!(yes || no, InvalidParam, "'{text}' is neither y nor n");
    Ok(yes)
}

pub(super) fn summary(text: &str) -> Result<Summary> {
    if is(text, "all") {
        return Ok(Summary::EachRank);
    }
    let is_on = flag(text).map_err(|_| error!(InvalidParam, "'{text}' is not y, n or all"))?;
    Ok(if is_on { Summary::Job } else { Summary::None })
}

pub(super) fn level(text: &str) -> Result<Level> {
    Level::ALL.into_iter().find(|level| is(text, &level.name())).ok_or_else(|| {
        error!(InvalidParam, "'{text}' is not fatal, error, warn, diag, info, debug or trace")
    })
}

/// A count that nothing reads. libucc takes whatever starts as a number, such as `-1` or `0x10`.
pub(super) fn unread_count(text: &str) -> Result<()> {
    let numeric = text.trim_start_matches(['+', '-']).starts_with(|c: char| c.is_ascii_digit());
    if numeric { Ok(()) } else { auto_or(text, number).map(drop) }
}

/// A whole number, or `inf` for the greatest.
pub(super) fn number(text: &str) -> Result<u64> {
    if is(text, "inf") {
        return Ok(u64::MAX);
    }
    text.trim().parse().map_err(|_| error!(InvalidParam, "'{text}' is not a whole number"))
}

/// Bytes, in units that are powers of 1024, or `inf` for the greatest.
pub(super) fn size(text: &str) -> Result<u64> {
    if is(text, "inf") {
        return Ok(u64::MAX);
    }
    let lower = text.trim().to_ascii_lowercase();
    let digits = lower.trim_end_matches(char::is_alphabetic);
    let unit = match &lower[digits.len()..] {
        "" | "b" => Some(1u64),
        "k" | "kb" | "kib" => Some(1 << 10),
        "m" | "mb" | "mib" => Some(1 << 20),
        "g" | "gb" | "gib" => Some(1 << 30),
        "t" | "tb" | "tib" => Some(1 << 40),
        _ => None,
    };
    unit.and_then(|unit| unit.checked_mul(digits.trim().parse().ok()?))
        .ok_or_else(|| error!(InvalidParam, "'{text}' is not a size such as 512, 64k, 2m or inf"))
}

/// A [`size`] of something in memory.
pub(crate) fn length(text: &str) -> Result<usize> {
    size(text).map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
}

/// A list of `first-last` or single values.
pub(super) fn ranges(text: &str, end: fn(&str) -> Result<u64>) -> Result<Vec<RangeInclusive<u64>>> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let range = end(first)?..=end(last)?;
        ensure!(!range.is_empty(), InvalidParam, "the range {item} ends before it starts");
        Ok(range)
    };
    text.split(',').map(range).collect()
}

pub(super) fn team_sizes(text: &str) -> Result<Vec<RangeInclusive<u32>>> {
    let clamp = |&size: &u64| size.try_into().unwrap_or(u32::MAX);
    Ok(ranges(text, number)?
        .iter()
        .map(|range| clamp(range.start())..=clamp(range.end()))
        .collect())
}

/// Whether a list of collective layers leaves `basic` and `hier` in use. One of them always is.
pub(super) fn layers(text: &str) -> Result<(bool, bool)> {
    for name in list(text) {
        let known = is_any(name, &["basic", "hier", "doca_urom", "all"]);
        ensure!(known, InvalidParam, "'{name}' is not basic, hier, doca_urom or all");
    }
    let named = |layer| list(text).any(|name| is_any(name, &[layer, "all"]));
    Ok((named("basic") || !named("hier"), named("hier")))
}

/// `all`, a list of names, or `^` and a list of those to leave out, which may repeat the `^`.
pub(super) struct Selection<'a> {
    listed: Vec<&'a str>,
    negated: bool,
}

impl<'a> Selection<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let (mut listed, negated) = (Vec::new(), text.starts_with('^'));
        for name in list(text) {
            let name = name.strip_prefix('^').filter(|_| negated).map_or(name, str::trim_start);
            ensure!(is_word(name), InvalidParam, "'{name}' is not a name; write a,b or ^a,b");
            listed.push(name);
        }
        Ok(Self { listed, negated })
    }

    pub fn includes(&self, wanted: &str) -> bool {
        (is_any(wanted, &self.listed) || is_any("all", &self.listed)) != self.negated
    }

    /// Whether it is asked for by name, and not just left in.
    pub fn names(&self, wanted: &str) -> bool {
        !self.negated && is_any(wanted, &self.listed)
    }

    /// The names that are asked for and not among those `available`.
    pub fn wanted_beyond(&self, available: &[&str]) -> impl Iterator<Item = &'a str> {
        self.listed
            .iter()
            .copied()
            .filter(|name| !self.negated && !is(name, "all") && !is_any(name, available))
    }
}

/// A time such as `1.5` or `30s`; `None` is for ever.
pub(super) fn seconds(text: &str) -> Result<Option<Duration>> {
    fenv::isolated(|| match text.trim_end_matches(['s', 'S']).trim_end().parse::<f64>() {
        Ok(seconds) if seconds >= 0.0 => Ok(Duration::try_from_secs_f64(seconds).ok()),
        _ => Err(error!(InvalidParam, "'{text}' is not a number of seconds, or inf")),
    })
}
