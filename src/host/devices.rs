//! Finds the PMUs that the kernel has registered in sysfs.

use super::{Class, Host, Pmu};

const DEVICES: &str = "bus/event_source/devices";

impl Host {
    /// The name of every PMU, sorted so that `amd_umc_2` comes before `amd_umc_10`.
    pub fn pmu_names(&self) -> &[String] {
        self.pmu_names.get_or_init(|| {
            let mut names = self.list(DEVICES);
            names.sort_by_cached_key(|name| {
                let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
                (stem.to_owned(), name.len())
            });
            names
        })
    }

    pub fn pmu(&self, name: &str) -> Option<Pmu> {
        let dir = format!("{DEVICES}/{name}");
        let kind = self.read(&format!("{dir}/type"))?.parse().ok()?;

        // An uncore PMU lists the CPUs that read it. A core PMU lists those that it covers, unless
        // it covers them all and is called `cpu`.
        let (class, cpus) = if let Some(owners) = self.read_cpus(&format!("{dir}/cpumask")) {
            (Class::Uncore, Some(owners))
        } else if let Some(covered) = self.read_cpus(&format!("{dir}/cpus")) {
            (Class::Core, Some(covered))
        } else if name == "cpu" {
            (Class::Core, None)
        } else {
            (Class::Software, None)
        };

        let mut pmu = Pmu::new(name, Some(kind), class, None).in_sysfs(self.path(&dir)?, cpus);
        if class == Class::Core {
            pmu.kinds_of_core = self.core_pmu_names().len();
            if let Some(first) = pmu.cpus.as_ref().and_then(|cpus| cpus.first()) {
                pmu.cpu_id = self.id_of(first);
            }
        }
        if class != Class::Software && pmu.cpu_id.is_none() {
            pmu.cpu_id = self.id().cloned();
        }
        Some(pmu)
    }

    /// The PMUs that count on the cores: one, or one for each kind of core that is online.
    pub fn core_pmu_names(&self) -> Vec<&str> {
        let mut names = self.registered_core_pmu_names();
        names.retain(|name| !self.is_offline(name));
        names
    }

    /// Whether `pmu` is a core PMU with no CPU online. Intel's driver registers a PMU for each kind
    /// of core that the model can have, even if this chip has none or the firmware disabled them.
    pub fn is_offline(&self, pmu: &str) -> bool {
        let cpus = self.read(&format!("{DEVICES}/{pmu}/cpus"));
        cpus.is_some_and(|cpus| cpus.is_empty())
    }

    /// Every core PMU that the kernel has registered, with or without CPUs.
    pub fn registered_core_pmu_names(&self) -> Vec<&str> {
        if self.exists(&format!("{DEVICES}/cpu")) {
            return vec!["cpu"];
        }
        let names = self.pmu_names().iter().map(String::as_str);
        names
            .filter(|name| self.exists(&format!("{DEVICES}/{name}/cpus")))
            .collect()
    }
}
