//! Starting a command, waiting for it, and ending it with all that it started.

use std::ffi::OsStr;
use std::fs;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{env, fmt};

use anyhow::{Context, Result};

use super::{Ending, GRACE};
use crate::host::Procfs;
use crate::sys::{
    Caught, Child, Errno, Held, Kernel, Launch, Linux, Pid, Reaped, ReapedUsage, Signal, Signals,
    Watch, process,
};
use crate::text::Printable;
use crate::time::Nanos;

/// What a command is ended with when it is pmuctl that decides to end it, as after a timeout.
pub(super) const TERMINATE: Caught = Caught {
    signal: Signal::TERM,
    from_keyboard: false,
};

/// A command's program could not be run.
#[derive(Debug, thiserror::Error)]
pub struct ExecError {
    program: String,
    errno: Errno,
    /// Whether the program itself is there. The kernel gives one error for it and its interpreter.
    exists: bool,
}

impl ExecError {
    /// The status that a shell gives: 127 if the program was not found, and otherwise 126.
    pub fn code(&self) -> u8 {
        if self.errno == Errno::NOENT { 127 } else { 126 }
    }
}

impl fmt::Display for ExecError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let program = Printable(&self.program);
        match self.errno {
            Errno::NOENT if self.exists => write!(
                out,
                "cannot run {program}: the interpreter on its #! line, or its loader, was not found"
            ),
            Errno::NOENT => write!(out, "cannot run {program}: command not found"),
            errno => write!(out, "cannot run {program}: {errno}"),
        }
    }
}

/// Forks the process that will run the command, so that counters can be opened on it first.
pub(super) fn hold(launch: &Launch) -> Result<Held> {
    Held::spawn(launch).context("cannot start a process")
}

/// Lets a held process run its command.
pub(super) fn release(held: Held, launch: &Launch) -> Result<Child, ExecError> {
    let program = &launch.argv[0];
    held.release().map_err(|mut errno| {
        // One folder in PATH that may not be searched turns "not found" into "permission denied".
        let is_nowhere = || !candidates(program).iter().any(|path| path.is_file());
        if errno == Errno::ACCESS && !is_path(program) && is_nowhere() {
            errno = Errno::NOENT;
        }
        ExecError {
            program: program.to_string_lossy().into_owned(),
            errno,
            exists: find_program(program).is_some(),
        }
    })
}

/// Runs a command that is not counted, such as that of `--pre`, to its end.
pub fn run_uncounted(launch: &Launch, signals: &Signals) -> Result<Ending> {
    let family = Family::gather();
    let held = hold(launch)?;
    if let Some(caught) = signals.take() {
        return Ok(Ending {
            interrupt: Some(caught.signal),
            ..Ending::default()
        });
    }
    let child = release(held, launch)?;
    let (exit, interrupt) = family.wait(child, signals, None)?;
    Ok(Ending {
        status: Some(exit.status),
        interrupt,
        ..Ending::default()
    })
}

/// A command's descendants. While this exists, those that the command orphans become our children,
/// and so can be found and ended.
pub(super) struct Family {
    /// Children that are to be left alone. Most were there before the command, from the shell that
    /// exec'd us or from an earlier command.
    strangers: Vec<Pid>,
    /// What the children that we had reaped had used, before the command.
    reaped_before: ReapedUsage,
}

impl Family {
    /// Call this before the command is forked, or it would be taken for a stranger.
    pub fn gather() -> Self {
        process::adopt_orphans(true);
        let strangers = if Child::any() {
            own_children()
        } else {
            Vec::new()
        };
        Self {
            strangers,
            reaped_before: ReapedUsage::now(),
        }
    }

    /// Reaps a command that has ended, and says whether it had a descendant that nobody waited for.
    pub fn reap(self, child: Child) -> Result<(Reaped, bool)> {
        // Both the read loop and a tracer's thread reap orphans, and the kernel's sum shows either.
        let has_reaped_orphans = ReapedUsage::now() != self.reaped_before;
        let exit = child.reap()?;
        let is_orphan = |pid: &Pid| !self.strangers.contains(pid);
        let has_orphans = Child::any() && own_children().iter().any(is_orphan);
        Ok((exit, has_reaped_orphans || has_orphans))
    }

    /// Waits for the command to end. At the deadline it is sent SIGTERM. If a signal asks us to stop
    /// first, that signal ends the command, and is returned.
    pub fn wait(
        self,
        child: Child,
        signals: &Signals,
        deadline: Option<Nanos>,
    ) -> Result<(Reaped, Option<Signal>)> {
        match wait_for(&child, signals, deadline, Others::Reap) {
            Waited::Ended => Ok((child.reap()?, None)),
            Waited::Interrupted(caught) => {
                let exit = self.end(child, caught, signals, deadline)?;
                Ok((exit, Some(caught.signal)))
            }
            Waited::TooLong => Ok((self.end(child, TERMINATE, signals, None)?, None)),
        }
    }

