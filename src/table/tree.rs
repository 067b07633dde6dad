//! A tree of JSON in Linux's pmu-events layout: finding it, and reading its tables.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::contents::{Contents, EventEntry, MetricEntry, Owner};
use super::doubt::{Doubts, Slip};
use super::error::RecordMistake;
use super::files::{entries, is_misnamed_json, json_files, topic_of};
use super::limits::{Budget, bytes_to_inherit, has_room};
use super::mapfile::Mapfile;
use super::record::Record;
use super::{Arch, Cause, Error, Kind, Mapping};

/// Where the `arch` folder may be, below the folder that a user gives.
const ROOTS: [&str; 4] = ["tools/perf/pmu-events/arch", "pmu-events/arch", "arch", ""];

/// How far below an architecture's folder a `sys` folder may lie. This also ends a loop of links.
const MAX_FOLDER_DEPTH: usize = 4;

/// A folder of tables whose mapfiles have been read. Its tables are read when they are asked for.
pub struct Tree {
    root: PathBuf,
    mapfiles: Vec<Mapfile>,
}

impl Tree {
    /// `dir` is the `arch` folder, its parent, or the root of a kernel source tree.
    pub fn open(dir: &Path) -> Result<Self, Error> {
        fs::metadata(dir).map_err(|error| Error::new(dir, error))?;
        for below in ROOTS {
            let root = dir.join(below);
            let mapfiles = Mapfile::all_in(&root)?;
            if mapfiles.is_empty() {
                continue;
            }
            let tree = Self { root, mapfiles };
            if tree.mappings().next().is_none() {
                return Err(Error::new(&tree.root, Cause::NoRows));
            }
            return Ok(tree);
        }
        Err(Error::new(dir, Cause::NoMapfile))
    }

    pub fn mappings(&self) -> impl Iterator<Item = Mapping<'_>> {
        self.mapfiles.iter().flat_map(Mapfile::mappings)
    }

    /// The folder in which a table's files are, or for [`Kind::System`] below which they are.
    pub fn dir(&self, kind: Kind, folder: &str) -> PathBuf {
        match kind {
            Kind::Cpu(arch) | Kind::System(arch) => self.root.join(arch.folder()).join(folder),
            Kind::Architected(arch) => self.root.join(arch.folder()),
            Kind::Common => self.root.join("common/common"),
        }
    }

    pub fn has(&self, kind: Kind, folder: &str) -> bool {
        self.dir(kind, folder).is_dir()
    }

    /// Fails unless the process could have this much more memory for a list of the tree's names.
    pub fn check_room_to_list(&self, needed_bytes: usize) -> Result<(), Error> {
        if has_room(needed_bytes) {
            return Ok(());
        }
        Err(Error::new(
            &self.root,
            Cause::TooLargeToList { needed_bytes },
        ))
    }

    /// Reads one table. For [`Kind::System`], an empty `folder` stands for every `sys` folder.
    pub fn read(&self, kind: Kind, folder: &str) -> Result<Contents, Error> {
        let mut contents = Contents::new(kind, folder);
        let architected = match kind {
            Kind::Cpu(arch) | Kind::System(arch) => {
                self.architected_records(arch, &mut contents.doubts)?
            }
            Kind::Architected(_) | Kind::Common => HashMap::new(),
        };
        let files = self.files_to_read(kind, folder, &mut contents.doubts)?;
        let mut reader = TableReader {
            contents,
            architected,
            budget: Budget::default(),
            event_terms: HashMap::new(),
            metric_keys: HashSet::new(),
        };
        for file in files {
            reader.add_file(&file)?;
        }
        Ok(reader.contents)
    }

    /// The JSON files of one table.
    pub fn files(&self, kind: Kind, folder: &str) -> Result<Vec<PathBuf>, Error> {
        let mut files = Vec::new();
        for dir in self.dirs_with_files(kind, folder)? {
            files.extend(json_files(&dir)?);
        }
        Ok(files)
    }

    fn dirs_with_files(&self, kind: Kind, folder: &str) -> Result<Vec<PathBuf>, Error> {
        let dir = self.dir(kind, folder);
        match kind {
            Kind::System(_) => system_dirs(&dir, MAX_FOLDER_DEPTH),
            _ => Ok(vec![dir]),
        }
    }

    /// The JSON files of one table, with a doubt for any that seem to be missed.
    fn files_to_read(
        &self,
        kind: Kind,
        folder: &str,
        doubts: &mut Doubts,
    ) -> Result<Vec<PathBuf>, Error> {
        for dir in self.dirs_with_files(kind, folder)? {
            for file in entries(&dir)? {
                if is_misnamed_json(&file) && file.is_file() {
                    doubts.add(&file, Slip::MisnamedFile);
                }
            }
        }
        let files = self.files(kind, folder)?;
        if files.is_empty() && matches!(kind, Kind::Cpu(_)) {
            doubts.add(&self.dir(kind, folder), Slip::NoFiles);
        }
        Ok(files)
    }

    /// The records that `ArchStdEvent` can name, by their lower-case names.
    fn architected_records(
        &self,
        arch: Arch,
        doubts: &mut Doubts,
    ) -> Result<HashMap<String, Record>, Error> {
        let mut records = HashMap::new();
        let mut budget = Budget::default();
        for file in self.files_to_read(Kind::Architected(arch), "", doubts)? {
            if is_group_file(&file) {
                continue;
            }
            for (_, record) in budget.read_records(&file, doubts)? {
                // Its heirs do not get its unknown keys, and so could not tell of them.
                doubt_unknown_keys(&record, &file, doubts);
                if let Some(label) = record.label() {
                    records.insert(label.to_ascii_lowercase(), record);
                }
            }
        }
        Ok(records)
    }
}

