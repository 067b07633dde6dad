//! The regular expressions with which a mapfile names x86 CPUs.
//!
//! Compiling one costs more than all the rest of a lookup, and a CPU is tried against dozens. But
//! nearly all have at most one choice in them, and those are matched as they stand.

use regex_lite::{Regex, RegexBuilder};

/// A compiled pattern may take this much, and more for each byte of its text. Only repeat counts far
/// beyond the length of any id go past that, and a short file of them could take hours to compile.
const BYTES_OF_PATTERN: usize = 16 << 10;
const BYTES_OF_CHARACTER: usize = 256;

/// A regular expression that must match the whole of a CPU's id.
pub(super) enum X86Pattern<'a> {
    /// Literal text, then a choice that ends the pattern.
    Plain {
        prefix: &'a str,
        choice: Choice<'a>,
    },
    Compiled(Regex),
}

/// What may follow the literal start of a plain pattern.
pub(super) enum Choice<'a> {
    /// `.*`
    Anything,
    /// `(97|9A)`, held without its parentheses. A pattern with no choice has one empty word.
    Words(&'a str),
    /// `[56]`, held without its brackets.
    Letters(&'a str),
}

impl<'a> X86Pattern<'a> {
    pub fn new(pattern: &'a str) -> Result<Self, regex_lite::Error> {
        let (prefix, rest) = split_literal(pattern);
        match Choice::parse(rest) {
            Some(choice) => Ok(Self::Plain { prefix, choice }),
            None => RegexBuilder::new(&format!("^(?:{pattern})$"))
                .size_limit(BYTES_OF_PATTERN + BYTES_OF_CHARACTER * pattern.len())
                .build()
                .map(Self::Compiled),
        }
    }

    /// A pattern may name the stepping or leave it out, but must cover all that comes before.
    pub fn covers(&self, id: &str) -> bool {
        if let Some((stepping_dash, _)) = id.match_indices('-').nth(2)
            && self.is_match(&id[..stepping_dash])
        {
            return true;
        }
        self.is_match(id)
    }

    fn is_match(&self, text: &str) -> bool {
        match self {
            Self::Plain { prefix, choice } => text
                .strip_prefix(prefix)
                .is_some_and(|rest| choice.allows(rest)),
            Self::Compiled(regex) => regex.is_match(text),
        }
    }
}

impl<'a> Choice<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::Words(""));
        }
        if text == ".*" {
            return Some(Self::Anything);
        }
        if let Some(words) = between(text, '(', ')')
            && words.chars().all(|c| is_literal(c) || c == '|')
        {
            return Some(Self::Words(words));
        }
        if let Some(letters) = between(text, '[', ']')
            && !letters.is_empty()
            && letters.chars().all(|c| c.is_ascii_alphanumeric())
        {
            return Some(Self::Letters(letters));
        }
        None
    }

    fn allows(&self, text: &str) -> bool {
        match self {
            Self::Anything => true,
            Self::Words(words) => words.split('|').any(|word| word == text),
            Self::Letters(letters) => text.len() == 1 && letters.contains(text),
        }
    }
}

/// Whether `id` starts as every match of `pattern` does. If not, nothing needs to be compiled.
pub(super) fn could_cover(pattern: &str, id: &str) -> bool {
    let (prefix, rest) = split_literal(pattern);
    let mut depth = 0;
    for c in rest.chars() {
        match c {
            '(' => depth += 1,
            ')' => depth -= 1,
            // The prefix belongs only to the first of these alternatives.
            '|' if depth == 0 => return true,
            _ => {}
        }
    }
    // The last letter may be under a `?` or a `*`.
    id.starts_with(&prefix[..prefix.len().saturating_sub(1)])
}

fn is_literal(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '-'
}

/// Splits `pattern` before its first character that has a special meaning.
fn split_literal(pattern: &str) -> (&str, &str) {
    pattern.split_at(pattern.find(|c| !is_literal(c)).unwrap_or(pattern.len()))
}

fn between(text: &str, open: char, close: char) -> Option<&str> {
    text.strip_prefix(open)?.strip_suffix(close)
}