    /// Passes the signal on, and leaves none of the command's descendants running. A signal that
    /// gives the command time to act does not put off its `timeout`.
    pub fn end(
        mut self,
        child: Child,
        mut caught: Caught,
        signals: &Signals,
        timeout: Option<Nanos>,
    ) -> Result<Reaped> {
        // A command that is told to save its state must not be killed while it does so.
        while caught.signal.is_advance_notice() {
            caught.signal.send(child.pid());
            caught = match wait_for(&child, signals, timeout, Others::Reap) {
                Waited::Interrupted(next) => next,
                Waited::TooLong => TERMINATE,
                Waited::Ended => {
                    let exit = child.reap()?;
                    self.end_orphans(signals);
                    return Ok(exit);
                }
            };
        }
        // The command has had Ctrl-C already. It may take as long as it likes over that, since
        // someone is there to press it again.
        let mut deadline = timeout.map(|timeout| timeout + GRACE);
        if !caught.from_keyboard {
            caught.signal.send(child.pid());
            deadline = Some(Linux.now() + GRACE);
        }
        let exit = wait_or_kill(child, signals, deadline, Others::Reap)?;
        self.end_orphans(signals);
        Ok(exit)
    }

    fn end_orphans(&mut self, signals: &Signals) {
        let deadline = Some(Linux.now() + GRACE);
        // Ending one generation orphans the next.
        loop {
            let mut orphans = own_children();
            orphans.retain(|pid| !self.strangers.contains(pid));
            if orphans.is_empty() {
                return;
            }
            for &pid in &orphans {
                Signal::TERM.send(pid);
            }
            for pid in orphans {
                let ended = Child::adopt(pid)
                    .and_then(|orphan| wait_or_kill(orphan, signals, deadline, Others::Leave));
                // One that cannot be waited for would otherwise be found again for ever.
                if ended.is_err() {
                    self.strangers.push(pid);
                }
            }
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        process::adopt_orphans(false);
    }
}

/// Our children. procfs only suggests them, since it may be anybody's; the kernel has the last word.
fn own_children() -> Vec<Pid> {
    let mut children = Procfs::default().own_children();
    children.retain(|&pid| Child::is_ours(pid));
    children
}

/// What becomes of other children that end while one is waited for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Others {
    Reap,
    /// They stay zombies, so that their pids are still ours when their turn comes to be signalled.
    Leave,
}

/// What ended a wait for a child.
enum Waited {
    Ended,
    Interrupted(Caught),
    TooLong,
}

fn wait_for(child: &Child, signals: &Signals, deadline: Option<Nanos>, others: Others) -> Waited {
    let mut watches = [signals.as_fd(), child.as_fd()].map(|fd| Watch::new(fd.as_raw_fd()));
    loop {
        Linux.wait(&mut watches, deadline);
        if let Some(caught) = signals.take() {
            return Waited::Interrupted(caught);
        }
        let [_, child_end] = watches;
        if child_end.is_ready() {
            return Waited::Ended;
        }
        if deadline.is_some_and(|deadline| Linux.now() >= deadline) {
            return Waited::TooLong;
        }
        if others == Others::Reap {
            child.reap_others();
        }
    }
}

/// Reaps a child that has been asked to end, and kills it at the deadline or at another signal.
fn wait_or_kill(
    child: Child,
    signals: &Signals,
    deadline: Option<Nanos>,
    others: Others,
) -> Result<Reaped, Errno> {
    match wait_for(&child, signals, deadline, others) {
        Waited::Ended => {}
        Waited::Interrupted(_) | Waited::TooLong => Signal::KILL.send(child.pid()),
    }
    child.reap()
}

/// Finds the file that an exec of `program` would run.
pub(super) fn find_program(program: &OsStr) -> Option<PathBuf> {
    candidates(program)
        .into_iter()
        .find(|path| is_executable(path))
}

fn is_path(program: &OsStr) -> bool {
    program.as_encoded_bytes().contains(&b'/')
}

/// The paths that an exec of `program` tries, in order.
fn candidates(program: &OsStr) -> Vec<PathBuf> {
    if is_path(program) {
        return vec![program.into()];
    }
    let folders = env::var_os("PATH").unwrap_or_default();
    env::split_paths(&folders)
        .map(|folder| folder.join(program))
        .collect()
}

/// Whether a command of this one word would find a program to run.
pub fn is_program(word: &OsStr) -> bool {
    find_program(word).is_some()
}

fn is_executable(path: &Path) -> bool {
    const EXECUTE_BITS: u32 = libc::S_IXUSR | libc::S_IXGRP | libc::S_IXOTH;
    fs::metadata(path).is_ok_and(|file| file.is_file() && file.mode() & EXECUTE_BITS != 0)
}
