//! One performance monitoring unit: its type, CPUs, format and named events.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::{CpuList, Field, names_in, read};
use crate::sys::Attr;
use crate::table::CpuId;
use crate::table::facts::{Effect, PmuFacts};
use crate::table::generic::{self, Code};
use crate::time::Nanos;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Counters in each core, which can follow a thread.
    Core,
    /// Counters that several CPUs share, which can only count for all of them.
    Uncore,
    /// No counters to run out of: the kernel's own events, tracepoints, `msr`.
    Software,
}

#[derive(Debug)]
pub struct Pmu {
    pub name: String,
    /// The attr's `type`; unknown for most PMUs unless sysfs is at hand.
    pub kind: Option<u32>,
    pub class: Class,
    /// The cores that it covers, or for an uncore PMU one CPU of each domain.
    pub cpus: Option<CpuList>,
    pub cpu_id: Option<CpuId>,
    /// For a core PMU, how many the machine has.
    pub kinds_of_core: usize,
    dir: Option<PathBuf>,
    format: OnceLock<Vec<Field>>,
    alias_names: OnceLock<Vec<String>>,
    facts: OnceLock<Vec<&'static PmuFacts>>,
    tick: OnceLock<Nanos>,
}

impl PartialEq for Pmu {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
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

    /// Whether it is one kind of core among several, so that a task is on it only some of the time.
    pub fn is_partial(&self) -> bool {
        self.kinds_of_core > 1
    }

    /// A file of the PMU's own folder, such as `caps/slots`.
    pub fn read(&self, file: &str) -> Option<String> {
        read(self.dir.as_ref()?.join(file))
    }

    fn list(&self, folder: &str) -> Vec<String> {
        self.dir
            .as_ref()
            .map(|dir| names_in(dir.join(folder)))
            .unwrap_or_default()
    }

    /// The records of pmus.json that apply, most specific first.
    fn facts(&self) -> impl Iterator<Item = &'static PmuFacts> {
        let applies = |facts: &&PmuFacts| {
            let named = match facts.pmu {
                "cpu" => self.class == Class::Core,
                "uncore" => self.class == Class::Uncore && self.name.starts_with("uncore_"),
                family => matches_pmu(family, &self.name),
            };
            named
                && self
                    .cpu_id
                    .as_ref()
                    .is_some_and(|id| id.matches(facts.cpus))
        };
        self.facts
            .get_or_init(|| crate::built_in::PMUS.iter().filter(applies).collect())
            .iter()
            .copied()
    }

    /// From sysfs, else built in; in order of their bits. Empty if neither knows this PMU.
    pub fn format(&self) -> &[Field] {
        self.format.get_or_init(|| {
            let from_sysfs =
                |name: &String| Field::parse(name, &self.read(&format!("format/{name}"))?);
            let mut fields: Vec<Field> =
                self.list("format").iter().filter_map(from_sysfs).collect();
            if fields.is_empty() {
                let built_in = self
                    .facts()
                    .find_map(|facts| facts.format)
                    .unwrap_or_default()
                    .split(' ');
                fields.extend(built_in.filter_map(|field| {
                    field
                        .split_once('=')
                        .and_then(|(name, bits)| Field::parse(name, bits))
                }));
            }
            fields.sort_by_key(|field| {
                (
                    field.word,
                    field.mask.trailing_zeros(),
                    u64::MAX - field.mask,
                )
            });
            fields
        })
    }

    pub fn field(&self, name: &str) -> Option<&Field> {
        self.format().iter().find(|field| field.name == name)
    }

    pub fn nominal_counters(&self) -> Option<u32> {
        self.facts().find_map(|facts| facts.counters)
    }

    pub fn shared_by(&self) -> Option<&'static str> {
        self.facts().find_map(|facts| facts.shared_by)
    }

    /// A code that any general counter can count.
    pub fn plain_config(&self) -> Option<u64> {
        self.facts().find_map(|facts| facts.plain)
    }

    /// The counter that is set aside for cycles, if there is one.
    pub fn dedicated_cycle_counter(&self) -> Option<u8> {
        let cycles = self.vendor_config(Some(Attr::HARDWARE), 0)?;
        self.effects(cycles).find_map(|effect| match effect {
            Effect::Dedicated(counter) => Some(counter),
            _ => None,
        })
    }

    pub fn siblings_share_registers(&self) -> bool {
        self.facts().any(|facts| facts.siblings_share_registers)
    }

    /// The name and number of the registers of which a generic cache event takes one, if it does.
    pub fn register_of_cache_event(
        &self,
        kind: Option<u32>,
        config: u64,
    ) -> Option<(&'static str, u8)> {
        let cache = Some(Code::Cache(config & 0xff));
        let mut caches = self.facts().flat_map(|facts| facts.offcore_caches);
        if kind != Some(Attr::CACHE) || !caches.any(|name| generic::lookup(name) == cache) {
            return None;
        }
        self.facts()
            .flat_map(|facts| facts.rules)
            .find_map(|rule| match rule.effect {
                Effect::Register(name @ "offcore response", count) => Some((name, count)),
                _ => None,
            })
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
        *self.tick.get_or_init(|| {
            let stated = self
                .read("perf_event_mux_interval_ms")
                .and_then(|text| text.parse::<u32>().ok());
            Nanos::from_millis(stated.unwrap_or(4).max(1).into())
        })
    }

    /// The vendor's code for `config`; `None` for a generic event whose code only the kernel knows.
    pub fn vendor_config(&self, kind: Option<u32>, config: u64) -> Option<u64> {
        match kind {
            Some(Attr::CACHE) => None,
            Some(Attr::HARDWARE) => {
                let code = Some(Code::Hardware(config & 0xffff_ffff));
                self.facts()
                    .flat_map(|facts| facts.generic)
                    .find(|(name, _)| generic::lookup(name) == code)
                    .map(|(_, config)| *config)
            }
            _ => Some(config),
        }
    }

    /// What pmus.json says of an event with this vendor code.
    pub fn effects(&self, config: u64) -> impl Iterator<Item = Effect<'static>> {
        let rules = self.facts().flat_map(|facts| facts.rules);
        rules
            .filter(move |rule| rule.configs.contains(&(config & rule.mask)))
            .map(|rule| rule.effect)
    }

    pub fn alias_names(&self) -> &[String] {
        let is_event = |name: &String| !SIDE_FILES.iter().any(|side| name.ends_with(side));
        self.alias_names
            .get_or_init(|| self.list("events").into_iter().filter(is_event).collect())
    }

    /// Ignores letter case.
    pub fn alias(&self, name: &str) -> Option<Alias> {
        self.alias_names()
            .iter()
            .find(|known| known.eq_ignore_ascii_case(name))
            .and_then(|name| self.alias_named(name))
    }

    pub fn alias_named(&self, name: &str) -> Option<Alias> {
        let file = |suffix: &str| self.read(&format!("events/{name}{suffix}"));
        let [scale, unit, per_package, snapshot] = SIDE_FILES.map(file);
        Some(Alias {
            terms: file("")?,
            scale: scale.and_then(|scale| scale.parse().ok()),
            unit,
            per_package: per_package.is_some(),
            snapshot: snapshot.is_some(),
            name: name.to_owned(),
        })
    }
}

