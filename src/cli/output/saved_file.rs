//! `--save`: the file that a run is streamed to.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::Path;
use std::rc::Rc;
use std::time::SystemTime;

use super::whole_file::WholeFile;
use super::{Stream, launcher};
use crate::process::outlet;
use crate::results::saved::{FrameKind, Head, Machine, Saver};
use crate::results::{Frame, Layout, Note, Sheet};
use crate::sys::blocking::OldContents;

/// This is a saved run that is being written. Unless it is finished, the old file stays as it was.
pub struct SavedFile {
    saver: Saver<BufWriter<Stream>>,
    /// What the saver writes to: a draft of the whole file, or else the pipe or the device.
    file: Rc<File>,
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
        let whole = WholeFile::new(path)?;
        let file = Rc::new(match &whole {
            Some(whole) => whole.draft()?,
            None => outlet::open(path, OldContents::Keep)?,
        });
        let stream = Stream::from(file.clone());
        let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let head = Head {
            started: since_1970.as_secs(),
            command,
            host,
            rank: launcher::rank(),
            layout,
            notes_before,
        };
        let saver = Saver::new(BufWriter::with_capacity(64 << 10, stream), &head)?;
        Ok(Self { saver, file, whole })
    }

    /// `sheet` must have been filled from `frame`.
    pub fn add(&mut self, kind: FrameKind, frame: &Frame, sheet: &Sheet) -> io::Result<()> {
        self.saver.add(kind, frame, sheet)
    }

    pub fn finish(self, notes_after: &[Note], exit_status: u8) -> io::Result<()> {
        self.saver.finish(notes_after, exit_status)?.into_inner()?;
        let Some(mut whole) = self.whole else {
            return Ok(());
        };
        whole.replace(|file| {
            let mut draft = &*self.file;
            draft.rewind()?;
            io::copy(&mut draft, file)?;
            // A network file system may report a full disk only now.
            file.sync_data()
        })
    }
}
