//! Keeps a command's output off the screen while `watch` draws there, and prints it afterwards.
//!
//! The command writes to a pseudo-terminal, so that it behaves as it would under `stat`. A thread
//! copies from there to a nameless file, so that the command never waits for the read loop and
//! memory stays flat.

use std::fs::File;
use std::io::{self, IsTerminal, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::{env, panic};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};

use super::tail::Tail;
use crate::cli::output::Stream;
use crate::sys::terminal::{PseudoTerminal, Size};
use crate::sys::{Errno, Launch, Signals};

const CHUNK: usize = 16 << 10;
/// A pseudo-terminal holds less than this. What comes beyond it after the command's end is from
/// a daemon that the command left, which may write for ever.
const MOST_LEFT_OVER: usize = 1 << 20;
/// Beyond this many bytes, Ctrl-C stops the printing of what was held back, which may be gigabytes.
const ALWAYS_PRINTED: u64 = 1 << 20;

/// A transcript is all that a command writes to the terminal. Dropping it prints what is left.
pub struct Transcript {
    shared: Arc<Shared>,
    /// Closing this pipe tells the copier to finish.
    keep_going: Option<PipeWriter>,
    copier: Option<JoinHandle<()>>,
}

/// This is what the read loop and the copier both use.
struct Shared {
    terminal: PseudoTerminal,
    screen: File,
    spool: Mutex<Spool>,
    /// Wakes a copier that waits because the spool is full.
    released: Condvar,
}

/// A spool is the output that is being held back.
struct Spool {
    /// This is `None` once it has been printed, after which output goes straight to the screen.
    file: Option<File>,
    length: u64,
    tail: Tail,
    /// Why the file takes no more. The command is then kept waiting, so that nothing is lost.
    failure: Option<io::ErrorKind>,
}

impl Transcript {
    /// Diverts those of the command's outputs that are the terminal. Files and pipes are left alone.
    /// The keys are for `watch`, so a command that would read them reads /dev/null.
    pub fn divert(launch: &mut Launch, screen: File) -> Result<Self> {
        let terminal =
            PseudoTerminal::open().context("cannot open a terminal for the command's output")?;
        terminal.resize(Size::of(screen.as_fd()))?;
        let writer = Arc::new(terminal.writer.try_clone()?);
        if io::stdout().is_terminal() {
            launch.stdout = Some(writer.clone());
        }
        if io::stderr().is_terminal() {
            launch.stderr = Some(writer);
        }
        if io::stdin().is_terminal() {
            launch.silenced = &[libc::STDIN_FILENO];
        }
        let file = tempfile::tempfile().with_context(|| {
            format!(
                "cannot keep the command's output in {}; set TMPDIR to a folder that can be written",
                env::temp_dir().display()
            )
        })?;
        let shared = Arc::new(Shared {
            terminal,
            screen,
            spool: Mutex::new(Spool {
                file: Some(file),
                length: 0,
                tail: Tail::default(),
                failure: None,
            }),
            released: Condvar::new(),
        });
        print_on_panic(&shared);

        let (finished, keep_going) = io::pipe()?;
        let for_copier = shared.clone();
        let copier = thread::Builder::new()
            .spawn(move || for_copier.copy_until(&finished))
            .context("cannot start a thread for the command's output")?;
        Ok(Self {
            shared,
            keep_going: Some(keep_going),
            copier: Some(copier),
        })
    }

    /// The last few lines, as plain text.
    pub fn last_lines(&self) -> Vec<String> {
        self.shared.spool().tail.lines()
    }

    /// Why no more output can be kept, if that is so.
    pub fn failure(&self) -> Option<io::ErrorKind> {
        self.shared.spool().failure
    }

    pub fn resize(&self, size: Size) {
        // A command that is told the old size only lays its lines out less well.
        let _ = self.shared.terminal.resize(size);
    }

    /// Prints what was held back, and lets the rest through. The screen must have been given back.
    pub fn release(&self) {
        self.shared.release(&mut self.shared.spool());
    }
}

impl Drop for Transcript {
    fn drop(&mut self) {
        self.release();
        self.keep_going = None;
        if let Some(copier) = self.copier.take() {
            // Its panic has been reported already.
            let _ = copier.join();
        }
    }
}

/// A release build aborts at a panic and drops nothing. The hook that gives the terminal back is
/// set later than this one, and so runs before it.
fn print_on_panic(shared: &Arc<Shared>) {
    let shared = Arc::downgrade(shared);
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if let Some(shared) = shared.upgrade()
            && let Ok(mut spool) = shared.spool.try_lock()
        {
            shared.release(&mut spool);
        }
        report(panic);
    }));
}

impl Shared {
    fn spool(&self) -> MutexGuard<'_, Spool> {
        self.spool.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The whole life of the copier.
    fn copy_until(&self, finished: &PipeReader) {
        let mut chunk = [0; CHUNK];
        loop {
            let mut watches = [
                PollFd::new(finished, PollFlags::IN),
                PollFd::new(&self.terminal.reader, PollFlags::IN),
            ];
            let is_broken = poll(&mut watches, None).is_err_and(|errno| errno != Errno::INTR);
            if is_broken || !watches[0].revents().is_empty() {
                break;
            }
            self.copy(&mut chunk);
        }
        let mut left_over = 0;
        while left_over < MOST_LEFT_OVER {
            match self.copy(&mut chunk) {
                0 => break,
                length => left_over += length,
            }
        }
    }

    /// Passes on what the command has written, and says how much that was.
    fn copy(&self, chunk: &mut [u8]) -> usize {
        let length = rustix::io::read(&self.terminal.reader, &mut *chunk).unwrap_or(0);
        let bytes = &chunk[..length];
        let mut spool = self.spool();
        while let Some(file) = &spool.file {
            match file.write_all_at(bytes, spool.length) {
                Ok(()) => {
                    spool.length += length as u64;
                    spool.tail.push(bytes);
                    return length;
                }
                Err(error) => spool.failure = Some(error.kind()),
            }
            let woken = self.released.wait(spool);
            spool = woken.unwrap_or_else(PoisonError::into_inner);
        }
        // A terminal that has gone takes nothing, and the command must not be left waiting for it.
        let _ = self.print(bytes);
        length
    }

    fn release(&self, spool: &mut Spool) {
        if let Some(file) = spool.file.take() {
            // As above, there is nobody to tell if the terminal has gone.
            let _ = self.print_file(&file, spool.length);
            self.released.notify_all();
        }
    }

    /// The file may go on past `length`, with a part of a chunk that did not fit.
    fn print_file(&self, file: &File, length: u64) -> io::Result<()> {
        let mut chunk = [0; CHUNK];
        for offset in (0..length).step_by(CHUNK) {
            if offset >= ALWAYS_PRINTED && Signals::waiting().is_some() {
                let rest = length - offset;
                let notice =
                    format!("\npmuctl: interrupted, so {rest} bytes of output are left out\n");
                return self.print(notice.as_bytes());
            }
            let chunk = &mut chunk[..(length - offset).min(CHUNK as u64) as usize];
            file.read_exact_at(chunk, offset)?;
            self.print(chunk)?;
        }
        Ok(())
    }

    fn print(&self, bytes: &[u8]) -> io::Result<()> {
        Stream::from(self.screen.try_clone()?).write_all(bytes)
    }
}
