//! Times with units, and processes by name.

use std::fs;
use std::process::Command;

use crate::support::running::{Running, wait_until};
use crate::support::script::{Folder, assert_matches};
use crate::support::{Run, csv_rows, workload};

/// An idle process that is called `name`.
fn start_as(folder: &Folder, name: &str) -> Running {
    let link = folder.join(name);
    if !link.exists() {
        std::os::unix::fs::symlink(workload(), &link).unwrap();
    }
    let running = Running::start(Command::new(link).args(["0", "idle", "1"]));
    let command_line = format!("/proc/{}/cmdline", running.pid());
    wait_until(|| fs::read_to_string(&command_line).unwrap().contains(name));
    running
}

#[test]
fn a_time_may_have_a_unit() {
    let line = "stat -x, -I 0.05s -e WORK -- sleep 0.2";
    let ran = Folder::new().pmuctl(line).run();
    let seconds: f64 = csv_rows(&ran.stderr)[0][0].trim().parse().unwrap();
    assert!(seconds >= 0.05, "{ran:#?}");

    // Taken for 2 ms, the timeout would end the command.
    Folder::new()
        .pmuctl("stat --timeout 2m -D 1ms -e WORK -- sleep 0.1")
        .succeed();

    let ran = Folder::new().pmuctl("stat -I 1fortnight true").run();
    assert_eq!(ran.code, 125);
    assert_matches(&ran.stderr, "a time with a unit: 250ms");
}

#[test]
fn a_name_picks_its_process_or_lists_the_candidates() {
    let folder = Folder::new();
    // This is longer than the 15 bytes that the kernel keeps.
    let name = format!("{}-is-a-long-name", std::process::id());
    let stat = |name: &str| {
        folder
            .pmuctl(&format!("stat -e WORK -p {name} -- true"))
            .run()
    };

    let ran = stat(&name);
    assert_eq!(ran.code, 125);
    assert_matches(&ran.stderr, &format!("no process is called '{name}'"));

    let first = start_as(&folder, &name);
    let ran = stat(&name);
    assert_eq!(ran.code, 0, "{ran:#?}");
    assert_matches(&ran.stderr, &format!("for process id '{}'", first.pid()));
    let ran = stat(&format!("{}-IS", std::process::id()));
    assert_matches(&ran.stderr, &format!("did you mean '{}'", &name[..15]));

    let second = start_as(&folder, &name);
    let ran = stat(&name);
    assert_eq!(ran.code, 125);
    assert_matches(&ran.stderr, "2 processes are called");
    for process in [first, second] {
        assert_matches(&ran.stderr, &format!(r"\n +{}  /", process.pid()));
    }
}
