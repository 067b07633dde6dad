//! The flags that choose how counts are printed, which `stat` and `report` share.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};

use crate::cli::Name;
use crate::cli::output::{Arrangement, Format};
use crate::results::View;

// These are the format flags as they were typed. clap would show a doc comment here as help.
#[derive(clap::Args, Clone, Default, PartialEq)]
#[command(next_help_heading = "Format")]
pub struct FormatArgs {
    /// Print perf's columns with this between them; \t is a tab
    #[arg(short = 'x', long, value_name = "SEP", allow_hyphen_values = true, conflicts_with = "json_output", value_parser = separator)]
    pub field_separator: Option<String>,

    /// Print one JSON object on each line, with perf's keys
    #[arg(short = 'j', long)]
    json_output: bool,

    /// Print a line for each interval or row, with a column for each event
    #[arg(long, conflicts_with_all = ["field_separator", "json_output"])]
    wide: bool,

    /// List the N largest threads or processes, and fold the rest into one line; 0 lists all
    #[arg(long, value_name = "N")]
    top: Option<usize>,

    /// List each thread or process under the one that started it, with subtotals
    #[arg(long, conflicts_with_all = ["field_separator", "json_output"])]
    tree: bool,

    /// Print metrics and no counts
    #[arg(long)]
    metric_only: bool,

    /// Print totals after the intervals
    #[arg(long)]
    summary: bool,

    /// With -x, leave the word `summary` out of those totals
    #[arg(long)]
    no_csv_summary: bool,

    /// Leave out rows that counted 0
    #[arg(long)]
    hide_zero_events: bool,

    /// Print multiplexed counts as they are, without scaling
    #[arg(long, overrides_with = "scale")]
    no_scale: bool,

    #[arg(long, hide = true)]
    scale: bool,

    /// Group digits as the locale does (the default)
    #[arg(short = 'B', long)]
    big_num: bool,

    /// Do not group digits
    #[arg(long, overrides_with = "big_num")]
    no_big_num: bool,

    /// Clear the screen before each interval
    #[arg(long)]
    pub interval_clear: bool,
}

/// Reads the argument of `-x`.
pub fn separator(text: &str) -> Result<String, &'static str> {
    if text.is_empty() || text.contains(['"', '\n', '\r']) {
        return Err("a separator cannot be empty, or hold a quote or a line break");
    }
    if text == "\\t" {
        return Ok("\t".into());
    }
    Ok(text.into())
}

impl FormatArgs {
    pub fn format(&self, name: Name) -> Format {
        match &self.field_separator {
            Some(separator) => Format::Csv {
                separator: separator.clone(),
                summary_label: !self.no_csv_summary,
                name,
            },
            None if self.json_output => Format::Json,
            None => Format::Text {
                big_numbers: !self.no_big_num,
                clear: self.interval_clear,
                arrangement: match name {
                    _ if self.wide => Arrangement::Wide,
                    Name::Perf => Arrangement::Perfs,
                    Name::Pmuctl => Arrangement::Fitting,
                },
            },
        }
    }

    /// Whether a flag that arranges tasks was given.
    pub fn arranges_tasks(&self) -> bool {
        self.top.is_some() || self.tree
    }

    pub fn is_text(&self) -> bool {
        self.field_separator.is_none() && !self.json_output
    }

    /// Refuses the flags that arrange tasks, unless the rows are tasks.
    pub fn check_rows(&self, are_tasks: bool) -> Result<()> {
        for (flag, is_given) in [("--top", self.top.is_some()), ("--tree", self.tree)] {
            ensure!(
                are_tasks || !is_given,
                "{flag} arranges threads or processes, so the count needs --per-thread or --per-process"
            );
        }
        Ok(())
    }

    /// Adds these flags to a view.
    pub fn over(&self, view: View) -> View {
        View {
            summary: view.summary || self.summary,
            metric_only: view.metric_only || self.metric_only,
            hide_zeros: view.hide_zeros || self.hide_zero_events,
            unscaled: self.no_scale || (view.unscaled && !self.scale),
            top: self.top.map_or(view.top, NonZeroUsize::new),
            tree: self.is_text() && (view.tree || self.tree),
            ..view
        }
    }
}
