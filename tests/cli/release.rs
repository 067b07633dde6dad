//! What ships around the program: help, manual pages, completion, and the ways to install it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::script::sh;
use crate::support::{PMUCTL, Run, WORK, csv_rows, pmuctl, workload};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const COMMANDS: [&str; 8] = [
    "stat", "watch", "list", "describe", "plan", "compare", "report", "doctor",
];

/// The name of the long flag that a line of help introduces, as in `-e, --event <EVENTS>`.
fn long_flag(line: &str) -> Option<&str> {
    let line = line.trim_start();
    if !line.starts_with('-') {
        return None;
    }
    let (_, flag) = line.split_once("--")?;
    flag.split([' ', '[', '.']).next()
}

#[test]
fn every_command_has_help_and_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    pmuctl(["man"]).arg(folder.path()).succeed();
    let overview = pmuctl(["--help"]).succeed().stdout;
    for command in COMMANDS {
        assert!(overview.contains(&format!("\n  {command} ")), "{command}");
        let page = fs::read_to_string(folder.path().join(format!("pmuctl-{command}.1"))).unwrap();
        let help = pmuctl([command, "--help"]).succeed().stdout;
        for flag in help.lines().filter_map(long_flag) {
            assert!(
                page.contains(&flag.replace('-', "\\-")),
                "{command}: {flag}"
            );
        }
    }
    let stat = pmuctl(["stat", "--help"]).succeed().stdout;
    for heading in [
        "Events and metrics:",
        "Target:",
        "Timing:",
        "Format:",
        "Examples:",
    ] {
        assert!(stat.contains(heading), "{heading}");
    }
}

