//! Taking a terminal's screen and keyboard, and putting them back even if the process crashes.
//!
//! A signal handler has to be able to put them back, so what that takes is kept in statics.

use std::ffi::c_int;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{mem, panic, ptr};

use rustix::io::{fcntl_dupfd_cloexec, retry_on_intr, write};
use rustix::termios::{
    InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Termios, tcgetattr, tcsetattr,
};

use crate::sys::blocking::write_briefly;
use crate::sys::signals::Action;
use crate::sys::{Errno, Signals};

/// Switches to the alternate screen, hides the cursor, and stops lines from wrapping.
const ENTER: &[u8] = b"\x1b[?1049h\x1b[?25l\x1b[?7l";
/// Undoes that, and any colour. Its first escape also ends a sequence that was cut short.
const LEAVE: &[u8] = b"\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

/// With the real-time signals, these are all that kill a process, can be handled, and are not
/// already taken by [`Signals`].
const DEADLY: [c_int; 11] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGIO,
    libc::SIGPROF,
    libc::SIGSEGV,
    libc::SIGSTKFLT,
    libc::SIGSYS,
    libc::SIGTRAP,
    libc::SIGVTALRM,
];

/// This is the terminal as it was before it was first borrowed.
struct Original {
    screen: OwnedFd,
    keyboard: OwnedFd,
    modes: Termios,
}

static ORIGINAL: OnceLock<Original> = OnceLock::new();
static IS_ON_LOAN: AtomicBool = AtomicBool::new(false);

/// A loan is the use of a terminal's whole screen and of single keys. Dropping it ends it, as does
/// a panic or a deadly signal. A process borrows only one terminal, though it may do so again.
pub struct Loan(());

impl Loan {
    pub fn take(screen: BorrowedFd, keyboard: BorrowedFd) -> Result<Self, Errno> {
        let original = match ORIGINAL.get() {
            Some(original) => original,
            None => {
                let original = Original {
                    screen: fcntl_dupfd_cloexec(screen, 0)?,
                    keyboard: fcntl_dupfd_cloexec(keyboard, 0)?,
                    modes: tcgetattr(keyboard)?,
                };
                guard_against_crashes();
                ORIGINAL.get_or_init(|| original)
            }
        };
        IS_ON_LOAN.store(true, Ordering::SeqCst);
        let loan = Self(());
        tcsetattr(keyboard, OptionalActions::Now, &key_by_key(&original.modes))?;
        write_all(screen, ENTER)?;
        Ok(loan)
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        give_back(write_unless_abandoned);
    }
}

/// Ctrl-C and Ctrl-Z still send their signals, so that they reach a counted command too.
fn key_by_key(original: &Termios) -> Termios {
    let mut modes = original.clone();
    modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
    // Ctrl-S would freeze the screen with no sign that it had.
    modes.input_modes -= InputModes::IXON;
    // A read then never waits, even if someone else has taken the key that it was meant for.
    modes.special_codes[SpecialCodeIndex::VMIN] = 0;
    modes.special_codes[SpecialCodeIndex::VTIME] = 0;
    modes
}

/// This neither allocates nor locks, so a signal handler may call it if `send` does not either.
fn give_back(send: fn(BorrowedFd, &[u8]) -> Result<(), Errno>) {
    if let Some(original) = ORIGINAL.get()
        && IS_ON_LOAN.swap(false, Ordering::SeqCst)
    {
        // These fail only if the terminal has gone, and then there is nothing to put back.
        let _ = tcsetattr(&original.keyboard, OptionalActions::Now, &original.modes);
        let _ = send(original.screen.as_fd(), LEAVE);
    }
}

fn write_all(screen: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    while !bytes.is_empty() {
        bytes = &bytes[retry_on_intr(|| write(screen, bytes))?..];
    }
    Ok(())
}

/// Waits for a slow terminal, but not for long once a signal has asked the process to end.
fn write_unless_abandoned(screen: BorrowedFd, mut bytes: &[u8]) -> Result<(), Errno> {
    /// Each attempt takes a fiftieth of a second.
    const ATTEMPTS_AFTER_A_SIGNAL: u32 = 50;
    let mut attempts = 0;
    while !bytes.is_empty() && attempts < ATTEMPTS_AFTER_A_SIGNAL {
        bytes = &bytes[write_briefly(screen, bytes)?.unwrap_or(0)..];
        if Signals::received().is_some() {
            attempts += 1;
        }
    }
    Ok(())
}

fn guard_against_crashes() {
    // The message of a panic must go to the ordinary screen, or it would vanish with the other.
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        give_back(write_all);
        report(panic);
    }));

    for signal in DEADLY
        .into_iter()
        .chain(libc::SIGRTMIN()..=libc::SIGRTMAX())
    {
        if Action::of(signal) == Action::Ignore {
            continue;
        }
        // SAFETY: all zeros is a valid `sigaction`, and the handler makes only calls that are safe
        // at any moment. It runs on the runtime's spare stack, in case the usual one is full.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = give_back_and_die as extern "C" fn(c_int) as libc::sighandler_t;
            action.sa_flags = libc::SA_RESETHAND | libc::SA_ONSTACK;
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

extern "C" fn give_back_and_die(signal: c_int) {
    give_back(write_all);
    // SAFETY: the call is safe in a handler. The signal's action is the default again by now, so
    // it ends the process as soon as this returns.
    unsafe { libc::raise(signal) };
}
