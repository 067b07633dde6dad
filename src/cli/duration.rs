//! Lengths of time on the command line: `250` is milliseconds, as in perf, and `2m` has a unit.

use crate::measure::Start;
use crate::time::Nanos;

const SHORTEST: Nanos = Nanos::from_millis(1);
/// This is about 49 days, which is as much as perf takes.
const LONGEST: Nanos = Nanos::from_millis(u32::MAX as u64);

const EXPECTED: &str = "expected whole milliseconds, or a time with a unit: 250ms, 1.5s, 2m, 1h30m";

/// Reads a length of time, which may be 0.
pub fn length(text: &str) -> Result<Nanos, &'static str> {
    // JMH passes `-D 1000` as one word, space and all.
    let text = text.trim();
    let length = match text.parse() {
        Ok(milliseconds) => Nanos::from_millis(milliseconds),
        Err(_) => Nanos::from(humantime::parse_duration(text).or(Err(EXPECTED))?),
    };
    if length > LONGEST {
        return Err("that is over 49 days; minutes are written `m`");
    }
    if length < SHORTEST && !length.is_zero() {
        return Err("the shortest time is 1ms");
    }
    Ok(length)
}

/// Reads the argument of `-D`, where any negative number waits for an order.
pub fn start(text: &str) -> Result<Start, &'static str> {
    match text.trim().parse::<i32>() {
        Ok(..0) => return Ok(Start::OnRequest),
        Ok(0) => return Ok(Start::AtOnce),
        _ => {}
    }
    Ok(match length(text)? {
        Nanos::ZERO => Start::AtOnce,
        delay => Start::After(delay),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_number_is_milliseconds_and_others_have_units() {
        for (text, milliseconds) in [
            ("250", 250),
            (" 1000", 1000),
            ("0", 0),
            ("250ms", 250),
            ("1s", 1000),
            ("1.5s", 1500),
            ("2m", 120_000),
            ("1h30m", 5_400_000),
        ] {
            assert_eq!(length(text), Ok(Nanos(milliseconds * 1_000_000)), "{text}");
        }
        for text in [
            "",
            "1.5",
            "-1",
            "s",
            "1x",
            "10us",
            "2M",
            "99999999999999999999s",
        ] {
            assert!(length(text).is_err(), "{text}");
        }
    }
}
