//! Makes a column's heading narrow, by shortening it and by breaking it into lines.

use unicode_width::UnicodeWidthChar;

use crate::cli::output::terminal::pen::width_of;

/// A word that is longer than this is broken anywhere.
const LONGEST_WORD: usize = 14;

/// These are the usual events whose names are much wider than their short counts.
const SHORT_NAMES: [(&str, &str); 4] = [
    ("context-switches", "cs"),
    ("cpu-migrations", "migr"),
    ("page-faults", "faults"),
    ("instructions", "instr"),
];

/// The same heading, with a usual event's name made short.
pub fn shortened(heading: &str) -> String {
    for (name, short) in SHORT_NAMES {
        if let Some(rest) = heading.strip_prefix(name)
            && (rest.is_empty() || rest.starts_with([':', '/', '[', '(']))
        {
            return format!("{short}{rest}");
        }
    }
    heading.to_owned()
}

/// The least width at which a heading need only be broken between its words.
pub fn narrowest(heading: &str) -> usize {
    let mut widest = 0;
    let mut rest = heading;
    while !rest.is_empty() {
        let (word, after) = rest.split_at(end_of_word(rest));
        widest = widest.max(width_of(word));
        rest = after;
    }
    widest.min(LONGEST_WORD)
}

/// How many lines a heading takes at this width.
pub fn line_count(heading: &str, width: usize) -> usize {
    let mut count = 0;
    let mut rest = heading;
    while !rest.is_empty() {
        rest = &rest[first_line(rest, width).len()..];
        count += 1;
    }
    count
}

/// As many words as fit, or else as many characters, and at least one.
pub fn first_line(text: &str, width: usize) -> &str {
    let mut taken = 0;
    let mut last_break = None;
    for (at, character) in text.char_indices() {
        if may_break(text, at) {
            last_break = Some(at);
        }
        taken += character.width().unwrap_or(0);
        if taken > width && at > 0 {
            return &text[..last_break.unwrap_or(at)];
        }
    }
    text
}

fn end_of_word(text: &str) -> usize {
    let mut places = text.char_indices().map(|(at, _)| at);
    places.find(|&at| may_break(text, at)).unwrap_or(text.len())
}

/// A last letter is not left on a line by itself.
fn may_break(text: &str, at: usize) -> bool {
    let (before, after) = text.split_at(at);
    let is_between_words =
        before.ends_with(['-', '_', '.', ',', ' ']) || after.starts_with(['(', '[', '/', ':']);
    is_between_words && !before.is_empty() && after.len() > 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_heading_breaks_between_words_where_it_can() {
        assert_eq!(narrowest("ls_dmnd_fills_from_sys.dram_io_far"), 6);
        assert_eq!(first_line("task-clock(ms)", 12), "task-clock");
        assert_eq!(first_line("instructions", 5), "instr");
        assert_eq!(line_count("task-clock(ms)", 5), 3);
    }

    #[test]
    fn only_a_whole_name_is_shortened() {
        assert_eq!(shortened("instructions:u"), "instr:u");
        assert_eq!(shortened("instructions_lost"), "instructions_lost");
    }
}
