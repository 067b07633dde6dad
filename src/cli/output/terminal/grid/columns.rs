//! A grid's columns of events and metrics.

use super::fit::{Density, Importance};
use super::headings;
use crate::cli::output::numbers::Punctuation;
use crate::cli::output::terminal::amount::{Amount, Precision};
use crate::cli::output::terminal::legend::{Mark, Marks};
use crate::cli::output::terminal::names::{self, NamedMetric};
use crate::cli::output::terminal::pen::width_of;
use crate::results::{Layout, LayoutColumnId, RowId, Sheet, Source, Target};

/// This is what a grid's column shows.
enum Content {
    Event(LayoutColumnId),
    Metric(Box<NamedMetric>),
}

/// These are the widths of the widest amounts that a column has held.
#[derive(Clone, Copy, Default)]
struct Widest {
    full: usize,
    short: usize,
    flag: usize,
    noise: usize,
    error_bar: usize,
}

/// A grid's column shows one event or one metric.
pub struct GridColumn {
    content: Content,
    pub importance: Importance,
    heading: String,
    short_heading: String,
    widest: Widest,
    /// These are the marks of all the amounts that it has held.
    marks: Marks,
    /// The width that it has been given.
    pub width: usize,
    /// Which of the tables it is in, where one is too narrow for all. It is in none if left out.
    pub band: Option<usize>,
    /// While the headings are written, these many bytes of its own are done.
    pub heading_done: usize,
}

/// Each event that can be counted is followed by its ratios. The metrics that were asked for come last.
pub fn of(layout: &Layout) -> Vec<GridColumn> {
    let mut columns = Vec::new();
    let mut metrics = names::metrics(layout);
    if !layout.view.metric_only {
        let mut events = names::events(layout);
        // A region's calls stand beside its name.
        events.sort_by_key(|event| layout.columns[event.column].source != Source::Calls);
        for event in events {
            let ratios = metrics.extract_if(.., |metric| metric.goes_with(&event));
            let ratios = Vec::from_iter(ratios);
            if layout.columns[event.column].source == Source::Unsupported {
                continue;
            }
            let heading = match event.unit.as_str() {
                "" => event.name,
                unit => format!("{}({unit})", event.name),
            };
            let content = Content::Event(event.column);
            columns.push(GridColumn::new(content, Importance::AskedFor, heading));
            for ratio in ratios {
                let importance = match ratio.metric.bare_name.as_str() {
                    "insn_per_cycle" => Importance::Ipc,
                    "CPUs_utilized" if !matches!(layout.target, Target::Cpus(_)) => {
                        Importance::Ratio
                    }
                    _ if ratio.metric.is_percentage => Importance::Ratio,
                    _ => Importance::Rate,
                };
                columns.push(GridColumn::of_metric(ratio, importance));
            }
        }
    }
    for metric in metrics {
        columns.push(GridColumn::of_metric(metric, Importance::AskedFor));
    }
    columns
}

impl GridColumn {
    fn new(content: Content, importance: Importance, heading: String) -> Self {
        Self {
            content,
            importance,
            short_heading: headings::shortened(&heading),
            heading,
            widest: Widest::default(),
            marks: Marks::default(),
            width: 0,
            band: None,
            heading_done: 0,
        }
    }

    fn of_metric(metric: NamedMetric, importance: Importance) -> Self {
        let heading = metric.heading.clone();
        Self::new(Content::Metric(Box::new(metric)), importance, heading)
    }

    pub fn amount(
        &self,
        sheet: &Sheet,
        row: RowId,
        precision: Precision,
        punctuation: &Punctuation,
    ) -> Amount {
        let layout = &sheet.layout;
        match &self.content {
            Content::Event(id) => match sheet.cell(row, *id) {
                Some(cell) => {
                    let column = &layout.columns[*id];
                    Amount::of_cell(cell, column, layout.view, precision, punctuation)
                }
                None => Amount::absent(Mark::Inapplicable),
            },
            Content::Metric(named) => {
                let figure = named.figure(sheet, row);
                Amount::of_figure(figure, &named.metric, precision, punctuation)
            }
        }
    }

    /// Makes room for its amount in a row. A column never narrows, so that intervals line up.
    pub fn measure(&mut self, sheet: &Sheet, row: RowId, punctuation: &Punctuation) {
        let full = self.amount(sheet, row, Precision::Full, punctuation);
        let short = self.amount(sheet, row, Precision::Short, punctuation);
        self.marks.insert_all(full.marks);
        let widest = &mut self.widest;
        widest.full = widest.full.max(width_of(full.number));
        widest.short = widest.short.max(width_of(short.number));
        widest.flag = widest.flag.max(full.flag().len());
        widest.noise = widest.noise.max(width_of(full.noise));
        widest.error_bar = widest.error_bar.max(width_of(full.error_bar));
    }

    /// Forgets what it has held.
    pub fn reset(&mut self) {
        self.widest = Widest::default();
        self.marks = Marks::default();
    }

    /// All the marks that its heading and its amounts have at this density.
    pub fn marks(&self, density: Density) -> Marks {
        let mut marks = self.marks;
        if self.heading.contains(Mark::PerCpuSecond.sign()) {
            marks.insert(Mark::PerCpuSecond);
        }
        if self.widest.error_bar > 0 && density != Density::Bare {
            marks.insert(Mark::ErrorBar);
        }
        marks
    }

    /// Makes room for the usual amounts of later intervals, so that the headings seldom move.
    pub fn expect_more(&mut self) {
        let usual = match self.content {
            Content::Event(_) => "9,999,999",
            Content::Metric(_) => "999.99",
        };
        self.widest.full = self.widest.full.max(usual.len());
        self.widest.short = self.widest.short.max("9.99M".len());
    }

    pub fn heading(&self, density: Density) -> &str {
        match density {
            Density::Full => &self.heading,
            Density::Short | Density::Bare => &self.short_heading,
        }
    }

    /// The room that follows its numbers, for a flag, noise and an error bar.
    pub fn tail_width(&self, density: Density) -> usize {
        let with_space = |width| if width > 0 { width + 1 } else { 0 };
        let error_bar = match density {
            Density::Bare => 0,
            _ => with_space(self.widest.error_bar),
        };
        self.widest.flag + with_space(self.widest.noise) + error_bar
    }

    pub fn least_width(&self, density: Density) -> usize {
        let number = match density.precision() {
            Precision::Full => self.widest.full,
            Precision::Short => self.widest.short,
        };
        let heading = headings::narrowest(self.heading(density));
        heading.max(number + self.tail_width(density))
    }
}
