//! The cases for rows of tasks, which the arm64 guest shares.

use crate::guest::tasks;
use crate::guest::x86::case::Case;
use crate::guest::x86::model::Model;

pub fn cases(model: &Model) -> Vec<Case> {
    let mut fillers = Vec::new();
    for event in model.plain(2 * model.counters + 2) {
        fillers.push(format!("{}:u", event.name));
    }
    let mut cases = Vec::new();
    for case in tasks::cases(&fillers.join(",")) {
        cases.push(Case::new(case.name, &case.commands, move |output| {
            (case.check)(&output.said);
        }));
    }
    cases
}
