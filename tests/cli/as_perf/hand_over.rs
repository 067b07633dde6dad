//! A subcommand that pmuctl lacks goes to the next real perf on PATH, and never back to pmuctl.

use crate::support::script::{Folder, assert_matches};
use crate::support::{Ran, Run};

/// Makes `real/perf`, which shows its arguments and exits 7, or runs those after `--`. `only DIRS
/// COMMAND` runs a command with no other folders on PATH than this one and those.
const SET_UP: &str = r#"
mkdir real
cat >real/perf <<'END'
#!/bin/sh
printf '[%s]' "$@"; echo
while [ $# -gt 0 ] && [ "$1" != -- ]; do shift; done
[ $# = 0 ] && exit 7
shift; exec "$@"
END
chmod +x real/perf
only() { (PATH=$PWD:$1; shift; exec "$@"); }
"#;

fn run(script: &str) -> Ran {
    Folder::new().sh(&format!("{SET_UP}{script}")).run()
}

#[test]
fn the_arguments_and_the_status_pass_unchanged() {
    for (typed, shown) in [
        ("record -g 'a b' '' -e=x", "[record][-g][a b][][-e=x]"),
        ("--no-pager report -i f", "[--no-pager][report][-i][f]"),
        ("stat -e cs record ls", "[stat][-e][cs][record][ls]"),
        ("help top", "[help][top]"),
        ("version --build-options", "[version][--build-options]"),
        ("-v --build-options", "[-v][--build-options]"),
        ("--version --build-options", "[--version][--build-options]"),
        ("stat reco ls", "[stat][reco][ls]"),
        ("stat repor", "[stat][repor]"),
        ("--list-cmds", "[--list-cmds]"),
    ] {
        let ran = run(&format!("only real perf {typed}"));
        assert_eq!((ran.code, ran.stdout.trim()), (7, shown), "{ran:?}");
    }
}

#[test]
fn what_pmuctl_has_is_not_handed_over() {
    for (typed, pattern) in [
        (
            "--no-pager --debug verbose=1 stat -x, -e $WORK work 3",
            "^3,",
        ),
        (
            "stat -x, -o record -e $WORK -- ./work 3 && cat record",
            "\n3,",
        ),
        ("-p list --raw-dump page-faults", "^page-faults $"),
        ("describe page-faults", "^page-faults"),
        ("version", "^perf version 7.3.pmuctl"),
        ("help list", "--raw-dump"),
    ] {
        assert_matches(
            &run(&format!("exec 2>&1; only real perf {typed}")).stdout,
            pattern,
        );
    }
    let ran = run("only real pmuctl record");
    assert_eq!((ran.code, &ran.stdout[..]), (2, ""));
}

/// A link, a copy, scripts that come back with the same arguments or with more, and a file that
/// cannot be run.
const IMPOSTORS: &str = r#"
mkdir link copy script adding plain
ln -s ../pmuctl link/perf
cp pmuctl copy/perf
printf '#!/bin/sh\nperf "$@"\n' >script/perf
printf '#!/bin/sh\nexec perf --no-pager "$@"\n' >adding/perf
chmod +x script/perf adding/perf
: >plain/perf
"#;

#[test]
fn it_never_loops_and_says_when_there_is_no_real_perf() {
    let ran = run(&format!(
        "{IMPOSTORS}only link:copy:script:plain:real perf top"
    ));
    assert_eq!((ran.code, &ran.stdout[..]), (7, "[top]\n"), "{ran:?}");

    let ran = run(&format!(
        "{IMPOSTORS}only link:script:adding:plain perf top"
    ));
    assert_eq!(ran.code, 1, "{ran:?}");
    assert_matches(
        &ran.stderr,
        "^pmuctl: .*no `top`, and there is no real perf on PATH\n.*\n$",
    );

    assert_matches(
        &run("only link perf report f").stderr,
        "`pmuctl report FILE`",
    );
}

#[test]
fn a_script_that_hides_the_marks_or_runs_pmuctl_by_name_is_passed_over() {
    for body in [
        r#"exec /usr/bin/env -i PATH="$PATH" perf "$@""#,
        r#"/usr/bin/env -i PATH="$PWD/wrap:$PATH" "$PWD/perf" "$@""#,
        r#"exec pmuctl "$@""#,
        r#"exec pmuctl --tables= "$@""#,
    ] {
        // The script counts its runs, so that a loop fails the test and does not hang it.
        let wrap = format!(
            "mkdir wrap; cat >wrap/perf <<'END'\n#!/bin/sh\n\
             echo >>runs; [ $(/usr/bin/wc -l <runs) -lt 20 ] || exit 99\n{body}\nEND\nchmod +x wrap/perf\n"
        );
        let ran = run(&format!("{wrap}only wrap:real perf report -g x"));
        assert_eq!(
            (ran.code, ran.stdout.trim()),
            (7, "[report][-g][x]"),
            "{body}"
        );
        let ran = run(&format!("{wrap}only wrap perf top"));
        assert_matches(&ran.stderr, "no real perf on PATH");
    }
}

#[test]
fn a_command_that_the_real_perf_runs_can_use_it_too() {
    let ran = run("only real perf record -- perf top");
    assert_eq!(ran.stdout, "[record][--][perf][top]\n[top]\n");
    let ran = run("only real perf record -- pmuctl --version");
    assert_matches(&ran.stdout, r"\]\npmuctl \d");
}
