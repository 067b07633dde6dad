//! Tables, wrapping, colour and progress for the commands that people read.

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, TermLike};
use serde::Serialize;

use crate::cli::output::{Stream, escape_controls};

pub const HEADING: Style = Style::new().bold();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Lines of prose are hard to read when they are longer than this.
const WIDEST_PROSE: usize = 110;
const NARROWEST_PROSE: usize = 20;

/// A screen is buffered output for people to read. It drops styles where colour is not wanted.
pub struct Screen {
    out: AutoStream<Box<dyn Write>>,
    /// The terminal's width in columns, or `None` for a pipe or a file.
    pub width: Option<usize>,
}

impl Screen {
    pub fn new(stream: &Stream) -> Self {
        let choice = if stream.takes_colour() {
            ColorChoice::AlwaysAnsi
        } else {
            ColorChoice::Never
        };
        let buffered: Box<dyn Write> = Box::new(BufWriter::with_capacity(64 << 10, stream.clone()));
        Self {
            out: AutoStream::new(buffered, choice),
            width: terminal_width(stream),
        }
    }

    /// `text` in a style, to be written to this screen.
    pub fn paint(&self, style: Style, text: impl Display) -> String {
        format!("{style}{text}{style:#}")
    }

    /// A table without borders, fitted to the terminal less `indent`.
    pub fn table(&self, indent: usize) -> Table {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        if self.out.current_choice() != ColorChoice::Never {
            table.enforce_styling().style_text_only();
        }
        if let Some(width) = self.width {
            table
                .set_content_arrangement(ContentArrangement::Dynamic)
                .set_width((width - indent) as u16);
        }
        table
    }

    pub fn print_table(&mut self, table: &Table, indent: usize) -> io::Result<()> {
        for line in table.lines() {
            writeln!(self, "{:indent$}{}", "", line.trim_end())?;
        }
        Ok(())
    }

    /// Writes `text` after a label of `indent` columns. On a terminal it is wrapped.
    pub fn hang(&mut self, label: &str, indent: usize, text: &str) -> io::Result<()> {
        let room = match self.width {
            Some(width) => width
                .saturating_sub(indent + 1)
                .clamp(NARROWEST_PROSE, WIDEST_PROSE),
            None => usize::MAX,
        };
        let options = textwrap::Options::new(room)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        let mut lines = textwrap::wrap(text, options).into_iter();

        // A label that is too long for its column gets a line to itself.
        let label_width = textwrap::core::display_width(label);
        if label_width < indent || label.is_empty() {
            let gap = indent - label_width;
            let first = lines.next().unwrap_or_default();
            writeln!(self, "{label}{:gap$}{first}", "")?;
        } else {
            writeln!(self, "{label}")?;
        }
        for line in lines {
            writeln!(self, "{:indent$}{line}", "")?;
        }
        Ok(())
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string_pretty(value)?;
        writeln!(self, "{}", escape_controls(&text))
    }
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.out.write_all(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

fn terminal_width(stream: &Stream) -> Option<usize> {
    Some(usize::from(stream.size()?.columns).max(40))
}

/// A bar that is hidden unless stderr is a terminal. It has no thread, and is drawn between runs.
pub fn progress(stderr: &Stream) -> ProgressBar {
    if !stderr.is_terminal() || ProgressDrawTarget::stderr().is_hidden() {
        return ProgressBar::hidden();
    }
    let style = ProgressStyle::with_template("{bar:24} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let target = ProgressDrawTarget::term_like_with_hz(Box::new(BarOnStderr), 20);
    ProgressBar::with_draw_target(None, target).with_style(style)
}

/// This draws a bar through [`Stream`], so that a stopped terminal cannot make pmuctl deaf to signals.
#[derive(Debug)]
struct BarOnStderr;

impl BarOnStderr {
    /// `direction` is the last letter of the escape sequence.
    fn move_cursor(&self, steps: usize, direction: char) -> io::Result<()> {
        // A terminal would take a move of 0 for a move of 1.
        if steps == 0 {
            return Ok(());
        }
        self.write_str(&format!("\x1b[{steps}{direction}"))
    }
}

impl TermLike for BarOnStderr {
    fn width(&self) -> u16 {
        Stream::Stderr.size().map_or(80, |size| size.columns)
    }

    fn move_cursor_up(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'A')
    }

    fn move_cursor_down(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'B')
    }

    fn move_cursor_right(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'C')
    }

    fn move_cursor_left(&self, steps: usize) -> io::Result<()> {
        self.move_cursor(steps, 'D')
    }

    fn write_line(&self, line: &str) -> io::Result<()> {
        writeln!(Stream::Stderr, "{line}")
    }

    fn write_str(&self, text: &str) -> io::Result<()> {
        Stream::Stderr.write_all(text.as_bytes())
    }

    fn clear_line(&self) -> io::Result<()> {
        self.write_str("\r\x1b[2K")
    }

    fn flush(&self) -> io::Result<()> {
        Ok(())
    }
}
