//! compare's flags, and the commands and events that they ask for.

use std::path::PathBuf;

use anyhow::{Result, bail};

use crate::cli::Usage;
use crate::cli::events::{EventArgs, Positions};
use crate::events::{EventList, PrivilegeLevels, Query, Request, Resolver, selection};
use crate::results::comparison::{PEAK_MEMORY, WALL_TIME};
use crate::results::gate::Gate;
use crate::results::{Layout, baseline};
use crate::sys::Launch;

const EXAMPLES: &str = "Examples:
  pmuctl compare -e instructions,page-faults './old input' './new input'
  pmuctl stat -r 10 -e instructions --save base.json -- ./app
  pmuctl compare --baseline base.json --fail-above instructions=2% ./app

With --fail-above, the exit status is 0 within the limits, 1 above one, and 2 if it could not be measured.";

#[derive(clap::Args)]
#[command(args_override_self = true, after_help = EXAMPLES)]
pub struct Args {
    /// Commands, each one argument, split into words as a shell would; the first is the baseline
    #[arg(required = true, value_name = "COMMAND")]
    pub(super) commands: Vec<String>,

    /// Counted runs of each command
    #[arg(short = 'r', long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..))]
    pub(super) runs: u32,

    /// Uncounted runs of each command first
    #[arg(short = 'w', long, value_name = "N", default_value_t = 1)]
    pub(super) warmup: u32,

    /// Compare with a run saved by `stat --save`, and by default count what it counted
    #[arg(long, value_name = "FILE")]
    pub(super) baseline: Option<PathBuf>,

    /// Exit 1 if the mean of an event, a metric, wall_time or peak_memory rises by more than this
    #[arg(long, value_name = "NAME=N%")]
    pub(super) fail_above: Vec<Gate>,

    /// Go on when a command fails
    #[arg(short = 'i', long)]
    pub(super) ignore_failure: bool,

    /// Run each command through /bin/sh, whose own work is counted too
    #[arg(long)]
    shell: bool,

    /// Let the commands write to stdout and stderr
    #[arg(long)]
    show_output: bool,

    /// Print one JSON object
    #[arg(long, conflicts_with = "markdown", help_heading = "Format")]
    pub(super) json: bool,

    /// Print Markdown tables
    #[arg(long, help_heading = "Format")]
    pub(super) markdown: bool,

    #[command(flatten)]
    pub(super) events: EventArgs,
}

impl Args {
    pub fn has_gate(&self) -> bool {
        !self.fail_above.is_empty()
    }

    pub(super) fn launch(&self, command: &str) -> Result<Launch> {
        let words = if self.shell {
            vec!["/bin/sh".into(), "-c".into(), command.to_owned()]
        } else {
            split(command)?
        };
        Ok(Launch {
            argv: words.into_iter().map(Into::into).collect(),
            silenced: if self.show_output { &[0] } else { &[0, 1, 2] },
            measure_memory: true,
        })
    }

    /// What was asked for, or else what the baseline counted; and whatever a gate names.
    pub(super) fn query(
        &self,
        positions: &Positions,
        saved: Option<&Layout>,
        resolver: &mut Resolver,
    ) -> Result<Query> {
        let mut query = self.events.query(positions)?;
        if let Some(saved) = saved
            && query.is_default()
        {
            baseline::ask_again(saved, &mut query);
            if resolver.levels == PrivilegeLevels::AsTyped {
                resolver.levels = baseline::levels(saved);
            }
        }
        let request = Request::new(*resolver, &query)?;
        let mut known = vec![WALL_TIME, PEAK_MEMORY];
        for column in &request.columns {
            if column.shown {
                known.push(&column.event.name);
            }
        }
        for metric in &request.metrics {
            if metric.requested {
                known.push(metric.formula.name());
            }
        }
        query.with_defaults = query.is_default();
        for gate in &self.fail_above {
            if !known.iter().any(|name| gate.is_on(name)) {
                if selection::is_known(resolver.catalog, &gate.name)? {
                    query.metrics.push(gate.name.clone());
                } else {
                    query.lists.push(EventList::new(&gate.name));
                }
                known.push(&gate.name);
            }
        }
        Ok(query)
    }
}

/// Refuses a shell's operators: passed on as arguments, they would measure something else than was meant.
fn split(command: &str) -> Result<Vec<String>> {
    let Some(words) = shlex::split(command).filter(|words| !words.is_empty()) else {
        bail!(Usage(format!(
            "`{command}` is empty, or has a quote that is never closed"
        )));
    };
    let is_operator = |word: &str| {
        word.trim_start_matches(['1', '2'])
            .starts_with(['|', '&', '<', '>'])
            || word.ends_with([';', '&', '|'])
    };
    // A word that splitting left as it was had no quotes around it.
    match command
        .split_whitespace()
        .find(|word| is_operator(word) && words.iter().any(|own| own == word))
    {
        Some(operator) => bail!(Usage(format!(
            "`{operator}` in `{command}` needs a shell; add --shell"
        ))),
        None => Ok(words),
    }
}
