//! The last lines of a command's output, made safe to draw.

use std::collections::VecDeque;

use crate::text::Printable;

/// This is enough for a few lines, and the escape sequences in them.
const KEPT_BYTES: usize = 4096;
const TAB: &str = "    ";

/// A tail is the end of all that a command has written.
#[derive(Default)]
pub struct Tail {
    bytes: VecDeque<u8>,
}

impl Tail {
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        let excess = self.bytes.len().saturating_sub(KEPT_BYTES);
        self.bytes.drain(..excess);
    }

    /// The lines without their escape sequences. Of a line that was rewritten, as a progress bar
    /// is, only the last version is given.
    pub fn lines(&self) -> Vec<String> {
        let bytes = Vec::from(self.bytes.clone());
        let mut lines = Vec::new();
        for line in String::from_utf8_lossy(&bytes).lines() {
            let plain = anstream::adapter::strip_str(line).to_string();
            let latest = plain.rsplit('\r').find(|version| !version.is_empty());
            let text = latest.unwrap_or_default().replace('\t', TAB);
            lines.push(Printable(&text).to_string());
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_text_is_left_of_colours_titles_and_progress_bars() {
        let mut tail = Tail::default();
        tail.push(b"\x1b[2J\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07a\tb\n10%\r");
        tail.push(b"20%\r");
        assert_eq!(tail.lines(), ["red", "a    b", "20%"]);
    }

    #[test]
    fn it_does_not_grow() {
        let mut tail = Tail::default();
        for number in 0..100_000 {
            tail.push(format!("{number}\n").as_bytes());
        }
        assert_eq!(tail.bytes.len(), KEPT_BYTES);
        assert_eq!(tail.lines().last().unwrap(), "99999");
    }
}
