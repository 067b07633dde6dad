//! The words for what goes wrong in reading the machine and its tables, and in looking names up.

use std::error::Error;

use super::causes::Diagnosis;
use crate::events::{self, Caveat};
use crate::host::TracefsError;

/// The whole message for an error from `host` or `events`; `None` for any other error.
pub fn error(error: &(dyn Error + 'static)) -> Option<String> {
    error
        .downcast_ref::<events::Error>()
        .map(ToString::to_string)
}

/// Why tracepoints cannot be looked up, and what would let them be.
pub fn tracefs(error: &TracefsError) -> Diagnosis {
    match error {
        TracefsError::OtherMachine => Diagnosis::without_remedy(error.to_string()),
        TracefsError::NotMounted => Diagnosis::new(
            "tracefs is not mounted",
            "mount it with `sudo mount -t tracefs nodev /sys/kernel/tracing`",
        ),
        TracefsError::Denied(path) => Diagnosis::new(
            format!("permission to read {path} is denied"),
            format!(
                "run as root, or open it with `sudo mount -o remount,mode=755,gid=$(id -g) {path}`"
            ),
        ),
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
        Caveat::UnknownKeys(keys) => format!(
            "its table entry has the unknown key {keys}, which may have been meant to change the \
             encoding"
        ),
        Caveat::PercoreIgnored => {
            "the percore term has no effect; --per-core adds up the threads of each core".to_owned()
        }
        Caveat::ReadIsRawCode => {
            "there is no event called `read` here, so this is the raw code 0xead; write r0xead if \
             that is meant"
                .to_owned()
        }
        Caveat::NoValue(why) => format!("it has no value, since {why}"),
    }
}
