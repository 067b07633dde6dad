//! Shell completion. The script only calls pmuctl back, so names come from this machine's tables.

use std::ffi::OsStr;
use std::io::Write;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate};

use super::{Cli, Environment, Exit, SUCCESS};
use crate::events::Resolver;
use crate::events::catalog::Catalog;
use crate::table::generic::Code;

const VARIABLE: &str = "PMUCTL_COMPLETE";

const EXAMPLES: &str = "Examples:
  source <(pmuctl completions bash)
  source <(pmuctl completions zsh)
  pmuctl completions fish | source";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to write for
    #[arg(value_parser = ["bash", "zsh", "fish"])]
    shell: String,
}

pub fn main(args: &Args, environment: &Environment) -> Result<Exit> {
    let (shells, mut out) = (Shells::builtins(), environment.stdout.clone());
    shells
        .completer(&args.shell)
        .context("unknown shell")?
        .write_registration(VARIABLE, "pmuctl", "pmuctl", "pmuctl", &mut out)?;
    Ok(out.flush().map(|()| SUCCESS)?)
}

/// Answers a shell and exits, if one is asking.
pub fn complete_if_asked() {
    if std::env::var_os(VARIABLE).is_some() {
        CompleteEnv::with_factory(Cli::command)
            .var(VARIABLE)
            .complete();
    }
}

/// Completes the last name of a list such as `cycles,{inst`.
fn candidates(
    typed: &OsStr,
    names: impl FnOnce(&Catalog, &str) -> Vec<String>,
) -> Vec<CompletionCandidate> {
    let typed = typed.to_string_lossy();
    let (done, last) = typed.split_at(typed.rfind([',', '{']).map_or(0, |at| at + 1));
    let environment = Environment {
        tables: std::env::var_os(super::TABLES)
            .filter(|dir| !dir.is_empty())
            .map(Into::into),
        ..Environment::real()
    };
    let mut names = environment
        .catalog(None)
        .map(|catalog| names(&catalog, last))
        .unwrap_or_default();
    names.retain(|name| name.to_lowercase().starts_with(&last.to_lowercase()));
    names.sort();
    names.dedup();
    names
        .iter()
        .map(|name| CompletionCandidate::new(format!("{done}{name}")))
        .collect()
}

fn event_names(catalog: &Catalog, typed: &str) -> Vec<String> {
    let resolver = Resolver::new(catalog);
    let entries = if typed.contains(':') {
        resolver.tracepoint_entries()
    } else {
        resolver.entries()
    };
    let current = entries.unwrap_or_default().into_iter().filter(|entry| {
        !entry
            .origin
            .table_event()
            .is_some_and(|event| event.deprecated())
    });
    current
        .map(|entry| entry.name)
        .chain(Code::all().flat_map(Code::names))
        .collect()
}

fn metric_names(catalog: &Catalog, _: &str) -> Vec<String> {
    catalog
        .metrics()
        .unwrap_or_default()
        .iter()
        .flat_map(|metric| metric.groups().chain([metric.name()]))
        .map(str::to_owned)
        .collect()
}

pub fn events(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, event_names)
}

pub fn metrics(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, metric_names)
}

pub fn everything(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, |catalog, last| {
        [event_names(catalog, last), metric_names(catalog, last)].concat()
    })
}

pub fn models(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, |catalog, _| {
        catalog
            .library
            .models()
            .iter()
            .map(|model| model.name().to_owned())
            .collect()
    })
}
