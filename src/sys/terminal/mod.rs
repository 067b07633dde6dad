//! Borrowing a terminal for a full-screen view, and giving it back whatever happens.

mod job_control;
mod loan;
mod pseudo;

use std::os::fd::BorrowedFd;

use rustix::process::getpgrp;
use rustix::termios::{tcgetpgrp, tcgetwinsize};

pub use job_control::{TerminalSignal, TerminalSignals};
pub use loan::Loan;
pub use pseudo::PseudoTerminal;

/// A size is how many characters a terminal shows across and down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Size {
    pub columns: u16,
    pub lines: u16,
}

impl Size {
    /// A serial line reports no size, and is by custom taken to have this one.
    const CUSTOMARY: Self = Self {
        columns: 80,
        lines: 24,
    };

    pub fn of(terminal: BorrowedFd) -> Self {
        let Ok(size) = tcgetwinsize(terminal) else {
            return Self::CUSTOMARY;
        };
        let or_customary = |known: u16, customary| if known > 0 { known } else { customary };
        Self {
            columns: or_customary(size.ws_col, Self::CUSTOMARY.columns),
            lines: or_customary(size.ws_row, Self::CUSTOMARY.lines),
        }
    }
}

/// Whether this process may use the terminal now. Job control has no say over a terminal that is
/// not the process's own.
pub fn is_in_foreground(terminal: BorrowedFd) -> bool {
    match tcgetpgrp(terminal) {
        Ok(group) => group == getpgrp(),
        Err(_) => true,
    }
}
