//! Keeps every thread's probes in step with the code that its process has mapped.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::CStr;
use std::sync::{Arc, Mutex};

use rustix::process::{Signal, kill_process};

use super::finder::{Finder, Module};
use super::lock;
use super::threads::Threads;
use crate::host::elf::FileVersion;
use crate::host::{Mapping, Procfs};
use crate::measure::functions::{Choice, FunctionId, Obstacle, Probe, ThreadSums};
use crate::process::tracer::{Event, Task};
use crate::results::regions::RegionThread;
use crate::sys::sampling::ThreadEvent;
use crate::sys::{Attr, Errno, Pid};

/// This picks the calls of `mmap` that have `PROT_EXEC`, and lack `MAP_ANONYMOUS`.
const MAPS_CODE: &CStr = c"(prot & 4) && !(flags & 32)";

/// These are the traced processes of one pass.
pub(super) struct Processes {
    finder: Arc<Mutex<Finder>>,
    threads: Arc<Threads>,
    procfs: Procfs,
    mmap: Attr,
    command: Pid,
    images: HashMap<Pid, Image>,
    tasks: HashMap<Pid, Member>,
    log: Log,
}

/// An image is the code that one process has mapped since its exec.
#[derive(Clone, Default)]
struct Image {
    program: String,
    /// Each is known by its device and inode.
    modules: HashMap<(String, u64), Arc<Module>>,
    probes: Vec<Probe>,
}

/// A member is one thread of a traced process.
struct Member {
    pid: Pid,
    name: String,
    /// This stops it whenever it has mapped a file's code. It is `None` if it could not be opened.
    _mmap_stopper: Option<ThreadEvent>,
}

/// A log is all that has come of a pass.
#[derive(Default)]
pub(super) struct Log {
    pub modules: BTreeMap<FileVersion, Arc<Module>>,
    pub threads: Vec<EndedThread>,
    /// The functions whose resolvers chose code that cannot be probed.
    pub bad_choices: BTreeMap<FunctionId, Obstacle>,
    /// Why some thread lacked its counters or probes.
    pub failure: Option<Errno>,
    /// Whether some task ran on untraced.
    pub has_let_go: bool,
    /// The functions that the command could never have had, for which it was stopped.
    pub hopeless: BTreeSet<FunctionId>,
}

/// This is a thread whose counts are final, since it has ended or made an exec.
pub(super) struct EndedThread {
    pub thread: RegionThread,
    pub program: String,
    pub sums: ThreadSums,
}

impl Processes {
    pub fn new(
        finder: Arc<Mutex<Finder>>,
        threads: Arc<Threads>,
        procfs: Procfs,
        mmap: Attr,
        command: Pid,
    ) -> Self {
        Self {
            finder,
            threads,
            procfs,
            mmap,
            command,
            images: HashMap::new(),
            tasks: HashMap::new(),
            log: Log::default(),
        }
    }

    pub fn take_log(&mut self) -> Log {
        std::mem::take(&mut self.log)
    }

    pub fn hear(&mut self, event: &Event) {
        match *event {
            // Until its exec, the command runs pmuctl's own code.
            Event::Found(_) => {}
            Event::Born { task, parent } => self.born(task, parent),
            Event::Exec {
                pid, former_tid, ..
            } => self.executed(pid, former_tid),
            Event::Paused(tid) => self.paused(tid),
            Event::Named { tid, ref name } => {
                if let Some(member) = self.tasks.get_mut(&tid) {
                    member.name.clone_from(name);
                }
            }
            Event::Hindered(_) => self.log.has_let_go = true,
            Event::Ended(tid) => self.ended(tid),
        }
    }

    fn born(&mut self, task: Task, parent: Option<Pid>) {
        let parent = parent.and_then(|parent| self.tasks.get(&parent));
        let name = parent.map(|parent| parent.name.clone()).unwrap_or_default();
        if task.tid == task.pid {
            // A child has its parent's code, with the choices of resolvers that will not run again.
            let image = parent.and_then(|parent| self.images.get(&parent.pid));
            self.images
                .insert(task.pid, image.cloned().unwrap_or_default());
        }
        self.admit(task, name);
        let probes = self.images.entry(task.pid).or_default().probes.clone();
        self.note(self.threads.add(task.tid, &probes));
        if task.tid == task.pid {
            self.survey(task);
        }
    }

    fn executed(&mut self, pid: Pid, former_tid: Pid) {
        self.ended(former_tid);
        let program = std::fs::read_link(self.procfs.program_of(pid)).unwrap_or_default();
        let image = Image {
            program: program
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            ..Image::default()
        };
        self.images.insert(pid, image);
        let task = Task { tid: pid, pid };
        self.admit(task, String::new());
        self.survey(task);
    }

    fn admit(&mut self, task: Task, name: String) {
        let stopper = ThreadEvent::stopper(self.mmap, task.tid, 1, Some(MAPS_CODE));
        if let Err(errno) = stopper {
            self.note(Err(errno));
        }
        let member = Member {
            pid: task.pid,
            name,
            _mmap_stopper: stopper.ok(),
        };
        self.tasks.insert(task.tid, member);
    }

