//! The events that every Linux machine has a name for, whatever its CPU.

use serde::{Deserialize, Serialize};

/// What pmuctl finds out by itself, with no counter: three times, and facts that never change in a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tool {
    Duration,
    User,
    System,
    /// `value` is `None` if the machine cannot tell.
    Fact {
        name: Fact,
        value: Option<u64>,
    },
}

/// A formula's `#literal` that perf also offers as an event.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fact {
    CoreWide,
    HasPmem,
    NumCores,
    NumCpus,
    NumCpusOnline,
    NumDies,
    NumPackages,
    Slots,
    SmtOn,
    SystemTscFreq,
    TargetCpu,
}

impl Fact {
    pub const ALL: [Self; 11] = [
        Self::CoreWide,
        Self::HasPmem,
        Self::NumCores,
        Self::NumCpus,
        Self::NumCpusOnline,
        Self::NumDies,
        Self::NumPackages,
        Self::Slots,
        Self::SmtOn,
        Self::SystemTscFreq,
        Self::TargetCpu,
    ];

    /// Ignores letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|fact| fact.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        self.name_and_description().0
    }

    fn name_and_description(self) -> (&'static str, &'static str) {
        match self {
            Self::CoreWide => (
                "core_wide",
                "1 if each core has one thread, or all of its threads are counted together.",
            ),
            Self::HasPmem => ("has_pmem", "1 if the firmware lists persistent memory."),
            Self::NumCores => (
                "num_cores",
                "How many of the machine's cores have a CPU online.",
            ),
            Self::NumCpus => ("num_cpus", "How many CPUs the machine has, online or not."),
            Self::NumCpusOnline => (
                "num_cpus_online",
                "How many of the machine's CPUs are online.",
            ),
            Self::NumDies => (
                "num_dies",
                "How many of the machine's dies have a CPU online.",
            ),
            Self::NumPackages => (
                "num_packages",
                "How many of the machine's sockets have a CPU online.",
            ),
            Self::Slots => (
                "slots",
                "The width of the pipeline, as an Arm PMU states it.",
            ),
            Self::SmtOn => ("smt_on", "1 if cores run more than one thread."),
            Self::SystemTscFreq => (
                "system_tsc_freq",
                "The rate of an x86 CPU's time-stamp counter, in hertz.",
            ),
            Self::TargetCpu => (
                "target_cpu",
                "1 if whole CPUs are counted, and 0 if tasks are.",
            ),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Code {
    Hardware(u64),
    Cache(u64),
    Software(u64),
    Tool(Tool),
}

pub const CPU_CLOCK: u64 = 0;
pub const TASK_CLOCK: u64 = 1;
pub const CONTEXT_SWITCHES: u64 = 3;
pub const DUMMY: u64 = 9;
/// Context switches, migrations and cgroup switches happen only inside the kernel.
pub const KERNEL_ONLY: [u64; 3] = [3, 4, 11];

/// Each event's code, its names (the usual one first) and its description.
const NAMED: [(Code, &str, &str); 25] = [
    (
        Code::Hardware(0),
        "cycles cpu-cycles",
        "Core clock cycles while not halted. The rate follows frequency scaling.",
    ),
    (
        Code::Hardware(1),
        "instructions",
        "Instructions that completed (retired); wrongly speculated ones are left out.",
    ),
    (
        Code::Hardware(2),
        "cache-references",
        "Accesses to a cache of the kernel's choosing: L2 on AMD Zen, the last level on Intel, L1 data on Arm.",
    ),
    (
        Code::Hardware(3),
        "cache-misses",
        "Misses in a cache of the kernel's choosing: L2 on AMD Zen, the last level on Intel, L1 data on Arm.",
    ),
    (
        Code::Hardware(4),
        "branches branch-instructions",
        "Branch instructions that completed, taken or not.",
    ),
    (
        Code::Hardware(5),
        "branch-misses",
        "Branches whose direction or target was mispredicted.",
    ),
    (
        Code::Hardware(6),
        "bus-cycles",
        "Cycles of the bus clock, which may be much slower than the core's.",
    ),
    (
        Code::Hardware(7),
        "stalled-cycles-frontend idle-cycles-frontend",
        "Cycles in which fetch and decode supplied no work.",
    ),
    (
        Code::Hardware(8),
        "stalled-cycles-backend idle-cycles-backend",
        "Cycles in which execution or memory held up the pipeline.",
    ),
    (
        Code::Hardware(9),
        "ref-cycles",
        "Cycles while not halted, at a fixed reference rate that ignores frequency scaling.",
    ),
    (
        Code::Software(CPU_CLOCK),
        "cpu-clock",
        "Time on a CPU, by that CPU's timer. For a whole CPU it includes idle time.",
    ),
    (
        Code::Software(TASK_CLOCK),
        "task-clock",
        "Time for which the task was on a CPU, in user mode and in the kernel.",
    ),
    (
        Code::Software(2),
        "page-faults faults",
        "Page faults of every kind.",
    ),
    (
        Code::Software(3),
        "context-switches cs",
        "Times that the scheduler took a task off a CPU, because it slept or was preempted.",
    ),
    (
        Code::Software(4),
        "cpu-migrations migrations",
        "Times that a task resumed on a different CPU.",
    ),
    (
        Code::Software(5),
        "minor-faults",
        "Page faults that were served from memory, with no wait for a disk.",
    ),
    (
        Code::Software(6),
        "major-faults",
        "Page faults that had to wait for a disk.",
    ),
    (
        Code::Software(7),
        "alignment-faults",
        "Unaligned accesses that trapped and were mended by the kernel. x86 has none.",
    ),
    (
        Code::Software(8),
        "emulation-faults",
        "Instructions that the CPU lacks and the kernel emulated.",
    ),
    (
        Code::Software(DUMMY),
        "dummy",
        "A placeholder that never counts anything.",
    ),
    (
        Code::Software(10),
        "bpf-output",
        "A channel for BPF programs' data; it counts nothing by itself.",
    ),
    (
        Code::Software(11),
        "cgroup-switches",
        "Context switches to a task of a different cgroup.",
    ),
    (
        Code::Tool(Tool::Duration),
        "duration_time",
        "Wall time for which counting was on, in nanoseconds (seconds in a formula).",
    ),
    (
        Code::Tool(Tool::User),
        "user_time",
        "The command's CPU time in user mode, in nanoseconds (seconds in a formula).",
    ),
    (
        Code::Tool(Tool::System),
        "system_time",
        "The command's CPU time in the kernel, in nanoseconds (seconds in a formula).",
    ),
];

/// A cache event's config is `cache | operation << 8 | result << 16`. Each row has the spellings
/// (the usual one first), the thing's name, and a bit for each operation that makes sense.
const CACHES: [(&str, &str, u8); 7] = [
    ("L1-dcache l1-data l1-d l1d", "the L1 data cache", 0b111),
    (
        "L1-icache l1-instruction l1-i l1i",
        "the L1 instruction cache",
        0b101,
    ),
    ("LLC l2", "the last-level cache", 0b111),
    ("dTLB data-tlb d-tlb", "the data TLB", 0b111),
    ("iTLB instruction-tlb i-tlb", "the instruction TLB", 0b001),
    ("branch bpu btb bpc", "the branch predictor", 0b001),
    ("node", "this NUMA node's memory", 0b111),
];
const OPERATIONS: [(&str, &str); 3] = [
    ("load loads read", "Reads"),
    ("store stores write", "Writes"),
    (
        "prefetch prefetches speculative-read speculative-load",
        "Prefetches",
    ),
];
const RESULTS: [&str; 2] = ["refs reference ops access", "misses miss"];

/// Facts are not found here, because a PMU's event of the same name comes before them.
pub fn lookup(name: &str) -> Option<Code> {
    let named = NAMED.iter().find(|(_, names, _)| {
        names
            .split(' ')
            .any(|known| known.eq_ignore_ascii_case(name))
    });
    named
        .map(|(code, ..)| *code)
        .or_else(|| cache_config(name).map(Code::Cache))
}

/// Finds the row that spells the start of `text`, and returns it with what follows the next dash.
fn spelt(text: &str, rows: impl IntoIterator<Item = &'static str>) -> Option<(u64, &str)> {
    (0..).zip(rows).find_map(|(index, spellings)| {
        spellings.split(' ').find_map(|spelling| {
            let (head, rest) = text.split_at_checked(spelling.len())?;
            let rest = if rest.is_empty() {
                rest
            } else {
                rest.strip_prefix('-').filter(|rest| !rest.is_empty())?
            };
            head.eq_ignore_ascii_case(spelling).then_some((index, rest))
        })
    })
}

fn cache_config(name: &str) -> Option<u64> {
    let (cache, rest) = spelt(name, CACHES.map(|row| row.0))?;
    // The operation and the result may each be left out, and come in either order.
    let operations = OPERATIONS.map(|row| row.0);
    let (early, rest) =
        spelt(rest, RESULTS).map_or((None, rest), |(result, rest)| (Some(result), rest));
    let (operation, rest) = spelt(rest, operations).unwrap_or((0, rest));
    let (result, rest) = early
        .map(|result| (result, rest))
        .or_else(|| spelt(rest, RESULTS))
        .unwrap_or((0, rest));
    (rest.is_empty() && CACHES[cache as usize].2 & (1 << operation) != 0)
        .then_some(cache | operation << 8 | result << 16)
}

impl Code {
    pub fn all() -> impl Iterator<Item = Self> {
        let caches = (0..).zip(CACHES).flat_map(|(cache, (.., operations))| {
            let allowed = (0..3).filter(move |operation| operations & (1 << operation) != 0);
            allowed.flat_map(move |operation| {
                [0, 1].map(|result| Self::Cache(cache | operation << 8 | result << 16))
            })
        });
        NAMED.iter().map(|(code, ..)| *code).chain(caches)
    }

    /// Every name, the usual one first; none for a code that Linux does not define.
    pub fn names(self) -> Vec<String> {
        self.words().map_or(Vec::new(), |(names, _)| {
            names.split(' ').map(str::to_owned).collect()
        })
    }

    pub fn description(self) -> String {
        self.words().unwrap_or_default().1
    }

    fn words(self) -> Option<(String, String)> {
        if let Self::Tool(Tool::Fact { name: fact, .. }) = self {
            let (name, description) = fact.name_and_description();
            return Some((name.into(), description.into()));
        }
        let Self::Cache(config) = self else {
            return NAMED
                .iter()
                .find(|(code, ..)| *code == self)
                .map(|&(_, names, text)| (names.into(), text.into()));
        };
        let (spellings, thing, _) = CACHES.get((config & 0xff) as usize)?;
        let (forms, subject) = OPERATIONS.get((config >> 8 & 0xff) as usize)?;
        let (cache, mut forms) = (spellings.split(' ').next()?, forms.split(' '));
        let (name, verb) = match config >> 16 {
            0 => (format!("{cache}-{}", forms.nth(1)?), "reach"),
            1 => (format!("{cache}-{}-misses", forms.next()?), "miss"),
            _ => return None,
        };
        Some((
            name,
            format!("{subject} that {verb} {thing}, by the kernel's choice of vendor event."),
        ))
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
