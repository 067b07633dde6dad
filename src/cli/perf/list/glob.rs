//! The patterns of `perf list`: `*`, `?`, classes such as `[a-f]` and `[!0]`, and `\` before a
//! character that is to stand for itself.

use std::str::Chars;

use regex_lite::{Regex, RegexBuilder};

/// A pattern for a whole text. As in perf, a malformed one matches nothing.
pub struct Glob(Option<Regex>);

impl Glob {
    pub fn new(pattern: &str) -> Self {
        Self(as_regex(pattern).and_then(|regex| Regex::new(&regex).ok()))
    }

    pub fn ignoring_case(pattern: &str) -> Self {
        let build = |regex: String| RegexBuilder::new(&regex).case_insensitive(true).build();
        Self(as_regex(pattern).and_then(|regex| build(regex).ok()))
    }

    pub fn matches(&self, text: &str) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

fn as_regex(pattern: &str) -> Option<String> {
    let mut regex = String::from("^");
    let mut rest = pattern.chars();
    while let Some(character) = rest.next() {
        match character {
            '*' => regex += ".*",
            '?' => regex += ".",
            '[' => regex += &class(&mut rest)?,
            '\\' => regex += &literal(rest.next()?),
            _ => regex += &literal(character),
        }
    }
    Some(regex + "$")
}

/// Reads a class from after its `[`. A `]` that comes first is a member, as is a `-` at either end.
fn class(rest: &mut Chars) -> Option<String> {
    let mut regex = String::from("[");
    if rest.as_str().starts_with('!') {
        rest.next();
        regex += "^";
    }
    loop {
        regex += &literal(rest.next()?);
        if rest.as_str().starts_with('-') && !rest.as_str().starts_with("-]") {
            rest.next();
            regex += &format!("-{}", literal(rest.next()?));
        }
        if rest.as_str().starts_with(']') {
            rest.next();
            return Some(regex + "]");
        }
    }
}

fn literal(character: char) -> String {
    regex_lite::escape(&character.to_string())
}
