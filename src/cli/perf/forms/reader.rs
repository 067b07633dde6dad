//! Goes through the words after a subcommand, and makes out each option.

use std::cell::LazyCell;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::{Given, Line, PerfOption, Takes, Undoing};
use crate::cli::Name;

impl Line {
    /// `ours` builds the command that clap is to parse, which is slow, and needed only for options
    /// that perf lacks.
    pub fn read(
        words: &[OsString],
        perfs: &'static [PerfOption],
        ours: fn() -> clap::Command,
        name: Name,
    ) -> Self {
        let mut reader = Reader {
            words,
            perfs,
            ours: LazyCell::new(ours),
            name,
            line: Self {
                options: Vec::new(),
                undone: Vec::new(),
                rest: Vec::new(),
            },
        };
        while let [word, later @ ..] = reader.words {
            match word.as_bytes() {
                b"--" | b"-" => break,
                [b'-', b'-', long @ ..] => {
                    reader.words = later;
                    reader.long(word, long);
                }
                [b'-', letters @ ..] => {
                    reader.words = later;
                    reader.bundle(letters);
                }
                _ => break,
            }
        }
        reader.line.rest = reader.words.to_vec();
        reader.line
    }
}

/// What a long option's name has been found to mean.
#[derive(Clone, Copy)]
enum Meaning {
    Sets(&'static PerfOption),
    Undoes(&'static PerfOption),
}

/// A reader goes through the words after a subcommand, and builds a [`Line`].
struct Reader<'a> {
    /// The words that have yet to be read.
    words: &'a [OsString],
    perfs: &'static [PerfOption],
    ours: LazyCell<clap::Command>,
    name: Name,
    line: Line,
}

impl Reader<'_> {
    fn next_word(&mut self) -> Option<OsString> {
        let (next, later) = self.words.split_first()?;
        self.words = later;
        Some(next.clone())
    }

    fn set(&mut self, option: &PerfOption, mut value: Option<OsString>) {
        if option.takes == Takes::Value && value.is_none() {
            value = self.next_word();
        }
        let long = option.long;
        self.line.options.push(Given::Perfs { long, value });
    }

    fn undo(&mut self, option: &PerfOption) {
        self.line.remove(option.long);
        self.line.undone.push(option.long);
        if let Undoing::Means(flag) = option.undoing {
            self.pass_on(flag.into());
        }
    }

    fn pass_on(&mut self, word: OsString) {
        self.line.options.push(Given::Verbatim(word));
    }

    /// Reads `--NAME` or `--NAME=VALUE`. `text` is `word` without its dashes.
    fn long(&mut self, word: &OsStr, text: &[u8]) {
        let mut halves = text.splitn(2, |&byte| byte == b'=');
        let mut name = String::from_utf8_lossy(halves.next().unwrap_or_default());
        let value = halves.next().map(os_string);
        // Only with a number is `--top` our flag, and not perf's abbreviation.
        let is_number = |word: &OsString| word.as_bytes().iter().all(u8::is_ascii_digit);
        if text == b"top" && !self.words.first().is_some_and(is_number) {
            name = "topdown".into();
        }
        match (self.meaning(&name), value) {
            (Some(Meaning::Sets(option)), value) => self.set(option, value),
            (Some(Meaning::Undoes(option)), None) => self.undo(option),
            (_, Some(_)) => self.pass_on(word.to_owned()),
            (None, None) => {
                self.pass_on(word.to_owned());
                if self.our_long(&name).is_some_and(|arg| self.takes_next(arg)) {
                    self.pass_on_next_word();
                }
            }
        }
    }

    fn pass_on_next_word(&mut self) {
        if let Some(word) = self.next_word() {
            self.pass_on(word);
        }
    }

    /// `None` unless the name means exactly one thing to perf.
    fn meaning(&self, name: &str) -> Option<Meaning> {
        if let Some(option) = self.perfs.iter().find(|option| option.long == name) {
            return Some(Meaning::Sets(option));
        }
        if let [only] = self.meanings(|known| known == name)[..] {
            return Some(only);
        }
        // Under our own name, the whole name of one of our flags is no abbreviation of perf's.
        let is_ours = |arg: &clap::Arg| arg.get_long() == Some(name);
        if self.name == Name::Pmuctl && self.ours.get_arguments().any(is_ours) {
            return None;
        }
        match self.meanings(|known| known.starts_with(name))[..] {
            [only] => Some(only),
            _ => None,
        }
    }

    /// All that perf could mean by the names that pass `is_meant`.
    fn meanings(&self, is_meant: impl Fn(&str) -> bool) -> Vec<Meaning> {
        let mut meanings = Vec::new();
        for option in self.perfs {
            if is_meant(option.long) {
                meanings.push(Meaning::Sets(option));
            }
            if option.undoing_names().iter().any(|name| is_meant(name)) {
                meanings.push(Meaning::Undoes(option));
            }
        }
        meanings
    }

    /// The flag that clap will take a name for, if it takes it at all.
    fn our_long(&self, name: &str) -> Option<&clap::Arg> {
        let mut abbreviated = None;
        for arg in self.ours.get_arguments() {
            let aliases = arg.get_all_aliases().unwrap_or_default();
            for known in aliases.into_iter().chain(arg.get_long()) {
                if known == name {
                    return Some(arg);
                }
                if known.starts_with(name) {
                    abbreviated = Some(arg);
                }
            }
        }
        abbreviated
    }

    /// Whether clap will take the next word as the value of one of our own flags.
    fn takes_next(&self, arg: &clap::Arg) -> bool {
        if !arg.get_action().takes_values() || arg.is_require_equals_set() {
            return false;
        }
        let is_optional = arg
            .get_num_args()
            .is_some_and(|range| range.min_values() == 0);
        let next = self.words.first();
        !is_optional || next.is_some_and(|word| !word.as_bytes().starts_with(b"-"))
    }

    /// Reads the letters after a single dash. One that takes a value takes all that follows it.
    fn bundle(&mut self, mut letters: &[u8]) {
        while let [letter, after @ ..] = letters {
            let mut perfs = self.perfs.iter();
            match perfs.find(|option| option.short == Some(*letter)) {
                Some(option) if option.takes == Takes::Value => {
                    return self.set(option, self.attached_value(after));
                }
                Some(option) => self.set(option, None),
                None if self.is_our_switch(*letter) => self.pass_on(dashed(&[*letter])),
                None => {
                    self.pass_on(dashed(letters));
                    let ours = self.our_short(*letter);
                    if after.is_empty() && ours.is_some_and(|arg| self.takes_next(arg)) {
                        self.pass_on_next_word();
                    }
                    return;
                }
            }
            letters = after;
        }
    }

    /// To perf, the `=` of `-x=,` is part of the value. Under our own name it never was.
    fn attached_value(&self, text: &[u8]) -> Option<OsString> {
        match text {
            [] => None,
            [b'=', value @ ..] if self.name == Name::Pmuctl && !value.is_empty() => {
                Some(os_string(value))
            }
            value => Some(os_string(value)),
        }
    }

    fn our_short(&self, letter: u8) -> Option<&clap::Arg> {
        let mut args = self.ours.get_arguments();
        args.find(|arg| arg.get_short() == Some(letter.into()))
    }

    fn is_our_switch(&self, letter: u8) -> bool {
        self.our_short(letter)
            .is_some_and(|arg| !arg.get_action().takes_values())
    }
}

fn os_string(bytes: &[u8]) -> OsString {
    OsStr::from_bytes(bytes).to_owned()
}

fn dashed(letters: &[u8]) -> OsString {
    os_string(&[b"-", letters].concat())
}
