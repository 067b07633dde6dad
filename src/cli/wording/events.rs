//! The words for what goes wrong in reading the machine and its tables, and in looking names up.

use std::error::Error;

use super::causes::{Diagnosis, privileged};
use crate::events::catalog::Leads;
use crate::events::{self, Caveat, Fault, LITERALS, Mistake, Suggestion};
use crate::grammar::Problem;
use crate::grammar::expr::Function;
use crate::host::cgroup::CgroupError;
use crate::host::{Procfs, TracefsError};
use crate::table::{self, Cause};
use crate::text::{Pointed, Printable, listing};

/// The whole message for an error from `table`, `host` or `events`; `None` for any other error.
pub fn error(error: &(dyn Error + 'static)) -> Option<String> {
    if let Some(error) = error.downcast_ref() {
        return Some(lookup_error(error));
    }
    if let Some(error) = error.downcast_ref() {
        return Some(tracefs(error).to_string());
    }
    if let Some(error) = error.downcast_ref() {
        return Some(table_error(error));
    }
    error.downcast_ref().map(cgroup_error)
}

fn lookup_error(error: &events::Error) -> String {
    use events::Error::*;
    const SEE_METRICS: &str = "`pmuctl list --kind metric` shows what there is";
    match error {
        Mistake(found) => mistake(found),
        Tracefs(error) => tracefs(error).to_string(),
        UnknownMetric {
            cpu,
            has_table,
            elsewhere,
            near,
            ..
        } => {
            let mut lines = vec![error.to_string()];
            if !has_table {
                lines.push(no_table(cpu));
            } else if !elsewhere.is_empty() {
                lines.push(format!(
                    "It belongs to {}, not to {cpu}.",
                    listing(elsewhere)
                ));
            }
            if !near.is_empty() {
                lines.push(did_you_mean(near));
            }
            lines.push(format!(
                "{SEE_METRICS}, and -M 'NAME=FORMULA' defines your own."
            ));
            lines.join("\n")
        }
        GroupNotBuiltIn { .. } => format!("{error}\n{SEE_METRICS}."),
        BadMetricName { .. } => format!("{error}; use letters, digits and _ . -"),
        DuplicateMetric { .. } => format!("{error}; rename one"),
        FilterWithoutTracepoint { filter } => format!(
            "--filter '{}' must follow an -e that ends in a tracepoint",
            Printable(filter)
        ),
        TooManyCgroups => "-G names more cgroups than there are events before it; to count each \
                           event in each, use --for-each-cgroup"
            .to_owned(),
        UnknownModel { known, .. } => format!(
            "{error}\nGive a CPUID string, a MIDR or a table's name: {} (`pmuctl list --models`).",
            listing(known)
        ),
        UnreachableModel { .. } => format!("{error}; give --model a CPUID string or a MIDR"),
        OfflineCoreKind { kind, .. } => format!("--cputype {kind}: {error}"),
        UnknownCoreKind { kind, pmus } => {
            format!("--cputype {kind}: the core PMUs here are {}", listing(pmus))
        }
        UnknownPmu { name, pmus } => {
            format!(
                "--pmu-filter {}: the PMUs here are {}",
                Printable(name),
                listing(pmus)
            )
        }
        NoRootPorts => {
            format!("--iostat: {error}; it takes the I/O stacks' PMUs of an Intel server")
        }
        UnknownRootPort { .. } => format!("{error}; --iostat=list shows those that there are"),
        Table(error) => table_error(error),
        GroupUnavailable { .. }
        | NoTopdown { .. }
        | MetricOfOfflineCore { .. }
        | AmbiguousModel { .. } => error.to_string(),
    }
}

fn table_error(error: &table::Error) -> String {
    let advice = match error.cause {
        Cause::NoMapfile => "; give a pmu-events/arch folder, its parent, or a kernel source root",
        Cause::NoRows => ", such as GenuineIntel-6-2C,v1,FOLDER,core",
        Cause::TooLarge => "; split it into several files",
        Cause::NotUtf8 => "; save it again as UTF-8",
        _ => "",
    };
    format!("{error}{advice}")
}

fn no_table(cpu: &str) -> String {
    format!("pmuctl has no event table for {cpu}; --tables DIR loads one from a Linux source tree.")
}

/// The fault, a caret under its place, and what to do about it.
fn mistake(mistake: &Mistake) -> String {
    let mut pointed = Pointed::new(&mistake.text, mistake.span.clone(), mistake.to_string());
    pointed.advice = match &mistake.suggestion {
        Some(found) => Some(suggestion(found)),
        None => advice_for(&mistake.fault),
    };
    pointed.to_string()
}

/// The advice that holds for every fault of a kind.
fn advice_for(fault: &Fault) -> Option<String> {
    let advice = match fault {
        Fault::Syntax(problem) => return syntax_advice(problem),
        Fault::UnknownLiteral => return Some(format!("The literals are {}.", LITERALS.join(", "))),
        Fault::SecondEvent => "Give each event its own.",
        Fault::TakesNoFields { .. } => {
            "Fields belong to vendor events and to pmu/.../; `pmuctl describe` shows the vendor \
             event behind a generic name."
        }
        Fault::AmbiguousOperand { .. } => "Name one of them, with `@` for `/` and `\\-` for `-`.",
        _ => return None,
    };
    Some(advice.to_owned())
}

fn syntax_advice(problem: &Problem) -> Option<String> {
    let advice = match problem {
        Problem::UnclosedBrace => "End the group with `}`.",
        Problem::UnclosedTerms => "End them with a second slash.",
        Problem::ColonAfterSlash => "Modifiers follow the last slash directly: cpu/event=0xc0/u",
        Problem::SecondModifiers => "Write them together, as in `:uk`.",
        Problem::NoAddress | Problem::NoLength => {
            "A breakpoint is mem:ADDRESS[/LENGTH][:r|w|rw|x], as in mem:0x1000/8:w"
        }
        Problem::NoModifier
        | Problem::UnknownModifier(_)
        | Problem::RepeatedModifier(_)
        | Problem::TooPrecise => {
            "Modifiers are u (user), k (kernel), h (hypervisor), I (not idle), G (guest), \
             H (host), D (pinned), e (exclusive), W (weak group) and p."
        }
        Problem::UnknownFunction => {
            let functions = listing(Function::ALL.map(Function::name));
            return Some(format!("The functions are {functions}."));
        }
        _ => return None,
    };
    Some(advice.to_owned())
}

fn suggestion(suggestion: &Suggestion) -> String {
    match suggestion {
        Suggestion::Event(found) => leads(found),
        Suggestion::PmuOrEvent { pmus, leads: found } => {
            format!("The PMUs here are {}. {}", listing(pmus), leads(found))
        }
        Suggestion::NearField(field) => format!("Did you mean {field}?"),
        Suggestion::AllFields(fields) => {
            let terms = fields.iter().map(String::as_str).chain(["config", "name"]);
            format!("It takes {}.", listing(terms))
        }
        Suggestion::NearTracepoints(near) if near.is_empty() => {
            "`pmuctl list --kind tracepoint` shows this kernel's.".to_owned()
        }
        Suggestion::NearTracepoints(near) => did_you_mean(near),
        Suggestion::ToolEvent => "`pmuctl list --kind tool` shows what there is.".to_owned(),
        Suggestion::Hyphen => {
            "In a formula `-` subtracts; within a name write `\\-`, as in page\\-faults.".to_owned()
        }
    }
}

/// A line or two for someone who typed an unknown name where an event belongs.
fn leads(leads: &Leads) -> String {
    let Leads { name, cpu, .. } = leads;
    let mut lines = Vec::new();
    if leads.is_metric {
        lines.push(format!(
            "It is a metric or a group of them: use `-M {name}`."
        ));
    }
    if let Some(first) = leads.elsewhere.first() {
        // Without a table for the CPU, nobody knows whether it lacks the event.
        let not_here = if leads.has_table {
            format!(", not of {cpu}")
        } else {
            String::new()
        };
        lines.push(format!(
            "It is an event of {}{not_here}: see `pmuctl describe --model {first} {name}`.",
            listing(&leads.elsewhere)
        ));
    }
    if !leads.near_events.is_empty() {
        lines.push(did_you_mean(&leads.near_events));
    } else if lines.is_empty() && !leads.near_metrics.is_empty() {
        let near = leads.near_metrics.iter();
        let near: Vec<String> = near.map(|metric| format!("the metric {metric}")).collect();
        lines.push(did_you_mean(&near));
    }
    if !leads.has_table {
        lines.push(no_table(cpu));
    }
    if lines.is_empty() {
        return "`pmuctl list WORD` searches the events' names and descriptions.".to_owned();
    }
    lines.join("\n")
}

pub fn did_you_mean(names: &[String]) -> String {
    format!("Did you mean {}?", names.join(", "))
}

/// Why tracepoints cannot be looked up, and what would let them be.
pub fn tracefs(error: &TracefsError) -> Diagnosis {
    let cause = error.to_string();
    let privileges = Procfs::default().privileges();
    match error {
        TracefsError::OtherMachine => {
            Diagnosis::without_remedy(format!("{cause}, so --model cannot look them up"))
        }
        TracefsError::NotMounted => {
            let mount = privileged(privileges, "mount -t tracefs nodev /sys/kernel/tracing");
            Diagnosis::new(cause, format!("mount it with {mount}"))
        }
        TracefsError::Denied(path) => {
            let remount = format!("mount -o remount,mode=755,gid=$(id -g) {path}");
            let remedy = format!("open it with {}", privileged(privileges, &remount));
            if privileges.is_root {
                Diagnosis::new(cause, remedy)
            } else {
                Diagnosis::new(cause, format!("run as root, or {remedy}"))
            }
        }
    }
}

pub(super) fn cgroup_error(error: &CgroupError) -> String {
    match error {
        CgroupError::NotMounted => error.to_string(),
        CgroupError::Missing { .. } => format!("{error}; names are relative to that folder"),
    }
}

pub fn caveat(caveat: &Caveat) -> String {
    match caveat {
        Caveat::Erratum(text) => (*text).to_owned(),
        Caveat::CoreOffline { pmu } => {
            format!("none of the CPUs of {pmu} is online, so it cannot be counted")
        }
        Caveat::SamplingOnly => {
            "the vendor defines this event for precise sampling only, so its plain count may mean \
             nothing"
                .to_owned()
        }
        Caveat::ZeroScale => {
            "its table entry has a ScaleUnit of 0, so the plain count is shown, without its unit"
                .to_owned()
        }
        Caveat::UnknownKeys(keys) => format!(
            "its table entry has the unknown key {keys}, which may have been meant to change the \
             encoding"
        ),
        Caveat::PercoreIgnored => {
            "the percore term has no effect; --per-core adds up the threads of each core, and so \
             does -A with --percore-show-thread"
                .to_owned()
        }
        Caveat::KernelModeOverridden => {
            "--all-user overrides its :k, so it counts user mode and not the kernel".to_owned()
        }
        Caveat::UserModeOverridden => {
            "--all-kernel overrides its :u, so it counts the kernel and not user mode".to_owned()
        }
        Caveat::ReadIsRawCode => {
            "there is no event called `read` here, so this is the raw code 0xead; write r0xead if \
             that is meant"
                .to_owned()
        }
        Caveat::NoValue(why) => format!("it has no value, since {why}"),
    }
}
