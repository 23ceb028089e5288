//! The file of tuned rules: a `ucc.conf` with a section for each team size and a line for each rule.
//!
//! A run replaces the rules of the collectives that it measured, at its team size, and keeps every
//! other line.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{self, Path, PathBuf};

use crate::Result;
use crate::tune_rules::Rule;

const HEADER: &str =
    "# Written by ucc_perftest --tune, for teams within one host.\nUCC_CONFIG_VERSION=1\n";
/// The weakest of the TUNE settings, so that a user's own rules win.
const SETTING: &str = "UCC_CL_BASIC_TUNE";
/// What the library reads.
const MAX_BYTES: u64 = 1 << 20;

pub struct TuneFile {
    path: PathBuf,
    lines: Vec<String>,
}

impl TuneFile {
    pub fn open(given: &Path) -> Result<Self> {
        let open = || {
            // Through a link, the file that it names is replaced.
            let path = fs::canonicalize(given).or_else(|_| path::absolute(given))?;
            let file = Self { lines: read(&path)?.lines().map(String::from).collect(), path };
            File::create_new(file.draft())?;
            fs::remove_file(file.draft()).map(|()| file)
        };
        open().map_err(|error| cannot_write(given, &error))
    }

    pub fn replace(&mut self, ranks: usize, collective: &str, rules: &[Rule]) {
        let (title, prefix) = (format!("[team_size={ranks}]"), format!("{SETTING}={collective}:"));
        let start = 1 + self.lines.iter().position(|line| *line == title).unwrap_or_else(|| {
            self.lines.extend([String::new(), title]);
            self.lines.len() - 1
        });
        let is_end = |line: &&String| line.is_empty() || line.starts_with('[');
        let end = start + self.lines[start..].iter().take_while(|line| !is_end(line)).count();
        let kept = self.lines[start..end].iter().filter(|line| !line.starts_with(&prefix));
        let new = rules.iter().map(|&Rule { algorithm, bytes: (first, last), speed }| {
            let sizes = if last > 0 { format!("{first}-{last}:") } else { String::new() };
            format!("{prefix}one_host:{sizes}@{algorithm}  # {speed:.2} times as fast")
        });
        let section: Vec<_> = kept.cloned().chain(new).collect();
        self.lines.splice(start..end, section);
    }

    /// A job that starts meanwhile reads the old file or the new one, never a part.
    pub fn save(self) -> Result<PathBuf> {
        let write = || {
            let mut draft = File::create_new(self.draft())?;
            draft.write_all((self.lines.join("\n") + "\n").as_bytes())?;
            if let Ok(old) = fs::metadata(&self.path) {
                draft.set_permissions(old.permissions())?;
            }
            draft.sync_all()?;
            fs::rename(self.draft(), &self.path)
        };
        if let Err(error) = write() {
            let _ = fs::remove_file(self.draft());
            return Err(cannot_write(&self.path, &error));
        }
        Ok(self.path)
    }

    fn draft(&self) -> PathBuf {
        self.path.with_extension(format!("{}.tmp", std::process::id()))
    }
}

/// The text to start from. A file that is not ours is never replaced.
fn read(path: &Path) -> io::Result<String> {
    let mut text = String::new();
    match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(HEADER.into()),
        Ok(found) if !found.is_file() || found.len() > MAX_BYTES => {}
        Ok(found) if found.len() == 0 => return Ok(HEADER.into()),
        _ => drop(File::open(path)?.read_to_string(&mut text)?),
    }
    match text.starts_with(HEADER) {
        true => Ok(text),
        false => Err(io::Error::other("it exists, and this version of --tune did not write it")),
    }
}

fn cannot_write(path: &Path, error: &io::Error) -> Box<dyn std::error::Error> {
    format!("cannot write {}: {error}", path.display()).into()
}
