//! The options of `perf stat`, and what a line of them means in our flags.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use clap::CommandFactory;

use super::forms::{Line, PerfOption, Undoing};
use crate::cli::{Cli, Name};

const fn switch(long: &'static str) -> PerfOption {
    PerfOption::switch(long)
}

const fn valued(long: &'static str) -> PerfOption {
    PerfOption::with_value(long)
}

/// Every option of perf 7.3's `stat`, with those that only some builds have.
static OPTIONS: [PerfOption; 66] = [
    switch("affinity"),
    switch("all-cpus").short(b'a'),
    switch("all-kernel"),
    switch("all-user"),
    switch("append"),
    switch("big-num")
        .short(b'B')
        .undoing(Undoing::Means("--no-big-num")),
    valued("bpf-attr-map"),
    switch("bpf-counters"),
    valued("bpf-prog").short(b'b'),
    valued("cgroup").short(b'G').undoing(Undoing::Impossible),
    valued("control"),
    valued("cpu").short(b'C'),
    valued("cputype"),
    valued("delay").short(b'D'),
    switch("detailed").short(b'd'),
    valued("event").short(b'e').undoing(Undoing::Impossible),
    valued("field-separator").short(b'x'),
    valued("filter"),
    valued("for-each-cgroup"),
    switch("hide-zero-events"),
    switch("hybrid-merge"),
    switch("interval-clear"),
    valued("interval-count"),
    valued("interval-print").short(b'I'),
    PerfOption::with_optional_value("iostat"),
    switch("json-output").short(b'j'),
    valued("log-fd"),
    switch("metric-no-group"),
    switch("metric-no-merge"),
    switch("metric-no-threshold"),
    switch("metric-only"),
    valued("metrics").short(b'M').undoing(Undoing::Impossible),
    switch("no-aggr").short(b'A'),
    switch("no-csv-summary"),
    switch("no-inherit").short(b'i'),
    switch("no-merge"),
    switch("null").short(b'n'),
    valued("output").short(b'o'),
    PerfOption::with_optional_value("per-cache"),
    switch("per-cluster"),
    switch("per-core"),
    switch("per-die"),
    switch("per-node"),
    switch("per-socket"),
    switch("per-thread"),
    switch("percore-show-thread"),
    valued("pfm-events"),
    valued("pid").short(b'p'),
    valued("pmu-filter"),
    valued("post"),
    valued("pre"),
    switch("quiet").short(b'q'),
    switch("record-tpebs"),
    valued("repeat")
        .short(b'r')
        .undoing(Undoing::Means("--repeat=0")),
    switch("scale").undoing(Undoing::Means("--no-scale")),
    switch("smi-cost"),
    switch("summary"),
    switch("sync").short(b'S'),
    switch("table"),
    valued("td-level"),
    valued("tid").short(b't'),
    valued("timeout"),
    switch("topdown"),
    valued("tpebs-mode"),
    switch("transaction").short(b'T'),
    switch("verbose").short(b'v'),
];

/// The options that no counter can honour, each with what it needs.
const REFUSED: [(&str, &str); 5] = [
    ("bpf-attr-map", "BPF"),
    ("bpf-counters", "BPF"),
    ("bpf-prog", "BPF"),
    ("pfm-events", "libpfm"),
    ("record-tpebs", "sampling"),
];

/// The options that ask for nothing here. `affinity` only chooses how perf reads other CPUs, each
/// metric has its operands in a group of its own anyway, and `tpebs-mode` is for `record-tpebs`.
const NEEDLESS: [&str; 3] = ["affinity", "metric-no-merge", "tpebs-mode"];

/// The options that choose rows. Of several, perf obeys the one that comes first here.
const ROWS: [&str; 8] = [
    "no-aggr",
    "per-thread",
    "per-core",
    "per-cache",
    "per-cluster",
    "per-die",
    "per-socket",
    "per-node",
];

/// The options whose value is a number.
const NUMBERS: [&str; 7] = [
    "delay",
    "interval-count",
    "interval-print",
    "log-fd",
    "repeat",
    "td-level",
    "timeout",
];

