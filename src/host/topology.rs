//! Which core, socket, cache or node a CPU belongs to.

use std::collections::HashMap;

use super::{CpuList, Host, names_in};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Cpu,
    Core,
    Cluster,
    /// A cache level; `None` is the highest.
    Cache(Option<u32>),
    Die,
    Socket,
    Node,
}

impl Host {
    /// The numbers that sort `cpu`'s domain at this level, and perf's label for it.
    pub fn domain(&self, cpu: u32, level: Level) -> ([i64; 4], String) {
        let number = |file: &str| {
            self.read_cpu(cpu, file)
                .and_then(|text| text.parse::<i64>().ok())
        };
        // Kernels report -1, or nothing, for a level that the machine does not have.
        let id = |name: &str| number(&format!("topology/{name}_id")).unwrap_or(0).max(0);
        let within_die = |kind: i64, own: i64, label: String| {
            let (socket, die) = (id("physical_package"), id("die"));
            ([socket, die, kind, own], format!("S{socket}-D{die}{label}"))
        };
        let alone = |prefix: &str, own: i64| ([own, 0, 0, 0], format!("{prefix}{own}"));
        match level {
            Level::Cpu => alone("CPU", cpu.into()),
            Level::Socket => alone("S", id("physical_package")),
            Level::Node => alone("N", self.node_of(cpu)),
            Level::Die => within_die(0, 0, String::new()),
            Level::Core => {
                // Device trees number cores from 0 within each cluster, so the id alone may repeat.
                let siblings = self
                    .first_of(cpu, "topology/thread_siblings_list")
                    .unwrap_or(0);
                let core = id("core");
                within_die(core, siblings, format!("-C{core}"))
            }
            Level::Cluster => within_die(0, id("cluster"), format!("-CLS{}", id("cluster"))),
            Level::Cache(wanted) => {
                let levels = (0..).map_while(|index| {
                    Some((number(&format!("cache/index{index}/level"))?, index))
                });
                let found = levels
                    .filter(|&(level, _)| wanted.is_none_or(|wanted| level == i64::from(wanted)))
                    .max();
                // perf names a cache after the first CPU that shares it.
                let (level, first) = match found {
                    Some((level, index)) => (
                        level,
                        self.first_of(cpu, &format!("cache/index{index}/shared_cpu_list"))
                            .unwrap_or(0),
                    ),
                    None => (wanted.map_or(0, i64::from), 0),
                };
                within_die(level, first, format!("-L{level}-ID{first}"))
            }
        }
    }

    fn first_of(&self, cpu: u32, file: &str) -> Option<i64> {
        self.read_cpu(cpu, file)?
            .parse::<CpuList>()
            .ok()?
            .first()
            .map(i64::from)
    }

    fn node_of(&self, cpu: u32) -> i64 {
        let names = self
            .sysfs
            .as_ref()
            .map(|root| names_in(root.join(format!("devices/system/cpu/cpu{cpu}"))));
        names
            .iter()
            .flatten()
            .find_map(|name| name.strip_prefix("node")?.parse().ok())
            .unwrap_or(0)
    }

    /// One online CPU of each domain at this level.
    pub fn one_cpu_per(&self, level: Level) -> CpuList {
        let mut seen = std::collections::HashSet::new();
        self.online()
            .iter()
            .filter(|&cpu| seen.insert(self.domain(cpu, level).0))
            .collect()
    }

    /// The CPUs that share each domain of an uncore PMU, by the CPU that owns the domain.
    ///
    /// sysfs lists only the owners. The domains are those of the level that has one owner in each.
    pub fn sharers(&self, owners: &CpuList) -> HashMap<u32, CpuList> {
        if let [only] = owners.as_slice() {
            return HashMap::from([(*only, self.online().clone())]);
        }
        for level in [
            Level::Socket,
            Level::Die,
            Level::Node,
            Level::Cache(None),
            Level::Cluster,
            Level::Core,
        ] {
            let mut domains: HashMap<[i64; 4], Vec<u32>> = HashMap::new();
            for cpu in self.online().iter() {
                domains
                    .entry(self.domain(cpu, level).0)
                    .or_default()
                    .push(cpu);
            }
            let mut by_owner = HashMap::new();
            for cpus in domains.values() {
                if let [owner] = cpus
                    .iter()
                    .copied()
                    .filter(|&cpu| owners.contains(cpu))
                    .collect::<Vec<_>>()[..]
                {
                    by_owner.insert(owner, cpus.iter().copied().collect());
                }
            }
            if by_owner.len() == domains.len() {
                return by_owner;
            }
        }
        HashMap::new()
    }

    pub fn smt_on(&self) -> bool {
        match self.read("devices/system/cpu/smt/active") {
            Some(active) => active == "1",
            None => self.one_cpu_per(Level::Core) != *self.online(),
        }
    }
}
