//! The order and depth in which nested regions are listed.

use std::collections::HashMap;

use crate::results::{Row, RowId, Rows};

/// A branch is one region, with its rows and the branches that are nested in it.
#[derive(Default)]
struct Branch {
    rows: Vec<RowId>,
    inner: Vec<usize>,
    is_nested: bool,
}

/// Every row with its depth, each region coming after the one that it is nested in.
pub fn outline(rows: &Rows) -> Vec<(RowId, usize)> {
    let mut branches = branches(rows);
    let (nested, outermost): (Vec<usize>, Vec<usize>) =
        (0..branches.len()).partition(|&branch| branches[branch].is_nested);
    let mut listed = Vec::with_capacity(rows.len());
    // Rows come from outside, so some may claim to be nested in each other. Those come last.
    for root in outermost.into_iter().chain(nested) {
        let mut pending = vec![(root, 0)];
        while let Some((branch, depth)) = pending.pop() {
            let branch = std::mem::take(&mut branches[branch]);
            listed.extend(branch.rows.iter().map(|&row| (row, depth)));
            pending.extend(branch.inner.iter().rev().map(|&inner| (inner, depth + 1)));
        }
    }
    listed
}

fn branches(rows: &Rows) -> Vec<Branch> {
    let mut branches: Vec<Branch> = Vec::new();
    let mut by_name = HashMap::new();
    for (id, row) in rows.iter_enumerated() {
        let branch = *by_name.entry(row.region_name()).or_insert(branches.len());
        if branch == branches.len() {
            branches.push(Branch::default());
        }
        branches[branch].rows.push(id);
    }
    for branch in 0..branches.len() {
        if let Some(parent) = parent_of(&rows[branches[branch].rows[0]])
            && let Some(&outer) = by_name.get(parent)
        {
            branches[outer].inner.push(branch);
            branches[branch].is_nested = true;
        }
    }
    branches
}

fn parent_of(row: &Row) -> Option<&str> {
    row.region.as_ref()?.parent.as_deref()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::RowRegion;

    /// Each region is its name and its parent's, and is listed with a dot for each level.
    fn listed(regions: &[(&str, Option<&str>)]) -> String {
        let mut rows = Rows::new();
        for &(name, parent) in regions {
            let region = RowRegion {
                name: name.to_owned(),
                parent: parent.map(str::to_owned),
                task: None,
            };
            rows.push(Row {
                region: Some(region),
                ..Row::new(name.to_owned(), 1)
            });
        }
        let lines = outline(&rows).into_iter();
        let lines = lines.map(|(row, depth)| ".".repeat(depth) + &rows[row].label);
        lines.collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_region_follows_its_parent_wherever_that_is() {
        let regions = [
            ("c", Some("b")),
            ("a", None),
            ("z", Some("absent")),
            ("b", Some("a")),
            ("d", Some("a")),
            ("b", Some("a")),
        ];
        assert_eq!(listed(&regions), "a .b .b ..c .d z");
    }

    #[test]
    fn regions_that_claim_to_be_in_each_other_are_each_listed_once() {
        let regions = [("a", Some("b")), ("b", Some("a")), ("c", Some("c"))];
        assert_eq!(listed(&regions), "a .b c");
    }
}
