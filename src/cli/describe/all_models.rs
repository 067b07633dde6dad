//! `pmuctl describe --all-models`: one name on every CPU that has it, side by side.

use std::io::{self, Write};

use anyhow::{Result, bail};
use comfy_table::ColumnConstraint;

use super::event::{DescribedEvent, Describer};
use super::{Args, Subject, json, look_up};
use crate::cli::terminal::{self, Screen};
use crate::events::catalog::Catalog;
use crate::events::{Error, Namer, Resolver};
use crate::text::Printable;

/// A CPU model, and a name's definition and meaning on it.
type ModelLine = [String; 3];

/// `here` is the catalog of this machine.
pub fn print(args: &Args, here: &Catalog, screen: &mut Screen) -> Result<()> {
    let mut catalogs = Vec::new();
    for model in here.tables.models() {
        if let Some(id) = model.example() {
            let catalog = Catalog::of_model(id, here.tables.clone());
            catalogs.push((model.name().to_owned(), catalog));
        }
    }

    let mut array = json::Array::default();
    for (index, name) in args.names.iter().enumerate() {
        let mut lines = Vec::new();
        for (model, catalog) in &catalogs {
            let resolver = Resolver::new(catalog).quietly();
            let subject = match look_up(resolver, name) {
                Ok(subject) => subject,
                Err(error @ Error::Table(_)) => return Err(error.into()),
                Err(_) => continue,
            };
            let describer = Describer {
                resolver,
                namer: Namer::new(resolver)?,
            };
            lines.extend(lines_for(model, &subject, &describer)?);
            array.add(subject, &describer, Some(model))?;
        }
        if lines.is_empty() {
            // If this machine lacks the name too, its error has the better suggestions.
            look_up(Resolver::new(here), name)?;
            bail!(
                "no CPU's table has `{}`; leave out --all-models to see this machine's",
                Printable(name)
            );
        }
        if !args.json {
            if index > 0 {
                writeln!(screen)?;
            }
            print_table(name, lines, screen)?;
        }
    }
    if args.json {
        screen.json(&array)?;
    }
    Ok(())
}

fn lines_for(model: &str, subject: &Subject, describer: &Describer) -> Result<Vec<ModelLine>> {
    let mut lines = Vec::new();
    match subject {
        Subject::Metrics(metrics) => {
            for metric in metrics {
                let definition = format!("{} = {}", metric.name, metric.formula);
                lines.push([model.to_owned(), definition, metric.description.to_owned()]);
            }
        }
        Subject::Events(request) => {
            for event in describer.describe_all(request)? {
                lines.push([model.to_owned(), definition(&event), event.description()]);
            }
        }
    }
    Ok(lines)
}

/// An event's PMU and encoding, and for a raw code its name.
fn definition(described: &DescribedEvent) -> String {
    let Some(part) = described.event.parts.first() else {
        return String::new();
    };
    let encoding = match part.config {
        Ok([config, 0, ..]) => format!("{config:#x}"),
        Ok([config, config1, ..]) => format!("{config:#x} config1={config1:#x}"),
        Err(_) => part.terms().unwrap_or_default().to_owned(),
    };
    let pmu = part.named_pmu().unwrap_or("generic");
    match described.matches.first() {
        Some(named) if described.is_raw() => format!("{pmu} {encoding} {}", named.name),
        _ => format!("{pmu} {encoding}"),
    }
}

fn print_table(name: &str, lines: Vec<ModelLine>, screen: &mut Screen) -> io::Result<()> {
    let heading = screen.paint(terminal::HEADING, Printable(name));
    writeln!(screen, "{heading}")?;
    let mut table = screen.table(1);
    table
        .set_header(["model", "definition", "meaning"])
        .add_rows(lines)
        .set_constraints([ColumnConstraint::ContentWidth]);
    screen.print_table(&table, 1)
}
