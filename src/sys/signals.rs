//! Signals that end a count, taken from a descriptor, and the state that a command must inherit.

use std::ffi::c_int;
use std::mem::{self, offset_of};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::ptr;
use std::sync::OnceLock;

use rustix::process::{self, Resource, Rlimit, kill_process, setrlimit};

use super::blocking::TICK_SIGNAL;
use super::{Errno, Pid, check, checked_pid};

/// These stop a count in any case. Shells ignore SIGINT for background jobs, and scripts stop
/// `perf stat &` with it all the same.
const ALWAYS_CAUGHT: [c_int; 2] = [libc::SIGINT, libc::SIGTERM];

/// These stop a count if they would otherwise kill us. One that is ignored, as under nohup, or
/// blocked stays so.
const CAUGHT_IF_FATAL: [c_int; 10] = [
    libc::SIGHUP,
    libc::SIGQUIT,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
    libc::SIGXCPU,
    libc::SIGPWR,
    libc::SIGVTALRM,
    libc::SIGPROF,
    libc::SIGIO,
];

/// The signals that stop a count, once they are being caught.
static CAUGHT: OnceLock<Vec<c_int>> = OnceLock::new();
/// The first of them that was taken.
static FIRST_TAKEN: OnceLock<Signal> = OnceLock::new();

/// A signal that asks a process to end, or forces it to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(process::Signal);

impl Signal {
    pub const TERM: Self = Self(process::Signal::TERM);
    pub const KILL: Self = Self(process::Signal::KILL);

    pub fn number(self) -> i32 {
        self.0.as_raw()
    }

    /// Whether batch systems send this one ahead of a job's end, so that the job can save its state.
    pub fn is_advance_notice(self) -> bool {
        matches!(self.number(), libc::SIGUSR1 | libc::SIGUSR2 | libc::SIGXCPU)
    }

    /// Sends the signal to one of our own children, whose pid cannot be reused until we reap it.
    pub fn send(self, child: Pid) {
        if let Ok(child) = checked_pid(child) {
            // A child that has become another user may not be signalled, and can only be waited for.
            let _ = kill_process(child, self.0);
        }
    }

    /// Ends this process by the signal, so that a shell loop around it stops too.
    pub fn die(self) -> ! {
        // After SIGQUIT, a core file of ours would overwrite that of the command.
        let no_core = Rlimit {
            current: Some(0),
            maximum: Some(0),
        };
        let _ = setrlimit(Resource::Core, no_core);
        Action::Default.set_for(self.number());
        SignalSet::of(&[self.number()]).apply(libc::SIG_UNBLOCK);
        let _ = kill_process(process::getpid(), self.0);
        // The first process of a pid namespace cannot be killed from inside.
        std::process::exit(128 + self.number())
    }
}

/// A signal that has asked this process to stop.
#[derive(Debug, Clone, Copy)]
pub struct Caught {
    pub signal: Signal,
    /// Whether it was typed, and so went to the whole foreground group, the command included.
    pub from_keyboard: bool,
}

/// A descriptor on which the signals that stop a count wait to be taken, and so do not kill us.
///
/// It also becomes ready when a child ends. The signals stay blocked after it is dropped, so that
/// none can cut short the printing of results.
pub struct Signals(OwnedFd);

impl Signals {
    pub fn catch() -> Result<Self, Errno> {
        let mut caught = SignalSet::of(CAUGHT.get_or_init(signals_to_catch));
        caught.add(libc::SIGCHLD);
        // With SIGCHLD ignored, the kernel would discard the command's exit status.
        Action::Default.set_for(libc::SIGCHLD);
        // Past a limit on file size, a write should fail and not kill us.
        let mut blocked = caught;
        blocked.add(libc::SIGXFSZ);
        blocked.apply(libc::SIG_BLOCK);

        Ok(Self(caught.descriptor()?))
    }

    /// Sets whether the descriptor becomes ready when a child ends. A traced task's every stop
    /// counts as that, and would wake whoever waits on it for nothing.
    pub fn heed_child_ends(&self, heed: bool) {
        let mut caught = SignalSet::of(CAUGHT.get_or_init(signals_to_catch));
        if heed {
            caught.add(libc::SIGCHLD);
        }
        // SAFETY: the set outlives the call, which cannot fail for a descriptor that it has made.
        unsafe { libc::signalfd(self.0.as_raw_fd(), &caught.0, 0) };
    }

    /// Takes the next signal that asks us to stop, without waiting for one.
    pub fn take(&self) -> Option<Caught> {
        loop {
            let Delivery { number, sender } = next_delivery(self.0.as_fd())?;
            if number != libc::SIGCHLD {
                let signal = Signal(process::Signal::from_named_raw(number)?);
                FIRST_TAKEN.get_or_init(|| signal);
                let has_a_key = matches!(number, libc::SIGINT | libc::SIGQUIT);
                return Some(Caught {
                    signal,
                    from_keyboard: has_a_key && sender == libc::SI_KERNEL,
                });
            }
        }
    }

    /// A signal that has asked us to stop, whether it has been taken or still waits to be.
    pub fn received() -> Option<Signal> {
        if let Some(&signal) = FIRST_TAKEN.get() {
            return Some(signal);
        }
        Self::waiting()
    }

    /// A signal that has asked us to stop, and has yet to be taken.
    pub fn waiting() -> Option<Signal> {
        let caught = CAUGHT.get()?;
        let pending = SignalSet::pending();
        let &number = caught.iter().find(|&&number| pending.contains(number))?;
        process::Signal::from_named_raw(number).map(Signal)
    }
}

