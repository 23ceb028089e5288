//! The names of settings: which exist, which inherit from which, and what a typo was meant to be.
//!
//! Names here lack the leading `UCC_`.

use super::{inert, table, value};
use crate::error::{Result, ensure, error};
use std::fmt;

/// `TL_UCP_TUNE` is the key `TUNE` of the component `TL_UCP`, and inherits from the bare `TUNE`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Name {
    /// Empty for a setting of the whole library.
    pub component: &'static str,
    pub key: &'static str,
}

impl Name {
    pub const fn of(component: &'static str, key: &'static str) -> Self {
        Self { component, key }
    }

    pub const fn global(key: &'static str) -> Self {
        Self::of("", key)
    }

    pub fn is_set_by(self, name: &str) -> bool {
        name == self.key || key_under(self.component, name) == Some(self.key)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let joint = if self.component.is_empty() { "" } else { "_" };
        write!(f, "{}{joint}{}", self.component, self.key)
    }
}

fn key_under<'a>(component: &str, name: &'a str) -> Option<&'a str> {
    name.strip_prefix(component)?.strip_prefix('_').filter(|_| !component.is_empty())
}

fn all() -> impl Iterator<Item = Name> {
    table::ROWS.iter().map(|row| row.name).chain(inert::all())
}

pub(super) fn is_known(name: &str) -> bool {
    // Such a component has a few names of ours, and a slip in one of those is no name of libucc's.
    all().any(|known| known.is_set_by(name))
        || (is_of_absent_component(name)
            && !nearest(name).is_some_and(|it| is_of_absent_component(&it)))
}

fn is_of_absent_component(name: &str) -> bool {
    inert::ABSENT_COMPONENTS.iter().any(|component| key_under(component, name).is_some())
}

/// `"; did you mean <prefix>X?"`, if a setting is a slip of the fingers away, or else nothing.
pub(super) fn suggestion(name: &str, prefix: &str) -> String {
    nearest(name).map(|known| format!("; did you mean {prefix}{known}?")).unwrap_or_default()
}

fn nearest(name: &str) -> Option<String> {
    let name = name.to_ascii_uppercase();
    let slips = if name.len() <= 5 { 1 } else { 2 };
    all()
        .flat_map(|known| [known.to_string(), known.key.into()])
        .filter(|known| known.len().abs_diff(name.len()) <= slips)
        .map(|known| (strsim::osa_distance(&name, &known), known))
        .min_by_key(|&(distance, _)| distance)
        .filter(|&(distance, _)| distance <= slips)
        .map(|(_, known)| known)
}

/// The names that a modify call means by `key` and a list of components such as `tl/ucp,cl/basic`.
pub(super) fn qualify(components: Option<&str>, key: &str) -> Result<Vec<String>> {
    let Some(components) = components.filter(|list| !value::is(list, "all")) else {
        return Ok(vec![key.into()]);
    };
    let qualified = |component: &str| {
        let upper = component.trim().to_ascii_uppercase();
        let Some((class @ ("CL" | "TL"), name)) = upper.split_once('/') else {
            return Err(error!(
                InvalidParam,
                "invalid component name: '{component}' is not tl/<name>, cl/<name> or all"
            ));
        };
        let wanted = format!("{class}_{name}");
        let exists = all().any(|known| known.component == wanted);
        ensure!(exists, NotFound, "component {component} is not available");
        Ok(format!("{wanted}_{key}"))
    };
    components.split(',').map(qualified).collect()
}
