//! Somewhere to write that knows whether a person is looking.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::rc::Rc;

use rustix::termios::tcgetwinsize;

use crate::process::outlet;

/// A stream is a place that output goes to, and that several writers can share. It keeps no
/// buffer, and waits for a slow reader as [`outlet`] describes.
#[derive(Clone)]
pub enum Stream {
    Stdout,
    Stderr,
    File(Rc<File>),
    Nowhere,
}

/// This is the size of a terminal, in characters.
#[derive(Clone, Copy)]
pub struct Size {
    pub columns: usize,
    pub rows: usize,
}

impl Stream {
    /// The terminal's size at this moment, or `None` for a pipe or a file.
    pub fn size(&self) -> Option<Size> {
        let size = match self {
            Self::Stdout => tcgetwinsize(io::stdout()),
            Self::Stderr => tcgetwinsize(io::stderr()),
            Self::File(file) => tcgetwinsize(file),
            Self::Nowhere => return None,
        };
        let size = size.ok()?;
        // A serial line does not know its size, and gives 0.
        let or_usual = |known: u16, usual| if known > 0 { known.into() } else { usual };
        Some(Size {
            columns: or_usual(size.ws_col, 80),
            rows: or_usual(size.ws_row, 24),
        })
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
            Self::File(file) => file.is_terminal(),
            Self::Nowhere => false,
        }
    }

    /// What is known of the file behind the stream, if there is one.
    pub fn metadata(&self) -> Option<Metadata> {
        let copy = match self {
            Self::Stdout => io::stdout().as_fd().try_clone_to_owned(),
            Self::Stderr => io::stderr().as_fd().try_clone_to_owned(),
            Self::File(file) => return file.metadata().ok(),
            Self::Nowhere => return None,
        };
        File::from(copy.ok()?).metadata().ok()
    }

    /// Whether colour is wanted here, which respects `NO_COLOR` and its kin.
    pub fn takes_colour(&self) -> bool {
        let choice = match self {
            Self::Stdout => anstream::AutoStream::choice(&io::stdout()),
            Self::Stderr => anstream::AutoStream::choice(&io::stderr()),
            Self::File(_) | Self::Nowhere => anstream::ColorChoice::Never,
        };
        choice != anstream::ColorChoice::Never
    }
}

impl From<File> for Stream {
    fn from(file: File) -> Self {
        Self::File(Rc::new(file))
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout => outlet::write(io::stdout().as_fd(), bytes),
            Self::Stderr => outlet::write(io::stderr().as_fd(), bytes),
            Self::File(file) => outlet::write(file.as_fd(), bytes),
            Self::Nowhere => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
