//! Reads the commonest `stat` lines without clap, whose sixty flags take about a tenth of a short
//! run to build. A line with anything else in it, a mistake included, goes to clap.

use std::ffi::OsString;

use super::Args;
use crate::cli::format::separator;

/// Reads the words after `stat`, if they are only `-e`, `-x`, `-o`, `-a` and a command.
pub fn parse(words: &[OsString]) -> Option<Args> {
    let mut args = Args::default();
    let mut words = words.iter().peekable();
    while let Some(word) = words.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
        let word = word.to_str()?;
        if word == "--" {
            break;
        }
        if word == "-a" {
            args.target.all_cpus = true;
            continue;
        }
        let (flag, mut value) = word.split_at_checked(2)?;
        if value.is_empty() {
            value = words.next()?.to_str()?;
        }
        // What such values mean depends on the program's name.
        if value.is_empty() || value.starts_with(['-', '=']) || value.contains(['\'', '"', '%']) {
            return None;
        }
        match flag {
            "-e" => args.events.events.push(value.to_owned()),
            "-o" => args.output.output = Some(value.into()),
            "-x" => args.format.field_separator = Some(separator(value).ok()?),
            _ => return None,
        }
    }
    args.command = words.cloned().collect();
    Some(args)
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use proptest::prelude::*;

    use super::*;
    use crate::cli::{Cli, Command};

    const WORDS: [&str; 18] = [
        "-e", "-ecs", "-e=cs", "cs", "-x", "-x,", "\\t", "-o", "-of", "-a", "-aA", "--", "-", "",
        "ls", "-l", "\"", "help",
    ];

    #[test]
    fn it_takes_the_usual_line() {
        let args = parse(&["-x,", "-e", "cs", "--", "ls", "-l"].map(OsString::from)).unwrap();
        assert_eq!(args.events.events, ["cs"]);
        assert_eq!(args.command, ["ls", "-l"]);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn whatever_it_takes_it_reads_as_clap_does(
            words in prop::collection::vec(prop::sample::select(&WORDS[..]), 0..6)
        ) {
            let words: Vec<OsString> = words.into_iter().map(OsString::from).collect();
            if let Some(ours) = parse(&words) {
                prop_assert!(as_clap_reads(&words) == Some(ours));
            }
        }
    }

    fn as_clap_reads(words: &[OsString]) -> Option<Args> {
        let line = [&["pmuctl".into(), "stat".into()], words].concat();
        match Cli::try_parse_from(line).ok()?.command {
            Command::Stat(args) => Some(*args),
            _ => None,
        }
    }
}