/// Runs `script` in `shell` as a Zen 4, with this build first on the path.
fn in_shell(shell: &str, script: &str) -> String {
    let path = format!(
        "{}:{}",
        Path::new(PMUCTL).parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    Command::new(shell)
        .args(["-c", script])
        .env("PATH", path)
        .env("PERF_CPUID", "AuthenticAMD-25-11-1")
        .env_remove("PMUCTL_TABLES")
        .succeed()
        .stdout
}

#[test]
fn bash_completes_flags_events_metrics_and_models() {
    let cases = [
        ("stat --per-so", "--per-socket"),
        ("stat -e cs,ls_ret_cp", "cs,ls_ret_cpuid"),
        ("stat -M smt_", "smt_contention"),
        ("list --model mon", "monaka"),
    ];
    for (typed, completed) in cases {
        let script = format!(
            r#"source <(pmuctl completions bash); COMP_WORDS=(pmuctl {typed}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            $(complete -p pmuctl | sed 's/.*-F //') "${{COMP_WORDS[-1]}}" 2>/dev/null; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(in_shell("bash", &script).trim(), completed);
    }
}

#[test]
#[ignore = "needs zsh and fish"]
fn zsh_and_fish_complete_event_names() {
    let fish = in_shell(
        "fish",
        "pmuctl completions fish | source; complete -C 'pmuctl stat -e ls_ret_cp'",
    );
    assert_eq!(fish.trim(), "ls_ret_cpuid");
    // Outside the line editor there is nothing to show the candidates, so `_describe` prints them.
    let zsh = r#"compdef() { completer=$1 }; _describe() { print -l ${(P)argv[(r)(other|dirs|completions)]} }
        source <(pmuctl completions zsh); words=(pmuctl stat -e ls_ret_cp); CURRENT=4; $completer; true"#;
    assert_eq!(in_shell("zsh", zsh).trim(), "ls_ret_cpuid");
}

#[test]
#[ignore = "needs valgrind"]
fn it_counts_a_command_under_valgrind() {
    // An error that memcheck finds changes the status.
    let ran = Command::new("valgrind")
        .args(["--quiet", "--error-exitcode=99", PMUCTL])
        .args([
            "stat",
            "-x,",
            "--log-fd",
            "1",
            "-e",
            WORK,
            "--",
            workload(),
            "250",
        ])
        .succeed();
    assert_eq!(csv_rows(&ran.stdout)[0][0], "250");
}

/// Debian 12's valgrind lacks the call, and a container's filter may refuse it.
#[test]
fn a_command_is_counted_and_ended_without_pidfd_open() {
    for errno in [libc::ENOSYS, libc::EPERM] {
        let stat = format!("workload {errno} no-pidfd pmuctl stat -x, -e {WORK}");
        let counted = sh(&format!("{stat} -- workload 250"));
        assert_eq!(counted.code, 0, "{counted:#?}");
        assert_eq!(csv_rows(&counted.stderr)[0][0], "250");

        let ended = sh(&format!("{stat} --timeout 10 -- sleep 600"));
        assert_eq!(ended.code, 128 + libc::SIGTERM, "{ended:#?}");
    }
}

/// One folder for all release builds, so that each reuses the others' dependencies.
const BUILDS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/release-builds");

fn cargo() -> Command {
    let mut command = Command::new(env!("CARGO"));
    command.current_dir(ROOT).env("CARGO_TARGET_DIR", BUILDS);
    command
}

/// Checks the tables and an exact count. `program` makes a command that runs the build under test.
fn does_the_main_job(program: impl Fn() -> Command, workload: &str) {
    let listed = program().args(["list", "--model", "zen4"]).succeed();
    assert!(listed.stdout.contains("\nls_ret_cpuid\t"));

    let describe = ["describe", "--model", "zen4", "ls_ret_cpuid"];
    let described = program().args(describe).succeed();
    assert!(described.stdout.contains("cpu/event=0x27/"));

    let stat = ["stat", "-x,", "-e", WORK, "--", workload, "250"];
    let counted = program().args(stat).succeed();
    assert_eq!(csv_rows(&counted.stderr)[0][0], "250");
}

/// What binutils says of an executable.
fn readelf(flag: &str, program: &Path) -> String {
    let mut readelf = Command::new("readelf");
    readelf.arg(flag).arg(program).env("LC_ALL", "C");
    readelf.succeed().stdout
}

/// An executable with fixed addresses has the type `EXEC`.
fn assert_position_independent(program: &Path) {
    let header = readelf("--file-header", program);
    let kind = header
        .lines()
        .find_map(|line| line.trim().strip_prefix("Type:"));
    assert!(kind.unwrap().trim().starts_with("DYN"), "{header}");
}

/// Checks the pmuctl that `cargo install` has put below `root`, and returns its path.
fn check_installed(root: &Path) -> PathBuf {
    let program = root.join("bin/pmuctl");
    assert_position_independent(&program);
    let installed = || {
        let mut command = Command::new(&program);
        command.current_dir("/");
        command
    };
    does_the_main_job(installed, workload());
    program
}

#[test]
#[ignore = "makes a release build"]
fn it_installs_from_its_package() {
    let folder = tempfile::tempdir().unwrap();
    let name = concat!("pmuctl-", env!("CARGO_PKG_VERSION"));
    cargo()
        .args(["package", "--no-verify", "--allow-dirty"])
        .succeed();
    Command::new("tar")
        .args(["-xf", &format!("{BUILDS}/package/{name}.crate")])
        .current_dir(&folder)
        .succeed();

    let source = folder.path().join(name);
    cargo()
        .args(["install", "--locked", "--path"])
        .arg(&source)
        .arg("--root")
        .arg(folder.path())
        .succeed();
    // The program must need nothing from its source.
    fs::remove_dir_all(source).unwrap();
    check_installed(folder.path());
}

/// One test checks both, since each release build takes minutes.
#[test]
#[ignore = "needs git and mold, and makes a release build"]
fn it_installs_from_git_and_links_with_mold() {
    let folder = tempfile::tempdir().unwrap();
    Command::new("mold")
        .args(["-run", env!("CARGO"), "install", "--locked"])
        .args(["--git", &format!("file://{ROOT}"), "--root"])
        .arg(folder.path())
        .env("CARGO_TARGET_DIR", BUILDS)
        .succeed();
    let program = check_installed(folder.path());
    let made_by = readelf("--string-dump=.comment", &program);
    assert!(made_by.contains("mold"), "{made_by}");
}

#[test]
#[ignore = "needs root, and makes a release build"]
fn the_static_build_is_position_independent_and_works_in_an_empty_chroot() {
    cargo().arg("static").succeed();
    let root = tempfile::tempdir().unwrap();
    let program = root.path().join("pmuctl");
    fs::copy(format!("{BUILDS}/static/pmuctl"), &program).unwrap();
    assert_position_independent(&program);

    Command::new("cc")
        .args(["-static", "-pthread", "-o", "workload"])
        .arg(format!("{ROOT}/tests/workload.c"))
        .current_dir(&root)
        .succeed();
    // The mounts are in a namespace of their own, and end with it.
    let enter = r#"mkdir -p proc sys && mount --bind /proc proc && mount --bind /sys sys &&
        exec chroot . /pmuctl "$@""#;
    let confined = || {
        let mut command = Command::new("unshare");
        command
            .args(["--mount", "--propagation", "private"])
            .args(["sh", "-c", enter, "sh"])
            .current_dir(&root);
        command
    };
    does_the_main_job(confined, "/workload");
}
