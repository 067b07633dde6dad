//! One performance monitoring unit: its type, CPUs, format and named events.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use super::{CpuList, Field, names_in, read};
use crate::table::CpuId;
use crate::table::facts::PmuFacts;
use crate::text::integer;
use crate::time::Nanos;

/// Where a PMU's counters are, which decides what they can count.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Counters in each core, which can follow a thread.
    Core,
    /// Counters that several CPUs share, which can only count for all of them.
    Uncore,
    /// No counters to run out of: the kernel's own events, tracepoints, `msr`.
    Software,
}

/// A PMU is shared by all the events that it counts.
pub type PmuRef = Arc<Pmu>;

/// A performance monitoring unit: a source of events with one driver. PMUs are compared by name.
#[derive(Debug)]
pub struct Pmu {
    pub name: String,
    /// The attr's `type`, which is unknown for most PMUs unless sysfs is at hand.
    pub kind: Option<u32>,
    pub class: Class,
    /// The cores that it covers, or for an uncore PMU one CPU of each domain.
    pub cpus: Option<CpuList>,
    pub cpu_id: Option<CpuId>,
    /// For a core PMU, how many the machine has.
    pub kinds_of_core: usize,
    /// Its folder in sysfs, if it has one.
    dir: Option<PathBuf>,
    format: OnceLock<Vec<LazyField>>,
    alias_names: OnceLock<Vec<String>>,
    pub(super) facts: OnceLock<Vec<&'static PmuFacts>>,
    tick: OnceLock<Nanos>,
}

impl PartialEq for Pmu {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

/// A lazy field is one of a PMU's fields, whose file is read only if an event uses it.
#[derive(Debug)]
struct LazyField {
    name: String,
    /// It holds `None` if the file is not in a form that pmuctl knows.
    field: OnceLock<Option<Field>>,
}

/// An event that the PMU's driver names in sysfs.
#[derive(Debug, Clone)]
pub struct Alias {
    pub name: String,
    pub terms: String,
    pub scale: Option<f64>,
    pub unit: Option<String>,
    /// Every CPU of a package reads the same counter.
    pub per_package: bool,
    /// The value is a level, not a running total.
    pub snapshot: bool,
}

/// The endings of the files beside an event's own, which say more about it.
const SIDE_FILES: [&str; 4] = [".scale", ".unit", ".per-pkg", ".snapshot"];

impl Pmu {
    /// A PMU that is known without sysfs, or that this machine lacks.
    pub fn new(name: &str, kind: Option<u32>, class: Class, cpu_id: Option<CpuId>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            class,
            cpus: None,
            cpu_id,
            kinds_of_core: 1,
            dir: None,
            format: OnceLock::new(),
            alias_names: OnceLock::new(),
            facts: OnceLock::new(),
            tick: OnceLock::new(),
        }
    }

    pub(super) fn in_sysfs(self, dir: PathBuf, cpus: Option<CpuList>) -> Self {
        Self {
            dir: Some(dir),
            cpus,
            ..self
        }
    }

    /// Whether it needs hardware that sysfs does not show.
    pub fn is_absent(&self) -> bool {
        self.dir.is_none() && self.class != Class::Software
    }

    /// Whether it is a kind of core of which no CPU is online.
    pub fn is_offline(&self) -> bool {
        self.class == Class::Core
            && self
                .cpus
                .as_ref()
                .is_some_and(|cpus| cpus.first().is_none())
    }

    /// Whether it is one kind of core among several, so that a task is on it only some of the time.
    pub fn is_partial(&self) -> bool {
        self.kinds_of_core > 1
    }

    /// A file of the PMU's own folder, such as `caps/slots`.
    pub fn read(&self, file: &str) -> Option<String> {
        read(self.dir.as_ref()?.join(file))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        match &self.dir {
            Some(dir) => names_in(dir.join(folder)),
            None => Vec::new(),
        }
    }

