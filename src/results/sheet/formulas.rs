//! Works out a metric from the counts in one row of a sheet.

use super::{Entry, Sheet};
use crate::grammar::expr::{Evaluator, SlotValues};
use crate::results::{LayoutColumnId, LayoutMetric, RowId, Source};
use crate::table::generic::Tool;

/// A figure is a metric's value in one row, or the reason why it has none.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Figure {
    Known {
        value: f64,
        /// Whether an operand is an estimate, or the operands were counted at different times.
        estimate: bool,
        /// How far off the value may be, by its operands' error bars. It is `None` unless some
        /// operands are estimates, and all of those have a bar.
        margin: Option<f64>,
        /// Whether it is past the metric's threshold.
        flagged: bool,
    },
    Missing(Missing),
}

/// This is the reason why a metric has no value.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Missing {
    /// The machine lacks something, which the metric's `lacking` names.
    Lacking,
    /// This column has no value, or an incomplete one.
    Operand(LayoutColumnId),
    /// Every operand has a value, but the formula gives no number.
    DividesByZero,
    /// The value is too large for a number.
    Overflows,
    /// The tasks never ran on the kind of core that the metric is about.
    Away,
}

impl Figure {
    pub fn value(self) -> Option<f64> {
        match self {
            Self::Known { value, .. } => Some(value),
            Self::Missing(_) => None,
        }
    }

    pub fn margin(self) -> Option<f64> {
        match self {
            Self::Known { margin, .. } => margin,
            Self::Missing(_) => None,
        }
    }

    pub fn is_estimate(self) -> bool {
        matches!(self, Self::Known { estimate: true, .. })
    }
}

pub(super) fn evaluate(sheet: &Sheet, row: RowId, metric: &LayoutMetric) -> Figure {
    let Some(formula) = &metric.formula else {
        return Figure::Missing(Missing::Lacking);
    };
    let operands = RowOperands { sheet, row };
    if operands.were_all_away(formula) {
        return Figure::Missing(Missing::Away);
    }
    let Some(value) = formula.evaluate(&operands) else {
        return Figure::Missing(operands.why_missing(formula));
    };
    if (value * metric.scale).is_infinite() {
        return Figure::Missing(Missing::Overflows);
    }
    let has_estimate = columns(formula).any(|column| operands.entry(column).is_estimate());
    let margin = if has_estimate {
        operands.margin(formula, value)
    } else {
        None
    };
    Figure::Known {
        value: value * metric.scale,
        margin: margin.map(|margin| margin * metric.scale.abs()),
        estimate: metric.staggered || has_estimate,
        flagged: operands.are_past_threshold(metric),
    }
}

/// The columns that a formula reads.
fn columns(formula: &Evaluator) -> impl Iterator<Item = LayoutColumnId> {
    formula.slots().map(LayoutColumnId::new)
}

/// These are the counts in one row of a sheet, as a formula reads them.
struct RowOperands<'a> {
    sheet: &'a Sheet,
    row: RowId,
}

impl RowOperands<'_> {
    fn entry(&self, column: LayoutColumnId) -> &Entry {
        let layout = &self.sheet.layout;
        match layout.columns[column].source {
            // The CPU times of a whole command say nothing about some of its tasks.
            Source::Time(Tool::User | Tool::System) if layout.aggregation.is_by_task() => {
                self.sheet.entry(self.row, column)
            }
            // A time is kept in the first row only, but holds for all.
            Source::Time(_) => self.sheet.entry(RowId::FIRST, column),
            _ => self.sheet.entry(self.row, column),
        }
    }

    /// Whether the tasks were on another kind of core, and no hardware event counted anything.
    fn were_all_away(&self, formula: &Evaluator) -> bool {
        let mut some_were_away = false;
        for column in columns(formula) {
            let entry = self.entry(column);
            if entry.is_away() {
                some_were_away = true;
            } else if entry.is_known() && self.sheet.layout.columns[column].is_hardware() {
                return false;
            }
        }
        some_were_away
    }

    /// Moves each operand in turn to the ends of its error bar, and adds up how far `value` moves.
    ///
    /// Operands in one group err alike, and those in different groups in opposite ways. Their
    /// errors are therefore not independent, and only the plain sum holds whatever the formula.
    fn margin(&self, formula: &Evaluator, value: f64) -> Option<f64> {
        let mut sum = 0.0;
        for (index, column) in columns(formula).enumerate() {
            let entry = self.entry(column);
            let is_repeat = || columns(formula).take(index).any(|seen| seen == column);
            if !entry.is_estimate() || is_repeat() {
                continue;
            }
            let margin = entry.margin?;
            let mut furthest: f64 = 0.0;
            for end in [(entry.operand - margin).max(0.0), entry.operand + margin] {
                let moved = MovedOperand {
                    others: self,
                    column,
                    value: end,
                };
                furthest = furthest.max((formula.evaluate(&moved)? - value).abs());
            }
            sum += furthest;
        }
        Some(sum)
    }

    fn why_missing(&self, formula: &Evaluator) -> Missing {
        match columns(formula).find(|&column| !self.entry(column).is_known()) {
            Some(column) => Missing::Operand(column),
            None if formula.overflows(self) => Missing::Overflows,
            None => Missing::DividesByZero,
        }
    }

    fn are_past_threshold(&self, metric: &LayoutMetric) -> bool {
        let Some(threshold) = &metric.threshold else {
            return false;
        };
        threshold.evaluate(self).is_some_and(|truth| truth != 0.0)
    }
}

impl SlotValues for RowOperands<'_> {
    fn value(&self, slot: usize) -> f64 {
        self.entry(LayoutColumnId::new(slot)).operand
    }

    fn aggregated(&self, slot: usize) -> f64 {
        match self.entry(LayoutColumnId::new(slot)).cell {
            Some(cell) => cell.sources.into(),
            None => f64::NAN,
        }
    }
}

/// These are a row's counts with one of them replaced.
struct MovedOperand<'a> {
    others: &'a RowOperands<'a>,
    column: LayoutColumnId,
    value: f64,
}

impl SlotValues for MovedOperand<'_> {
    fn value(&self, slot: usize) -> f64 {
        if slot == self.column.index() {
            self.value
        } else {
            self.others.value(slot)
        }
    }

    fn aggregated(&self, slot: usize) -> f64 {
        self.others.aggregated(slot)
    }
}
