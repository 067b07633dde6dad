//! The table as untrusted input. Its positions here are those of docs/regions-protocol.md.

use super::{count, script};
use crate::support::{Ran, WORK, marked};

/// Runs two regions, and then a shell command that has `poke POSITION BYTES` and `$record`, which is
/// the position of the first record.
fn after(meddling: &str) -> Ran {
    let ran = script(&format!(
        r#"cat >meddle <<'END'
           poke() {{ printf "$2" | dd of="$PMUCTL_REGIONS" bs=8 seek=$1 conv=notrunc status=none; }}
           peek() {{ od -An -tu8 -j $(($1 * 8)) -N8 "$PMUCTL_REGIONS"; }}
           record=$(($(peek 3) / 8))
           $MARKED +a 1 +b 20 -b -a
           {meddling}
END
           pmuctl stat --regions -x, -e $WORK -- sh meddle"#
    ));
    assert_eq!(ran.code, 0, "{ran:#?}");
    ran
}

const HUGE: &str = r"'\377\377\377\377\377\377\377\377'";
const DAMAGE: &str = "wrote over the table";

#[test]
fn a_writer_in_another_language_can_follow_the_manual() {
    // The third record has the name `sh`, one call and 7 units, and its totals are the odd ones.
    let fields = r"new=$((record + 2 * $(peek 4) / 8))
        poke 8 '\3'; poke $new '\11'; poke $((new + 3)) '\3'; poke $((new + 8)) '\1'
        poke $((new + 9)) '\2'; poke $((new + 14)) sh; poke $((new + 46 + 2 * $(peek 6) + $(peek 13) + 3)) '\7'";
    after(fields)
        .has_regions("a=21 b=20 sh=7", "a=1 b=1 sh=1")
        .is_clean();
}

#[test]
fn a_damaged_head_gives_no_rows() {
    for meddling in [
        &format!("poke 4 {HUGE}"),
        "poke 0 x",
        ": >\"$PMUCTL_REGIONS\"",
    ] {
        after(meddling).has_regions("", "").warns_that(DAMAGE);
    }
}

#[test]
fn a_damaged_record_costs_only_itself() {
    after("poke $((record + 3)) x")
        .has_regions("b=20", "b=1")
        .warns_that(DAMAGE);
    after(&format!("poke $((record + 9)) {HUGE}"))
        .has_regions("b=20", "b=1")
        .warns_that("1 to 255 bytes");
    after(&format!("poke $((record + 46 + 2 * $(peek 6) + 4)) {HUGE}"))
        .has_regions("a=<not counted> b=20", "a=1 b=1")
        .warns_that(DAMAGE);
}

#[test]
fn impossible_calls_and_times_are_called_damage() {
    after(&format!("poke $((record + 8)) {HUGE}"))
        .has_regions("b=20", "b=1")
        .warns_that(DAMAGE);
    let ran = after(&format!("poke $((record + 46 + 2 * $(peek 6))) {HUGE}"));
    let running: u64 = crate::support::csv_rows(&ran.stderr)[0][4].parse().unwrap();
    assert!(running < 1 << 60, "{ran:#?}");
}

#[test]
fn a_process_that_cannot_map_the_table_marks_every_count_as_incomplete() {
    for program in [marked::in_c(), marked::in_rust()] {
        let ran = after(&format!("ulimit -v 60000; {program} +a 300 -a"));
        ran.has_regions("a=21 b=20", "a=1 b=1")
            .warns_that("could not record its markers");
        assert!(ran.stderr.contains("# incomplete"), "{ran:#?}");
    }
}

#[test]
fn numbers_that_point_outside_the_table_are_not_followed() {
    after(&format!(
        "poke 8 {HUGE}; poke $((record + 4)) {HUGE}; rm \"$PMUCTL_REGIONS\""
    ))
    .has_regions("a=21 b=20", "a=1 b=1");
}

#[test]
fn random_records_are_called_damage() {
    let noise = "dd if=/dev/urandom of=\"$PMUCTL_REGIONS\" bs=8 seek=$record count=9000 conv=notrunc status=none";
    after(&format!("poke 8 '\\144'; {noise}"))
        .has_regions("", "")
        .warns_that(DAMAGE);
}

#[test]
fn a_full_table_marks_every_count_as_incomplete() {
    let ran = after(r"poke 8 '\0\0\0\1'; $MARKED +a 300 -a");
    ran.warns_that("no room for 2 markers");
    assert!(ran.stderr.contains("# incomplete"), "{ran:#?}");
    let row = crate::support::csv_rows(&ran.stderr).remove(0);
    assert_eq!([&row[0], &row[1], &row[3]], ["a", "21", WORK]);
    assert_ne!(row[5], "100.00");
}

#[test]
fn the_files_are_private_and_do_not_outlast_the_run() {
    let ran = count(
        "sh -c",
        r#"'folder=${PMUCTL_REGIONS%/*}; echo $folder; stat -c %a $folder'"#,
    );
    let (folder, mode) = ran.stdout.split_once('\n').unwrap();
    assert_eq!(mode, "700\n");
    assert!(!std::path::Path::new(folder).exists());
}
