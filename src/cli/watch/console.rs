//! The terminal that `watch` draws on and takes keys from, through resizes, Ctrl-Z, `bg` and `fg`.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use anyhow::{Context, Result, bail};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use ratatui::style::Color;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

use super::keys::{Decoder, Key};
use crate::cli::Environment;
use crate::cli::environment::variable;
use crate::cli::output::Stream;
use crate::sys::blocking::write_briefly;
use crate::sys::terminal::{self, Loan, Size, TerminalSignal, TerminalSignals};

const CLEAR_SCREEN: &[u8] = b"\x1b[0m\x1b[2J";

/// These are the two sides of the user's terminal.
pub struct Devices {
    pub screen: File,
    keyboard: File,
    takes_colour: bool,
}

impl Devices {
    /// The screen is stdout. With a command it may be stderr, since stdout is then the command's.
    pub fn find(environment: &Environment, has_command: bool) -> Result<Self> {
        const INSTEAD: &str =
            "`pmuctl stat -I 1s` takes the same flags, and prints a line at a time";
        let stream = if environment.stdout.is_terminal() {
            &environment.stdout
        } else if has_command && environment.stderr.is_terminal() {
            &environment.stderr
        } else {
            bail!("watch needs a terminal to draw on\n{INSTEAD}");
        };
        if variable("TERM").is_some_and(|name| name == "dumb") {
            bail!("watch needs to move the cursor, and TERM is `dumb`\n{INSTEAD}");
        }
        let screen = match stream {
            Stream::File(file, _) => file.try_clone()?,
            Stream::Stderr => io::stderr().as_fd().try_clone_to_owned()?.into(),
            Stream::Stdout | Stream::Nowhere => io::stdout().as_fd().try_clone_to_owned()?.into(),
        };
        let keyboard = if io::stdin().is_terminal() {
            io::stdin().as_fd().try_clone_to_owned()?.into()
        } else if let Ok(keyboard) = File::open("/dev/tty") {
            keyboard
        } else {
            bail!("watch needs a terminal to take keys from\n{INSTEAD}");
        };
        Ok(Self {
            screen,
            keyboard,
            takes_colour: stream.takes_colour(),
        })
    }
}

/// A console has the terminal whenever the process is in the foreground, and leaves it alone
/// otherwise. Its descriptor becomes ready when there is a key or a signal to attend to.
pub struct Console {
    /// This comes first, so that the terminal is given back while Ctrl-Z is still held off.
    canvas: Option<Canvas>,
    signals: TerminalSignals,
    devices: Devices,
    /// An epoll set of the signals and, in the foreground, the keyboard.
    news: OwnedFd,
    decoder: Decoder,
}

/// A canvas is the borrowed screen, with what has been drawn on it.
struct Canvas {
    _loan: Loan,
    /// What the screen shows once it has taken all of `unsent`.
    shown: Buffer,
    unsent: Vec<u8>,
}

impl Console {
    pub fn open(devices: Devices) -> Result<Self> {
        let signals = TerminalSignals::catch().context("cannot catch the terminal's signals")?;
        let news = epoll::create(CreateFlags::CLOEXEC).context("cannot wait for keys")?;
        listen(&news, signals.as_fd()).context("cannot wait for keys")?;
        Ok(Self {
            canvas: None,
            signals,
            devices,
            news,
            decoder: Decoder::default(),
        })
    }

    pub fn size(&self) -> Size {
        Size::of(self.devices.screen.as_fd())
    }

