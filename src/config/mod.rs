//! Settings and the log.
//!
//! A [`Config`] is the list of assignments that files, the environment and the client have made,
//! and the typed [`Settings`] that follow from them by the rows of [`table`].

mod client;
mod file;
mod inert;
pub(crate) mod log;
mod names;
mod print;
mod table;
mod tune;
mod value;

#[cfg(test)]
mod docs;
#[cfg(test)]
mod tests;

pub(crate) use client::Client;
pub(crate) use print::Detail;
pub(crate) use table::{NcclUse, Settings, Summary};
pub(crate) use value::length;

use crate::error::{Error, Result, ensure};
use log::log;
use names::Name;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

/// Where an assignment comes from. A later source overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    ConfigFile,
    GivenFile,
    Environment,
    Call,
}

#[derive(Clone, Debug)]
struct Assignment {
    /// Without `UCC_` and the client's prefix.
    name: String,
    value: String,
    source: Source,
    prefixed: bool,
    /// The teams that its section of a file is for; empty means all.
    team_sizes: Vec<RangeInclusive<u32>>,
    /// What to blame for a bad value: the name as written, after its file and line.
    origin: String,
}

/// What a library or a context is created from.
#[derive(Clone, Debug, Default)]
pub(crate) struct Config {
    /// `OMPI_UCC_` for the client `OMPI`.
    prefix: Option<String>,
    assignments: Vec<Assignment>,
    /// Held back until the log is set up, which takes the whole configuration.
    warnings: Vec<String>,
    /// The first malformed file or refused change, and the first bad value, which has been given its
    /// default. Both are held back until [`Config::check`], so that a rank can tell its peers.
    fault: Option<Error>,
    bad_value: Option<Error>,
    settings: Settings,
}

impl Config {
    /// Reads `ucc.conf`, `file` and the environment.
    pub fn read(prefix: Option<&str>, file: Option<&Path>) -> Result<Self> {
        let config = Self::read_unchecked(prefix, file);
        config.check().map(|()| config)
    }

    /// The same for a rank, whose peers would wait for it if it gave up now.
    pub fn read_unchecked(prefix: Option<&str>, file: Option<&Path>) -> Self {
        let variables: Vec<_> = std::env::vars_os().collect();
        let variables = variables
            .iter()
            .filter_map(|(name, value)| Some((name.to_str()?, value.to_string_lossy())));
        Self::read_from(variables, prefix, file, file::default_path)
    }

