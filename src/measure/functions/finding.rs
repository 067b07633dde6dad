//! What a user should know about a count of functions.

use crate::host::elf::FunctionName;
use crate::sys::Errno;

/// A function's finding is a fact that bears on the rows of functions. Functions are given by the
/// names that were asked for, and files by their own.
#[derive(Debug, Clone, PartialEq)]
pub enum FunctionFinding {
    Absent(Absence),
    /// A function in this file has no probes.
    Unprobed {
        function: String,
        file: String,
        why: Obstacle,
    },
    NeverCalled {
        functions: Vec<String>,
    },
    /// Some calls of these functions were compiled into their callers.
    Inlined {
        functions: Vec<String>,
    },
    /// These files have debug information that would tell of inlined calls, and it was not read.
    InliningUnchecked {
        files: Vec<String>,
    },
    /// A program ran that may have these functions, and could not be searched for them.
    Unsearched {
        functions: Vec<String>,
        program: String,
        why: Opacity,
    },
    /// These files lost their probes while a process had them loaded.
    Overwritten {
        files: Vec<String>,
    },
    /// Some calls of these functions were not seen to return.
    Unreturned {
        functions: Vec<String>,
    },
    /// The command crashed inside these functions, as it does if their return probes are in its way.
    Crashed {
        functions: Vec<String>,
    },
    /// The kernel dropped some of the probes' samples.
    Lost,
    /// A thread could not be given its counters or probes.
    ThreadUnprobed(Errno),
    /// These events do not follow a thread.
    NotPerThread {
        events: Vec<String>,
    },
    /// These events were off the counters during some calls.
    OffCounters {
        events: Vec<String>,
    },
    /// One name stands for all of these functions.
    Several {
        function: String,
        meanings: Vec<String>,
    },
    /// The function's code is that of these others too.
    SharedCode {
        function: String,
        others: Vec<String>,
    },
    /// These functions are IFUNCs, whose code is chosen as the program runs.
    Indirect {
        functions: Vec<String>,
    },
    /// The function was called by all of these programs.
    InSeveralPrograms {
        function: String,
        programs: Vec<String>,
    },
    /// All of the function's calls were made by programs that serve to start the others.
    OnlyInWrappers {
        function: String,
        wrappers: Vec<String>,
        others: Vec<String>,
    },
    /// This is what a call of an empty function counts, for each event that it counts at all.
    Overhead {
        counts: Vec<(String, f64, String)>,
    },
    /// What an empty function counts could not be measured.
    UnknownOverhead,
    /// The first probe to fire in each process adds a page fault, and page faults are counted.
    FirstFault,
}

/// An absence is all that is known about a function that no file has.
#[derive(Debug, Clone, PartialEq)]
pub struct Absence {
    pub name: FunctionName,
    /// The files that were searched. There are none if the name's own file was never loaded.
    pub searched: Vec<String>,
    /// Those of them that are stripped, and not the system's libraries.
    pub stripped: Vec<String>,
    /// The files that were loaded, and not searched.
    pub others: Vec<String>,
    pub near_names: Vec<String>,
    /// Whether the debug information knows it, only as code in its callers.
    pub is_inlined: bool,
    /// Whether the command was stopped before it ran, since it could load nothing more.
    pub has_forestalled: bool,
}

/// An obstacle is the reason why a function cannot have probes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// Go moves its stacks, and dies of a return address that it does not know.
    Go,
    /// It is where the program starts, so it has no return address.
    NoCaller,
    /// Its code is in no file, as that of the vDSO is not.
    NotInFile,
    /// The kernel puts no probe in code that can be written to.
    Writable,
    /// The kernel cannot run its first instruction out of place.
    FirstInstruction,
    Kernel(Errno),
}

/// An opacity is the reason why a program's functions cannot be found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opacity {
    /// It is not a 64-bit ELF file for this machine.
    Foreign,
    Stripped,
}
