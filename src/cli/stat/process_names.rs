//! Finds the processes that `-p` means, by their ids or by their names, and the threads of `-t`.

use std::fmt::Write;

use anyhow::{Result, bail};

use crate::host::{ListedProcess, Procfs};
use crate::sys::Pid;
use crate::text::{Printable, alternatives};

const MOST_CANDIDATES: usize = 20;
/// A candidate's command line is cut to this many characters, so that its line fits a terminal.
const LONGEST_COMMAND: usize = 64;

/// The processes in `-p`'s lists. What is not a number is a name, which exactly one must have.
pub fn processes(lists: &[String], procfs: &Procfs) -> Result<Vec<Pid>> {
    let mut found = Vec::new();
    for item in items(lists) {
        if item.split_whitespace().all(is_number) {
            found.extend(ids("-p", item)?);
        } else {
            found.push(only_process_called(item, &procfs.other_processes())?);
        }
    }
    Ok(found)
}

/// The threads in `-t`'s lists.
pub fn threads(lists: &[String]) -> Result<Vec<Pid>> {
    let mut found = Vec::new();
    for item in items(lists) {
        found.extend(ids("-t", item)?);
    }
    Ok(found)
}

/// What stands between the commas. As in perf, a list may end in one.
fn items(lists: &[String]) -> Vec<&str> {
    let mut items = Vec::new();
    for list in lists {
        let list = list.trim();
        let list = list.strip_suffix(',').unwrap_or(list);
        items.extend(list.split(',').map(str::trim));
    }
    items
}

fn is_number(word: &str) -> bool {
    let digits = word.trim_start_matches(['-', '+']);
    digits.bytes().all(|byte| byte.is_ascii_digit())
}

/// One id, or several with the spaces or line breaks that pidof and pgrep put between them.
fn ids(flag: &str, item: &str) -> Result<Vec<Pid>> {
    let ids: Result<Vec<Pid>, _> = item.split_whitespace().map(str::parse).collect();
    match ids {
        Ok(ids) if !ids.is_empty() && ids.iter().all(|&id| id > 0) => Ok(ids),
        _ => bail!(
            "{flag} needs ids above 0, with commas or spaces between them, and not '{}'",
            Printable(item)
        ),
    }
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
