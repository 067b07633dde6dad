//! The generic cache events, whose names are put together from three parts: `LLC-store-misses`.

/// Something whose accesses the kernel can count.
struct Cache {
    /// The usual spelling comes first.
    spellings: &'static [&'static str],
    /// What a description calls it.
    noun: &'static str,
    /// The operations that make sense for it, as positions in [`OPERATIONS`].
    operations: &'static [usize],
}

/// A kind of access to a cache.
struct Operation {
    /// The first two spellings are the usual singular and plural.
    spellings: &'static [&'static str],
    /// What a description calls such accesses.
    noun: &'static str,
}

const LOAD: usize = 0;
const STORE: usize = 1;
const PREFETCH: usize = 2;

const ACCESS: usize = 0;
const MISS: usize = 1;

// A position in each of these three lists is the kernel's number for that part.
static CACHES: [Cache; 7] = [
    Cache {
        spellings: &["L1-dcache", "l1-data", "l1-d", "l1d"],
        noun: "the L1 data cache",
        operations: &[LOAD, STORE, PREFETCH],
    },
    Cache {
        spellings: &["L1-icache", "l1-instruction", "l1-i", "l1i"],
        noun: "the L1 instruction cache",
        operations: &[LOAD, PREFETCH],
    },
    Cache {
        spellings: &["LLC", "l2"],
        noun: "the last-level cache",
        operations: &[LOAD, STORE, PREFETCH],
    },
    Cache {
        spellings: &["dTLB", "data-tlb", "d-tlb"],
        noun: "the data TLB",
        operations: &[LOAD, STORE, PREFETCH],
    },
    Cache {
        spellings: &["iTLB", "instruction-tlb", "i-tlb"],
        noun: "the instruction TLB",
        operations: &[LOAD],
    },
    Cache {
        spellings: &["branch", "bpu", "btb", "bpc"],
        noun: "the branch predictor",
        operations: &[LOAD],
    },
    Cache {
        spellings: &["node"],
        noun: "this NUMA node's memory",
        operations: &[LOAD, STORE, PREFETCH],
    },
];
static OPERATIONS: [Operation; 3] = [
    Operation {
        spellings: &["load", "loads", "read"],
        noun: "Reads",
    },
    Operation {
        spellings: &["store", "stores", "write"],
        noun: "Writes",
    },
    Operation {
        spellings: &[
            "prefetch",
            "prefetches",
            "speculative-read",
            "speculative-load",
        ],
        noun: "Prefetches",
    },
];
static RESULTS: [&[&str]; 2] = [&["refs", "reference", "ops", "access"], &["misses", "miss"]];

/// One cache event, as a position in each of the three lists.
#[derive(Clone, Copy)]
pub(super) struct CacheEvent {
    cache: usize,
    operation: usize,
    result: usize,
}

impl CacheEvent {
    pub fn from_config(config: u64) -> Option<Self> {
        let event = Self {
            cache: (config & 0xff) as usize,
            operation: (config >> 8 & 0xff) as usize,
            result: (config >> 16) as usize,
        };
        let is_defined = event.cache < CACHES.len()
            && event.operation < OPERATIONS.len()
            && event.result < RESULTS.len();
        is_defined.then_some(event)
    }

    fn config(self) -> u64 {
        (self.cache | self.operation << 8 | self.result << 16) as u64
    }

    pub fn name(self) -> String {
        let cache = CACHES[self.cache].spellings[0];
        let operation = OPERATIONS[self.operation].spellings;
        if self.result == MISS {
            format!("{cache}-{}-misses", operation[0])
        } else {
            format!("{cache}-{}", operation[1])
        }
    }

    pub fn description(self) -> String {
        let accesses = OPERATIONS[self.operation].noun;
        let verb = if self.result == MISS { "miss" } else { "reach" };
        let cache = CACHES[self.cache].noun;
        format!("{accesses} that {verb} {cache}, by the kernel's choice of vendor event.")
    }
}

/// The config of every cache event that makes sense.
pub(super) fn configs() -> Vec<u64> {
    let mut configs = Vec::new();
    for (cache, Cache { operations, .. }) in CACHES.iter().enumerate() {
        for &operation in *operations {
            for result in [ACCESS, MISS] {
                configs.push(
                    CacheEvent {
                        cache,
                        operation,
                        result,
                    }
                    .config(),
                );
            }
        }
    }
    configs
}

/// The operation and the result may each be left out of `name`, and may come in either order.
pub(super) fn config_of(name: &str) -> Option<u64> {
    let mut rest = name;
    let cache = take_part(&mut rest, CACHES.iter().map(|cache| cache.spellings))?;
    let mut result = take_part(&mut rest, RESULTS);
    let operation = take_part(
        &mut rest,
        OPERATIONS.iter().map(|operation| operation.spellings),
    );
    if result.is_none() {
        result = take_part(&mut rest, RESULTS);
    }
    let event = CacheEvent {
        cache,
        operation: operation.unwrap_or(LOAD),
        result: result.unwrap_or(ACCESS),
    };
    if !rest.is_empty() || !CACHES[cache].operations.contains(&event.operation) {
        return None;
    }
    Some(event.config())
}

/// Finds the choice that spells the start of `text`, and moves `text` past it and the next dash.
fn take_part(
    text: &mut &str,
    choices: impl IntoIterator<Item = &'static [&'static str]>,
) -> Option<usize> {
    for (position, spellings) in choices.into_iter().enumerate() {
        for spelling in spellings {
            if let Some(rest) = after_part(text, spelling) {
                *text = rest;
                return Some(position);
            }
        }
    }
    None
}

fn after_part<'a>(text: &'a str, part: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(part.len())?;
    if !start.eq_ignore_ascii_case(part) {
        return None;
    }
    match rest {
        "" => Some(""),
        "-" => None,
        _ => rest.strip_prefix('-'),
    }
}
