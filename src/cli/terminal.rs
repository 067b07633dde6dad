//! Tables, wrapping, colour and progress for the commands that people read.

use std::io::{self, BufWriter, Write};

use anstyle::{AnsiColor, Style};
use comfy_table::{ContentArrangement, Table, presets};
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use crate::cli::output::Stream;

pub const HEADING: Style = Style::new().bold();
pub const NAME: Style = AnsiColor::Cyan.on_default();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

/// Standard output, buffered.
pub struct Screen {
    out: BufWriter<Stream>,
    /// `None` for a pipe or a file.
    pub width: Option<usize>,
    colour: bool,
}

impl Screen {
    pub fn new(stream: &Stream) -> Self {
        let columns =
            || terminal_size::terminal_size().map_or(80, |(width, _)| usize::from(width.0).max(40));
        Self {
            width: stream.is_terminal().then(columns),
            colour: stream.takes_colour(),
            out: BufWriter::with_capacity(64 << 10, stream.clone()),
        }
    }

    pub fn paint(&self, style: Style, text: impl std::fmt::Display) -> String {
        if self.colour {
            format!("{style}{text}{style:#}")
        } else {
            text.to_string()
        }
    }

    /// Borderless, and fitted to a terminal less `indent`.
    pub fn table(&self, indent: usize) -> Table {
        let mut table = Table::new();
        table.load_style(presets::NOTHING).force_no_tty();
        if self.colour {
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
        table
            .lines()
            .try_for_each(|line| writeln!(self, "{:indent$}{}", "", line.trim_end()))
    }

    /// `text` after a label of `indent` columns. On a terminal it is wrapped, and never wider than reads well.
    pub fn hang(&mut self, label: &str, indent: usize, text: &str) -> io::Result<()> {
        let room = self.width.map_or(usize::MAX, |width| {
            width.saturating_sub(indent + 1).clamp(20, 110)
        });
        let options = textwrap::Options::new(room)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .break_words(false);
        let mut lines = textwrap::wrap(text, options).into_iter();
        // A label too long for its column gets a line to itself.
        match indent
            .checked_sub(textwrap::core::display_width(label))
            .filter(|&gap| gap > 0 || label.is_empty())
        {
            Some(gap) => writeln!(
                self,
                "{label}{:gap$}{}",
                "",
                lines.next().unwrap_or_default()
            )?,
            None => writeln!(self, "{label}")?,
        }
        lines.try_for_each(|line| writeln!(self, "{:indent$}{line}", ""))
    }

    pub fn json(&mut self, value: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string_pretty(value)?;
        writeln!(self, "{}", crate::cli::output::escape_controls(&text))
    }
}

impl Write for Screen {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Hidden unless stderr is a terminal. It has no ticker thread, and is drawn only between runs.
pub fn progress(stderr: &Stream) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:24} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    if stderr.is_terminal() {
        ProgressBar::no_length().with_style(style)
    } else {
        ProgressBar::hidden()
    }
}
