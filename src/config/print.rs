//! A configuration as text, in the form of libucc's, which can be read back as a `ucc.conf`.

use super::names::Name;
use super::table::{ROWS, Row};
use super::{Config, inert, value};
use std::fmt::{self, Formatter};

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

struct Listing<'a> {
    config: &'a Config,
    title: &'a str,
    detail: Detail,
}

impl Config {
    pub fn display<'a>(&'a self, title: &'a str, detail: Detail) -> impl fmt::Display + 'a {
        Listing { config: self, title, detail }
    }
}

impl fmt::Display for Listing<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if self.detail.header {
            heading(f, self.title)?;
        }
        if self.detail.values {
            for rows in ROWS.chunk_by(|one, next| one.name.component == next.name.component) {
                match rows[0].name.component {
                    _ if !self.detail.components => {}
                    "" => heading(f, "CORE")?,
                    component => heading(f, component)?,
                }
                rows.iter().try_for_each(|row| self.row(f, row))?;
            }
            self.inert(f)?;
        }
        Ok(())
    }
}

impl Listing<'_> {
    fn row(&self, f: &mut Formatter<'_>, row: &Row) -> fmt::Result {
        let mut value = match self.config.winner(row.name) {
            Some(it) if !it.value.is_empty() || row.name.key == "CONFIG_FILE" => it.value.as_str(),
            _ => row.default,
        };
        if let Some(choices) = row.syntax.strip_prefix('[') {
            // One of a few words is shown as the syntax spells it.
            let mut choices = choices.trim_end_matches(']').split('|');
            value = choices.find(|choice| value::is(value, choice)).unwrap_or(value);
        }
        if !self.detail.help {
            return assignment(f, row.name, value);
        }
        comment(f, row.help)?;
        writeln!(f, "# syntax:    {}", row.syntax)?;
        if !row.name.component.is_empty() {
            writeln!(f, "# inherits:  UCC_{}", row.name.key)?;
        }
        writeln!(f, "#")?;
        assignment(f, row.name, value)?;
        writeln!(f)
    }

    fn inert(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut shown = inert::all()
            .map(|name| (name, self.config.winner(name)))
            .filter(|(name, set)| {
                let inherited = |it: &str| !name.component.is_empty() && it == name.key;
                self.detail.hidden || set.is_some_and(|it| !inherited(&it.name))
            })
            .peekable();
        if self.detail.help && shown.peek().is_some() {
            comment(f, "These settings of libucc are accepted and have no effect.")?;
        }
        shown.try_for_each(|(name, set)| assignment(f, name, set.map_or("", |it| &it.value)))
    }
}

fn heading(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    writeln!(f, "#\n# {text}\n#\n")
}

fn assignment(f: &mut Formatter<'_>, name: Name, value: &str) -> fmt::Result {
    let quote = if value.contains(char::is_whitespace) { "\"" } else { "" };
    writeln!(f, "UCC_{name}={quote}{value}{quote}")
}

fn comment(f: &mut Formatter<'_>, text: &str) -> fmt::Result {
    f.write_str("#")?;
    let mut column = COLUMNS;
    for word in text.split(' ') {
        if column + 1 + word.len() > COLUMNS {
            f.write_str("\n#")?;
            column = 1;
        }
        write!(f, " {word}")?;
        column += 1 + word.len();
    }
    f.write_str("\n#\n")
}
