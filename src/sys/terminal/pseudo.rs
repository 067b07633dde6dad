//! A terminal that is only a pair of descriptors.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::termios::{OptionalActions, OutputModes, Winsize, tcgetattr, tcsetattr, tcsetwinsize};

use super::Size;
use crate::sys::{Errno, check};

/// A pseudo-terminal is a pipe whose writer takes it for a terminal, and so writes to it as it
/// would to one: line by line, with nothing kept back in a buffer.
pub struct PseudoTerminal {
    /// Gives the bytes just as they were written. A read from it never waits.
    pub reader: OwnedFd,
    pub writer: OwnedFd,
}

impl PseudoTerminal {
    pub fn open() -> Result<Self, Errno> {
        let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
        let reader = rustix::fs::open(c"/dev/ptmx", flags | OFlags::NONBLOCK, Mode::empty())?;
        // SAFETY: neither call takes a pointer. The second returns a new descriptor, which nothing
        // else owns.
        let writer = unsafe {
            check(libc::unlockpt(reader.as_raw_fd()))?;
            let peer = libc::ioctl(reader.as_raw_fd(), libc::TIOCGPTPEER, flags.bits());
            OwnedFd::from_raw_fd(check(peer)?)
        };
        let mut modes = tcgetattr(&writer)?;
        modes.output_modes -= OutputModes::OPOST;
        tcsetattr(&writer, OptionalActions::Now, &modes)?;
        Ok(Self { reader, writer })
    }

    /// Sets the size that the writer is told of if it asks.
    pub fn resize(&self, size: Size) -> Result<(), Errno> {
        let size = Winsize {
            ws_row: size.lines,
            ws_col: size.columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        tcsetwinsize(&self.writer, size)
    }
}
