//! Files that change, that are loaded at awkward moments, or that cannot be searched.

use super::{script_in, with_variant};
use crate::support::script::Folder;
use crate::support::{Ran, probed};

fn add_edition(folder: &Folder, name: &str, units: u32, flags: &[&str]) {
    probed::build_edition(&["cc"], &folder.join(name), units, flags);
}

fn with_libraries() -> Folder {
    let folder = Folder::new();
    probed::build_loader(&["cc"], folder.as_ref());
    folder
}

fn count_in(folder: &Folder, functions: &str, command: &str) -> Ran {
    script_in(
        folder,
        &format!("pmuctl stat -x, -e $WORK --function {functions} -- {command}"),
    )
}

#[test]
#[ignore = "needs root"]
fn a_program_that_is_overwritten_is_probed_anew() {
    let folder = Folder::new();
    add_edition(&folder, "ten", 10, &[]);
    add_edition(&folder, "twenty", 20, &[]);
    count_in(
        &folder,
        "hot",
        "sh -c 'cp ten app; ./app; cp twenty app; ./app'",
    )
    .has_functions("hot=30", "hot=2")
    .is_whole();
    let ran = script_in(
        &folder,
        "pmuctl compare -r 3 -e mem:0x20000000:w/name=units/u --function hot --fail-above units=50% \
         -p 'cp ten app' -p 'cp twenty app' ./app ./app",
    );
    assert_eq!(ran.code, 1, "{ran:#?}");
}

#[test]
#[ignore = "needs root"]
fn a_library_that_is_overwritten_between_loads_is_probed_anew_and_unharmed() {
    let turns = ["none", "one", "ten", "shifted", "none", "one"];
    let steps = turns.map(|edition| format!("'cp {edition}.so plug.so' ./plug.so"));
    count_in(
        &with_libraries(),
        "hot,call",
        &format!("./loader {}", steps.join(" ")),
    )
    .has_functions("call=112 hot=112", "call=6 hot=4")
    .is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_loaded_library_keeps_its_probes_while_its_code_is_the_same() {
    let steps = "+./ten.so park 'touch ten.so' ./one.so ./ten.so 'rm ten.so' ./one.so ./ten.so";
    count_in(&with_libraries(), "hot", &format!("./loader {steps}"))
        .has_functions("hot=32", "hot=5")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_library_that_is_overwritten_under_a_process_makes_the_rows_incomplete() {
    // The first loader would crash if it went on to its exit.
    let steps = "+./one.so 'cp ten.so one.so; ./loader ./one.so; kill -KILL $PPID'";
    count_in(&with_libraries(), "hot", &format!("./loader {steps}"))
        .has_functions("hot=11", "hot=2")
        .tells("still had one.so loaded when it was overwritten")
        .tells("# incomplete");
}

#[test]
#[ignore = "needs root"]
fn a_stream_of_sigcont_hides_no_library() {
    let ran = script_in(
        &with_libraries(),
        "for n in 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15; do cp one.so copy$n.so; done
         pmuctl stat -x, -e $WORK --function hot -- ./loader continue ./copy*.so",
    );
    ran.has_functions("hot=16", "hot=16").is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_first_thread_that_has_exited_needs_no_probes() {
    count_in(&with_libraries(), "hot", "./loader ./one.so move ./ten.so")
        .has_functions("hot=11", "hot=2")
        .is_whole();
}

#[test]
#[ignore = "needs root"]
fn a_path_means_every_hard_link_and_a_name_only_its_own() {
    let folder = Folder::new();
    add_edition(&folder, "ten", 10, &[]);
    std::fs::hard_link(folder.join("ten"), folder.join("link")).unwrap();
    count_in(&folder, "./ten:hot,ten:hot", "sh -c './link; ./ten'")
        .has_functions("./ten:hot=20 ten:hot=10", "./ten:hot=2 ten:hot=1")
        .is_whole();
}

#[test]
#[ignore = "needs root, and a static C library"]
fn a_stripped_program_that_may_have_the_function_makes_its_row_incomplete() {
    let folder = with_variant("bare_app", &["-s"]);
    add_edition(&folder, "ten", 10, &[]);
    add_edition(&folder, "bare", 1, &["-s"]);
    add_edition(&folder, "static", 1, &["-s", "-static"]);
    for program in ["bare", "static"] {
        let command = format!("sh -c './{program}; ./ten'");
        count_in(&folder, "hot", &command)
            .has_functions("hot=10", "hot=1")
            .tells(&format!("cannot search {program} for `hot`"))
            .tells("# incomplete");
        count_in(&folder, "./ten:hot", &command).is_whole();
    }
    count_in(&folder, "shelved", "./bare_app shelved:3")
        .has_functions("shelved=3", "shelved=1")
        .is_whole();
    count_in(&folder, "libc:__libc_start_main", "env ./static")
        .tells("was made by env, and none by static");
}

#[test]
#[cfg(target_arch = "x86_64")]
#[ignore = "needs root, and a kernel that runs 32-bit programs"]
fn a_32_bit_program_makes_the_rows_incomplete() {
    use crate::support::Run;

    let folder = Folder::new();
    add_edition(&folder, "ten", 10, &[]);
    probed::compile(&["cc", "-m32", "-nostdlib", "-static"], &folder.join("old"))
        .arg(format!("{}/i386.c", probed::SOURCES))
        .succeed();
    count_in(&folder, "hot,ten:hot", "sh -c './old; ./ten'")
        .has_functions("hot=10 ten:hot=10", "hot=1 ten:hot=1")
        .tells("cannot search old for `hot`, so")
        .tells("# incomplete");
}
