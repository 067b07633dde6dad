//! Adds metrics to a request, each with columns of its own for its operands.

use super::{Bundle, BundleKind, ColumnId, Request, RequestBuilder};
use crate::events::bind::{BoundFormula, bind};
use crate::events::{BoundMetric, Error, Event, Formula, KnownMetrics, Uncomputable, selection};
use crate::grammar::expr::Expr;

impl RequestBuilder<'_> {
    pub(super) fn add_requested_metrics(&mut self) -> Result<(), Error> {
        let catalog = self.resolver.catalog;
        let tree = match self.query.topdown {
            None => Vec::new(),
            Some(0) => selection::topdown(catalog, None)?,
            Some(deepest) => selection::topdown(catalog, Some(deepest))?,
        };
        let tree: Vec<Formula> = tree.into_iter().map(Formula::Table).collect();
        let mut wanted = tree.clone();
        for list in &self.query.metrics {
            wanted.extend(selection::from_list(catalog, list)?);
        }
        if wanted.is_empty() {
            return Ok(());
        }

        // The user's own definitions hide the tables' metrics of the same names.
        let typed = wanted.iter().filter(|formula| formula.is_typed()).cloned();
        let in_tables = catalog.metrics()?.into_iter().map(Formula::Table);
        let known: KnownMetrics = typed.chain(in_tables).collect();

        for (index, formula) in wanted.iter().enumerate() {
            if !is_repeat(formula, &wanted[..index])? {
                let bound = bind(self.resolver, &known, formula, formula.text())?;
                self.add_metric(formula, bound, true);
            }
        }
        for metric in &mut self.request.metrics {
            metric.in_tree = tree.contains(&metric.formula);
        }
        if !self.query.no_thresholds {
            for index in 0..self.request.metrics.len() {
                let threshold = self.threshold_of(&self.request.metrics[index], &known)?;
                self.request.metrics[index].threshold = threshold;
            }
        }
        Ok(())
    }

    /// Adds a rate that nobody asked for, if its events are counted anyway.
    pub(super) fn add_rate(&mut self, formula: &Formula) -> Result<(), Error> {
        let bound = bind(
            self.resolver,
            &KnownMetrics::default(),
            formula,
            formula.text(),
        )?;
        let is_at_hand =
            |event: &Event| event.tool.is_some() || self.request.shown_column_of(event).is_some();
        if bound.expr.is_ok() && bound.events.iter().all(is_at_hand) {
            self.add_metric(formula, bound, false);
        }
        Ok(())
    }

    fn add_metric(&mut self, formula: &Formula, bound: BoundFormula, requested: bool) {
        let request = &mut self.request;
        let mut row: Option<ColumnId> = None;
        let mut operands = Vec::new();
        for event in bound.events {
            let mut shown = request.shown_column_of(&event);
            if shown.is_none() && requested {
                shown = Some(request.add_event(event.clone(), true));
            }
            // A time has no row of its own on each CPU, so a counted operand makes the better host.
            let is_better_host = match row {
                None => true,
                Some(row) => request.columns[row].event.tool.is_some() && event.tool.is_none(),
            };
            if is_better_host {
                row = shown;
            }
            operands.push(request.add_event(event, false));
        }

        let scale = formula.in_table().map(|metric| metric.scale_unit().0);
        let mut value = match bound.unknown_literal {
            Some(why) => Err(why),
            None if scale == Some(0.0) => Err(Uncomputable::ZeroScale),
            None => bound.expr,
        };
        if let Ok(expr) = &mut value {
            expr.renumber(&|slot| operands[slot].index());
        }
        let assumed = match value {
            Ok(_) => bound.assumed,
            Err(_) => Vec::new(),
        };
        if self.may_group(formula) && !self.request.has_group_for(&operands) {
            self.request.bundles.push(Bundle {
                columns: operands.clone(),
                kind: BundleKind::Metric,
            });
        }
        self.request.metrics.push(BoundMetric {
            formula: formula.clone(),
            value,
            threshold: None,
            assumed,
            operands,
            row,
            cgroup: None,
            requested,
            in_tree: false,
        });
    }

    /// Whether a metric's operands should be counted together. Its table may say that they cannot.
    fn may_group(&self, formula: &Formula) -> bool {
        if self.query.ungrouped_metrics {
            return false;
        }
        let host = &self.resolver.catalog.host;
        match formula.in_table().and_then(|metric| metric.constraint()) {
            Some("NO_GROUP_EVENTS") => false,
            Some("NO_GROUP_EVENTS_NMI" | "NO_NMI_WATCHDOG") => {
                !(host.is_local() && host.procfs.nmi_watchdog())
            }
            Some("NO_GROUP_EVENTS_SMT") => !host.smt_on(),
            // NO_THRESHOLD_AND_NMI is about the events that a threshold adds, and ours add none.
            _ => true,
        }
    }

    /// A metric's threshold, if it has one that can be judged from events that are counted anyway.
    fn threshold_of(
        &self,
        metric: &BoundMetric,
        known: &KnownMetrics,
    ) -> Result<Option<Expr>, Error> {
        if !metric.requested || metric.value.is_err() {
            return Ok(None);
        }
        let Some(text) = metric
            .formula
            .in_table()
            .and_then(|metric| metric.threshold())
        else {
            return Ok(None);
        };
        let bound = bind(self.resolver, known, &metric.formula, text)?;
        let Ok(mut threshold) = bound.expr else {
            return Ok(None);
        };
        let mut columns = Vec::new();
        for event in &bound.events {
            let mut own_first = metric
                .operands
                .iter()
                .copied()
                .chain(self.request.columns.indices());
            match own_first.find(|&column| self.request.counts_all_of(column, event)) {
                Some(column) => columns.push(column),
                None => return Ok(None),
            }
        }
        threshold.renumber(&|slot| columns[slot].index());
        Ok(Some(threshold))
    }
}

