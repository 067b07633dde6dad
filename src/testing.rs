//! What the unit tests share.

use std::fs::{self, File};
use std::io::{self, Seek};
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

/// What a command line printed, and its exit status.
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
        machine.write_topology(cpus);
        machine.write_pmus(cpus);
        machine
    }

    fn write_topology(&self, cpus: u32) {
        let half = cpus / 2;
        self.write("devices/system/cpu/online", &format!("0-{}", cpus - 1));
        for cpu in 0..cpus {
            let topology = [
                ("physical_package_id", cpu / half),
                ("core_id", cpu % half / 2),
                ("thread_siblings_list", cpu & !1),
            ];
            for (file, id) in topology {
                self.write(
                    &format!("devices/system/cpu/cpu{cpu}/topology/{file}"),
                    &id.to_string(),
                );
            }
        }
    }

    fn write_pmus(&self, cpus: u32) {
        let half = cpus / 2;
        let all = format!("0-{}", cpus - 1);
        let owners = format!("0,{half}");
        let first = format!("0-{}", half - 1);
        let second = format!("{half}-{}", cpus - 1);
        let pmus = match self.kernel.script.chip {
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
            self.write(
                &format!("bus/event_source/devices/{name}/type"),
                &kind.to_string(),
            );
            if let Some((file, list)) = cpus {
                self.write(&format!("bus/event_source/devices/{name}/{file}"), list);
            }
        }
    }

    pub fn write(&self, file: &str, text: &str) {
        let path = self.sysfs.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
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

    /// The same with the table of another CPU, for a test that has added one of that CPU's PMUs.
    pub fn pmuctl_as(&self, cpu_id: &str, line: &str) -> Printed {
        self.run(Arc::new(self.kernel.clone()), cpu_id, line)
    }

    pub fn pmuctl_on(&self, kernel: Arc<dyn Kernel>, line: &str) -> Printed {
        self.run(kernel, self.cpu_id(), line)
    }

    fn run(&self, kernel: Arc<dyn Kernel>, cpu_id: &str, line: &str) -> Printed {
        let stdout = Rc::new(tempfile::tempfile().unwrap());
        let stderr = Rc::new(tempfile::tempfile().unwrap());
        let environment = Environment {
            name: crate::cli::Name::Pmuctl,
            kernel,
            sysfs: Some(self.sysfs.path().to_owned()),
            cpu_id: Some(cpu_id.to_owned()),
            tables: None,
            line: Vec::new(),
            stdout: Stream::from(stdout.clone()),
            stderr: Stream::from(stderr.clone()),
        };
        let words = shlex::split(&format!("pmuctl {line}")).unwrap();
        let Exit::Code(code) = cli::main(words.into_iter().map(Into::into).collect(), &environment)
        else {
            panic!("interrupted");
        };
        Printed {
            code,
            stdout: contents(&stdout),
            stderr: contents(&stderr),
        }
    }
}

fn contents(mut file: &File) -> String {
    file.rewind().unwrap();
    io::read_to_string(file).unwrap()
}
