//! The usual screen: a line for each event with its ratios, and then one for each metric.

use std::io;

use super::amount::{self, Amount, Precision};
use super::legend::{Legend, Mark};
use super::names::{self, NamedEvent, NamedMetric};
use super::pen::{PLAIN, Pen, width_of};
use super::{INDENT, Look, styles};
use crate::cli::output::numbers::{self, Digits, Punctuation};
use crate::cli::output::why_undefined;
use crate::results::reading::{FULL_SHARE, Value};
use crate::results::{Aggregation, Cell, Figure, Layout, Missing, RowId, Sheet, When};
use crate::text::Printable;

/// The spaces between two columns.
const GAP: usize = 2;
/// However much else there is, a name may take this many columns before it gets a line to itself.
const LEAST_FOR_NAMES: usize = 16;
/// Intervals leave room for counts like this, so that their columns seldom move.
const USUAL_COUNT: &str = "9,999,999";

/// These are the widths of the widest texts that each of a list's columns has held.
#[derive(Default)]
struct Widest {
    time: usize,
    row: usize,
    name: usize,
    number: usize,
    unit: usize,
    noise: usize,
    error_bar: usize,
    share: usize,
    ratio: usize,
    /// All that follows a ratio's number.
    after_ratio: usize,
}

/// These are the places where a list's columns begin or end on one screen.
#[derive(Clone, Copy)]
struct Stops {
    /// Only intervals have a time.
    time_end: Option<usize>,
    row_start: usize,
    row_end: usize,
    name_start: usize,
    name_end: usize,
    number_end: usize,
    noise_end: usize,
    error_bar_end: usize,
    share_end: usize,
    /// If there is no room for ratios beside their events, they go under them.
    ratio_end: Option<usize>,
}

/// An item is what one line of a list is about.
#[derive(Clone, Copy)]
enum Item<'a> {
    Event(RowId, &'a NamedEvent, &'a Cell),
    Metric(RowId, &'a NamedMetric),
}

/// This holds the names of all that a list shows.
struct Names {
    /// These are in the order of their columns.
    events: Vec<NamedEvent>,
    /// These are the ratios that go with events.
    ratios: Vec<NamedMetric>,
    /// These have lines of their own.
    metrics: Vec<NamedMetric>,
}

/// A list prints the events of one layout, and its metrics apart from those of the top-down tree.
pub struct List {
    names: Names,
    widest: Widest,
}

impl Names {
    fn items<'a>(&'a self, sheet: &'a Sheet) -> impl Iterator<Item = Item<'a>> {
        let events = sheet.lines().filter_map(move |line| {
            let (column, cell) = line.event?;
            // One line says that an event is not supported, whatever the number of rows.
            if cell.value == Value::NotSupported && line.row != RowId::FIRST {
                return None;
            }
            let index = self
                .events
                .binary_search_by_key(&column, |event| event.column);
            Some(Item::Event(line.row, &self.events[index.ok()?], cell))
        });
        let rows = sheet.layout.rows.indices();
        let rows = rows.filter(|&row| !super::is_hidden(sheet, row));
        let metrics = rows.flat_map(|row| {
            let metrics = self.metrics.iter();
            metrics.map(move |metric| Item::Metric(row, metric))
        });
        events.chain(metrics)
    }

    /// The ratios that go with an event, and have a value in this row.
    fn ratios<'a>(
        &'a self,
        sheet: &'a Sheet,
        row: RowId,
        event: &'a NamedEvent,
        punctuation: &'a Punctuation,
    ) -> impl Iterator<Item = (&'a NamedMetric, Amount)> {
        let ratios = self.ratios.iter().filter(|ratio| ratio.goes_with(event));
        ratios.filter_map(move |ratio| {
            let figure = ratio.figure(sheet, row);
            figure.value()?;
            let amount = Amount::of_figure(figure, &ratio.metric, Precision::Full, punctuation);
            Some((ratio, amount))
        })
    }
}

