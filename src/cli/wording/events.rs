//! The words for what goes wrong in reading the machine and its tables, and in looking names up.

use std::error::Error;

use crate::events::{self, Caveat};

/// The whole message for an error from `host` or `events`; `None` for any other error.
pub fn error(error: &(dyn Error + 'static)) -> Option<String> {
    error
        .downcast_ref::<events::Error>()
        .map(ToString::to_string)
}

pub fn caveat(caveat: &Caveat) -> String {
    caveat.clone()
}
