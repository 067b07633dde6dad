//! benchkit checks its events against `perf list --no-desc`, and raises at any line that it does not
//! know.

use crate::support::Run;
use crate::support::oracle::Machine;
use crate::support::python::{PYTHON, installed};
use crate::support::script::Folder;

/// Its own prefix would begin with `sudo`, so only the options are taken from it.
const CAMPAIGN: &str = r#"
import subprocess
from benchkit.commandwrappers.perf import PerfStatWrap

wrap = PerfStatWrap(events=["faults:u", "cs", "no-such-event"], remove_absent_event=True)
options = wrap.perf_stat_options + ["--output", "perf-stat.txt"]
subprocess.run(["perf", "stat", *options, "true"], check=True)
results = wrap.post_run_hook_update_results([{}], ".", print)
print(options[1], float(results["perf-stat/faults:u"]) > 0)
"#;

#[test]
#[ignore = "needs python3-pip and PyPI"]
fn benchkit_starts_and_reads_its_counts() {
    let packages = installed(&["pybenchkit==0.0.2", "numpy==2.2.6"]);
    let machines = [
        Machine::unpack("icelakex", "GenuineIntel-6-6A-6"),
        Machine::unpack("zen4", "AuthenticAMD-25-11-1"),
        Machine::unpack("neoverse-v1", "0x00000000410fd400"),
    ];
    for machine in [None].into_iter().chain(machines.iter().map(Some)) {
        let folder = Folder::new();
        let mut python = folder.sh(&format!(r#"{PYTHON} -c "$CAMPAIGN""#));
        python
            .env("CAMPAIGN", CAMPAIGN)
            .env("PYTHONPATH", &packages);
        if let Some(machine) = machine {
            python.envs(machine.variables());
        }
        let printed = python.succeed().stdout;
        assert_eq!(printed.lines().last(), Some("faults:u,cs True"));
    }
}
