//! Writes lines that never pass the terminal's edge, and allocates nothing.

use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

use anstyle::Style;
use arrayvec::ArrayString;
use unicode_width::UnicodeWidthChar;

use crate::cli::output::Stream;
use crate::cli::output::padding::spaces;

pub const PLAIN: Style = Style::new();

/// A terminal that is narrower than this is taken to be this wide.
const NARROWEST: usize = 20;

/// A pen writes text at chosen columns. What would not fit on a line goes on in the next one.
pub struct Pen<'a> {
    out: &'a mut dyn Write,
    /// The columns that a line may take. A pipe or a file has no limit, and gets `usize::MAX`.
    pub width: usize,
    has_colour: bool,
    /// The columns that this line has taken so far.
    written: usize,
    /// Where the next text begins. Spaces are written only once there is text to follow them.
    column: usize,
    /// Where text goes on when this line is full.
    hang: usize,
}

impl<'a> Pen<'a> {
    /// `out` must lead to `stream`, whose width is asked for now.
    pub fn new(out: &'a mut dyn Write, stream: &Stream, has_colour: bool) -> Self {
        let width = stream.size().map_or(usize::MAX, |size| size.columns.into());
        Self {
            out,
            width: width.max(NARROWEST),
            has_colour,
            written: 0,
            column: 0,
            hang: 0,
        }
    }

    /// Whether it writes to a terminal, and not to a pipe or a file.
    pub fn has_edge(&self) -> bool {
        self.width != usize::MAX
    }

    /// Goes to a column, in the next line if this one is already past it.
    pub fn move_to(&mut self, column: usize) -> io::Result<()> {
        if column < self.written {
            self.break_line()?;
        }
        self.column = column;
        Ok(())
    }

    pub fn skip(&mut self, columns: usize) {
        self.column += columns;
    }

    /// Until the line is ended, text that does not fit goes on under the present column.
    pub fn hang_here(&mut self) {
        self.hang = self.column.min(self.width / 2);
    }

    /// Writes text in one piece, unless it is longer than a whole line.
    pub fn put(&mut self, style: Style, text: impl Display) -> io::Result<()> {
        let width = width_of(&text);
        if width == 0 {
            return Ok(());
        }
        if self.column + width > self.width {
            if self.written > self.hang {
                self.break_line()?;
            }
            self.column = self.column.min(self.hang).max(self.written);
        }
        let style = if self.has_colour { style } else { PLAIN };
        self.catch_up()?;
        write!(self.out, "{style}")?;
        if self.column + width <= self.width {
            write!(self.out, "{text}")?;
            self.advance(width);
        } else {
            each_character(text, |character| self.put_character(character))?;
        }
        write!(self.out, "{style:#}")
    }

    /// Writes text that must not be broken, and leaves it to the terminal if it is too long.
    pub fn put_unbroken(&mut self, style: Style, text: impl Display) -> io::Result<()> {
        let width = std::mem::replace(&mut self.width, usize::MAX);
        let written = self.put(style, text);
        self.width = width;
        written
    }

    /// Writes text so that it ends at a column.
    pub fn put_right(&mut self, end: usize, style: Style, text: impl Display) -> io::Result<()> {
        self.move_to(end.saturating_sub(width_of(&text)))?;
        self.put(style, text)
    }

    /// Writes text that may be broken at its spaces, except those in a `command`.
    pub fn prose(&mut self, style: Style, text: impl Display) -> io::Result<()> {
        let mut word = ArrayString::<256>::new();
        let mut is_in_command = false;
        each_character(text, |character| {
            is_in_command ^= character == '`';
            let is_break = character == ' ' && !is_in_command;
            if is_break || word.remaining_capacity() < character.len_utf8() {
                self.put(style, word)?;
                word.clear();
            }
            if is_break {
                self.skip(1);
            } else {
                word.push(character);
            }
            Ok(())
        })?;
        self.put(style, word)
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        self.hang = 0;
        self.break_line()
    }

    fn break_line(&mut self) -> io::Result<()> {
        self.written = 0;
        self.column = self.hang;
        self.out.write_all(b"\n")
    }

    fn put_character(&mut self, character: char) -> io::Result<()> {
        let width = character.width().unwrap_or(0);
        if self.column + width > self.width {
            self.break_line()?;
            self.catch_up()?;
        }
        self.advance(width);
        write!(self.out, "{character}")
    }

    /// Writes the spaces that are owed.
    fn catch_up(&mut self) -> io::Result<()> {
        spaces(&mut self.out, self.column - self.written)?;
        self.written = self.column;
        Ok(())
    }

    fn advance(&mut self, width: usize) {
        self.column += width;
        self.written = self.column;
    }
}

/// The columns that some text takes on a terminal.
pub fn width_of(text: impl Display) -> usize {
    let mut width = 0;
    // Adding cannot fail.
    let _ = each_character(text, |character| {
        width += character.width().unwrap_or(0);
        Ok(())
    });
    width
}

/// Formats `text` without keeping it, and stops at the first error from `visit`.
fn each_character(text: impl Display, visit: impl FnMut(char) -> io::Result<()>) -> io::Result<()> {
    struct Visitor<F> {
        visit: F,
        result: io::Result<()>,
    }

    impl<F: FnMut(char) -> io::Result<()>> fmt::Write for Visitor<F> {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            for character in text.chars() {
                self.result = (self.visit)(character);
                if self.result.is_err() {
                    return Err(fmt::Error);
                }
            }
            Ok(())
        }
    }

    let mut visitor = Visitor {
        visit,
        result: Ok(()),
    };
    // The visitor keeps the cause of any error.
    let _ = write!(visitor, "{text}");
    visitor.result
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_twenty_columns(draw: impl FnOnce(&mut Pen) -> io::Result<()>) -> String {
        let mut out = Vec::new();
        let mut pen = Pen::new(&mut out, &Stream::Nowhere, false);
        pen.width = 20;
        draw(&mut pen).unwrap();
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn prose_hangs_and_keeps_a_command_whole() {
        let text = on_twenty_columns(|pen| {
            pen.put(PLAIN, "note:")?;
            pen.skip(1);
            pen.hang_here();
            pen.prose(PLAIN, "to see it run `ls -l -a` now or later")
        });
        assert_eq!(
            text,
            "note: to see it run\n      `ls -l -a` now\n      or later"
        );
    }

    #[test]
    fn text_longer_than_a_line_is_broken_by_its_width_and_none_is_lost() {
        let text = on_twenty_columns(|pen| pen.put(PLAIN, format_args!("a{}", "漢".repeat(12))));
        assert_eq!(text, format!("a{}\n{}", "漢".repeat(9), "漢".repeat(3)));
    }
}