impl List {
    pub fn new(layout: &Layout) -> Self {
        let mut names = Names {
            events: Vec::new(),
            ratios: Vec::new(),
            metrics: Vec::new(),
        };
        if !layout.view.metric_only {
            names.events = names::events(layout);
        }
        for metric in names::metrics(layout) {
            if names.events.iter().any(|event| metric.goes_with(event)) {
                names.ratios.push(metric);
            } else if metric.metric.depth.is_none() {
                names.metrics.push(metric);
            }
        }
        Self {
            names,
            widest: Widest::default(),
        }
    }

    /// Returns how many events and metrics it wrote.
    pub fn write(
        &mut self,
        sheet: &Sheet,
        look: &Look,
        legend: &mut Legend,
        pen: &mut Pen,
    ) -> io::Result<usize> {
        if sheet.when == When::Total {
            self.widest = Widest::default();
        }
        self.measure(sheet, &look.punctuation);
        let mut page = Page {
            sheet,
            punctuation: &look.punctuation,
            stops: self.widest.stops(sheet.when, pen.width),
            legend,
            pen,
        };
        let mut written = 0;
        let mut follows_event = false;
        for item in self.names.items(sheet) {
            match item {
                Item::Event(row, event, cell) => {
                    page.lead(row, cell.value != Value::NotSupported, written == 0)?;
                    page.event(event, cell)?;
                    for (index, (ratio, amount)) in
                        (self.names.ratios(sheet, row, event, &look.punctuation)).enumerate()
                    {
                        page.ratio(ratio, &amount, index == 0)?;
                    }
                    page.spread(event, cell)?;
                }
                Item::Metric(row, metric) => {
                    if follows_event && sheet.when == When::Total {
                        page.pen.end_line()?;
                    }
                    page.lead(row, true, written == 0)?;
                    page.metric(row, metric)?;
                }
            }
            page.pen.end_line()?;
            follows_event = matches!(item, Item::Event(..));
            written += 1;
        }
        Ok(written)
    }

    /// No column narrows between intervals, so that they line up.
    fn measure(&mut self, sheet: &Sheet, punctuation: &Punctuation) {
        let widest = &mut self.widest;
        if sheet.when == When::Interval {
            let time = amount::timestamp(sheet.clock.elapsed, punctuation);
            widen(&mut widest.time, format_args!("{time:>7} s"));
            widen(&mut widest.number, USUAL_COUNT);
        }
        for item in self.names.items(sheet) {
            let (Item::Event(row, ..) | Item::Metric(row, _)) = item;
            widen(&mut widest.row, Printable(row_label(sheet, row)));
            match item {
                Item::Event(row, event, cell) => {
                    let amount = count(sheet, event, cell, punctuation);
                    widen(&mut widest.name, &event.name);
                    widen(&mut widest.number, amount.number);
                    widen(&mut widest.unit, &event.unit);
                    widen(&mut widest.noise, amount.noise);
                    widen(&mut widest.error_bar, amount.error_bar);
                    widen(&mut widest.share, share(cell, punctuation));
                    for (ratio, amount) in self.names.ratios(sheet, row, event, punctuation) {
                        widen(&mut widest.ratio, amount.number);
                        let space = if amount.error_bar.is_empty() { "" } else { " " };
                        let rest = format_args!("{space}{} {}", amount.error_bar, ratio.unit);
                        widen(&mut widest.after_ratio, rest);
                    }
                }
                Item::Metric(row, metric) => {
                    widen(&mut widest.name, &metric.name);
                    widen(
                        &mut widest.number,
                        figure(sheet, row, metric, punctuation).number,
                    );
                }
            }
        }
    }
}

fn widen(widest: &mut usize, text: impl std::fmt::Display) {
    *widest = width_of(text).max(*widest);
}

