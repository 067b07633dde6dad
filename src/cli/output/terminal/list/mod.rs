//! The usual screen: a line for each event with its ratios, and then one for each metric.

mod page;
mod stops;

use std::fmt::Display;
use std::io;

use super::Look;
use super::amount::{self, Amount, Precision};
use super::legend::Legend;
use super::names::{self, NamedEvent, NamedMetric};
use super::pen::{Pen, width_of};
use crate::cli::output::numbers::Punctuation;
use crate::results::reading::Value;
use crate::results::{Cell, Layout, RowId, Sheet, When};
use crate::text::Printable;
use page::{Page, count, figure, row_label, share};
use stops::Widest;

/// Intervals leave room for counts like this, so that their columns seldom move.
const USUAL_COUNT: &str = "9,999,999";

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
            // It is enough to say once that an event is not supported.
            let is_repeat = line.row != RowId::FIRST || sheet.when == When::Interval;
            if cell.value == Value::NotSupported && is_repeat {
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
                    let ratios = self.names.ratios(sheet, row, event, &look.punctuation);
                    for (index, (ratio, amount)) in ratios.enumerate() {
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

fn widen(widest: &mut usize, text: impl Display) {
    *widest = width_of(text).max(*widest);
}
