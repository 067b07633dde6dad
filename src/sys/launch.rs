//! Starting a command: it is forked, held while its counters are opened, and then let go.
//!
//! `std::process::Command` cannot do this, since it returns only after the exec. Here the child
//! waits for a byte on one pipe, and answers on another, which a successful exec closes.

use std::ffi::{CStr, CString, OsString, c_char};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};
use rustix::io::{read, retry_on_intr, write};
use rustix::pipe::{PipeFlags, pipe_with};
use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};

use super::child::{own_peak_bytes, wait_for};
use super::process::settings::inherited_file_limit;
use super::signals::Inherited;
use super::{Child, Errno, Pid, Signal, check, last_errno};

/// A command, and how to start it.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    /// The program, which is looked for in `PATH`, and its arguments.
    pub argv: Vec<OsString>,
    /// Which of stdin (0), stdout (1) and stderr (2) become /dev/null.
    pub silenced: &'static [RawFd],
    /// What the command gets in place of our own stdout, if anything.
    pub stdout: Option<Arc<OwnedFd>>,
    /// What it gets in place of our own stderr, if anything.
    pub stderr: Option<Arc<OwnedFd>>,
    /// Whether [`Reaped::peak_bytes`](super::Reaped::peak_bytes) is wanted.
    pub measure_memory: bool,
    /// Environment variables that it gets beside ours, or in their place.
    pub variables: Vec<(OsString, OsString)>,
}

/// A forked child that has not yet run its command. Dropping it kills it.
pub struct Held {
    child: Child,
    guard: KillOnDrop,
    /// A byte on this pipe lets the child go. We keep its reading end open too, so that the write
    /// succeeds even if someone has killed the child, whose status then says so.
    go: Pipe,
    /// The pipe on which each [`Answer`] comes.
    answers: OwnedFd,
}

impl Held {
    pub fn spawn(launch: &Launch) -> Result<Self, Errno> {
        let recipe = Recipe::new(launch)?;
        let go = Pipe::new()?;
        let answers = Pipe::new()?;
        // SAFETY: another thread may hold a lock at the fork, which the child would wait on for
        // ever. But the child runs only `run_in_child`, which takes none and never returns.
        let pid = check(unsafe { libc::fork() })?;
        if pid == 0 {
            recipe.run_in_child(go, answers.writer);
        }
        let guard = KillOnDrop(pid);
        let child = Child::adopt(pid)?;
        Ok(Self {
            child,
            guard,
            go,
            answers: answers.reader,
        })
    }

    pub fn pid(&self) -> Pid {
        self.child.pid()
    }

    /// Returns once the command is running, or with the reason why it is not.
    pub fn release(mut self) -> Result<Child, Errno> {
        retry_on_intr(|| write(&self.go.writer, b"!"))?;
        while let Some(answer) = Answer::receive(&self.answers)? {
            match answer {
                Answer::Size(bytes) => self.child.size_at_exec = Some(bytes),
                Answer::Failed(errno) => return Err(errno),
            }
        }
        self.guard.disarm();
        Ok(self.child)
    }
}

/// What the child tells its parent before its exec. It travels as one number, whose sign says which.
enum Answer {
    /// Its largest resident size so far, in bytes.
    Size(u64),
    /// Why it could not run the command.
    Failed(Errno),
}

impl Answer {
    fn send(self, pipe: &OwnedFd) {
        let number = match self {
            Self::Size(bytes) => bytes as i64,
            Self::Failed(errno) => -i64::from(errno.raw_os_error()),
        };
        // This fails only if the parent has gone, and then there is nobody to tell.
        let _ = write(pipe, &number.to_ne_bytes());
    }

    /// There are no more once the child's exec, or its death, has closed the pipe.
    fn receive(pipe: &OwnedFd) -> Result<Option<Self>, Errno> {
        // So short a write to a pipe is never split.
        let mut bytes = [0; size_of::<i64>()];
        if retry_on_intr(|| read(pipe, &mut bytes))? == 0 {
            return Ok(None);
        }
        let number = i64::from_ne_bytes(bytes);
        if number >= 0 {
            Ok(Some(Self::Size(number as u64)))
        } else {
            Ok(Some(Self::Failed(Errno::from_raw_os_error(-number as i32))))
        }
    }
}

/// The pid of a child that is killed and reaped if it is never let go.
struct KillOnDrop(Pid);

impl KillOnDrop {
    fn disarm(self) {
        std::mem::forget(self);
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        Signal::KILL.send(self.0);
        let _ = wait_for(self.0);
    }
}

/// The two ends of a pipe, both of which an exec closes.
struct Pipe {
    reader: OwnedFd,
    writer: OwnedFd,
}

impl Pipe {
    fn new() -> Result<Self, Errno> {
        let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
        Ok(Self { reader, writer })
    }
}

/// All that the child needs before its exec. It is made before the fork, since the child may
/// neither allocate nor take a lock.
struct Recipe {
    argv: Strings,
    /// The environment, if it is not ours.
    environment: Option<Strings>,
    /// /dev/null, which is opened only if something is silenced.
    null: Option<OwnedFd>,
    silenced: &'static [RawFd],
    stdout: Option<Arc<OwnedFd>>,
    stderr: Option<Arc<OwnedFd>>,
    measure_memory: bool,
    signals: &'static Inherited,
    file_limit: Option<Rlimit>,
}

