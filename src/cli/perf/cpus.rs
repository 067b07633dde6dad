//! The forms of `-C` that perf takes, beyond the kernel's notation.

use crate::cli::Name;
use crate::host::CpuList;

/// Reads a list of CPUs that may end in a comma, and whose numbers may be written as in C.
pub fn read_cpus(text: &str, name: Name) -> anyhow::Result<CpuList> {
    let mut ranges = Vec::new();
    for range in text.strip_suffix(',').unwrap_or(text).split(',') {
        let ends: Vec<String> = range.split('-').map(|end| in_decimal(end, name)).collect();
        ranges.push(ends.join("-"));
    }
    Ok(ranges.join(",").parse()?)
}

/// What is neither hexadecimal nor octal stays as it is. Under our own name, `010` is ten.
fn in_decimal(text: &str, name: Name) -> String {
    let word = text.trim().to_ascii_lowercase();
    let number = match word.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None if name == Name::Perf && word.starts_with('0') => u32::from_str_radix(&word, 8).ok(),
        None => None,
    };
    number.map_or(text.to_owned(), |number| number.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_in_c_but_for_octal_under_our_name() {
        for (text, as_perf, as_ours) in [
            ("0,", "0", "0"),
            ("0x0-0X1,0xa", "0-1,10", "0-1,10"),
            ("00,010", "0,8", "0,10"),
        ] {
            assert_eq!(read_cpus(text, Name::Perf).unwrap().to_string(), as_perf);
            assert_eq!(read_cpus(text, Name::Pmuctl).unwrap().to_string(), as_ours);
        }
        for bad in [",0", "0,,1", "0 1", "0x", "0xg", "all"] {
            assert!(read_cpus(bad, Name::Perf).is_err(), "{bad}");
        }
    }
}
