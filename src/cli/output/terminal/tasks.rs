//! The table of threads or processes: the largest first, and their total last.

use super::grid::GridLine;
use crate::results::ranking::{RankedLine, Ranking, Role};

/// The spaces for each level of a tree.
const STEP: usize = 2;
/// Deeper levels are not indented further, or a long chain of forks would leave no room for names.
const DEEPEST: usize = 12;

pub(super) fn grid_lines(ranking: &Ranking) -> impl Iterator<Item = GridLine<'_>> + Clone {
    ranking.lines.iter().map(|line| grid_line(ranking, line))
}

fn grid_line<'a>(ranking: &'a Ranking, ranked: &RankedLine) -> GridLine<'a> {
    let mut line = GridLine::of(&ranking.sheet, ranked.row);
    line.indent = STEP * ranked.depth.min(DEEPEST);
    line.is_total = matches!(ranked.role, Role::Family | Role::Total);
    line
}
