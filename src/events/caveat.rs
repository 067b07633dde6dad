//! Reasons to doubt the count of an event that can be counted.

use super::Unknowable;

/// A reason to doubt any count of an event, or a way in which its text may not mean what was meant.
#[derive(Debug, Clone, PartialEq)]
pub enum Caveat {
    /// The CPU has an erratum for this event, which its table describes.
    Erratum(&'static str),
    /// None of the CPUs of this kind of core is online.
    CoreOffline { pmu: String },
    /// The vendor defines the event for precise sampling only.
    SamplingOnly,
    /// Its table entry has keys that pmuctl does not know, which may have been meant to encode.
    UnknownKeys(&'static str),
    /// Its table entry has a scale of 0, which is not applied.
    ZeroScale,
    /// It has perf's `percore` term, and the query does not ask for that to be heeded.
    PercoreIgnored,
    /// It asks for kernel mode, but all events are counted in user mode only.
    KernelModeOverridden,
    /// It asks for user mode, but all events are counted in kernel mode only.
    UserModeOverridden,
    /// No PMU has an event called `read`, so the word was taken as the raw code 0xead.
    ReadIsRawCode,
    /// It is a fact about the machine that the machine cannot tell.
    NoValue(Unknowable),
}
