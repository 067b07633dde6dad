//! Somewhere to write that knows whether a person is looking.

use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::rc::Rc;
use std::sync::LazyLock;

use crate::process::outlet;
use crate::sys::blocking::Drain;
use crate::sys::terminal::Size;

static STDOUT: LazyLock<Drain> = LazyLock::new(|| Drain::of(io::stdout().as_fd()));
static STDERR: LazyLock<Drain> = LazyLock::new(|| Drain::of(io::stderr().as_fd()));

/// A stream is a place that output goes to, and that several writers can share. It keeps no
/// buffer, and waits for a slow reader as [`outlet`] describes.
#[derive(Clone)]
pub enum Stream {
    Stdout,
    Stderr,
    File(Rc<File>, Drain),
    Nowhere,
}

impl Stream {
    /// The terminal's size at this moment, or `None` for a pipe or a file.
    pub fn size(&self) -> Option<Size> {
        if !self.is_terminal() {
            return None;
        }
        match self {
            Self::Stdout => Some(Size::of(io::stdout().as_fd())),
            Self::Stderr => Some(Size::of(io::stderr().as_fd())),
            Self::File(file, _) => Some(Size::of(file.as_fd())),
            Self::Nowhere => None,
        }
    }

    pub fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
            Self::File(file, _) => file.is_terminal(),
            Self::Nowhere => false,
        }
    }

    /// What is known of the file behind the stream, if there is one.
    pub fn metadata(&self) -> Option<Metadata> {
        let copy = match self {
            Self::Stdout => io::stdout().as_fd().try_clone_to_owned(),
            Self::Stderr => io::stderr().as_fd().try_clone_to_owned(),
            Self::File(file, _) => return file.metadata().ok(),
            Self::Nowhere => return None,
        };
        File::from(copy.ok()?).metadata().ok()
    }

    /// Whether colour is wanted here, which respects `NO_COLOR` and its kin.
    pub fn takes_colour(&self) -> bool {
        let choice = match self {
            Self::Stdout => anstream::AutoStream::choice(&io::stdout()),
            Self::Stderr => anstream::AutoStream::choice(&io::stderr()),
            Self::File(..) | Self::Nowhere => anstream::ColorChoice::Never,
        };
        choice != anstream::ColorChoice::Never
    }
}

impl From<File> for Stream {
    fn from(file: File) -> Self {
        Rc::new(file).into()
    }
}

impl From<Rc<File>> for Stream {
    fn from(file: Rc<File>) -> Self {
        let drain = Drain::of(file.as_fd());
        Self::File(file, drain)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match self {
            Self::Stdout => outlet::write(io::stdout().as_fd(), *STDOUT, bytes),
            Self::Stderr => outlet::write(io::stderr().as_fd(), *STDERR, bytes),
            Self::File(file, drain) => outlet::write(file.as_fd(), *drain, bytes),
            Self::Nowhere => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
