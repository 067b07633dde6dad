//! Turns a target into the sites at which groups are opened, and the rows that they add to.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io;
use std::path::PathBuf;

use index_vec::index_vec;

use super::counters::{OpenError, Scope, Sites};
use super::processes::ProcessRows;
use super::{Program, Settings};
use crate::events::{Extent, Request};
use crate::host::cgroup::{CgroupError, Hierarchy};
use crate::host::{Class, CpuList, Host, Procfs, TopologyLevel};
use crate::results::{Aggregation, Row, RowId, Rows, Target};
use crate::sys::{CgroupFolder, Errno, Pid, TaskEnd, is_denial};

/// What gets a row of its own.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum RowsBy {
    /// Nothing does: all is summed in one row.
    #[default]
    Global,
    Thread,
    Process,
    Cpus(TopologyLevel),
}

impl RowsBy {
    pub fn is_task(self) -> bool {
        matches!(self, Self::Thread | Self::Process)
    }
}

/// Why a target could not be found.
#[derive(Debug, thiserror::Error)]
pub enum TargetError {
    #[error("there is no process {0}")]
    NoProcess(Pid),
    #[error("there is no thread {0}")]
    NoThread(Pid),
    #[error("cannot watch for the end of task {task}: {errno}")]
    CannotWatch { task: Pid, errno: Errno },
    #[error("/proc is that of another pid namespace, so its ids are of other tasks")]
    ForeignProcfs,
    #[error("sysfs does not list the online CPUs")]
    NoCpusListed,
    #[error("no CPU was chosen")]
    NoCpusChosen,
    #[error("CPU {cpu} is not online; the online CPUs are {online}")]
    Offline { cpu: u32, online: CpuList },
    #[error("{0}")]
    NoCgroup(CgroupError),
    #[error("cannot open {}: {error}", path.display())]
    CgroupUnreadable { path: PathBuf, error: io::Error },
}

/// What a formula's literals say of the target.
pub fn extent(target: &Target, host: &Host, rows_by: RowsBy) -> Extent {
    let Target::Cpus(chosen) = target else {
        return Extent::default();
    };
    if rows_by.is_task() {
        return Extent::default();
    }
    let splits_a_core = |cpus: &CpuList| {
        let core_of = |cpu| host.domain(cpu, TopologyLevel::Core);
        let cores: Vec<_> = cpus.iter().map(core_of).collect();
        host.online()
            .iter()
            .any(|other| !cpus.contains(other) && cores.contains(&core_of(other)))
    };
    let core_wide =
        rows_by != RowsBy::Cpus(TopologyLevel::Cpu) && !chosen.as_ref().is_some_and(splits_a_core);
    Extent {
        target_cpu: true,
        core_wide,
    }
}

/// A target that has been found on the machine.
pub(super) struct Located {
    pub sites: Sites,
    pub aggregation: Aggregation,
    pub rows: Rows,
    /// This is empty unless each process has a row.
    process_rows: ProcessRows,
    /// One for each process or thread that was named and is still alive.
    pub task_ends: Vec<TaskEnd>,
}

const ONLY_ROW: RowId = RowId::from_raw_unchecked(0);

pub(super) fn locate(
    host: &Host,
    settings: &Settings,
    request: &Request,
) -> Result<Located, TargetError> {
    let per_thread = settings.rows_by.is_task();
    let mut task_ends = Vec::new();
    let mut domains = HashMap::new();
    let lists_tasks = matches!(settings.target, Target::Tasks { .. })
        || per_thread && matches!(settings.target, Target::Cpus(_));
    if lists_tasks && host.procfs.is_of_another_namespace() {
        return Err(TargetError::ForeignProcfs);
    }
    let (mut scope, mut rows) = match &settings.target {
        Target::Command => (Scope::Command, one_row(1)),
        Target::CallingThread => by_thread(host, vec![0], false),
        Target::Tasks { processes, threads } => {
            // The watches come last, since with no descriptor left every task would seem to be gone.
            let whole_processes = check_ids(&host.procfs, processes, threads)?;
            let listed = threads_of(&host.procfs, processes, threads);
            let scope_and_rows = by_thread(host, listed, per_thread);
            task_ends = watch_task_ends(&whole_processes, threads)?;
            scope_and_rows
        }
        Target::Cpus(_) if per_thread => by_thread(
            host,
            host.procfs
                .processes()
                .into_iter()
                .flat_map(|process| host.procfs.threads(process))
                .collect(),
            true,
        ),
        Target::Cpus(None) => by_cpu(host, host.online(), settings.rows_by)?,
        Target::Cpus(Some(chosen)) => {
            domains = uncore_domains(host, request);
            by_cpu(host, chosen, settings.rows_by)?
        }
    };
    let mut process_rows = ProcessRows::default();
    if settings.traced {
        // Each task gets its row as it is found or born.
        rows.clear();
    } else if let (RowsBy::Process, Scope::Threads { threads, .. }) = (settings.rows_by, &scope) {
        let tids: Vec<Pid> = threads.iter().map(|&(tid, _)| tid).collect();
        (process_rows, rows) = ProcessRows::new(host, &tids);
        scope = process_rows.scope(host, tids);
    }
    let sites = Sites {
        scope,
        cgroups: open_cgroups(host, request)?,
        domains,
        inherit: settings.inherit,
        best_effort: per_thread && matches!(settings.target, Target::Cpus(_)),
    };
    Ok(Located {
        sites,
        aggregation: aggregation(settings.rows_by),
        rows,
        process_rows,
        task_ends,
    })
}

