//! `--control`: another program turns counting on and off through a FIFO or a descriptor.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};

use arrayvec::ArrayVec;

use crate::sys::blocking::{wait_for_room, write_briefly};
use crate::time::Nanos;

/// The most bytes that are read at once. A line that grows this long is taken as it is.
const LONGEST_LINE: usize = 128;

/// What the other program asks for in one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Enable,
    Disable,
    Stop,
    /// It only asks for an acknowledgement.
    Ping,
    Unknown,
}

impl Order {
    fn of(line: &[u8]) -> Self {
        match line.trim_ascii() {
            b"enable" => Self::Enable,
            b"disable" => Self::Disable,
            b"stop" => Self::Stop,
            b"ping" | b"snapshot" => Self::Ping,
            _ => Self::Unknown,
        }
    }
}

/// The channel on which another program's orders come, and the one on which they are acknowledged.
pub struct Control {
    /// This is `None` once the other end has closed it.
    orders: Option<File>,
    acks: Option<File>,
    /// What has been read but not yet taken: at most an unfinished line and one more read.
    pending: ArrayVec<u8, { 2 * LONGEST_LINE }>,
    /// Whether an order has come that was not understood.
    pub(super) had_unknown_order: bool,
}

impl Control {
    pub fn new(orders: File, acks: Option<File>) -> Self {
        Self {
            orders: Some(orders),
            acks,
            pending: ArrayVec::new(),
            had_unknown_order: false,
        }
    }

    /// The descriptor on which orders come, until the other end closes it.
    pub(super) fn orders(&self) -> Option<BorrowedFd<'_>> {
        self.orders.as_ref().map(File::as_fd)
    }

    /// Reads once. Call it only when [`Self::orders`] is ready, or it may wait.
    pub(super) fn receive(&mut self) {
        let Some(orders) = &mut self.orders else {
            return;
        };
        let mut chunk = [0; LONGEST_LINE];
        let room = self.pending.remaining_capacity().min(chunk.len());
        if room == 0 {
            return;
        }
        match orders.read(&mut chunk[..room]) {
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => {}
            Ok(0) | Err(_) => self.orders = None,
            Ok(length) => self.pending.extend(chunk[..length].iter().copied()),
        }
    }

    /// Takes the next order that has been received. Blank lines are skipped.
    pub(super) fn next_order(&mut self) -> Option<Order> {
        loop {
            let length = self.first_line_length()?;
            let line = &self.pending[..length];
            let line = line.strip_suffix(b"\0").unwrap_or(line);
            let is_blank = line.trim_ascii().is_empty();
            let order = Order::of(line);
            self.pending.drain(..length);
            if !is_blank {
                return Some(order);
            }
        }
    }

    /// The length of the first line with its ending, if all of it has come.
    ///
    /// A line ends at a newline or a NUL. As in perf, a whole order needs neither.
    fn first_line_length(&self) -> Option<usize> {
        let pending = &self.pending;
        if let Some(end) = pending
            .iter()
            .position(|byte| matches!(byte, b'\n' | b'\0'))
        {
            Some(end + 1)
        } else if Order::of(pending) != Order::Unknown || pending.len() >= LONGEST_LINE {
            Some(pending.len())
        } else {
            None
        }
    }

    /// Tells the other program that its order has taken effect, in the five bytes that perf sends.
    pub(super) fn acknowledge(&self) {
        // A client that has stopped listening, or has left a whole pipe of these unread, is no
        // reason to stop counting.
        if let Some(acks) = &self.acks
            && wait_for_room(acks.as_fd(), Nanos::ZERO)
        {
            let _ = write_briefly(acks.as_fd(), b"ack\n\0");
        }
    }
}
