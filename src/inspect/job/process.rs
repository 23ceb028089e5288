//! The processes that have flight records, as `/proc` shows them.
//!
//! The kernel lets a user open the descriptors of that user's processes, and Yama has no say in it.
//! Nothing here waits for a process, as reading its memory map or its command line might.

use crate::engine::{CallLog, Position};
use crate::runtime::flight::record::{self, Endpoint, Header, Notes, Team, Text};
use crate::transport::shm::memfd;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use zerocopy::{FromBytes, IntoBytes};

/// From `/proc/PID/status`.
pub struct Status {
    pub pid: u32,
    /// In its own PID namespace.
    pub own_pid: u32,
    pub parent: u32,
    pub program: String,
    /// The letter that `ps` shows.
    pub state: char,
}

impl Status {
    /// None if the process has ended.
    pub fn of(pid: u32) -> Option<Self> {
        let bytes = fs::read(format!("/proc/{pid}/status")).ok()?;
        let text = String::from_utf8_lossy(&bytes);
        let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
        let last_number = |name| field(name)?.split('\t').next_back()?.parse().ok();
        Some(Self {
            pid,
            own_pid: last_number("NSpid:").unwrap_or(pid),
            parent: last_number("PPid:")?,
            program: Text::<64>::new(field("Name:")?).to_string(),
            state: field("State:")?.chars().next().filter(|state| !"ZX".contains(*state))?,
        })
    }
}

/// A copy of one context's record.
pub struct Sample {
    pub header: Header,
    pub log: Box<CallLog>,
    pub head_after: Position,
    pub notes: Box<Notes>,
}

impl Sample {
    pub fn read(file: &File) -> Option<Self> {
        let (log, head_after) = (read_at(file, 0)?, *read_at(file, 0)?);
        let notes: Box<Notes> = read_at(file, record::NOTES_AT)?;
        Some(Self { header: notes.header.get()?, log, head_after, notes })
    }

    pub fn teams(&self) -> impl Iterator<Item = Team> {
        self.notes.teams.iter().filter_map(|team| team.get())
    }

    pub fn endpoints(&self) -> impl Iterator<Item = Endpoint> {
        self.teams().map(|team| team.endpoint).chain([self.header.world])
    }
}

pub struct Process {
    pub pid: u32,
    pub parent: u32,
    own_pid: u32,
    /// Its descriptors of records, which are open here only while they are read.
    records: Vec<PathBuf>,
}

impl Process {
    /// Those of this user that have made a record. A forked child has its parent's, and is no rank.
    pub fn all() -> io::Result<Vec<Self>> {
        let pids = fs::read_dir("/proc")?.flatten();
        let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
        Ok(pids.filter_map(Self::of).collect())
    }

    fn of(pid: u32) -> Option<Self> {
        let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.flatten();
        let is_record = |it: &PathBuf| memfd::is_named(it, record::FILE_NAME).unwrap_or(false);
        let mut records = Vec::from_iter(descriptors.map(|it| it.path()).filter(is_record));
        let Status { own_pid, parent, .. } = (!records.is_empty()).then(|| Status::of(pid))??;
        let is_inherited = |it: Sample| it.header.me.pid != u64::from(own_pid);
        records
            .retain(|it| open(it).is_some_and(|it| !Sample::read(&it).is_some_and(is_inherited)));
        (!records.is_empty()).then_some(Self { pid, parent, own_pid, records })
    }

    pub fn status(&self) -> Option<Status> {
        Status::of(self.pid).filter(|it| it.own_pid == self.own_pid)
    }

    /// The records that it still has. None if one of them cannot be understood.
    pub fn sample(&self) -> Option<Vec<Sample>> {
        self.records.iter().filter_map(|path| open(path)).map(|file| Sample::read(&file)).collect()
    }

    pub fn is_in_call(&self) -> bool {
        let mut logs = self.records.iter().filter_map(|path| read_at::<CallLog>(&open(path)?, 0));
        logs.any(|log| log.under_way().next().is_some())
    }

    pub fn descends_from(&self, ancestor: u32) -> bool {
        /// Ends a loop that reused pids might make.
        const GENERATIONS: usize = 256;
        let line = std::iter::successors(Some(self.pid), |&pid| Some(Status::of(pid)?.parent));
        line.take(GENERATIONS).any(|pid| pid == ancestor)
    }
}

fn read_at<T: FromBytes + IntoBytes>(file: &File, offset: usize) -> Option<Box<T>> {
    let mut value = Box::new(T::new_zeroed());
    file.read_exact_at(value.as_mut_bytes(), offset as u64).ok().map(|()| value)
}

fn open(descriptor: &Path) -> Option<File> {
    let user = rustix::process::geteuid().as_raw();
    let flaw = |it: fs::Metadata| (!it.is_file() || it.uid() != user).then_some("it is not ours");
    memfd::open(descriptor, record::FILE_NAME, false, flaw).ok()
}
