//! `pmuctl describe`: what an event or a metric means, and how it is encoded.

mod all_models;
mod diagram;
mod event;
pub mod json;
mod mapping;
mod metric;
mod text;

use std::io::Write;

use anyhow::Result;
use clap_complete::ArgValueCompleter;

use super::terminal::Screen;
use super::{Environment, Exit, SUCCESS, complete};
use crate::events::{Error, Namer, Query, Request, Resolver, selection};
use event::Describer;
use metric::{DescribedMetric, MetricUsers};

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

/// What one of the names on the command line turned out to be.
enum Subject {
    Events(Request),
    Metrics(Vec<DescribedMetric>),
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let catalog = environment.catalog(args.model.as_deref())?;
    let mut screen = Screen::new(&environment.stdout);
    if args.all_models {
        all_models::print(args, &catalog, &mut screen)?;
    } else {
        print_for_one_model(args, Resolver::new(&catalog), &mut screen)?;
    }
    screen.flush()?;
    Ok(SUCCESS)
}

fn print_for_one_model(args: &Args, resolver: Resolver, screen: &mut Screen) -> Result<()> {
    let mut subjects = Vec::new();
    for name in &args.names {
        subjects.push(look_up(resolver, name)?);
    }
    let describer = Describer {
        resolver,
        namer: Namer::new(resolver)?,
    };
    if !args.json {
        return print_text(&subjects, &describer, screen);
    }
    let mut array = json::Array::default();
    for subject in subjects {
        array.add(subject, &describer, None)?;
    }
    Ok(screen.json(&array)?)
}

/// Finds what a name stands for. An event's name wins over a metric's.
fn look_up(resolver: Resolver, name: &str) -> Result<Subject, Error> {
    let query = Query::of_events(name);
    if let Ok(request) = Request::new(resolver.quietly(), &query) {
        return Ok(Subject::Events(request));
    }
    let is_formula = name
        .split_once('=')
        .is_some_and(|(name, _)| !name.contains(['/', '{']));
    if is_formula || selection::is_known(resolver.catalog, name)? {
        return metric::describe(resolver, name).map(Subject::Metrics);
    }
    // This fails as it did above, but now with suggestions.
    Request::new(resolver, &query).map(Subject::Events)
}

/// Prints each event and metric, with an empty line between one and the next.
fn print_text(subjects: &[Subject], describer: &Describer, screen: &mut Screen) -> Result<()> {
    let users = MetricUsers::new(describer.resolver)?;
    let mut separator = "";
    for subject in subjects {
        match subject {
            Subject::Metrics(metrics) => {
                for metric in metrics {
                    write!(screen, "{separator}")?;
                    metric::print(screen, metric)?;
                    separator = "\n";
                }
            }
            Subject::Events(request) => {
                for described in describer.describe_all(request)? {
                    write!(screen, "{separator}")?;
                    text::print(screen, &described, &users.of(&described.event))?;
                    separator = "\n";
                }
            }
        }
    }
    Ok(())
}
