//! One measurement as a line of short texts.

use crate::results::change::{Change, Verdict};
use crate::results::comparison::{Measurement, Summary};
use crate::text::Printable;

/// These are the texts that show one measurement. Those that do not apply are empty.
#[derive(Default)]
pub struct Cells {
    pub name: String,
    pub mean: String,
    pub range: String,
    pub change: String,
    pub verdict: String,
}

impl Cells {
    /// The baseline has no change, and so no heading for one.
    pub fn headings(is_baseline: bool) -> Self {
        let change = if is_baseline { "" } else { "change ± 95% CI" };
        Self {
            name: "measurement".into(),
            mean: "mean ± σ".into(),
            range: "min … max".into(),
            change: change.into(),
            verdict: String::new(),
        }
    }

    pub fn of(measurement: &Measurement) -> Self {
        let unit = &measurement.unit;
        let mut cells = Self {
            name: name(measurement),
            ..Self::default()
        };
        let Some(summary) = measurement.summary else {
            cells.mean = "unknown".into();
            return cells;
        };
        cells.mean = mean(measurement, &summary);
        let minimum = amount(summary.minimum, unit);
        cells.range = format!("{minimum} … {}", amount(summary.maximum, unit));
        if let Some(by) = &measurement.change {
            cells.change = change(by, unit);
            cells.verdict = verdict(by.verdict).into();
        }
        cells
    }

    /// The texts, from left to right.
    pub fn in_order(&self) -> [&str; 5] {
        [
            &self.name,
            &self.mean,
            &self.range,
            &self.change,
            &self.verdict,
        ]
    }
}

/// Times and sizes carry their unit in each amount, and any other unit follows the name.
fn name(measurement: &Measurement) -> String {
    let name = Printable(&measurement.name);
    match measurement.unit.as_str() {
        "" | "s" | "B" | "msec" | "ns" => name.to_string(),
        unit => format!("{name} ({})", Printable(unit)),
    }
}

fn mean(measurement: &Measurement, summary: &Summary) -> String {
    let mark = if measurement.estimated { "~" } else { "" };
    let mut text = format!("{mark}{}", amount(summary.mean, &measurement.unit));
    if let Some(deviation) = summary.deviation {
        text += &format!(" ± {}", amount(deviation, &measurement.unit));
    }
    text
}

fn verdict(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Higher => "higher",
        Verdict::Lower => "lower",
        Verdict::NoClearDifference | Verdict::TooFewRuns => "",
    }
}

/// These are the multiples of a unit that amounts are written in, from the largest down.
type Multiples = &'static [(f64, &'static str)];

const SECONDS: Multiples = &[(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
const BYTES: Multiples = &[(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")];
const COUNTS: Multiples = &[(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")];

/// Three significant digits, with the prefix that keeps them short.
fn amount(value: f64, unit: &str) -> String {
    if value == 0.0 {
        return "0".into();
    }
    match unit {
        "s" => with_prefix(value, SECONDS),
        "msec" => with_prefix(value / 1e3, SECONDS),
        "ns" => with_prefix(value / 1e9, SECONDS),
        "B" => with_prefix(value, BYTES),
        _ => with_prefix(value, COUNTS),
    }
}

fn with_prefix(value: f64, multiples: Multiples) -> String {
    // What rounds up to a power of ten is written as that power is.
    let size = value.abs() / 0.9995;
    let smallest = &multiples[multiples.len() - 1];
    let fitting = multiples.iter().find(|(multiple, _)| size >= *multiple);
    let (multiple, suffix) = fitting.unwrap_or(smallest);

    let scaled = value / multiple;
    if suffix.is_empty() && scaled.fract() == 0.0 {
        return scaled.to_string();
    }
    let places = (2.0 - (size / multiple).log10().floor()) as usize;
    if places > 6 {
        return format!("{scaled:.2e}{suffix}");
    }
    format!("{scaled:.places$}{suffix}")
}

/// A change in percent, unless it is from 0, and its margin if it has one.
fn change(change: &Change, unit: &str) -> String {
    let mut text;
    if let Some(by) = change.percent {
        text = format!("{}{}", sign(by), percent(by.abs()));
        if let Some(margin) = change.percent_margin {
            text += &format!(" ± {}", percent(margin));
        }
    } else {
        text = format!("{} from 0", amount(change.difference, unit));
        if let Some(margin) = change.margin {
            text += &format!(" ± {}", amount(margin, unit));
        }
    }
    text
}

/// A change that rounds to nothing has no sign.
fn sign(percent: f64) -> &'static str {
    match percent {
        0.05.. => "+",
        ..=-0.05 => "-",
        _ => "",
    }
}

/// What rounds to 100% or more needs no decimal.
fn percent(size: f64) -> String {
    if size < 99.95 {
        format!("{size:.1}%")
    } else {
        format!("{size:.0}%")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_have_three_digits_and_a_unit() {
        let cases = [
            (0.001_234, "s", "1.23ms"),
            (1.5, "msec", "1.50ms"),
            (2_345_678.0, "B", "2.35MB"),
            (100.0, "", "100"),
            (99.96, "", "100"),
            (999_600.0, "", "1.00M"),
            (-12_345.0, "", "-12.3k"),
            (0.5, "%", "0.500"),
            (1.234e-20, "", "1.23e-20"),
            (-0.0, "s", "0"),
        ];
        for (value, unit, expected) in cases {
            assert_eq!(amount(value, unit), expected);
        }
    }

    #[test]
    fn a_change_that_rounds_to_zero_has_no_sign() {
        let between = |before: f64, after: f64| {
            change(
                &Change::between(
                    &[before; 2].into_iter().collect(),
                    &[after; 2].into_iter().collect(),
                    0.0,
                ),
                "",
            )
        };
        assert_eq!(
            [
                between(1e4, 9999.0),
                between(1e4, 9900.0),
                between(1.0, 3.0),
                between(0.0, 3.0)
            ],
            [
                "0.0% ± 0.0%",
                "-1.0% ± 0.0%",
                "+200% ± 0.0%",
                "3 from 0 ± 0"
            ]
        );
    }
}
