//! The command line: a file for each command, and the one place where errors become exit statuses.

mod compare;
mod complete;
mod describe;
mod doctor;
mod duration;
mod environment;
mod events;
mod format;
mod header;
mod list;
mod manual;
pub mod output;
mod perf;
mod plan;
mod prepare;
mod report;
mod rerun;
mod stat;
mod terminal;
mod watch;
pub mod wording;
mod wrapping;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

pub use environment::{Environment, Name};

use crate::process::{ExecError, outlet};
use crate::sys::Signal;
use crate::text::Printable;
use events::Positions;

/// `stat`'s own failures, kept apart from the command's as `env` and `timeout` keep theirs.
const STAT_FAILED: u8 = 125;
const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;

/// How the process is to end.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Exit {
    Code(u8),
    /// The results are out; now die of the signal that stopped the count.
    Signal(Signal),
}

/// What a command's exit statuses mean, which decides how it reports a failure of its own.
#[derive(Clone, Copy, PartialEq)]
enum Convention {
    /// The status is the counted command's.
    Stat,
    /// 1 means that a limit was passed.
    Gate,
    Plain,
}

const TABLES: &str = "PMUCTL_TABLES";

const SUCCESS: Exit = Exit::Code(0);

/// Flags that do not go together, found after parsing.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// Count performance events by their vendor names, and know which counts are estimates
#[derive(Parser)]
#[command(name = "pmuctl", version, propagate_version = true, max_term_width = 110, after_help = EXAMPLES)]
struct Cli {
    /// Load event tables from a Linux pmu-events tree, over the built-in ones
    #[arg(long, global = true, env = TABLES, value_name = "DIR", help_heading = "Tables", value_parser = clap::builder::OsStringValueParser::new())]
    tables: Option<OsString>,

    #[command(subcommand)]
    command: Command,
}

const EXAMPLES: &str = "Examples:
  pmuctl stat -- ./app                   Count the usual events
  pmuctl list l2 miss                    Find an event
  pmuctl describe ls_ret_cpuid           See what it counts and how it is encoded
  pmuctl stat --topdown -- ./app         Ask why it is slow
  pmuctl watch -a                        See the whole machine live
  pmuctl compare ./old ./new             See what a change changed
  pmuctl doctor                          Find out why counting fails";

// Only the command that is run has its flags built.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Count events for a command, running tasks or whole CPUs, as `perf stat` does
    Stat(Box<stat::Args>),
    /// Show counts live on a full screen, with their means, peaks and history
    Watch(Box<stat::LiveArgs>),
    /// List or search the events and metrics of this CPU, or of another
    List(list::Args),
    /// Explain events or metrics, and show their encodings
    Describe(describe::Args),
    /// Show how events would share the counters, without running anything
    Plan(plan::Args),
    /// Run commands in turn and compare their counts, or gate on a saved run
    Compare(compare::Args),
    /// Print saved runs, merging those of a parallel job's ranks
    Report(report::Args),
    /// Say what can be counted here, and how to fix what cannot
    Doctor(doctor::Args),
    /// Print the C and C++ header that marks regions for `stat --regions`
    Header(header::Args),
    /// Print a shell's completion script
    Completions(complete::Args),
    /// Write the manual pages
    Man(manual::Args),
}

/// Runs the command line of this process.
pub fn run() -> ExitCode {
    complete::complete_if_asked();
    match main(std::env::args_os().collect(), &Environment::real()) {
        Exit::Code(code) => code.into(),
        Exit::Signal(signal) => signal.die(),
    }
}

/// Runs one command line. All that it takes from outside is in `environment`.
pub fn main(args: Vec<OsString>, environment: &Environment) -> Exit {
    match environment.name {
        Name::Pmuctl => match perf::come_back(&args) {
            Some(args) => perf::main(&args, environment),
            None => serve(&args, environment),
        },
        Name::Perf => perf::main(&args, environment),
    }
}

/// Runs a command line for one of our own commands.
fn serve(args: &[OsString], environment: &Environment) -> Exit {
    let parsed = match parse_everyday(args) {
        Some(parsed) => Ok(parsed),
        None => parse(args, environment),
    };
    let (positions, cli) = match parsed {
        Ok(parsed) => parsed,
        Err(exit) => return exit,
    };
    let convention = match &cli.command {
        Command::Stat(_) | Command::Watch(_) => Convention::Stat,
        Command::Compare(args) if args.has_gate() => Convention::Gate,
        _ => Convention::Plain,
    };
    match dispatch(cli, &positions, args, environment) {
        Ok(exit) => exit,
        Err(error) => {
            let exit = fail(&error, convention, environment);
            outlet::given_up_for().map_or(exit, Exit::Signal)
        }
    }
}

fn parse_everyday(args: &[OsString]) -> Option<(Positions, Cli)> {
    let [_, verb, rest @ ..] = args else {
        return None;
    };
    if verb != "stat" {
        return None;
    }
    let command = Command::Stat(stat::everyday::parse(rest)?.into());
    Some((
        Positions::default(),
        Cli {
            tables: std::env::var_os(TABLES),
            command,
        },
    ))
}

