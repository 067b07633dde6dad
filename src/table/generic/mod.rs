//! The events that every Linux machine has a name for, whatever its CPU.

mod cache;
mod fact;
mod named;

use serde::{Deserialize, Serialize};

pub use fact::Fact;

use named::{NAMED, Named};

/// The configs of some generic hardware events.
pub const CYCLES: u64 = 0;
pub const INSTRUCTIONS: u64 = 1;
pub const CACHE_REFERENCES: u64 = 2;
pub const CACHE_MISSES: u64 = 3;
pub const BRANCHES: u64 = 4;
pub const BRANCH_MISSES: u64 = 5;

// These are the configs of the software events that pmuctl treats specially.
pub const CPU_CLOCK: u64 = 0;
pub const TASK_CLOCK: u64 = 1;
pub const CONTEXT_SWITCHES: u64 = 3;
pub const DUMMY: u64 = 9;
/// Context switches, migrations and cgroup switches happen only inside the kernel.
pub const KERNEL_ONLY: [u64; 3] = [CONTEXT_SWITCHES, 4, 11];

/// A value that pmuctl finds out by itself, with no counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    /// The wall time for which counting was on.
    Duration,
    /// The command's CPU time in user mode.
    User,
    /// The command's CPU time in the kernel.
    System,
    /// Something that never changes in a run. `value` is `None` if the machine cannot tell.
    Fact { name: Fact, value: Option<u64> },
}

/// A generic event, as one of the kernel's fixed types of event and its config.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Hardware(u64),
    Cache(u64),
    Software(u64),
    Tool(Tool),
}

/// Ignores letter case. Facts are not found here, because a PMU's event of the same name comes
/// before them.
pub fn lookup(name: &str) -> Option<Code> {
    for event in &NAMED {
        if event
            .names
            .iter()
            .any(|known| known.eq_ignore_ascii_case(name))
        {
            return Some(event.code);
        }
    }
    cache::config_of(name).map(Code::Cache)
}

impl Code {
    /// Every generic event, apart from the facts.
    pub fn all() -> impl Iterator<Item = Self> {
        let named = NAMED.iter().map(|event| event.code);
        named.chain(cache::configs().into_iter().map(Self::Cache))
    }

    /// Every name, with the usual one first. A code that Linux does not define has none.
    pub fn names(self) -> Vec<String> {
        if let Some(event) = self.named() {
            return event.names.iter().map(|&name| name.to_owned()).collect();
        }
        if let Self::Tool(Tool::Fact { name: fact, .. }) = self {
            return vec![fact.name().to_owned()];
        }
        match self.cache_event() {
            Some(event) => vec![event.name()],
            None => Vec::new(),
        }
    }

    /// The description is empty for a code that Linux does not define.
    pub fn description(self) -> String {
        if let Some(event) = self.named() {
            return event.description.to_owned();
        }
        if let Self::Tool(Tool::Fact { name: fact, .. }) = self {
            return fact.description().to_owned();
        }
        match self.cache_event() {
            Some(event) => event.description(),
            None => String::new(),
        }
    }

    fn named(self) -> Option<&'static Named> {
        NAMED.iter().find(|event| event.code == self)
    }

    fn cache_event(self) -> Option<cache::CacheEvent> {
        match self {
            Self::Cache(config) => cache::CacheEvent::from_config(config),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_listed_name_resolves_to_its_own_code() {
        for code in Code::all() {
            assert!(!code.names().is_empty());
            for name in code.names() {
                assert_eq!(lookup(&name.to_uppercase()), Some(code), "{name}");
            }
        }
    }

    #[test]
    fn cache_names_follow_the_kernels_layout() {
        assert_eq!(lookup("LLC-store-misses"), Some(Code::Cache(0x10102)));
        assert_eq!(lookup("l1d-misses-prefetch"), Some(Code::Cache(0x10200)));
        assert_eq!(
            ["iTLB-stores", "LLC-", "LLC-loads-loads", "l2_cache"].map(lookup),
            [None; 4]
        );
    }
}
