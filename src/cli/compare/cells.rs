//! One measurement as a line of short texts.

use super::gate::Judgement;
use super::{Report, words};
use crate::results::change::{Change, Verdict};
use crate::results::comparison::{ContenderId, Measurement, Summary};
use crate::results::gate::GateStatus;
use crate::text::Printable;

// These are places in `Cells::in_order`.
pub const NAME: usize = 0;
pub const RANGE: usize = 2;
pub const CHANGE: usize = 3;
pub const VERDICT: usize = 4;

pub const UNKNOWN: &str = "unknown";

/// These are the texts that show one measurement. Those that do not apply are empty.
#[derive(Default)]
pub struct Cells {
    pub name: String,
    pub mean: String,
    pub range: String,
    pub change: String,
    pub verdict: String,
    /// The weightiest ruling on the measurement, if it has a limit.
    pub status: Option<GateStatus>,
}

impl Cells {
    /// A contender's headings, and then its measurements.
    pub fn block(report: &Report, id: ContenderId) -> Vec<Self> {
        let contender = &report.contenders[id];
        let mut block = vec![Self::headings(contender.is_baseline())];
        for measurement in &contender.measurements {
            let judgements = report.judgements_of(id, measurement);
            block.push(Self::of(measurement, &judgements));
        }
        // A limit gets its row even if the contender has nothing to put in it.
        for judgement in report.judgements {
            if judgement.id == id && judgement.case.after.is_none() {
                block.push(Self {
                    name: Printable(&judgement.row_name()).to_string(),
                    mean: UNKNOWN.into(),
                    verdict: words::standing(judgement).into(),
                    status: Some(judgement.status()),
                    ..Self::default()
                });
            }
        }
        block
    }

    /// The baseline has no change, and so no heading for one.
    pub fn headings(is_baseline: bool) -> Self {
        let change = if is_baseline { "" } else { "change ± 95% CI" };
        Self {
            name: "measurement".into(),
            mean: "mean ± σ".into(),
            range: "min … max".into(),
            change: change.into(),
            ..Self::default()
        }
    }

    fn of(measurement: &Measurement, judgements: &[&Judgement]) -> Self {
        let mut cells = Self {
            name: name(measurement),
            mean: UNKNOWN.into(),
            change: change_of(measurement, judgements),
            verdict: verdict(measurement).into(),
            ..Self::default()
        };
        if let Some(summary) = measurement.summary {
            cells.mean = mean(measurement, &summary);
            let unit = &measurement.unit;
            let minimum = amount(summary.minimum, unit);
            cells.range = format!("{minimum} … {}", amount(summary.maximum, unit));
        }
        if let Some(weightiest) = judgements.iter().max_by_key(|judgement| judgement.status()) {
            cells.verdict = words::standing(weightiest).into();
            cells.status = Some(weightiest.status());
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
    let title = measurement.title();
    match separate_unit(measurement) {
        Some(unit) => format!("{} ({})", Printable(&title), Printable(unit)),
        None => Printable(&title).to_string(),
    }
}

fn separate_unit(measurement: &Measurement) -> Option<&str> {
    match measurement.unit.as_str() {
        "" | "s" | "B" | "msec" | "ns" => None,
        unit => Some(unit),
    }
}

/// A mean with its unit. A count has all its digits, so that a small change can be seen in them.
pub fn whole_mean(measurement: &Measurement) -> String {
    let Some(Summary { mean, .. }) = measurement.summary else {
        return UNKNOWN.into();
    };
    let mark = if measurement.estimated { "~" } else { "" };
    let is_large_count = measurement.is_count() && mean >= 100.0;
    let number = if is_large_count {
        grouped(mean)
    } else {
        amount(mean, &measurement.unit)
    };
    match separate_unit(measurement) {
        Some(unit) => format!("{mark}{number} {unit}"),
        None => format!("{mark}{number}"),
    }
}

/// A count with commas between its thousands. A comment has many readers, so no locale applies.
fn grouped(count: f64) -> String {
    let digits = format!("{count:.0}");
    let mut text = String::new();
    for (index, digit) in digits.char_indices() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

fn mean(measurement: &Measurement, summary: &Summary) -> String {
    let mark = if measurement.estimated { "~" } else { "" };
    let mut text = format!("{mark}{}", amount(summary.mean, &measurement.unit));
    if let Some(deviation) = summary.deviation {
        text += &format!(" ± {}", amount(deviation, &measurement.unit));
    }
    text
}

/// The word beside a row that has no limit.
pub fn verdict(measurement: &Measurement) -> &'static str {
    match measurement.verdict() {
        Some(Verdict::Higher) => "higher",
        Some(Verdict::Lower) => "lower",
        Some(Verdict::NoClearDifference | Verdict::TooFewRuns) | None => "",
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

/// A measurement's change, if it has one, with the digits that its judgements need.
pub fn change_of(measurement: &Measurement, judgements: &[&Judgement]) -> String {
    let (Some(by), Some(counterpart)) = (measurement.change, measurement.counterpart) else {
        return String::new();
    };
    if !counterpart.is_unbounded {
        return change(&by, &measurement.unit, judgements);
    }
    // The spread of the runs is only a part of the error, and may well be 0.
    let bare = Change {
        margin: None,
        percent_margin: None,
        ..by
    };
    format!(
        "{} ± {UNKNOWN}",
        change(&bare, &measurement.unit, judgements)
    )
}

/// How many decimal places a change needs, from `least` up, so that rounding does not take it to
/// the other side of a limit: +2.004% is above 2%, and +2.0% is not.
pub fn places_to_agree(change: Change, least: usize, judgements: &[&Judgement]) -> usize {
    const MOST: usize = 10;
    for places in least..MOST {
        let mut rounded = change;
        if let Some(percent) = change.percent {
            rounded.percent = format!("{percent:.places$}").parse().ok();
        }
        let agrees = |judgement: &&Judgement| {
            judgement.gate.is_breached_by(rounded) == judgement.gate.is_breached_by(change)
        };
        if judgements.iter().all(agrees) {
            return places;
        }
    }
    MOST
}

/// A change in percent, unless it is from 0, and its margin if it has one.
fn change(change: &Change, unit: &str, judgements: &[&Judgement]) -> String {
    let mut text;
    if let Some(by) = change.percent {
        let places = places_to_agree(*change, usual_places(by.abs()), judgements);
        text = signed_percent(by, places);
        if let Some(margin) = change.percent_margin {
            text += &format!(" ± {}", unsigned_percent(margin));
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
fn signed_percent(percent: f64, places: usize) -> String {
    let size = format!("{:.places$}%", percent.abs());
    if size.trim_start_matches(['0', '.']) == "%" {
        size
    } else if percent > 0.0 {
        format!("+{size}")
    } else {
        format!("-{size}")
    }
}

fn unsigned_percent(size: f64) -> String {
    let places = usual_places(size);
    format!("{size:.places$}%")
}

/// What rounds to 100% or more needs no decimal.
fn usual_places(size: f64) -> usize {
    if size < 99.95 { 1 } else { 0 }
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
                &[],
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