    /// Deals with the signals that have come, and gives the keys that have been pressed.
    pub fn attend(&mut self, before_suspending: &dyn Fn()) -> io::Result<Vec<Key>> {
        while let Some(signal) = self.signals.take() {
            match signal {
                TerminalSignal::Resized => self.forget_screen(),
                TerminalSignal::Suspend => {
                    self.give_back();
                    before_suspending();
                    self.signals.suspend();
                }
                // After a stop that could not be caught, the shell has changed the terminal's modes.
                TerminalSignal::Continued => self.give_back(),
            }
        }
        if self.canvas.is_none() || !self.is_in_foreground() {
            return Ok(Vec::new());
        }
        let mut bytes = [0; 256];
        let length = match self.devices.keyboard.read(&mut bytes) {
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => 0,
            result => result?,
        };
        Ok(self.decoder.decode(&bytes[..length]))
    }

    /// Whether the terminal has gone, as when its window is closed.
    pub fn has_hung_up(&self) -> bool {
        !self.devices.screen.is_terminal() || !self.devices.keyboard.is_terminal()
    }

    /// Has the next picture drawn whole, and not only where it differs from the last.
    pub fn forget_screen(&mut self) {
        if let Some(canvas) = &mut self.canvas {
            canvas.shown = Buffer::default();
        }
    }

    /// Shows what `paint` draws. In the background, or while the terminal has yet to take the last
    /// picture, this one is skipped, so that counting is never held up.
    pub fn draw(&mut self, paint: impl FnOnce(&mut Buffer)) -> io::Result<()> {
        self.follow_job_control()?;
        let size = self.size();
        let Some(canvas) = &mut self.canvas else {
            return Ok(());
        };
        canvas.send(self.devices.screen.as_fd())?;
        if !canvas.unsent.is_empty() {
            return Ok(());
        }

        let mut picture = Buffer::empty(Rect::new(0, 0, size.columns, size.lines));
        paint(&mut picture);
        if !self.devices.takes_colour {
            for cell in &mut picture.content {
                cell.fg = Color::Reset;
            }
        }
        canvas.change_to(picture)?;
        canvas.send(self.devices.screen.as_fd())
    }

    fn is_in_foreground(&self) -> bool {
        terminal::is_in_foreground(self.devices.keyboard.as_fd())
    }

    /// A shell sends no signal when it brings a running job to the foreground, so this is asked
    /// before each picture.
    fn follow_job_control(&mut self) -> io::Result<()> {
        if !self.is_in_foreground() {
            self.give_back();
        } else if self.canvas.is_none() {
            let keyboard = self.devices.keyboard.as_fd();
            self.canvas = Some(Canvas {
                _loan: Loan::take(self.devices.screen.as_fd(), keyboard)?,
                shown: Buffer::default(),
                unsent: Vec::new(),
            });
            listen(&self.news, keyboard)?;
        }
        Ok(())
    }

    /// Restores the terminal, until the next picture is drawn.
    fn give_back(&mut self) {
        if self.canvas.take().is_some() {
            // This fails only if the keyboard never got into the set.
            let _ = epoll::delete(&self.news, &self.devices.keyboard);
        }
    }
}

impl AsFd for Console {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.news.as_fd()
    }
}

fn listen(news: &OwnedFd, source: BorrowedFd) -> io::Result<()> {
    epoll::add(news, source, EventData::new_u64(0), EventFlags::IN)?;
    Ok(())
}

impl Canvas {
    /// ratatui's own `Terminal` is not used, since it asks the terminal questions and waits for
    /// the answers.
    fn change_to(&mut self, picture: Buffer) -> io::Result<()> {
        if self.shown.area != picture.area {
            self.unsent.extend(CLEAR_SCREEN);
            self.shown = Buffer::empty(picture.area);
        }
        CrosstermBackend::new(&mut self.unsent).draw(self.shown.diff_iter(&picture))?;
        self.shown = picture;
        Ok(())
    }

    /// Writes for as long as the terminal keeps taking something.
    fn send(&mut self, screen: BorrowedFd) -> io::Result<()> {
        while !self.unsent.is_empty() {
            let Some(length) = write_briefly(screen, &self.unsent)? else {
                break;
            };
            self.unsent.drain(..length);
        }
        Ok(())
    }
}
