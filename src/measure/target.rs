//! Turns `-a`, `-C`, `-p`, `-t`, `-G` and `--per-*` into sites and buckets.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;

use anyhow::{Context, Error, Result, bail};

use crate::events::{Coverage, Request};
use crate::host::cgroup::Hierarchy;
use crate::host::{Class, CpuList, Host, Level, tasks};
use crate::measure::counters::{Scope, Sites};
use crate::process::Settings;
use crate::results::{Aggregation, Row, Target};
use crate::sys::{CgroupFolder, Errno, Pid, TaskEnd};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Grouping {
    #[default]
    Global,
    Thread,
    Cpus(Level),
}

pub fn coverage(target: &Target, host: &Host, grouping: Grouping) -> Coverage {
    let splits_a_core = |cpus: &CpuList| {
        let cores: Vec<_> = cpus
            .iter()
            .map(|cpu| host.domain(cpu, Level::Core).0)
            .collect();
        host.online().iter().any(|other| {
            !cpus.contains(other) && cores.contains(&host.domain(other, Level::Core).0)
        })
    };
    match target {
        Target::Cpus(cpus) if grouping != Grouping::Thread => Coverage {
            target_cpu: true,
            core_wide: grouping != Grouping::Cpus(Level::Cpu)
                && !cpus.as_ref().is_some_and(splits_a_core),
        },
        _ => Coverage::default(),
    }
}

pub struct Located {
    pub sites: Sites,
    pub aggregation: Aggregation,
    pub buckets: Vec<Row>,
    /// One for each process or thread that was named and is still alive.
    pub endings: Vec<TaskEnd>,
}

pub fn locate(host: &Host, settings: &Settings, request: &Request) -> Result<Located> {
    let (per_thread, mut endings) = (settings.grouping == Grouping::Thread, Vec::new());
    let (scope, buckets) = match &settings.target {
        Target::Command | Target::CallingThread => (Scope::Command, everything(1)),
        Target::Tasks { processes, threads } => {
            let mut all = threads.clone();
            for (id, is_process) in processes
                .iter()
                .map(|&pid| (pid, true))
                .chain(threads.iter().map(|&tid| (tid, false)))
            {
                let Some(process) = tasks::process_of(id) else {
                    bail!(
                        "there is no {} {id}",
                        if is_process { "process" } else { "thread" }
                    )
                };
                all.extend(if is_process {
                    tasks::threads(process)
                } else {
                    Vec::new()
                });
                match if is_process {
                    TaskEnd::of_process(process)
                } else {
                    TaskEnd::of_thread(id)
                } {
                    Ok(ending) => endings.push(ending),
                    // Opening the counters meets the same denial, and explains it.
                    Err(errno) if errno == Errno::SRCH || crate::sys::is_denial(errno) => {}
                    Err(Errno::NOSYS) if !is_process => {}
                    Err(errno) => bail!("cannot watch for the end of task {id}: {errno}"),
                }
            }
            by_thread(all, per_thread)
        }
        Target::Cpus(_) if per_thread => by_thread(
            tasks::processes()
                .into_iter()
                .flat_map(tasks::threads)
                .collect(),
            true,
        ),
        Target::Cpus(chosen) => by_cpu(host, chosen.as_ref(), settings.grouping)?,
    };
    let aggregation = match settings.grouping {
        Grouping::Global => Aggregation::Global,
        Grouping::Thread => Aggregation::Thread,
        Grouping::Cpus(Level::Cpu) => Aggregation::Cpu,
        Grouping::Cpus(Level::Core) => Aggregation::Core,
        Grouping::Cpus(Level::Cluster) => Aggregation::Cluster,
        Grouping::Cpus(Level::Cache(_)) => Aggregation::Cache,
        Grouping::Cpus(Level::Die) => Aggregation::Die,
        Grouping::Cpus(Level::Socket) => Aggregation::Socket,
        Grouping::Cpus(Level::Node) => Aggregation::Node,
    };
    let mut domains = HashMap::new();
    if matches!(settings.target, Target::Cpus(Some(_))) {
        for part in request
            .columns
            .iter()
            .flat_map(|column| &column.event.parts)
        {
            if let Some(owners) = part
                .pmu
                .cpus
                .as_ref()
                .filter(|_| part.pmu.class == Class::Uncore)
            {
                domains
                    .entry(part.pmu.name.clone())
                    .or_insert_with(|| host.sharers(owners));
            }
        }
    }
    let best_effort = per_thread && matches!(settings.target, Target::Cpus(_));
    Ok(Located {
        sites: Sites {
            scope,
            cgroups: open_cgroups(request)?,
            domains,
            inherit: !settings.no_inherit,
            best_effort,
        },
        aggregation,
        buckets,
        endings,
    })
}

