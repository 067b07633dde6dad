//! `pmuctl describe`.

mod fields;
pub mod json;
mod metric;
mod text;

use std::io::Write;

use anyhow::{Result, bail};
use clap_complete::ArgValueCompleter;
use comfy_table::ColumnConstraint;
use serde::Serialize;

use super::terminal::{self, Screen};
use super::{Environment, Exit, SUCCESS, complete};
use crate::events::catalog::Catalog;
use crate::events::{self, Entry, Event, Namer, Origin, Part, Query, Request, Resolver, selection};
use crate::plan::kernel_groups;
use crate::table::generic::Code;
use crate::text::Printable;
use json::Attribute;
use metric::Explained;

const EXAMPLES: &str = "Examples:
  pmuctl describe cache-misses
  pmuctl describe --model zen4 r100001ea0
  pmuctl describe --model monaka cpi
  pmuctl describe --all-models l1d_cache_refill";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Anything that `stat -e` takes, or a metric, or a group of metrics
    #[arg(required = true, value_name = "EVENT", add = ArgValueCompleter::new(complete::everything))]
    names: Vec<String>,

    /// Another CPU: a table's name, a CPUID string or a MIDR
    #[arg(long, value_name = "CPU", help_heading = "Tables", add = ArgValueCompleter::new(complete::models))]
    model: Option<String>,

    /// Show the name on every CPU that has it
    #[arg(long, help_heading = "Tables", conflicts_with = "model")]
    all_models: bool,

    /// One array, with an object for each event and PMU
    #[arg(long)]
    json: bool,
}

/// An event on the PMUs that encode it alike.
struct Described {
    event: Event,
    spellings: Vec<String>,
    /// The named events with the same encoding.
    matches: Vec<Entry>,
}

impl Described {
    fn new(event: Event, resolver: Resolver, namer: &Namer) -> Result<Self> {
        let matches = event
            .parts
            .first()
            .map(|part| namer.names_for(part))
            .transpose()?
            .unwrap_or_default();
        Ok(Self {
            spellings: fields::spellings(resolver, &event),
            matches,
            event,
        })
    }

    /// Whether it is a table's event with fields of the user's, which make it count something else.
    fn is_changed(&self) -> bool {
        let own = self
            .event
            .parts
            .first()
            .filter(|part| part.config.is_ok())
            .and_then(Part::table_event);
        own.is_some_and(|own| self.matches.iter().all(|entry| entry.name != own.name()))
    }

    /// A raw code, or a changed event, means what the event of that code means.
    fn origin(&self) -> Origin {
        match (
            self.event.parts.first().map(|part| &part.origin),
            self.matches.first(),
        ) {
            (Some(Origin::Raw), Some(named)) => named.origin.clone(),
            (_, Some(named)) if self.is_changed() => named.origin.clone(),
            (Some(origin), _) => origin.clone(),
            (None, _) => self
                .event
                .tool
                .map_or(Origin::Raw, |tool| Origin::Generic(Code::Tool(tool))),
        }
    }

    fn topic(&self) -> &'static str {
        self.origin().topic()
    }

    fn description(&self) -> String {
        match self.origin() {
            Origin::Table(event) if self.is_changed() && self.matches.is_empty() => {
                format!(
                    "{} with some fields changed. As it stands in the table: {}",
                    event.name(),
                    event.brief()
                )
            }
            Origin::Raw if self.event.parts.iter().any(|part| part.config.is_err()) => {
                "A raw code.".to_owned()
            }
            origin => origin.description(),
        }
    }
}

