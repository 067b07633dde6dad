//! An event on one PMU.

use super::{Caveat, Fault};
use crate::host::{Alias, Class, CpuList, PmuRef};
use crate::sys::{Attr, Flags};
use crate::table::TableEvent;
use crate::table::facts::Effect;
use crate::table::generic::{CPU_CLOCK, Code, TASK_CLOCK};

/// The share of an event that one PMU counts, with all that it takes to open it there.
#[derive(Clone)]
pub struct Part {
    /// The PMU whose counters it needs.
    pub pmu: PmuRef,
    /// The attr's `type`. It is unknown for most PMUs of another machine.
    pub kind: Option<u32>,
    /// The attr's `config` to `config4`.
    pub config: Result<[u64; 5], Unencodable>,
    pub bp_type: u32,
    pub flags: Flags,
    /// The only CPUs to count on, if they are fewer than the PMU's own.
    pub cpus: Option<CpuList>,
    pub origin: Origin,
}

/// Where a part's encoding came from.
#[derive(Clone)]
pub enum Origin {
    Table(TableEvent),
    Sysfs(Alias),
    Generic(Code),
    Tracepoint,
    Breakpoint,
    /// It is a raw code, or terms alone.
    Raw,
}

/// Why a rightly named event has no config words.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Unencodable {
    /// Neither sysfs nor pmuctl knows where this PMU's fields go.
    #[error("the PMU's bit layout is known only to a machine that has it")]
    NoFormat,
    /// A generic event on a hybrid CPU carries its PMU's type, which only sysfs knows.
    #[error("the PMU's type is known only to a machine that has it")]
    NoType,
    /// The terms of its table or of its driver do not fit this machine's format.
    #[error("{0}")]
    Misfit(Box<Fault>),
}

impl Part {
    pub(super) fn new(pmu: PmuRef, config: Result<[u64; 5], Unencodable>, origin: Origin) -> Self {
        Self {
            kind: pmu.kind,
            pmu,
            config,
            bp_type: 0,
            flags: Flags::default(),
            cpus: None,
            origin,
        }
    }

    /// What the kernel is asked for, if the encoding is known.
    pub fn attr(&self) -> Option<Attr> {
        Some(Attr {
            kind: self.kind?,
            config: *self.config.as_ref().ok()?,
            bp_type: self.bp_type,
            flags: self.flags,
        })
    }

    pub(super) fn opens_same_as(&self, other: &Self) -> bool {
        self.pmu == other.pmu
            && self.kind == other.kind
            && self.config == other.config
            && self.bp_type == other.bp_type
            && self.flags == other.flags
            && self.cpus == other.cpus
    }

    fn first_word(&self) -> Option<u64> {
        self.config.as_ref().ok().map(|config| config[0])
    }

    /// What one count is worth.
    pub(super) fn scale_and_unit(&self) -> (f64, &str) {
        match &self.origin {
            Origin::Table(event) => match event.scale_unit() {
                // A scale of 0 would make every count read 0.
                None | Some((0.0, _)) => (1.0, ""),
                Some(stated) => stated,
            },
            Origin::Sysfs(alias) => (
                alias.scale.unwrap_or(1.0),
                alias.unit.as_deref().unwrap_or(""),
            ),
            _ if self.is_clock() => (1e-6, "msec"),
            _ => (1.0, ""),
        }
    }

    /// Whether it is one of the kernel's software events with these codes.
    pub fn is_software(&self, configs: &[u64]) -> bool {
        self.kind == Some(Attr::SOFTWARE)
            && self
                .first_word()
                .is_some_and(|config| configs.contains(&config))
    }

    pub fn is_clock(&self) -> bool {
        self.is_software(&[CPU_CLOCK, TASK_CLOCK])
    }

    pub(super) fn is_generic(&self) -> bool {
        matches!(self.origin, Origin::Generic(_))
    }

    /// The PMU that the attr itself names. A generic type leaves the choice to the kernel.
    pub fn named_pmu(&self) -> Option<&str> {
        let is_named = match self.kind {
            Some(Attr::HARDWARE | Attr::CACHE) => {
                self.first_word().is_none_or(|config| config >> 32 != 0)
            }
            kind => kind == self.pmu.kind,
        };
        is_named.then_some(&self.pmu.name)
    }