impl Request {
    /// Whether `column` counts `event`, with no filter to leave some of it out.
    fn counts_all_of(&self, column: ColumnId, event: &Event) -> bool {
        let column = &self.columns[column];
        column.filter.is_none() && column.event.counts_same_as(event)
    }

    /// Whether these operands need no group of their own, since they will read one of the user's.
    ///
    /// A column in no group reads the first group that has its event, so that must be the same one
    /// for all. Should the user's group prove too large to run, they are still counted.
    fn has_group_for(&self, operands: &[ColumnId]) -> bool {
        let mut holders = Vec::new();
        for &operand in operands {
            let event = &self.columns[operand].event;
            let counts_it = |&column: &ColumnId| self.counts_all_of(column, event);
            if event.tool.is_none() {
                let mut bundles = self.bundles.iter();
                holders.push(bundles.position(|bundle| bundle.columns.iter().any(counts_it)));
            }
        }
        let Some(&Some(first)) = holders.first() else {
            return false;
        };
        let group = &self.bundles[first];
        let keeps_them_together = match group.kind {
            BundleKind::Braces => true,
            // One with more events in it may be split where the operands alone would fit.
            BundleKind::Weak => group.columns.len() == holders.len(),
            BundleKind::Metric => false,
        };
        keeps_them_together && holders.iter().all(|&holder| holder == Some(first))
    }

    fn shown_column_of(&self, event: &Event) -> Option<ColumnId> {
        let mut columns = self.columns.indices();
        columns.find(|&column| self.columns[column].shown && self.counts_all_of(column, event))
    }
}

/// Whether `formula` is among the `earlier` ones. Another metric of the same name is an error.
fn is_repeat(formula: &Formula, earlier: &[Formula]) -> Result<bool, Error> {
    let namesake = earlier.iter().find(|other| {
        other.name().eq_ignore_ascii_case(formula.name()) && other.pmu() == formula.pmu()
    });
    let Some(namesake) = namesake else {
        return Ok(false);
    };
    let are_both_from_tables = !namesake.is_typed() && !formula.is_typed();
    if namesake == formula || are_both_from_tables {
        return Ok(true);
    }
    Err(Error::DuplicateMetric {
        name: formula.name().to_owned(),
    })
}
