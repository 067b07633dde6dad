//! Orders the rows of threads or processes, folds the small ones together and sums up families.
//!
//! A line that stands for several rows has the sum of their tallies, and its metrics are worked out
//! from that sum. No metric is ever averaged.

use std::cmp::Reverse;

use index_vec::{IndexVec, index_vec};

use super::reading::Tally;
use super::{LayoutColumnId, Row, RowId, Rows, Sheet, Source};

/// A role says what one of a ranking's rows stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// It is one thread or process.
    Task,
    /// It is a task together with all of its descendants, whose lines follow it.
    Family,
    /// It is all the tasks that were too small to be listed.
    Others,
    Total,
}

/// A ranked line is one of a ranking's rows, at its depth in the tree.
#[derive(Debug, Clone, Copy)]
pub struct RankedLine {
    pub row: RowId,
    pub role: Role,
    pub depth: usize,
}

/// This says whether a ranking ends with the sum of all its tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Summing {
    WithTotal,
    /// A program that adds up the lines would count a total twice.
    WithoutTotal,
}

/// A ranking is a sheet of tasks, set out largest first as its view's `top` and `tree` ask.
pub struct Ranking {
    /// Its rows are in the order of the lines, except that the total is the first. That is the row
    /// which has the times that belong to no task.
    pub sheet: Sheet,
    pub lines: Vec<RankedLine>,
}

impl Ranking {
    pub fn of(tasks: &Sheet, summing: Summing) -> Self {
        let families = Families::of(tasks);
        let mut draft = Draft {
            tasks,
            families: &families,
            rows: Rows::new(),
            tallies: Vec::new(),
            originals: IndexVec::new(),
            lines: Vec::new(),
        };
        if summing == Summing::WithTotal {
            let total = families.sum_of(&families.roots);
            draft.add_sum("total".to_owned(), &total, Role::Total, 0);
        }
        draft.add_families();
        if summing == Summing::WithTotal {
            draft.lines.rotate_left(1);
        }
        Self {
            sheet: tasks.regrouped(draft.rows, draft.tallies, &draft.originals),
            lines: draft.lines,
        }
    }
}

/// A sum is what some rows come to together.
#[derive(Clone)]
struct Sum {
    rows: usize,
    tallies: Vec<Tally>,
}

impl Sum {
    fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        for (tally, more) in self.tallies.iter_mut().zip(&other.tallies) {
            tally.merge(more);
        }
    }

    fn is_zero(&self) -> bool {
        let mut tallies = self.tallies.iter();
        tallies.all(|tally| tally.value().count() == Some(0))
    }
}

/// These are a sheet's tasks, each with its descendants. Without a tree, none has any.
struct Families {
    columns: usize,
    sums: IndexVec<RowId, Sum>,
    /// Each list of rows is in order, the largest family first.
    roots: Vec<RowId>,
    children: IndexVec<RowId, Vec<RowId>>,
}

impl Families {
    fn of(sheet: &Sheet) -> Self {
        let layout = &sheet.layout;
        let mut families = Self {
            columns: layout.columns.len(),
            sums: IndexVec::with_capacity(layout.rows.len()),
            roots: Vec::new(),
            children: index_vec![Vec::new(); layout.rows.len()],
        };
        for row in layout.rows.indices() {
            let tallies = sheet.tallies(row).to_vec();
            families.sums.push(Sum { rows: 1, tallies });
        }
        // A parent's row is before its children's, so each family is whole when its turn comes.
        for (id, row) in layout.rows.iter_enumerated().rev() {
            if layout.view.hide_zeros && families.sums[id].is_zero() {
                continue;
            }
            match row.task.as_ref().and_then(|task| task.parent) {
                Some(parent) if layout.view.tree => {
                    let sum = families.sums[id].clone();
                    families.sums[parent].add(&sum);
                    families.children[parent].push(id);
                }
                _ => families.roots.push(id),
            }
        }
        families.sort(deciding_column(sheet));
        families
    }

