//! Reads the commonest `stat` lines without clap, whose sixty flags take longer to build than all
//! the rest of pmuctl's start. A line with anything else in it, a mistake included, goes to clap.

use std::ffi::OsString;

use super::Args;

/// Takes `-e`, `-x`, `-o`, `-a` and a command. `words` follow `stat`.
pub fn parse(words: &[OsString]) -> Option<Args> {
    let (mut args, mut words) = (Args::default(), words.iter().peekable());
    while let Some(word) = words.next_if(|word| word.as_encoded_bytes().starts_with(b"-")) {
        let (flag, attached) = word.to_str()?.split_at_checked(2)?;
        let mut value = || {
            let value = if attached.is_empty() {
                words.next()?.to_str()?
            } else {
                attached
            };
            (!value.is_empty() && !value.starts_with(['-', '='])).then_some(value)
        };
        match (flag, attached) {
            ("--", "") => break,
            ("-a", "") => args.target.all_cpus = true,
            ("-e", _) => args.events.events.push(value()?.to_owned()),
            ("-o", _) => args.output.output = Some(value()?.into()),
            ("-x", _) => {
                args.format.field_separator = Some(crate::cli::format::separator(value()?).ok()?)
            }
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
        assert_eq!(
            (args.events.events, args.command),
            (vec!["cs".to_owned()], vec!["ls".into(), "-l".into()])
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn whatever_it_takes_it_reads_as_clap_does(words in prop::collection::vec(prop::sample::select(&WORDS[..]), 0..6)) {
            if let Some(ours) = parse(&words.iter().map(OsString::from).collect::<Vec<_>>()) {
                let parsed = Cli::try_parse_from([&["pmuctl", "stat"], &words[..]].concat());
                let agrees = matches!(parsed, Ok(Cli { command: Command::Stat(claps), .. }) if *claps == ours);
                prop_assert!(agrees);
            }
        }
    }
}
