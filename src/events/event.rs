//! An event that has been looked up.

use std::fmt::{self, Display};

use super::Caveat;
use crate::host::{Alias, Class, CpuList, PmuRef};
use crate::sys::{Attr, Flags};
use crate::table::facts::Effect;
use crate::table::generic::{Code, Tool};
use crate::table::{self, CpuId};

/// One row of output.
#[derive(Clone)]
pub struct Event {
    /// As typed, or what `name=` says.
    pub name: String,
    /// Text that resolves to this event again, its group's modifiers included.
    pub spec: String,
    /// One for each PMU that it is summed over; none for what pmuctl finds out by itself.
    pub parts: Vec<Part>,
    pub tool: Option<Tool>,
    pub scale: f64,
    pub unit: String,
    /// Whether the user chose privilege levels, which a fallback to user mode must not override.
    pub levels_chosen: bool,
    /// What goes between the name and one more modifier: a colon, or nothing.
    pub(super) joint: &'static str,
    /// Whether it is a tracepoint that fires with a program's own registers, and so counts in user mode.
    pub(super) fires_in_user_mode: bool,
    /// Ways in which the text that named it does not do what its author may expect.
    pub(super) remarks: Vec<Caveat>,
}

#[derive(Clone)]
pub struct Part {
    /// The PMU whose counters it needs.
    pub pmu: PmuRef,
    pub kind: Option<u32>,
    pub config: Result<[u64; 5], Unencodable>,
    pub bp_type: u32,
    pub flags: Flags,
    /// Narrows the PMU's own CPUs.
    pub cpus: Option<CpuList>,
    pub origin: Origin,
}

/// Where the encoding came from.
#[derive(Clone)]
pub enum Origin {
    Table(table::Event),
    Sysfs(Alias),
    Generic(Code),
    Tracepoint,
    Breakpoint,
    /// A raw code, or terms alone.
    Raw,
}

/// Why a rightly named event has no config words.
#[derive(Debug, Clone, PartialEq)]
pub enum Unencodable {
    /// Neither sysfs nor pmuctl knows where this PMU's fields go.
    NoFormat,
    /// A generic event on a hybrid CPU carries its PMU's type, which only sysfs knows.
    NoType,
    /// The table or alias does not fit this machine's format.
    Misfit(String),
}

impl Display for Unencodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoFormat => {
                f.write_str("the PMU's bit layout is known only to a machine that has it")
            }
            Self::NoType => f.write_str("the PMU's type is known only to a machine that has it"),
            Self::Misfit(cause) => f.write_str(cause),
        }
    }
}

impl Event {
    pub(super) fn new(parts: Vec<Part>) -> Self {
        let (scale, unit) = parts.first().map_or((1.0, ""), Self::scale_and_unit);
        Self {
            name: String::new(),
            spec: String::new(),
            unit: unit.to_owned(),
            parts,
            tool: None,
            scale,
            levels_chosen: false,
            joint: ":",
            fires_in_user_mode: false,
            remarks: Vec::new(),
        }
    }

    pub(super) fn of_tool(tool: Tool) -> Self {
        let unit = if matches!(tool, Tool::Fact { .. }) {
            ""
        } else {
            "ns"
        };
        Self {
            tool: Some(tool),
            unit: unit.into(),
            ..Self::new(Vec::new())
        }
    }

    /// What one count of `part` is worth.
    pub(super) fn scale_and_unit(part: &Part) -> (f64, &str) {
        match &part.origin {
            Origin::Table(event) => event.scale_unit().unwrap_or((1.0, "")),
            Origin::Sysfs(alias) => (
                alias.scale.unwrap_or(1.0),
                alias.unit.as_deref().unwrap_or(""),
            ),
            _ if part.is_clock() => (1e-6, "msec"),
            _ => (1.0, ""),
        }
    }

    /// Leaves the kernel out, and says so in the name as perf does.
    pub fn fall_back_to_user(&mut self) {
        for part in &mut self.parts {
            (part.flags.exclude_kernel, part.flags.exclude_hv) = (true, true);
        }
        self.name = format!("{}{}u", self.name, self.joint);
        // Without braces a spec has no group modifiers; with them it ends in some.
        self.spec = if self.spec.starts_with('{') {
            format!("{}u", self.spec)
        } else {
            format!("{{{}}}:u", self.spec)
        };
    }

    /// The same event on some of its PMUs.
    pub fn on(&self, parts: &[Part]) -> Self {
        Self {
            parts: parts.to_vec(),
            ..self.clone()
        }
    }

    /// An event for each PMU, named after it.
    pub(super) fn split(self) -> Vec<Self> {
        if self.parts.len() < 2 {
            return vec![self];
        }
        let on = |part: &Part| Self {
            name: format!("{} [{}]", self.name, part.pmu.name),
            joint: ":",
            ..self.on(std::slice::from_ref(part))
        };
        self.parts.iter().map(on).collect()
    }

    /// Whether it would read 0 with the kernel left out.
    pub fn is_kernel_only(&self) -> bool {
        self.parts.iter().any(|part| match part.origin {
            Origin::Tracepoint => !self.fires_in_user_mode,
            _ => part.is_software(&crate::table::generic::KERNEL_ONLY),
        })
    }

