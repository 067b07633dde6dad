//! The guest's CPU models, and the rules by which their counters count.

#[derive(Clone, Copy, PartialEq)]
pub struct Model {
    /// As `--cpu` takes it.
    pub name: &'static str,
    /// Its folder in a `pmu-events` tree.
    pub table: &'static str,
    /// The general counters of CPU 0.
    pub counters: usize,
    /// Slots in a cycle, or 0 where there is no slots counter.
    pub width: u64,
}

const fn model(name: &'static str, table: &'static str, counters: usize, width: u64) -> Model {
    Model {
        name,
        table,
        counters,
        width,
    }
}

pub const ZEN3: Model = model("zen3", "amdzen3", 6, 0);
pub const ZEN4: Model = model("zen4", "amdzen4", 6, 0);
pub const ZEN5: Model = model("zen5", "amdzen5", 6, 0);
pub const WESTMERE: Model = model("westmere", "westmereep-dp", 4, 0);
pub const SKYLAKE: Model = model("skylakex", "skylakex", 4, 0);
pub const ICE_LAKE: Model = model("icelakex", "icelakex", 8, 5);
pub const SAPPHIRE_RAPIDS: Model = model("sapphirerapids", "sapphirerapids", 8, 6);
pub const ALDER_LAKE: Model = model("alderlake", "alderlake", 8, 6);

pub const MILLION: u64 = 1_000_000;

/// A kind of core. Only CPU 1 of Alder Lake is an Atom. The values are the hash's `unit`.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Core = 0,
    Atom = 1,
}

impl Kind {
    /// As `--cputype` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Core => "core",
            Kind::Atom => "atom",
        }
    }

    /// The `taskset` mask of a CPU of this kind.
    pub fn mask(self) -> u32 {
        match self {
            Kind::Core => 1,
            Kind::Atom => 2,
        }
    }
}

/// An event, and what it counts in a million instructions.
#[derive(Clone)]
pub struct Known {
    pub name: String,
    pub rate: u64,
}

impl Known {
    pub fn new(name: &str, rate: u64) -> Self {
        Self {
            name: name.to_owned(),
            rate,
        }
    }
}

/// The argument of `-e` for these events.
pub fn list(events: &[Known]) -> String {
    let names: Vec<&str> = events.iter().map(|event| event.name.as_str()).collect();
    names.join(",")
}

/// The guest's rate for an event that has no rule of its own, in phase 0.
pub fn hashed_rate(code: u64, extra: u64, unit: u64) -> u64 {
    let mut hash = 0;
    for word in [code, extra, unit, 0] {
        hash = u64::wrapping_mul(hash ^ word, 0x9e37_79b9_7f4a_7c15);
        hash ^= hash >> 32;
    }
    1000 + hash % 99_000
}

impl Model {
    pub fn is_amd(&self) -> bool {
        self.table.starts_with("amd")
    }

    pub fn is_hybrid(&self) -> bool {
        *self == ALDER_LAKE
    }

    pub fn kinds(&self) -> &'static [Kind] {
        if self.is_hybrid() {
            &[Kind::Core, Kind::Atom]
        } else {
            &[Kind::Core]
        }
    }

    /// The PMU of CPU 0.
    pub fn pmu(&self) -> &'static str {
        if self.is_hybrid() { "cpu_core" } else { "cpu" }
    }

    /// What keeps pmuctl to one kind of core, where there are two.
    pub fn only(&self, kind: Kind) -> String {
        if self.is_hybrid() {
            format!("--cputype {}", kind.name())
        } else {
            String::new()
        }
    }

    /// The rate of a core event. `extra` is the value of its extra register, if it has one.
    pub fn rate(&self, kind: Kind, code: u64, extra: u64) -> u64 {
        const ANY_THREAD: u64 = 1 << 21;
        let cycles = if kind == Kind::Atom {
            3 * MILLION
        } else {
            2 * MILLION
        };
        let reference_cycles = 3 * MILLION / 2;
        let hashed = hashed_rate(code, extra, kind as u64);
        if self.is_amd() {
            return match code {
                0xc0 => MILLION,
                0x76 => cycles,
                0x1_0000_0120 => reference_cycles,
                _ => hashed,
            };
        }
        match code & !ANY_THREAD {
            0xc0 | 0x1c0 => MILLION,
            0x3c => cycles,
            0x13c => reference_cycles,
            0x1a4 if kind == Kind::Core && self.width > 0 => cycles * self.width,
            _ => hashed,
        }
    }

    /// The generic events of a plain `stat`, with the codes that Linux gives them.
    pub fn generic(&self, kind: Kind) -> Vec<Known> {
        let names = ["instructions", "cycles", "branches", "branch-misses"];
        let codes = if self.is_amd() {
            [0xc0, 0x76, 0xc2, 0xc3]
        } else {
            [0xc0, 0x3c, 0xc4, 0xc5]
        };
        let mut events = Vec::new();
        for (name, code) in names.into_iter().zip(codes) {
            events.push(Known::new(name, self.rate(kind, code, 0)));
        }
        events
    }

    pub fn raw(&self, kind: Kind, codes: &[u64]) -> Vec<Known> {
        let event = |&code| Known::new(&format!("r{code:x}"), self.rate(kind, code, 0));
        codes.iter().map(event).collect()
    }

    /// Raw events that any general counter of any model can count.
    pub fn plain(&self, count: usize) -> Vec<Known> {
        let codes: Vec<u64> = (1..=count as u64).map(|umask| umask << 8 | 0xc4).collect();
        self.raw(Kind::Core, &codes)
    }

    /// perf's `-e` for a rival that takes this many general counters of CPU 0's PMU.
    pub fn rival_events(&self, count: usize, modifiers: &str) -> String {
        let event = |umask| format!("{}/r{umask:x}c5/{modifiers}", self.pmu());
        let events: Vec<String> = (1..=count).map(event).collect();
        format!("-e {}", events.join(","))
    }
}
