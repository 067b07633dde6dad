//! Decides who serves a command line that was meant for perf.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;

use clap::CommandFactory;

use super::stat_line;
use crate::cli::Cli;

/// Who serves a command line.
pub enum Route {
    /// One of our own commands does, given this line.
    Ours(Vec<OsString>),
    /// perf's `list` does, given these options and patterns.
    List(Vec<OsString>),
    /// Only a real perf has this subcommand or option.
    RealPerf(String),
}

/// The options before a subcommand that are about perf's pager, its log or its folders, and so
/// change nothing that we do. The second kind has a value.
const SWITCHES: [&str; 3] = ["-p", "--paginate", "--no-pager"];
const WITH_VALUES: [&str; 4] = ["--debug", "--debug-file", "--debugfs-dir", "--buildid-dir"];

pub fn route(args: &[OsString]) -> Route {
    let Some((program, words)) = args.split_first() else {
        return Route::Ours(Vec::new());
    };
    let (tables, words) = after_leading_options(words);
    let texts: Vec<_> = words
        .iter()
        .take(2)
        .map(|word| word.to_string_lossy())
        .collect();
    let texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
    let is_ours = match texts[..] {
        // perf's completion script asks these, and scripts that go on to `record` ask the last.
        [_, "--list-opts" | "--list-cmds"] | ["version", "--build-options"] => false,
        ["-v" | "--version", "--build-options"] => false,
        ["list", ..] => return Route::List([&tables, &words[1..]].concat()),
        ["help", "list"] => return Route::List(vec!["--help".into()]),
        ["stat", ..] => match stat_line::subcommand(&words[1..]) {
            Some(verb) => return Route::RealPerf(format!("stat {verb}")),
            None => true,
        },
        [] | ["help"] | ["version"] => true,
        ["-h" | "--help" | "-v" | "-V" | "--version", ..] => true,
        ["help", command] | [command, ..] => is_our_command(command),
    };
    if is_ours {
        return Route::Ours([std::slice::from_ref(program), &tables, words].concat());
    }
    let asked = match texts[..] {
        ["help" | "version" | "-v" | "--version" | "stat" | "list", _] => texts.join(" "),
        _ => texts[0].to_owned(),
    };
    Route::RealPerf(asked)
}

/// Passes over the options before the subcommand, and returns our own `--tables` from among them.
fn after_leading_options(mut words: &[OsString]) -> (Vec<OsString>, &[OsString]) {
    let mut tables = Vec::new();
    loop {
        words = match words {
            [flag, folder, later @ ..] if flag == "--tables" => {
                tables = vec![flag.clone(), folder.clone()];
                later
            }
            [word, later @ ..] if has_attached_value(word, "--tables") => {
                tables = vec![word.clone()];
                later
            }
            [word, later @ ..] if is_among(word, &SWITCHES) => later,
            [word, _, later @ ..] if is_among(word, &WITH_VALUES) => later,
            [word, later @ ..]
                if has_attached_value(word, "--debugfs-dir")
                    || has_attached_value(word, "--exec-path") =>
            {
                later
            }
            _ => return (tables, words),
        };
    }
}

fn is_among(word: &OsString, flags: &[&str]) -> bool {
    flags.iter().any(|flag| word == flag)
}

fn has_attached_value(word: &OsString, flag: &str) -> bool {
    let after = word.as_bytes().strip_prefix(flag.as_bytes());
    after.is_some_and(|after| after.starts_with(b"="))
}

/// perf's `report` reads samples, and ours saved runs, so they share nothing but the name.
fn is_our_command(name: &str) -> bool {
    name != "report" && Cli::command().find_subcommand(name).is_some()
}
