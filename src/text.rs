//! Shows other people's text safely, points at a place in it, and writes lists and numbers of
//! things.

use std::fmt::{self, Display, Write};
use std::ops::Range;

/// This displays text with its control characters escaped, so that a terminal cannot act on them.
pub struct Printable<'a>(pub &'a str);

impl Display for Printable<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.0.contains(char::is_control) {
            return f.pad(self.0);
        }
        for c in self.0.chars() {
            if c.is_control() {
                write!(f, "{}", c.escape_default())?;
            } else {
                f.write_char(c)?;
            }
        }
        Ok(())
    }
}

/// Byte offsets into the text that was parsed.
pub type Span = Range<usize>;

/// A complaint about one place in an event list or a formula.
#[derive(Debug, Clone, PartialEq)]
pub struct Pointed {
    pub message: String,
    pub text: String,
    pub span: Span,
    pub advice: Option<String>,
}

impl Pointed {
    pub fn new(text: &str, span: Span, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            text: text.to_owned(),
            span,
            advice: None,
        }
    }

    /// The characters that a range of the text is shown as.
    fn shown(&self, range: Span) -> Vec<char> {
        let text = self.text.get(range).unwrap_or("");
        Printable(text).to_string().chars().collect()
    }
}

/// Writes the message, the text around the place, carets under the place, and the advice.
impl Display for Pointed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        /// Characters kept on each side of the place, so that the caret stays on one screen line.
        const CONTEXT: usize = 36;
        let before = self.shown(0..self.span.start);
        let rest = self.shown(self.span.start..self.text.len());
        let marked = self.shown(self.span.clone()).len().clamp(1, 2 * CONTEXT);

        let mut line = String::new();
        if before.len() > CONTEXT {
            line.push_str("...");
        }
        line.extend(&before[before.len().saturating_sub(CONTEXT)..]);
        let indent = line.chars().count();
        line.extend(rest.iter().take(marked + CONTEXT));
        if rest.len() > marked + CONTEXT {
            line.push_str("...");
        }

        writeln!(f, "{}", self.message)?;
        writeln!(f, "    {line}")?;
        write!(f, "    {}{}", " ".repeat(indent), "^".repeat(marked))?;
        if let Some(advice) = &self.advice {
            write!(f, "\n{advice}")?;
        }
        Ok(())
    }
}

impl std::error::Error for Pointed {}

/// Reads a decimal number, or a hexadecimal one after `0x`.
pub fn integer(text: &str) -> Option<u64> {
    let (digits, radix) = match text.strip_prefix("0x").or_else(|| text.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (text, 10),
    };
    // `from_str_radix` would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

/// Writes "a, b and c", cut short after a handful of names.
pub fn listing<T: Display>(names: impl IntoIterator<Item = T>) -> String {
    series(names, "and")
}

/// Writes "a, b or c", cut short after a handful of names.
#[cfg(feature = "cli")]
pub fn alternatives<T: Display>(names: impl IntoIterator<Item = T>) -> String {
    series(names, "or")
}

fn series<T: Display>(names: impl IntoIterator<Item = T>, conjunction: &str) -> String {
    const MOST: usize = 8;
    let mut names: Vec<String> = names.into_iter().map(|name| name.to_string()).collect();
    if names.len() > MOST {
        let more = names.split_off(MOST - 1).len();
        names.push(format!("{more} more"));
    }
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => {
            format!("{} {conjunction} {last}", rest.join(", "))
        }
        _ => names.concat(),
    }
}

/// Writes "1 pass" or "3 passes".
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_stays_under_the_place_when_text_is_escaped_or_cut() {
        let error = Pointed::new("a\tb!c", 3..4, "stray");
        assert_eq!(error.to_string(), "stray\n    a\\tb!c\n        ^");

        let text = format!("{}!", "x".repeat(100));
        let shown = Pointed::new(&text, 100..101, "stray").to_string();
        let lines: Vec<&str> = shown.lines().collect();
        assert_eq!(lines[1].find('!'), lines[2].find('^'));
        assert!(lines[1].len() < 50);
    }

    #[test]
    fn integers_are_decimal_or_hex_and_never_signed() {
        assert_eq!(["192", "0xC0", "0Xc0"].map(integer), [Some(192); 3]);
        assert_eq!(
            ["", "0x", "+1", "0x+1", "-1", "c0", "0x10000000000000000"].map(integer),
            [None; 7]
        );
    }
}
