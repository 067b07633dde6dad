//! Markers and orders that come as text, with the manual's own recipes.

use std::fs;

use super::script;
use crate::support::marked::summary;
use crate::support::script::Folder;
use crate::support::{Ran, Run, csv_rows};

/// The code under one of the manual's headings.
fn recipe(heading: &str) -> &'static str {
    let (_, section) = include_str!("../../../docs/regions.md")
        .split_once(heading)
        .unwrap();
    let (_, block) = section.split_once("```").unwrap();
    let (_language, block) = block.split_once('\n').unwrap();
    block.split_once("```").unwrap().0
}

/// Counts a script that has the manual's `mark`.
fn count_script(steps: &str) -> Ran {
    let (function, _) = recipe("### Shell").split_once("\n\n").unwrap();
    script(&format!(
        "cat >steps <<'END'\n{function}\n{steps}\nEND\npmuctl stat --regions -x, -e $WORK -- sh steps"
    ))
}

#[test]
fn the_shell_recipe_runs_as_printed_with_and_without_pmuctl() {
    let folder = Folder::new();
    fs::write(folder.join("job"), recipe("### Shell")).unwrap();
    let ran = folder
        .sh("sh -eu job && pmuctl stat --regions -x, -e faults -- bash -eu job")
        .succeed();
    assert_eq!(summary(&ran.stderr, "calls"), "listing=1");
}

#[test]
fn a_region_counts_all_that_the_command_does() {
    count_script(
        "workload 1
         mark begin the build; workload 20 threads 2
         for step in 1 2 3; do mark begin step; workload 100 children 2; mark end step; done
         mark begin the build; workload 5000; mark end the build
         mark end the build; workload 7",
    )
    .has_regions("step=600 the build=5640", "step=3 the build=1")
    .is_clean();
}

#[test]
fn text_and_a_programs_own_markers_go_together() {
    count_script("mark begin outside; $MARKED 1 +inside 20 -inside; mark end outside")
        .has_regions("inside=20 outside=21", "inside=1 outside=1")
        .is_clean();
}

#[test]
fn a_name_that_is_marked_both_ways_is_not_counted_twice() {
    count_script("mark begin a; $MARKED 1 +a 20 -a; mark end a")
        .has_regions("a=20 a (text)=21", "a=1 a (text)=1")
        .is_clean();
}

#[test]
fn mistakes_are_answered_once_and_reported() {
    count_script(&format!(
        "mark begin a; workload 3; mark end b; mark start c; mark begin {}; mark begin d; workload 4; mark end d",
        "x".repeat(3000)
    ))
    .has_regions("a=<not counted> d=4", "a=0 d=1")
    .warns_that("region `a` began and never ended")
    .warns_that("region `b` ended without")
    .warns_that("neither `begin NAME` nor `end NAME`")
    .warns_that("1 to 255 bytes");
}

#[test]
fn a_writer_that_does_not_wait_is_warned_of() {
    count_script("printf 'begin a\\nend a\\n' >$PMUCTL_MARKERS")
        .warns_that("did not wait for the answer");
}

#[test]
fn a_control_channel_takes_markers_too() {
    script(
        "mkfifo ctl ack
         pmuctl stat --regions -x, -e $WORK --control fifo:ctl,ack -- \
             $MARKED 1 'order:begin a\n' 20 order:disable 300 'order:end a\n' 4000",
    )
    .has_regions("a=320", "a=1")
    .warns_that("--control ignored an order");
}

#[test]
fn pauses_lose_no_count_in_a_storm_of_threads() {
    let ran = script(
        "mkfifo ctl ack
         pmuctl stat -x, -e $WORK,faults --control fifo:ctl,ack -- $MARKED order:disable \
             storm:2 repeat:300 order:enable 1 threads:2 1 . order:disable 5 threads:1 5 . . .",
    );
    assert_eq!(csv_rows(&ran.stderr)[0][0], "900", "{ran:#?}");
}

#[test]
#[ignore = "needs pytest"]
fn the_pytest_recipe_counts_each_test() {
    let folder = Folder::new();
    fs::write(folder.join("conftest.py"), recipe("### pytest")).unwrap();
    let tests = "import subprocess\nimport pytest\n\n\
        @pytest.mark.parametrize('units', ['10', '200'])\n\
        def test_work(units):\n    subprocess.run(['workload', units], check=True)\n\n\
        def test_idle():\n    pass\n";
    fs::write(folder.join("test_it.py"), tests).unwrap();
    folder
        .sh("pytest-3 -q && pmuctl stat --regions -x, -e $WORK -- pytest-3 -q")
        .run()
        .has_regions(
            "test_it.py::test_idle=0 test_it.py::test_work[10]=10 test_it.py::test_work[200]=200",
            "test_it.py::test_idle=1 test_it.py::test_work[10]=1 test_it.py::test_work[200]=1",
        )
        .is_clean();
}
