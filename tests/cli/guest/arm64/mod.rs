//! pmuctl on the real arm64 PMU driver: 6 general counters and a cycle counter, rotated every 4 ms.
//!
//! A boot is slow, so each module boots once, runs all of its commands, and shares what they printed.

mod one_cpu;
mod several_cpus;

use super::driver::Printed;
use crate::support::csv_rows;

impl Printed {
    #[track_caller]
    fn says(&self, text: &str) {
        assert!(self.text.contains(text), "no `{text}` in:\n{}", self.text);
    }

    #[track_caller]
    fn never_says(&self, text: &str) {
        assert!(!self.text.contains(text), "`{text}` in:\n{}", self.text);
    }

    /// These fields of each row of `-x,` output, with spaces between them.
    fn fields(&self, wanted: &[usize]) -> Vec<String> {
        let pick = |row: &Vec<String>| {
            wanted
                .iter()
                .map(|&at| row[at].as_str())
                .collect::<Vec<_>>()
                .join(" ")
        };
        csv_rows(&self.text).iter().map(pick).collect()
    }
}
