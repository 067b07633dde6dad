//! What is recorded as a pass goes on, for its verdict.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::finder::{Module, ModuleKey};
use crate::measure::functions::{FunctionId, Obstacle, ThreadSums};
use crate::results::regions::RegionThread;
use crate::sys::Errno;

/// A log is all that has come of a pass.
#[derive(Default)]
pub(super) struct Log {
    pub modules: BTreeMap<ModuleKey, Arc<Module>>,
    pub executables: BTreeMap<ModuleKey, Executable>,
    pub threads: Vec<EndedThread>,
    /// The functions whose resolvers chose code that cannot be probed.
    pub bad_choices: BTreeMap<FunctionId, Obstacle>,
    /// The functions whose first instruction in a module the kernel would not probe.
    pub refused: BTreeSet<(FunctionId, ModuleKey)>,
    /// The names of the files whose probes were taken from a process that still had them loaded.
    pub overwritten: BTreeSet<String>,
    /// Why some thread lacked its counters or probes.
    pub failure: Option<Errno>,
    /// Whether some task ran on untraced.
    pub has_let_go: bool,
    /// The functions that the command could never have had, for which it was stopped.
    pub hopeless: BTreeSet<FunctionId>,
}

/// An executable is a module that some process has run as its program.
pub(super) struct Executable {
    pub module: Arc<Module>,
    /// Whether it has started another program.
    pub is_wrapper: bool,
    /// The functions that were found in it, or in a library that it loaded.
    pub functions: BTreeSet<FunctionId>,
}

/// This is a thread whose counts are final, since it has ended or made an exec.
pub(super) struct EndedThread {
    pub thread: RegionThread,
    /// This is `None` if its program could not be opened.
    pub program: Option<ModuleKey>,
    pub sums: ThreadSums,
}

impl Log {
    /// The record of a program, which is made if there is none.
    pub fn executable(&mut self, module: &Arc<Module>) -> &mut Executable {
        let entry = self.executables.entry(module.key.clone());
        entry.or_insert_with(|| Executable {
            module: module.clone(),
            is_wrapper: false,
            functions: BTreeSet::new(),
        })
    }
}
