//! `stat`'s flags as typed, and the checks that turn them into [`Options`].

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use clap::{ArgAction, ValueHint};

use super::destination::Destination;
use super::{Hooks, Options, Repeats};
use crate::cli::events::{EventArgs, Positions};
use crate::cli::format::FormatArgs;
use crate::events::Query;
use crate::host::{CpuList, Level};
use crate::process::{Grouping, Settings, Start, Target};
use crate::results::{Note, View};
use crate::sys::Pid;
use crate::text::listing;

const EXAMPLES: &str = "Examples:
  pmuctl stat -- ./app
  pmuctl stat -e ls_ret_cpuid,'{cycles,instructions}:u' -r 5 -- ./app
  pmuctl stat -M ipc,cache --exact -- ./app
  pmuctl stat -a --per-socket -I 1000 -x, -e context-switches
  pmuctl stat -p 1234 --timeout 5000 --save run.json

The exit status is the command's; 128+N after signal N; 126 or 127 if it cannot be run; 125 if pmuctl fails.";

#[derive(clap::Args, Default, PartialEq)]
#[command(args_override_self = true, infer_long_args = true, after_help = EXAMPLES)]
pub struct Args {
    /// The command to count; with no command and no target, all CPUs are counted until Ctrl-C
    #[arg(trailing_var_arg = true, value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    pub(super) command: Vec<OsString>,

    #[command(flatten)]
    pub(super) events: EventArgs,

    /// Count nothing, and only time the command
    #[arg(short = 'n', long, conflicts_with_all = ["events", "metrics", "topdown", "detailed"])]
    null: bool,

    #[command(flatten)]
    pub(super) target: TargetArgs,
    #[command(flatten)]
    rows: RowArgs,
    #[command(flatten)]
    timing: TimingArgs,
    #[command(flatten)]
    pub(super) format: FormatArgs,
    #[command(flatten)]
    pub(super) output: OutputArgs,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Target")]
pub(super) struct TargetArgs {
    /// Count on all CPUs
    #[arg(short = 'a', long)]
    pub all_cpus: bool,

    /// Count on these CPUs: 0-3,8
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<CpuList>,

    /// Count these running processes
    #[arg(short = 'p', long, value_name = "LIST", value_delimiter = ',', value_parser = task)]
    pid: Vec<Pid>,

    /// Count these running threads
    #[arg(short = 't', long, value_name = "LIST", value_delimiter = ',', value_parser = task)]
    tid: Vec<Pid>,

    /// Count the events before this flag in these cgroups: one name for all, or one for each
    #[arg(
        short = 'G',
        long,
        value_name = "LIST",
        conflicts_with = "for_each_cgroup"
    )]
    cgroup: Vec<String>,

    /// Count every event in each of these cgroups; a name may be a regular expression
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    for_each_cgroup: Vec<String>,

    /// Leave out the threads and children that the target starts
    #[arg(short = 'i', long)]
    no_inherit: bool,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Rows")]
struct RowArgs {
    /// A row for each CPU
    #[arg(short = 'A', long)]
    no_aggr: bool,
    /// A row for each thread
    #[arg(long)]
    per_thread: bool,
    /// A row for each core
    #[arg(long)]
    per_core: bool,
    /// A row for each cluster
    #[arg(long)]
    per_cluster: bool,
    /// A row for each cache of this level [default: the highest]
    #[arg(long, value_name = "L3", require_equals = true, value_parser = cache_level)]
    per_cache: Option<Option<u32>>,
    /// A row for each die
    #[arg(long)]
    per_die: bool,
    /// A row for each socket
    #[arg(long)]
    per_socket: bool,
    /// A row for each NUMA node
    #[arg(long)]
    per_node: bool,
    /// A row for each PMU of an uncore or hybrid event
    #[arg(long)]
    no_merge: bool,
    /// Sum a hybrid event over the kinds of core (the default)
    #[arg(long, overrides_with = "no_merge")]
    hybrid_merge: bool,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Timing")]
struct TimingArgs {
    /// Print the counts of every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS", alias = "interval", value_parser = number::<u32>)]
    interval_print: Option<u32>,

    /// Stop counting after this many intervals
    #[arg(long, value_name = "N", value_parser = number::<u64>)]
    interval_count: Option<u64>,

    /// Run the command N times and print the means; 0 repeats until Ctrl-C
    #[arg(short = 'r', long, value_name = "N", value_parser = number::<u64>)]
    repeat: Option<u64>,

    /// With -r, list each run's wall time
    #[arg(long)]
    table: bool,

    /// Start counting after MS milliseconds; -1 waits for --control
    #[arg(short = 'D', long, value_name = "MS", allow_negative_numbers = true, value_parser = number::<i32>)]
    delay: Option<i32>,

    /// Stop after MS milliseconds, and send the command SIGTERM
    #[arg(long, value_name = "MS", value_parser = number::<u32>)]
    timeout: Option<u32>,