impl Recipe {
    fn new(launch: &Launch) -> Result<Self, Errno> {
        if launch.argv.is_empty() {
            return Err(Errno::INVAL);
        }
        let mut environment = None;
        if !launch.variables.is_empty() {
            environment = Some(Strings::new(&environment_with(&launch.variables))?);
        }
        let mut null = None;
        if !launch.silenced.is_empty() {
            let flags = OFlags::RDWR | OFlags::CLOEXEC;
            null = Some(rustix::fs::open(c"/dev/null", flags, Mode::empty())?);
        }
        Ok(Self {
            argv: Strings::new(&launch.argv)?,
            environment,
            null,
            silenced: launch.silenced,
            stdout: launch.stdout.clone(),
            stderr: launch.stderr.clone(),
            measure_memory: launch.measure_memory,
            signals: Inherited::get(),
            file_limit: inherited_file_limit(),
        })
    }

    /// The whole life of the child, up to its exec.
    ///
    /// POSIX does not promise that `execvp` and `getrusage` are safe after a fork, but in glibc and
    /// musl neither allocates or locks. All else here is a bare system call.
    fn run_in_child(&self, go: Pipe, answers: OwnedFd) -> ! {
        // With no writer left, the wait ends if the parent dies.
        drop(go.writer);
        // This is done while the child is held, so that it is not timed with the command.
        let prepared = self.prepare(&answers);
        if retry_on_intr(|| read(&go.reader, &mut [0])) == Ok(1) {
            self.signals.restore();
            let errno = match prepared {
                Ok(()) => self.exec(&self.argv.words[0], &answers),
                Err(errno) => errno,
            };
            Answer::Failed(errno).send(&answers);
        }
        // SAFETY: unlike `exit`, this runs none of the handlers that the parent has registered.
        unsafe { libc::_exit(127) }
    }

    /// Gives the child the descriptors and the limit that the command is to have.
    fn prepare(&self, answers: &OwnedFd) -> Result<(), Errno> {
        if let Some(null) = &self.null {
            for &fd in self.silenced {
                match fd {
                    libc::STDIN_FILENO => dup2_stdin(null)?,
                    libc::STDOUT_FILENO => dup2_stdout(null)?,
                    libc::STDERR_FILENO => dup2_stderr(null)?,
                    _ => return Err(Errno::BADF),
                }
            }
        }
        if let Some(stdout) = &self.stdout {
            dup2_stdout(stdout)?;
        }
        if let Some(stderr) = &self.stderr {
            dup2_stderr(stderr)?;
        }
        if let Some(limit) = self.file_limit {
            setrlimit(Resource::Nofile, limit)?;
        }
        if self.measure_memory {
            // The child must not grow after it has measured itself, and one new page of code can
            // bring many of its neighbours with it. A rehearsal on a folder, which cannot be
            // run, pages in all that the real exec needs.
            let _ = self.exec(c".", answers);
        }
        Ok(())
    }

    /// Sends the child's size if that is wanted, and runs `program`. It returns only if that fails.
    fn exec(&self, program: &CStr, answers: &OwnedFd) -> Errno {
        if self.measure_memory {
            match own_peak_bytes() {
                Ok(bytes) => Answer::Size(bytes).send(answers),
                Err(errno) => return errno,
            }
        }
        let argv = self.argv.pointers.as_ptr();
        // SAFETY: each list ends with a null pointer, and its others point into its words, which
        // have not changed since they were taken.
        unsafe {
            match &self.environment {
                Some(environment) => {
                    libc::execvpe(program.as_ptr(), argv, environment.pointers.as_ptr())
                }
                None => libc::execvp(program.as_ptr(), argv),
            }
        };
        last_errno()
    }
}

/// Our environment with these variables set, each as `NAME=VALUE`.
fn environment_with(variables: &[(OsString, OsString)]) -> Vec<OsString> {
    let mut all: Vec<(OsString, OsString)> = std::env::vars_os().collect();
    all.retain(|(name, _)| variables.iter().all(|(replaced, _)| replaced != name));
    all.extend_from_slice(variables);
    let joined = all
        .into_iter()
        .map(|(name, value)| [name, value].join("=".as_ref()));
    joined.collect()
}

/// These are a command's words or its environment, in the form that an exec takes.
struct Strings {
    words: Vec<CString>,
    /// A pointer to each word, and then a null one.
    pointers: Vec<*const c_char>,
}

impl Strings {
    fn new(strings: &[OsString]) -> Result<Self, Errno> {
        let mut words = Vec::new();
        for word in strings {
            words.push(CString::new(word.as_bytes()).map_err(|_| Errno::INVAL)?);
        }
        let mut pointers: Vec<_> = words.iter().map(|word| word.as_ptr()).collect();
        pointers.push(ptr::null());
        Ok(Self { words, pointers })
    }
}