/// One of perf's options needs something other than counters.
#[derive(Debug, thiserror::Error)]
#[error("perf's --{option} is not supported, since it needs {needs}")]
pub struct Refused {
    option: &'static str,
    needs: &'static str,
}

fn read(words: &[OsString], name: Name) -> Line {
    Line::read(words, &OPTIONS, our_stat, name)
}

fn our_stat() -> clap::Command {
    let cli = Cli::command();
    let stat = <crate::cli::stat::Args as clap::Args>::augment_args(clap::Command::new("stat"));
    stat.args(cli.get_arguments())
}

/// `record` or `report`, if the words after `stat` ask for one of perf's subcommands.
pub(super) fn subcommand(words: &[OsString]) -> Option<&'static str> {
    // perf takes three letters or more.
    let named_by = |word: &OsString| {
        let mut verbs = ["record", "report"].into_iter();
        verbs.find(|verb| word.len() >= 3 && verb.as_bytes().starts_with(word.as_bytes()))
    };
    // Most lines have no such word anywhere, and need not be read.
    words.iter().find_map(named_by)?;
    named_by(read(words, Name::Perf).rest.first()?)
}

/// Spells a whole command line so that it means the same to clap. `None` if it is not for `stat`.
pub fn respell(args: &[OsString], name: Name) -> Option<Result<Vec<OsString>, Refused>> {
    let verb = match args.get(1)?.as_bytes() {
        b"--tables" => 3,
        word if word.starts_with(b"--tables=") => 2,
        _ => 1,
    };
    if args.get(verb)? != "stat" {
        return None;
    }
    let (head, words) = args.split_at(verb + 1);
    Some(respell_stat(words, name).map(|words| [head, &words].concat()))
}

/// The same for the words after `stat`.
fn respell_stat(words: &[OsString], name: Name) -> Result<Vec<OsString>, Refused> {
    let mut line = read(words, name);
    for (option, needs) in REFUSED {
        if line.has(option) {
            return Err(Refused { option, needs });
        }
    }
    for option in NEEDLESS {
        line.remove(option);
    }
    if line.has("smi-cost") && !line.has_undone("metric-only") {
        line.add("metric-only");
    }
    if name == Name::Perf {
        take_empty_numbers_as_zero(&mut line);
        choose_events_as_perf(&mut line);
        choose_target_as_perf(&mut line);
        choose_output_as_perf(&mut line);
    }
    Ok(line.into_words())
}

/// A script gives an empty number where its variable is not set.
fn take_empty_numbers_as_zero(line: &mut Line) {
    for option in NUMBERS {
        for value in line.values_mut(option) {
            if value.is_empty() {
                *value = "0".into();
            }
        }
    }
}

fn choose_events_as_perf(line: &mut Line) {
    for list in line.values_mut("event") {
        *list = OsString::from_vec(without_stray_quotes(list.as_bytes()));
    }
    if !line.has("topdown") {
        line.remove("td-level");
    }
    // `-n` only leaves out the events that nobody named.
    if line.has("null") {
        line.remove("detailed");
        if line.has("event") || line.has("metrics") || line.has("topdown") {
            line.remove("null");
        }
    }
}

fn choose_target_as_perf(line: &mut Line) {
    for option in ["pid", "tid", "for-each-cgroup"] {
        line.keep_last(option);
    }
    if line.has("pid") {
        line.remove("tid");
    }
    let has_command = line.rest.iter().any(|word| word != "--");
    let has_tasks = line.has("pid") || line.has("tid");
    let counts_cpus = !has_tasks && (line.has("all-cpus") || line.has("cpu") || !has_command);
    if line.has("no-merge") && counts_cpus {
        line.add("no-aggr");
    }
    if let Some(obeyed) = ROWS.iter().position(|option| line.has(option)) {
        for overruled in &ROWS[obeyed + 1..] {
            line.remove(overruled);
        }
    }
}

fn choose_output_as_perf(line: &mut Line) {
    // perf has no `%` fields in the name of its file.
    for path in line.values_mut("output") {
        let pieces: Vec<&[u8]> = path.as_bytes().split(|&byte| byte == b'%').collect();
        *path = OsString::from_vec(pieces.join(&b"%%"[..]));
    }
    // To perf, descriptor 0 is none.
    if line.values_mut("log-fd").pop().is_some_and(|fd| fd == "0") {
        line.remove("log-fd");
    }
}