impl Located {
    /// The sites as they are now. A repeat opens its counters anew, and so inherits nothing from
    /// the threads that were listed for the last.
    pub fn current_sites(&self, host: &Host, settings: &Settings) -> Result<Sites, OpenError> {
        let mut sites = self.sites.clone();
        for (name, folder) in &mut sites.cgroups {
            if folder.is_removed() {
                *folder = CgroupFolder::open(folder.path())
                    .map_err(|_| OpenError::CgroupGone { name: name.clone() })?;
            }
        }
        if let Target::Tasks { processes, threads } = &settings.target {
            let list = || threads_of(&host.procfs, processes, threads);
            match settings.rows_by {
                RowsBy::Global => sites.scope = by_thread(host, list(), false).0,
                RowsBy::Process => sites.scope = self.process_rows.scope(host, list()),
                // With a row for each thread, the rows say which are counted.
                RowsBy::Thread | RowsBy::Cpus(_) => {}
            }
        }
        Ok(sites)
    }
}

impl Program {
    /// The target's threads that were born after each thread had been given a row.
    pub fn threads_without_rows(&self) -> Vec<Pid> {
        let (
            Target::Tasks { processes, threads },
            RowsBy::Thread,
            Scope::Threads { threads: known, .. },
        ) = (
            &self.settings.target,
            self.settings.rows_by,
            &self.located.sites.scope,
        )
        else {
            return Vec::new();
        };
        let known: HashSet<Pid> = known.iter().map(|&(tid, _)| tid).collect();
        let mut now = threads_of(&self.host.procfs, processes, threads);
        now.retain(|tid| !known.contains(tid));
        now
    }
}

fn aggregation(rows_by: RowsBy) -> Aggregation {
    match rows_by {
        RowsBy::Global => Aggregation::Global,
        RowsBy::Thread => Aggregation::Thread,
        RowsBy::Process => Aggregation::Process,
        RowsBy::Cpus(TopologyLevel::Cpu) => Aggregation::Cpu,
        RowsBy::Cpus(TopologyLevel::Core) => Aggregation::Core,
        RowsBy::Cpus(TopologyLevel::Cluster) => Aggregation::Cluster,
        RowsBy::Cpus(TopologyLevel::Cache(_)) => Aggregation::Cache,
        RowsBy::Cpus(TopologyLevel::Die) => Aggregation::Die,
        RowsBy::Cpus(TopologyLevel::Socket) => Aggregation::Socket,
        RowsBy::Cpus(TopologyLevel::Node) => Aggregation::Node,
    }
}

fn one_row(size: usize) -> Rows {
    index_vec![Row::new(String::new(), size as u32)]
}

pub(super) fn thread_row(host: &Host, tid: Pid) -> Row {
    Row::new(
        format!("{}-{tid}", host.procfs.thread_name(tid).unwrap_or_default()),
        1,
    )
}

/// Checks that every task is there, and gives the id of each process. As in perf, any thread's id
/// stands for its process.
fn check_ids(procfs: &Procfs, processes: &[Pid], threads: &[Pid]) -> Result<Vec<Pid>, TargetError> {
    let mut ids = Vec::new();
    for &task in processes {
        ids.push(
            procfs
                .process_of(task)
                .ok_or(TargetError::NoProcess(task))?,
        );
    }
    for &task in threads {
        procfs.process_of(task).ok_or(TargetError::NoThread(task))?;
    }
    Ok(ids)
}

