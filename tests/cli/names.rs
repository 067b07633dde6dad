//! What names mean on machines that this one is not. Each test writes such a machine's sysfs.

mod generic;
mod hybrid;
mod server;
mod tool;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{Ran, Run, pmuctl};

const ALDER_LAKE: &str = "GenuineIntel-6-97-2";
const ICE_LAKE_SP: &str = "GenuineIntel-6-6A-6";

/// A folder that stands in for /sys, and holds the machine's tables too.
struct ToyMachine {
    root: TempDir,
    cpu_id: &'static str,
}

impl ToyMachine {
    fn new(cpu_id: &'static str) -> Self {
        let machine = Self {
            root: tempfile::tempdir().unwrap(),
            cpu_id,
        };
        machine.write("devices/system/cpu/online", "0\n");
        machine
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.root.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    /// Adds a PMU whose event and mask lie where Intel's do. `files` are below its own folder.
    fn pmu(&self, name: &str, kind: u32, files: &[(&str, &str)]) {
        let kind = kind.to_string();
        let usual = [
            ("type", kind.as_str()),
            ("format/event", "config:0-7"),
            ("format/umask", "config:8-15"),
        ];
        for (file, text) in usual.iter().chain(files) {
            self.write(
                &format!("bus/event_source/devices/{name}/{file}"),
                &format!("{text}\n"),
            );
        }
    }

    fn table(&self, records: Value) {
        self.write(
            "tables/x86/mapfile.csv",
            &format!("{},v1,toy,core\n", self.cpu_id),
        );
        self.write("tables/x86/toy/records.json", &records.to_string());
    }

    /// `line` is split at its spaces.
    fn command(&self, line: &str) -> Command {
        let mut command = pmuctl(line.split(' '));
        command
            .env("SYSFS_PATH", self.root.path())
            .env("PERF_CPUID", self.cpu_id);
        let tables = self.root.path().join("tables");
        if tables.exists() {
            command.env("PMUCTL_TABLES", tables);
        }
        command
    }

    /// These keys of each object that `describe --json` prints.
    #[track_caller]
    fn describe(&self, name: &str, keys: &[&str]) -> Value {
        let text = self
            .command(&format!("describe --json {name}"))
            .succeed()
            .stdout;
        let mut picked = Vec::new();
        for object in serde_json::from_str::<Vec<Value>>(&text).unwrap() {
            picked.push(Value::from_iter(keys.iter().map(|key| object[key].clone())));
        }
        picked.into()
    }

    #[track_caller]
    fn refuses(&self, line: &str, reason: &str) -> Ran {
        let ran = self.command(line).run();
        assert!(
            ran.code != 0 && ran.stderr.contains(reason),
            "{line}: {ran:#?}"
        );
        ran
    }
}
