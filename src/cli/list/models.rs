//! `pmuctl list --models`.

use anyhow::Result;
use comfy_table::{CellAlignment, ColumnConstraint};
use serde::Serialize;

use crate::cli::terminal::Screen;
use crate::events::catalog::Catalog;

#[derive(Serialize)]
struct Row {
    name: String,
    arch: &'static str,
    ids: Vec<String>,
    events: usize,
    metrics: usize,
    built_in: bool,
    current: bool,
}

pub fn print(catalog: &Catalog, json: bool, screen: &mut Screen) -> Result<()> {
    let mut rows = Vec::new();
    for model in catalog.library.models() {
        let Some(table) = catalog.library.table_of(&model)? else {
            continue;
        };
        rows.push(Row {
            name: model.name().to_owned(),
            arch: model.arch.folder(),
            ids: model
                .patterns
                .iter()
                .map(|pattern| crate::text::Printable(pattern).to_string())
                .collect(),
            events: table.events().len(),
            metrics: table.metrics().count(),
            built_in: model.is_built_in(),
            current: catalog.table()? == Some(table),
        });
    }
    if json {
        return Ok(screen.json(&rows)?);
    }
    let mut table = screen.table(0);
    table.set_header(["model", "events", "metrics", "ids"]);
    for row in &rows {
        let name = format!(
            "{}{}",
            crate::text::Printable(&row.name),
            if row.current { " *" } else { "" }
        );
        table.add_row([
            name,
            row.events.to_string(),
            row.metrics.to_string(),
            row.ids.join(" "),
        ]);
    }
    table
        .column_iter_mut()
        .take(3)
        .for_each(|column| _ = column.set_constraint(ColumnConstraint::ContentWidth));
    table
        .column_iter_mut()
        .skip(1)
        .take(2)
        .for_each(|column| column.set_cell_alignment(CellAlignment::Right));
    screen.print_table(&table, 0)?;
    let id = catalog
        .host
        .id()
        .map_or("unknown".to_owned(), ToString::to_string);
    let footer = if rows.iter().any(|row| row.current) {
        format!("* this CPU ({id})")
    } else {
        format!("This CPU ({id}) is none of them; --tables DIR loads more.")
    };
    Ok(screen.hang("\n", 1, &footer)?)
}
