//! Runs a command on a pseudo-terminal, and reads its screen as a person would.
//!
//! `script` makes the terminal, so a test that uses this is `#[ignore = "needs script, from bsdutils"]`.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::num::NonZero;
use std::os::unix::fs::OpenOptionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use rustix::termios::{Winsize, tcsetwinsize};
use tempfile::NamedTempFile;

/// A terminal is a screen and a keyboard with one command on them, which is killed if the test
/// fails first.
pub struct Terminal {
    script: Child,
    /// The command's process id and the terminal's device, as the shell wrote them.
    identity: NamedTempFile,
    /// All that the command has written, of which `unread` has the part not yet on the screen.
    _output: NamedTempFile,
    unread: File,
    sent: Vec<u8>,
    emulator: vt100::Parser,
}

/// This is how a command on a terminal ended, and what it left there.
#[derive(Debug)]
pub struct Shown {
    /// As a shell reports it: 128+N after signal N.
    pub code: i32,
    /// What is on the screen, with a line for each of its rows.
    pub text: String,
    /// All that was written to the terminal, escape sequences included.
    pub sent: String,
    /// Whether any line was too long for the screen, and went on in the next row.
    pub wrapped: bool,
}

impl Terminal {
    /// Colour is on unless the command sets `NO_COLOR`. What scrolls off the top is lost, so a test
    /// of long output asks for many rows.
    pub fn start(command: &Command, columns: u16, rows: u16) -> Self {
        let identity = NamedTempFile::new().unwrap();
        let output = NamedTempFile::new().unwrap();
        let mut words = vec![command.get_program().to_str().unwrap()];
        words.extend(command.get_args().map(|word| word.to_str().unwrap()));
        // A test run that was started in the background ignores SIGINT, as no terminal's job does.
        let line = format!(
            "stty cols {columns} rows {rows}; echo $$ $(tty) >{}; exec env --default-signal {}",
            identity.path().display(),
            shlex::try_join(words).unwrap()
        );

        let mut script = Command::new("script");
        script
            .args(["-qefc", &line, "/dev/null"])
            .envs([("TERM", "xterm"), ("SHELL", "/bin/sh")])
            .env_remove("NO_COLOR")
            .env_remove("CLICOLOR");
        for (name, value) in command.get_envs() {
            match value {
                Some(value) => script.env(name, value),
                None => script.env_remove(name),
            };
        }
        if let Some(folder) = command.get_current_dir() {
            script.current_dir(folder);
        }
        script.stdin(Stdio::piped());
        script.stdout(output.reopen().unwrap());
        Self {
            script: script.spawn().unwrap(),
            identity,
            unread: output.reopen().unwrap(),
            _output: output,
            sent: Vec::new(),
            emulator: vt100::Parser::new(nonzero(rows), nonzero(columns), 0),
        }
    }

    /// The screen as it is now, with its colours, cursor and modes.
    pub fn screen(&mut self) -> &vt100::Screen {
        let start = self.sent.len();
        self.unread.read_to_end(&mut self.sent).unwrap();
        self.emulator.process(&self.sent[start..]);
        self.emulator.screen()
    }

    /// The text on the screen now, with a line for each row down to the last that is used.
    pub fn text(&mut self) -> String {
        let screen = self.screen();
        let (_, columns) = screen.size();
        let mut text = String::new();
        for row in screen.rows(0, columns.get()) {
            text += row.trim_end();
            text += "\n";
        }
        text.trim_end().to_owned() + "\n"
    }

    /// Waits until the screen's text meets a condition, and returns that text.
    #[track_caller]
    pub fn wait_for(&mut self, mut condition: impl FnMut(&str) -> bool) -> String {
        self.wait_until(|terminal| {
            let text = terminal.text();
            condition(&text).then_some(text)
        })
    }

    /// Types some keys: `"q"`, `"\x03"` for Ctrl-C, or `"\x1b[B"` for the down arrow.
    pub fn press(&mut self, keys: &str) {
        let keyboard = self.script.stdin.as_mut().unwrap();
        keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Changes the size, for which the kernel sends the command SIGWINCH.
    pub fn resize(&mut self, columns: u16, rows: u16) {
        let (_, path) = self.identity();
        self.screen();
        self.emulator
            .screen_mut()
            .set_size(nonzero(rows), nonzero(columns));
        let mut options = File::options();
        let device = options.read(true).custom_flags(libc::O_NOCTTY).open(path);
        let size = Winsize {
            ws_row: rows,
            ws_col: columns,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        tcsetwinsize(device.unwrap(), size).unwrap();
    }

    pub fn signal(&mut self, signal: Signal) {
        let (pid, _) = self.identity();
        kill_process(pid, signal).unwrap();
    }

    /// Waits for the command to end. The screen can still be looked at afterwards.
    #[track_caller]
    pub fn finish(&mut self) -> Shown {
        let status = self.wait_until(|terminal| terminal.script.try_wait().unwrap());
        let screen = self.screen();
        let (rows, _) = screen.size();
        let wrapped = (0..rows.get()).any(|row| screen.row_wrapped(row));
        Shown {
            code: status.code().unwrap(),
            text: self.text(),
            sent: String::from_utf8_lossy(&self.sent).into_owned(),
            wrapped,
        }
    }

    /// The command's process id, and the path of the terminal's device.
    fn identity(&mut self) -> (Pid, String) {
        self.wait_until(|terminal| {
            let line = fs::read_to_string(&terminal.identity).unwrap();
            let (pid, device) = line.strip_suffix('\n')?.split_once(' ')?;
            Some((Pid::from_raw(pid.parse().ok()?)?, device.to_owned()))
        })
    }

    /// Polls until there is an answer. After two minutes it fails the test, and shows the screen.
    #[track_caller]
    fn wait_until<T>(&mut self, mut answer: impl FnMut(&mut Self) -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(answer) = answer(self) {
                return answer;
            }
            let is_late = start.elapsed() > Duration::from_secs(120);
            assert!(!is_late, "it never happened:\n{}", self.text());
            std::thread::sleep(Duration::from_millis(20));
        }
    }
}

/// Ending `script` hangs the terminal up, which ends the command.
impl Drop for Terminal {
    fn drop(&mut self) {
        if self.script.kill().is_ok() {
            let _ = self.script.wait();
        }
    }
}

fn nonzero(size: u16) -> NonZero<u16> {
    NonZero::new(size).unwrap()
}

/// What a command leaves on a terminal of this width. It must succeed, and no line may wrap.
#[track_caller]
pub fn shown_at(columns: u16, command: &Command) -> Shown {
    let shown = Terminal::start(command, columns, 500).finish();
    assert_eq!(shown.code, 0, "{}", shown.text);
    assert!(!shown.wrapped, "a line wraps:\n{}", shown.text);
    shown
}
