//! `pmuctl list`: searches the events and metrics of a machine.

mod models;
mod obstacles;
mod print;
mod ranking;

use std::io::Write;

use anyhow::{Error, Result, anyhow};
use clap_complete::ArgValueCompleter;
use wildmatch::WildMatch;

use super::terminal::Screen;
use super::wording::events::{did_you_mean, tracefs};
use super::{Environment, Exit, SUCCESS, complete};
use crate::events::Resolver;
use crate::events::catalog::{Catalog, nearest};
use crate::events::search::{self, Item, ItemKind, Search};
use crate::host::{TracefsError, matches_pmu};
use crate::measure::Availability;
use crate::results::Note;
use crate::text::Printable;
use clap::builder::PossibleValue;

const NO_MATCH: Exit = Exit::Code(1);

const EXAMPLES: &str = "Examples:
  pmuctl list l2 miss
  pmuctl list --model zen4 'ls_*'
  pmuctl list --kind metric --kind group
  pmuctl list --models";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Your own words for what you want to count, or globs that match names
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
    kind: Vec<ItemKind>,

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
        screen.flush()?;
        return Ok(SUCCESS);
    }

    let search = Search::new(&args.patterns);
    let mut items = gather(args, &catalog)?;
    let mut hidden: Vec<Item> = items.extract_if(.., |item| !args.passes(item)).collect();
    let found = ranking::find(items, &search);
    let mut shown = found.listed;
    let availability = Availability::new(&*environment.kernel, Resolver::new(&catalog));
    obstacles::find(&availability, &mut shown);
    if args.json {
        print::json(&shown, Resolver::new(&catalog), &mut screen)?;
    } else if let Some(width) = screen.width {
        print::for_terminal(&shown, found.order, width, &mut screen)?;
    } else {
        print::for_pipe(&shown, environment.stdout.clone())?;
    }
    screen.flush()?;
    if shown.is_empty() {
        hidden.extend(found.others);
        return Err(nothing_found(args, &catalog, &search, &hidden));
    }

    let mut notes = obstacles::notes(&catalog, &availability, &shown);
    if !found.has_an_answer || args.patterns.iter().any(|pattern| pattern.contains(':')) {
        notes.extend(unsearched_tracepoints(args, &catalog));
    }
    if !found.has_an_answer {
        notes.push("nothing has all of these words, so the nearest are listed".to_owned());
    }
    let hints: Vec<Note> = notes.into_iter().map(Note::Hint).collect();
    environment.notes(!args.json).show(&hints);
    Ok(if found.has_an_answer {
        SUCCESS
    } else {
        NO_MATCH
    })
}

/// The error for a search that found none of the items, which are all in `hidden`.
fn nothing_found(args: &Args, catalog: &Catalog, search: &Search, hidden: &[Item]) -> Error {
    let mut message = format!("no event or metric of {} matches", catalog.cpu_name());
    for pattern in &args.patterns {
        message += &format!(" `{}`", Printable(pattern));
    }
    if let Some(unsearched) = unsearched_tracepoints(args, catalog) {
        message += &format!(", but {unsearched}");
    }
    let near = nearest(
        &args.patterns.join("_"),
        hidden.iter().map(|item| &item.name),
    );
    let finds_deprecated = hidden
        .iter()
        .any(|item| item.deprecated && search.finds(item));
    let advice = if finds_deprecated && !args.deprecated {
        "--deprecated would show some.".to_owned()
    } else if near.is_empty() || args.patterns.is_empty() {
        "Try fewer words or filters, or another CPU with --model.".to_owned()
    } else {
        did_you_mean(&near)
    };
    anyhow!("{message}\n{advice}")
}

/// Why this machine's tracepoints were left out of a search that they belong in.
fn unsearched_tracepoints(args: &Args, catalog: &Catalog) -> Option<String> {
    if !args.wants(ItemKind::Tracepoint) {
        return None;
    }
    match catalog.host.tracefs().err()? {
        TracefsError::OtherMachine => None,
        error => Some(format!(
            "tracepoints were not searched: {}",
            tracefs(&error)
        )),
    }
}

/// Everything of the kinds that are wanted, and all other events, which suggestions draw on.
fn gather(args: &Args, catalog: &Catalog) -> Result<Vec<Item>> {
    let mut items = search::events(catalog)?;
    if args.wants(ItemKind::Tracepoint) {
        match search::tracepoints(catalog) {
            Ok(tracepoints) => items.extend(tracepoints),
            Err(error) if args.kind.contains(&ItemKind::Tracepoint) => return Err(error.into()),
            // The other kinds may have the answer. If not, `unsearched_tracepoints` says why.
            Err(_) => {}
        }
    }
    if args.wants(ItemKind::Metric) || args.wants(ItemKind::Group) {
        items.extend(search::metrics_and_groups(catalog)?);
    }
    Ok(items)
}

impl clap::ValueEnum for ItemKind {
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
    fn wants(&self, kind: ItemKind) -> bool {
        if !self.kind.is_empty() {
            return self.kind.contains(&kind);
        }
        match kind {
            ItemKind::Metric | ItemKind::Group => !self.json,
            // There are thousands, and they would bury the rest.
            ItemKind::Tracepoint => {
                !self.patterns.is_empty()
                    || self.pmu.as_deref() == Some("tracepoint")
                    || self.topic.as_deref() == Some("tracepoint")
            }
            _ => true,
        }
    }

    /// Whether an item passes the filters.
    fn passes(&self, item: &Item) -> bool {
        let is_named = self
            .patterns
            .iter()
            .any(|pattern| pattern.eq_ignore_ascii_case(&item.name));
        self.wants(item.kind)
            && (!item.deprecated || self.deprecated || is_named)
            && self
                .topic
                .as_ref()
                .is_none_or(|topic| has_topic(item, topic))
            && self.pmu.as_ref().is_none_or(|pmu| is_on_pmu(item, pmu))
    }
}

fn has_topic(item: &Item, wanted: &str) -> bool {
    let wanted = wanted.to_lowercase().replace(['-', '_'], " ");
    item.topic.to_lowercase().contains(&wanted)
}

fn is_on_pmu(item: &Item, wanted: &str) -> bool {
    let Some(pmu) = &item.pmu else {
        return false;
    };
    matches_pmu(wanted, pmu) || WildMatch::new(wanted).matches(pmu)
}
