//! Reads options in every form that perf's parser takes, and spells each in the one form that clap
//! is sure to understand, `--name=value`.
//!
//! perf takes any unambiguous start of a name, `--no-NAME` to undo an option, `--NAME` to undo one
//! that is called `no-NAME`, bundles such as `-ar3`, and a value that begins with a dash. What
//! cannot be read here is passed on as it was typed, so that clap words the mistake.

mod reader;

use std::ffi::OsString;

/// One option of one of perf's commands.
pub struct PerfOption {
    long: &'static str,
    short: Option<u8>,
    takes: Takes,
    undoing: Undoing,
}

/// What follows an option's name.
#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Nothing,
    /// A value, in the same word or in the next.
    Value,
    /// Perhaps a value, and then only after `=`.
    OptionalValue,
}

/// What the `--no-` form of an option does, beyond cancelling its earlier uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Undoing {
    Cancels,
    /// It stands for this other flag.
    Means(&'static str),
    /// The option has no such form.
    Impossible,
}

impl PerfOption {
    pub const fn switch(long: &'static str) -> Self {
        Self {
            long,
            short: None,
            takes: Takes::Nothing,
            undoing: Undoing::Cancels,
        }
    }

    pub const fn with_value(long: &'static str) -> Self {
        Self {
            takes: Takes::Value,
            ..Self::switch(long)
        }
    }

    pub const fn with_optional_value(long: &'static str) -> Self {
        Self {
            takes: Takes::OptionalValue,
            ..Self::switch(long)
        }
    }

    pub const fn short(self, letter: u8) -> Self {
        Self {
            short: Some(letter),
            ..self
        }
    }

    pub const fn undoing(self, undoing: Undoing) -> Self {
        Self { undoing, ..self }
    }

    /// The names that undo it, without their dashes.
    fn undoing_names(&self) -> Vec<String> {
        if self.undoing == Undoing::Impossible {
            return Vec::new();
        }
        let mut names = vec![format!("no-{}", self.long)];
        if let Some(positive) = self.long.strip_prefix("no-") {
            names.push(positive.to_owned());
        }
        names
    }
}

/// One of a command line's options.
enum Given {
    Perfs {
        long: &'static str,
        value: Option<OsString>,
    },
    /// A word that is for clap alone, as it was typed.
    Verbatim(OsString),
}

/// The words after a subcommand, with perf's options made out.
pub struct Line {
    options: Vec<Given>,
    /// The options that some `--no-` form has undone.
    undone: Vec<&'static str>,
    /// All from the first word that is no option, or from `--`.
    pub rest: Vec<OsString>,
}

impl Line {
    pub fn has(&self, long: &str) -> bool {
        self.options.iter().any(|given| given.is(long))
    }

    pub fn has_undone(&self, long: &str) -> bool {
        self.undone.contains(&long)
    }

    /// The value of each use of an option.
    pub fn values_mut(&mut self, wanted: &str) -> Vec<&mut OsString> {
        let mut values = Vec::new();
        for given in &mut self.options {
            if let Given::Perfs {
                long,
                value: Some(value),
            } = given
                && *long == wanted
            {
                values.push(value);
            }
        }
        values
    }

    /// Adds an option that takes no value. It goes first, where it cannot be taken for a value.
    pub fn add(&mut self, long: &'static str) {
        self.options.insert(0, Given::Perfs { long, value: None });
    }

    pub fn remove(&mut self, long: &str) {
        self.options.retain(|given| !given.is(long));
    }

    /// Removes every use of an option but the last.
    pub fn keep_last(&mut self, long: &str) {
        let Some(last) = self.options.iter().rposition(|given| given.is(long)) else {
            return;
        };
        let later = self.options.split_off(last);
        self.remove(long);
        self.options.extend(later);
    }

    pub fn into_words(self) -> Vec<OsString> {
        let mut words: Vec<OsString> = self.options.into_iter().map(Given::into_word).collect();
        words.extend(self.rest);
        words
    }
}

impl Given {
    fn is(&self, wanted: &str) -> bool {
        matches!(self, Self::Perfs { long, .. } if *long == wanted)
    }

    fn into_word(self) -> OsString {
        match self {
            Self::Verbatim(word) => word,
            Self::Perfs { long, value } => {
                let mut word = OsString::from(format!("--{long}"));
                if let Some(value) = value {
                    word.push("=");
                    word.push(value);
                }
                word
            }
        }
    }
}
