//! Finds the processes that `-p` means, by their ids or by their names.

use std::fmt::Write;

use anyhow::{Result, bail};

use crate::host::{ListedProcess, Procfs};
use crate::sys::Pid;
use crate::text::{Printable, alternatives};

const MOST_CANDIDATES: usize = 20;
/// A candidate's command line is cut to this many characters, so that its line fits a terminal.
const LONGEST_COMMAND: usize = 64;

/// This is one item of `-p`'s list.
#[derive(Debug, Clone, PartialEq)]
pub enum ProcessArg {
    Id(Pid),
    Name(String),
}

/// Anything that is not a number is a name.
pub fn parse(text: &str) -> Result<ProcessArg, &'static str> {
    let text = text.trim();
    let digits = text.trim_start_matches(['-', '+']);
    if !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Ok(ProcessArg::Name(text.to_owned()));
    }
    match text.parse() {
        Ok(id @ 1..) => Ok(ProcessArg::Id(id)),
        _ => Err("expected ids above 0 or names, with commas between them"),
    }
}

/// Each name must be that of exactly one process.
pub fn resolve(args: &[ProcessArg], procfs: &Procfs) -> Result<Vec<Pid>> {
    let mut ids = Vec::new();
    for arg in args {
        ids.push(match arg {
            ProcessArg::Id(id) => *id,
            ProcessArg::Name(name) => only_process_called(name, &procfs.other_processes())?,
        });
    }
    Ok(ids)
}

fn only_process_called(name: &str, processes: &[ListedProcess]) -> Result<Pid> {
    let mut candidates = Vec::from_iter(processes);
    candidates.retain(|process| process.is_called(name));
    match candidates[..] {
        [only] => Ok(only.id),
        [] => bail!(none_called(name, processes)),
        _ => bail!(several_called(name, &candidates)),
    }
}

fn none_called(name: &str, processes: &[ListedProcess]) -> String {
    let wanted = name.to_lowercase();
    let mut near = Vec::new();
    for process in processes {
        let known = process.name.to_lowercase();
        let is_near = known.contains(&wanted) || strsim::osa_distance(&known, &wanted) <= 1;
        let shown = format!("'{}'", Printable(&process.name));
        if is_near && !near.contains(&shown) {
            near.push(shown);
        }
    }
    let next_step = if near.is_empty() {
        "`ps -e` lists those that are running".to_owned()
    } else {
        format!("did you mean {}?", alternatives(near))
    };
    format!("no process is called '{}'; {next_step}", Printable(name))
}

fn several_called(name: &str, candidates: &[&ListedProcess]) -> String {
    let count = candidates.len();
    let mut text = format!("{count} processes are called '{}':\n", Printable(name));
    for process in candidates.iter().take(MOST_CANDIDATES) {
        let command = match &process.command[..] {
            [] => format!("[{}]", process.name),
            words => words.join(" "),
        };
        let mut command = Printable(&command).to_string();
        if let Some((end, _)) = command.char_indices().nth(LONGEST_COMMAND) {
            command.replace_range(end.., "...");
        }
        let _ = writeln!(text, "{:>9}  {command}", process.id);
    }
    if count > MOST_CANDIDATES {
        let _ = writeln!(text, "{:11}and {} more", "", count - MOST_CANDIDATES);
    }
    let ids: Vec<String> = candidates
        .iter()
        .map(|found| found.id.to_string())
        .collect();
    text + &format!(
        "choose one by its id, or count them all:\n  -p {}",
        ids.join(",")
    )
}