enum Subject {
    Events(Request),
    Metrics(Vec<Explained>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Object {
    Attribute(Box<Attribute>),
    Metric(Box<Explained>),
}

/// An event's name wins over a metric's.
fn look_up(resolver: Resolver, name: &str) -> Result<Subject> {
    let events = |resolver| {
        Request::new(
            resolver,
            &Query {
                lists: vec![name.to_owned()],
                ..Query::default()
            },
        )
    };
    if let Ok(request) = events(resolver.quietly()) {
        return Ok(Subject::Events(request));
    }
    let is_formula = name
        .split_once('=')
        .is_some_and(|(name, _)| !name.contains(['/', '{']));
    if is_formula || selection::is_known(resolver.catalog, name)? {
        return metric::explain(resolver, name).map(Subject::Metrics);
    }
    Ok(Subject::Events(events(resolver)?))
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let catalog = environment.catalog(args.model.as_deref())?;
    let mut screen = Screen::new(&environment.stdout);
    if args.all_models {
        all_models(args, &catalog, &mut screen)?;
        return Ok(screen.flush().map(|()| SUCCESS)?);
    }
    let resolver = Resolver::new(&catalog);
    let subjects = args
        .names
        .iter()
        .map(|name| look_up(resolver, name))
        .collect::<Result<Vec<_>>>()?;
    let namer = Namer::new(resolver)?;
    if args.json {
        let mut objects = Vec::new();
        subjects
            .into_iter()
            .try_for_each(|subject| add_objects(subject, resolver, &namer, None, &mut objects))?;
        screen.json(&objects)?;
        return Ok(screen.flush().map(|()| SUCCESS)?);
    }
    let (users, mut gap) = (metric::Users::new(resolver)?, "");
    for subject in subjects {
        match subject {
            Subject::Metrics(metrics) => metrics.iter().try_for_each(|metric| {
                write!(screen, "{}", std::mem::replace(&mut gap, "\n"))
                    .and_then(|()| metric::print(&mut screen, metric))
            })?,
            Subject::Events(request) => {
                for event in request
                    .columns
                    .iter()
                    .flat_map(|column| alike(&column.event))
                {
                    write!(screen, "{}", std::mem::replace(&mut gap, "\n"))?;
                    let described = Described::new(event, resolver, &namer)?;
                    text::print(&mut screen, &described, &users.of(&described.event))?;
                }
            }
        }
    }
    Ok(screen.flush().map(|()| SUCCESS)?)
}

/// A hybrid event is told once for each kind of core, an uncore one once for all of its instances.
fn alike(event: &Event) -> Vec<Event> {
    let runs: Vec<Event> = event
        .parts
        .chunk_by(|a, b| a.config == b.config && !a.pmu.is_partial())
        .map(|parts| event.on(parts))
        .collect();
    if runs.is_empty() {
        vec![event.clone()]
    } else {
        runs
    }
}

/// In the order that perf would open them: a group's members PMU by PMU.
fn add_objects(
    subject: Subject,
    resolver: Resolver,
    namer: &Namer,
    model: Option<&str>,
    objects: &mut Vec<Object>,
) -> Result<()> {
    let model = || model.map(str::to_owned);
    let request = match subject {
        Subject::Events(request) => request,
        Subject::Metrics(metrics) => {
            objects.extend(
                metrics
                    .into_iter()
                    .map(|metric| Object::Metric(Box::new(metric.of_model(model())))),
            );
            return Ok(());
        }
    };
    for (index, column) in request.columns.iter_enumerated() {
        let mut groups: Vec<Vec<(&Event, Option<&Part>)>> = match request
            .bundles
            .iter()
            .find(|bundle| bundle.columns.contains(&index))
        {
            Some(bundle) if bundle.columns[0] != index => Vec::new(),
            Some(bundle) => kernel_groups(&request, &bundle.columns)
                .iter()
                .map(|group| {
                    group
                        .iter()
                        .map(|piece| (&piece.column.event, Some(piece.part)))
                        .collect()
                })
                .collect(),
            None => column
                .event
                .parts
                .iter()
                .map(|part| vec![(&column.event, Some(part))])
                .collect(),
        };
        groups.extend(column.event.tool.map(|_| vec![(&column.event, None)]));
        for group in groups {
            let leader = objects.len();
            for (event, part) in group {
                let described = Described::new(
                    event.on(part.map_or(&[], std::slice::from_ref)),
                    resolver,
                    namer,
                )?;
                objects.push(Object::Attribute(Box::new(Attribute::new(
                    &described,
                    part,
                    objects.len(),
                    leader,
                    model(),
                ))));
            }
        }
    }
    Ok(())
}

fn all_models(args: &Args, here: &Catalog, screen: &mut Screen) -> Result<()> {
    let models = here.library.models();
    let catalogs: Vec<(&str, Catalog)> = models
        .iter()
        .filter_map(|model| {
            Some((
                model.name(),
                Catalog::of_model(model.example()?, here.library.clone()),
            ))
        })
        .collect();
    let mut objects = Vec::new();
    for (index, name) in args.names.iter().enumerate() {
        let mut rows: Vec<[String; 3]> = Vec::new();
        for (model, catalog) in &catalogs {
            let resolver = Resolver::new(catalog).quietly();
            let subject = match look_up(resolver, name) {
                Ok(subject) => subject,
                Err(error) if matches!(error.downcast_ref(), Some(events::Error::Table(_))) => {
                    return Err(error);
                }
                Err(_) => continue,
            };
            let namer = Namer::new(resolver)?;
            match &subject {
                Subject::Metrics(metrics) => rows.extend(metrics.iter().map(|metric| {
                    [
                        model.to_string(),
                        format!("{} = {}", metric.name, metric.formula),
                        metric.description.to_owned(),
                    ]
                })),
                Subject::Events(request) => {
                    for event in request
                        .columns
                        .iter()
                        .flat_map(|column| alike(&column.event))
                    {
                        let described = Described::new(event, resolver, &namer)?;
                        rows.push([
                            model.to_string(),
                            side_by_side(&described),
                            described.description(),
                        ]);
                    }
                }
            }
            add_objects(subject, resolver, &namer, Some(model), &mut objects)?;
        }
        if rows.is_empty() {
            look_up(Resolver::new(here), name)?;
            bail!(
                "no CPU's table has `{}`; leave out --all-models to see this machine's",
                Printable(name)
            );
        }
        if !args.json {
            writeln!(
                screen,
                "{}{}",
                if index > 0 { "\n" } else { "" },
                screen.paint(terminal::HEADING, Printable(name))
            )?;
            let mut table = screen.table(1);
            table
                .set_header(["model", "definition", "meaning"])
                .add_rows(rows)
                .set_constraints([ColumnConstraint::ContentWidth]);
            screen.print_table(&table, 1)?;
        }
    }
    if args.json {
        screen.json(&objects)?;
    }
    Ok(())
}

fn side_by_side(described: &Described) -> String {
    let Some(part) = described.event.parts.first() else {
        return String::new();
    };
    let config =
        part.config
            .as_ref()
            .map_or(
                part.terms().unwrap_or_default().to_owned(),
                |config| match config[1] {
                    0 => format!("{:#x}", config[0]),
                    second => format!("{:#x} config1={second:#x}", config[0]),
                },
            );
    let named = described
        .matches
        .first()
        .filter(|_| matches!(part.origin, Origin::Raw))
        .map_or(String::new(), |entry| format!(" {}", entry.name));
    format!("{} {config}{named}", part.named_pmu().unwrap_or("generic"))
}
