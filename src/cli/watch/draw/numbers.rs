//! Numbers in a few characters, with their marks.

use crate::cli::output::terminal::Look;
use crate::cli::output::terminal::amount::{Precision, real};
use crate::cli::output::terminal::legend::Mark;
use crate::results::dashboard::{Indication, Magnitude};

/// This stands where no value exists. The other marks are those that `stat` has.
pub const UNDEFINED: &str = "·";

/// What a gauge indicates, with a mark for each doubt before it.
pub fn marked(indication: Indication, look: &Look) -> String {
    let magnitude = match indication {
        Indication::Known(magnitude) => magnitude,
        Indication::Absent => return String::new(),
        Indication::Undefined => return UNDEFINED.into(),
        Indication::Unknown => return Mark::Unknown.sign().into(),
    };
    let mut text = String::new();
    if magnitude.doubts.is_part {
        text += Mark::Incomplete.sign();
    }
    if magnitude.doubts.is_estimate {
        text += Mark::Estimate.sign();
    }
    text + &number(magnitude.value, look)
}

/// An estimate's error bar in percent. It is rounded up, so that it never claims to be exact.
pub fn error_bar(magnitude: Magnitude, look: &Look) -> String {
    if !magnitude.doubts.is_estimate {
        return String::new();
    }
    match magnitude
        .margin
        .map(|margin| (margin * 1000.0).ceil().max(1.0) / 10.0)
    {
        None => "±?".to_owned(),
        Some(percent @ ..10.0) => format!("±{}%", look.punctuation.apply(&format!("{percent:.1}"))),
        Some(percent @ ..=999.0) => format!("±{}%", percent.ceil()),
        Some(_) => "±>999%".to_owned(),
    }
}

/// At most seven characters, so that it fits its column with both marks. Only 0 is shown as 0.
fn number(value: f64, look: &Look) -> String {
    const WIDEST: usize = 7;
    if value == 0.0 {
        return "0".to_owned();
    }
    let mut text = real(value, Precision::Short, &look.punctuation);
    for places in [1, 0] {
        if text.chars().count() > WIDEST {
            text = look.punctuation.apply(&format!("{value:.places$e}"));
        }
    }
    text.to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::output::Stream;

    /// It follows the locale of whoever runs the tests, which may have a decimal comma.
    fn look() -> Look {
        Look::new(&Stream::Nowhere, false, false)
    }

    #[test]
    fn numbers_are_short_and_never_round_to_zero() {
        let cases = [
            (-0.0, "0"),
            (0.000_012, "1.2e-5"),
            (0.000_123, "0.00012"),
            (-0.000_123, "-1.2e-4"),
            (-1.23e-100, "-1e-100"),
            (1998.4, "1998"),
            (-3.456e9, "-3.46G"),
        ];
        for (value, expected) in cases {
            assert_eq!(number(value, &look()).replace(',', "."), expected);
        }
    }

    #[test]
    fn an_error_bar_is_rounded_up() {
        let bar = |margin| {
            let mut magnitude = Magnitude::exactly(1.0);
            magnitude.doubts.is_estimate = true;
            error_bar(
                Magnitude {
                    margin,
                    ..magnitude
                },
                &look(),
            )
            .replace(',', ".")
        };
        let bars = [Some(0.0), Some(0.0121), Some(0.251), None].map(bar);
        assert_eq!(bars, ["±0.1%", "±1.3%", "±26%", "±?"]);
    }
}
