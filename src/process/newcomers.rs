//! Notices that attached threads, which each have a row and are not traced, have started others.

use crate::measure::{Program, Run, TaskFinding};
use crate::sys::{Attr, Errno, GroupOptions, Kernel, KernelGroup, Linux, Pid, Site, process};

/// The witnesses take descriptors only if they leave this many for others.
const SPARE_DESCRIPTORS: usize = 64;

/// A witness is a pair of clocks on one thread, of which one is inherited and the other is not. It
/// shows even a child that has come and gone, which no list of tasks would.
struct Witness {
    own: Box<dyn KernelGroup>,
    inherited: Box<dyn KernelGroup>,
}

impl Witness {
    /// The inherited clock runs strictly within the other's time, so only a child can put it ahead.
    fn start(tid: Pid) -> Result<Self, Errno> {
        let mut options = GroupOptions::at(Site::Task(tid));
        let own = Linux.open(Attr::dummy(), &options)?;
        options.inherit = true;
        let inherited = Linux.open(Attr::dummy(), &options)?;
        own.set_enabled(true)?;
        inherited.set_enabled(true)?;
        Ok(Self { own, inherited })
    }

    fn has_seen_a_child(&self) -> Result<bool, Errno> {
        let with_children = running_time(&*self.inherited)?;
        Ok(with_children > running_time(&*self.own)?)
    }
}

fn running_time(clock: &dyn KernelGroup) -> Result<u64, Errno> {
    let mut record = [0; 4];
    clock.read(&mut record)?;
    let [_members, _enabled, running, _count] = record;
    Ok(running)
}

/// A birth watch looks out for new tasks during one run.
pub(super) struct BirthWatch {
    witnesses: Vec<Witness>,
    /// Whether some threads had no row even when the run began, as in a later repeat.
    began_with_newcomers: bool,
}

impl BirthWatch {
    pub fn start(program: &Program, run: &Run) -> Self {
        let began_with_newcomers = !program.threads_without_rows().is_empty();
        let threads = run.members();
        let needed = program.host.procfs.open_descriptors() + 2 * threads.len();
        let mut witnesses = Vec::new();
        if (needed + SPARE_DESCRIPTORS) as u64 <= process::file_limit() {
            for (tid, _) in threads {
                // A thread that has ended needs no witness.
                if let Ok(witness) = Witness::start(tid as Pid) {
                    witnesses.push(witness);
                }
            }
        }
        Self {
            witnesses,
            began_with_newcomers,
        }
    }

    pub fn findings(self, program: &Program) -> Vec<TaskFinding> {
        let mut witnesses = self.witnesses.iter();
        let were_born = witnesses.any(|witness| witness.has_seen_a_child() == Ok(true))
            || !self.began_with_newcomers && !program.threads_without_rows().is_empty();
        let inherit = program.settings.inherit;
        let mut findings = Vec::new();
        if were_born && inherit {
            findings.push(TaskFinding::NewTasksInParentsRows);
        }
        if self.began_with_newcomers || were_born && !inherit {
            findings.push(TaskFinding::NewTasksMissed);
        }
        findings
    }
}
