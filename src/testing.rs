//! What the unit tests share.

use std::fs;
use std::io::{Read, Seek};
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use proptest::test_runner::{Config, RngSeed};
use tempfile::TempDir;

use crate::cli::output::Stream;
use crate::cli::{self, Environment, Exit};
use crate::sys::Kernel;
use crate::sys::scripted::{Chip, Script, Scripted};

/// Property tests are seeded and quick. `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make them longer or different.
pub fn seeded() -> Config {
    let config = Config::default();
    let rng_seed = if config.rng_seed == RngSeed::Random {
        RngSeed::Fixed(1)
    } else {
        config.rng_seed
    };
    Config {
        rng_seed,
        failure_persistence: None,
        ..config
    }
}

/// A scripted kernel with a sysfs to match: two threads to a core, and two sockets.
pub struct Machine {
    pub kernel: Scripted,
    pub sysfs: TempDir,
}

pub struct Printed {
    pub code: u8,
    pub stdout: String,
    pub stderr: String,
}

impl Machine {
    pub fn new(script: Script) -> Self {
        Self::with_cpus(script, 4)
    }

    pub fn with_cpus(script: Script, cpus: u32) -> Self {
        let machine = Self {
            kernel: Scripted::new(script),
            sysfs: TempDir::new().unwrap(),
        };
        let (all, half) = (format!("0-{}", cpus - 1), cpus / 2);
        machine.write("devices/system/cpu/online", &all);
        for cpu in 0..cpus {
            let topology = [
                ("physical_package_id", cpu / half),
                ("core_id", cpu % half / 2),
                ("thread_siblings_list", cpu & !1),
            ];
            topology.iter().for_each(|(file, id)| {
                machine.write(
                    &format!("devices/system/cpu/cpu{cpu}/topology/{file}"),
                    &id.to_string(),
                )
            });
        }
        let (owners, first, second) = (
            format!("0,{half}"),
            format!("0-{}", half - 1),
            format!("{half}-{}", cpus - 1),
        );
        let pmus = match machine.kernel.script.chip {
            Chip::Zen4 => vec![
                ("cpu", 4, None),
                ("amd_df", 12, Some(("cpumask", &owners))),
                ("amd_umc_0", 14, Some(("cpumask", &owners))),
                ("amd_umc_1", 15, Some(("cpumask", &owners))),
            ],
            Chip::Westmere => vec![("cpu", 4, None)],
            Chip::Monaka => vec![("armv8_pmuv3_0", 10, Some(("cpus", &all)))],
            Chip::Hybrid => vec![
                ("cpu_core", 4, Some(("cpus", &first))),
                ("cpu_atom", 10, Some(("cpus", &second))),
            ],
        };
        for (name, kind, cpus) in pmus {
            machine.write(
                &format!("bus/event_source/devices/{name}/type"),
                &kind.to_string(),
            );
            cpus.iter().for_each(|(file, list)| {
                machine.write(&format!("bus/event_source/devices/{name}/{file}"), list)
            });
        }
        machine
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.sysfs.path().join(file);
        fs::create_dir_all(path.parent().unwrap_or(Path::new("")))
            .and_then(|()| fs::write(&path, text))
            .unwrap();
    }

    pub fn cpu_id(&self) -> &'static str {
        match self.kernel.script.chip {
            Chip::Zen4 => "AuthenticAMD-25-11-1",
            Chip::Westmere => "GenuineIntel-6-2C-2",
            Chip::Monaka => "0x00000000460f0030",
            Chip::Hybrid => "GenuineIntel-6-97-2",
        }
    }

    /// Runs a command line, split as a shell would, in this process.
    pub fn pmuctl(&self, line: &str) -> Printed {
        self.pmuctl_on(Arc::new(self.kernel.clone()), line)
    }

    pub fn pmuctl_on(&self, kernel: Arc<dyn Kernel>, line: &str) -> Printed {
        let files = [(); 2].map(|()| Rc::new(tempfile::tempfile().unwrap()));
        let [stdout, stderr] = files.clone().map(Stream::File);
        let (sysfs, cpu_id) = (
            Some(self.sysfs.path().to_owned()),
            Some(self.cpu_id().to_owned()),
        );
        let words = ["pmuctl".to_owned()]
            .into_iter()
            .chain(shlex::split(line).unwrap());
        let Exit::Code(code) = cli::main(
            words.map(Into::into).collect(),
            &Environment {
                kernel,
                sysfs,
                cpu_id,
                tables: None,
                stdout,
                stderr,
            },
        ) else {
            panic!("interrupted");
        };
        let [stdout, stderr] = files.map(|file| {
            let mut text = String::new();
            (&*file)
                .rewind()
                .and_then(|()| (&*file).read_to_string(&mut text))
                .unwrap();
            text
        });
        Printed {
            code,
            stdout,
            stderr,
        }
    }
}