    /// Take `enable` and `disable` from `fifo:CTL[,ACK]` or `fd:CTL[,ACK]`
    #[arg(long, value_name = "SPEC")]
    control: Option<String>,

    /// A shell command to run before each run
    #[arg(long, value_name = "COMMAND")]
    pre: Option<OsString>,

    /// A shell command to run after each run
    #[arg(long, value_name = "COMMAND")]
    post: Option<OsString>,

    /// Flush dirty pages to disk before each run
    #[arg(short = 'S', long)]
    sync: bool,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputArgs {
    /// Print the counts to FILE and not to stderr; %r is the rank, %h the host, %p the pid
    #[arg(short = 'o', long, value_name = "FILE", conflicts_with = "log_fd")]
    pub output: Option<PathBuf>,

    /// Add to the end of that file
    #[arg(long)]
    append: bool,

    /// Print the counts to this descriptor
    #[arg(long, value_name = "FD", value_parser = number::<i32>)]
    log_fd: Option<i32>,

    /// Also save the run, for `report` and `compare`; takes %r, %h and %p
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,

    /// Also keep FILE up to date for node_exporter's textfile collector
    #[arg(long, value_name = "FILE")]
    prometheus: Option<PathBuf>,

    /// Print no counts
    #[arg(short = 'q', long)]
    quiet: bool,

    /// Show the groups that are opened, and the raw counts
    #[arg(short = 'v', long, action = ArgAction::Count)]
    verbose: u8,
}

/// JMH passes `-D 1000` as one word, space and all.
fn number<T: std::str::FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

fn task(text: &str) -> Result<Pid, &'static str> {
    number(text)
        .ok()
        .filter(|&id| id > 0)
        .ok_or("expected ids above 0, with commas between them")
}

fn cache_level(text: &str) -> Result<u32, &'static str> {
    text.strip_prefix(['L', 'l'])
        .and_then(|level| level.parse().ok())
        .filter(|level| (1..=4).contains(level))
        .ok_or("expected L1, L2, L3 or L4")
}

/// As in perf, 0 turns a time off.
fn nanoseconds(milliseconds: Option<u32>) -> Option<u64> {
    milliseconds
        .filter(|&time| time > 0)
        .map(|time| u64::from(time) * 1_000_000)
}

impl TargetArgs {
    fn target(&self, has_command: bool, notes: &mut Vec<Note>) -> Result<Target> {
        let (on_cpus, in_cgroups) = (
            self.all_cpus || self.cpu.is_some(),
            !self.cgroup.is_empty() || !self.for_each_cgroup.is_empty(),
        );
        ensure!(
            self.cpu.as_ref().is_none_or(|cpus| cpus.first().is_some()),
            "-C needs at least one CPU"
        );
        if !self.pid.is_empty() || !self.tid.is_empty() {
            ensure!(
                !in_cgroups,
                "cgroups are counted on CPUs, so they cannot go with -p or -t"
            );
            notes.extend(on_cpus.then(|| {
                Note::Warning(
                    "-p and -t override -a and -C, as in perf: the tasks are counted on every CPU"
                        .into(),
                )
            }));
            return Ok(Target::Tasks {
                processes: self.pid.clone(),
                threads: self.tid.clone(),
            });
        }
        ensure!(
            on_cpus || !in_cgroups || !has_command,
            "cgroups are counted on CPUs; add -a or -C"
        );
        Ok(if on_cpus || !has_command {
            Target::Cpus(self.cpu.clone())
        } else {
            Target::Command
        })
    }
}

impl RowArgs {
    fn grouping(&self, target: &Target) -> Result<Grouping> {
        let choices = [
            ("-A", self.no_aggr, Grouping::Cpus(Level::Cpu)),
            ("--per-thread", self.per_thread, Grouping::Thread),
            ("--per-core", self.per_core, Grouping::Cpus(Level::Core)),
            (
                "--per-cluster",
                self.per_cluster,
                Grouping::Cpus(Level::Cluster),
            ),
            (
                "--per-cache",
                self.per_cache.is_some(),
                Grouping::Cpus(Level::Cache(self.per_cache.flatten())),
            ),
            ("--per-die", self.per_die, Grouping::Cpus(Level::Die)),
            (
                "--per-socket",
                self.per_socket,
                Grouping::Cpus(Level::Socket),
            ),
            ("--per-node", self.per_node, Grouping::Cpus(Level::Node)),
        ];
        let chosen: Vec<_> = choices.into_iter().filter(|(_, given, _)| *given).collect();
        match (&chosen[..], target) {
            ([], _) => Ok(Grouping::Global),
            ([(_, _, Grouping::Thread)], Target::Command | Target::Cpus(Some(_))) => {
                bail!("--per-thread needs -p, -t or -a")
            }
            ([(flag, _, Grouping::Cpus(_))], Target::Command | Target::Tasks { .. }) => {
                bail!("{flag} needs -a or -C")
            }
            ([(.., grouping)], _) => Ok(*grouping),
            _ => bail!(
                "{} cannot go together; choose one",
                listing(chosen.iter().map(|(flag, ..)| flag))
            ),
        }
    }
}

