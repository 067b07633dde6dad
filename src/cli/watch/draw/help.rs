//! What the screen says of its own keys and marks.

use ratatui::style::Stylize;
use ratatui::text::Line;

use super::numbers::UNDEFINED;
use super::sparkline::{ESTIMATED_BARS, PARTIAL_BARS};
use crate::cli::output::terminal::legend::Mark;
use crate::cli::watch::lineup::TableLine;
use crate::cli::watch::scene::{Page, Scene};
use crate::results::Note;
use crate::results::dashboard::Indication;
use crate::text::Printable;

/// How far the explanations are from the left edge.
const INDENT: usize = 12;

/// The keys that do something now, or as many of the more important ones as fit.
pub fn keys(scene: &Scene, width: usize) -> Line<'static> {
    let mut keys = Vec::new();
    if scene.page == Page::Help {
        keys.extend([("?", "back"), ("↑↓", "scroll")]);
    } else {
        let pause = if scene.paused.is_some() {
            "resume"
        } else {
            "pause"
        };
        keys.extend([("q", "quit"), ("?", "help"), ("p", pause), ("s", "sort")]);
        keys.push(("↑↓", "scroll"));
        if scene.lineup.has_rows {
            keys.push(("←→", "focus"));
        }
        if scene.can_hide_events() {
            keys.push(("e", "events"));
        }
        keys.push(("r", "reverse"));
    }
    let mut line = Line::default();
    for (key, action) in keys {
        let entry = Line::from_iter([
            format!(" {key}").bold().yellow(),
            format!(" {action} ").into(),
        ]);
        if line.width() + entry.width() > width {
            break;
        }
        line.spans.extend(entry.spans);
    }
    line
}

/// A sign is one of the marks that the table can have, in its numbers and its sparklines alike.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Sign {
    Estimate,
    Part,
    Unknown,
    Undefined,
    PastThreshold,
    AssumedLatency,
}

impl Sign {
    const ALL: [Self; 6] = [
        Self::Estimate,
        Self::Part,
        Self::Unknown,
        Self::Undefined,
        Self::PastThreshold,
        Self::AssumedLatency,
    ];

    fn signs(self) -> String {
        match self {
            Self::Estimate => format!("{}{}", Mark::Estimate.sign(), ESTIMATED_BARS[2]),
            Self::Part => format!("{}{}", Mark::Incomplete.sign(), PARTIAL_BARS[2]),
            Self::Unknown => Mark::Unknown.sign().into(),
            Self::Undefined => UNDEFINED.into(),
            Self::PastThreshold => Mark::PastThreshold.sign().into(),
            Self::AssumedLatency => Mark::AssumedLatency.sign().into(),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Estimate => "estimate",
            Self::Part => "incomplete",
            Self::Unknown => "not counted",
            Self::Undefined => "no value",
            Self::PastThreshold => "past threshold",
            Self::AssumedLatency => "assumed latency",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Estimate => "the event took turns on the counters, and was scaled up",
            Self::Part => "some of the time is missing, so the truth may be more",
            Self::Unknown => "it is not known, and need not be 0",
            Self::Undefined => "it divides by zero, or nothing ran on its kind of core",
            Self::PastThreshold => "the metric's table says that this deserves attention",
            Self::AssumedLatency => "the metric rests on a table's figure for a latency",
        }
    }

    fn is_on(self, line: TableLine) -> bool {
        let TableLine::Gauge { caption, gauge, .. } = line else {
            return false;
        };
        match self {
            Self::Estimate => gauge.doubts().is_estimate,
            Self::Part => gauge.doubts().is_part,
            Self::Unknown => gauge.recent().any(|past| past == Indication::Unknown),
            Self::Undefined => gauge.recent().any(|past| past == Indication::Undefined),
            Self::PastThreshold => {
                matches!(gauge.now(), Indication::Known(magnitude) if magnitude.is_past_threshold)
            }
            Self::AssumedLatency => caption.assumes_latency,
        }
    }
}

/// Names the marks that some of these lines have. It is empty if they have none.
pub fn legend(lines: &[TableLine]) -> Line<'static> {
    let mut legend = Line::default();
    for mark in Sign::ALL {
        if lines.iter().any(|&line| mark.is_on(line)) {
            legend.push_span(mark.signs());
            legend.push_span(format!(" {}  ", mark.name()).dim());
        }
    }
    legend
}

/// The whole of the help page, wrapped to a width.
pub fn page(scene: &Scene, width: usize) -> Vec<Line<'static>> {
    let mut page = HelpPage {
        lines: Vec::new(),
        width,
    };
    if !scene.notes.is_empty() {
        page.heading("Notes");
    }
    for note in &scene.notes {
        match note {
            Note::Warning(text) => page.entry("warning", &Printable(text).to_string()),
            Note::Hint(text) => page.entry("note", &Printable(text).to_string()),
        }
    }

    page.heading("Keys");
    if scene.has_command {
        page.entry(
            "q",
            "Send the command SIGTERM, and print its output and the totals",
        );
    } else {
        page.entry("q", "Quit, and print the totals");
    }
    page.entry("p, Space", "Pause the screen; counting goes on");
    page.entry("s, r", "Sort by the next column; reverse the order");
    page.entry("↑ ↓, k j", "Scroll; so do PgUp, PgDn, Home and End");
    page.entry(
        "← →",
        "With rows, show one event or metric of each, and sort by it",
    );
    page.entry("e", "Show or hide the events behind the metrics");
    page.entry("Ctrl-L", "Draw the screen again");

    page.heading("Columns");
    page.entry(
        "now",
        "The latest interval; /s is for each second of wall time",
    );
    page.entry(
        "mean",
        "All intervals; a metric's is worked out from their summed counts",
    );
    page.entry("peak", "The highest interval");
    page.entry(
        "last",
        "A bar for each interval, from 0 to the highest in its line",
    );

    page.heading("Marks");
    for mark in Sign::ALL {
        page.entry(
            &mark.signs(),
            &format!("{}: {}", mark.name(), mark.meaning()),
        );
    }
    page.lines
}

/// This is the help page while it is being written.
struct HelpPage {
    lines: Vec<Line<'static>>,
    width: usize,
}

impl HelpPage {
    fn heading(&mut self, text: &'static str) {
        if !self.lines.is_empty() {
            self.lines.push(Line::default());
        }
        self.lines.push(text.bold().into());
    }

    fn entry(&mut self, mut term: &str, text: &str) {
        for part in textwrap::wrap(text, self.width.saturating_sub(INDENT).max(1)) {
            let margin = format!("  {term:width$}", width = INDENT - 2);
            self.lines
                .push(Line::from_iter([margin.yellow(), part.into_owned().into()]));
            term = "";
        }
    }
}
