//! What ships around the program: help, manual pages, completion, and the ways to install it.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{PMUCTL, Run, WORK, csv_rows, pmuctl, workload};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const COMMANDS: [&str; 7] = [
    "stat", "list", "describe", "plan", "compare", "report", "doctor",
];

#[test]
fn every_command_has_help_and_a_manual_page() {
    let folder = tempfile::tempdir().unwrap();
    pmuctl(["man"]).arg(folder.path()).succeed();
    let overview = pmuctl(["--help"]).succeed().stdout;
    for command in COMMANDS {
        assert!(overview.contains(&format!("\n  {command} ")), "{command}");
        let page = fs::read_to_string(folder.path().join(format!("pmuctl-{command}.1"))).unwrap();
        let help = pmuctl([command, "--help"]).succeed().stdout;
        let flags = help.lines().filter_map(|line| {
            line.trim_start()
                .strip_prefix('-')?
                .split_once('-')?
                .1
                .split([' ', '[', '.'])
                .next()
        });
        for flag in flags {
            assert!(
                page.contains(&flag.replace('-', "\\-")),
                "{command}: {flag}"
            );
        }
    }
    let stat = pmuctl(["stat", "--help"]).succeed().stdout;
    assert!(
        [
            "Events and metrics:",
            "Target:",
            "Timing:",
            "Format:",
            "Examples:"
        ]
        .iter()
        .all(|heading| stat.contains(heading))
    );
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

fn cargo(args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO"));
    // One folder for all of these builds, so that each reuses the others' dependencies.
    command.args(args).current_dir(ROOT).env(
        "CARGO_TARGET_DIR",
        concat!(env!("CARGO_TARGET_TMPDIR"), "/release-builds"),
    );
    command
}

fn does_the_main_job(program: impl Fn(&[&str]) -> Command, workload: &str) {
    assert!(
        program(&["list", "--model", "zen4"])
            .succeed()
            .stdout
            .contains("\nls_ret_cpuid\t")
    );
    assert!(
        program(&["describe", "--model", "zen4", "ls_ret_cpuid"])
            .succeed()
            .stdout
            .contains("cpu/event=0x27/")
    );
    assert_eq!(
        csv_rows(
            &program(&["stat", "-x,", "-e", WORK, "--", workload, "250"])
                .succeed()
                .stderr
        )[0][0],
        "250"
    );
}

#[test]
#[ignore = "needs git, and makes two release builds"]
fn it_installs_from_its_package_and_from_git() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name).display().to_string();
    let name = concat!("pmuctl-", env!("CARGO_PKG_VERSION"));
    cargo(&["package", "--no-verify", "--allow-dirty"]).succeed();
    Command::new("tar")
        .args([
            "-C",
            &at(""),
            "-xf",
            &format!(
                "{}/release-builds/package/{name}.crate",
                env!("CARGO_TARGET_TMPDIR")
            ),
        ])
        .succeed();
    for (root, source) in [
        ("packaged", ["--path", &at(name)]),
        ("cloned", ["--git", &format!("file://{ROOT}")]),
    ] {
        cargo(&["install", "--locked", "--root", &at(root)])
            .args(source)
            .succeed();
        let _ = fs::remove_dir_all(at(name));
        let installed = |args: &[&str]| {
            let mut command = Command::new(at(&format!("{root}/bin/pmuctl")));
            command.args(args).current_dir("/");
            command
        };
        does_the_main_job(installed, workload());
    }
}

#[test]
#[ignore = "needs root, and makes a release build"]
fn the_static_build_works_in_an_empty_chroot() {
    cargo(&["static"]).succeed();
    let root = tempfile::tempdir().unwrap();
    fs::copy(
        concat!(env!("CARGO_TARGET_TMPDIR"), "/release-builds/static/pmuctl"),
        root.path().join("pmuctl"),
    )
    .unwrap();
    Command::new("cc")
        .args([
            "-static",
            "-pthread",
            &format!("{ROOT}/tests/workload.c"),
            "-o",
        ])
        .arg(root.path().join("workload"))
        .succeed();
    // The mounts are in a namespace of their own, and end with it.
    let enter = "mkdir -p proc sys && mount --bind /proc proc && mount --bind /sys sys && exec chroot . /pmuctl \"$@\"";
    let confined = |args: &[&str]| {
        let mut command = Command::new("unshare");
        command
            .args([
                "--mount",
                "--propagation",
                "private",
                "sh",
                "-c",
                enter,
                "sh",
            ])
            .args(args)
            .current_dir(root.path());
        command
    };
    does_the_main_job(confined, "/workload");
}