    /// It has mapped some code, returned from a resolver or half filled its ring.
    fn paused(&mut self, tid: Pid) {
        let Some(member) = self.tasks.get(&tid) else {
            return;
        };
        let task = Task {
            tid,
            pid: member.pid,
        };
        let choices = self.threads.catch_up(tid);
        let mappings = self.survey(task);
        for choice in choices {
            match self.probe_choice(tid, choice, &mappings) {
                Ok(probes) => self.spread(task.pid, &probes),
                Err(obstacle) => {
                    self.log.bad_choices.insert(choice.function, obstacle);
                }
            }
        }
    }

    fn probe_choice(
        &self,
        tid: Pid,
        choice: Choice,
        mappings: &[Mapping],
    ) -> Result<Vec<Probe>, Obstacle> {
        let Choice { function, address } = choice;
        let mapping = mappings
            .iter()
            .find(|mapping| mapping.addresses.contains(&address));
        let mapping = mapping.ok_or(Obstacle::NotInFile)?;
        lock(&self.finder).probe_choice(function, tid, mapping, address)
    }

    /// Puts probes in the files that are new to a task's process, and gives all of its mappings.
    fn survey(&mut self, task: Task) -> Vec<Mapping> {
        let mappings = self.procfs.code_mappings(task.tid).unwrap_or_else(|error| {
            self.note_unreadable(&error);
            Vec::new()
        });
        let mut has_grown = false;
        for mapping in &mappings {
            let image = self.images.entry(task.pid).or_default();
            if image.modules.contains_key(&mapping.inode) {
                continue;
            }
            let module = lock(&self.finder).module(task.tid, mapping);
            match module {
                Ok(module) => {
                    image.modules.insert(mapping.inode.clone(), module.clone());
                    self.spread(task.pid, &module.probes);
                    self.log.modules.insert(module.version, module);
                    has_grown = true;
                }
                Err(error) => self.note_unreadable(&error),
            }
        }
        if has_grown && task.pid == self.command && self.tasks.len() == 1 {
            self.stop_if_hopeless();
        }
        mappings
    }

    /// Gives every thread of a process those of the probes that it lacks.
    fn spread(&mut self, pid: Pid, probes: &[Probe]) {
        let image = self.images.entry(pid).or_default();
        let mut new = probes.to_vec();
        new.retain(|probe| !image.probes.contains(probe));
        image.probes.extend(&new);
        let mut outcomes = Vec::new();
        for (&tid, member) in &self.tasks {
            if member.pid == pid {
                outcomes.push(self.threads.add(tid, &new));
            }
        }
        for outcome in outcomes {
            self.note(outcome);
        }
    }

    /// A slip in a name should not cost a whole run. It is certain once the command has all of its
    /// libraries, if none of them can load another or start a program.
    fn stop_if_hopeless(&mut self) {
        if self.log.failure.is_some()
            || self.log.has_let_go
            || !self.images[&self.command].is_closed()
        {
            return;
        }
        for function in lock(&self.finder).names.indices() {
            let modules = self.log.modules.values();
            let finds: Vec<_> = modules
                .filter_map(|module| module.finds.get(&function))
                .collect();
            // A file that is named may be one that the C library loads for itself.
            if !finds.is_empty() && !finds.iter().any(|find| find.has_probes()) {
                self.log.hopeless.insert(function);
            }
        }
        if !self.log.hopeless.is_empty()
            && let Some(command) = rustix::process::Pid::from_raw(self.command)
        {
            // This fails only if it has been killed already.
            let _ = kill_process(command, Signal::KILL);
        }
    }

    fn ended(&mut self, tid: Pid) {
        let Some(member) = self.tasks.remove(&tid) else {
            return;
        };
        if let Some(sums) = self.threads.remove(tid) {
            let thread = RegionThread {
                pid: member.pid as u32,
                tid: tid as u32,
                name: member.name,
            };
            let program = self.images.entry(member.pid).or_default().program.clone();
            self.log.threads.push(EndedThread {
                thread,
                program,
                sums,
            });
        }
        if !self.tasks.values().any(|other| other.pid == member.pid) {
            self.images.remove(&member.pid);
        }
    }

    /// A thread that has just been killed makes no more calls, and so lacks nothing.
    fn note(&mut self, outcome: Result<(), Errno>) {
        match outcome {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(errno) => self.log.failure = Some(errno),
        }
    }

    /// What is missing from procfs has ended, or has been unmapped again.
    fn note_unreadable(&mut self, error: &std::io::Error) {
        match Errno::from_io_error(error) {
            Some(Errno::NOENT) | None => {}
            Some(errno) => self.note(Err(errno)),
        }
    }
}

impl Image {
    /// Whether it has all the code that it will ever have.
    fn is_closed(&self) -> bool {
        let is_mapped = |needed: &String| {
            let mut modules = self.modules.values();
            modules.any(|module| {
                module.linkage.soname.as_ref() == Some(needed) || module.name() == *needed
            })
        };
        // The loader can be run by itself, and has then yet to map the program.
        let mut has_program = false;
        for module in self.modules.values() {
            let linkage = &module.linkage;
            if linkage.is_open_ended || !linkage.needed.iter().all(is_mapped) {
                return false;
            }
            has_program |= linkage.is_static || !linkage.needed.is_empty();
        }
        has_program
    }
}
