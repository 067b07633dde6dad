//! A machine's metrics, group by group as perf lists them.

use std::collections::HashMap;

use anyhow::Result;

use crate::events::catalog::Catalog;
use crate::table::TableMetric;

/// A metric as a member of one group. It is listed once for each of its groups.
pub struct ListedMetric {
    /// A metric that is in no group is taken for a group of its own.
    pub group: &'static str,
    pub group_brief: &'static str,
    pub metric: TableMetric,
}

impl ListedMetric {
    /// The PMU that it is for, by the name that perf has for any core if it is for no particular one.
    pub fn unit(&self) -> &'static str {
        self.metric.pmu().unwrap_or("default_core")
    }
}

pub fn gather(catalog: &Catalog) -> Result<Vec<ListedMetric>> {
    let mut briefs = HashMap::new();
    for table in catalog.metric_tables()? {
        for (group, brief) in table.groups() {
            briefs.entry(group.to_ascii_lowercase()).or_insert(brief);
        }
    }
    let mut listed = Vec::new();
    for metric in catalog.metrics()? {
        let mut groups: Vec<&str> = metric.groups().collect();
        if groups.is_empty() {
            groups.push(metric.name());
        }
        for group in groups {
            listed.push(ListedMetric {
                group,
                group_brief: briefs.get(&group.to_ascii_lowercase()).unwrap_or(&""),
                metric,
            });
        }
    }
    listed.sort_by_key(|entry| (entry.group, entry.metric.name()));
    Ok(listed)
}
