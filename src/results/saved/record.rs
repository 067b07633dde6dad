//! A frame as it is saved. Beside each tally goes its name and what pmuctl made of it, so that
//! other programs need neither look up positions nor redo the arithmetic.

use serde::{Serialize, Serializer};

use crate::results::reading::{Tally, Value};
use crate::results::{
    Aggregation, Clock, Figure, Frame, Layout, LayoutColumnId, LayoutMetricId, RowId, Sheet,
};

/// `sheet` must have been filled from `frame`. Serializing the result allocates nothing.
pub(super) fn record<'a>(frame: &'a Frame, sheet: &'a Sheet) -> impl Serialize {
    let layout = &sheet.layout;
    let (columns, metrics) = (layout.columns.len(), layout.metrics.len());
    let counts = frame.cells.iter().enumerate().map(move |(cell, tally)| {
        count(
            sheet,
            (cell / columns).into(),
            (cell % columns).into(),
            tally,
        )
    });
    let figures = (0..layout.rows.len() * metrics)
        .map(move |index| figure(sheet, (index / metrics).into(), (index % metrics).into()));
    Record {
        clock: &frame.clock,
        counts: Each(counts),
        metrics: Each(figures),
    }
}

#[derive(Serialize)]
struct Record<'a, C, M> {
    clock: &'a Clock,
    counts: C,
    metrics: M,
}

/// Serializes an iterator as an array without collecting it.
struct Each<I>(I);

impl<I: Iterator<Item: Serialize> + Clone> Serialize for Each<I> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.clone())
    }
}

#[derive(Serialize)]
struct Count<'a> {
    event: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cgroup: Option<&'a str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hidden: bool,
    status: &'static str,
    value: Option<Amount>,
    unit: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    margin_percent: Option<f64>,
    tally: Option<&'a Tally>,
}

/// A plain count keeps all of its 64 bits.
#[derive(Serialize)]
#[serde(untagged)]
enum Amount {
    Plain(u64),
    InUnit(f64),
}

#[derive(Serialize)]
struct MetricValue<'a> {
    metric: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    bucket: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cgroup: Option<&'a str>,
    status: &'static str,
    value: Option<f64>,
    unit: &'a str,
}

pub(super) fn bucket_label(layout: &Layout, bucket: RowId) -> Option<&str> {
    (layout.aggregation != Aggregation::Global).then_some(&layout.rows[bucket].label)
}

fn count<'a>(sheet: &'a Sheet, bucket: RowId, at: LayoutColumnId, tally: &'a Tally) -> Count<'a> {
    let column = &sheet.layout.columns[at];
    let value = sheet.cell(bucket, at).map(|row| match row.value {
        // The row may be as `--no-scale` prints it.
        Value::Estimated { .. } | Value::Incomplete(_) => tally.value(),
        value => value,
    });
    let (status, margin) = match value {
        Some(Value::Counted(_)) => ("counted", None),
        Some(Value::Estimated { margin, .. }) => ("estimated", margin),
        Some(Value::Incomplete(_)) => ("incomplete", None),
        Some(Value::NotCounted) => ("not_counted", None),
        Some(Value::NotSupported) => ("not_supported", None),
        None => ("absent", None),
    };
    let amount = |count| {
        if column.scale == 1.0 {
            Amount::Plain(count)
        } else {
            Amount::InUnit(column.in_unit(count))
        }
    };
    Count {
        event: &column.name,
        bucket: bucket_label(&sheet.layout, bucket),
        cgroup: column.cgroup.as_deref(),
        hidden: !column.shown,
        status,
        value: value.and_then(Value::count).map(amount),
        unit: &column.unit,
        margin_percent: margin.map(|margin| 100.0 * margin),
        tally: Some(tally).filter(|&tally| *tally != Tally::default()),
    }
}

fn figure<'a>(sheet: &'a Sheet, bucket: RowId, at: LayoutMetricId) -> MetricValue<'a> {
    let (metric, figure) = (&sheet.layout.metrics[at], sheet.figure(bucket, at));
    MetricValue {
        metric: &metric.name,
        bucket: bucket_label(&sheet.layout, bucket),
        cgroup: metric.cgroup.as_deref(),
        status: match figure {
            Figure::Known {
                estimate: false, ..
            } => "counted",
            Figure::Known { estimate: true, .. } => "estimated",
            Figure::Missing(_) => "not_counted",
        },
        value: figure.value(),
        unit: &metric.unit,
    }
}