impl Widest {
    fn stops(&self, when: When, width: usize) -> Stops {
        let after = |gap, width| if width > 0 { gap + width } else { 0 };
        let time_end = (when == When::Interval).then_some(self.time);
        let row_start = time_end.map_or(INDENT, |end| end + GAP);
        let row_width = self.row.min(width / 4);
        let name_start = row_start + after(GAP, row_width);

        let unit = after(1, self.unit);
        let noise = after(GAP, self.noise);
        let error_bar = after(GAP, self.error_bar);
        let share = after(GAP, self.share);
        let ratios = GAP + self.ratio + self.after_ratio;
        let others = name_start + GAP + self.number + unit + noise + error_bar + share;
        let has_room_for_ratios = others + self.name + ratios <= width;
        let number = if has_room_for_ratios {
            self.number
        } else {
            self.number.max(self.ratio)
        };
        let room_for_names = width.saturating_sub(others + number - self.number);

        let name_end = name_start + self.name.min(room_for_names.max(LEAST_FOR_NAMES));
        let number_end = name_end + GAP + number;
        let noise_end = number_end + unit + noise;
        let share_end = noise_end + error_bar + share;
        Stops {
            time_end,
            row_start,
            row_end: row_start + row_width,
            name_start,
            name_end,
            number_end,
            noise_end,
            error_bar_end: noise_end + error_bar,
            share_end,
            ratio_end: has_room_for_ratios.then_some(share_end + GAP + self.ratio),
        }
    }
}

/// A page writes the parts of one sheet's lines, each at its stop.
struct Page<'a, 'pen> {
    sheet: &'a Sheet,
    punctuation: &'a Punctuation,
    stops: Stops,
    legend: &'a mut Legend,
    pen: &'a mut Pen<'pen>,
}

impl Page<'_, '_> {
    /// Writes when and where a line was counted. An interval's time is on its first line only.
    fn lead(&mut self, row: RowId, has_row: bool, is_first: bool) -> io::Result<()> {
        if let Some(end) = self.stops.time_end
            && is_first
        {
            let time = amount::timestamp(self.sheet.clock.elapsed, self.punctuation);
            self.pen.put_right(end, PLAIN, format_args!("{time} s"))?;
        }
        self.pen.move_to(self.stops.row_start)?;
        self.pen.hang_here();
        if has_row {
            self.pen.put(PLAIN, Printable(row_label(self.sheet, row)))?;
        }
        self.pen.move_to(self.stops.row_end)
    }

    fn name_and_number(&mut self, name: &str, amount: &Amount) -> io::Result<()> {
        self.pen.move_to(self.stops.name_start)?;
        self.pen.hang_here();
        self.pen.put(styles::NAME, name)?;
        self.pen.move_to(self.stops.name_end)?;
        self.pen
            .put_right(self.stops.number_end, amount.style, amount.number)
    }

    fn event(&mut self, event: &NamedEvent, cell: &Cell) -> io::Result<()> {
        let amount = count(self.sheet, event, cell, self.punctuation);
        self.name_and_number(&event.name, &amount)?;
        if cell.value.count().is_none() {
            return Ok(());
        }
        self.legend.add_all(amount.marks);
        self.pen.skip(1);
        self.pen.put(PLAIN, &event.unit)?;
        for (text, end, mark) in [
            (amount.noise, self.stops.noise_end, Some(Mark::Noise)),
            (
                amount.error_bar,
                self.stops.error_bar_end,
                Some(Mark::ErrorBar),
            ),
            (share(cell, self.punctuation), self.stops.share_end, None),
        ] {
            if text.is_empty() {
                continue;
            }
            self.pen.put_right(end, styles::FAINT, text)?;
            if let Some(mark) = mark {
                self.legend.add(mark);
            }
        }
        Ok(())
    }