/// The sites of a target, for trying events without counting them.
pub fn sites(host: &Host, target: Target) -> Result<Sites> {
    locate(
        host,
        &Settings {
            target,
            ..Settings::default()
        },
        &Request::default(),
    )
    .map(|located| located.sites)
}

impl Located {
    /// The processes' threads as they are now. A repeat opens its counters anew, and so inherits
    /// nothing from the threads that were listed for the last.
    pub fn current_sites(&self, settings: &Settings) -> Option<Sites> {
        let Target::Tasks { processes, threads } = &settings.target else {
            return None;
        };
        // With a row for each thread, the rows say which were counted.
        (settings.grouping == Grouping::Global).then(|| {
            let all = processes
                .iter()
                .flat_map(|&pid| tasks::threads(pid))
                .chain(threads.iter().copied());
            Sites {
                scope: by_thread(all.collect(), false).0,
                ..self.sites.clone()
            }
        })
    }
}

fn everything(size: usize) -> Vec<Row> {
    vec![Row {
        label: String::new(),
        size: size as u32,
    }]
}

/// The threads are listed once. A second look would count twice those that had inherited by then.
fn by_thread(mut threads: Vec<Pid>, per_thread: bool) -> (Scope, Vec<Row>) {
    threads.sort_unstable();
    threads.dedup();
    let bucket = |&tid: &Pid| Row {
        label: format!("{}-{tid}", tasks::name(tid).unwrap_or_default()),
        size: 1,
    };
    let buckets = if per_thread {
        threads.iter().map(bucket).collect()
    } else {
        everything(threads.len())
    };
    (
        Scope::Threads(
            threads
                .into_iter()
                .enumerate()
                .map(|(index, tid)| (tid, if per_thread { index } else { 0 }))
                .collect(),
        ),
        buckets,
    )
}

fn by_cpu(host: &Host, chosen: Option<&CpuList>, grouping: Grouping) -> Result<(Scope, Vec<Row>)> {
    let online = host.online();
    let cpus = chosen.unwrap_or(online);
    if online.first().is_none() {
        bail!("sysfs does not list the online CPUs; is /sys mounted?");
    }
    if let Some(cpu) = cpus.iter().find(|&cpu| !online.contains(cpu)) {
        bail!("CPU {cpu} is not online; the online CPUs are {online}");
    }
    let Grouping::Cpus(level) = grouping else {
        return Ok((
            Scope::Cpus(cpus.iter().map(|cpu| (cpu, 0)).collect()),
            everything(cpus.as_slice().len()),
        ));
    };
    let mut domains: BTreeMap<([i64; 4], String), Vec<u32>> = BTreeMap::new();
    cpus.iter().for_each(|cpu| {
        domains
            .entry(host.domain(cpu, level))
            .or_default()
            .push(cpu)
    });
    let sites = domains
        .values()
        .enumerate()
        .flat_map(|(bucket, cpus)| cpus.iter().map(move |&cpu| (cpu, bucket)))
        .collect();
    Ok((
        Scope::Cpus(sites),
        domains
            .into_iter()
            .map(|((_, label), cpus)| Row {
                label,
                size: cpus.len() as u32,
            })
            .collect(),
    ))
}

fn open_cgroups(request: &Request) -> Result<HashMap<String, CgroupFolder>> {
    let mut names = request
        .columns
        .iter()
        .filter_map(|column| column.cgroup.as_ref())
        .peekable();
    let mut opened = HashMap::new();
    if names.peek().is_some() {
        let hierarchy = Hierarchy::find().map_err(Error::msg)?;
        for name in names {
            if !opened.contains_key(name) {
                let path = hierarchy.path(name).map_err(Error::msg)?;
                opened.insert(
                    name.clone(),
                    File::open(&path)
                        .with_context(|| format!("cannot open {}", path.display()))?
                        .into(),
                );
            }
        }
    }
    Ok(opened)
}