    /// Whether both would always read the same, so that one can stand for the other, remarks and all.
    pub fn counts_same_as(&self, other: &Self) -> bool {
        let same = |a: &Part, b: &Part| {
            a.pmu == b.pmu
                && (a.kind, &a.config, a.bp_type, a.flags, &a.cpus)
                    == (b.kind, &b.config, b.bp_type, b.flags, &b.cpus)
        };
        let by_name = self.parts.iter().any(|part| part.config.is_err());
        self.tool == other.tool
            && self.remarks == other.remarks
            && self.parts.len() == other.parts.len()
            && self.parts.iter().zip(&other.parts).all(|(a, b)| same(a, b))
            && (!by_name || self.name.eq_ignore_ascii_case(&other.name))
    }

    /// Reasons to doubt any count of this event.
    pub fn caveats(&self) -> Vec<Caveat> {
        let mut caveats: Vec<Caveat> = self.parts.iter().flat_map(Part::caveats).collect();
        caveats.dedup();
        caveats.extend_from_slice(&self.remarks);
        caveats
    }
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

    pub fn attr(&self) -> Option<Attr> {
        Some(Attr {
            kind: self.kind?,
            config: *self.config.as_ref().ok()?,
            bp_type: self.bp_type,
            flags: self.flags,
        })
    }

    fn first_word(&self) -> Option<u64> {
        self.config.as_ref().ok().map(|config| config[0])
    }

    pub fn is_software(&self, configs: &[u64]) -> bool {
        self.kind == Some(Attr::SOFTWARE)
            && self
                .first_word()
                .is_some_and(|config| configs.contains(&config))
    }

    pub fn is_clock(&self) -> bool {
        self.is_software(&[
            crate::table::generic::CPU_CLOCK,
            crate::table::generic::TASK_CLOCK,
        ])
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

    pub fn table_event(&self) -> Option<table::Event> {
        self.origin.table_event()
    }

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

    pub fn vendor_config(&self) -> Option<u64> {
        let generic = match self.origin {
            Origin::Generic(Code::Hardware(config)) => Some(config),
            _ => None,
        };
        self.pmu
            .vendor_config(self.kind, generic.or(self.first_word())?)
    }

    pub fn effects(&self) -> Vec<Effect<'static>> {
        match self.pmu.class {
            Class::Software => Vec::new(),
            _ => self
                .vendor_config()
                .map(|config| self.pmu.effects(config).collect())
                .unwrap_or_default(),
        }
    }

    /// Another event of the same PMU with the same modifiers, given by its code.
    pub fn with_raw_config(&self, config: u64) -> Self {
        Self {
            kind: self.pmu.kind,
            config: Ok(Attr::new(0, config).config),
            origin: Origin::Raw,
            ..self.clone()
        }
    }

    /// The event that must lead its group, if the PMU demands one.
    pub fn required_leader(&self) -> Option<Self> {
        self.effects().into_iter().find_map(|effect| match effect {
            Effect::LedBy(config) => Some(self.with_raw_config(config)),
            _ => None,
        })
    }

    /// Whether its PMU refuses to leave out any privilege level, as `msr` and uncore PMUs do.
    pub fn takes_no_levels(&self) -> bool {
        self.pmu.class != Class::Core && self.kind > Some(Attr::BREAKPOINT)
    }

    /// Whether an Intel event counts for both threads of its core.
    pub fn counts_whole_core(&self) -> bool {
        let any = |config| {
            self.pmu
                .field("any")
                .is_some_and(|any| any.get(config) == 1)
        };
        self.pmu.class == Class::Core
            && !matches!(self.origin, Origin::Generic(_))
            && self.config.as_ref().is_ok_and(any)
    }

    /// An arm64 PMU opens any code, and one that the core lacks reads 0. Its driver lists the
    /// architected codes below 0x40 and from 0x4000 to 0x403f that the core does have.
    pub fn is_unlisted(&self) -> bool {
        let is_arm = matches!(self.pmu.cpu_id, Some(CpuId::Midr(_)))
            && self.pmu.class == Class::Core
            && !self.pmu.is_absent();
        let Some(code) = self
            .first_word()
            .filter(|_| is_arm && !matches!(self.origin, Origin::Generic(_)))
        else {
            return false;
        };
        let listed = || {
            let codes = self
                .pmu
                .alias_names()
                .iter()
                .filter_map(|name| self.pmu.read(&format!("events/{name}")));
            codes.into_iter().any(|terms| {
                terms.strip_prefix("event=").and_then(crate::text::integer) == Some(code)
            })
        };
        if code & !0x403f == 0 {
            !listed()
        } else {
            self.table_event().is_none_or(table::Event::is_architected)
        }
    }

    fn caveats(&self) -> Vec<Caveat> {
        let errata = self
            .effects()
            .into_iter()
            .filter_map(|effect| match effect {
                Effect::Miscounts(text) => Some(Caveat::Erratum(text)),
                _ => None,
            });
        let mut caveats: Vec<Caveat> = errata.collect();
        if crate::events::catalog::is_offline(&self.pmu) {
            caveats.push(Caveat::CoreOffline {
                pmu: self.pmu.name.clone(),
            });
        }
        if let Some(event) = self.table_event() {
            if event.sampling_only() {
                caveats.push(Caveat::SamplingOnly);
            }
            if let Some(keys) = event.unknown_keys() {
                caveats.push(Caveat::UnknownKeys(keys));
            }
        }
        caveats
    }
}
