//! Another program turns counting on and off, or marks regions, through a FIFO or a descriptor.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::fd::{AsFd, BorrowedFd};

use arrayvec::ArrayVec;
use rustix::io::ioctl_fionread;

use crate::measure::Marker;
use crate::sys::blocking::{wait_for_room, write_briefly};
use crate::time::Nanos;

/// The most bytes that are read at once. Of a line that grows this long, the rest is thrown away.
const LONGEST_LINE: usize = 512;

/// What the other program asks for in one line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order<'a> {
    Enable,
    Disable,
    /// It turns the event of this name on or off.
    Switch {
        event: &'a [u8],
        on: bool,
    },
    Stop,
    /// It only asks for an acknowledgement.
    Ping,
    /// It begins or ends the region of this name.
    Mark(Marker, &'a [u8]),
    Unknown,
}

impl<'a> Order<'a> {
    fn of(line: &'a [u8]) -> Self {
        let line = line.trim_ascii();
        if let Some(name) = line.strip_prefix(b"begin ") {
            return Self::Mark(Marker::Begin, name.trim_ascii());
        }
        if let Some(name) = line.strip_prefix(b"end ") {
            return Self::Mark(Marker::End, name.trim_ascii());
        }
        for (word, on) in [("enable ", true), ("disable ", false)] {
            if let Some(event) = line.strip_prefix(word.as_bytes()) {
                let event = event.trim_ascii();
                return Self::Switch { event, on };
            }
        }
        match line {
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
    /// What each order is acknowledged with.
    ack: &'static [u8],
    /// What has been read but not yet taken: at most an unfinished line and one more read.
    pending: ArrayVec<u8, { 2 * LONGEST_LINE }>,
    /// The line of the latest order.
    line: ArrayVec<u8, { 2 * LONGEST_LINE }>,
    /// Whether what comes next is the rest of a line that was too long.
    is_in_long_line: bool,
    /// Whether an order has come that was not understood.
    pub(super) had_unknown_order: bool,
}

impl Control {
    /// A channel that answers as perf does, with a NUL after each line.
    pub fn new(orders: File, acks: Option<File>) -> Self {
        Self {
            orders: Some(orders),
            acks,
            ack: b"ack\n\0",
            pending: ArrayVec::new(),
            line: ArrayVec::new(),
            is_in_long_line: false,
            had_unknown_order: false,
        }
    }

    /// A channel whose answers are plain lines, which any language can read.
    pub(super) fn answering_in_lines(orders: File, acks: File) -> Self {
        Self {
            ack: b"ack\n",
            ..Self::new(orders, Some(acks))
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
    pub(super) fn next_order(&mut self) -> Option<Order<'_>> {
        loop {
            let length = self.first_line_length()?;
            self.line.clear();
            self.line.extend(self.pending.drain(..length));
            let is_ended = self.line.last().is_some_and(is_line_end);
            if is_ended {
                self.line.pop();
            }
            let is_rest = self.is_in_long_line;
            self.is_in_long_line = !is_ended && length >= LONGEST_LINE;
            if !is_rest && !self.line.trim_ascii().is_empty() {
                return Some(Order::of(&self.line));
            }
        }
    }

    /// The length of the first line with its ending, if all of it has come.
    ///
    /// A line ends at a newline or a NUL. As in perf, an order of one word needs neither.
    fn first_line_length(&self) -> Option<usize> {
        let pending = &self.pending;
        let is_whole_word = !matches!(
            Order::of(pending),
            Order::Unknown | Order::Mark(..) | Order::Switch { .. }
        );
        if let Some(end) = pending.iter().position(is_line_end) {
            Some(end + 1)
        } else if is_whole_word || pending.len() >= LONGEST_LINE {
            Some(pending.len())
        } else {
            None
        }
    }

    /// Whether an order or an answer is waiting to be read, so that the other program cannot have
    /// waited for every answer.
    pub(super) fn has_backlog(&self) -> bool {
        let mut files = [&self.orders, &self.acks].into_iter().flatten();
        !self.pending.is_empty()
            || files.any(|file| ioctl_fionread(file).is_ok_and(|bytes| bytes > 0))
    }

    /// Tells the other program that its order has taken effect.
    pub(super) fn acknowledge(&self) {
        // A client that has stopped listening, or has left a whole pipe of these unread, is no
        // reason to stop counting.
        if let Some(acks) = &self.acks
            && wait_for_room(acks.as_fd(), Nanos::ZERO)
        {
            let _ = write_briefly(acks.as_fd(), self.ack);
        }
    }
}

fn is_line_end(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\0')
}
