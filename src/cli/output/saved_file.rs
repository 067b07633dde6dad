//! `--save`: the file that a run is streamed to.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::SystemTime;

use super::launcher;
use super::whole_file::{DEFAULT_MODE, WholeFile};
use crate::results::saved::{FrameKind, Head, Machine, Saver};
use crate::results::{Frame, Layout, Note, Sheet};

/// This is a saved run that is being written. Unless it is finished, the old file stays as it was.
pub struct SavedFile {
    saver: Saver<BufWriter<File>>,
    /// This is `None` for a pipe or a device, which is written in place.
    whole: Option<WholeFile>,
}

impl SavedFile {
    pub fn create(
        path: &Path,
        command: &[String],
        host: &Machine,
        layout: &Layout,
        notes_before: &[Note],
    ) -> io::Result<Self> {
        // A run holds the command's arguments, so a private file must stay private.
        let mode = match fs::metadata(path) {
            Ok(old) => old.permissions().mode() & 0o777,
            Err(_) => DEFAULT_MODE,
        };
        let whole = WholeFile::new(path, mode)?;
        let file = match &whole {
            Some(whole) => whole.begin()?,
            None => File::options().append(true).open(path)?,
        };
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let head = Head {
            started: since_1970.as_secs(),
            command,
            host,
            rank: launcher::rank(),
            layout,
            notes_before,
        };
        let saver = Saver::new(BufWriter::with_capacity(64 << 10, file), &head)?;
        Ok(Self { saver, whole })
    }

    /// `sheet` must have been filled from `frame`.
    pub fn add(&mut self, kind: FrameKind, frame: &Frame, sheet: &Sheet) -> io::Result<()> {
        self.saver.add(kind, frame, sheet)
    }

    pub fn finish(self, notes_after: &[Note], exit_status: u8) -> io::Result<()> {
        let file = self.saver.finish(notes_after, exit_status)?.into_inner()?;
        if let Some(whole) = self.whole {
            // A network file system may report a full disk only now.
            file.sync_data()?;
            whole.publish()?;
        }
        Ok(())
    }
}
