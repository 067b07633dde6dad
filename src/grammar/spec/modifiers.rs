//! The letters after an event: `:u`, `:kD`, `:W`.

use std::fmt::{self, Display, Write};

/// Privilege levels, idle, guest and host, pinned, exclusive, weak; then three that matter only
/// to sampling or to perf's own regrouping. `p` may be repeated, and is counted apart.
const LETTERS: &str = "ukhIGHDeWPSX";
const MAX_PRECISION: u8 = 3;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Modifiers {
    letters: u16,
    precision: u8,
}

fn bit(letter: char) -> Option<u16> {
    LETTERS.find(letter).map(|index| 1 << index)
}

impl Modifiers {
    pub const ADVICE: &str = "Modifiers are u (user), k (kernel), h (hypervisor), I (not idle), G (guest), H (host), \
        D (pinned), e (exclusive), W (weak group) and p.";

    /// Whether `word` after a colon is meant as modifiers and not as a tracepoint's name.
    pub(super) fn could_be(word: &str) -> bool {
        word.chars()
            .all(|letter| letter == 'p' || bit(letter).is_some())
    }

    /// On failure, gives the offset of the letter at fault and the cause.
    pub fn parse(word: &str) -> Result<Self, (usize, String)> {
        let mut modifiers = Self::default();
        for (offset, letter) in word.char_indices() {
            match bit(letter) {
                Some(_) if modifiers.has(letter) => {
                    return Err((offset, format!("modifier `{letter}` is given twice")));
                }
                Some(bit) => modifiers.letters |= bit,
                None if letter != 'p' => {
                    return Err((offset, format!("`{letter}` is not a modifier")));
                }
                None if modifiers.precision == MAX_PRECISION => {
                    return Err((offset, "`p` can be given three times at most".into()));
                }
                None => modifiers.precision += 1,
            }
        }
        Ok(modifiers)
    }

    pub fn has(self, letter: char) -> bool {
        bit(letter).is_some_and(|bit| self.letters & bit != 0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::default()
    }

    /// A member's modifiers together with its group's; `None` if their `p`s come to too many.
    pub fn join(self, group: Self) -> Option<Self> {
        let precision = self.precision + group.precision;
        (precision <= MAX_PRECISION).then_some(Self {
            letters: self.letters | group.letters,
            precision,
        })
    }
}

impl Display for Modifiers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let precision = std::iter::repeat_n('p', self.precision.into());
        LETTERS
            .chars()
            .filter(|&letter| self.has(letter))
            .chain(precision)
            .try_for_each(|letter| f.write_char(letter))
    }
}
