//! Signals that end a count, taken from a descriptor, and the state that a command must inherit.

use std::mem::zeroed;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::ptr;
use std::sync::OnceLock;

use super::{Errno, Pid, own};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Signal(pub(super) i32);

impl Signal {
    pub const TERM: Self = Self(libc::SIGTERM);
    pub const KILL: Self = Self(libc::SIGKILL);

    pub fn number(self) -> i32 {
        self.0
    }

    /// Only for our own children, whose pids cannot be reused until we reap them.
    pub fn send(self, pid: Pid) {
        // SAFETY: kill takes no pointers.
        unsafe { libc::kill(pid, self.0) };
    }

    /// Ends this process by the signal, so that a shell loop around it stops too.
    pub fn die(self) -> ! {
        // SAFETY: the set is initialised, and the default action runs no code of ours.
        unsafe {
            libc::signal(self.0, libc::SIG_DFL);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set_of(&[self.0]), ptr::null_mut());
            libc::raise(self.0);
        }
        // The first process of a pid namespace cannot be killed from inside.
        std::process::exit(128 + self.0)
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Caught {
    pub signal: Signal,
    /// Ctrl-C goes to the whole foreground group, so the command has had it already.
    pub from_keyboard: bool,
}

/// What this process was started with.
pub(super) struct Inherited {
    mask: libc::sigset_t,
    /// SIGPIPE, which Rust's runtime ignores, and SIGCHLD, which we must not.
    actions: [(i32, libc::sighandler_t); 2],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// Runs before Rust's runtime has overwritten the action for SIGPIPE.
#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn capture() {
        Inherited::get();
    }
    capture
};

fn action(signal: i32) -> libc::sighandler_t {
    // SAFETY: a zeroed sigaction is valid, and with no new action nothing changes.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction
    }
}

fn set_of(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: on Linux a zeroed sigset_t is the empty set.
    unsafe {
        let mut set = zeroed();
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        set
    }
}

impl Inherited {
    pub(super) fn get() -> &'static Self {
        INHERITED.get_or_init(|| {
            let mut mask = set_of(&[]);
            // SAFETY: with no new mask this only fills `mask`.
            unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut mask) };
            Self {
                mask,
                actions: [libc::SIGPIPE, libc::SIGCHLD].map(|signal| (signal, action(signal))),
            }
        })
    }

    /// Safe to call between clone and exec.
    pub(super) fn restore(&self) {
        // SAFETY: after an exec an action can only be "default" or "ignore", so no handler is installed.
        unsafe {
            for (signal, action) in self.actions {
                libc::signal(signal, action);
            }
            libc::sigprocmask(libc::SIG_SETMASK, &self.mask, ptr::null_mut());
        }
    }
}

/// While this exists, SIGINT, SIGTERM and SIGHUP wait on a descriptor, which also becomes ready
/// when a child ends.
pub struct Signals(OwnedFd);

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Signals {
    pub fn catch() -> Result<Self, Errno> {
        // nohup is respected. An ignored SIGINT is not: shells ignore it for background jobs,
        // and scripts stop `perf stat &` with it all the same.
        let wanted = [libc::SIGCHLD, libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
        let wanted = set_of(
            &wanted[..if action(libc::SIGHUP) == libc::SIG_IGN {
                3
            } else {
                4
            }],
        );
        let mut blocked = wanted;
        // SAFETY: the sets are initialised, and signalfd returns a new descriptor.
        unsafe {
            // With SIGCHLD ignored, the kernel would discard the command's exit status.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            // Past a file size limit, a write should fail and not kill us.
            libc::sigaddset(&mut blocked, libc::SIGXFSZ);
            libc::pthread_sigmask(libc::SIG_BLOCK, &blocked, ptr::null_mut());
            own(libc::signalfd(
                -1,
                &wanted,
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            ))
            .map(Self)
        }
    }

    /// The next signal that asks us to stop.
    pub fn take(&self) -> Option<Caught> {
        // SAFETY: the struct is plain integers, and the length is its own.
        let (info, bytes) = unsafe {
            let mut info: libc::signalfd_siginfo = zeroed();
            let bytes = libc::read(
                self.0.as_raw_fd(),
                (&raw mut info).cast(),
                size_of_val(&info),
            );
            (info, bytes)
        };
        let signal = Signal(info.ssi_signo as i32);
        if signal.0 == libc::SIGCHLD {
            return self.take();
        }
        (bytes > 0).then_some(Caught {
            signal,
            from_keyboard: signal.0 == libc::SIGINT && info.ssi_code == libc::SI_KERNEL,
        })
    }
}