fn parse(args: &[OsString], environment: &Environment) -> Result<(Positions, Cli), Exit> {
    let mut command = Cli::command();
    // Scripts read the version to learn which of perf's flags they may use.
    if environment.name == Name::Perf {
        command = command
            .display_name("perf")
            .version(concat!("version 7.3.pmuctl-", env!("CARGO_PKG_VERSION")));
    }
    let respelled = perf::respell(args, environment.name);
    let is_stat = respelled.is_some();
    let args = match (respelled, args) {
        (Some(Ok(args)), _) => args,
        (Some(Err(refused)), _) => {
            return Err(fail(&refused.into(), Convention::Stat, environment));
        }
        // perf's other spellings of `--version`.
        (None, [program, only]) if only == "-v" || only == "version" => {
            vec![program.clone(), "--version".into()]
        }
        (None, _) => args.to_vec(),
    };
    let parsed = command
        .try_get_matches_from_mut(&args)
        .and_then(|mut matches| {
            Ok((
                Positions::of(&matches),
                Cli::from_arg_matches_mut(&mut matches)?,
            ))
        });
    parsed.map_err(|error| {
        let status = match environment.name {
            _ if args.get(1).is_some_and(|verb| verb == "watch") => STAT_FAILED,
            _ if !is_stat => WRONG_USAGE,
            Name::Pmuctl => STAT_FAILED,
            Name::Perf => perf::status::of_mistake(&error),
        };
        refuse(&error, status, environment)
    })
}

fn dispatch(
    cli: Cli,
    positions: &Positions,
    words: &[OsString],
    environment: &Environment,
) -> anyhow::Result<Exit> {
    let environment = &Environment {
        tables: cli.tables.filter(|dir| !dir.is_empty()).map(PathBuf::from),
        line: words.to_vec(),
        ..environment.clone()
    };
    match cli.command {
        Command::Stat(args) => {
            let mut options = args.check(positions, words).map_err(as_usage)?;
            if environment.name == Name::Perf {
                options.leave_out_offline_cpus(environment)?;
            }
            stat::main(&options, environment).map_err(|error| options.blame_study(error))
        }
        Command::Watch(args) => watch::main(*args, positions, words, environment),
        Command::List(args) => list::main(&args, environment),
        Command::Describe(args) => describe::main(&args, environment),
        Command::Plan(args) => plan::main(&args, positions, environment),
        Command::Compare(args) => compare::main(&args, positions, environment),
        Command::Report(args) => report::main(&args, environment),
        Command::Doctor(args) => doctor::main(&args, environment),
        Command::Header(_) => header::main(environment),
        Command::Completions(args) => complete::main(&args, environment),
        Command::Man(args) => manual::main(&args),
    }
}

/// Marks a complaint about flags as one. An error about an event stays what it is.
fn as_usage(error: anyhow::Error) -> anyhow::Error {
    if error.is::<crate::events::Error>() {
        return error;
    }
    Usage(wording::error(&error)).into()
}

/// Answers a request for help or the version, or with `status` a command line that does not parse.
fn refuse(error: &clap::Error, status: u8, environment: &Environment) -> Exit {
    let (mut stream, code) = if error.use_stderr() {
        (environment.stderr.clone(), status)
    } else {
        (environment.stdout.clone(), 0)
    };
    let mut text = if stream.takes_colour() {
        error.render().ansi().to_string()
    } else {
        error.render().to_string()
    };
    // clap fits its help to the terminal, but not its errors.
    if error.use_stderr() {
        text = wrapping::for_stderr(text, environment);
    }
    // There is nowhere to report that this could not be written.
    let _ = stream.write_all(text.as_bytes());
    Exit::Code(code)
}

/// Prints an error, and chooses the exit status for it.
fn fail(error: &anyhow::Error, convention: Convention, environment: &Environment) -> Exit {
    // `pmuctl list | head` has done all that was wanted.
    let is_reader_gone = error
        .downcast_ref::<io::Error>()
        .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe);
    if is_reader_gone && convention == Convention::Plain {
        return SUCCESS;
    }
    let prefix = if error.is::<wording::NoSupportedEvents>() {
        ""
    } else {
        "pmuctl: "
    };
    let lines: Vec<String> = wording::error(error)
        .lines()
        .map(|line| Printable(line).to_string())
        .collect();
    let message = wrapping::for_stderr(format!("{prefix}{}", lines.join("\n")), environment);
    let _ = writeln!(environment.stderr.clone(), "{message}");

    Exit::Code(match convention {
        Convention::Stat => status_of_failed_stat(error, environment.name),
        _ if error.is::<Usage>() => WRONG_USAGE,
        Convention::Gate => compare::UNMEASURED,
        Convention::Plain => FAILED,
    })
}

fn status_of_failed_stat(error: &anyhow::Error, name: Name) -> u8 {
    if name == Name::Perf {
        return perf::status::of_failure(error).unwrap_or(STAT_FAILED);
    }
    match error.downcast_ref::<ExecError>() {
        Some(exec) => exec.code(),
        None => STAT_FAILED,
    }
}

#[cfg(test)]
mod tests;
