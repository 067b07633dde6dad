//! The files through which a command's markers reach pmuctl.

use std::ffi::OsString;
use std::fs::{File, Permissions};
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustix::fs::{CWD, Mode, mkfifoat};
use tempfile::TempDir;

use super::control::{Control, Order};
use crate::measure::{Finding, Outcome, Program, Recording, RegionFinding, Run};
use crate::sys::markers::protocol;
use crate::sys::{Launch, process};

/// Each file's name in the folder, with the environment variable that holds its path.
const TABLE: (&str, &str) = ("table", protocol::VARIABLE);
const MISSED: (&str, &str) = ("missed", protocol::MISSED_VARIABLE);
const MARKERS: (&str, &str) = ("markers", "PMUCTL_MARKERS");
const ACKS: (&str, &str) = ("acks", "PMUCTL_ACKS");

/// An exchange is a folder that one pass shares with its command. The files are passed by name,
/// since a program that starts another often closes the descriptors that it does not know.
pub(super) struct Exchange {
    folder: TempDir,
    pub recording: Recording,
    /// The channel for markers that come as text.
    channel: Control,
}

impl Exchange {
    /// Makes one if the program counts regions.
    pub fn open(program: &Arc<Program>, pass: usize) -> Result<Option<Self>> {
        let Some(split) = program.settings.regions else {
            return Ok(None);
        };
        if !program.settings.functions.is_empty() {
            return Ok(None);
        }
        let folder = private_folder().context("cannot make a temporary folder for the regions")?;
        let cannot_write = || format!("cannot write in {}", folder.path().display());
        let table = File::create_new(folder.path().join(TABLE.0)).with_context(cannot_write)?;
        let recording = Recording::start(program, pass, split, table).with_context(cannot_write)?;
        let markers = fifo(&folder.path().join(MARKERS.0)).with_context(cannot_write)?;
        let acks = fifo(&folder.path().join(ACKS.0)).with_context(cannot_write)?;
        Ok(Some(Self {
            folder,
            recording,
            channel: Control::answering_in_lines(markers, acks),
        }))
    }

    /// The same command, told where the files are.
    pub fn introduce(&self, launch: &Launch) -> Launch {
        let mut launch = launch.clone();
        for (file, variable) in [TABLE, MISSED, MARKERS, ACKS] {
            let path = self.folder.path().join(file);
            launch
                .variables
                .push((OsString::from(variable), path.into()));
        }
        launch
    }

    /// The descriptor that is ready when a marker has come as text.
    pub fn markers(&self) -> Option<BorrowedFd<'_>> {
        self.channel.orders()
    }

    /// Makes and answers the markers that have come as text.
    pub fn serve(&mut self, run: &mut Run) {
        self.channel.receive();
        while let Some(order) = self.channel.next_order() {
            match order {
                Order::Mark(marker, name) => self.recording.mark(marker, name, run),
                _ => self.channel.had_unknown_order = true,
            }
            self.channel.acknowledge();
        }
    }

    /// Puts the regions in the outcome, and removes the folder.
    pub fn close(mut self, outcome: &mut Outcome) {
        if self.folder.path().join(MISSED.0).exists() {
            self.recording.note_missed_process();
        }
        if self.channel.had_unknown_order {
            outcome
                .findings
                .push(Finding::Region(RegionFinding::NotMarkers));
        }
        if self.channel.has_backlog() {
            outcome
                .findings
                .push(Finding::Region(RegionFinding::AnswersUnread));
        }
        self.recording.finish(outcome);
    }
}

/// The folder is in memory if it can be. On a disk, each write-back would cost the program a page fault.
fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("pmuctl-")
        .permissions(Permissions::from_mode(0o700));
    builder
        .tempdir_in("/dev/shm")
        .or_else(|_| builder.tempdir())
}

fn fifo(path: &Path) -> io::Result<File> {
    mkfifoat(CWD, path, Mode::RUSR | Mode::WUSR)?;
    process::open_fifo(path)
}
