//! The names in text output, which are the same in every interval.

use index_vec::IndexVec;
use unicode_width::UnicodeWidthStr;

use crate::cli::output::metric_label;
use crate::cli::output::padding::{padded, widest};
use crate::results::{Layout, LayoutColumn, LayoutColumnId, LayoutMetricId, RowId};
use crate::text::Printable;

/// These are the names of a layout's rows, events and metrics, escaped and lined up.
pub(super) struct Labels {
    /// All are padded to one width.
    pub rows: IndexVec<RowId, String>,
    /// The heading over the rows' labels, which is empty if there is only one row.
    pub row_heading: String,
    /// Each event's unit, name and cgroup.
    pub columns: IndexVec<LayoutColumnId, String>,
    /// The width to which those are padded when something follows them.
    pub column_width: usize,
    pub metrics: IndexVec<LayoutMetricId, String>,
}

impl Labels {
    pub fn new(layout: &Layout) -> Self {
        let rows: Vec<String> = layout.rows.iter().map(|row| escaped(&row.label)).collect();
        let row_width = widest(&rows);

        let unit_width = widest(layout.shown_columns().map(|column| &column.unit)).max(4);
        let name_width = widest(layout.shown_columns().map(|column| &column.name)).clamp(18, 60);
        let mut columns = IndexVec::new();
        for column in &layout.columns {
            columns.push(column_label(column, unit_width, name_width));
        }
        let column_width = if layout.has_cgroups() {
            widest(&columns)
        } else {
            unit_width + 1 + name_width
        };

        let metrics = layout.metrics.iter();
        Self {
            rows: rows.iter().map(|label| padded(label, row_width)).collect(),
            row_heading: row_heading(layout, row_width),
            columns,
            column_width,
            metrics: metrics
                .map(|metric| escaped(&metric_label(layout, metric)))
                .collect(),
        }
    }

    pub fn padding_after(&self, column: LayoutColumnId) -> usize {
        self.column_width
            .saturating_sub(self.columns[column].width())
    }
}

fn escaped(text: &str) -> String {
    Printable(text).to_string()
}

fn column_label(column: &LayoutColumn, unit_width: usize, name_width: usize) -> String {
    let unit = padded(&escaped(&column.unit), unit_width);
    let name = escaped(&column.name);
    match &column.cgroup {
        Some(cgroup) => format!("{unit} {} {}", padded(&name, name_width), escaped(cgroup)),
        None => format!("{unit} {name}"),
    }
}

fn row_heading(layout: &Layout, row_width: usize) -> String {
    let Some(key) = layout.aggregation.key() else {
        return String::new();
    };
    if layout.aggregation.is_domain() {
        // The number of CPUs is eight columns wide, and its heading takes the last four.
        format!("{} cpus ", padded(key, row_width + 4))
    } else {
        format!("{} ", padded(key, row_width))
    }
}
