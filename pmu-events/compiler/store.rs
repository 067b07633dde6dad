//! pmu-events/linux/: the facts in Linux's tables, without their sentences.
//!
//! A line holds one event or metric and the models that have it, with tabs between its columns.
//! Lines are sorted, so that a refresh changes only the lines whose facts changed.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::table::contents::{Contents, EventEntry, MetricEntry, Owner, model_name};
use crate::table::mapfile::Mapfile;
use crate::table::{Arch, Kind, Mapping, files};

const EVENT_COLUMNS: [&str; 9] = [
    "Models",
    "Name",
    "Terms",
    "Counter",
    "Unit",
    "Marks",
    "ScaleUnit",
    "Compat",
    "Latency",
];
const METRIC_COLUMNS: [&str; 9] = [
    "Models",
    "Name",
    "Formula",
    "Groups",
    "ScaleUnit",
    "Unit",
    "Threshold",
    "Constraint",
    "Compat",
];

const DEPRECATED: &str = "deprecated";
const SAMPLING_ONLY: &str = "sampling-only";

/// Every table of the store, and the mapfiles that lead to them.
pub struct Store {
    pub mapfiles: Vec<Mapfile>,
    pub tables: Vec<Contents>,
}

/// What a list of `Models` calls this table, in every file of pmu-events/.
pub fn model_of(table: &Contents) -> &str {
    match table.kind {
        Kind::Cpu(_) => model_name(&table.folder),
        Kind::System(_) => &table.folder,
        Kind::Architected(arch) => arch.folder(),
        Kind::Common => "common",
    }
}

impl Store {
    pub fn read(dir: &Path) -> Result<Self> {
        let mapfiles = Mapfile::all_in(dir)?;
        let mut reader = Reader::default();
        for row in mapfiles.iter().flat_map(Mapfile::mappings) {
            reader.add_table(Contents::new(Kind::Cpu(row.arch), row.folder));
        }
        for arch in Arch::ALL {
            let arch_dir = dir.join(arch.folder());
            if arch_dir.is_dir() {
                reader.add_events(arch, &arch_dir.join("events"))?;
                reader.add_metrics(arch, &arch_dir.join("metrics.tsv"))?;
            }
        }
        Ok(Self {
            mapfiles,
            tables: reader.tables,
        })
    }
}

/// The tables so far, and where each model's is among them.
#[derive(Default)]
struct Reader {
    tables: Vec<Contents>,
    positions: HashMap<String, usize>,
}

impl Reader {
    fn add_table(&mut self, table: Contents) {
        if !self.positions.contains_key(model_of(&table)) {
            self.positions
                .insert(model_of(&table).to_owned(), self.tables.len());
            self.tables.push(table);
        }
    }

    /// A CPU's table is known from the mapfile. The other kinds begin when a line first names them.
    fn table(&mut self, arch: Arch, model: &str) -> Result<&mut Contents> {
        if model == arch.folder() {
            self.add_table(Contents::new(Kind::Architected(arch), ""));
        } else if model.ends_with("/sys") {
            self.add_table(Contents::new(Kind::System(arch), model));
        }
        match self.positions.get(model) {
            Some(&position) => Ok(&mut self.tables[position]),
            None => bail!("{model} is not in {}/mapfile.csv", arch.folder()),
        }
    }

    fn add_events(&mut self, arch: Arch, dir: &Path) -> Result<()> {
        for file in files::entries(dir)? {
            let topic = files::topic_of(&file);
            let text = files::read_text(&file)?;
            for line in text.lines().skip(1) {
                let [models, columns @ ..] = split_line::<{ EVENT_COLUMNS.len() }>(line, &file)?;
                let event = event_from(columns, &topic);
                for model in models.split(' ') {
                    self.table(arch, model)?.events.push(event.clone());
                }
            }
        }
        Ok(())
    }

    fn add_metrics(&mut self, arch: Arch, file: &Path) -> Result<()> {
        let text = files::read_text(file)?;
        for line in text.lines().skip(1) {
            let [models, columns @ ..] = split_line::<{ METRIC_COLUMNS.len() }>(line, file)?;
            let metric = metric_from(columns);
            for model in models.split(' ') {
                self.table(arch, model)?.metrics.push(metric.clone());
            }
        }
        Ok(())
    }
}

/// The empty columns at the end of a line are left out of the file.
fn split_line<'a, const COUNT: usize>(line: &'a str, file: &Path) -> Result<[&'a str; COUNT]> {
    let mut columns = [""; COUNT];
    for (position, column) in line.split('\t').enumerate() {
        ensure!(
            position < COUNT,
            "{}: more than {COUNT} columns in `{line}`",
            file.display()
        );
        columns[position] = column;
    }
    Ok(columns)
}

