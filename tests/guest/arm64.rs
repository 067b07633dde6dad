//! The arm64 guest, its programs and its known counts.

use std::collections::HashMap;
use std::path::Path;
use std::sync::OnceLock;

use super::{Printed, SCRATCH, run_all, script};

const GUEST: &str = "arm64-guest";

/// The event whose true count is known.
pub const KNOWN: &str = "inst_retired:u";

/// What `phases` retires in user mode: two instructions every 4 ns, and its start-up.
pub fn instructions(user_ms: u32) -> f64 {
    f64::from(user_ms) * 500_000.0 + 12_000.0
}

/// `count` raw events that each take a general counter and read 0.
pub fn fillers(count: usize) -> Vec<String> {
    (0..count)
        .map(|index| format!("r{:x}:u", 0x40 + index))
        .collect()
}

/// A list of `count` events with [`KNOWN`] at `position`.
pub fn events(count: usize, position: usize) -> String {
    let mut events = fillers(count - 1);
    events.insert(position, KNOWN.into());
    events.join(",")
}

/// pmuctl and `phases`, built for arm64 once. `PMUCTL_ARM64` names a pmuctl that is built already.
fn programs() -> &'static [String; 2] {
    static BUILT: OnceLock<[String; 2]> = OnceLock::new();
    BUILT.get_or_init(|| {
        let target = Path::new(SCRATCH).parent().unwrap().to_str().unwrap();
        let pmuctl = std::env::var("PMUCTL_ARM64").unwrap_or_else(|_| {
            script(
                GUEST,
                &["cargo", "build", "--release", "--target-dir", target],
            );
            format!("{target}/aarch64-unknown-linux-gnu/release/pmuctl")
        });
        // Renamed into place, since another process may be booting with the last one.
        let phases = format!("{SCRATCH}/phases");
        let fresh = format!("{phases}.{}", std::process::id());
        script(
            GUEST,
            &["cc", "-O1", "-static", "-o", &fresh, "tests/guest/phases.c"],
        );
        std::fs::rename(fresh, &phases).unwrap();
        [pmuctl, phases]
    })
}

/// Runs each named command, in order and in one boot. `options` are those of `arm64-guest run`.
pub fn boot(options: &str, commands: &[(impl AsRef<str>, String)]) -> HashMap<String, Printed> {
    let [pmuctl, phases] = programs();
    let mut all_options = vec!["--add", pmuctl, "--add", phases];
    all_options.extend(options.split_whitespace());
    let names = commands.iter().map(|(name, _)| name.as_ref().to_owned());
    let commands: Vec<_> = commands
        .iter()
        .map(|(_, command)| command.clone())
        .collect();
    names.zip(run_all(GUEST, &all_options, &commands)).collect()
}

/// Runs `command` while another process keeps `count` general counters pinned on every CPU.
pub fn while_pinned(count: usize, command: &str) -> String {
    let pinned: Vec<String> = (0..count)
        .map(|index| format!("r{:x}:D", 0x70 + index))
        .collect();
    // The holder's command starts once its counters are on, and runs `command` as its child.
    format!(
        "pmuctl stat -a -o /dev/null -e {} -- {command}",
        pinned.join(",")
    )
}
