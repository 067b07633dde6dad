//! Numbers as text, on the stack.

use std::fmt::Write;

use arrayvec::ArrayString;

use crate::results::reading::Value;
use crate::sys::machine;

/// Holds any `f64` written out in full, with its digits grouped.
pub type Digits = ArrayString<768>;

fn digits(arguments: std::fmt::Arguments) -> Digits {
    let mut text = Digits::new();
    let _ = text.write_fmt(arguments);
    text
}

/// Appends a count in its unit, with `decimals` places if it is scaled or `always`.
pub fn push_count(text: &mut Digits, count: u64, scale: f64, decimals: usize, always: bool) {
    if scale == 1.0 {
        text.push_str(itoa::Buffer::new().format(count));
        if always {
            text.push_str(&".000000"[..=decimals]);
        }
    } else {
        let _ = write!(
            text,
            "{:.*}",
            if scale.fract() == 0.0 && !always {
                0
            } else {
                decimals
            },
            count as f64 * scale
        );
    }
}

pub fn push_value(text: &mut Digits, value: Value, scale: f64, decimals: usize, always: bool) {
    match value.count() {
        Some(count) => push_count(text, count, scale, decimals, always),
        None => text.push_str(if value == Value::NotSupported {
            "<not supported>"
        } else {
            "<not counted>"
        }),
    }
}

/// Two decimals, and more for a small value so that it never rounds to zero.
pub fn figure(value: f64) -> Digits {
    let decimals = if value == 0.0 || value.abs() >= 0.1 {
        2
    } else {
        (2.0 - value.abs().log10().floor()).min(30.0) as usize
    };
    digits(format_args!("{:.decimals$}", value + 0.0))
}

pub fn fixed(value: f64, decimals: usize) -> Digits {
    digits(format_args!("{value:.decimals$}"))
}

pub fn seconds(nanoseconds: u64) -> Digits {
    digits(format_args!(
        "{}.{:09}",
        nanoseconds / 1_000_000_000,
        nanoseconds % 1_000_000_000
    ))
}

/// `62.50`, from hundredths of a percent.
pub fn share(hundredths: u16) -> ArrayString<8> {
    let mut text = ArrayString::new();
    text.push_str(itoa::Buffer::new().format(hundredths / 100));
    text.push('.');
    [hundredths / 10 % 10, hundredths % 10]
        .into_iter()
        .for_each(|digit| text.push(char::from(b'0' + digit as u8)));
    text
}

/// The marks that text output puts in numbers. Machine formats never use them.
#[derive(Debug, Clone)]
pub struct Punctuation {
    thousands: String,
    point: String,
}

impl Punctuation {
    pub fn of_locale(grouped: bool) -> Self {
        let (thousands, point) =
            machine::number_punctuation().unwrap_or((String::new(), ".".into()));
        Self {
            thousands: if grouped { thousands } else { String::new() },
            point,
        }
    }

    pub fn apply(&self, plain: &str) -> Digits {
        let (whole, fraction) = plain
            .split_once('.')
            .map_or((plain, None), |(whole, fraction)| (whole, Some(fraction)));
        let mut text = Digits::new();
        for (index, c) in whole.char_indices() {
            let left = whole.len() - index - 1;
            let is_grouped = c.is_ascii_digit() && left > 0 && left % 3 == 0;
            let _ = write!(text, "{c}{}", if is_grouped { &self.thousands } else { "" });
        }
        let _ = fraction.map(|fraction| write!(text, "{}{fraction}", self.point));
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