fn doubt_unknown_keys(record: &Record, file: &Path, doubts: &mut Doubts) {
    if let (Some(label), Some(keys)) = (record.label(), record.unknown_keys()) {
        let label = label.to_owned();
        doubts.add(file, Slip::UnknownKeys { label, keys });
    }
}

/// Every folder called `sys` that is `dir` or lies at most `depth` levels below it.
fn system_dirs(dir: &Path, depth: usize) -> Result<Vec<PathBuf>, Error> {
    if dir.ends_with("sys") {
        return Ok(vec![dir.to_owned()]);
    }
    let mut found = Vec::new();
    for below in entries(dir)? {
        if depth > 0 && below.is_dir() {
            found.extend(system_dirs(&below, depth - 1)?);
        }
    }
    Ok(found)
}

fn is_group_file(file: &Path) -> bool {
    file.file_stem()
        .is_some_and(|stem| stem.eq_ignore_ascii_case("metricgroups"))
}

/// What makes an event or a metric distinct within its table.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    name: String,
    pmu: Option<String>,
    compat: Option<String>,
}

impl Key {
    fn new(name: &str, owner: &Owner) -> Self {
        Self {
            name: name.to_ascii_lowercase(),
            pmu: owner.pmu.clone(),
            compat: owner.compat.clone(),
        }
    }
}

/// Gathers one table from its files.
struct TableReader {
    contents: Contents,
    architected: HashMap<String, Record>,
    budget: Budget,
    /// The terms of each event so far.
    event_terms: HashMap<Key, String>,
    metric_keys: HashSet<Key>,
}

impl TableReader {
    fn add_file(&mut self, file: &Path) -> Result<(), Error> {
        if is_group_file(file) {
            self.contents.groups.extend(self.budget.read_groups(file)?);
            return Ok(());
        }
        let topic = topic_of(file);
        let records = self.budget.read_records(file, &mut self.contents.doubts)?;
        // A short file can inherit a long text very many times, so that is weighed before it is copied.
        let inherited = records
            .iter()
            .map(|(_, record)| self.inherited_bytes(record));
        self.budget
            .charge(inherited.sum())
            .map_err(|cause| Error::new(file, cause))?;
        for (number, mut record) in records {
            if let Err(mistake) = self.add_record(&mut record, file, &topic) {
                let label = match record.label() {
                    Some(label) => label.to_owned(),
                    None => format!("record {number}"),
                };
                return Err(Error::new(file, Cause::BadRecord { label, mistake }));
            }
        }
        Ok(())
    }

    fn inherited_bytes(&self, record: &Record) -> usize {
        let Some(name) = record.get("ArchStdEvent") else {
            return 0;
        };
        let architected = self.architected.get(&name.to_ascii_lowercase());
        architected.map_or(0, bytes_to_inherit)
    }

    fn add_record(
        &mut self,
        record: &mut Record,
        file: &Path,
        topic: &str,
    ) -> Result<(), RecordMistake> {
        // The common folder's events are the kernel's own, which need no table.
        if self.contents.kind == Kind::Common && record.get("EventName").is_some() {
            return Ok(());
        }
        if let Some(name) = record.get("ArchStdEvent") {
            let architected = self.architected.get(&name.to_ascii_lowercase());
            record.inherit(architected.ok_or(RecordMistake::NotArchitected)?);
        }
        record.check_whole()?;
        if let Some(event) = record.event(file, topic) {
            self.add_event(event)?;
        }
        if let Some(metric) = record.metric(file) {
            // An event tells of its unknown keys when it is used.
            doubt_unknown_keys(record, file, &mut self.contents.doubts);
            self.add_metric(metric);
        }
        Ok(())
    }

    fn add_event(&mut self, event: EventEntry) -> Result<(), RecordMistake> {
        let key = Key::new(&event.name, &event.owner);
        match self.event_terms.insert(key, event.terms.clone()) {
            None => self.contents.events.push(event),
            Some(earlier) if earlier == event.terms => {}
            Some(_) => return Err(RecordMistake::DefinedTwice),
        }
        Ok(())
    }

    /// Linux repeats a few metrics. The first definition wins.
    fn add_metric(&mut self, metric: MetricEntry) {
        if self
            .metric_keys
            .insert(Key::new(&metric.name, &metric.owner))
        {
            self.contents.metrics.push(metric);
        }
    }
}
