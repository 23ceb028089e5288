//! TUNE strings, such as `allreduce:0-4k:@0#bcast:[2-8]:@ring:0`.
//!
//! Tokens are split by `#` and their fields by `:`. A field is known by its look, not its place.

use super::value;
use crate::algos::{Kind, Rule};
use crate::error::{Result, ensure, error};
use std::ops::RangeInclusive;

const MEMORY_TYPES: [&str; 5] = ["host", "cuda", "cudamanaged", "rocm", "rocmmanaged"];

/// The tokens that name an algorithm, and the others, which in libucc rank or disable a component.
pub(super) fn parse(text: &str) -> Result<(Vec<Rule>, Vec<Rule>)> {
    let mut rules = Vec::new();
    for token in text.split('#').map(str::trim).filter(|token| !token.is_empty()) {
        rules.extend(parse_token(token).map_err(|why| why.within(format_args!("in '{token}'")))?);
    }
    Ok(rules.into_iter().partition(|rule| !rule.algorithm.is_empty()))
}

/// `all` or a list of collectives, as a mask of [`Kind::bit`].
pub(super) fn kinds(text: &str) -> Result<u32> {
    let kinds = if value::is(text, "all") { Some(u32::MAX) } else { collectives(text) };
    kinds.ok_or_else(|| error!(InvalidParam, "'{text}' is not all or a list of collectives"))
}

/// Whether a rule names libucc's one-sided alltoallv, which gives the displacements another meaning.
pub(super) fn is_one_sided(rule: &Rule) -> bool {
    rule.kinds & Kind::Alltoallv.bit() != 0 && matches!(&*rule.algorithm, "onesided" | "2")
}

/// The rules, for teams of these sizes only.
pub(super) fn narrow(mut rules: Vec<Rule>, sizes: &[RangeInclusive<u32>]) -> Vec<Rule> {
    rules.retain_mut(|rule| {
        if rule.team_sizes.is_empty() {
            rule.team_sizes.push(0..=u32::MAX);
        }
        let pairs = rule.team_sizes.iter().flat_map(|a| sizes.iter().map(move |b| (a, b)));
        let overlaps = pairs.map(|(a, b)| *a.start().max(b.start())..=*a.end().min(b.end()));
        rule.team_sizes = overlaps.filter(|overlap| !overlap.is_empty()).collect();
        !rule.team_sizes.is_empty()
    });
    rules
}

/// A warning, if none of the rule's collectives has the algorithm that it names.
pub(super) fn warning(rule: &Rule) -> Option<String> {
    let name = &rule.algorithm;
    let mut kinds = Kind::ALL.into_iter().filter(|kind| rule.kinds & kind.bit() != 0);
    let exists = is_one_sided(rule) || kinds.any(|kind| rule.number_in(kind).is_some());
    (!exists).then(|| format!("TUNE: @{name} is ignored; ucc_info -A lists the algorithms"))
}

/// None for a token that only concerns device memory.
fn parse_token(token: &str) -> Result<Option<Rule>> {
    let (mut algorithm, mut team_sizes, mut score) = (None, None, None);
    let (mut kinds, mut on_host, mut bytes) = (None, None, None);
    let mut one_host = false;
    for field in token.split(':').map(str::trim).filter(|field| !field.is_empty()) {
        if let Some(name) = field.strip_prefix('@') {
            let name = name.trim().to_ascii_lowercase();
            let is_name = !name.is_empty() && value::is_word(&name);
            ensure!(is_name, InvalidParam, "'{field}' names no algorithm");
            fill(&mut algorithm, name, "algorithms")?;
        } else if let Some(list) = field.strip_prefix('[').and_then(|it| it.strip_suffix(']')) {
            fill(&mut team_sizes, value::team_sizes(list)?, "lists of team sizes")?;
        } else if value::is(field, "one_host") {
            one_host = true;
        } else if let Ok(number) = value::number(field) {
            fill(&mut score, number, "scores")?;
        } else if let Some(mask) = collectives(field) {
            fill(&mut kinds, mask, "lists of collectives")?;
        } else if let Some(host) = includes_host(field) {
            fill(&mut on_host, host, "lists of memory types")?;
        } else if field.contains('-') {
            fill(&mut bytes, value::ranges(field, value::size)?, "lists of message sizes")?;
        } else {
            return Err(error!(
                InvalidParam,
                "'{field}' is not a list of collectives, memory types, size ranges or \
                 [team sizes], a score or an @algorithm"
            ));
        }
    }
    ensure!(algorithm.is_some() || score.is_some(), InvalidParam, "add a score or an @algorithm");
    Ok((on_host != Some(false)).then(|| Rule {
        kinds: kinds.unwrap_or(u32::MAX),
        bytes: bytes.unwrap_or_default(),
        team_sizes: team_sizes.unwrap_or_default(),
        one_host,
        algorithm: algorithm.unwrap_or_default(),
        forbid: score == Some(0),
    }))
}

fn fill<T>(slot: &mut Option<T>, value: T, what: &str) -> Result<()> {
    ensure!(slot.replace(value).is_none(), InvalidParam, "two {what}; is a # missing?");
    Ok(())
}

fn collectives(field: &str) -> Option<u32> {
    field.split(',').try_fold(0, |mask, name| {
        Some(mask | Kind::ALL.into_iter().find(|kind| value::is(name, kind.name()))?.bit())
    })
}

/// None unless the field lists memory types.
fn includes_host(field: &str) -> Option<bool> {
    field.split(',').try_fold(false, |host, name| {
        let name = name.replace(['_', '-'], "");
        value::is_any(&name, &MEMORY_TYPES).then(|| host || value::is(&name, "host"))
    })
}