/// A delivery is one signal, as a descriptor gives it.
pub(super) struct Delivery {
    pub number: c_int,
    /// The kind of sender, such as `SI_KERNEL`.
    sender: c_int,
}

/// Takes the next signal from a [`SignalSet::descriptor`], without waiting for one.
pub(super) fn next_delivery(descriptor: BorrowedFd) -> Option<Delivery> {
    type Record = libc::signalfd_siginfo;
    const WORD: usize = size_of::<i32>();
    let mut record = [0i32; size_of::<Record>() / WORD];
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut record);
    rustix::io::read(descriptor, bytes).ok()?;
    Some(Delivery {
        number: record[offset_of!(Record, ssi_signo) / WORD],
        sender: record[offset_of!(Record, ssi_code) / WORD],
    })
}

fn signals_to_catch() -> Vec<c_int> {
    let mut signals = ALWAYS_CAUGHT.to_vec();
    for signal in CAUGHT_IF_FATAL {
        if Action::of(signal) == Action::Default && !Inherited::get().mask.contains(signal) {
            signals.push(signal);
        }
    }
    signals
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The parts of the signal state that this process changes, as they were when it started.
pub(super) struct Inherited {
    mask: SignalSet,
    /// The action for SIGPIPE, which Rust's runtime sets to be ignored.
    on_broken_pipe: Action,
    /// The action for SIGCHLD, which [`Signals::catch`] sets to the default.
    on_child_end: Action,
    /// The action for the signal that interrupts a blocked write, which gets a handler.
    on_tick: Action,
}

/// The loader calls this before `main`, and so before Rust's runtime has changed SIGPIPE's action.
// SAFETY: the section holds pointers to C functions, and this one needs nothing from the runtime.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = remember_inherited;

extern "C" fn remember_inherited() {
    Inherited::get();
}

impl Inherited {
    pub(super) fn get() -> &'static Self {
        static INHERITED: OnceLock<Inherited> = OnceLock::new();
        INHERITED.get_or_init(|| Self {
            // Blocking no more signals only asks which are blocked.
            mask: SignalSet::of(&[]).apply(libc::SIG_BLOCK),
            on_broken_pipe: Action::of(libc::SIGPIPE),
            on_child_end: Action::of(libc::SIGCHLD),
            on_tick: Action::of(TICK_SIGNAL),
        })
    }

    /// Puts the state back. This neither allocates nor locks, so a forked child may call it.
    pub(super) fn restore(&self) {
        self.on_broken_pipe.set_for(libc::SIGPIPE);
        self.on_child_end.set_for(libc::SIGCHLD);
        self.on_tick.set_for(TICK_SIGNAL);
        self.mask.apply(libc::SIG_SETMASK);
    }
}

/// What a signal does to a program that has just been started by an exec.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Action {
    Default,
    Ignore,
}

impl Action {
    /// A handler, which a preloaded library may have installed, counts as the default, since that
    /// is what an exec turns it into.
    pub(super) fn of(signal: c_int) -> Self {
        // SAFETY: all zeros is a valid `sigaction`, and with no new action the call only fills it.
        let current = unsafe {
            let mut current: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut current);
            current
        };
        if current.sa_sigaction == libc::SIG_IGN {
            Self::Ignore
        } else {
            Self::Default
        }
    }

    fn set_for(self, signal: c_int) {
        let action = match self {
            Self::Default => libc::SIG_DFL,
            Self::Ignore => libc::SIG_IGN,
        };
        // SAFETY: neither action runs any code in this process.
        unsafe { libc::signal(signal, action) };
    }
}

/// A set of signals, in the C library's form.
#[derive(Clone, Copy)]
pub(super) struct SignalSet(libc::sigset_t);

impl SignalSet {
    pub(super) fn of(signals: &[c_int]) -> Self {
        // SAFETY: on Linux a `sigset_t` is an array of bits, so all zeros is the empty set.
        let mut set = Self(unsafe { mem::zeroed() });
        for &signal in signals {
            set.add(signal);
        }
        set
    }

    /// The blocked signals that have been sent and not yet taken.
    fn pending() -> Self {
        let mut set = Self::of(&[]);
        // SAFETY: the set outlives the call.
        unsafe { libc::sigpending(&mut set.0) };
        set
    }

    /// Opens a descriptor that is ready while one of these signals is blocked and waiting.
    pub(super) fn descriptor(&self) -> Result<OwnedFd, Errno> {
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the set outlives the call. Given -1, `signalfd` returns a new descriptor, which
        // nothing else owns.
        Ok(unsafe { OwnedFd::from_raw_fd(check(libc::signalfd(-1, &self.0, flags))?) })
    }

    pub(super) fn contains(&self, signal: c_int) -> bool {
        // SAFETY: the set is initialised, and the call checks the number.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }

    pub(super) fn add(&mut self, signal: c_int) {
        // SAFETY: the set is initialised, and the call checks the number.
        unsafe { libc::sigaddset(&mut self.0, signal) };
    }

    /// Changes which signals the calling thread blocks, and returns those that it blocked before.
    /// `how` is `SIG_BLOCK`, `SIG_UNBLOCK` or `SIG_SETMASK`, with which the call cannot fail.
    pub(super) fn apply(&self, how: c_int) -> Self {
        let mut before = Self::of(&[]);
        // SAFETY: both sets are initialised, and outlive the call.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }
}
