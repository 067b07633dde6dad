//! The kernel's notation for sets of CPUs: `0-3,8,10-11`.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::text::Printable;

/// Linux supports 8,192 CPUs.
const MAX_CPU: u32 = 65_535;

/// Sorted, without repeats.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct CpuList(Vec<u32>);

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
pub(super) fn ranges(text: &str, max: u32) -> Option<Vec<(u32, u32)>> {
    let number = |text: &str| text.trim().parse().ok().filter(|&number| number <= max);
    let range = |item: &str| {
        let (low, high) = item.split_once('-').unwrap_or((item, item));
        Some((number(low)?, number(high)?)).filter(|(low, high)| low <= high)
    };
    text.split(',').map(range).collect()
}

/// Writes sorted numbers in the same notation.
pub(super) fn write_ranges(f: &mut fmt::Formatter<'_>, numbers: &[u32]) -> fmt::Result {
    for (index, run) in numbers.chunk_by(|a, b| a + 1 == *b).enumerate() {
        write!(f, "{}{}", if index > 0 { "," } else { "" }, run[0])?;
        if let [_, .., last] = run {
            write!(f, "-{last}")?;
        }
    }
    Ok(())
}

impl FromStr for CpuList {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The kernel writes an empty set as an empty line.
        let parsed = if text.trim().is_empty() {
            Some(Vec::new())
        } else {
            ranges(text, MAX_CPU)
        };
        let mut ranges = parsed
            .ok_or_else(|| format!("`{}` is not a list of CPUs such as 0-3,8", Printable(text)))?;
        // Skipping what an earlier range covered keeps the work bounded however often one repeats.
        ranges.sort_unstable();
        let mut cpus: Vec<u32> = Vec::new();
        for (low, high) in ranges {
            cpus.extend(cpus.last().map_or(low, |last| low.max(last + 1))..=high);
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