    fn read_from<'a>(
        environment: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>,
        prefix: Option<&str>,
        file: Option<&Path>,
        default_file: impl FnOnce() -> Option<PathBuf>,
    ) -> Self {
        let prefix = prefix.filter(|client| !client.is_empty());
        let mut config = Self { prefix: prefix.map(|p| format!("{p}_UCC_")), ..Self::default() };
        config.settings.client = Client::by_prefix(prefix);
        for (name, value) in environment {
            config.add(Assignment::new(name, value::tidy(value.as_ref()), Source::Environment));
        }
        let config_file = match config.winner(Name::global("CONFIG_FILE")) {
            Some(Assignment { value, .. }) if value.is_empty() => None,
            Some(Assignment { value, .. }) if !value::is(value, "auto") => Some(value.into()),
            _ => default_file(),
        };
        config.add_file(config_file.as_deref(), Source::ConfigFile);
        config.add_file(file, Source::GivenFile);
        config.resolved()
    }

    /// A context starts from its library's configuration, and may add a file.
    pub fn for_context(&self, file: Option<&Path>) -> Self {
        let mut config = self.clone();
        config.add_file(file, Source::GivenFile);
        config.resolved()
    }

    /// The same assignments, with the defaults of another client.
    pub fn for_client(&self, client: Client) -> Self {
        let mut config = self.clone();
        config.settings.client = client;
        config.resolved()
    }

    /// Overrides a setting, of the listed components (`tl/ucp,cl/basic` or `all`) or of none.
    /// A failure changes nothing.
    pub fn modify(&mut self, components: Option<&str>, name: &str, value: &str) -> Result<()> {
        let mut change = Self::default();
        for name in names::qualify(components, name)? {
            ensure!(
                names::is_known(&name),
                NoMessage,
                "failed to modify the configuration: there is no setting {name}{}",
                names::suggestion(&name, "")
            );
            change.assignments.push(Assignment::new(&name, value::tidy(value), Source::Call));
        }
        let change = change.resolved();
        change.check().map_err(|why| why.within("failed to modify the configuration"))?;
        self.assignments.extend(change.assignments);
        *self = std::mem::take(self).resolved();
        Ok(())
    }

    /// [`Self::modify`] for a client. One that falls back gives up on this rank alone when a call
    /// fails, so it learns of the failure together with its peers.
    pub fn modify_for_client(
        &mut self,
        components: Option<&str>,
        name: &str,
        value: &str,
    ) -> Result<()> {
        match self.modify(components, name, value) {
            Err(why) if self.settings.client.falls_back() => _ = self.fault.get_or_insert(why),
            outcome => outcome?,
        }
        Ok(())
    }

    /// Fails if anything that it was given is wrong.
    pub fn check(&self) -> Result<()> {
        self.fault.as_ref().or(self.bad_value.as_ref()).cloned().map_or(Ok(()), Err)
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Points the process's log where this configuration says, and reports its warnings there.
    pub fn apply_logging(&self) {
        let Settings { log_level, log_file, .. } = &self.settings;
        log::set_level(*log_level);
        if let Err(error) = log::set_file(log_file) {
            log!(Warn, "UCC_LOG_FILE: cannot open {log_file}: {error}");
        }
        self.report_warnings();
    }

    /// Logs each warning once per process, however many libraries and contexts it creates.
    pub fn report_warnings(&self) {
        self.warnings().for_each(|warning| log::once(log::Level::Warn, warning));
    }

    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.warnings.iter().chain(&self.settings.warnings)
    }

    /// Splits `UCC_X` or `<client>_UCC_X` into that prefix and `X`.
    fn split_prefix<'a>(&self, written: &'a str) -> Option<(&'a str, &'a str)> {
        let mut prefixes = self.prefix.as_deref().into_iter().chain(["UCC_"]);
        prefixes.find(|prefix| written.starts_with(prefix)).map(|p| written.split_at(p.len()))
    }

    /// Takes an assignment from a file or the environment, whose name is still as written.
    fn add(&mut self, written: Assignment) {
        let in_file = written.source < Source::Environment;
        match self.split_prefix(&written.name) {
            Some((prefix, name)) if names::is_known(name) => {
                let (name, prefixed) = (name.into(), prefix != "UCC_");
                self.assignments.push(Assignment { name, prefixed, ..written });
            }
            None if !in_file || written.name.contains("_UCC_") => {} // Meant for someone else.
            split => {
                let (prefix, name) = split.unwrap_or(("UCC_", &written.name));
                let hint = names::suggestion(name, prefix);
                // Build scripts and clients keep variables of their own, so only near misses warn.
                if in_file || !hint.is_empty() {
                    self.warnings.push(format!("{} is not a setting{hint}", written.origin));
                }
            }
        }
    }

    fn add_file(&mut self, path: Option<&Path>, source: Source) {
        let Some(path) = path else { return };
        match file::read(path).map(|text| file::parse(&text, path, source)) {
            Ok(Ok(assignments)) => assignments.into_iter().for_each(|it| self.add(it)),
            Ok(Err(why)) => _ = self.fault.get_or_insert(why),
            Err(error) => self.warnings.push(format!("cannot read {}: {error}", path.display())),
        }
    }

    fn assignments_to(&self, name: Name) -> impl Iterator<Item = &Assignment> {
        self.assignments.iter().filter(move |assignment| name.is_set_by(&assignment.name))
    }

    /// The assignment that decides a setting for all teams. Of equals, the last wins.
    fn winner(&self, name: Name) -> Option<&Assignment> {
        self.assignments_to(name).filter(|it| it.team_sizes.is_empty()).max_by_key(|it| {
            let names_component = it.name != name.key;
            (it.source, it.prefixed, names_component && it.source != Source::Call)
        })
    }

    /// The assignments that add to a setting for teams of some sizes. Only TUNE strings do.
    fn in_sections(&self, name: Name) -> impl Iterator<Item = &Assignment> {
        let strongest = self.winner(name).map(|it| it.source);
        self.assignments_to(name).filter(move |it| {
            name.key == "TUNE" && !it.team_sizes.is_empty() && Some(it.source) >= strongest
        })
    }

    /// Works out the settings from the assignments.
    fn resolved(self) -> Self {
        let (mut settings, mut faults) = (Settings::default(), Vec::new());
        settings.client = self.settings.client;
        for row in table::ROWS {
            let given = self.winner(row.name).filter(|it| !it.value.is_empty());
            let applied = given.map(|it| it.blame((row.apply)(&mut settings, &it.value)));
            if applied != Some(Ok(())) {
                faults.extend(applied.and_then(Result::err));
                faults.extend((row.apply)(&mut settings, row.default).err());
            }
            for it in self.in_sections(row.name) {
                match it.blame(tune::parse(&it.value)) {
                    Ok((rules, _)) => settings.rules.extend(tune::narrow(rules, &it.team_sizes)),
                    Err(why) => faults.push(why),
                }
            }
        }
        settings.warnings.extend(settings.rules.iter().filter_map(tune::warning));
        for name in inert::counts() {
            if let Some(it) = self.winner(name).filter(|it| !it.value.is_empty()) {
                faults.extend(it.blame(value::unread_count(&it.value)).err());
            }
        }
        Self { settings, bad_value: faults.into_iter().next(), ..self }
    }
}

impl Assignment {
    fn new(name: &str, value: &str, source: Source) -> Self {
        let (name, origin, value) = (name.into(), name.into(), value.into());
        Self { name, value, source, prefixed: false, team_sizes: Vec::new(), origin }
    }

    fn blame<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.within(&self.origin))
    }
}
