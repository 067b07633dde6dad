//! What markers count, in each language.

use super::{count, script};
use crate::support::marked::{self, summary, values};

/// What holds for the header and for the guard alike.
fn counts_exactly(program: &str) {
    count(program, "5 +all 1 repeat:3 +inner 10 -inner . 100 -all 7")
        .has_regions("all=131 inner=30", "all=1 inner=3")
        .is_clean();
    count(program, "+r 1 +r 10 +other +r 100 -r -other -r 1000 -r 5")
        .has_regions("other=100 r=1111", "other=1 r=1")
        .is_clean();
    count(program, "+first 1 +second 10 -first 100 -second")
        .has_regions("first=11 second=110", "first=1 second=1")
        .is_clean();
    count(program, "+main 2 threads:8 3 +worker 500 -worker . -main")
        .has_regions("main=2 worker=4000", "main=1 worker=8")
        .is_clean();
    count(
        program,
        "+parent 1 forks:3 4 +child 20 -child +parent 300 -parent . 1 -parent",
    )
    .has_regions("child=60 parent=902", "child=3 parent=4")
    .is_clean();

    count(program, "+both 1 forks:1 10 -both . 100 -both")
        .has_regions("both=101", "both=1")
        .warns_that("region `both` ended without having begun");
    let crashed = count(
        program,
        "+done 5 -done +open 7 +done 9 -done +done 11 crash",
    );
    crashed
        .has_regions("done=14 open=<not counted>", "done=2 open=0")
        .warns_that("regions `done` and `open` began and never ended");
    assert_eq!(crashed.code, 137);
    assert!(
        crashed.stderr.contains("# incomplete:\ndone,14,"),
        "{crashed:#?}"
    );

    // Each thread's descriptor is given back, or there would not be enough for these.
    count(
        "sh -c 'ulimit -n 64; exec \"$@\"' sh",
        &format!("{program} relay:300 +short 1 -short ."),
    )
    .has_regions("short=300", "short=300")
    .is_clean();

    let alone = script(&format!(
        "{program} +a 1 threads:2 +b -b . -a; pmuctl stat -x, -e $WORK {program} +a 3 -a"
    ));
    assert!(
        alone.code == 0 && alone.stderr.starts_with("3,"),
        "{alone:#?}"
    );
    let misled = script(&format!(
        "echo keep >other; mkfifo fifo
         for path in absent other fifo /dev/null .; do PMUCTL_REGIONS=$path {program} +a 1 -a || exit; done; cat other"
    ));
    assert_eq!((misled.code, misled.stdout.as_str()), (0, "keep\n"));
}

#[test]
fn c_is_counted_exactly() {
    counts_exactly(marked::in_c());
    count(marked::in_c(), "scope:4 9 scope:5")
        .has_regions("scoped=9", "scoped=2")
        .is_clean();
}

#[test]
#[ignore = "needs a C++ compiler"]
fn cpp_is_counted_exactly() {
    counts_exactly(marked::in_cpp());
    count(marked::in_cpp(), "scope:4 9 scope:5")
        .has_regions("scoped=9", "scoped=2")
        .is_clean();
}

#[test]
fn rust_is_counted_exactly() {
    counts_exactly(marked::in_rust());
}

#[test]
fn a_mistyped_end_is_reported_and_closes_nothing() {
    count("$MARKED", "+solve 5 -slove")
        .has_regions("solve=<not counted>", "solve=0")
        .warns_that("region `solve` began and never ended")
        .warns_that("region `slove` ended without");
}

#[test]
fn a_program_without_markers_is_told_how_to_get_some() {
    count("workload", "5")
        .has_regions("", "")
        .warns_that("`pmuctl header`");
}

#[test]
fn programs_that_a_script_starts_add_to_the_same_rows() {
    count(
        "sh -c",
        "'$MARKED +a 1 -a & $MARKED +a 20 -a +b 3 -b; wait'",
    )
    .has_regions("a=21 b=3", "a=2 b=1")
    .is_clean();
}

#[test]
fn thousands_of_names_in_one_buffer_get_a_row_each() {
    let ran = count("$MARKED", "repeat:2 names:3000 .");
    let units = values(&ran.stderr, crate::support::WORK);
    assert_eq!(units.len(), 3000);
    assert!(units.values().all(|units| units == "2"), "{units:?}");
}

#[test]
fn a_new_region_costs_the_one_around_it_no_page_fault() {
    let steps = "+warm names:1 pages:1 -warm +outer names:500 pages:100 -outer";
    let ran = script(&format!(
        "pmuctl stat --regions -x, -e page-faults -- $MARKED {steps}"
    ));
    let faults: u32 = values(&ran.stderr, "page-faults")["outer"].parse().unwrap();
    // The 500 records fill 60 pages. The stack and the C library's code may take a fault or two.
    assert!((100..105).contains(&faults), "{faults}");
}

#[test]
fn a_name_is_text_of_1_to_255_bytes() {
    let longest = "x".repeat(255);
    let steps = format!(
        "+{longest} 1 -{longest} +{longest}y 2 -{longest}y + 4 - '+a,\"b' 8 '-a,\"b' +$B 16 -$B"
    );
    script(&format!(
        "B=$(printf '\\377'); pmuctl stat --regions -x, -e $WORK -- $MARKED {steps}"
    ))
    .has_regions(
        &format!("\\xff=16 a,\"b=8 {longest}=1"),
        &format!("\\xff=1 a,\"b=1 {longest}=1"),
    )
    .warns_that("a name must have 1 to 255 bytes");
}

#[test]
fn a_program_that_reuses_the_descriptors_keeps_its_input() {
    let ran = script(
        "echo input >file
         { pmuctl stat --regions -x, -e $WORK -- $MARKED +before 3 -before reopen +after 5 -after; cat; } <file",
    );
    ran.has_regions("after=<not counted> before=3", "after=1 before=1")
        .warns_that("the program closed their descriptors");
    assert_eq!(ran.stdout, "input\n");
}

#[test]
fn a_thread_that_cannot_open_its_counters_still_has_its_calls() {
    count("workload 13 filtered $MARKED", "+a 5 -a")
        .has_regions("a=<not counted>", "a=1")
        .warns_that("Permission denied");
}

#[test]
fn a_region_has_a_duration_but_no_share_of_the_cpu_times() {
    let ran = script(
        "pmuctl stat --regions -x, -e duration_time,user_time -- $MARKED sleep:100 +nap sleep:50 -nap",
    );
    let nap = &values(&ran.stderr, "duration_time")["nap"];
    if !ran.stderr.contains("does not trust") {
        assert!(nap.parse::<u64>().unwrap() > 49_000_000, "{ran:#?}");
    }
    assert_eq!(summary(&ran.stderr, "user_time"), "nap=<not counted>");
    ran.warns_that("cannot count user_time for a region");
}

#[test]
#[ignore = "needs root"]
fn a_tracepoint_keeps_its_filter() {
    let event = "syscalls:sys_enter_close";
    let ran = script(&format!(
        "pmuctl stat --regions -x, -e {event} --filter 'fd >= 1000' -- $MARKED +a shut:990 -a"
    ));
    assert_eq!(summary(&ran.stderr, event), "a=24");
}
