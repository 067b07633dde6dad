//! Keeps every thread's probes in step with the code that its process has mapped.

use std::collections::{BTreeSet, HashMap};
use std::ffi::CStr;
use std::fs::{self, File};
use std::io;
use std::sync::{Arc, Mutex};

use rustix::process::{Signal, kill_process};

use super::definitions::Outdated;
use super::finder::{self, Finder, Module, ModuleKey};
use super::lock;
use super::log::{EndedThread, Log};
use super::threads::Threads;
use crate::host::elf::FileVersion;
use crate::host::{Mapping, Procfs};
use crate::measure::functions::{Choice, FunctionId, Obstacle, Probe};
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
    /// Whether the command has yet to start a thread or a process.
    is_alone: bool,
    images: HashMap<Pid, Image>,
    tasks: HashMap<Pid, Member>,
    log: Log,
}

/// An image is the code that one process has mapped since its exec.
#[derive(Clone, Default)]
struct Image {
    program: Option<Arc<Module>>,
    /// Each is known by its device and inode.
    modules: HashMap<(String, u64), Arc<Module>>,
    probes: Vec<Probe>,
}

/// A member is one thread of a traced process.
struct Member {
    pid: Pid,
    name: String,
    /// This stops it whenever it has mapped a file's code. It is `None` if it could not be opened.
    mmap_stopper: Option<ThreadEvent>,
    /// How often that had fired when the thread was last paused.
    mmaps: u64,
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
            is_alone: true,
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
        self.is_alone = false;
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
        let mut refused = Vec::new();
        self.note(self.threads.add(task.tid, &probes, &mut refused));
        // The kernel accepted these for the parent, so their file has been overwritten since.
        if !refused.is_empty() {
            self.note(Err(Errno::STALE));
        }
        if task.tid == task.pid {
            self.survey(task);
        }
    }

    fn executed(&mut self, pid: Pid, former_tid: Pid) {
        let starter = self
            .images
            .get(&pid)
            .and_then(|image| image.program.clone());
        self.ended(former_tid);
        self.images.insert(pid, Image::default());
        let task = Task { tid: pid, pid };
        self.admit(task, String::new());
        self.survey(task);

        let metadata = fs::metadata(self.procfs.program_of(pid));
        let inode = metadata
            .ok()
            .map(|metadata| FileVersion::of(&metadata).inode);
        let image = self.images.entry(pid).or_default();
        let mut modules = image.modules.values();
        image.program = modules
            .find(|module| Some(module.key.version.inode) == inode)
            .cloned();
        if let Some(starter) = starter
            && Some(starter.key.version.inode) != inode
        {
            self.log.executable(&starter).is_wrapper = true;
        }
    }

    fn admit(&mut self, task: Task, name: String) {
        let stopper = ThreadEvent::stopper(self.mmap, task.tid, 1, Some(MAPS_CODE));
        if let Err(errno) = stopper {
            self.note(Err(errno));
        }
        let member = Member {
            pid: task.pid,
            name,
            mmap_stopper: stopper.ok(),
            mmaps: 0,
        };
        self.tasks.insert(task.tid, member);
    }

    /// It has mapped some code, returned from a resolver, half filled its ring or been sent SIGCONT.
    /// If this were slow when there is nothing to do, a stream of that signal would hold it for good.
    fn paused(&mut self, tid: Pid) {
        let Some(member) = self.tasks.get_mut(&tid) else {
            return;
        };
        let task = Task {
            tid,
            pid: member.pid,
        };
        let choices = self.threads.catch_up(tid);
        if !member.has_mapped() && choices.is_empty() {
            return;
        }
        let mappings = self.survey(task);
        for choice in choices {
            if let Err(obstacle) = self.probe_choice(task, choice, &mappings) {
                self.log.bad_choices.insert(choice.function, obstacle);
            }
        }
    }

    fn probe_choice(
        &mut self,
        task: Task,
        choice: Choice,
        mappings: &[Mapping],
    ) -> Result<(), Obstacle> {
        let Choice { function, address } = choice;
        let mapping = mappings
            .iter()
            .find(|mapping| mapping.addresses.contains(&address));
        let mapping = mapping.ok_or(Obstacle::NotInFile)?;
        let (file, module) = self.load(task, mapping).map_err(finder::obstacle)?;
        let offset = mapping.offset_of(address);
        let probes = lock(&self.finder).probe_choice(function, &module, &file, offset)?;
        if !self.spread(task.pid, &probes).is_empty() {
            return Err(Obstacle::FirstInstruction);
        }
        Ok(())
    }

    /// Puts probes in the files that are new to a task's process, and gives all of its mappings.
    fn survey(&mut self, task: Task) -> Vec<Mapping> {
        let mappings = self.procfs.code_mappings(task.tid).unwrap_or_else(|error| {
            self.note_unreadable(&error);
            Vec::new()
        });
        let mut has_grown = false;
        for mapping in &mappings {
            if self.is_known(task, mapping) {
                continue;
            }
            match self.load(task, mapping) {
                Ok((_, module)) => {
                    for function in self.spread(task.pid, &module.probes) {
                        self.log.refused.insert((function, module.key.clone()));
                    }
                    self.log.modules.insert(module.key.clone(), module.clone());
                    let image = self.images.entry(task.pid).or_default();
                    image.modules.insert(mapping.inode.clone(), module);
                    has_grown = true;
                }
                Err(error) => self.note_unreadable(&error),
            }
        }
        if has_grown && self.is_alone {
            self.stop_if_hopeless();
        }
        mappings
    }

    /// Nothing tells of a library's unloading, and its inode may hold other code when it comes back.
    fn is_known(&self, task: Task, mapping: &Mapping) -> bool {
        let image = self.images.get(&task.pid);
        let Some(module) = image.and_then(|image| image.modules.get(&mapping.inode)) else {
            return false;
        };
        let metadata = self.procfs.mapped_metadata(task.tid, mapping);
        metadata.is_ok_and(|metadata| FileVersion::of(&metadata) == module.key.version)
    }

    /// Opens and searches the file of a task's mapping.
    fn load(&mut self, task: Task, mapping: &Mapping) -> io::Result<(File, Arc<Module>)> {
        let file = self.procfs.open_mapped(task.tid, mapping)?;
        let key = ModuleKey {
            path: mapping.path.clone(),
            version: FileVersion::of(&file.metadata()?),
        };
        let outdated = lock(&self.finder).take_outdated(&file, &key);
        if let Some(outdated) = outdated
            && self.withdraw(outdated, task.pid, mapping, &file)
        {
            self.log.overwritten.insert(key.name());
        }
        let module = lock(&self.finder).module(&file, key);
        Ok((file, module))
    }

    /// Takes the outdated probes of a file that `loader` has just mapped from every process. Says
    /// whether another that had them has the file mapped too, and so may now call it unseen.
    fn withdraw(&mut self, outdated: Outdated, loader: Pid, loaded: &Mapping, file: &File) -> bool {
        let probes = outdated.probes();
        self.threads.withdraw(&probes);
        let scars = outdated.remove();
        let mut holders = BTreeSet::new();
        for (&pid, image) in &mut self.images {
            if image.probes.iter().any(|probe| probes.contains(probe)) {
                image.probes.retain(|probe| !probes.contains(probe));
                holders.insert(pid);
            }
        }
        let mut is_in_use = false;
        for pid in holders {
            let (tid, mappings) = self.mappings_of(pid);
            for mapping in mappings.iter().filter(|own| own.inode == loaded.inode) {
                is_in_use |= pid != loader;
                if let Err(error) = scars.heal(&self.procfs, tid, mapping, file) {
                    self.note_unreadable(&error);
                }
            }
        }
        is_in_use
    }

    /// A process's mappings, with a thread that shows them. One that has exited shows none.
    fn mappings_of(&self, pid: Pid) -> (Pid, Vec<Mapping>) {
        for (&tid, member) in &self.tasks {
            if member.pid == pid
                && let Ok(mappings) = self.procfs.mappings(tid)
                && !mappings.is_empty()
            {
                return (tid, mappings);
            }
        }
        (pid, Vec::new())
    }

    /// Gives every thread of a process those of the probes that it lacks. Says of which functions
    /// the kernel has refused the first instruction.
    fn spread(&mut self, pid: Pid, probes: &[Probe]) -> BTreeSet<FunctionId> {
        let image = self.images.entry(pid).or_default();
        let mut new = probes.to_vec();
        new.retain(|probe| !image.probes.contains(probe));
        let mut outcomes = Vec::new();
        let mut refused = Vec::new();
        for (&tid, member) in &self.tasks {
            if member.pid == pid {
                outcomes.push(self.threads.add(tid, &new, &mut refused));
            }
        }
        new.retain(|probe| !refused.contains(probe));
        image.probes.extend(new);
        for outcome in outcomes {
            self.note(outcome);
        }
        refused.iter().map(|probe| probe.role.function()).collect()
    }

    /// A slip in a name should not cost a whole run. It is certain once the command has all of its
    /// libraries, if none of them can load another or start a program. This is only for a command that
    /// has started nothing: a shell may exec its last command, after all the others have been counted.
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
            let image = self.images.entry(member.pid).or_default();
            let program = image.program.as_ref().map(|module| module.key.clone());
            self.log.threads.push(EndedThread {
                thread,
                program,
                sums,
            });
        }
        if !self.tasks.values().any(|other| other.pid == member.pid) {
            self.retire(member.pid);
        }
    }

    /// Drops the image of a process that has ended or made an exec.
    fn retire(&mut self, pid: Pid) {
        let image = self.images.remove(&pid).unwrap_or_default();
        let Some(program) = &image.program else {
            return;
        };
        let executable = self.log.executable(program);
        for module in image.modules.values() {
            let found = module
                .finds
                .keys()
                .filter(|&&function| module.has(function));
            executable.functions.extend(found);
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
    fn note_unreadable(&mut self, error: &io::Error) {
        match Errno::from_io_error(error) {
            Some(Errno::NOENT) | None => {}
            Some(errno) => self.note(Err(errno)),
        }
    }
}

impl Member {
    /// Whether it may have mapped code since this was last asked.
    fn has_mapped(&mut self) -> bool {
        let state = self.mmap_stopper.as_ref().map(|stopper| stopper.read(1));
        match state {
            Some(Ok(state)) => {
                let mmaps = state.counts.iter().sum();
                std::mem::replace(&mut self.mmaps, mmaps) != mmaps
            }
            _ => true,
        }
    }
}

impl Image {
    /// Whether it has all the code that it will ever have.
    fn is_closed(&self) -> bool {
        let is_mapped = |needed: &String| {
            let mut modules = self.modules.values();
            modules.any(|module| {
                module.linkage.soname.as_ref() == Some(needed) || module.key.name() == *needed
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
