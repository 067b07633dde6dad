//! Warnings about flags that cannot take effect. Scripts pass such flags, so they are not refused.

use super::args::{Args, OutputArgs};
use crate::host::{Host, TopologyLevel};
use crate::measure::{RowsBy, Start, Timing};
use crate::results::{Note, Target};

impl Args {
    pub(super) fn idle_flags(&self, target: &Target, timing: Timing) -> Vec<Note> {
        let mut warnings = self.output.idle_flags();
        if matches!(target, Target::Tasks { .. }) && self.target.has_cpus() {
            warnings.push(
                "-p and -t override -a and -C, as in perf: the tasks are counted on every CPU",
            );
        }
        if timing.start == Start::OnRequest && !timing.is_controlled {
            warnings.push("-D -1 waits for an order to start, and without --control none can come");
        }
        if self.timing.table && !self.format.is_text() {
            warnings.push("--table is only for text; --save keeps each run's time");
        }
        if self.format.interval_clear && timing.interval.is_none() {
            warnings.push("--interval-clear has no effect without -I");
        }
        if self.format.arranges_tasks() && (self.regions || !self.function.is_empty()) {
            warnings.push("--top and --tree do not arrange the rows of --regions or --function");
        }
        let texts = warnings.into_iter().map(String::from);
        texts.map(Note::Warning).collect()
    }
}

impl OutputArgs {
    fn idle_flags(&self) -> Vec<&'static str> {
        let mut warnings = Vec::new();
        let has_file = self
            .output
            .as_ref()
            .is_some_and(|path| path.as_os_str() != "-");
        if self.quiet && has_file {
            warnings.push("-q prints no counts, so the file of -o is left as it was");
        }
        if self.quiet && self.log_fd.is_some() {
            warnings.push("-q prints no counts, so nothing is written to --log-fd");
        }
        // perf's manual pairs --append with --log-fd, whose file is never truncated anyway.
        let has_use_for_append = has_file || self.log_fd.is_some();
        let replaces_a_file = self.save.is_some() || self.prometheus.is_some();
        if self.append && !has_use_for_append && replaces_a_file {
            warnings.push("--append is only for -o; --save and --prometheus replace their files");
        }
        warnings
    }
}

/// The warning for a `--per-cache` whose rows stand for no cache.
pub(super) fn missing_cache(rows_by: RowsBy, host: &Host) -> Option<Note> {
    let RowsBy::Cpus(TopologyLevel::Cache(level)) = rows_by else {
        return None;
    };
    if host.has_cache(level) {
        return None;
    }
    let cache = match level {
        Some(level) => format!("L{level} cache"),
        None => "cache".to_owned(),
    };
    Some(Note::Warning(format!(
        "this machine reports no {cache}, so each row of --per-cache is a whole die"
    )))
}