fn watch_task_ends(processes: &[Pid], threads: &[Pid]) -> Result<Vec<TaskEnd>, TargetError> {
    let mut task_ends = Vec::new();
    for &task in processes {
        match TaskEnd::of_process(task) {
            Ok(end) => task_ends.push(end),
            Err(Errno::SRCH) => {}
            Err(errno) => return Err(TargetError::CannotWatch { task, errno }),
        }
    }
    for &task in threads {
        match TaskEnd::of_thread(task) {
            Ok(end) => task_ends.push(end),
            // A thread is watched through an event, so opening the counters meets the same refusal
            // and explains it.
            Err(errno) if is_denial(errno) || matches!(errno, Errno::SRCH | Errno::NOSYS) => {}
            Err(errno) => return Err(TargetError::CannotWatch { task, errno }),
        }
    }
    Ok(task_ends)
}

/// The threads are listed once. A second look would count twice those that had inherited by then.
fn threads_of(procfs: &Procfs, processes: &[Pid], threads: &[Pid]) -> Vec<Pid> {
    let mut all = threads.to_vec();
    for &process in processes {
        all.extend(procfs.threads(process));
    }
    all
}

fn by_thread(host: &Host, mut tids: Vec<Pid>, per_thread: bool) -> (Scope, Rows) {
    tids.sort_unstable();
    tids.dedup();
    let mut rows = if per_thread {
        Rows::new()
    } else {
        one_row(tids.len())
    };
    let mut threads = Vec::with_capacity(tids.len());
    for tid in tids {
        let row = if per_thread {
            rows.push(thread_row(host, tid))
        } else {
            ONLY_ROW
        };
        threads.push((tid, row));
    }
    // With a row for each thread, a shared counter belongs in none of them.
    (
        Scope::Threads {
            threads,
            with_uncore: rows.len() == 1,
        },
        rows,
    )
}

fn by_cpu(host: &Host, cpus: &CpuList, rows_by: RowsBy) -> Result<(Scope, Rows), TargetError> {
    let online = host.online();
    if online.first().is_none() {
        return Err(TargetError::NoCpusListed);
    }
    if cpus.first().is_none() {
        return Err(TargetError::NoCpusChosen);
    }
    if let Some(cpu) = cpus.iter().find(|&cpu| !online.contains(cpu)) {
        return Err(TargetError::Offline {
            cpu,
            online: online.clone(),
        });
    }
    let RowsBy::Cpus(level) = rows_by else {
        let scope = Scope::Cpus(cpus.iter().map(|cpu| (cpu, ONLY_ROW)).collect());
        return Ok((scope, one_row(cpus.as_slice().len())));
    };

    let mut domains: BTreeMap<_, Vec<u32>> = BTreeMap::new();
    for cpu in cpus.iter() {
        domains
            .entry(host.domain(cpu, level))
            .or_default()
            .push(cpu);
    }
    let mut rows = Rows::new();
    let mut sites = Vec::new();
    for (domain, members) in domains {
        let row = rows.push(Row::new(domain.label, members.len() as u32));
        sites.extend(members.into_iter().map(|cpu| (cpu, row)));
    }
    Ok((Scope::Cpus(sites), rows))
}

/// For each uncore PMU of the request, the CPUs that share each of its domains.
fn uncore_domains(host: &Host, request: &Request) -> HashMap<String, HashMap<u32, CpuList>> {
    let socket_of = |cpu| host.domain(cpu, TopologyLevel::Socket);
    let mut domains = HashMap::new();
    for part in request
        .columns
        .iter()
        .flat_map(|column| &column.event.parts)
    {
        let (Class::Uncore, Some(owners)) = (part.pmu.class, &part.pmu.cpus) else {
            continue;
        };
        domains.entry(part.pmu.name.clone()).or_insert_with(|| {
            let mut sharers = host.sharers(owners);
            // A PMU with one owner need not serve the whole machine: AMD has one for each memory
            // controller of each socket.
            for (&owner, cpus) in &mut sharers {
                *cpus = cpus
                    .iter()
                    .filter(|&cpu| socket_of(cpu) == socket_of(owner))
                    .collect();
            }
            sharers
        });
    }
    domains
}

fn open_cgroups(
    host: &Host,
    request: &Request,
) -> Result<HashMap<String, CgroupFolder>, TargetError> {
    let names: Vec<&String> = request
        .columns
        .iter()
        .filter_map(|column| column.cgroup.as_ref())
        .collect();
    let mut folders = HashMap::new();
    if names.is_empty() {
        return Ok(folders);
    }
    let hierarchy = Hierarchy::find(&host.procfs).map_err(TargetError::NoCgroup)?;
    for name in names {
        if folders.contains_key(name) {
            continue;
        }
        let path = hierarchy.path(name).map_err(TargetError::NoCgroup)?;
        let folder = CgroupFolder::open(&path)
            .map_err(|error| TargetError::CgroupUnreadable { path, error })?;
        folders.insert(name.clone(), folder);
    }
    Ok(folders)
}
