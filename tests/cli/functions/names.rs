//! Where functions are found, and by which names.

use std::process::Command;

use super::{count, script, script_in, with_variant};
use crate::support::Run;
use crate::support::marked::summary;
use crate::support::probed::{self, SOURCES};
use crate::support::script::Folder;

#[test]
#[ignore = "needs root"]
fn a_library_that_another_thread_loads_is_probed_before_its_constructor() {
    count("plugged,plain", "plain:1 plugin:50")
        .has_functions("plain=1 plugged=57", "plain=1 plugged=2")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn every_version_of_a_symbol_is_counted() {
    count("revised", "revised:10").has_functions("revised=30", "revised=2");
}

#[test]
#[ignore = "needs root"]
fn an_ifunc_is_the_code_that_is_chosen_whenever_that_happens() {
    for binding in ["LD_BIND_NOW=", "LD_BIND_NOW=1"] {
        script(&format!("{binding} pmuctl stat -x, -e $WORK --function chosen -- $APP chosen:5 forks:30 chosen:200"))
            .has_functions("chosen=235", "chosen=3")
            .tells("the code of `chosen` is chosen as the program loads");
    }
}

#[test]
#[ignore = "needs root"]
fn memcpy_is_counted_and_not_its_resolver() {
    let calls = |copies: u64| -> u64 {
        let ran = count("libc:memcpy", &format!("memcpy:{copies}"));
        let summary = summary(&ran.stderr, "calls");
        summary
            .strip_prefix("libc:memcpy=")
            .unwrap()
            .parse()
            .unwrap()
    };
    assert_eq!(calls(600) - calls(100), 500);
}

#[test]
#[ignore = "needs root"]
fn a_program_is_found_behind_a_script_and_a_wrapper() {
    let ran = script(
        r#"printf '#!/bin/sh\n$APP plain:1\nenv $APP plain:20\nexec $APP plain:300\n' >wrapper; chmod +x wrapper
           pmuctl stat -x, -e $WORK --function plain -- nice ./wrapper"#,
    );
    ran.has_functions("plain=321", "plain=3").is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_row_says_which_programs_it_is_summed_over() {
    script("pmuctl stat -e $WORK --function libc:__libc_start_main -- env $APP")
        .tells("`libc:__libc_start_main` is summed over app and env");
}

#[test]
#[ignore = "needs root"]
fn a_program_at_a_fixed_address_and_with_a_space_in_its_path_is_probed() {
    let folder = with_variant("my app", &["-no-pie"]);
    script_in(
        &folder,
        "pmuctl stat -x, -e $WORK --function './my app:plain' -- './my app' plain:9",
    )
    .has_functions("./my app:plain=9", "./my app:plain=1")
    .is_whole();
}

#[test]
#[ignore = "needs root, and objcopy from binutils"]
fn a_stripped_program_needs_its_own_debug_file() {
    let folder = with_variant("other", &["-DCLOSED", "-Wl,--build-id"]);
    let count = "pmuctl stat -x, -e $WORK --function plain -- ./bare plain:9";
    let strip = "objcopy --only-keep-debug $APP bare.debug && objcopy -S --add-gnu-debuglink=bare.debug $APP bare";
    script_in(&folder, &format!("{strip} && {count}"))
        .has_functions("plain=9", "plain=1")
        .is_whole();
    script_in(
        &folder,
        &format!("objcopy --only-keep-debug other bare.debug && {count}"),
    )
    .refuses("only exported functions have names in bare");
}

#[test]
#[ignore = "needs root"]
fn inlined_calls_are_told_of() {
    count("partly_inlined,plain", "inlined:5 plain:1")
        .has_functions("partly_inlined=5 plain=1", "partly_inlined=1 plain=1")
        .tells("inlined some calls of `partly_inlined`, which")
        .tells("# incomplete");
    count("always_inlined", "inlined:5").refuses("inlined every call of `always_inlined`");
}

#[test]
#[ignore = "needs root"]
fn debug_information_that_is_not_read_is_told_of() {
    for flag in ["-gsplit-dwarf", "-gz"] {
        script_in(
            &with_variant("unread", &[flag]),
            "pmuctl stat -x, -e $WORK --function partly_inlined -- ./unread inlined:5",
        )
        .tells("cannot check unread for inlined calls");
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs root"]
fn the_copies_for_each_kind_of_cpu_are_counted() {
    let folder = Folder::new();
    probed::compile(&["cc"], &folder.join("clones"))
        .arg(format!("{SOURCES}/clones.c"))
        .succeed();
    script_in(
        &folder,
        "pmuctl stat -x, -e $WORK --function hot,outer ./clones",
    )
    .has_functions("hot=30 outer=31", "hot=3 outer=1");
}

#[test]
#[ignore = "needs root"]
fn functions_that_share_their_code_are_told_of() {
    count("twin", "twins:4")
        .has_functions("twin=8", "twin=2")
        .tells("`twin` has the same code as `other_twin`");
}

#[test]
#[ignore = "needs root, and c++"]
fn cpp_is_demangled_and_an_exception_is_blamed_on_the_probes() {
    let folder = Folder::new();
    probed::compile(&["c++"], &folder.join("shapes"))
        .args(["-fno-devirtualize", &format!("{SOURCES}/program.cc")])
        .succeed();
    let run = |arguments: &str| {
        script_in(
            &folder,
            &format!("ulimit -c 0; pmuctl stat -e $WORK {arguments}"),
        )
    };
    run("-x, --function 'geometry::scale,geometry::scale(int),geometry::Grid::step,geometry::Grid<int>::step' ./shapes")
        .has_functions(
            "geometry::Grid::step=500 geometry::Grid<int>::step=400 geometry::scale=21 geometry::scale(int)=1",
            "geometry::Grid::step=2 geometry::Grid<int>::step=1 geometry::scale=2 geometry::scale(int)=1",
        )
        .is_whole();
    run("-x, --function Both::copied,Both::jumped_to ./shapes")
        .has_functions(
            "Both::copied=4 Both::jumped_to=40",
            "Both::copied=4 Both::jumped_to=4",
        )
        .is_whole();
    run("--function unmangled,_ZN8geometryL5localEi ./shapes")
        .tells("inlined some calls of `unmangled` and `_ZN8geometryL5localEi`");
    run("--function geometry::unmangled ./shapes").refuses("did you mean `unmangled`?");
    run("--function geometry::scale ./shapes")
        .tells("sum of `shapes:geometry::scale(double, char)` and `shapes:geometry::scale(int)`");
    run("--function scale ./shapes").refuses("did you mean `geometry::scale`?");
    run("--function geometry::fails ./shapes throw").tells("the probes may have caused the crash");
}

#[test]
#[ignore = "needs root, and rustc"]
fn rust_is_demangled() {
    let folder = Folder::new();
    Command::new("rustc")
        .args([
            "-O",
            "-g",
            "--edition=2024",
            &format!("{SOURCES}/program.rs"),
            "-o",
        ])
        .arg(folder.join("program"))
        .succeed();
    let event = "syscalls:sys_enter_getppid";
    let ran = script_in(
        &folder,
        &format!(
            "pmuctl stat -x, -e {event} --function program::solve,program::Grid::step ./program"
        ),
    );
    assert_eq!(
        summary(&ran.stderr, event),
        "program::Grid::step=30 program::solve=5",
        "{ran:#?}"
    );
    ran.is_whole();
    script_in(
        &folder,
        &format!("pmuctl stat -e {event} --function unmangled ./program"),
    )
    .tells("inlined some calls of `unmangled`");
}
