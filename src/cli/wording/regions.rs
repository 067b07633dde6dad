//! Words for what a count of regions has found.

use crate::measure::RegionFinding;
use crate::sys::markers::protocol::LONGEST_NAME;
use crate::sys::{Errno, is_denial};
use crate::text::{counted, listing};

pub fn sentence(finding: &RegionFinding) -> String {
    match finding {
        RegionFinding::NoneSeen => "no region was marked; `pmuctl header` prints markers for C and C++, \
            and they must run as this user, with the variable PMUCTL_REGIONS kept"
            .to_owned(),
        RegionFinding::DoNotFit { events } => format!(
            "not counted, since the events do not all fit on the counters and a region cannot be scaled: {}; \
             --exact counts them in several passes",
            listing(events)
        ),
        RegionFinding::NotPerRegion { events } => format!(
            "cannot count {} for a region: a program's markers read only counters that follow their own thread, \
             and 64 at most; use task-clock for CPU time, and `begin` and `end` as text for uncore events",
            listing(events)
        ),
        RegionFinding::OffCounters { events } => format!(
            "not counted in some regions, for having been off the counters during them: {}; \
             something else was using the counters, or a thread ran on a kind of core that does not count them",
            listing(events)
        ),
        RegionFinding::CountersFailed(errno) => format!(
            "some regions are not counted, since their thread could not use its counters: {errno}; {}",
            remedy(*errno)
        ),
        RegionFinding::Unended { regions } => format!(
            "{} began and never ended; such a call is left out, with any call of the same region inside it",
            names(regions)
        ),
        RegionFinding::StrayEnds { regions } => format!(
            "{} ended without having begun in the same thread; such an end is ignored",
            names(regions)
        ),
        RegionFinding::StillRunning { regions } => format!(
            "{} went on after the command had ended, and could not be read; have the command wait for its children",
            names(regions)
        ),
        RegionFinding::CallsDiffer { regions } => format!(
            "the passes did not call {} equally often, so their events are not of the same work; \
             the calls shown are those of the first pass that had any",
            names(regions)
        ),
        RegionFinding::SummedTime { regions } => format!(
            "the duration_time of {} is a sum over threads, so a rate is that of one thread; \
             --per-thread shows each",
            names(regions)
        ),
        RegionFinding::NoClock => "cannot count duration_time for a region, since Linux does not trust \
            this machine's TSC; use task-clock"
            .to_owned(),
        RegionFinding::BadNames { starts } => format!(
            "markers were ignored, since a name must have 1 to {LONGEST_NAME} bytes; their names start with {}",
            quoted(starts)
        ),
        RegionFinding::NotMarkers => {
            "a line written to $PMUCTL_MARKERS was ignored, for being neither `begin NAME` nor `end NAME`".to_owned()
        }
        RegionFinding::AnswersUnread => "the command did not wait for the answer to every marker, so its regions \
            may have counted other work; read a line from $PMUCTL_ACKS after each"
            .to_owned(),
        RegionFinding::Dropped { markers } => format!(
            "there was no room for {}, so any region may lack some calls; use fewer names or fewer threads",
            counted(*markers as usize, "marker", "markers")
        ),
        RegionFinding::MissedProcess => "a process could not record its markers, so any region may lack some calls; \
            it needs the variable PMUCTL_REGIONS, a free descriptor and room to map that file, \
            so look at `ulimit -n` and `ulimit -v`"
            .to_owned(),
        RegionFinding::Damaged => "the program wrote over the table of its regions, so some are missing \
            and the rest may be wrong; look for a stray write, with a sanitizer"
            .to_owned(),
    }
}

fn remedy(errno: Errno) -> &'static str {
    match errno {
        Errno::MFILE => "each thread takes a descriptor for each event, so raise `ulimit -n`",
        Errno::BADF => "the program closed their descriptors",
        Errno::NOSPC => "markers have half of the debug registers, so count fewer breakpoints",
        _ if is_denial(errno) => {
            "the program needs the privilege itself, so add :u to the events or lower kernel.perf_event_paranoid"
        }
        _ => "a seccomp filter on the program may be in the way",
    }
}

fn names(regions: &[String]) -> String {
    let noun = if regions.len() == 1 {
        "region"
    } else {
        "regions"
    };
    format!("{noun} {}", quoted(regions))
}

fn quoted(texts: &[String]) -> String {
    listing(texts.iter().map(|text| format!("`{text}`")))
}
