//! `compare`'s flags, as they were typed.

use std::path::PathBuf;

use super::Format;
use crate::cli::events::EventArgs;
use crate::results::gate::{Direction, Gate};

const EXAMPLES: &str = "Examples:
  pmuctl compare -e instructions,page-faults './old input' './new input'
  pmuctl compare -L threads 1,2,4 './app -j {threads}'
  pmuctl compare -e instructions --save base.json ./app
  pmuctl compare base.json pr.json --fail-above instructions=2% --markdown

With a limit, the exit status is 0 within the limits, 1 beyond one, and 2 if one could not be judged.";

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = EXAMPLES)]
pub struct Args {
    /// Commands, each one argument, or files written by --save; the first is the baseline
    #[arg(required = true, value_name = "COMMAND|FILE")]
    pub(super) operands: Vec<String>,

    /// Counted runs of each command [default: 10]
    #[arg(short = 'r', long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) runs: Option<u32>,

    /// Uncounted runs of each command first [default: 1]
    #[arg(short = 'w', long, value_name = "N")]
    pub(super) warmup: Option<u32>,

    /// Show this name in place of a command; give it once for each, in order
    #[arg(short = 'n', long, visible_alias = "name", value_name = "NAME")]
    pub(super) command_name: Vec<String>,

    /// Run this shell command before each run, uncounted; give it once, or once for each command
    #[arg(short = 'p', long, value_name = "CMD")]
    pub(super) prepare: Vec<String>,

    /// Run each command with each of the VALUES, which have commas between them, in place of {NAME}
    #[arg(short = 'L', long, num_args = 2, value_names = ["NAME", "VALUES"], allow_hyphen_values = true)]
    pub(super) parameter_list: Vec<String>,

    /// Go on when a command fails, and judge a saved run whose command failed
    #[arg(short = 'i', long)]
    pub(super) ignore_failure: bool,

    /// Run each command through /bin/sh, whose own work is counted too
    #[arg(long)]
    pub(super) shell: bool,

    /// Let the commands write to stdout and stderr
    #[arg(long)]
    pub(super) show_output: bool,

    /// Compare each region that the commands mark; a saved run of regions implies this
    #[arg(long)]
    pub(super) regions: bool,

    /// Compare each of these functions, as `stat --function` counts them; a saved run of functions implies its own
    #[arg(long, value_name = "LIST", conflicts_with = "regions")]
    pub(super) function: Vec<String>,

    /// Also save the commands' runs, for `compare` and `report`; takes %r, %h and %p
    #[arg(long, value_name = "FILE")]
    pub(super) save: Option<PathBuf>,

    /// Take this saved run as the baseline, as if it came first
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,

    /// Exit 1 if the mean of an event, a metric, wall_time or peak_memory rises by more than this
    #[arg(long, value_name = "NAME=N%", value_parser = limit_on_rise, help_heading = "Limits")]
    pub(super) fail_above: Vec<Gate>,

    /// Exit 1 if it falls by more than this
    #[arg(long, value_name = "NAME=N%", value_parser = limit_on_fall, help_heading = "Limits")]
    pub(super) fail_below: Vec<Gate>,

    /// Print one JSON object
    #[arg(long, conflicts_with = "markdown", help_heading = "Format")]
    json: bool,

    /// Print Markdown, for a pull request
    #[arg(long, help_heading = "Format")]
    markdown: bool,

    #[command(flatten)]
    pub(super) events: EventArgs,
}

impl Args {
    pub fn has_gate(&self) -> bool {
        !self.fail_above.is_empty() || !self.fail_below.is_empty()
    }

    pub(super) fn format(&self) -> Format {
        if self.json {
            Format::Json
        } else if self.markdown {
            Format::Markdown
        } else {
            Format::Text
        }
    }
}

fn limit_on_rise(text: &str) -> Result<Gate, &'static str> {
    parse_gate(text, Direction::Above).ok_or("expected NAME=PERCENT%, as in instructions=2%")
}

fn limit_on_fall(text: &str) -> Result<Gate, &'static str> {
    let gate = parse_gate(text, Direction::Below).ok_or("expected NAME=PERCENT%, as in ipc=2%")?;
    // `-2%` could mean a fall of 2% or a demand for a rise, and a guess would decide a gate.
    if gate.limit_percent.is_sign_negative() {
        return Err("give the size of the fall without a sign, as in ipc=2%");
    }
    Ok(gate)
}

fn parse_gate(text: &str, direction: Direction) -> Option<Gate> {
    // An event's own terms may hold `=`, so the limit follows the last one.
    let (name, limit) = text.rsplit_once('=')?;
    let name = name.trim().to_owned();
    let limit_percent: f64 = limit.trim().strip_suffix('%')?.trim().parse().ok()?;
    if name.is_empty() || !limit_percent.is_finite() {
        return None;
    }
    Some(Gate {
        name,
        direction,
        limit_percent,
    })
}
