//! Fits an error message to a terminal, which would otherwise break it in the middle of words.

use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

use super::{Environment, Name};

/// The message as stderr should get it. Scripts may read a pipe, a file, and anything that is said
/// under the name `perf`, so there it stays as it is.
pub fn for_stderr(message: String, environment: &Environment) -> String {
    match environment.stderr.size() {
        Some(size) if environment.name == Name::Pmuctl => wrapped(&message, size.columns.into()),
        _ => message,
    }
}

/// What may be pasted is left for the terminal to fold: a long word, a `command`, or an indented line.
fn wrapped(message: &str, width: usize) -> String {
    let options = Options::new(width)
        .word_separator(WordSeparator::Custom(words))
        .word_splitter(WordSplitter::NoHyphenation)
        .break_words(false);
    let mut lines = Vec::new();
    for line in message.split('\n') {
        if line.starts_with(' ') {
            lines.push(line.to_owned());
        } else {
            lines.push(textwrap::fill(line, &options));
        }
    }
    lines.join("\n")
}

/// The words of a line, among which a `command` is one.
fn words(line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    let mut words = Vec::new();
    let mut start = 0;
    let mut is_in_command = false;
    for (at, character) in line.char_indices() {
        is_in_command ^= character == '`';
        if character == ' ' && !is_in_command {
            words.push(Word::from(&line[start..=at]));
            start = at + 1;
        }
    }
    words.push(Word::from(&line[start..]));
    Box::new(words.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_is_broken_at_spaces_and_what_may_be_pasted_is_not() {
        assert_eq!(
            wrapped(
                "cannot read /a/very/long/path; run `ls -l -a` now\n  -p 1,2 -t 3,4,5\n",
                14
            ),
            "cannot read\n/a/very/long/path;\nrun `ls -l -a`\nnow\n  -p 1,2 -t 3,4,5\n"
        );
    }
}