    pub fn table_event(&self) -> Option<TableEvent> {
        self.origin.table_event()
    }

    /// Whether its value is a level, and not a running total.
    pub fn is_snapshot(&self) -> bool {
        matches!(&self.origin, Origin::Sysfs(alias) if alias.snapshot)
    }

    /// The terms that a table or sysfs gives for it.
    pub fn terms(&self) -> Option<&str> {
        match &self.origin {
            Origin::Table(event) => Some(event.terms()),
            Origin::Sysfs(alias) => Some(&alias.terms),
            _ => None,
        }
    }

    /// The vendor's code for it. For most generic events only the kernel knows that.
    pub fn vendor_config(&self) -> Option<u64> {
        let config = match self.origin {
            Origin::Generic(Code::Hardware(config)) => config,
            _ => self.first_word()?,
        };
        self.pmu.vendor_config(self.kind, config)
    }

    /// What pmus.json says of its code.
    pub fn effects(&self) -> Vec<Effect<'static>> {
        if self.pmu.class == Class::Software {
            return Vec::new();
        }
        match self.vendor_config() {
            Some(config) => self.pmu.effects(config).collect(),
            None => Vec::new(),
        }
    }

    /// Another event of the same PMU with the same modifiers, given by its code.
    pub fn with_raw_config(&self, config: u64) -> Self {
        Self {
            kind: self.pmu.kind,
            config: Ok([config, 0, 0, 0, 0]),
            origin: Origin::Raw,
            ..self.clone()
        }
    }

    /// The event that must lead its group, if the PMU demands one.
    pub fn required_leader(&self) -> Option<Self> {
        for effect in self.effects() {
            if let Effect::LedBy(config) = effect {
                return Some(self.with_raw_config(config));
            }
        }
        None
    }

    /// Whether its PMU refuses to leave out any privilege level, as `msr` and uncore PMUs do.
    pub fn takes_no_levels(&self) -> bool {
        self.pmu.class != Class::Core && self.kind > Some(Attr::BREAKPOINT)
    }

    /// Whether it has Intel's AnyThread bit set, and so counts for both threads of its core.
    pub fn counts_whole_core(&self) -> bool {
        if self.pmu.class != Class::Core || self.is_generic() {
            return false;
        }
        match (&self.config, self.pmu.field("any")) {
            (Ok(config), Some(any)) => any.get(config) == 1,
            _ => false,
        }
    }

    /// Whether nothing shows that the core has this code, on a PMU that opens any code and reads 0
    /// for one that the core lacks.
    pub fn is_unlisted(&self) -> bool {
        if self.pmu.class != Class::Core || self.pmu.is_absent() || self.is_generic() {
            return false;
        }
        let Some(code) = self.first_word() else {
            return false;
        };
        let listed = self.pmu.listed_codes();
        if listed.is_empty() {
            false
        } else if listed.iter().any(|range| range.contains(&code)) {
            !self.pmu.lists_code(code)
        } else {
            // Beyond what the driver lists, only this very CPU's table can vouch for a code.
            self.table_event().is_none_or(TableEvent::is_architected)
        }
    }

    pub(super) fn caveats(&self) -> Vec<Caveat> {
        let mut caveats = Vec::new();
        for effect in self.effects() {
            if let Effect::Miscounts(text) = effect {
                caveats.push(Caveat::Erratum(text));
            }
        }
        if self.pmu.is_offline() {
            caveats.push(Caveat::CoreOffline {
                pmu: self.pmu.name.clone(),
            });
        }
        if let Some(event) = self.table_event() {
            if let Some(text) = event.miscounts() {
                caveats.push(Caveat::Erratum(text));
            }
            if event.sampling_only() {
                caveats.push(Caveat::SamplingOnly);
            }
            if matches!(event.scale_unit(), Some((0.0, _))) {
                caveats.push(Caveat::ZeroScale);
            }
            if let Some(keys) = event.unknown_keys() {
                caveats.push(Caveat::UnknownKeys(keys));
            }
        }
        caveats
    }
}

impl Origin {
    pub fn table_event(&self) -> Option<TableEvent> {
        match self {
            Self::Table(event) => Some(*event),
            _ => None,
        }
    }

    pub fn is_deprecated(&self) -> bool {
        matches!(self, Self::Table(event) if event.deprecated())
    }
}