/// Whether `name` is an instance of `family`: `amd_umc_1` of `amd_umc`, `uncore_cha_12` of `cha`,
/// `hisi_sccl3_ddrc0` of `hisi_sccl,ddrc`.
pub fn matches_pmu(family: &str, name: &str) -> bool {
    let bare = |name| str::strip_prefix(name, "uncore_").unwrap_or(name);
    let mut parts = bare(family).split(',');
    let Some(mut rest) = parts
        .next()
        .and_then(|first| bare(name).strip_prefix(first))
    else {
        return false;
    };
    for part in parts {
        let Some(after) = rest
            .trim_start_matches(|c: char| c.is_ascii_digit() || c == '_')
            .strip_prefix(part)
        else {
            return false;
        };
        rest = after;
    }
    let is_number = |text: &str| text.bytes().all(|c| c.is_ascii_digit());
    // Some drivers put a hex address there. Two letters would make `amd_df` an instance of `amd`.
    let is_instance = |text: &str| {
        is_number(text) || text.len() > 2 && text.bytes().all(|c| c.is_ascii_hexdigit())
    };
    let mut suffixes = rest.split('_');
    let glued = suffixes.next().unwrap_or_default();
    (glued.is_empty() || is_number(glued) && !family.ends_with(|c: char| c.is_ascii_digit()))
        && suffixes.all(is_instance)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instances_match_their_family_and_no_other() {
        let same = [
            ("amd_umc", "amd_umc_11"),
            ("cha_0", "uncore_cha_0"),
            ("uncore_cha", "uncore_cha_12"),
            ("hisi_sccl,ddrc", "hisi_sccl3_ddrc0_1"),
            ("imx8_ddr", "imx8_ddr0"),
            ("ali_drw", "ali_drw_40021000"),
        ];
        let different = [
            ("amd", "amd_df"),
            ("cpu", "cpu_core"),
            ("cha_1", "uncore_cha_12"),
            ("uncore_imc", "uncore_imc_free_running_0"),
        ];
        assert!(same.iter().all(|(family, name)| matches_pmu(family, name)));
        assert!(
            !different
                .iter()
                .any(|(family, name)| matches_pmu(family, name))
        );
    }

    #[test]
    fn every_built_in_format_parses() {
        for field in crate::built_in::PMUS
            .iter()
            .filter_map(|facts| facts.format)
            .flat_map(|format| format.split(' '))
        {
            assert!(
                field
                    .split_once('=')
                    .and_then(|(name, bits)| Field::parse(name, bits))
                    .is_some(),
                "{field}"
            );
        }
    }
}
