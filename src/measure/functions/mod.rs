//! Counts a thread's calls of functions, from the samples of probes at their entries and returns.
//!
//! A [`Recipe`] says what each thread opens. A [`ProbedThread`] reads its samples (`hits`), and
//! pairs them (`calls`). The sums of all threads then become rows, as those of regions do (`rows`).

mod calls;
mod finding;
mod hits;
mod overhead;
mod recipe;
mod rows;
mod thread;

use index_vec::define_index_type;

pub use calls::Sum;
pub use finding::{Absence, FunctionFinding, Obstacle, Opacity};
pub use hits::Choice;
pub use overhead::overhead;
pub use recipe::Recipe;
pub use rows::{Coverage, FunctionSums};
pub use thread::{ProbedThread, ThreadSums};

use crate::sys::Attr;

define_index_type! {
    /// One of the names of functions that were asked for.
    pub struct FunctionId = usize;
}

/// A probe is a tracepoint in a program, with what it means when it fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Probe {
    pub attr: Attr,
    pub role: Role,
}

/// A probe's role says what a thread has just done when it fires.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Entry(FunctionId),
    Return(FunctionId),
    /// It has returned from an IFUNC's resolver, with the address of the function's code.
    Resolver(FunctionId),
}

impl Role {
    pub fn function(self) -> FunctionId {
        let (Self::Entry(function) | Self::Return(function) | Self::Resolver(function)) = self;
        function
    }
}
