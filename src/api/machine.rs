//! A machine, and looking up its events.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::names::AskedNames;
use super::{Error, ErrorKind, Events, Plan, Target};
use crate::events::catalog::{Catalog, TableSet};
use crate::events::search::{self, Search};
use crate::events::{Origin, Query, Request, Resolver};
use crate::host::Host;
use crate::measure::{self, Basis, Program};
use crate::sys::Linux;

/// A computer's CPU and PMUs, with the events and metrics that they have.
///
/// It reads what it needs from sysfs when it first needs it. Clones share that knowledge.
///
/// ```
/// let zen4 = pmuctl::Machine::model("zen4")?;
/// let event = zen4.event("ls_ret_cpuid")?;
/// assert_eq!(event.pmus().collect::<Vec<_>>(), ["cpu"]);
/// assert!(zen4.search("cpuid")?.iter().any(|found| found.name() == event.name()));
/// # Ok::<(), pmuctl::Error>(())
/// ```
#[derive(Clone)]
pub struct Machine {
    catalog: Arc<Catalog>,
}

impl Machine {
    /// The machine that this program runs on, with the built-in event tables.
    pub fn local() -> Result<Self, Error> {
        Ok(Self::local_with(load_tables(None)?))
    }

    /// The same, with a tree of tables in the layout of Linux's `pmu-events` laid over those.
    pub fn local_with_tables(folder: impl AsRef<Path>) -> Result<Self, Error> {
        Ok(Self::local_with(load_tables(Some(folder.as_ref()))?))
    }

    fn local_with(tables: Arc<TableSet>) -> Self {
        let host = Host::new(Some("/sys".into()), None);
        Self {
            catalog: Arc::new(Catalog::new(host, tables)),
        }
    }

    /// Another machine, known by a model's name such as `zen4`, a CPUID string or a MIDR. Its
    /// events can be looked up and planned, but not counted.
    pub fn model(name: &str) -> Result<Self, Error> {
        let tables = load_tables(None)?;
        let id = tables
            .identify(name)
            .map_err(|error| Error::new(ErrorKind::UnknownName, error))?;
        Ok(Self {
            catalog: Arc::new(Catalog::of_model(id, tables)),
        })
    }

    /// What the CPU calls itself: `AuthenticAMD-25-11-1`, or on arm64 its MIDR.
    pub fn cpu_id(&self) -> Option<String> {
        self.catalog.host.id().map(ToString::to_string)
    }

    /// Looks up one event, which may be written in any way that [`Events::with_events`] takes.
    pub fn event(&self, name: &str) -> Result<EventInfo, Error> {
        let query = Query::of_events(name);
        let request =
            Request::new(Resolver::new(&self.catalog), &query).map_err(Error::of_lookup)?;
        let [column] = &request.columns.raw[..] else {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "that names more than one event",
            ));
        };
        let event = &column.event;
        let origin = match (event.parts.first(), event.tool) {
            (Some(part), _) => part.origin.clone(),
            (None, tool) => tool.map_or(Origin::Raw, |tool| {
                Origin::Generic(crate::table::generic::Code::Tool(tool))
            }),
        };
        Ok(EventInfo {
            name: event.name.clone(),
            description: origin.description(),
            pmus: event
                .parts
                .iter()
                .map(|part| part.pmu.name.clone())
                .collect(),
        })
    }

    /// The events that have all of these words in their names or descriptions; with none, every
    /// event. Tracepoints are left out.
    pub fn search(&self, words: &str) -> Result<Vec<EventInfo>, Error> {
        let search = Search::new(&[words.to_owned()]);
        let mut found: Vec<EventInfo> = Vec::new();
        for item in search::events(&self.catalog).map_err(Error::of_lookup)? {
            if !search.finds(&item) {
                continue;
            }
            // An event comes once for each of its PMUs, and those come together.
            match found.last_mut() {
                Some(last) if last.name == item.name => last.pmus.extend(item.pmu),
                _ => found.push(EventInfo {
                    name: item.name,
                    description: item.description,
                    pmus: Vec::from_iter(item.pmu),
                }),
            }
        }
        Ok(found)
    }

    /// The metrics and groups of metrics that have all of these words in their names or
    /// descriptions; with none, all of them.
    pub fn search_metrics(&self, words: &str) -> Result<Vec<MetricInfo>, Error> {
        let search = Search::new(&[words.to_owned()]);
        let mut found: Vec<MetricInfo> = Vec::new();
        for item in search::metrics_and_groups(&self.catalog).map_err(Error::of_lookup)? {
            if search.finds(&item) && !found.iter().any(|known| known.name == item.name) {
                found.push(MetricInfo {
                    name: item.name,
                    description: item.description,
                });
            }
        }
        Ok(found)
    }

    /// Decides how `events` will share the counters.
    ///
    /// On the local machine each event is tried, and so is each group, beside whatever else is
    /// counting. That may start a thread for an instant. A user who may count only user mode gets
    /// that, with [`Warning::UserModeOnly`](crate::Warning).
    pub fn plan(&self, events: &Events, target: &Target) -> Result<Plan, Error> {
        if events.query.is_default() && !events.query.with_defaults {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "no event or metric was asked for",
            ));
        }
        if self.catalog.host.is_out_of_date() {
            return Self::local_with(self.catalog.tables.clone()).plan(events, target);
        }
        let mut settings = target.settings();
        settings.anchored = !events.unanchored;
        if !self.catalog.host.is_local() {
            settings.basis = Basis::Tables { counters: None };
        }
        let extent = measure::extent(&settings.target, &self.catalog.host, settings.rows_by);
        let resolver = Resolver::new(&self.catalog);
        let request = Request::new(
            resolver,
            &Query {
                extent,
                ..events.query.clone()
            },
        )
        .map_err(Error::of_lookup)?;
        let asked = request
            .columns
            .iter()
            .map(|column| column.event.name.clone())
            .collect();
        let program = Program::prepare(Arc::new(Linux), resolver, request, settings)
            .map_err(Error::of_prepare)?;
        let names = AskedNames::new(&program, &asked);
        Ok(Plan::new(program, target.clone(), names))
    }
}

fn load_tables(folder: Option<&Path>) -> Result<Arc<TableSet>, Error> {
    match TableSet::new(folder) {
        Ok(tables) => Ok(Arc::new(tables)),
        Err(error) => Err(Error::new(ErrorKind::Tables, error)),
    }
}

impl fmt::Debug for Machine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Machine")
            .field("cpu_id", &self.cpu_id())
            .finish_non_exhaustive()
    }
}

/// What is known of one event.
#[derive(Debug, Clone)]
pub struct EventInfo {
    name: String,
    description: String,
    pmus: Vec<String>,
}

impl EventInfo {
    /// The name to count it by.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it counts, in a few sentences.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The PMUs over which it is summed; none for a time that pmuctl measures itself.
    pub fn pmus(&self) -> impl Iterator<Item = &str> {
        self.pmus.iter().map(String::as_str)
    }
}

/// What a machine knows of one metric, or of a group of them.
#[derive(Debug, Clone)]
pub struct MetricInfo {
    name: String,
    description: String,
}

impl MetricInfo {
    /// Its name, as [`Events::with_metrics`] takes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it measures, in sentences.
    pub fn description(&self) -> &str {
        &self.description
    }
}
