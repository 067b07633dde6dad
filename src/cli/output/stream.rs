//! Somewhere to write that knows whether a person is looking.

use std::fs::File;
use std::io::{self, IsTerminal, Write};
use std::rc::Rc;

/// A stream is a place that output goes to, and that several writers can share.
#[derive(Clone)]
pub enum Stream {
    Stdout,
    Stderr,
    File(Rc<File>),
    Nowhere,
}

impl Stream {
    pub fn is_terminal(&self) -> bool {
        match self {
            Self::Stdout => io::stdout().is_terminal(),
            Self::Stderr => io::stderr().is_terminal(),
            Self::File(file) => file.is_terminal(),
            Self::Nowhere => false,
        }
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
            Self::Stdout => io::stdout().write(bytes),
            Self::Stderr => io::stderr().write(bytes),
            Self::File(file) => (&**file).write(bytes),
            Self::Nowhere => Ok(bytes.len()),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        match self {
            Self::Stdout => io::stdout().flush(),
            Self::Stderr | Self::File(_) | Self::Nowhere => Ok(()),
        }
    }
}
