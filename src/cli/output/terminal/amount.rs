//! A count or a figure as people read it: its marks, its digits and its error bar.

use std::io;

use anstyle::Style;

use super::legend::{Legend, Mark, Marks};
use super::pen::Pen;
use super::styles;
use crate::cli::output::numbers::{self, Digits, Places, Punctuation, push};
use crate::results::reading::Value;
use crate::results::{Cell, Figure, LayoutColumn, LayoutMetric, View};
use crate::time::Nanos;

/// This says how many of a number's digits are shown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// A count has all of them: `25,104,882`.
    Full,
    /// A large number has three, and a suffix: `25.1M`.
    Short,
}

/// An amount is a count or a figure, ready to be written.
pub struct Amount {
    /// Its marks and its digits: `~1.52`.
    pub number: Digits,
    /// How far off an estimate may be: `±7.5%`. It is empty for any other amount.
    pub error_bar: Digits,
    /// How much a count varied between runs: `SE 2.1%`. It is empty without repeats.
    pub noise: Digits,
    /// These are all that it has, apart from the signs of its error bar and its noise.
    pub marks: Marks,
    pub style: Style,
}

impl Amount {
    fn new(style: Style) -> Self {
        Self {
            number: Digits::new(),
            error_bar: Digits::new(),
            noise: Digits::new(),
            marks: Marks::default(),
            style,
        }
    }

    /// An amount that is only a mark, in place of a number.
    pub fn absent(why: Mark) -> Self {
        let mut amount = Self::new(styles::FAINT);
        amount.mark(why);
        amount
    }

    /// An amount that says in a few words why there is no number.
    pub fn in_words(why: &str) -> Self {
        let mut amount = Self::new(styles::FAINT);
        amount.number.push_str(why);
        amount
    }

    /// A count in its column's unit.
    pub fn of_cell(
        cell: &Cell,
        column: &LayoutColumn,
        view: View,
        precision: Precision,
        punctuation: &Punctuation,
    ) -> Self {
        let Some(count) = cell.value.count() else {
            return Self::absent(Mark::Unknown);
        };
        let mut amount = Self::new(styles::CAUTION);
        match cell.value {
            Value::Estimated { .. } if view.unscaled => amount.mark(Mark::Unscaled),
            Value::Estimated { margin, .. } => {
                amount.mark(Mark::Estimate);
                if let Some(margin) = margin {
                    let margin = punctuation.apply(&numbers::margin(margin));
                    push(&mut amount.error_bar, format_args!("±{margin}%"));
                } else {
                    amount.error_bar.push_str("±?");
                }
            }
            Value::Incomplete(_) => amount.mark(Mark::Incomplete),
            _ => amount.style = styles::COUNT,
        }
        let digits = match cell.unrounded {
            Some(mean) if mean < ROUNDED_FROM && column.scale == 1.0 => {
                real(mean, precision, punctuation)
            }
            _ => self::count(count, column, precision, punctuation),
        };
        push(&mut amount.number, format_args!("{digits}"));
        if let Some(percent) = cell.noise {
            amount.noise = noise(percent, punctuation);
        }
        amount
    }

    /// A metric's figure. A percentage has its sign.
    pub fn of_figure(
        figure: Figure,
        metric: &LayoutMetric,
        precision: Precision,
        punctuation: &Punctuation,
    ) -> Self {
        let Some(value) = figure.value() else {
            return Self::absent(Mark::Unknown);
        };
        let mut amount = Self::marked_like(figure, metric);
        let digits = real(value, precision, punctuation);
        let sign = if metric.is_percentage { "%" } else { "" };
        push(&mut amount.number, format_args!("{digits}{sign}"));
        if let Some(margin) = figure.margin() {
            let margin = punctuation.apply(&numbers::rounded_up(margin, places_for(value)));
            push(&mut amount.error_bar, format_args!("±{margin}"));
        }
        amount
    }

    /// The marks and the style of a metric's figure, to which its digits are still to be added.
    pub fn marked_like(figure: Figure, metric: &LayoutMetric) -> Self {
        let mut amount = Self::new(styles::METRIC);
        if metric.assumes_latency() {
            amount.mark(Mark::AssumedLatency);
            amount.style = styles::CAUTION;
        }
        if figure.is_estimate() {
            amount.mark(Mark::Estimate);
            amount.style = styles::CAUTION;
        }
        if matches!(figure, Figure::Known { flagged: true, .. }) {
            amount.marks.insert(Mark::PastThreshold);
            amount.style = styles::ALARM;
        }
        amount
    }

    /// What follows a figure that is past its threshold, and nothing for any other.
    pub fn flag(&self) -> &'static str {
        if self.marks.contains(Mark::PastThreshold) {
            Mark::PastThreshold.sign()
        } else {
            ""
        }
    }

    /// Writes what follows the number, and adds all of the amount's marks to a legend.
    pub fn write_tail(&self, legend: &mut Legend, pen: &mut Pen) -> io::Result<()> {
        legend.add_all(self.marks);
        pen.put(self.style, self.flag())?;
        for (text, mark) in [
            (&self.noise, Mark::Noise),
            (&self.error_bar, Mark::ErrorBar),
        ] {
            if text.is_empty() {
                continue;
            }
            // What reads intervals from a pipe wants one field for each amount.
            if pen.has_edge() || !self.noise.is_empty() {
                pen.skip(1);
            }
            pen.put(styles::FAINT, text)?;
            legend.add(mark);
        }
        Ok(())
    }

    fn mark(&mut self, mark: Mark) {
        self.marks.insert(mark);
        self.number.push_str(mark.sign());
    }
}

