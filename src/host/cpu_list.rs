//! The kernel's notation for sets of CPUs: `0-3,8,10-11`.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::text::Printable;

/// Linux supports 8,192 CPUs, so this leaves room while it bounds the size of a list.
const MAX_CPU: u32 = 65_535;

/// A set of CPUs, by their numbers in rising order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct CpuList(Vec<u32>);

/// Some text is not in the kernel's notation for a set of CPUs.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("`{}` is not a list of CPUs such as 0-3,8", Printable(text))]
pub struct CpuListError {
    text: String,
}

impl CpuList {
    pub fn as_slice(&self) -> &[u32] {
        &self.0
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().copied()
    }

    pub fn first(&self) -> Option<u32> {
        self.0.first().copied()
    }

    pub fn contains(&self, cpu: u32) -> bool {
        self.0.binary_search(&cpu).is_ok()
    }
}

impl FromIterator<u32> for CpuList {
    fn from_iter<I: IntoIterator<Item = u32>>(cpus: I) -> Self {
        let mut cpus: Vec<u32> = cpus.into_iter().collect();
        cpus.sort_unstable();
        cpus.dedup();
        Self(cpus)
    }
}

/// Reads `0-3,8` as inclusive ranges of numbers up to `max`.
pub(super) fn ranges(text: &str, max: u32) -> Option<Vec<RangeInclusive<u32>>> {
    let mut ranges = Vec::new();
    for item in text.split(',') {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        let low: u32 = low.trim().parse().ok()?;
        let high: u32 = high.trim().parse().ok()?;
        if low > high || high > max {
            return None;
        }
        ranges.push(low..=high);
    }
    Some(ranges)
}

/// Writes sorted numbers in the same notation.
pub(super) fn write_ranges(f: &mut fmt::Formatter<'_>, numbers: &[u32]) -> fmt::Result {
    for (index, run) in numbers.chunk_by(|a, b| a + 1 == *b).enumerate() {
        if index > 0 {
            write!(f, ",")?;
        }
        write!(f, "{}", run[0])?;
        if let [_, .., last] = run {
            write!(f, "-{last}")?;
        }
    }
    Ok(())
}

impl FromStr for CpuList {
    type Err = CpuListError;

    fn from_str(text: &str) -> Result<Self, CpuListError> {
        // The kernel writes an empty set as an empty line.
        if text.trim().is_empty() {
            return Ok(Self::default());
        }
        let Some(mut ranges) = ranges(text, MAX_CPU) else {
            return Err(CpuListError {
                text: text.to_owned(),
            });
        };
        // Skipping what an earlier range covered keeps the work bounded however often one repeats.
        ranges.sort_unstable_by_key(|range| *range.start());
        let mut cpus: Vec<u32> = Vec::new();
        for range in ranges {
            let (low, high) = range.into_inner();
            let first_new = cpus.last().map_or(0, |last| last + 1);
            cpus.extend(low.max(first_new)..=high);
        }
        Ok(Self(cpus))
    }
}

impl Display for CpuList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_ranges(f, &self.0)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_have_holes_and_may_overlap() {
        assert_eq!(
            "8, 0-2,1-3".parse::<CpuList>().unwrap().as_slice(),
            [0, 1, 2, 3, 8]
        );
        for bad in ["3-1", "0-", "a", "1,,2", "0-4294967295", "-1"] {
            assert!(bad.parse::<CpuList>().is_err(), "{bad}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_printed_list_parses_back(cpus in prop::collection::vec(0..300u32, 0..60)) {
            let list: CpuList = cpus.into_iter().collect();
            prop_assert_eq!(list.to_string().parse(), Ok(list));
        }

        #[test]
        fn whatever_parses_is_sorted(text in "[0-9, é-]{0,12}") {
            prop_assert!(text.parse::<CpuList>().iter().all(|list| list.0.is_sorted_by(|a, b| a < b)));
        }
    }
}
