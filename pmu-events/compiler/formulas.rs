//! Checks metrics' formulas, so that a mistake in one fails the build and not a user's run.

use std::collections::HashSet;

use anyhow::{Result, bail};

use crate::grammar::expr::{self, Expr, Function};
use crate::grammar::spec;
use crate::table::contents::{Contents, MetricEntry};
use crate::table::generic;

/// Checks that the metric's formula and threshold parse. Many tables share a formula, so `parsed`
/// remembers those that already have.
pub fn check_syntax(metric: &MetricEntry, parsed: &mut HashSet<String>) -> Result<()> {
    for formula in [Some(&metric.formula), metric.threshold.as_ref()]
        .into_iter()
        .flatten()
    {
        if parsed.insert(formula.clone()) {
            expr::parse(formula)?;
        }
    }
    Ok(())
}

/// The names that one of our own formulas may use. Linux's are not held to this, because they
/// also use names that only a running kernel has.
pub struct KnownNames<'a> {
    pub table: &'a Contents,
    /// The events that the kernel names in sysfs, as the formula's file declares them.
    pub sysfs_events: &'a [String],
}

impl KnownNames<'_> {
    pub fn check(&self, formula: &str) -> Result<()> {
        self.check_expr(&mut expr::parse(formula)?)
    }

    fn check_expr(&self, expr: &mut Expr) -> Result<()> {
        match expr {
            // The argument of `strcmp_cpuid_str` is a CPU, not an event.
            Expr::Call(Function::MatchesCpu, _) => {}
            Expr::Slot(_) => bail!("stray `$`"),
            Expr::Name(name) => self.check_name(&name.text)?,
            _ => {
                for operand in expr.operands_mut() {
                    self.check_expr(operand)?;
                }
            }
        }
        Ok(())
    }

    fn check_name(&self, name: &str) -> Result<()> {
        if self
            .table
            .metrics
            .iter()
            .any(|metric| metric.name.eq_ignore_ascii_case(name))
        {
            return Ok(());
        }
        let entries = spec::parse(name)?;
        let event = &entries[0].events[0];
        if let spec::EventRef::Name(name) = event.refers_to
            && self.is_event(name)
        {
            return Ok(());
        }
        // In `cpu@NAME\,cmask\=6@` the event is the first term, and `cpu@event\=0x3c@` is raw.
        if let Some([first, ..]) = event.terms.as_deref()
            && (first.value.is_some() || self.is_event(first.name))
        {
            return Ok(());
        }
        bail!("unknown event {name}")
    }

    fn is_event(&self, name: &str) -> bool {
        generic::lookup(name).is_some()
            || generic::Fact::named(name).is_some()
            || self
                .sysfs_events
                .iter()
                .any(|known| known.eq_ignore_ascii_case(name))
            || self
                .table
                .events
                .iter()
                .any(|event| event.name.eq_ignore_ascii_case(name))
    }
}
