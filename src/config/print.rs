//! A configuration as text, in the form of libucc's, which can be read back as a `ucc.conf`.

use super::names::Name;
use super::table::{ROWS, Row};
use super::{Config, inert, value};
use std::ops::RangeInclusive;

const COLUMNS: usize = 80;

/// What to print: the bits of `ucc_config_print_flags_t`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Detail {
    pub values: bool,
    pub header: bool,
    pub help: bool,
    /// Also the settings without effect. Those that have been set are printed anyway.
    pub hidden: bool,
    /// A heading for each component, which libucc gives a context's settings whatever the bits.
    pub components: bool,
}

impl Config {
    pub fn listing(&self, title: &str, detail: Detail) -> String {
        let mut text = if detail.header { heading(title) } else { String::new() };
        if detail.values {
            for rows in ROWS.chunk_by(|one, next| one.name.component == next.name.component) {
                match rows[0].name.component {
                    _ if !detail.components => {}
                    "" => text += &heading("CORE"),
                    component => text += &heading(component),
                }
                text.extend(rows.iter().map(|row| self.list_row(row, detail)));
            }
            text += &self.list_inert(detail);
            text += &self.list_sections();
        }
        text
    }

    fn list_row(&self, &Row { name, default, syntax, help, .. }: &Row, detail: Detail) -> String {
        let mut value = match self.winner(name) {
            // It holds a secret, and is of use to one job only.
            _ if name.key == "COLLECTOR" => default,
            Some(it) if !it.value.is_empty() || name.key == "CONFIG_FILE" => it.value.as_str(),
            _ => default,
        };
        if let Some(choices) = syntax.strip_prefix('[') {
            // One of a few words is shown as the syntax spells it.
            let mut choices = choices.trim_end_matches(']').split('|');
            value = choices.find(|choice| value::is(value, choice)).unwrap_or(value);
        }
        if !detail.help {
            return assignment(name, value);
        }
        let mut text = format!("{}# syntax:    {syntax}\n", comment(help));
        if !name.component.is_empty() {
            text += &format!("# inherits:  UCC_{}\n", name.key);
        }
        format!("{text}#\n{}\n", assignment(name, value))
    }

    fn list_inert(&self, detail: Detail) -> String {
        let mut text = String::new();
        for (name, set) in inert::all().map(|name| (name, self.winner(name))) {
            let inherited = |it: &str| !name.component.is_empty() && it == name.key;
            if detail.hidden || set.is_some_and(|it| !inherited(&it.name)) {
                text += &assignment(name, set.map_or("", |it| &it.value));
            }
        }
        if detail.help && !text.is_empty() {
            return comment("These settings of libucc are accepted and have no effect.") + &text;
        }
        text
    }

    /// A label ends the last section, so that a line which is added to the listing is for all teams.
    fn list_sections(&self) -> String {
        let (mut text, mut section) = (String::new(), None);
        for Row { name, .. } in ROWS {
            for it in self.in_sections(*name) {
                if section.replace(&it.team_sizes) != Some(&it.team_sizes) {
                    let sizes = Vec::from_iter(it.team_sizes.iter().map(range));
                    text += &format!("\n[team_size={}]\n", sizes.join(","));
                }
                text += &assignment(*name, &it.value);
            }
        }
        if section.is_some() { text + "\n[all teams]\n" } else { text }
    }
}

fn range(sizes: &RangeInclusive<u32>) -> String {
    match (*sizes.start(), *sizes.end()) {
        (first, last) if first == last => first.to_string(),
        (first, u32::MAX) => format!("{first}-inf"),
        (first, last) => format!("{first}-{last}"),
    }
}

fn heading(text: &str) -> String {
    format!("#\n# {text}\n#\n\n")
}

fn assignment(name: Name, value: &str) -> String {
    let quote = if value.contains(char::is_whitespace) { "\"" } else { "" };
    format!("UCC_{name}={quote}{value}{quote}\n")
}

fn comment(text: &str) -> String {
    let (mut lines, mut column) = (String::from("#"), COLUMNS);
    for word in text.split(' ') {
        if column + 1 + word.len() > COLUMNS {
            lines += "\n#";
            column = 1;
        }
        lines += &format!(" {word}");
        column += 1 + word.len();
    }
    lines + "\n#\n"
}
