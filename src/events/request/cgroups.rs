//! Puts a request's columns into cgroups.

use super::{ColumnId, Request, RequestBuilder};
use crate::events::{CgroupNames, Error};

impl RequestBuilder<'_> {
    /// `list_ends` has, for each of the query's lists, the column after its last.
    pub(super) fn assign_cgroups(&mut self, list_ends: &[ColumnId]) -> Result<(), Error> {
        let request = &mut self.request;
        let mut next = ColumnId::new(0);
        for (list, &end) in self.query.lists.iter().zip(list_ends) {
            for names in &list.cgroups {
                next = request.assign(names, next, end)?;
            }
        }
        if let Some(names) = &self.query.cgroups {
            request.assign(names, next, request.columns.next_idx())?;
        }

        // A metric is counted in the cgroup of the row that shows it.
        for metric in &mut request.metrics {
            if let Some(row) = metric.row {
                metric.cgroup.clone_from(&request.columns[row].cgroup);
            }
            for &operand in &metric.operands {
                request.columns[operand].cgroup.clone_from(&metric.cgroup);
            }
        }
        Ok(())
    }
}

impl Request {
    /// Gives cgroups to the columns from `start` up to `end`, and returns the first that got none.
    fn assign(
        &mut self,
        CgroupNames(names): &CgroupNames,
        start: ColumnId,
        end: ColumnId,
    ) -> Result<ColumnId, Error> {
        let columns = &mut self.columns[start..end];
        if names.len() > columns.len() {
            return Err(Error::TooManyCgroups);
        }
        if let [only] = &names[..] {
            for column in columns {
                column.cgroup.clone_from(only);
            }
            return Ok(end);
        }
        for (column, name) in columns.iter_mut().zip(names) {
            column.cgroup.clone_from(name);
        }
        Ok(start + names.len())
    }

    /// A copy of the whole request for each of `cgroups`, or the request itself if there are none.
    pub(super) fn in_each(self, cgroups: &[String]) -> Self {
        if cgroups.is_empty() {
            return self;
        }
        let mut copies = Self::default();
        for cgroup in cgroups {
            copies.append_in(self.clone(), cgroup);
        }
        copies
    }

    fn append_in(&mut self, copy: Self, cgroup: &str) {
        let offset = self.columns.len();
        for mut column in copy.columns {
            column.cgroup = Some(cgroup.to_owned());
            self.columns.push(column);
        }
        for mut bundle in copy.bundles {
            for column in &mut bundle.columns {
                *column += offset;
            }
            self.bundles.push(bundle);
        }
        for mut metric in copy.metrics {
            metric.cgroup = Some(cgroup.to_owned());
            metric.row = metric.row.map(|row| row + offset);
            for operand in &mut metric.operands {
                *operand += offset;
            }
            if let Ok(value) = &mut metric.value {
                value.renumber(&|slot| slot + offset);
            }
            if let Some(threshold) = &mut metric.threshold {
                threshold.renumber(&|slot| slot + offset);
            }
            self.metrics.push(metric);
        }
    }
}
