//! The flags of `stat` that `watch` takes, which are checked as `stat`'s own are.

use std::ffi::OsString;

use anyhow::{Result, ensure};
use clap::ValueHint;

use super::Options;
use super::args::{Args, RowArgs, TargetArgs, TimingArgs};
use crate::cli::duration;
use crate::cli::events::{EventArgs, Positions};
use crate::time::Nanos;

const EXAMPLES: &str = "Examples:
  pmuctl watch -a --per-socket -M ipc,memory
  pmuctl watch -p postgres --per-thread --topdown
  pmuctl watch -I 250ms -e page-faults,context-switches -- ./app

Keys:
  q             Quit and print the totals; a command is sent SIGTERM
  p, Space      Pause the screen; counting goes on
  s, r          Sort by the next column; reverse the order
  Up, Down      Scroll; so do k, j, PgUp, PgDn, Home and End
  Left, Right   With rows, show one event or metric of each, and sort by it
  e             Show or hide the events behind the metrics
  ?             Explain the columns and marks, and show all warnings

What a command writes to the terminal is printed in full on leaving. The exit status is as for `stat`.";

// A doc comment here would become the command's help text.
#[derive(clap::Args)]
#[command(args_override_self = true, infer_long_args = true, after_help = EXAMPLES)]
#[command(mut_arg("exact", |flag| flag.hide(true)))]
pub struct LiveArgs {
    /// The command to count; with no command and no target, all CPUs are counted
    #[arg(trailing_var_arg = true, value_name = "COMMAND", value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    #[command(flatten)]
    events: EventArgs,
    #[command(flatten)]
    target: TargetArgs,
    #[command(flatten)]
    rows: RowArgs,

    /// Read the counters and draw the screen at intervals of TIME: 250ms, 2s, or a bare number of milliseconds
    #[arg(short = 'I', long, value_name = "TIME", alias = "interval-print", default_value = "1s", value_parser = duration::length, help_heading = "Timing")]
    interval: Nanos,

    /// Stop after TIME, and send the command SIGTERM
    #[arg(long, value_name = "TIME", value_parser = duration::length, help_heading = "Timing")]
    timeout: Option<Nanos>,
}

impl LiveArgs {
    pub fn has_command(&self) -> bool {
        !self.command.is_empty()
    }

    /// `words` is the whole command line. The options have intervals, and print only the totals.
    pub fn check(self, positions: &Positions, words: &[OsString]) -> Result<Options> {
        ensure!(
            !self.events.exact,
            "--exact counts events in separate runs, which cannot be watched as one; use `pmuctl stat --exact`"
        );
        let args = Args {
            command: self.command,
            events: self.events,
            target: self.target,
            rows: self.rows,
            timing: TimingArgs {
                interval_print: Some(self.interval),
                timeout: self.timeout,
                ..TimingArgs::default()
            },
            ..Args::default()
        };
        let mut options = args.check(positions, words)?;
        options.settings.view.intervals = false;
        Ok(options)
    }
}

impl Options {
    pub fn interval(&self) -> Option<Nanos> {
        self.timing.interval
    }

    /// Whether metrics were asked for and no events, so that all events are only their operands.
    pub fn asks_only_for_metrics(&self) -> bool {
        let query = &self.query;
        !query.is_default() && !query.with_defaults && query.lists.is_empty() && query.detail == 0
    }
}
