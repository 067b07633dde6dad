//! Numbers as text, on the stack.

use std::fmt::{Arguments, Write};
use std::time::Duration;

use arrayvec::ArrayString;

use crate::results::LayoutColumn;
use crate::results::reading::Value;
use crate::sys::machine;
use crate::time::Nanos;

/// This holds any `f64` written out in full, with its digits grouped.
pub type Digits = ArrayString<768>;

/// This says how many decimal places a count gets.
#[derive(Clone, Copy)]
pub enum Places {
    /// It gets this many if its unit can make it a fraction, and otherwise none.
    IfFractional(usize),
    /// It gets six, even if they are all zeros, as in perf's JSON.
    AlwaysSix,
}

/// Appends to `text`. What does not fit is dropped, which no number is long enough for.
pub fn push(text: &mut Digits, arguments: Arguments) {
    let _ = text.write_fmt(arguments);
}

pub fn digits(arguments: Arguments) -> Digits {
    let mut text = Digits::new();
    push(&mut text, arguments);
    text
}

/// Appends a count in its column's unit.
pub fn push_count(text: &mut Digits, count: u64, column: &LayoutColumn, places: Places) {
    // A plain count keeps all of its 64 bits.
    if column.scale == 1.0 {
        text.push_str(itoa::Buffer::new().format(count));
        if let Places::AlwaysSix = places {
            text.push_str(".000000");
        }
        return;
    }
    let places = match places {
        Places::IfFractional(_) if column.scale.fract() == 0.0 => 0,
        Places::IfFractional(places) => places,
        Places::AlwaysSix => 6,
    };
    let amount = column.in_unit_like_perf(count);
    push(text, format_args!("{amount:.places$}"));
}

/// Appends a count in its column's unit, or perf's words for why there is none.
pub fn push_value(text: &mut Digits, value: Value, column: &LayoutColumn, places: Places) {
    match value {
        Value::Counted(count) | Value::Estimated { count, .. } | Value::Incomplete(count) => {
            push_count(text, count, column, places);
        }
        Value::NotCounted => text.push_str("<not counted>"),
        Value::NotSupported => text.push_str("<not supported>"),
    }
}

/// A metric's value with two decimals, or with more if it is small, so that it never rounds to 0.
pub fn figure(value: f64) -> Digits {
    // This also takes the sign off a negative zero.
    if value == 0.0 {
        return fixed(0.0, 2);
    }
    if value.abs() >= 0.1 {
        return fixed(value, 2);
    }
    let places = 2.0 - value.abs().log10().floor();
    fixed(value, places.min(30.0) as usize)
}

pub fn fixed(value: f64, places: usize) -> Digits {
    digits(format_args!("{value:.places$}"))
}

/// An error bar, rounded up so that an estimate never claims to be exact.
pub fn rounded_up(margin: f64, places: usize) -> Digits {
    let steps = 10_f64.powi(places as i32);
    fixed((margin * steps).ceil().max(1.0) / steps, places)
}

/// An estimate's margin in percent. It is rounded up, so that it never claims to be exact.
pub fn margin(fraction: f64) -> Digits {
    let tenths_of_a_percent = (fraction * 1000.0).ceil().max(1.0);
    fixed(tenths_of_a_percent / 10.0, 1)
}

pub fn seconds(time: Nanos) -> Digits {
    let time = Duration::from(time);
    let nanoseconds = time.subsec_nanos();
    digits(format_args!("{}.{nanoseconds:09}", time.as_secs()))
}

/// `62.50`, from hundredths of a percent. Every line has one, so it spares itself `write!`.
pub fn share(hundredths: u16) -> ArrayString<8> {
    let mut text = ArrayString::new();
    text.push_str(itoa::Buffer::new().format(hundredths / 100));
    text.push('.');
    for digit in [hundredths / 10 % 10, hundredths % 10] {
        text.push(char::from(b'0' + digit as u8));
    }
    text
}

/// These are the marks that text output puts in numbers. Machine formats never use them.
#[derive(Debug, Clone)]
pub struct Punctuation {
    thousands: String,
    point: String,
}

impl Punctuation {
    pub fn of_locale(grouped: bool) -> Self {
        let (mut thousands, point) =
            machine::number_punctuation().unwrap_or((String::new(), ".".into()));
        if !grouped {
            thousands.clear();
        }
        Self { thousands, point }
    }

    /// Groups digits even where the locale does not, as the C locale does not.
    pub fn always_group(&mut self) {
        if self.thousands.is_empty() {
            let separator = if self.point == "," { " " } else { "," };
            self.thousands = separator.into();
        }
    }

    /// Puts the marks in a number that has a plain point and no grouping.
    pub fn apply(&self, plain: &str) -> Digits {
        let whole_length = plain.find('.').unwrap_or(plain.len());
        let (whole, rest) = plain.split_at(whole_length);
        let mut text = Digits::new();
        for (index, character) in whole.char_indices() {
            push(&mut text, format_args!("{character}"));
            let following = whole.len() - index - 1;
            if character.is_ascii_digit() && following > 0 && following % 3 == 0 {
                push(&mut text, format_args!("{}", self.thousands));
            }
        }
        if let Some(fraction) = rest.strip_prefix('.') {
            push(&mut text, format_args!("{}{fraction}", self.point));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_follows_the_locale() {
        let german = Punctuation {
            thousands: ".".into(),
            point: ",".into(),
        };
        let shown = ["25104882", "-123456.78", "999", "<not counted>"]
            .map(|plain| german.apply(plain).to_string());
        assert_eq!(shown, ["25.104.882", "-123.456,78", "999", "<not counted>"]);
    }

    #[test]
    fn a_small_figure_does_not_round_to_zero() {
        assert_eq!(
            [0.5, 47428.5, 0.0, -0.0, 0.000_123_4].map(|value| figure(value).to_string()),
            ["0.50", "47428.50", "0.00", "0.00", "0.000123"]
        );
    }
}
