//! Counts performance events through `perf_event_open`.

mod built_in;
#[cfg(feature = "cli")]
mod cli;
mod events;
mod grammar;
mod host;
mod measure;
mod plan;
#[cfg(feature = "cli")]
mod process;
mod results;
mod sys;
mod table;
#[cfg(test)]
mod testing;
mod text;
mod time;

/// Runs the `pmuctl` command. This is not part of the library's API: it takes over the process.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub fn command_line() -> std::process::ExitCode {
    cli::complete_if_asked();
    match cli::main(std::env::args_os().collect(), &cli::Environment::real()) {
        cli::Exit::Code(code) => code.into(),
        cli::Exit::Signal(signal) => signal.die(),
    }
}
