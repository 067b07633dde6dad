//! `stat`'s flags as they are typed.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, ValueHint};

use super::studies::StudyArgs;
use crate::cli::duration;
use crate::cli::events::EventArgs;
use crate::cli::format::FormatArgs;
use crate::measure::Start;
use crate::time::Nanos;

const EXAMPLES: &str = "Examples:
  pmuctl stat -- ./app
  pmuctl stat -e ls_ret_cpuid,'{cycles,instructions}:u' -r 5 -- ./app
  pmuctl stat -M ipc,cache --exact -- ./app
  pmuctl stat -a --per-socket -I 1s --wide -e context-switches,page-faults
  pmuctl stat -p nginx --timeout 5s --save run.json

The exit status is the command's; 128+N after signal N; 126 or 127 if it cannot be run; 125 if pmuctl fails.";

#[derive(clap::Args, Default, PartialEq)]
#[command(args_override_self = true, infer_long_args = true, after_help = EXAMPLES)]
pub struct Args {
    /// The command to count; with no command and no target, all CPUs are counted until Ctrl-C
    #[arg(trailing_var_arg = true, value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    pub command: Vec<OsString>,

    #[command(flatten)]
    pub(super) events: EventArgs,
    #[command(flatten)]
    pub(super) studies: StudyArgs,

    /// Count nothing, and only time the command
    #[arg(short = 'n', long, conflicts_with_all = ["events", "metrics", "topdown", "detailed"])]
    pub null: bool,

    /// Count each region that the command marks; `pmuctl header` prints the markers
    #[arg(long, help_heading = "Rows")]
    pub regions: bool,

    /// Count each of these functions from entry to return: hot,libc:malloc; needs root
    #[arg(long, value_name = "LIST", help_heading = "Rows", conflicts_with_all = ["regions", "control"])]
    pub function: Vec<String>,

    #[command(flatten)]
    pub(super) target: TargetArgs,
    #[command(flatten)]
    pub(super) rows: RowArgs,
    #[command(flatten)]
    pub(super) timing: TimingArgs,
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
    pub cpu: Option<String>,

    /// Count these running processes, by id or by name
    #[arg(short = 'p', long, value_name = "LIST")]
    pub pid: Vec<String>,

    /// Count these running threads
    #[arg(short = 't', long, value_name = "LIST")]
    pub tid: Vec<String>,

    /// Count the events before this flag in these cgroups: one name for all, or one for each
    #[arg(
        short = 'G',
        long,
        value_name = "LIST",
        conflicts_with = "for_each_cgroup"
    )]
    pub cgroup: Vec<String>,

    /// Count every event in each of these cgroups; a name may be a regular expression
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    pub for_each_cgroup: Vec<String>,

    /// Leave out the threads and children that the target starts
    #[arg(short = 'i', long)]
    pub no_inherit: bool,

    /// With -p or -t, trace the tasks, so that each new thread or process gets a row of its own
    #[arg(long)]
    pub trace: bool,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Rows")]
pub(super) struct RowArgs {
    /// A row for each CPU
    #[arg(short = 'A', long)]
    pub no_aggr: bool,
    /// A row for each thread
    #[arg(long)]
    pub per_thread: bool,
    /// A row for each process
    #[arg(long)]
    pub per_process: bool,
    /// A row for each core
    #[arg(long)]
    pub per_core: bool,
    /// A row for each cluster
    #[arg(long)]
    pub per_cluster: bool,
    /// A row for each cache of this level [default: the highest]
    #[arg(long, value_name = "L3", require_equals = true, value_parser = cache_level)]
    pub per_cache: Option<Option<u32>>,
    /// A row for each die
    #[arg(long)]
    pub per_die: bool,
    /// A row for each socket
    #[arg(long)]
    pub per_socket: bool,
    /// A row for each NUMA node
    #[arg(long)]
    pub per_node: bool,
    /// With -A, show on each CPU its whole core's count of an event that has the percore term
    #[arg(long)]
    pub percore_show_thread: bool,
    /// A row for each PMU of an uncore or hybrid event
    #[arg(long)]
    pub no_merge: bool,
    /// Sum a hybrid event over the kinds of core (the default)
    #[arg(long, overrides_with = "no_merge")]
    pub hybrid_merge: bool,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Timing")]
pub(super) struct TimingArgs {
    /// Print the counts at intervals of TIME: 1s, 2m, or a bare number of milliseconds
    #[arg(short = 'I', long, value_name = "TIME", alias = "interval", value_parser = duration::length)]
    pub interval_print: Option<Nanos>,

    /// Stop counting after this many intervals
    #[arg(long, value_name = "N", value_parser = number::<u64>)]
    pub interval_count: Option<u64>,

    /// Run the command N times and print the means; 0 repeats until Ctrl-C
    #[arg(short = 'r', long, aliases = ["r", "re"], value_name = "N", value_parser = number::<u64>)]
    pub repeat: Option<u64>,

    /// With -r, go on after a run that exits non-zero, and count it like any other
    #[arg(long)]
    pub ignore_failure: bool,

    /// With -r, list each run's wall time
    #[arg(long)]
    pub table: bool,

    /// Start counting after TIME; -1 waits for --control
    #[arg(short = 'D', long, value_name = "TIME", allow_negative_numbers = true, value_parser = duration::start)]
    pub delay: Option<Start>,

    /// Stop after TIME, and send the command SIGTERM
    #[arg(long, value_name = "TIME", value_parser = duration::length)]
    pub timeout: Option<Nanos>,

    /// Take `enable` and `disable` from `fifo:CTL[,ACK]` or `fd:CTL[,ACK]`
    #[arg(long, value_name = "SPEC")]
    pub control: Option<String>,

    /// A shell command to run before each run
    #[arg(long, value_name = "COMMAND")]
    pub pre: Option<OsString>,

    /// A shell command to run after each run
    #[arg(long, value_name = "COMMAND")]
    pub post: Option<OsString>,

    /// Flush dirty pages to disk before each run
    #[arg(short = 'S', long)]
    pub sync: bool,
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Output")]
pub(super) struct OutputArgs {
    /// Print the counts to FILE and not to stderr; %r is the rank, %h the host, %p the pid
    #[arg(short = 'o', long, value_name = "FILE", conflicts_with = "log_fd")]
    pub output: Option<PathBuf>,

    /// Add to the end of that file
    #[arg(long)]
    pub append: bool,

    /// Print the counts to this descriptor
    #[arg(long, value_name = "FD", value_parser = number::<i32>)]
    pub log_fd: Option<i32>,

    /// Also save the run, for `report` and `compare`; takes %r, %h and %p
    #[arg(long, value_name = "FILE")]
    pub save: Option<PathBuf>,

    /// Also keep FILE up to date for node_exporter's textfile collector; takes %r, %h and %p
    #[arg(long, value_name = "FILE")]
    pub prometheus: Option<PathBuf>,

    /// Print no counts
    #[arg(short = 'q', long)]
    pub quiet: bool,

    /// Show the groups that are opened, and the raw counts
    #[arg(short = 'v', long, action = ArgAction::Count)]
    pub verbose: u8,
}

/// A harness may pass a flag and its number as one word, space and all.
fn number<T: std::str::FromStr>(text: &str) -> Result<T, T::Err> {
    text.trim().parse()
}

fn cache_level(text: &str) -> Result<u32, &'static str> {
    text.strip_prefix(['L', 'l'])
        .and_then(|level| level.parse().ok())
        .filter(|level| (1..=4).contains(level))
        .ok_or("expected L1, L2, L3 or L4")
}
