//! Starting a command, waiting for it, and ending it with all that it started.

use std::ffi::OsStr;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Ending;
use crate::host::tasks;
use crate::sys::{
    Caught, Child, Errno, Exit, Held, Kernel, Launch, Linux, Pid, Signal, Signals, Watch, process,
};
use crate::text::Printable;
use crate::time::Nanos;

/// How long a command has to act on a signal before it is killed.
const GRACE: Nanos = Nanos::from_secs(2);

pub(super) const TERMINATE: Caught = Caught {
    signal: Signal::TERM,
    from_keyboard: false,
};

#[derive(Debug, thiserror::Error)]
#[error("cannot run {}: {}", Printable(program), if *errno == Errno::NOENT { "command not found".to_owned() } else { errno.to_string() })]
pub struct ExecError {
    program: String,
    errno: Errno,
}

impl ExecError {
    /// As a shell's.
    pub fn code(&self) -> u8 {
        if self.errno == Errno::NOENT { 127 } else { 126 }
    }
}

/// While this exists, what a command orphans becomes our child, and so can be found and ended.
pub(super) struct Family {
    /// Children that we had already, from the shell that exec'd us or from an earlier command.
    strangers: Vec<Pid>,
}

impl Family {
    pub fn gather() -> Self {
        process::adopt_orphans(true);
        Self {
            strangers: if Child::any() {
                tasks::own_children()
            } else {
                Vec::new()
            },
        }
    }

    /// Waits for the command to end, or for a signal that ends it. At the deadline it gets SIGTERM.
    pub fn wait(
        self,
        child: Child,
        signals: &Signals,
        deadline: Option<Nanos>,
    ) -> Result<(Exit, Option<Signal>)> {
        match until_ended(&child, signals, deadline, Child::reap_others) {
            Waited::Ended => Ok((child.reap()?, None)),
            Waited::Interrupted(caught) => {
                Ok((self.end(child, caught, signals)?, Some(caught.signal)))
            }
            Waited::TooLong => Ok((self.end(child, TERMINATE, signals)?, None)),
        }
    }

    /// Passes the signal on, and leaves none of the command's descendants running.
    ///
    /// After Ctrl-C a command may take as long as it likes, since someone is there to press it again.
    pub fn end(mut self, child: Child, caught: Caught, signals: &Signals) -> Result<Exit> {
        let finish = |child: Child, deadline, meanwhile: fn(&Child)| {
            until_ended(&child, signals, deadline, meanwhile);
            Signal::KILL.send(child.pid());
            child.reap()
        };
        if !caught.from_keyboard {
            caught.signal.send(child.pid());
        }
        let exit = finish(
            child,
            (!caught.from_keyboard).then(|| Linux.now() + GRACE),
            Child::reap_others,
        )?;
        let deadline = Linux.now() + GRACE;
        // Ending one generation orphans the next.
        loop {
            let mut orphans = tasks::own_children();
            orphans.retain(|pid| !self.strangers.contains(pid));
            if orphans.is_empty() {
                return Ok(exit);
            }
            orphans.iter().for_each(|&pid| Signal::TERM.send(pid));
            // None is reaped out of turn, so each pid is still ours when it is signalled.
            for pid in orphans {
                if Child::adopt(pid)
                    .and_then(|orphan| finish(orphan, Some(deadline), |_| {}))
                    .is_err()
                {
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

pub(super) fn hold(launch: &Launch) -> Result<Held> {
    Held::spawn(launch).context("cannot start a process")
}

pub(super) fn release(held: Held, launch: &Launch) -> Result<Child, ExecError> {
    held.release().map_err(|errno| ExecError {
        program: launch.argv[0].to_string_lossy().into_owned(),
        errno,
    })
}

/// Runs a command that is not counted, such as `--pre`.
pub fn run_uncounted(launch: &Launch, signals: &Signals) -> Result<Ending> {
    let family = Family::gather();
    let (exit, interrupt) = family.wait(release(hold(launch)?, launch)?, signals, None)?;
    Ok(Ending {
        status: Some(exit.status),
        interrupt,
        ..Ending::default()
    })
}

enum Waited {
    Ended,
    Interrupted(Caught),
    TooLong,
}

/// `meanwhile` is called when some other child ends.
fn until_ended(
    child: &Child,
    signals: &Signals,
    deadline: Option<Nanos>,
    meanwhile: fn(&Child),
) -> Waited {
    loop {
        let mut watches = [
            Watch::new(signals.as_fd().as_raw_fd()),
            Watch::new(child.as_fd().as_raw_fd()),
        ];
        Linux.wait(&mut watches, deadline);
        match signals.take() {
            Some(caught) => return Waited::Interrupted(caught),
            None if watches[1].is_ready() => return Waited::Ended,
            None if deadline.is_some_and(|deadline| Linux.now() >= deadline) => {
                return Waited::TooLong;
            }
            None => meanwhile(child),
        }
    }
}

/// Whether running `program` changes the user or the group, which detaches all counters.
pub(super) fn changes_identity(program: &OsStr) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let folders: Vec<PathBuf> = if program.as_encoded_bytes().contains(&b'/') {
        vec![PathBuf::new()]
    } else {
        std::env::split_paths(&path).collect()
    };
    let mut found = folders
        .iter()
        .filter_map(|folder| folder.join(Path::new(program)).metadata().ok());
    found
        .find(|file| file.is_file() && file.mode() & 0o111 != 0)
        .is_some_and(|file| {
            let is_set = |bit: u32| file.mode() & bit != 0;
            is_set(0o4000) && file.uid() != process::identity().0
                || is_set(0o2000) && file.gid() != process::identity().1
        })
}
