//! Everything that is to be counted, with its names looked up.

mod cgroups;
mod defaults;
mod metrics;
mod traffic;

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};

use super::{BoundMetric, Caveat, Error, Event, Lacking, Query, Resolver, Unsupported};
use crate::grammar::spec;
use crate::sys::Attr;

define_index_type! {
    /// The index of one of a request's columns.
    pub struct ColumnId = usize;
}

/// The events to count, which of them belong together, and the metrics to work out from them.
#[derive(Clone, Default)]
pub struct Request {
    pub columns: IndexVec<ColumnId, Column>,
    pub bundles: Vec<Bundle>,
    pub metrics: Vec<BoundMetric>,
}

/// One event that is to be counted, with where and when.
#[derive(Clone)]
pub struct Column {
    pub event: Event,
    /// False for a metric's own copy of an operand.
    pub shown: bool,
    pub cgroup: Option<String>,
    /// A condition on a tracepoint's fields, in the kernel's syntax.
    pub filter: Option<String>,
    /// Why it cannot be counted here, once the kernel has been asked.
    pub unsupported: Option<Unsupported>,
    /// The kinds of core on which it cannot be counted, though it can on others.
    pub lacking: Vec<Lacking>,
}

/// Columns that should be on the counters at the same time.
#[derive(Debug, Clone)]
pub struct Bundle {
    pub columns: Vec<ColumnId>,
    pub kind: BundleKind,
}

/// Why a bundle's columns belong together.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BundleKind {
    /// They stood in braces.
    Braces,
    /// They stood in braces with `:W`, and so may be split.
    Weak,
    /// They are one metric's operands.
    Metric,
}

/// This builds a request from a query, one step after another.
struct RequestBuilder<'a> {
    resolver: Resolver<'a>,
    query: &'a Query,
    request: Request,
}

impl Request {
    pub fn new(resolver: Resolver, query: &Query) -> Result<Self, Error> {
        let mut builder = RequestBuilder {
            resolver: resolver.covering(query.extent),
            query,
            request: Self::default(),
        };
        let mut last_items = Vec::new();
        for list in &query.lists {
            last_items.push(builder.add_list(&list.text)?);
        }
        for (list, last_item) in query.lists.iter().zip(&last_items) {
            for filter in &list.filters {
                builder.add_filter(last_item.clone(), filter)?;
            }
        }
        builder.add_traffic()?;
        builder.add_defaults()?;
        if query.one_group {
            builder.group_the_rest();
        }
        builder.add_requested_metrics()?;

        let list_ends: Vec<ColumnId> = last_items.iter().map(|item| item.end).collect();
        builder.assign_cgroups(&list_ends)?;
        Ok(builder.request.in_each(&query.each_cgroup))
    }

    pub fn add_event(&mut self, event: Event, shown: bool) -> ColumnId {
        self.columns.push(Column {
            event,
            shown,
            cgroup: None,
            filter: None,
            unsupported: None,
            lacking: Vec::new(),
        })
    }
}

impl RequestBuilder<'_> {
    /// Adds the events of a list, and returns the columns of its last item.
    fn add_list(&mut self, list: &str) -> Result<Range<ColumnId>, Error> {
        let mut item_start = self.request.columns.next_idx();
        for item in spec::parse(list)? {
            item_start = self.request.columns.next_idx();
            self.add_item(list, &item)?;
        }
        Ok(item_start..self.request.columns.next_idx())
    }

    /// Adds one event of a list, or one group in braces.
    fn add_item(&mut self, list: &str, item: &spec::ListEntry) -> Result<(), Error> {
        let mut events = Vec::new();
        for spec in &item.events {
            events.extend(
                self.resolver
                    .resolve(list, spec, item.braces.unwrap_or_default())?,
            );
        }
        if self.query.unmerged {
            events = events.into_iter().flat_map(Event::split).collect();
        }
        let mut columns = Vec::new();
        for mut event in events {
            if self.query.sums_cores && event.remarks.contains(&Caveat::PercoreIgnored) {
                event
                    .remarks
                    .retain(|remark| *remark != Caveat::PercoreIgnored);
                event.summed_cores = self.resolver.catalog.host.cores_with_threads();
            }
            columns.push(self.request.add_event(event, true));
        }
        if let Some(modifiers) = item.braces {
            let is_weak =
                modifiers.has('W') || item.events.iter().any(|spec| spec.modifiers.has('W'));
            let kind = if is_weak {
                BundleKind::Weak
            } else {
                BundleKind::Braces
            };
            self.request.bundles.push(Bundle { columns, kind });
        }
        Ok(())
    }

    /// Groups the events that have stood in no braces.
    fn group_the_rest(&mut self) {
        let Request {
            columns, bundles, ..
        } = &mut self.request;
        let mut loose = Vec::new();
        for (id, column) in columns.iter_enumerated() {
            if column.shown && !bundles.iter().any(|bundle| bundle.columns.contains(&id)) {
                loose.push(id);
            }
        }
        bundles.push(Bundle {
            columns: loose,
            kind: BundleKind::Braces,
        });
    }

    /// Adds a condition to the tracepoints among `columns`, of which there must be some.
    fn add_filter(&mut self, columns: Range<ColumnId>, filter: &str) -> Result<(), Error> {
        let mut has_tracepoint = false;
        for column in &mut self.request.columns[columns] {
            let parts = &column.event.parts;
            if !parts.iter().any(|part| part.kind == Some(Attr::TRACEPOINT)) {
                continue;
            }
            has_tracepoint = true;
            column.filter = Some(match &column.filter {
                Some(earlier) => format!("({earlier}) && ({filter})"),
                None => filter.to_owned(),
            });
        }
        if !has_tracepoint {
            return Err(Error::FilterWithoutTracepoint {
                filter: filter.to_owned(),
            });
        }
        Ok(())
    }
}
