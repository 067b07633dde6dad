//! Settings that hold for the whole process, which only the command may change.

use std::sync::OnceLock;

use rustix::process::{Pid, Resource, Rlimit, getrlimit, set_child_subreaper, setrlimit};

static INHERITED_FILE_LIMIT: OnceLock<Rlimit> = OnceLock::new();

/// Raises the soft limit on open files to the hard one, since each counter takes a descriptor.
///
/// A command that is started afterwards still gets the old limit.
pub fn raise_file_limit() {
    let inherited = INHERITED_FILE_LIMIT.get_or_init(|| getrlimit(Resource::Nofile));
    let raised = Rlimit {
        current: inherited.maximum,
        maximum: inherited.maximum,
    };
    // The old limit is often enough. If it is not, opening a counter fails and says why.
    let _ = setrlimit(Resource::Nofile, raised);
}

/// The limit on open files that this process started with, if it has been raised since.
pub fn inherited_file_limit() -> Option<Rlimit> {
    INHERITED_FILE_LIMIT.get().copied()
}

/// Sets whether the orphans of our descendants become our children, and not init's.
pub fn adopt_orphans(adopt: bool) {
    // rustix takes the flag as a pid, of which any one means yes.
    let flag = if adopt { Some(Pid::INIT) } else { None };
    // Where a sandbox refuses, counting still works, and only the orphans cannot be ended.
    let _ = set_child_subreaper(flag);
}