    /// Its fields, from sysfs or else from pmus.json. There are none if neither knows this PMU.
    fn lazy_fields(&self) -> &[LazyField] {
        self.format.get_or_init(|| {
            let mut fields = Vec::new();
            for name in self.list("format") {
                let field = OnceLock::new();
                fields.push(LazyField { name, field });
            }
            if fields.is_empty() {
                for field in self.built_in_format() {
                    fields.push(LazyField {
                        name: field.name.clone(),
                        field: OnceLock::from(Some(field)),
                    });
                }
            }
            fields
        })
    }

    fn load<'a>(&self, lazy: &'a LazyField) -> Option<&'a Field> {
        let read = || Field::parse(&lazy.name, &self.read(&format!("format/{}", lazy.name))?);
        lazy.field.get_or_init(read).as_ref()
    }

    /// All its fields, in the order of their bits.
    pub fn format(&self) -> Vec<&Field> {
        let lazy = self.lazy_fields().iter();
        let mut fields: Vec<&Field> = lazy.filter_map(|lazy| self.load(lazy)).collect();
        fields.sort_by_key(|field| (field.word, field.mask.trailing_zeros(), Reverse(field.mask)));
        fields
    }

    /// Whether it must have fields somewhere, but nothing here tells which.
    pub fn lacks_format(&self) -> bool {
        self.is_absent() && self.lazy_fields().is_empty()
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.load(self.lazy_fields().iter().find(|lazy| lazy.name == name)?)
    }

    /// Its name without the number that tells its instances apart.
    pub fn family(&self) -> &str {
        match self.name.rsplit_once('_') {
            Some((family, number))
                if self.class == Class::Uncore && number.parse::<u32>().is_ok() =>
            {
                family
            }
            _ => &self.name,
        }
    }

    /// How often the kernel rotates this PMU's groups.
    pub fn tick(&self) -> Nanos {
        /// This is one jiffy at the usual 250 Hz.
        const USUAL_MILLIS: u32 = 4;
        *self.tick.get_or_init(|| {
            let stated = self.read("perf_event_mux_interval_ms");
            let millis = stated
                .and_then(|text| text.parse().ok())
                .unwrap_or(USUAL_MILLIS);
            Nanos::from_millis(millis.max(1).into())
        })
    }

    /// The names of the events that its driver lists in sysfs. If sysfs does not show the PMU,
    /// they are the few that pmus.json knows.
    pub fn alias_names(&self) -> &[String] {
        self.alias_names.get_or_init(|| {
            if self.dir.is_none() {
                let aliases = self.built_in_aliases();
                return aliases.map(|(name, _)| name.to_owned()).collect();
            }
            let mut names = self.list("events");
            names.retain(|name| !SIDE_FILES.iter().any(|side| name.ends_with(side)));
            names
        })
    }

    /// The driver's event of this name, in any letter case.
    pub fn alias(&self, name: &str) -> Option<Alias> {
        let mut names = self.alias_names().iter();
        self.alias_named(names.find(|known| known.eq_ignore_ascii_case(name))?)
    }

    /// The driver's event of exactly this name.
    pub fn alias_named(&self, name: &str) -> Option<Alias> {
        let file = |suffix: &str| self.read(&format!("events/{name}{suffix}"));
        let [scale, unit, per_package, snapshot] = SIDE_FILES.map(file);
        let terms = match self.dir {
            Some(_) => file("")?,
            None => {
                let (_, terms) = self.built_in_aliases().find(|(known, _)| *known == name)?;
                terms.to_owned()
            }
        };
        Some(Alias {
            name: name.to_owned(),
            terms,
            scale: scale.and_then(|scale| scale.parse().ok()),
            unit,
            per_package: per_package.is_some(),
            snapshot: snapshot.is_some(),
        })
    }

    /// Whether one of the driver's events is this code and nothing more.
    pub fn lists_code(&self, code: u64) -> bool {
        self.alias_names().iter().any(|name| {
            let terms = self.read(&format!("events/{name}")).unwrap_or_default();
            terms.strip_prefix("event=").and_then(integer) == Some(code)
        })
    }
}
