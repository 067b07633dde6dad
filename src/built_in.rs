//! What the build script compiled from pmu-events/: `IMAGES`, `PMUS` and `CORRECTIONS`.

use crate::table::Arch::{Arm64, X86};
use crate::table::Kind::*;
use crate::table::facts::{Correction, Effect, PmuFacts, Rule, StandIn};
use crate::table::image::{
    EventRow, GroupRow, Image, MappingRow, MetricRow, Prose, TableRow, Word,
};

include!(concat!(env!("OUT_DIR"), "/tables.rs"));
