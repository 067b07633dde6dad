//! Counts on a CPU with two kinds of core.

use super::{FOURTEEN, column, stat};
use crate::sys::scripted::{Chip, Script};

#[test]
fn a_hybrid_cpus_parts_add_up_and_are_not_scaled_twice() {
    let hybrid = || Script::new(Chip::Hybrid);
    let printed = stat(
        hybrid(),
        "-x ';' -e '{cycles,instructions},cpu_atom/branches/,cpu_core/branches/'",
    );
    assert_eq!(
        (column(&printed, 0), column(&printed, 4)),
        (
            vec!["1200000", "1200000", "300000", "900000"],
            vec!["100.00"; 4]
        )
    );
    assert_eq!(
        column(&stat(hybrid(), &format!("-x ';' -e {FOURTEEN}")), 0),
        ["1200000"; 14]
    );
    assert_eq!(
        column(&stat(hybrid(), "-x ';' -a -e cycles"), 0),
        ["4800000"]
    );
    assert_eq!(
        column(&stat(hybrid(), "-x ';' --cputype atom -e cycles"), 0),
        ["300000"]
    );
}

#[test]
fn time_on_the_other_kind_of_core_is_never_scaled_for() {
    let summary = stat(
        Script::new(Chip::Hybrid),
        "-x ';' -I 100 --summary -e cpu_core/r21/",
    );
    assert_eq!(column(&summary, 1).last(), Some(&"900000"));
    let list: Vec<String> = FOURTEEN
        .split(',')
        .map(|code| format!("cpu_core/{code}/"))
        .collect();
    for count in column(
        &stat(
            Script::new(Chip::Hybrid),
            &format!("-x ';' -e {}", list.join(",")),
        ),
        0,
    ) {
        assert!(
            count.parse::<u64>().unwrap().abs_diff(900_000) < 20_000,
            "{count}"
        );
    }
}