/// A count in its column's unit, with no mark.
pub fn count(
    count: u64,
    column: &LayoutColumn,
    precision: Precision,
    punctuation: &Punctuation,
) -> Digits {
    let amount = column.in_unit(count);
    let is_whole = column.scale.fract() == 0.0;
    if !is_whole && precision == Precision::Full && (0.1..1e15).contains(&amount) {
        return punctuation.apply(&numbers::fixed(amount, 2));
    }
    if !is_whole || (precision == Precision::Short && amount >= SHORTENED_FROM) {
        return real(amount, precision, punctuation);
    }
    let mut digits = Digits::new();
    numbers::push_count(&mut digits, count, column, Places::IfFractional(0));
    match precision {
        Precision::Full => punctuation.apply(&digits),
        Precision::Short => digits,
    }
}

/// A mean below this keeps its fraction, or an event that only some runs had would read as 0.
const ROUNDED_FROM: f64 = 100.0;
/// A whole number below this is no longer than its short form.
const SHORTENED_FROM: f64 = 99_999.5;

/// Any number, with at least two significant digits.
pub fn real(value: f64, precision: Precision, punctuation: &Punctuation) -> Digits {
    // This also takes the sign off a negative zero.
    let value = if value == 0.0 { 0.0 } else { value };
    let size = value.abs();
    let mut text = Digits::new();
    if size >= 1e20 || (size > 0.0 && size < 1e-6) {
        let digits = numbers::digits(format_args!("{value:.2e}"));
        return punctuation.apply(&digits);
    }
    if precision == Precision::Short && size >= SHORTENED_FROM {
        let mut scaled = value;
        for suffix in ['k', 'M', 'G', 'T', 'P', 'E'] {
            scaled /= 1000.0;
            if scaled.abs() < 999.5 {
                let digits = punctuation.apply(&three_digits(scaled));
                push(&mut text, format_args!("{digits}{suffix}"));
                return text;
            }
        }
    }
    match precision {
        Precision::Short if size >= 999.5 => numbers::fixed(value, 0),
        Precision::Short if size >= 1.0 => punctuation.apply(&three_digits(value)),
        Precision::Short if size > 0.0 && size < 0.1 => {
            punctuation.apply(&numbers::fixed(value, places_for(value) - 1))
        }
        _ => punctuation.apply(&numbers::fixed(value, places_for(value))),
    }
}

/// Two decimals, with more for a small number, so that it never rounds to 0, and fewer for a large one.
fn places_for(value: f64) -> usize {
    match value.abs() {
        0.0 => 2,
        size @ ..0.1 => (2.0 - size.log10().floor()).min(9.0) as usize,
        ..100.0 => 2,
        ..1000.0 => 1,
        _ => 0,
    }
}

/// A number from 1 to 999, rounded to three digits.
fn three_digits(value: f64) -> Digits {
    let places = match value.abs() {
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    numbers::fixed(value, places)
}

/// A standard error, given as a percentage of the mean.
pub fn noise(percent: f64, punctuation: &Punctuation) -> Digits {
    let places = if percent < 9.995 { 2 } else { 1 };
    let digits = punctuation.apply(&numbers::fixed(percent, places));
    numbers::digits(format_args!("{} {digits}%", Mark::Noise.sign()))
}

/// A length of time in the unit that suits it: `1.002 s`, `12.34 ms`.
pub fn time(time: Nanos, punctuation: &Punctuation) -> Digits {
    let (digits, unit) = match time.as_f64() / 1e6 {
        millis @ ..999.995 => (numbers::fixed(millis, 2), "ms"),
        millis => (numbers::fixed(millis / 1e3, 3), "s"),
    };
    numbers::digits(format_args!("{} {unit}", punctuation.apply(&digits)))
}

/// The seconds from the start of a run to the end of an interval.
pub fn timestamp(elapsed: Nanos, punctuation: &Punctuation) -> Digits {
    punctuation.apply(&numbers::fixed(elapsed.as_f64() / 1e9, 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_number_keeps_three_digits_across_each_change_of_suffix() {
        let punctuation = Punctuation::of_locale(false);
        for (value, expected) in [
            (0.000_123_4, "0.00012"),
            (9.996, "10.0"),
            (999.6, "1000"),
            (99_999.0, "99999"),
            (99_999.6, "100k"),
            (999_499.0, "999k"),
            (999_500.0, "1.00M"),
            (-25_104_882.0, "-25.1M"),
            (u64::MAX as f64, "18.4E"),
            (1.7e308, "1.70e308"),
        ] {
            assert_eq!(&real(value, Precision::Short, &punctuation), expected);
        }
    }
}
