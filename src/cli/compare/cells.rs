//! One measurement as a row of short texts.

use crate::results::change::{Change, Verdict};
use crate::results::comparison::Measurement;
use crate::text::Printable;

pub const HEADINGS: [&str; 5] = [
    "measurement",
    "mean ± σ",
    "min … max",
    "change ± 95% CI",
    "",
];

pub fn cells(measurement: &Measurement) -> [String; 5] {
    let (mut name, unit) = (
        Printable(&measurement.name).to_string(),
        measurement.unit.as_str(),
    );
    if !matches!(unit, "" | "s" | "B" | "msec" | "ns") {
        name += &format!(" ({})", Printable(unit));
    }
    let Some(summary) = measurement.summary else {
        return [
            name,
            "unknown".into(),
            String::new(),
            String::new(),
            String::new(),
        ];
    };
    let spread = summary.deviation.map_or(String::new(), |deviation| {
        format!(" ± {}", amount(deviation, unit))
    });
    let verdict = match measurement.change.map(|change| change.verdict) {
        Some(Verdict::Higher) => "higher",
        Some(Verdict::Lower) => "lower",
        _ => "",
    };
    [
        name,
        format!(
            "{}{}{spread}",
            if measurement.estimated { "~" } else { "" },
            amount(summary.mean, unit)
        ),
        format!(
            "{} … {}",
            amount(summary.minimum, unit),
            amount(summary.maximum, unit)
        ),
        measurement
            .change
            .map_or(String::new(), |by| change(&by, unit)),
        verdict.into(),
    ]
}

/// Three significant digits, with the prefix that keeps them short.
fn amount(value: f64, unit: &str) -> String {
    if value == 0.0 {
        return "0".into();
    }
    let (value, unit) = match unit {
        "msec" => (value / 1e3, "s"),
        "ns" => (value / 1e9, "s"),
        _ => (value, unit),
    };
    let steps: &[(f64, &str)] = match unit {
        "s" => &[(1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
        "B" => &[(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")],
        _ => &[(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k"), (1.0, "")],
    };
    // What rounds up to a power of ten is written as that power is.
    let size = value.abs() / 0.9995;
    let (step, suffix) = steps
        .iter()
        .find(|(step, _)| size >= *step)
        .unwrap_or(&steps[steps.len() - 1]);
    let decimals = 2.0 - (size / step).log10().floor();
    match value / step {
        whole if suffix.is_empty() && whole.fract() == 0.0 => whole.to_string(),
        tiny if decimals > 6.0 => format!("{tiny:.2e}{suffix}"),
        scaled => format!("{scaled:.*}{suffix}", decimals as usize),
    }
}

fn change(change: &Change, unit: &str) -> String {
    let (by, margin) = match change.percent {
        Some(by) => (
            format!("{}{}", sign(by), percent(by.abs())),
            change.percent_margin.map(percent),
        ),
        None => (
            format!("{} from 0", amount(change.difference, unit)),
            change.margin.map(|margin| amount(margin, unit)),
        ),
    };
    margin
        .iter()
        .fold(by, |by, margin| format!("{by} ± {margin}"))
}

/// A change that rounds to nothing has no sign.
fn sign(percent: f64) -> &'static str {
    match percent {
        0.05.. => "+",
        ..=-0.05 => "-",
        _ => "",
    }
}

fn percent(size: f64) -> String {
    format!("{size:.*}%", usize::from(size < 99.95))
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
