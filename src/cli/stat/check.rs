//! Checks that `stat`'s flags go together, and turns them into [`Options`].

use std::ffi::OsString;

use anyhow::{Result, bail, ensure};

use super::args::{Args, OutputArgs, RowArgs, TargetArgs, TimingArgs};
use super::destination::Destination;
use super::{Options, ShellHooks, process_names};
use crate::cli::events::Positions;
use crate::cli::{Environment, Name, perf};
use crate::events::Query;
use crate::host::{CpuList, Procfs, TopologyLevel};
use crate::measure::{RowsBy, Settings, Start, Timing};
use crate::results::{Note, Target, View};
use crate::sys::Pid;
use crate::text::listing;
use crate::time::Nanos;

impl Args {
    /// `words` is the whole command line.
    pub fn check(mut self, positions: &Positions, words: &[OsString]) -> Result<Options> {
        self.refuse_perfs_subcommands(words)?;
        let name = Name::of(words.first());
        let has_command = !self.command.is_empty();
        // The traffic of a port is no one command's.
        self.target.all_cpus |= self.studies.iostat.is_some();
        let target = self.target.target(has_command, name)?;
        let rows_by = self.rows.rows_by(&target)?;
        let timing = self.timing.timing()?;
        let repeats = self.timing.repeats(has_command, timing)?;
        if self.events.exact {
            ensure!(
                has_command && !matches!(target, Target::Tasks { .. }),
                "--exact reruns a command, so it needs one, and cannot go with -p or -t"
            );
            ensure!(
                timing.interval.is_none(),
                "--exact counts events in separate runs, whose intervals do not line up; leave out -I or --exact"
            );
        }
        ensure!(
            !rows_by.is_task() || !self.target.has_cgroups(),
            "cgroups are counted on CPUs, so they cannot go with --per-thread or --per-process"
        );
        self.format.check_rows(rows_by.is_task())?;
        let traced = self.target.is_traced(&target, rows_by, has_command)?;

        let notes = self.idle_flags(&target, timing);
        let manners = self.manners(name, repeats);
        let shown_repeats = if manners.prints_each_run {
            Some(1)
        } else {
            repeats
        };
        let view = self.format.over(View {
            intervals: timing.interval.is_some(),
            repeats: shown_repeats != Some(1),
            runs_asked: match shown_repeats {
                Some(1) => None,
                Some(runs) => Some(runs),
                None => Some(0),
            },
            marks: true,
            table: self.timing.table,
            // As in perf: most of a machine's threads sleep.
            hide_zeros: rows_by.is_task() && matches!(target, Target::Cpus(_)),
            cpu_times: target == Target::Command,
            ..View::default()
        });
        let split = self.region_split(&target, timing)?;
        let subject = match (&target, &self.target.cpu) {
            // perf repeats the list as it was typed.
            (Target::Cpus(_), Some(typed)) if name == Name::Perf => format!("'CPU(s) {typed}'"),
            _ => subject(&target, &self.command),
        };
        let mut settings = Settings {
            subject,
            rows_by,
            has_command,
            inherit: !self.target.no_inherit,
            traced,
            exact: self.events.exact,
            ungrouped: self.events.no_group,
            anchored: !self.events.no_anchors,
            view,
            ..Settings::of(target)
        };
        if let Some(split) = split {
            settings = settings.for_regions(split);
            settings.functions = super::functions::parse(&self.function)?;
        }
        let mut query = Query {
            each_cgroup: self.target.for_each_cgroup,
            nothing: self.null,
            unmerged: self.rows.no_merge,
            sums_cores: self.rows.percore_show_thread,
            ..self.events.query(positions)?
        };
        self.studies.add_to(&mut query);
        positions.add_cgroups(&self.target.cgroup, &mut query)?;
        Ok(Options {
            command: self.command,
            events: self.events,
            query,
            settings,
            timing,
            repeats,
            manners,
            studies: self.studies,
            control: self.timing.control,
            hooks: ShellHooks {
                pre: self.timing.pre,
                post: self.timing.post,
                post_follows_failure: name == Name::Pmuctl,
                sync: self.timing.sync,
            },
            format: self.format.format(name),
            destination: self.output.destination(),
            save: self.output.save,
            prometheus: self.output.prometheus,
            verbose: self.output.verbose > 0,
            notes,
        })
    }

