//! Words for what a count of functions has found, and for what keeps it from being made.

use super::{causes, tasks};
use crate::host::Procfs;
use crate::measure::functions::{Absence, FunctionFinding, Obstacle, Opacity};
use crate::process::FunctionError;
use crate::sys::Errno;
use crate::text::{Printable, alternatives, listing};

const UNSEEN: &str = "calls that were inlined are not seen";

pub(super) fn is_warning(finding: &FunctionFinding) -> bool {
    !matches!(
        finding,
        FunctionFinding::Several { .. }
            | FunctionFinding::InSeveralPrograms { .. }
            | FunctionFinding::Overhead { .. }
            | FunctionFinding::UnknownOverhead
            | FunctionFinding::FirstFault
    )
}

pub(super) fn sentence(finding: &FunctionFinding) -> String {
    match finding {
        FunctionFinding::Absent(absence) => absent(absence),
        FunctionFinding::Unprobed {
            function,
            file,
            why,
        } => {
            format!("cannot probe `{function}` in {file}: {}", obstacle(*why))
        }
        FunctionFinding::NeverCalled { functions } => format!(
            "no call of {} was seen; calls that the compiler inlined never are, and only debug information (-g) shows those",
            alternatives(quoted(functions))
        ),
        FunctionFinding::Inlined { functions } => format!(
            "the compiler inlined some calls of {}, which no probe can see, so the counts are incomplete; \
             forbid inlining, or count the caller",
            listing(quoted(functions))
        ),
        FunctionFinding::InliningUnchecked { files } => format!(
            "cannot check {} for inlined calls, which no probe sees: the debug information is split, \
             compressed or damaged, or the file has changed since it ran; build with plain -g to have it checked",
            listing(files)
        ),
        FunctionFinding::Unsearched {
            functions,
            program,
            why,
        } => {
            let why = match why {
                Opacity::Foreign => "it is not a 64-bit program for this machine; build it as one",
                Opacity::Stripped => "it is stripped; keep its symbols",
            };
            format!(
                "cannot search {program} for {}, so the counts may lack its calls: {why}, \
                 or name the file that you mean, as in ./FILE:NAME",
                alternatives(quoted(functions))
            )
        }
        FunctionFinding::Overwritten { files } => format!(
            "a process still had {} loaded when it was overwritten, and lost its probes, so the counts are \
             incomplete; remove a file before you write it again",
            listing(files)
        ),
        FunctionFinding::Unreturned { functions } => format!(
            "some calls of {} never returned, and are left out, so the counts are incomplete; exit, exec, \
             longjmp and pthread_cancel do that, the last without running the callers' destructors, and \
             the kernel sees no return inside 64 other probed calls",
            listing(quoted(functions))
        ),
        FunctionFinding::Crashed { functions } => format!(
            "the probes may have caused the crash: an exception, a panic or a switch of stacks cannot pass \
             through {} while it is probed; mark it for --regions instead",
            alternatives(quoted(functions))
        ),
        FunctionFinding::Lost => {
            "the kernel dropped some of the probes' records, so the counts are incomplete; \
             probe fewer functions, or ones that are called less often"
                .to_owned()
        }
        FunctionFinding::ThreadUnprobed(errno) => format!(
            "some threads could not be given their probes, so the counts are incomplete: {}",
            failure(*errno)
        ),
        FunctionFinding::NotPerThread { events } => format!(
            "cannot count {} for a function, which has only counters that follow its own thread; \
             use task-clock for CPU time",
            listing(events)
        ),
        FunctionFinding::OffCounters { events } => format!(
            "some calls are missing from {}, for want of a counter during them; something else was using \
             the counters, or a thread ran on a kind of core that has no such event",
            listing(events)
        ),
        FunctionFinding::Several { function, meanings } => format!(
            "`{function}` is the sum of {}; write one of them in full to count it alone",
            listing(quoted(meanings))
        ),
        FunctionFinding::SharedCode { function, others } => format!(
            "`{function}` has the same code as {}, whose calls are counted with its own",
            listing(quoted(others))
        ),
        FunctionFinding::Indirect { functions } => format!(
            "the code of {} is chosen as the program loads, and any function that gets the same code is \
             counted with it, as memmove often is with memcpy",
            listing(quoted(functions))
        ),
        FunctionFinding::InSeveralPrograms { function, programs } => format!(
            "`{function}` is summed over {}; --per-process shows each",
            listing(programs)
        ),
        FunctionFinding::OnlyInWrappers {
            function,
            wrappers,
            others,
        } => format!(
            "every call of `{function}` that was seen was made by {}, and none by {}",
            listing(wrappers),
            alternatives(others)
        ),
        FunctionFinding::Overhead { counts } => overhead(counts),
        FunctionFinding::UnknownOverhead => {
            format!("what the probes add to each call could not be measured, and {UNSEEN}")
        }
        FunctionFinding::FirstFault => {
            "the probes add one page fault to the first probed call in each process".to_owned()
        }
    }
}

