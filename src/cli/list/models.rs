//! `pmuctl list --models`: the CPUs that have tables.

use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint};
use serde::Serialize;

use crate::cli::terminal::Screen;
use crate::events::catalog::{Catalog, Nicknames};
use crate::text::Printable;

/// What is told about one CPU model.
#[derive(Serialize)]
struct ModelSummary {
    name: String,
    /// The other names that `--model` takes for it.
    nicknames: Vec<&'static str>,
    arch: &'static str,
    ids: Vec<String>,
    events: usize,
    metrics: usize,
    built_in: bool,
    /// Whether it is this machine's.
    current: bool,
}

pub fn print(catalog: &Catalog, json: bool, screen: &mut Screen) -> Result<()> {
    let models = summarize(catalog)?;
    if json {
        return Ok(screen.json(&models)?);
    }
    print_table(&models, screen)?;

    let id = catalog
        .host
        .id()
        .map_or("unknown".to_owned(), ToString::to_string);
    let footer = if models.iter().any(|model| model.current) {
        format!("* this CPU ({id})")
    } else {
        format!("This CPU ({id}) is none of them; --tables DIR loads more.")
    };
    Ok(screen.hang("\n", 1, &footer)?)
}

fn summarize(catalog: &Catalog) -> Result<Vec<ModelSummary>> {
    let nicknames = Nicknames::find();
    let current = catalog.table()?;
    let mut summaries = Vec::new();
    for model in catalog.tables.models() {
        let Some(table) = catalog.tables.table_of(&model)? else {
            continue;
        };
        let ids = model.patterns.iter().map(|id| Printable(id).to_string());
        summaries.push(ModelSummary {
            name: model.name().to_owned(),
            nicknames: nicknames.of(model.name()),
            arch: model.arch.folder(),
            ids: ids.collect(),
            events: table.events().len(),
            metrics: table.metrics().count(),
            built_in: model.is_built_in(),
            current: current.is_some_and(|current| current.folder() == table.folder()),
        });
    }
    Ok(summaries)
}

fn print_table(models: &[ModelSummary], screen: &mut Screen) -> std::io::Result<()> {
    let mut table = screen.table(0);
    table.set_header(["model", "events", "metrics", "also called", "ids"]);
    for model in models {
        let mark = if model.current { " *" } else { "" };
        table.add_row([
            format!("{}{mark}", Printable(&model.name)),
            model.events.to_string(),
            model.metrics.to_string(),
            model.nicknames.join(" "),
            model.ids.join(" "),
        ]);
    }
    // Only the nicknames and the ids are wrapped, and the two numbers are set to the right.
    table.set_constraints([ColumnConstraint::ContentWidth; 3]);
    for column in table.column_iter_mut().skip(1).take(2) {
        column.set_cell_alignment(CellAlignment::Right);
    }
    screen.print_table(&table, 0)
}
