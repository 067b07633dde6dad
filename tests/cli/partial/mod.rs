//! A part is never shown as the whole: runs that were cut short, and counters that stopped.

mod crossed;
mod cut_short;
mod marks;
mod stopped;

use serde_json::Value;

/// The objects among the lines of `-j` output and its warnings.
fn objects(text: &str) -> Vec<Value> {
    let lines = text.lines().filter(|line| line.starts_with('{'));
    lines
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

/// Only on a machine this small does pmuctl follow every exec of a command's descendants.
fn follows_every_exec() -> bool {
    let online = crate::support::script::sh("getconf _NPROCESSORS_ONLN").stdout;
    online.trim().parse::<u32>().unwrap() <= 16
}

/// Shell commands that make `./secret`, a copy of the workload from which the kernel detaches
/// counters. Root may read anything, so for root it must be setuid.
const MAKE_SECRET: &str = "cp -L workload secret
    if [ $(id -u) = 0 ]; then chown 65534 secret; chmod 4755 secret; else chmod 111 secret; fi";