fn overhead(counts: &[(String, f64, String)]) -> String {
    if counts.is_empty() {
        return format!("an empty function counts none of these events; {UNSEEN}");
    }
    let mut amounts = Vec::new();
    for (event, count, unit) in counts {
        amounts.push(match unit.as_str() {
            "" => format!("{count:.0} {event}"),
            "msec" => format!("{:.1} us of {event}", count * 1e3),
            "ns" => format!("{:.1} us of {event}", count / 1e3),
            _ => format!("{count} {unit} of {event}"),
        });
    }
    format!(
        "with its probes, an empty function counts {} in each call; that is not subtracted, and {UNSEEN}",
        amounts.join(", ")
    )
}

fn absent(absence: &Absence) -> String {
    let function = &absence.name.function;
    if absence.searched.is_empty() {
        let file = absence.name.file.as_deref().unwrap_or("a 64-bit program");
        let mut text = format!("cannot find `{function}`, since the command never loaded {file}");
        if !absence.others.is_empty() {
            text += &format!("; it loaded {}", listing(&absence.others));
        }
        return text;
    }
    if absence.is_inlined {
        return format!(
            "the compiler inlined every call of `{function}`, so there is nothing to probe; forbid inlining, or count the caller"
        );
    }
    let mut text = format!(
        "there is no function `{function}` in {}",
        alternatives(&absence.searched)
    );
    if !absence.stripped.is_empty() {
        text += &format!(
            "; only exported functions have names in {}, so keep the symbols or install the debug files",
            listing(&absence.stripped)
        );
    } else if absence.near_names.is_empty() {
        text += "; one that is always inlined has no symbol";
    }
    if absence.has_forestalled && absence.near_names.is_empty() && absence.name.file.is_none() {
        text += "; if it is loaded later, write FILE:NAME";
    }
    if !absence.near_names.is_empty() {
        text += &format!(
            "; did you mean {}?",
            alternatives(quoted(&absence.near_names))
        );
    }
    text
}

fn obstacle(why: Obstacle) -> String {
    match why {
        Obstacle::Go => {
            "a Go program moves its stacks, and would crash on a return probe".to_owned()
        }
        Obstacle::NoCaller => {
            "the program starts there, so it never returns; count `main`".to_owned()
        }
        Obstacle::NotInFile => "its code is the kernel's, in the vDSO; count its caller".to_owned(),
        Obstacle::Writable => {
            "the kernel puts no probe in code that is writable; link it without -N".to_owned()
        }
        Obstacle::FirstInstruction => {
            "the kernel cannot probe its first instruction; count its caller".to_owned()
        }
        Obstacle::Kernel(errno) => failure(errno),
    }
}

fn failure(errno: Errno) -> String {
    match errno {
        Errno::MFILE => "each takes a descriptor for every event and three for every function, so raise `ulimit -n`".to_owned(),
        Errno::NOSPC => "functions have half of the debug registers, so count fewer breakpoints".to_owned(),
        _ => errno.to_string(),
    }
}

pub(super) fn error(error: &FunctionError) -> String {
    match error {
        FunctionError::Forbidden => format!(
            "{error}: that takes root, with CAP_SYS_ADMIN and a tracefs that it can write\n\
             To fix it, {}; or mark the function for --regions, which needs no privilege.",
            causes::way_to_get(Procfs::default().privileges(), "CAP_SYS_ADMIN")
        ),
        FunctionError::Unsupported => format!(
            "{error}: it lacks CONFIG_UPROBE_EVENTS or CONFIG_FTRACE_SYSCALLS\nMark the function for --regions instead."
        ),
        FunctionError::Untraceable(refusal) => format!(
            "{error}\n--function needs ptrace. To fix it, {}.",
            tasks::remedy(*refusal)
        ),
        FunctionError::Functions(findings) => {
            let lines = findings
                .iter()
                .map(|finding| Printable(&sentence(finding)).to_string());
            lines.collect::<Vec<_>>().join("\n")
        }
        FunctionError::Other(_)
        | FunctionError::Unreadable { .. }
        | FunctionError::NotBinary(_) => error.to_string(),
    }
}

fn quoted(names: &[String]) -> impl Iterator<Item = String> {
    names.iter().map(|name| format!("`{name}`"))
}