    /// Rows of equal size stay in their order of birth, and those without a count come last.
    fn sort(&mut self, column: Option<LayoutColumnId>) {
        let size = |row: RowId| self.sums[row].tallies[column?.index()].value().count();
        for rows in self.children.iter_mut().chain([&mut self.roots]) {
            rows.sort_by_cached_key(|&row| (Reverse(size(row)), row));
        }
    }

    fn sum_of(&self, families: &[RowId]) -> Sum {
        let mut sum = Sum {
            rows: 0,
            tallies: vec![Tally::default(); self.columns],
        };
        for &family in families {
            sum.add(&self.sums[family]);
        }
        sum
    }
}

/// The first event that is shown and counted for tasks, or else the first that a metric reads.
fn deciding_column(sheet: &Sheet) -> Option<LayoutColumnId> {
    let layout = &sheet.layout;
    let is_counted = |&column: &LayoutColumnId| {
        let mut rows = layout.rows.indices();
        layout.columns[column].source == Source::Counter
            && rows.any(|row| sheet.tallies(row)[column.index()].sources > 0)
    };
    // A layout's shown columns come before its hidden ones.
    layout.columns.indices().find(is_counted)
}

/// This is something that has yet to be given its lines.
enum Pending<'a> {
    Family(RowId),
    Others(&'a [RowId]),
}

/// A draft is a ranking that is being put together.
struct Draft<'a> {
    tasks: &'a Sheet,
    families: &'a Families,
    rows: Rows,
    tallies: Vec<Tally>,
    /// For each row that is one task's, that task's row in the sheet of tasks.
    originals: IndexVec<RowId, Option<RowId>>,
    lines: Vec<RankedLine>,
}

impl<'a> Draft<'a> {
    /// A chain of forks may be far too long for recursion.
    fn add_families(&mut self) {
        let families = self.families;
        let mut stack = Vec::new();
        self.push_siblings(&families.roots, 0, &mut stack);
        while let Some((pending, depth)) = stack.pop() {
            match pending {
                Pending::Family(row) if families.children[row].is_empty() => {
                    self.add_task(row, depth);
                }
                Pending::Family(row) => {
                    let sum = &families.sums[row];
                    let head = &self.tasks.layout.rows[row].label;
                    let label = format!("{head} + {} more", sum.rows - 1);
                    self.add_sum(label, sum, Role::Family, depth);
                    self.add_task(row, depth + 1);
                    self.push_siblings(&families.children[row], depth + 1, &mut stack);
                }
                Pending::Others(rows) => {
                    let sum = families.sum_of(rows);
                    let noun = if sum.rows == 1 { "other" } else { "others" };
                    self.add_sum(format!("({} {noun})", sum.rows), &sum, Role::Others, depth);
                }
            }
        }
    }

    fn push_siblings(
        &self,
        rows: &'a [RowId],
        depth: usize,
        stack: &mut Vec<(Pending<'a>, usize)>,
    ) {
        let most = match self.tasks.layout.view.top {
            Some(top) => rows.len().min(top.get()),
            None => rows.len(),
        };
        let (listed, folded) = rows.split_at(most);
        if !folded.is_empty() {
            stack.push((Pending::Others(folded), depth));
        }
        for &row in listed.iter().rev() {
            stack.push((Pending::Family(row), depth));
        }
    }

    fn add_task(&mut self, original: RowId, depth: usize) {
        let mut row = self.tasks.layout.rows[original].clone();
        if let Some(task) = &mut row.task {
            task.parent = None;
        }
        self.tallies.extend(self.tasks.tallies(original));
        self.originals.push(Some(original));
        self.add_line(row, Role::Task, depth);
    }

    fn add_sum(&mut self, label: String, sum: &Sum, role: Role, depth: usize) {
        self.tallies.extend(&sum.tallies);
        self.originals.push(None);
        self.add_line(Row::new(label, sum.rows as u32), role, depth);
    }

    fn add_line(&mut self, row: Row, role: Role, depth: usize) {
        let row = self.rows.push(row);
        self.lines.push(RankedLine { row, role, depth });
    }
}
