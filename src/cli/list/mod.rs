//! `pmuctl list`.

mod models;
mod obstacles;
mod print;

use std::io::Write;

use anyhow::{Result, bail};
use clap_complete::ArgValueCompleter;
use wildmatch::WildMatch;

use super::terminal::Screen;
use super::{Environment, Exit, SUCCESS, complete};
use crate::events::Resolver;
use crate::events::catalog::{Catalog, nearest};
use crate::events::search::{self, Item, Kind, Search};
use crate::host::matches_pmu;
use crate::results::Note;
use crate::text::Printable;
use clap::builder::PossibleValue;

const EXAMPLES: &str = "Examples:
  pmuctl list l2 miss
  pmuctl list --model zen4 'ls_*'
  pmuctl list --kind metric --kind group
  pmuctl list --models";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Words that must all be in a name or its description, or globs that match names
    #[arg(value_name = "PATTERN")]
    patterns: Vec<String>,

    /// Only topics that contain this
    #[arg(long, help_heading = "Filters")]
    topic: Option<String>,

    /// Only this PMU and its instances
    #[arg(long, help_heading = "Filters")]
    pmu: Option<String>,

    /// Only these kinds
    #[arg(long, value_delimiter = ',', help_heading = "Filters")]
    kind: Vec<Kind>,

    /// Include deprecated events
    #[arg(long, help_heading = "Filters")]
    deprecated: bool,

    /// Another CPU: a table's name, a CPUID string or a MIDR
    #[arg(long, value_name = "CPU", help_heading = "Tables", add = ArgValueCompleter::new(complete::models))]
    model: Option<String>,

    /// List the CPUs that have tables
    #[arg(long, help_heading = "Tables", conflicts_with_all = ["patterns", "topic", "pmu", "kind"])]
    models: bool,

    /// One array, with an object for each event and PMU; metrics only if --kind asks
    #[arg(long)]
    json: bool,
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let catalog = environment.catalog(args.model.as_deref())?;
    let mut screen = Screen::new(&environment.stdout);
    if args.models {
        models::print(&catalog, args.json, &mut screen)?;
        return Ok(screen.flush().map(|()| SUCCESS)?);
    }
    let (items, search) = (gather(args, &catalog)?, Search::new(&args.patterns));
    let (mut shown, hidden): (Vec<Item>, Vec<Item>) = items
        .into_iter()
        .partition(|item| args.passes(item) && search.finds(item));
    if shown.is_empty() {
        if args.json {
            screen.json(&[(); 0]).and_then(|()| screen.flush())?;
        }
        let advice = match nearest(
            &args.patterns.join("_"),
            hidden.iter().map(|item| &item.name),
        ) {
            _ if hidden
                .iter()
                .any(|item| item.deprecated && search.finds(item))
                && !args.deprecated =>
            {
                "--deprecated would show some.".to_owned()
            }
            near if near.is_empty() || args.patterns.is_empty() => {
                "Try fewer words or filters, or another CPU with --model.".to_owned()
            }
            near => format!("Did you mean {}?", near.join(", ")),
        };
        bail!(
            "no event or metric of {} matches{}\n{advice}",
            catalog.cpu_name(),
            args.patterns
                .iter()
                .map(|pattern| format!(" `{}`", Printable(pattern)))
                .collect::<String>()
        );
    }
    shown.sort_by(|a, b| (a.kind, a.topic).cmp(&(b.kind, b.topic)));
    if args.json {
        print::json(&shown, Resolver::new(&catalog), &mut screen)?;
    } else {
        print::text(&shown, &mut screen)?;
    }
    screen.flush()?;
    let hints: Vec<Note> = obstacles::find(&catalog, &shown)
        .into_iter()
        .map(Note::Hint)
        .collect();
    environment.notes(!args.json).show(&hints);
    Ok(SUCCESS)
}

/// Everything of the kinds that are wanted, and all other events, which suggestions draw on.
fn gather(args: &Args, catalog: &Catalog) -> Result<Vec<Item>> {
    let mut items = search::events(catalog)?;
    if args.wants(Kind::Tracepoint) {
        match search::tracepoints(catalog) {
            Ok(tracepoints) => items.extend(tracepoints),
            Err(error) if args.kind.contains(&Kind::Tracepoint) => return Err(error.into()),
            Err(_) => {}
        }
    }
    if args.wants(Kind::Metric) || args.wants(Kind::Group) {
        items.extend(search::metrics_and_groups(catalog)?);
    }
    Ok(items)
}

impl clap::ValueEnum for Kind {
    fn value_variants<'a>() -> &'a [Self] {
        &[
            Self::Hardware,
            Self::Cache,
            Self::Software,
            Self::Tool,
            Self::Vendor,
            Self::Sysfs,
            Self::Tracepoint,
            Self::Metric,
            Self::Group,
        ]
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        Some(PossibleValue::new(match self {
            Self::Hardware => "hardware",
            Self::Cache => "cache",
            Self::Software => "software",
            Self::Tool => "tool",
            Self::Vendor => "vendor",
            Self::Sysfs => "sysfs",
            Self::Tracepoint => "tracepoint",
            Self::Metric => "metric",
            Self::Group => "group",
        }))
    }
}

impl Args {
    fn wants(&self, kind: Kind) -> bool {
        match kind {
            _ if !self.kind.is_empty() => self.kind.contains(&kind),
            Kind::Metric | Kind::Group => !self.json,
            // There are thousands, and they would bury the rest.
            Kind::Tracepoint => {
                !self.patterns.is_empty()
                    || [&self.pmu, &self.topic]
                        .iter()
                        .any(|filter| filter.as_deref() == Some("tracepoint"))
            }
            _ => true,
        }
    }

    fn passes(&self, item: &Item) -> bool {
        let is_named = self
            .patterns
            .iter()
            .any(|pattern| pattern.eq_ignore_ascii_case(&item.name));
        let on_pmu = |wanted: &String| {
            item.pmu
                .as_ref()
                .is_some_and(|pmu| matches_pmu(wanted, pmu) || WildMatch::new(wanted).matches(pmu))
        };
        self.wants(item.kind)
            && (!item.deprecated || self.deprecated || is_named)
            && self.topic.as_ref().is_none_or(|topic| {
                item.topic
                    .to_lowercase()
                    .contains(&topic.to_lowercase().replace(['-', '_'], " "))
            })
            && self.pmu.as_ref().is_none_or(on_pmu)
    }
}
