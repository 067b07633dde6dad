//! A count that a process leaves to all that it execs or forks, even to a program that is started
//! with an empty environment and no descriptors.
//!
//! It is kept in the soft limit on file locks, which is inherited like any limit, and which Linux
//! has not enforced since 2.4.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The limit that stands for a count of 0. Nobody would choose one near it.
const ZERO: u64 = 2_137_000_000;
const MOST: u64 = 100_000;

/// The count that this process inherited, which is 0 if none was left to it.
pub fn inherited_count() -> usize {
    match getrlimit(Resource::Locks).current {
        Some(limit) if (ZERO..ZERO + MOST).contains(&limit) => (limit - ZERO) as usize,
        _ => 0,
    }
}

/// Leaves a count, unless the hard limit is too low to hold one.
pub fn leave_count(count: usize) {
    let limit = Rlimit {
        current: Some(ZERO + count as u64),
        ..getrlimit(Resource::Locks)
    };
    let _ = setrlimit(Resource::Locks, limit);
}
