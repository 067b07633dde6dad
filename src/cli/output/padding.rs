//! Lining text up by the columns that it takes on a terminal.
//!
//! `write!` would count characters, and pads only up to 65,535 of them, while a name may be longer.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

/// The width of the widest of some texts.
pub fn widest<'a>(texts: impl IntoIterator<Item = &'a String>) -> usize {
    let widths = texts.into_iter().map(|text| text.width());
    widths.max().unwrap_or(0)
}

/// `text`, with spaces after it to fill `width`.
pub fn padded(text: &str, width: usize) -> String {
    text.to_owned() + &" ".repeat(width.saturating_sub(text.width()))
}

pub fn spaces(out: &mut impl Write, count: usize) -> io::Result<()> {
    for _ in 0..count {
        out.write_all(b" ")?;
    }
    Ok(())
}
