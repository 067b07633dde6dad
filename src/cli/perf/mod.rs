//! Standing in for perf.
//!
//! Linked as `perf`, pmuctl does as perf 7.3 does wherever a script could tell the difference.
//! `route` decides who serves a command line: our own commands, perf's `list`, or a real perf by
//! way of `hand_over`. `forms` reads options as perf's parser does, which `stat` allows under either
//! name.

mod cpus;
mod forms;
mod hand_over;
mod list;
mod route;
mod stat_line;
pub mod status;

use std::ffi::OsString;

pub use cpus::read_cpus;
pub use stat_line::respell;

use super::{Convention, Environment, Exit, fail, refuse, serve};
use route::Route;

/// The line as it was meant for perf, if it was handed over to a script that has run pmuctl with it.
pub fn come_back(args: &[OsString]) -> Option<Vec<OsString>> {
    let words = hand_over::handed_over(args)?;
    Some([&["perf".into()], words].concat())
}

/// Runs a command line that was meant for perf.
pub fn main(args: &[OsString], environment: &Environment) -> Exit {
    let outcome = match route::route(args) {
        Route::Ours(args) => return serve(&args, environment),
        Route::List(words) => match list::Args::read(&words) {
            Ok(args) => list::main(&args, environment),
            Err(mistake) => return refuse(&mistake, status::of_mistake(&mistake), environment),
        },
        Route::RealPerf(asked) => Err(hand_over::hand_over(args, &asked)),
    };
    outcome.unwrap_or_else(|error| fail(&error, Convention::Plain, environment))
}
