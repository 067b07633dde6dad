//! A frame as it is saved. Beside each tally go its name and what pmuctl made of it, so that other
//! programs need neither look up positions nor redo the arithmetic.

use serde::ser::SerializeSeq;
use serde::{Serialize, Serializer};

use super::bucket;
use crate::results::reading::{Tally, Value};
use crate::results::{
    Clock, Cover, Frame, LayoutColumn, LayoutColumnId, LayoutMetricId, RowId, Rows, Sheet,
};

/// A record is a frame in the form in which it is written. Serializing it allocates nothing.
#[derive(Serialize)]
pub(super) struct Record<'a> {
    clock: &'a Clock,
    #[serde(skip_serializing_if = "Option::is_none")]
    cover: Option<&'a Cover>,
    #[serde(skip_serializing_if = "Option::is_none")]
    buckets: Option<&'a Rows>,
    counts: Counts<'a>,
    metrics: Figures<'a>,
}

impl<'a> Record<'a> {
    /// `sheet` must have been filled from `frame`.
    pub fn new(frame: &'a Frame, sheet: &'a Sheet) -> Self {
        Self {
            clock: &frame.clock,
            cover: frame.cover.as_ref(),
            buckets: frame.rows.as_deref(),
            counts: Counts { frame, sheet },
            metrics: Figures { sheet },
        }
    }
}

/// This is written as an array with an entry for each event in each row.
struct Counts<'a> {
    frame: &'a Frame,
    sheet: &'a Sheet,
}

impl Serialize for Counts<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let layout = &self.sheet.layout;
        let mut array = serializer.serialize_seq(None)?;
        for row in layout.rows.indices() {
            for column in layout.columns.indices() {
                let tally = &self.frame.cells[layout.cell_index(row, column)];
                array.serialize_element(&CountEntry::new(self.sheet, row, column, tally))?;
            }
        }
        array.end()
    }
}

/// This is written as an array with an entry for each metric in each row.
struct Figures<'a> {
    sheet: &'a Sheet,
}

impl Serialize for Figures<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let layout = &self.sheet.layout;
        let mut array = serializer.serialize_seq(None)?;
        for row in layout.rows.indices() {
            for metric in layout.metrics.indices() {
                array.serialize_element(&MetricEntry::new(self.sheet, row, metric))?;
            }
        }
        array.end()
    }
}

/// An entry's status says how far its value can be trusted, or why it has none.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum EntryStatus {
    Counted,
    Estimated,
    Incomplete,
    NotCounted,
    NotSupported,
    /// The event does not apply to this row.
    Absent,
}

/// This is one event's entry in a saved frame.
#[derive(Serialize)]
struct CountEntry<'a> {
    event: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cgroup: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hidden: bool,
    status: EntryStatus,
    value: Option<Amount>,
    unit: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    margin_percent: Option<f64>,
    tally: Option<&'a Tally>,
}

impl<'a> CountEntry<'a> {
    fn new(sheet: &'a Sheet, row: RowId, id: LayoutColumnId, tally: &'a Tally) -> Self {
        let column = &sheet.layout.columns[id];
        let value = sheet.cell(row, id).map(|cell| match cell.value {
            // The view may have left the cell unscaled, but a saved value is always scaled.
            Value::Estimated { .. } | Value::Incomplete(_) => tally.value(),
            value => value,
        });
        let status = match value {
            Some(Value::Counted(_)) => EntryStatus::Counted,
            Some(Value::Estimated { .. }) => EntryStatus::Estimated,
            Some(Value::Incomplete(_)) => EntryStatus::Incomplete,
            Some(Value::NotCounted) => EntryStatus::NotCounted,
            Some(Value::NotSupported) => EntryStatus::NotSupported,
            None => EntryStatus::Absent,
        };
        let margin = match value {
            Some(Value::Estimated { margin, .. }) => margin,
            _ => None,
        };
        let count = value.and_then(Value::count);
        let had_counters = *tally != Tally::default();
        Self {
            event: &column.name,
            bucket: bucket(&sheet.layout, row),
            cgroup: column.cgroup.as_deref(),
            hidden: !column.shown,
            status,
            value: count.map(|count| Amount::new(count, column)),
            unit: &column.unit,
            margin_percent: margin.map(|margin| 100.0 * margin),
            tally: had_counters.then_some(tally),
        }
    }
}

/// An amount is a count in its event's unit. One that needs no scaling keeps all of its 64 bits.
#[derive(Serialize)]
#[serde(untagged)]
enum Amount {
    Plain(u64),
    InUnit(f64),
}

impl Amount {
    fn new(count: u64, column: &LayoutColumn) -> Self {
        if column.scale == 1.0 {
            Self::Plain(count)
        } else {
            Self::InUnit(column.in_unit(count))
        }
    }
}

/// This is one metric's entry in a saved frame.
#[derive(Serialize)]
struct MetricEntry<'a> {
    metric: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cgroup: Option<&'a str>,
    status: EntryStatus,
    value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    margin: Option<f64>,
    unit: &'a str,
}

impl<'a> MetricEntry<'a> {
    fn new(sheet: &'a Sheet, row: RowId, id: LayoutMetricId) -> Self {
        let metric = &sheet.layout.metrics[id];
        let figure = sheet.figure(row, id);
        let status = match figure.value() {
            Some(_) if figure.is_estimate() => EntryStatus::Estimated,
            Some(_) => EntryStatus::Counted,
            None => EntryStatus::NotCounted,
        };
        Self {
            metric: &metric.name,
            bucket: bucket(&sheet.layout, row),
            cgroup: metric.cgroup.as_deref(),
            status,
            value: figure.value(),
            margin: figure.margin(),
            unit: &metric.unit,
        }
    }
}