    /// Without `--`, these would be run as commands, where perf takes them for its own.
    fn refuse_perfs_subcommands(&self, words: &[OsString]) -> Result<()> {
        if let Some(verb) = self.command.first()
            && (verb == "record" || verb == "report")
            && !words.iter().any(|word| word == "--")
        {
            bail!(
                "`perf stat {}` is not supported; use `pmuctl stat --save FILE` and `pmuctl report FILE`",
                verb.display()
            );
        }
        Ok(())
    }
}

impl Options {
    /// Counts those CPUs of `-C` that are online, as perf does. If none is, the count is still refused.
    pub fn leave_out_offline_cpus(&mut self, environment: &Environment) -> Result<()> {
        let Target::Cpus(Some(chosen)) = &mut self.settings.target else {
            return Ok(());
        };
        let catalog = environment.catalog_without_warnings(None)?;
        let is_online = |cpu: &u32| catalog.host.online().contains(*cpu);
        let online: CpuList = chosen.iter().filter(is_online).collect();
        if online.first().is_some() && online != *chosen {
            self.notes.push(Note::Warning(format!(
                "-C names CPUs that are not online, so of {chosen} the counts are for {online}"
            )));
            *chosen = online;
        }
        Ok(())
    }
}

impl TargetArgs {
    pub(super) fn has_cpus(&self) -> bool {
        self.all_cpus || self.cpu.is_some()
    }

    fn has_cgroups(&self) -> bool {
        !self.cgroup.is_empty() || !self.for_each_cgroup.is_empty()
    }

    /// A command of pmuctl's own is traced if its tasks are to have rows, and others only on request.
    fn is_traced(&self, target: &Target, rows_by: RowsBy, has_command: bool) -> Result<bool> {
        let is_attached = matches!(target, Target::Tasks { .. });
        if self.trace {
            ensure!(
                rows_by.is_task(),
                "--trace gives new tasks rows of their own, so it needs --per-thread or --per-process"
            );
            ensure!(is_attached || has_command, "--trace needs -p or -t");
        }
        Ok(self.trace || rows_by.is_task() && has_command && !is_attached)
    }

    fn target(&self, has_command: bool, name: Name) -> Result<Target> {
        let cpus = match &self.cpu {
            Some(typed) => Some(perf::read_cpus(typed, name)?),
            None => None,
        };
        ensure!(
            cpus.as_ref().is_none_or(|cpus| cpus.first().is_some()),
            "-C needs at least one CPU"
        );
        if !self.pid.is_empty() || !self.tid.is_empty() {
            ensure!(
                !self.has_cgroups(),
                "cgroups are counted on CPUs, so they cannot go with -p or -t"
            );
            return Ok(Target::Tasks {
                processes: process_names::processes(&self.pid, &Procfs::default())?,
                threads: process_names::threads(&self.tid)?,
            });
        }
        if self.has_cpus() || !has_command {
            return Ok(Target::Cpus(cpus));
        }
        ensure!(
            !self.has_cgroups(),
            "cgroups are counted on CPUs; add -a or -C"
        );
        Ok(Target::Command)
    }
}

