//! Turns what the keyboard sends into keys.
//!
//! crossterm's reader is of no use here: it wants a loop and a SIGWINCH handler of its own, and
//! the read loop must wait for keys, counters and signals at once.

/// A key is one press, of those that mean something to `watch`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Key {
    /// An ASCII character, which may be a control character.
    Plain(u8),
    Up,
    Down,
    Left,
    Right,
    PageUp,
    PageDown,
    Home,
    End,
}

pub const ESCAPE: u8 = 0x1b;

/// A decoder remembers an escape sequence that has come only in part.
#[derive(Default)]
pub enum Decoder {
    #[default]
    BetweenKeys,
    AfterEscape,
    /// Within a sequence, whose first number so far is this.
    InFirstNumber(u8),
    /// Past that number. The rest say which modifiers were held.
    InModifiers(u8),
}

impl Decoder {
    /// The keys that these bytes complete. A sequence comes in one piece unless the line is very
    /// slow, so an escape at their end is given as a key, though it may yet start a sequence.
    pub fn decode(&mut self, bytes: &[u8]) -> Vec<Key> {
        let mut keys = Vec::new();
        for &byte in bytes {
            if let Some(key) = self.push(byte) {
                keys.push(key);
            }
        }
        if bytes.last() == Some(&ESCAPE) {
            keys.push(Key::Plain(ESCAPE));
        }
        keys
    }

    /// Takes the next byte, and gives the key that it completes, if any.
    fn push(&mut self, byte: u8) -> Option<Key> {
        match (std::mem::take(self), byte) {
            (_, ESCAPE) => *self = Self::AfterEscape,
            (Self::AfterEscape, b'[' | b'O') => *self = Self::InFirstNumber(0),
            (Self::BetweenKeys | Self::AfterEscape, _) => return Some(Key::Plain(byte)),
            (Self::InFirstNumber(number), b'0'..=b'9') => {
                let number = number.saturating_mul(10).saturating_add(byte - b'0');
                *self = Self::InFirstNumber(number);
            }
            (Self::InFirstNumber(number) | Self::InModifiers(number), b' '..=b'?') => {
                *self = Self::InModifiers(number);
            }
            (Self::InFirstNumber(number) | Self::InModifiers(number), _) => {
                return special_key(number, byte);
            }
        }
        None
    }
}

/// The key of a sequence with this first number and last byte. Terminals differ on Home and End.
fn special_key(number: u8, last: u8) -> Option<Key> {
    match (last, number) {
        (b'A', _) => Some(Key::Up),
        (b'B', _) => Some(Key::Down),
        (b'C', _) => Some(Key::Right),
        (b'D', _) => Some(Key::Left),
        (b'H', _) | (b'~', 1 | 7) => Some(Key::Home),
        (b'F', _) | (b'~', 4 | 8) => Some(Key::End),
        (b'~', 5) => Some(Key::PageUp),
        (b'~', 6) => Some(Key::PageDown),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode(bytes: &[u8]) -> Vec<Key> {
        Decoder::default().decode(bytes)
    }

    #[test]
    fn it_knows_the_keys_of_xterm_tmux_and_rxvt() {
        assert_eq!(
            decode(b"\x1b[A\x1bOB\x1b[1;5C\x1b[6~\x1b[H\x1b[1~\x1b[8~"),
            [
                Key::Up,
                Key::Down,
                Key::Right,
                Key::PageDown,
                Key::Home,
                Key::Home,
                Key::End
            ]
        );
    }

    #[test]
    fn an_unknown_sequence_is_not_taken_for_its_letters() {
        // The keypad's 1 ends in q, and F5 starts as Home does.
        assert_eq!(decode(b"\x1bOq\x1b[15~\x1b[99999~s"), [Key::Plain(b's')]);
    }

    #[test]
    fn escape_is_a_key_and_does_not_swallow_the_next() {
        let mut decoder = Decoder::default();
        assert_eq!(decoder.decode(b"\x1b"), [Key::Plain(ESCAPE)]);
        assert_eq!(decoder.decode(b"q"), [Key::Plain(b'q')]);
    }

    #[test]
    fn a_sequence_may_come_in_pieces() {
        let mut decoder = Decoder::default();
        assert_eq!(decoder.decode(b"\x1b[6"), []);
        assert_eq!(decoder.decode(b"~"), [Key::PageDown]);
    }
}
