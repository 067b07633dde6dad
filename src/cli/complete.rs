//! Shell completion. The script only calls pmuctl back, so names come from this machine's tables.

use std::ffi::OsStr;
use std::io::Write;

use anyhow::{Context, Result};
use clap::CommandFactory;
use clap_complete::env::Shells;
use clap_complete::{CompleteEnv, CompletionCandidate};

use super::environment::variable;
use super::{Cli, Environment, Exit, SUCCESS};
use crate::built_in::NICKNAMES;
use crate::events::Resolver;
use crate::events::catalog::Catalog;
use crate::table::generic::Code;

/// The completion script sets this variable when it calls pmuctl back.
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
    let shells = Shells::builtins();
    let shell = shells.completer(&args.shell).context("unknown shell")?;
    let mut out = environment.stdout.clone();
    shell.write_registration(VARIABLE, "pmuctl", "pmuctl", "pmuctl", &mut out)?;
    out.flush()?;
    Ok(SUCCESS)
}

/// Answers a shell and exits, if one is asking.
pub fn complete_if_asked() {
    if std::env::var_os(VARIABLE).is_some() {
        CompleteEnv::with_factory(Cli::command)
            .var(VARIABLE)
            .complete();
    }
}

/// A source of the names that a word, which has been begun, might become on this machine.
type Names = fn(&Catalog, &str) -> Vec<String>;

/// Completes the last name of a list such as `cycles,{inst`.
fn candidates(typed: &OsStr, sources: &[Names]) -> Vec<CompletionCandidate> {
    let environment = Environment {
        tables: variable(super::TABLES).map(Into::into),
        ..Environment::real()
    };
    let Ok(catalog) = environment.catalog_without_warnings(None) else {
        return Vec::new();
    };
    let typed = typed.to_string_lossy();
    let last_start = typed.rfind([',', '{']).map_or(0, |at| at + 1);
    let (done, begun) = typed.split_at(last_start);

    let mut names = Vec::new();
    for source in sources {
        names.extend(source(&catalog, begun));
    }
    names.retain(|name| name.to_lowercase().starts_with(&begun.to_lowercase()));
    names.sort();
    names.dedup();
    names
        .iter()
        .map(|name| CompletionCandidate::new(format!("{done}{name}")))
        .collect()
}

fn event_names(catalog: &Catalog, begun: &str) -> Vec<String> {
    let resolver = Resolver::new(catalog);
    let events = if begun.contains(':') {
        resolver.named_tracepoints()
    } else {
        resolver.named_events()
    };
    let mut names: Vec<String> = Code::all().flat_map(Code::names).collect();
    for event in events.unwrap_or_default() {
        if !event.origin.is_deprecated() {
            names.push(event.name);
        }
    }
    names
}

fn metric_names(catalog: &Catalog, _: &str) -> Vec<String> {
    let names = catalog.metric_and_group_names().unwrap_or_default();
    names.into_iter().map(str::to_owned).collect()
}

fn model_names(catalog: &Catalog, _: &str) -> Vec<String> {
    let models = catalog.tables.models();
    let tables = models.iter().map(|model| model.name());
    let nicknames = NICKNAMES.iter().map(|nickname| nickname.name);
    tables.chain(nicknames).map(str::to_owned).collect()
}

pub fn events(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, &[event_names])
}

pub fn metrics(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, &[metric_names])
}

pub fn everything(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, &[event_names, metric_names])
}

pub fn models(typed: &OsStr) -> Vec<CompletionCandidate> {
    candidates(typed, &[model_names])
}
