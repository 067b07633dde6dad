//! A grid's columns of events and metrics, and how they are fitted to a width.

use super::{GAP, headings};
use crate::cli::output::numbers::Punctuation;
use crate::cli::output::terminal::amount::{Amount, Precision};
use crate::cli::output::terminal::legend::Mark;
use crate::cli::output::terminal::names::{self, NamedMetric};
use crate::cli::output::terminal::pen::width_of;
use crate::results::{Layout, LayoutColumnId, RowId, Sheet, Source};

/// A density is one of the steps by which a grid gives up detail until it fits.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Density {
    /// It has every digit, error bars, and headings of one line.
    Roomy,
    /// Its headings are broken into lines.
    Folded,
    /// Its numbers and headings are short too.
    Short,
    /// It has no error bars, though estimates are still marked.
    Bare,
}

impl Density {
    pub fn precision(self) -> Precision {
        match self {
            Self::Roomy | Self::Folded => Precision::Full,
            Self::Short | Self::Bare => Precision::Short,
        }
    }
}

/// This is what a grid's column shows.
enum Content {
    Event(LayoutColumnId),
    Metric(Box<NamedMetric>),
}

/// This says how soon a column is left out for want of room.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Importance {
    AskedFor,
    /// It is a ratio of two events that came unasked, such as IPC.
    Ratio,
    /// It is an event over time that came unasked, and says little more than the count.
    Rate,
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
    importance: Importance,
    heading: String,
    short_heading: String,
    widest: Widest,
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
        for event in names::events(layout) {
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
                    "insn_per_cycle" => Importance::Ratio,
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
        let widest = &mut self.widest;
        widest.full = widest.full.max(width_of(full.number));
        widest.short = widest.short.max(width_of(short.number));
        widest.flag = widest.flag.max(full.flag().len());
        widest.noise = widest.noise.max(width_of(full.noise));
        widest.error_bar = widest.error_bar.max(width_of(full.error_bar));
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
            Density::Roomy | Density::Folded => &self.heading,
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

    pub fn width(&self, density: Density) -> usize {
        let number = match density.precision() {
            Precision::Full => self.widest.full,
            Precision::Short => self.widest.short,
        };
        let heading = match density {
            Density::Roomy => width_of(&self.heading),
            _ => headings::narrowest(self.heading(density)),
        };
        heading.max(number + self.tail_width(density))
    }
}

/// Gives each column its band, and returns the least density at which they fit `room`.
///
/// Past the last density, the ratios that nobody asked for are left out. If even that is not
/// enough, the columns are dealt into several bands, one under another.
pub fn fit(columns: &mut [GridColumn], room: usize) -> Density {
    for density in [Density::Roomy, Density::Folded, Density::Short] {
        if total_width(columns, density, None) <= room {
            deal(columns, density, room);
            return density;
        }
    }
    let density = Density::Bare;
    let mut taken = total_width(columns, density, Some(Importance::AskedFor));
    if taken > room {
        deal(columns, density, room);
        return density;
    }
    for importance in [Importance::AskedFor, Importance::Ratio, Importance::Rate] {
        for column in columns.iter_mut() {
            if column.importance != importance {
                continue;
            }
            let width = GAP + column.width(density);
            if importance == Importance::AskedFor {
                column.band = Some(0);
            } else if taken + width <= room {
                column.band = Some(0);
                taken += width;
            } else {
                column.band = None;
            }
        }
    }
    density
}

/// The width of all the columns, or of those of one importance.
fn total_width(columns: &[GridColumn], density: Density, only: Option<Importance>) -> usize {
    let mut total = 0;
    for column in columns {
        if only.is_none_or(|importance| importance == column.importance) {
            total += GAP + column.width(density);
        }
    }
    total
}

/// Fills one band after another.
fn deal(columns: &mut [GridColumn], density: Density, room: usize) {
    let mut band = 0;
    let mut taken = 0;
    for column in columns {
        let width = GAP + column.width(density);
        if taken > 0 && taken + width > room {
            band += 1;
            taken = 0;
        }
        column.band = Some(band);
        taken += width;
    }
}