fn subject(target: &Target, command: &[OsString]) -> String {
    let ids = |ids: &[Pid]| ids.iter().map(Pid::to_string).collect::<Vec<_>>().join(",");
    match target {
        Target::Command | Target::CallingThread => {
            format!("'{}'", command.join(" ".as_ref()).to_string_lossy())
        }
        Target::Cpus(None) => "'system wide'".to_owned(),
        Target::Cpus(Some(cpus)) => format!("'CPU(s) {cpus}'"),
        Target::Tasks { processes, threads } if processes.is_empty() => {
            format!("thread id '{}'", ids(threads))
        }
        Target::Tasks { processes, threads } if threads.is_empty() => {
            format!("process id '{}'", ids(processes))
        }
        Target::Tasks { processes, threads } => {
            format!(
                "process id '{}' and thread id '{}'",
                ids(processes),
                ids(threads)
            )
        }
    }
}

impl Args {
    /// `words` is the whole command line.
    pub fn check(self, positions: &Positions, words: &[OsString]) -> Result<Options> {
        let Self {
            command,
            events,
            null,
            target: targets,
            rows,
            timing,
            format,
            output,
        } = self;
        if let Some(verb) = command.first().filter(|word| {
            (*word == "record" || *word == "report") && !words.iter().any(|word| word == "--")
        }) {
            bail!(
                "`perf stat {}` is not supported; use `pmuctl stat --save FILE` and `pmuctl report FILE`",
                verb.display()
            );
        }
        let (has_command, mut notes) = (!command.is_empty(), Vec::new());
        let target = targets.target(has_command, &mut notes)?;
        let grouping = rows.grouping(&target)?;
        let (interval, interval_count) = (
            nanoseconds(timing.interval_print),
            timing.interval_count.filter(|&count| count > 0),
        );
        let repeats = match timing.repeat {
            Some(0) => Repeats::Forever,
            count => Repeats::Times(count.unwrap_or(1)),
        };
        let start = match timing.delay {
            Some(..0) => Start::Disabled,
            delay => nanoseconds(delay.map(i32::unsigned_abs)).map_or(Start::AtOnce, Start::After),
        };
        let repeated = repeats != Repeats::Times(1);
        ensure!(
            interval.is_some() || interval_count.is_none(),
            "--interval-count needs -I"
        );
        ensure!(
            repeated || !timing.table,
            "--table needs -r with more than one run"
        );
        ensure!(
            has_command || !repeated || timing.timeout.is_some() || interval_count.is_some(),
            "-r needs a command to repeat"
        );
        ensure!(
            !events.exact || has_command && !matches!(target, Target::Tasks { .. }),
            "--exact reruns a command, so it needs one, and cannot go with -p or -t"
        );
        ensure!(
            !events.exact || interval.is_none(),
            "--exact counts events in separate runs, whose intervals do not line up; leave out -I or --exact"
        );
        let in_cgroups = !targets.cgroup.is_empty() || !targets.for_each_cgroup.is_empty();
        ensure!(
            grouping != Grouping::Thread || !in_cgroups,
            "cgroups are counted on CPUs, so they cannot go with --per-thread"
        );
        let view = format.over(View {
            intervals: interval.is_some(),
            repeats: repeated,
            table: timing.table,
            // As in perf: most of a machine's threads sleep.
            hide_zeros: grouping == Grouping::Thread && matches!(target, Target::Cpus(_)),
            cpu_times: target == Target::Command,
            ..View::default()
        });
        let settings = Settings {
            subject: subject(&target, &command),
            target,
            grouping,
            has_command,
            no_inherit: targets.no_inherit,
            exact: events.exact,
            ungrouped: events.no_group,
            start,
            controlled: timing.control.is_some(),
            interval,
            interval_count,
            timeout: nanoseconds(timing.timeout),
            view,
        };
        let query = Query {
            cgroups: positions.cgroups(&targets.cgroup),
            each_cgroup: targets.for_each_cgroup,
            nothing: null,
            unmerged: rows.no_merge,
            ..events.query(positions)
        };
        let destination = match (output.output, output.log_fd) {
            _ if output.quiet => Destination::Nowhere,
            (Some(path), _) if path.as_os_str() != "-" => Destination::File {
                path,
                append: output.append,
            },
            (_, Some(fd)) => Destination::Descriptor(fd),
            _ => Destination::Stderr,
        };
        Ok(Options {
            command,
            events,
            query,
            settings,
            repeats,
            control: timing.control,
            hooks: Hooks {
                pre: timing.pre,
                post: timing.post,
                sync: timing.sync,
            },
            format: format.format(),
            destination,
            save: output.save,
            prometheus: output.prometheus,
            verbose: output.verbose > 0,
            notes,
        })
    }
}
