//! pmuctl counts performance events through `perf_event_open`. docs/architecture.md has the map.

// The process starts in `sys::entry`.
#![cfg_attr(not(test), no_main)]
#![cfg_attr(test, allow(dead_code))]

mod built_in;
mod catalog;
mod cli;
mod counters;
mod diagnosis;
mod expr;
mod generic;
mod host;
mod output;
mod plan;
mod reading;
mod report;
mod resolve;
mod run;
mod saved;
mod spec;
mod sys;
mod table;
#[cfg(test)]
mod testing;
mod text;
mod time;

fn main() -> u8 {
    cli::complete_if_asked();
    match cli::main(std::env::args_os().collect(), &cli::Environment::real()) {
        cli::Exit::Code(code) => code,
        cli::Exit::Signal(signal) => signal.die(),
    }
}
