//! Marks a part of a program for the command to count.

use std::fmt;
use std::marker::PhantomData;

use crate::sys::markers::{self, Call};

/// A named part of a program, which lasts until this guard is dropped.
///
/// Under `pmuctl stat --regions`, each name gets a row with what its threads counted while they
/// were inside it. The events are chosen on that command line. Otherwise a guard does nothing, and
/// costs a few instructions.
///
/// ```
/// use pmuctl::Region;
///
/// let _all = Region::begin("sort and sum");
/// let mut numbers = vec![3, 1, 2];
/// {
///     let _sort = Region::begin("sort");
///     numbers.sort();
/// }
/// assert_eq!(numbers.iter().sum::<i32>(), 6);
/// ```
///
/// A region counts the thread that began it, so a guard cannot be sent to another. One that is
/// held across an `.await` counts whatever else its thread runs meanwhile.
#[must_use = "the region ends when this is dropped; write `let _region = ...`"]
pub struct Region {
    call: Option<Call>,
    stays_in_its_thread: PhantomData<*const ()>,
}

impl Region {
    /// Begins a region, whose name may have 1 to 255 bytes. Regions may nest, and one that begins
    /// inside itself is counted once.
    #[inline]
    pub fn begin(name: &str) -> Self {
        Self {
            call: markers::begin(name),
            stays_in_its_thread: PhantomData,
        }
    }
}

impl Drop for Region {
    #[inline]
    fn drop(&mut self) {
        if let Some(call) = &self.call {
            markers::end(call);
        }
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Region").finish_non_exhaustive()
    }
}
