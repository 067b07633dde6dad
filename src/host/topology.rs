//! Which core, socket, cache or node a CPU belongs to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::File;

use super::{CpuList, Host};

/// A way of dividing a machine's CPUs into domains.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TopologyLevel {
    Cpu,
    Core,
    Cluster,
    /// The CPUs that share a cache of this level. `None` is the highest level.
    Cache(Option<u32>),
    Die,
    Socket,
    Node,
}

/// One core, socket, cache or node. Domains of one level sort in the order that perf prints them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Domain {
    /// The numbers that identify it, from the outermost in.
    place: [i64; 4],
    /// perf's name for it, such as `S0-D0-C3`.
    pub label: String,
}

impl Domain {
    fn numbered(prefix: &str, number: i64) -> Self {
        Self {
            place: [number, 0, 0, 0],
            label: format!("{prefix}{number}"),
        }
    }

    /// A domain within this die.
    fn within(mut self, place: [i64; 2], suffix: &str) -> Self {
        self.place[2..].copy_from_slice(&place);
        self.label += suffix;
        self
    }
}

impl Host {
    /// The list of online CPUs as an open file, which gives the current list at each read.
    pub fn open_online_list(&self) -> Option<File> {
        File::open(self.path("devices/system/cpu/online")?).ok()
    }

    /// The domain of this level that `cpu` belongs to.
    pub fn domain(&self, cpu: u32, level: TopologyLevel) -> Domain {
        match level {
            TopologyLevel::Cpu => Domain::numbered("CPU", cpu.into()),
            TopologyLevel::Socket => {
                Domain::numbered("S", self.topology_id(cpu, "physical_package"))
            }
            TopologyLevel::Node => Domain::numbered("N", self.node_of(cpu)),
            TopologyLevel::Die => self.die_of(cpu),
            TopologyLevel::Core => {
                // Device trees number cores from 0 within each cluster, so the id alone may repeat.
                let first_thread = self.first_cpu_in(cpu, "topology/thread_siblings_list");
                let core = self.topology_id(cpu, "core");
                self.die_of(cpu)
                    .within([core, first_thread], &format!("-C{core}"))
            }
            TopologyLevel::Cluster => {
                let cluster = self.topology_id(cpu, "cluster");
                self.die_of(cpu)
                    .within([0, cluster], &format!("-CLS{cluster}"))
            }
            TopologyLevel::Cache(wanted) => {
                let wanted = wanted.map(i64::from);
                let (level, first) = self
                    .cache_of(cpu, wanted)
                    .unwrap_or((wanted.unwrap_or(0), 0));
                self.die_of(cpu)
                    .within([level, first], &format!("-L{level}-ID{first}"))
            }
        }
    }

    fn number(&self, cpu: u32, file: &str) -> Option<i64> {
        self.read_cpu(cpu, file)?.parse().ok()
    }

    /// Kernels report -1, or nothing, for a level that the machine does not have. That is 0 here.
    fn topology_id(&self, cpu: u32, level: &str) -> i64 {
        self.number(cpu, &format!("topology/{level}_id"))
            .unwrap_or(0)
            .max(0)
    }

    /// The first CPU of a list in one of `cpu`'s files, or 0 if there is no list.
    fn first_cpu_in(&self, cpu: u32, file: &str) -> i64 {
        let cpus = self
            .cpu_list(&format!("cpu{cpu}/{file}"))
            .unwrap_or_default();
        cpus.first().map_or(0, i64::from)
    }

    fn die_of(&self, cpu: u32) -> Domain {
        let socket = self.topology_id(cpu, "physical_package");
        let die = self.topology_id(cpu, "die");
        Domain {
            place: [socket, die, 0, 0],
            label: format!("S{socket}-D{die}"),
        }
    }

    /// Whether any online CPU has a cache of this level, or with `None` of any.
    pub fn has_cache(&self, level: Option<u32>) -> bool {
        let mut cpus = self.online().iter();
        cpus.any(|cpu| self.cache_of(cpu, level.map(i64::from)).is_some())
    }

    /// The level of `cpu`'s cache, and the first CPU that shares it, after which perf names it.
    fn cache_of(&self, cpu: u32, wanted: Option<i64>) -> Option<(i64, i64)> {
        let mut caches = Vec::new();
        for index in 0.. {
            let Some(level) = self.number(cpu, &format!("cache/index{index}/level")) else {
                break;
            };
            if wanted.is_none_or(|wanted| level == wanted) {
                caches.push((level, index));
            }
        }
        let (level, index) = caches.into_iter().max()?;
        let sharers = format!("cache/index{index}/shared_cpu_list");
        Some((level, self.first_cpu_in(cpu, &sharers)))
    }

    fn node_of(&self, cpu: u32) -> i64 {
        let names = self.list(&format!("devices/system/cpu/cpu{cpu}"));
        let node = names
            .iter()
            .find_map(|name| name.strip_prefix("node")?.parse().ok());
        node.unwrap_or(0)
    }

    /// The online CPUs of each core that has more than one.
    pub fn cores_with_threads(&self) -> Vec<CpuList> {
        let mut cores: BTreeMap<Domain, Vec<u32>> = BTreeMap::new();
        for cpu in self.online().iter() {
            let core = self.domain(cpu, TopologyLevel::Core);
            cores.entry(core).or_default().push(cpu);
        }
        let shared = cores.into_values().filter(|cpus| cpus.len() > 1);
        shared.map(CpuList::from_iter).collect()
    }

    /// One online CPU of each domain at this level.
    pub fn one_cpu_per(&self, level: TopologyLevel) -> CpuList {
        let mut seen = HashSet::new();
        let mut cpus = Vec::new();
        for cpu in self.online().iter() {
            if seen.insert(self.domain(cpu, level)) {
                cpus.push(cpu);
            }
        }
        CpuList::from_iter(cpus)
    }

    /// The CPUs that share each domain of an uncore PMU, by the CPU that owns the domain.
    ///
    /// sysfs lists only the owners. The domains are those of the level that has one owner in each.
    pub fn sharers(&self, owners: &CpuList) -> HashMap<u32, CpuList> {
        use TopologyLevel::{Cache, Cluster, Core, Die, Node, Socket};
        if let [only] = owners.as_slice() {
            return HashMap::from([(*only, self.online().clone())]);
        }
        for level in [Socket, Die, Node, Cache(None), Cluster, Core] {
            if let Some(sharers) = self.sharers_at(level, owners) {
                return sharers;
            }
        }
        HashMap::new()
    }

    /// The CPUs of each domain of `level` by its owner, if each has exactly one of `owners`.
    fn sharers_at(&self, level: TopologyLevel, owners: &CpuList) -> Option<HashMap<u32, CpuList>> {
        let mut domains: HashMap<Domain, Vec<u32>> = HashMap::new();
        for cpu in self.online().iter() {
            domains
                .entry(self.domain(cpu, level))
                .or_default()
                .push(cpu);
        }
        let mut by_owner = HashMap::new();
        for cpus in domains.into_values() {
            let own: Vec<u32> = owners.iter().filter(|owner| cpus.contains(owner)).collect();
            let [owner] = own[..] else {
                return None;
            };
            by_owner.insert(owner, CpuList::from_iter(cpus));
        }
        Some(by_owner)
    }

    /// Whether some core is running more than one hardware thread.
    pub fn smt_on(&self) -> bool {
        match self.read("devices/system/cpu/smt/active") {
            Some(active) => active == "1",
            None => self.one_cpu_per(TopologyLevel::Core) != *self.online(),
        }
    }
}
