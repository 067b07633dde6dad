//! The words for tracing, and for rows that stand for tasks.

use super::causes::way_to_get;
use crate::host::Procfs;
use crate::host::tracing::{Hindrance, Refusal};
use crate::measure::{Settings, TaskError, TaskFinding};
use crate::process::TraceError;
use crate::results::Target;
use crate::sys::Pid;
use crate::text::counted;

const WITHOUT_ROWS: &str = "leave out --per-thread and --per-process to count the total";

pub(super) fn is_warning(finding: &TaskFinding) -> bool {
    !matches!(
        finding,
        TaskFinding::ChildrenInParentsRows
            | TaskFinding::OnlyCommandTraced
            | TaskFinding::CpuTimesAreCommands
            | TaskFinding::StopsAreSwitches
            | TaskFinding::MatchedByDescent
    )
}

pub(super) fn sentence(settings: &Settings, finding: &TaskFinding) -> String {
    match finding {
        TaskFinding::Hindered { program, hindrance } => hindered(program, *hindrance),
        TaskFinding::Detached => format!(
            "the kernel detached the counters from a task that ran a setuid or unreadable program, \
             so its row is incomplete; to count it, {}",
            way_to_trace_all()
        ),
        TaskFinding::Reattached => "the kernel detached the counters from a task that ran a setuid \
             or unreadable program; they were opened again before its first instruction, so its row \
             lacks only some of the kernel's work in that exec"
            .to_owned(),
        TaskFinding::BornUndumpable => format!(
            "some tasks could not be counted: their parent had made itself undumpable, as ssh-agent \
             does, or ran a setuid or unreadable program; to count them, {}",
            way_to_trace_all()
        ),
        TaskFinding::CommandUntraced(refusal) => {
            format!("the command has no rows, since it cannot be traced: {refusal}")
        }
        TaskFinding::NewTasksInParentsRows => "threads or processes were started during the count, \
             and their counts were added to their parent's row; --trace gives each a row of its own"
            .to_owned(),
        TaskFinding::NewTasksMissed => "threads or processes were started that are in no row, so \
             their counts were missed; --trace without -i gives each a row of its own"
            .to_owned(),
        TaskFinding::ChildrenInParentsRows => "a process's row includes the children that it \
             started during the count; --trace gives each a row of its own"
            .to_owned(),
        TaskFinding::OnlyCommandTraced => "only the command is traced, so the row of any other task \
             includes the threads and processes that it started during the count"
            .to_owned(),
        TaskFinding::CpuTimesAreCommands => "user_time and system_time are known only for the whole \
             command, so no task's row has them; task-clock is each task's CPU time"
            .to_owned(),
        TaskFinding::StopsAreSwitches => "context switches include the stops for tracing: one when \
             a task forks, execs or gets a signal"
            .to_owned(),
        TaskFinding::MatchedByDescent => "between runs, tasks are matched by their parent, their \
             name and their order of birth; a row has the id from its first run, and counts 0 in a \
             run that had no such task"
            .to_owned(),
        TaskFinding::MissedTurns { rows } => {
            let can_rerun = settings.has_command && !matches!(settings.target, Target::Tasks { .. });
            let remedy = match can_rerun {
                true => "--exact counts every event for every task",
                false => "count fewer events at once, or let pmuctl start the program with --exact",
            };
            format!(
                "{} ran too briefly for every event to have a turn, so some are <not counted>; {remedy}",
                counted(*rows, "task", "tasks")
            )
        }
        TaskFinding::PassesHadOtherTasks => "the passes did not all start the same tasks, so some \
             rows have counts from only some of the passes"
            .to_owned(),
    }
}

fn hindered(program: &str, hindrance: Hindrance) -> String {
    let what = match hindrance {
        Hindrance::Privileges => {
            "is setuid or setgid or has capabilities, but was traced and so ran without them; its \
             row is marked incomplete"
        }
        Hindrance::Debugger => {
            "traces its own children, so it was let go; its row is incomplete, and the tasks that \
             it started have none"
        }
        Hindrance::LeakChecker => {
            "has a leak checker that fails under a tracer, so it was let go; its row is incomplete, \
             and the tasks that it started have none"
        }
    };
    format!("{program} {what}; {}", remedy(Refusal::Hindered(hindrance)))
}

/// How this process could come to trace any task. If it has the privilege, something else forbids it.
fn way_to_trace_all() -> String {
    let procfs = Procfs::default();
    let privileges = procfs.privileges();
    let own = procfs.task_status(std::process::id() as Pid);
    if own.is_some_and(|own| own.may_trace_all()) && !privileges.in_user_namespace {
        return "look for a security module's denial in the audit log".to_owned();
    }
    way_to_get(privileges, "CAP_SYS_PTRACE")
}

pub(super) fn remedy(refusal: Refusal) -> String {
    match refusal {
        Refusal::AlreadyTraced { .. } => {
            "detach that debugger or tracer, or run pmuctl outside it".into()
        }
        Refusal::Yama { scope: 3.. } => {
            "reboot without that setting, which cannot be lowered".into()
        }
        Refusal::Yama { scope: 2 } => {
            format!("{}, or set kernel.yama.ptrace_scope=1", way_to_trace_all())
        }
        Refusal::Yama { .. } => format!("{}, or let pmuctl start the program", way_to_trace_all()),
        Refusal::Seccomp => "use a seccomp profile that allows ptrace".into(),
        Refusal::Forbidden | Refusal::Hindered(Hindrance::Privileges) => way_to_trace_all(),
        Refusal::ForeignProcfs => "mount a /proc of its own, as `unshare --mount-proc` does".into(),
        Refusal::Hindered(Hindrance::LeakChecker) => "set LSAN_OPTIONS=detect_leaks=0".into(),
        Refusal::Hindered(Hindrance::Debugger) => "count the program without its debugger".into(),
        Refusal::Other(_) => "use a kernel that has ptrace".into(),
    }
}

pub(super) fn trace_error(error: &TraceError) -> String {
    let otherwise = match error.task {
        Some(_) => "leave out --trace to count the threads that are there now",
        None => WITHOUT_ROWS,
    };
    let remedy = remedy(error.refusal);
    format!("{error}\nA row for each task needs ptrace. To fix it, {remedy}; or {otherwise}.")
}

/// This is `None` for an error that has words of its own elsewhere.
pub(super) fn task_error(error: &TaskError) -> Option<String> {
    let TaskError::OutOfDescriptors { live, each, .. } = error else {
        return None;
    };
    let enough = live * each + 64;
    Some(format!(
        "{error}\nRaise it with `ulimit -n {enough}`, or count fewer events."
    ))
}