/// Drops the quotes that a script has left in an event list by keeping `-e '{a,b}'` in a variable.
/// Those around a term's value, as in `name='a b'`, belong to the list.
fn without_stray_quotes(list: &[u8]) -> Vec<u8> {
    let mut kept = Vec::with_capacity(list.len());
    let mut is_in_value = false;
    for &byte in list {
        match byte {
            b'\'' if is_in_value => is_in_value = false,
            b'\'' if kept.trim_ascii_end().ends_with(b"=") => is_in_value = true,
            b'\'' | b'"' if !is_in_value => continue,
            _ => {}
        }
        kept.push(byte);
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    fn respelled(line: &str, name: Name) -> String {
        let words: Vec<OsString> = line.split(' ').map(OsString::from).collect();
        let words = respell_stat(&words, name).unwrap();
        words.join(" ".as_ref()).into_string().unwrap()
    }

    /// The expected meanings are those that perf 7.3.8 gave each line.
    #[test]
    fn perfs_forms_mean_the_same_under_either_name() {
        for (typed, meant) in [
            ("-aAr2 ls -l", "--all-cpus --no-aggr --repeat=2 ls -l"),
            (
                "-ddx, -- -a",
                "--detailed --detailed --field-separator=, -- -a",
            ),
            ("--rep 2 --js --cpu=0", "--repeat=2 --json-output --cpu=0"),
            ("-a -x, --no-all-cpus --no-field ls", "ls"),
            ("-i -A --inherit --no-no-aggr -S", "--sync"),
            ("--no-sc --no-big", "--no-scale --no-big-num"),
            ("-r3 --no-repeat", "--repeat=0"),
            ("-o -x --pre -y -D -1", "--output=-x --pre=-y --delay=-1"),
            ("--per-cache L2", "--per-cache L2"),
            ("--no-affinity --metric-no-merge --tpebs-mode min ls", "ls"),
            ("--no-metric-only --smi-cost", "--smi-cost"),
            ("--smi-cost", "--metric-only --smi-cost"),
            (
                "--sav f -a --tables d -a",
                "--sav f --all-cpus --tables d --all-cpus",
            ),
            ("-ag -ga", "--all-cpus -g -g --all-cpus"),
            (
                "--no-event --int=1 -aZb",
                "--no-event --int=1 --all-cpus -Zb",
            ),
        ] {
            for name in [Name::Perf, Name::Pmuctl] {
                assert_eq!(respelled(typed, name), meant, "{name:?}");
            }
        }
    }

    #[test]
    fn only_under_its_name_does_perf_settle_what_is_in_doubt() {
        for (typed, as_perf, as_ours) in [
            ("-x=,", "--field-separator==,", "--field-separator=,"),
            ("-p1 -t2 -p3", "--pid=3", "--pid=1 --tid=2 --pid=3"),
            ("--per-die --per-core", "--per-core", "--per-die --per-core"),
            ("--no-merge", "--no-aggr --no-merge", "--no-merge"),
            ("--no-merge ls", "--no-merge ls", "--no-merge ls"),
            ("-nd -ecs", "--event=cs", "--null --detailed --event=cs"),
            ("-oa%p", "--output=a%%p", "--output=a%p"),
            (
                "--delay= --rep=",
                "--delay=0 --repeat=0",
                "--delay= --repeat=",
            ),
            ("--log-fd 0 ls", "ls", "--log-fd=0 ls"),
        ] {
            assert_eq!(respelled(typed, Name::Perf), as_perf);
            assert_eq!(respelled(typed, Name::Pmuctl), as_ours);
        }
    }

    #[test]
    fn quotes_stay_only_around_a_terms_value() {
        for (typed, meant) in [
            ("'{a,b}':u,\"c\"", "{a,b}:u,c"),
            ("'p/name='a\"b'/'", "p/name='a\"b'/"),
        ] {
            assert_eq!(without_stray_quotes(typed.as_bytes()), meant.as_bytes());
        }
    }
}
