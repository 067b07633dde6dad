//! The letters after an event: `:u`, `:kD`, `:W`.

use std::fmt::{self, Display, Write};

use crate::grammar::{Problem, SyntaxError};
use crate::text::Span;

/// These are the privilege levels; idle, guest and host; pinned, exclusive and weak; and three that
/// matter only to sampling or to perf's own regrouping.
const LETTERS: &str = "ukhIGHDeWPSX";

/// This letter may be repeated, and is counted apart.
const PRECISE: char = 'p';
const MAX_PRECISION: u8 = 3;

/// The set of modifiers of one event or group.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifiers {
    /// There is a bit for each of [`LETTERS`].
    letters: u16,
    precision: u8,
}

fn bit(letter: char) -> Option<u16> {
    LETTERS.find(letter).map(|index| 1 << index)
}

impl Modifiers {
    /// Whether `word` after a colon is meant as modifiers and not as a tracepoint's name.
    pub(super) fn could_be(word: &str) -> bool {
        word.chars()
            .all(|letter| letter == PRECISE || bit(letter).is_some())
    }

    /// Reads the letters at `span` in `text`.
    pub fn parse(text: &str, span: Span) -> Result<Self, SyntaxError> {
        let mut modifiers = Self::default();
        for (offset, letter) in text[span.clone()].char_indices() {
            if let Err(problem) = modifiers.add(letter) {
                return Err(SyntaxError::at(text, span.start + offset, problem));
            }
        }
        Ok(modifiers)
    }

    fn add(&mut self, letter: char) -> Result<(), Problem> {
        if letter == PRECISE {
            if self.precision == MAX_PRECISION {
                return Err(Problem::TooPrecise);
            }
            self.precision += 1;
        } else if self.has(letter) {
            return Err(Problem::RepeatedModifier(letter));
        } else {
            self.letters |= bit(letter).ok_or(Problem::UnknownModifier(letter))?;
        }
        Ok(())
    }

    pub fn has(self, letter: char) -> bool {
        bit(letter).is_some_and(|bit| self.letters & bit != 0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// A member's modifiers together with its group's, or `None` if their `p`s come to too many.
    pub fn join(self, group: Self) -> Option<Self> {
        let precision = self.precision + group.precision;
        if precision > MAX_PRECISION {
            return None;
        }
        Some(Self {
            letters: self.letters | group.letters,
            precision,
        })
    }
}

impl Display for Modifiers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for letter in LETTERS.chars() {
            if self.has(letter) {
                f.write_char(letter)?;
            }
        }
        for _ in 0..self.precision {
            f.write_char(PRECISE)?;
        }
        Ok(())
    }
}