    fn ratio(&mut self, ratio: &NamedMetric, amount: &Amount, is_first: bool) -> io::Result<()> {
        if self.stops.ratio_end.is_none() || !is_first {
            self.pen.end_line()?;
        }
        let end = self.stops.ratio_end.unwrap_or(self.stops.number_end);
        self.pen.put_right(end, amount.style, amount.number)?;
        self.after_figure(ratio, amount)
    }

    fn metric(&mut self, row: RowId, metric: &NamedMetric) -> io::Result<()> {
        let amount = figure(self.sheet, row, metric, self.punctuation);
        self.name_and_number(&metric.name, &amount)?;
        let Figure::Missing(why) = metric.figure(self.sheet, row) else {
            return self.after_figure(metric, &amount);
        };
        let (name, reason) = match why {
            Missing::Lacking => (metric.metric.lacking.as_deref().unwrap_or_default(), ""),
            Missing::Operand(column) => (&*self.sheet.layout.columns[column].name, " is missing"),
            Missing::Away => ("", "the target never ran on its CPUs"),
            Missing::DividesByZero => ("", why_undefined(metric.metric.may_give_nan())),
        };
        self.pen.skip(1);
        self.pen.hang_here();
        let name = Printable(name);
        self.pen
            .prose(styles::FAINT, format_args!("({name}{reason})"))
    }

    fn after_figure(&mut self, metric: &NamedMetric, amount: &Amount) -> io::Result<()> {
        self.pen.hang_here();
        amount.write_tail(self.legend, self.pen)?;
        self.pen.skip(1);
        self.pen.put(PLAIN, &metric.unit)
    }

    /// Says how the ranks of a parallel job shared a count.
    fn spread(&mut self, event: &NamedEvent, cell: &Cell) -> io::Result<()> {
        let Some(spread) = cell.spread else {
            return Ok(());
        };
        let column = &self.sheet.layout.columns[event.column];
        let least = amount::count(spread.minimum, column, Precision::Full, self.punctuation);
        let most = amount::count(spread.maximum, column, Precision::Full, self.punctuation);
        let imbalance = self.punctuation.apply(&numbers::fixed(spread.imbalance, 1));
        let rank = spread.worst_rank;
        self.pen.end_line()?;
        self.pen.move_to(self.stops.name_start + INDENT)?;
        self.pen.hang_here();
        self.pen.prose(
            styles::FAINT,
            format_args!("min {least}, max {most} on rank {rank}, imbalance {imbalance}%"),
        )
    }
}

fn row_label(sheet: &Sheet, row: RowId) -> &str {
    match sheet.layout.aggregation {
        Aggregation::Global => "",
        _ => &sheet.layout.rows[row].label,
    }
}

/// A list has the room to say in words why there is no count.
fn count(sheet: &Sheet, event: &NamedEvent, cell: &Cell, punctuation: &Punctuation) -> Amount {
    let layout = &sheet.layout;
    let column = &layout.columns[event.column];
    match cell.value {
        Value::NotSupported => Amount::in_words("not supported"),
        Value::NotCounted => Amount::in_words("not counted"),
        _ => Amount::of_cell(cell, column, layout.view, Precision::Full, punctuation),
    }
}

fn figure(sheet: &Sheet, row: RowId, metric: &NamedMetric, punctuation: &Punctuation) -> Amount {
    match metric.figure(sheet, row) {
        Figure::Missing(_) => Amount::in_words("no value"),
        known => Amount::of_figure(known, &metric.metric, Precision::Full, punctuation),
    }
}

/// The share of the time that was counted, rounded down, unless it is all or there is no count.
fn share(cell: &Cell, punctuation: &Punctuation) -> Digits {
    if cell.share == FULL_SHARE || cell.value.count().is_none() {
        return Digits::new();
    }
    match cell.share / 100 {
        0 => {
            let share = punctuation.apply(&numbers::share(cell.share));
            numbers::digits(format_args!("{share}% counted"))
        }
        percent => numbers::digits(format_args!("{percent}% counted")),
    }
}
