//! What the build script compiled from pmu-events/.

use std::sync::LazyLock;

use crate::table::Image;
use crate::table::facts::{Correction, Effect, Nickname, PmuFacts, Rule, StandIn};

/// The compiled tables, in order of precedence: those of `PMUCTL_BUILD_TABLES`, which usually are
/// none, and then pmuctl's own.
pub static IMAGES: LazyLock<[Image; 2]> = LazyLock::new(|| {
    [
        Image::new(include_bytes!(concat!(env!("OUT_DIR"), "/added.image"))),
        Image::new(include_bytes!(concat!(env!("OUT_DIR"), "/own.image"))),
    ]
});

// This defines `PMUS`, `CORRECTIONS` and `NICKNAMES`.
include!(concat!(env!("OUT_DIR"), "/facts.rs"));
