//! A small file for each format. A writer is built once for a layout, and then allocates nothing
//! unless the rows change.
//!
//! To add a format, implement [`Writer`] in a new file, and give it a variant of [`Format`], an
//! arm in [`Printer::new`] and a flag in `cli/format.rs`.

mod csv;
mod json;
pub mod launcher;
mod numbers;
mod padding;
mod prometheus;
mod saved_file;
pub mod sparkline;
mod stream;
pub mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod whole_file;

use std::fmt::Display;
use std::io::{self, BufWriter, Write};

pub use json::escape_controls;
pub use prometheus::Prometheus;
pub use saved_file::SavedFile;
pub use stream::Stream;
pub use whole_file::{WholeFile, replaceable};

use crate::cli::Name;
use crate::results::ranking::{Ranking, Summing};
use crate::results::{Layout, LayoutMetric, Note, Rows, Sheet};
use crate::text::Printable;

/// A format is one of the ways in which counts are printed.
#[derive(Debug, Clone, PartialEq)]
pub enum Format {
    Text {
        /// Whether digits are grouped, as the locale has it.
        big_numbers: bool,
        /// Whether a terminal is wiped before each interval.
        clear: bool,
        arrangement: Arrangement,
    },
    Csv {
        separator: String,
        /// Whether totals after intervals get `summary` where the time was.
        summary_label: bool,
        /// Under the name `perf`, a few details are as perf has them.
        name: Name,
    },
    Json,
}

/// An arrangement says how text is set out.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Arrangement {
    /// It is as perf's, even on a terminal.
    Perfs,
    /// A terminal gets screens that are made for it, and a pipe or a file gets perf's.
    Fitting,
    /// There is a line for each row or interval, and a column for each event.
    Wide,
}

impl Format {
    /// Whether a file in this format starts with perf's `# started on` line.
    pub fn has_heading(&self) -> bool {
        match self {
            Self::Text { .. } | Self::Csv { .. } => true,
            Self::Json => false,
        }
    }

    /// Whether a terminal gets screens of its own in this format.
    pub fn has_screens(&self) -> bool {
        matches!(self, Self::Text { arrangement, .. } if *arrangement != Arrangement::Perfs)
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. })
    }
}

/// A buffer is sized for this many rows where their number is not known beforehand.
const SUPPOSED_ROWS: usize = 1000;

const CLEAR_SCREEN: &[u8] = b"\x1b[H\x1b[2J";

type Out = BufWriter<Stream>;

/// A writer prints the sheets of one layout in one format.
trait Writer {
    /// Gets ready for sheets whose rows are those of `layout`, which is otherwise as before.
    fn change_rows(&mut self, layout: &Layout);

    fn write(&mut self, sheet: &Sheet, out: &mut Out) -> io::Result<()>;
}

/// A printer sends each sheet to a stream, in one write where it can.
pub struct Printer {
    writer: Box<dyn Writer>,
    /// The rows that the writer is ready for.
    rows: Rows,
    /// Whether the writer takes rows as they come, and so must be given only the largest tasks.
    folds_tasks: bool,
    out: Out,
}

impl Printer {
    pub fn new(layout: &Layout, format: &Format, stream: Stream) -> Self {
        let on_terminal = stream.is_terminal();
        let mut folds_tasks = layout.aggregation.is_by_task() && layout.view.top.is_some();
        let writer: Box<dyn Writer> = match format {
            &Format::Text {
                big_numbers,
                clear,
                arrangement,
            } => {
                // Merged ranks keep the view of their runs, but not the tasks.
                let is_tree = layout.view.tree && layout.aggregation.is_by_task();
                let is_wide = arrangement == Arrangement::Wide || is_tree;
                if is_wide || (on_terminal && format.has_screens()) {
                    folds_tasks = false;
                    let look = terminal::Look::new(&stream, big_numbers, clear);
                    Box::new(terminal::Terminal::new(layout, look, is_wide))
                } else {
                    let marks = numbers::Punctuation::of_locale(big_numbers);
                    Box::new(text::Text::new(layout, marks, clear))
                }
            }
            Format::Csv {
                separator,
                summary_label,
                name,
            } => {
                let separator = csv::Separator::new(separator, on_terminal);
                Box::new(csv::Csv::new(layout, separator, *summary_label, *name))
            }
            Format::Json => Box::new(json::Json::new(layout)),
        };
        // The buffer has room for a whole sheet. Pages that are never filled cost nothing.
        let rows = match layout.rows.len() {
            0 => SUPPOSED_ROWS,
            rows => rows,
        };
        let lines = rows * (layout.columns.len() + layout.metrics.len());
        let room = (4096 + 256 * lines).min(4 << 20);
        Self {
            writer,
            rows: layout.rows.clone(),
            folds_tasks,
            out: BufWriter::with_capacity(room, stream),
        }
    }

    pub fn print(&mut self, sheet: &Sheet) -> io::Result<()> {
        if self.folds_tasks {
            return self.print_rows(&Ranking::of(sheet, Summing::WithoutTotal).sheet);
        }
        self.print_rows(sheet)
    }

    fn print_rows(&mut self, sheet: &Sheet) -> io::Result<()> {
        if self.rows != sheet.layout.rows {
            self.rows.clone_from(&sheet.layout.rows);
            self.writer.change_rows(&sheet.layout);
        }
        self.writer.write(sheet, &mut self.out)?;
        self.out.flush()
    }
}

/// This prints notes beside the counts. With a machine format only warnings appear, behind `# `.
#[derive(Clone)]
pub struct Notes {
    pub stream: Stream,
    /// Whether the counts are printed as text.
    pub with_text: bool,
    /// Whether notes that go with text are fitted to a terminal, if the stream is one.
    pub may_wrap: bool,
}

impl Notes {
    pub fn warn(&self, text: impl Display) {
        if self.with_text {
            self.line("warning", text);
        } else {
            self.line("# warning", text);
        }
    }

    pub fn show<'a>(&self, notes: impl IntoIterator<Item = &'a Note>) {
        for note in notes {
            match note {
                Note::Warning(text) => self.warn(Printable(text)),
                Note::Hint(text) if self.with_text => self.line("note", Printable(text)),
                Note::Hint(_) => {}
            }
        }
    }

    fn line(&self, label: &str, text: impl Display) {
        // Nothing useful can be done about a note that cannot be written.
        let _ = if self.with_text && self.may_wrap && self.stream.is_terminal() {
            terminal::write_note(&self.stream, label, text)
        } else {
            writeln!(self.stream.clone(), "{label}: {text}")
        };
    }
}

/// Why a metric has no value although each of its operands has one.
pub fn why_undefined(may_give_nan: bool) -> &'static str {
    if may_give_nan {
        "its formula gives NaN, or divides by zero"
    } else {
        "it divides by zero"
    }
}

/// perf's label for a metric's value: `faults/sec  page_faults_per_second`.
fn metric_label(layout: &Layout, metric: &LayoutMetric) -> String {
    let mut label = if metric.unit.is_empty() {
        metric.name.clone()
    } else {
        format!("{}  {}", metric.unit, metric.name)
    };
    // Under `--metric-only` there is no event's line to name the cgroup.
    if let Some(cgroup) = &metric.cgroup
        && layout.view.metric_only
    {
        label += &format!(" [{cgroup}]");
    }
    label
}