impl RowArgs {
    fn rows_by(&self, target: &Target) -> Result<RowsBy> {
        let cache = TopologyLevel::Cache(self.per_cache.flatten());
        let mut chosen = vec![
            ("-A", self.no_aggr, RowsBy::Cpus(TopologyLevel::Cpu)),
            ("--per-thread", self.per_thread, RowsBy::Thread),
            ("--per-process", self.per_process, RowsBy::Process),
            (
                "--per-core",
                self.per_core,
                RowsBy::Cpus(TopologyLevel::Core),
            ),
            (
                "--per-cluster",
                self.per_cluster,
                RowsBy::Cpus(TopologyLevel::Cluster),
            ),
            ("--per-cache", self.per_cache.is_some(), RowsBy::Cpus(cache)),
            ("--per-die", self.per_die, RowsBy::Cpus(TopologyLevel::Die)),
            (
                "--per-socket",
                self.per_socket,
                RowsBy::Cpus(TopologyLevel::Socket),
            ),
            (
                "--per-node",
                self.per_node,
                RowsBy::Cpus(TopologyLevel::Node),
            ),
        ];
        chosen.retain(|(_, is_given, _)| *is_given);
        let (flag, rows_by) = match chosen[..] {
            [] => return Ok(RowsBy::Global),
            [(flag, _, rows_by)] => (flag, rows_by),
            _ => bail!(
                "{} cannot go together; choose one",
                listing(chosen.iter().map(|(flag, ..)| flag))
            ),
        };
        match (rows_by, target) {
            (RowsBy::Thread | RowsBy::Process, Target::Cpus(Some(_))) => {
                bail!("{flag} follows tasks on every CPU, so it cannot go with -C")
            }
            (RowsBy::Cpus(_), Target::Command | Target::Tasks { .. }) => {
                bail!("{flag} needs -a or -C")
            }
            _ => Ok(rows_by),
        }
    }
}

/// As in perf, 0 turns a time off.
fn length(time: Option<Nanos>) -> Option<Nanos> {
    time.filter(|time| !time.is_zero())
}

impl TimingArgs {
    fn timing(&self) -> Result<Timing> {
        let timing = Timing {
            start: self.delay.unwrap_or(Start::AtOnce),
            is_controlled: self.control.is_some(),
            interval: length(self.interval_print),
            interval_count: self.interval_count.filter(|&count| count > 0),
            timeout: length(self.timeout),
        };
        ensure!(
            timing.interval.is_some() || timing.interval_count.is_none(),
            "--interval-count needs -I"
        );
        Ok(timing)
    }

    /// How many runs to make; `None` for as many as there is time for.
    fn repeats(&self, has_command: bool, timing: Timing) -> Result<Option<u64>> {
        let repeats = self.repeat.unwrap_or(1);
        if repeats == 1 {
            ensure!(!self.table, "--table needs -r with more than one run");
        } else {
            let ends_by_itself =
                has_command || timing.timeout.is_some() || timing.interval_count.is_some();
            ensure!(ends_by_itself, "-r needs a command to repeat");
        }
        Ok((repeats > 0).then_some(repeats))
    }
}

impl OutputArgs {
    fn destination(&self) -> Destination {
        if self.quiet {
            return Destination::Nowhere;
        }
        match (&self.output, self.log_fd) {
            (Some(path), _) if path.as_os_str() != "-" => Destination::File {
                path: path.clone(),
                append: self.append,
            },
            (_, Some(fd)) => Destination::Descriptor(fd),
            _ => Destination::Stderr,
        }
    }
}

/// What the heading says was counted, in perf's words.
fn subject(target: &Target, command: &[OsString]) -> String {
    let ids = |ids: &[Pid]| ids.iter().map(Pid::to_string).collect::<Vec<_>>().join(",");
    match target {
        Target::Command | Target::CallingThread => {
            format!("'{}'", command.join(" ".as_ref()).to_string_lossy())
        }
        Target::Cpus(None) => "'system wide'".to_owned(),
        Target::Cpus(Some(cpus)) => format!("'CPU(s) {cpus}'"),
        Target::Tasks { processes, threads } if processes.is_empty() => {
            format!("thread id '{}'", ids(threads))
        }
        Target::Tasks { processes, threads } if threads.is_empty() => {
            format!("process id '{}'", ids(processes))
        }
        Target::Tasks { processes, threads } => {
            format!(
                "process id '{}' and thread id '{}'",
                ids(processes),
                ids(threads)
            )
        }
    }
}