fn optional(column: &str) -> Option<&str> {
    if column.is_empty() {
        None
    } else {
        Some(column)
    }
}

fn owned(column: &str) -> Option<String> {
    optional(column).map(str::to_owned)
}

fn column_of(value: &Option<String>) -> &str {
    value.as_deref().unwrap_or_default()
}

fn event_from(columns: [&str; 8], topic: &str) -> EventEntry {
    let [
        name,
        terms,
        counters,
        unit,
        marks,
        scale_unit,
        compat,
        latency,
    ] = columns;
    EventEntry {
        name: name.to_owned(),
        owner: Owner::new(optional(unit), optional(compat)),
        terms: terms.to_owned(),
        topic: topic.to_owned(),
        counters: owned(counters),
        scale_unit: owned(scale_unit),
        retirement_latency: owned(latency),
        deprecated: marks.contains(DEPRECATED),
        sampling_only: marks.contains(SAMPLING_ONLY),
        ..EventEntry::default()
    }
}

fn event_line(event: &EventEntry) -> String {
    let mut marks = Vec::new();
    if event.deprecated {
        marks.push(DEPRECATED);
    }
    if event.sampling_only {
        marks.push(SAMPLING_ONLY);
    }
    join_columns(&[
        &event.name,
        &event.terms,
        column_of(&event.counters),
        column_of(&event.owner.unit),
        &marks.join(" "),
        column_of(&event.scale_unit),
        column_of(&event.owner.compat),
        column_of(&event.retirement_latency),
    ])
}

fn metric_from(columns: [&str; 8]) -> MetricEntry {
    let [
        name,
        formula,
        groups,
        scale_unit,
        unit,
        threshold,
        constraint,
        compat,
    ] = columns;
    MetricEntry {
        name: name.to_owned(),
        owner: Owner::new(optional(unit), optional(compat)),
        formula: formula.to_owned(),
        groups: groups.to_owned(),
        scale_unit: owned(scale_unit),
        threshold: owned(threshold),
        constraint: owned(constraint),
        ..MetricEntry::default()
    }
}

fn metric_line(metric: &MetricEntry) -> String {
    join_columns(&[
        &metric.name,
        &metric.formula,
        &metric.groups,
        column_of(&metric.scale_unit),
        column_of(&metric.owner.unit),
        column_of(&metric.threshold),
        column_of(&metric.constraint),
        column_of(&metric.owner.compat),
    ])
}

fn join_columns(columns: &[&str]) -> String {
    let plain: Vec<String> = columns
        .iter()
        .map(|text| text.replace(char::is_control, " "))
        .collect();
    plain.join("\t").trim_end_matches('\t').to_owned()
}

/// The distinct lines of one file, each with the models that have it.
#[derive(Default)]
struct Lines<'a>(BTreeMap<String, Vec<&'a str>>);

impl<'a> Lines<'a> {
    fn add(&mut self, line: String, model: &'a str) {
        self.0.entry(line).or_default().push(model);
    }

    fn text(self, header: &[&str]) -> String {
        let mut text = header.join("\t") + "\n";
        for (line, mut models) in self.0 {
            models.sort_unstable();
            text += &format!("{}\t{line}\n", models.join(" "));
        }
        text
    }
}

/// Replaces one architecture's part of the store in `dir`.
pub fn write(dir: &Path, arch: Arch, mappings: &[Mapping], tables: &[Contents]) -> Result<()> {
    let dir = dir.join(arch.folder());
    let mut topics: BTreeMap<&str, Lines> = BTreeMap::new();
    let mut metrics = Lines::default();
    for table in tables {
        for event in &table.events {
            topics
                .entry(&event.topic)
                .or_default()
                .add(event_line(event), model_of(table));
        }
        for metric in &table.metrics {
            metrics.add(metric_line(metric), model_of(table));
        }
    }

    // A topic that Linux no longer has must not linger.
    let events_dir = dir.join("events");
    if events_dir.exists() {
        fs::remove_dir_all(&events_dir)?;
    }
    fs::create_dir_all(&events_dir)?;
    for (topic, lines) in topics {
        let file = events_dir.join(format!("{}.tsv", topic.replace(' ', "-")));
        write_file(file, &lines.text(&EVENT_COLUMNS))?;
    }
    write_file(dir.join("metrics.tsv"), &metrics.text(&METRIC_COLUMNS))?;

    let mut mapfile = csv::Writer::from_path(dir.join("mapfile.csv"))?;
    mapfile.write_record(["Family-model", "Version", "Filename", "EventType"])?;
    for row in mappings {
        mapfile.write_record([row.pattern, "", row.folder, "core"])?;
    }
    Ok(mapfile.flush()?)
}

fn write_file(file: PathBuf, text: &str) -> Result<()> {
    fs::write(&file, text).with_context(|| file.display().to_string())
}
