//! `--control`: another program turns counting on and off through a FIFO or a descriptor.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrayvec::ArrayVec;

use crate::sys::process::{self, Access};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Order {
    Enable,
    Disable,
    Stop,
    /// Only asks for an acknowledgement.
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

pub struct Control {
    /// `None` once the other end has closed it.
    orders: Option<File>,
    acks: Option<File>,
    pending: ArrayVec<u8, 256>,
    /// Whether an order has come that was not understood.
    pub(super) had_unknown_order: bool,
}

impl Control {
    /// `fifo:CTL[,ACK]` or `fd:CTL[,ACK]`.
    pub fn open(spec: &str) -> Result<Self> {
        let open = |kind: &str, end: &str, access| match kind {
            "fifo" => {
                let file = process::open_fifo(Path::new(end)).with_context(|| {
                    format!("--control: cannot open {end}; make it with mkfifo")
                })?;
                ensure!(
                    file.metadata()?.file_type().is_fifo(),
                    "--control: {end} is not a FIFO; make one with mkfifo"
                );
                Ok(file)
            }
            "fd" => process::duplicate(end.trim().parse().unwrap_or(-1), access)
                .map_err(|why| anyhow!("--control: `{end}` is {why}")),
            _ => bail!("--control takes fifo:CTL[,ACK] or fd:CTL[,ACK]"),
        };
        let (kind, ends) = spec.split_once(':').unwrap_or_default();
        let (orders, acks) = ends
            .split_once(',')
            .map_or((ends, None), |(orders, acks)| (orders, Some(acks)));
        Ok(Self {
            orders: Some(open(kind, orders, Access::Read)?),
            acks: acks
                .map(|acks| open(kind, acks, Access::Write))
                .transpose()?,
            pending: ArrayVec::new(),
            had_unknown_order: false,
        })
    }

    /// The descriptor on which orders come, until the other end closes it.
    pub(super) fn orders(&self) -> Option<BorrowedFd<'_>> {
        self.orders.as_ref().map(File::as_fd)
    }

    /// Reads once. Call it only when the watch is ready.
    pub(super) fn receive(&mut self) {
        let mut chunk = [0; 128];
        match self.orders.as_ref().map(|mut file| file.read(&mut chunk)) {
            Some(Ok(length @ 1..)) => self.pending.extend(chunk[..length].iter().copied()),
            Some(Err(error)) if error.kind() == ErrorKind::WouldBlock => {}
            _ => self.orders = None,
        }
    }

    /// An order ends at a newline or a NUL. As in perf, a whole word needs neither.
    pub(super) fn next_order(&mut self) -> Option<Order> {
        loop {
            let whole = (Order::of(&self.pending) != Order::Unknown || self.pending.len() >= 128)
                .then(|| self.pending.len() - 1);
            let end = self
                .pending
                .iter()
                .position(|&byte| matches!(byte, b'\n' | 0))
                .or(whole)?;
            let line = self.pending[..=end]
                .strip_suffix(b"\0")
                .unwrap_or(&self.pending[..=end]);
            let order = (!line.trim_ascii().is_empty()).then(|| Order::of(line));
            self.pending.drain(..=end);
            if order.is_some() {
                return order;
            }
        }
    }

    pub(super) fn acknowledge(&self) {
        // perf's five bytes. A client that has stopped listening is no reason to stop counting.
        let _ = self
            .acks
            .as_ref()
            .map(|mut file| file.write_all(b"ack\n\0"));
    }
}
