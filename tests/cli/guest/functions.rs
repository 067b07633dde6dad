//! Functions with hardware events, on the x86 and arm64 drivers.

use std::path::Path;

use super::driver::{SCRATCH, arm64, run_all};
use super::regions::{Check, INSTRUCTIONS, X86_CODES, count, raw_events, run_checks};
use super::x86;
use crate::support::marked::{summary, values};
use crate::support::{WORK, probed};

fn stat(events: &str, functions: &str, steps: &str) -> String {
    format!("pmuctl stat -x, -e {events} --function {functions} -- app {steps}")
}

/// `spin:N` retires 2N instructions and a few more, and the probes add the same to every call.
fn known_instructions() -> Check {
    let run = |turns| {
        stat(
            "instructions:u,cycles:u,task-clock",
            "spin",
            &format!("spin:{turns} spin:{turns}"),
        )
    };
    let told = "pmuctl stat -e instructions:u --function spin -- app spin:1".to_owned();
    Check::new([run(1000), run(501_000), told], |[short, long, told]| {
        let instructions = |printed| count(printed, INSTRUCTIONS, "spin");
        assert_eq!(instructions(long) - instructions(short), 2_000_000);
        assert!((4000..4040).contains(&instructions(short)));
        assert_eq!(summary(&long.text, "calls"), "spin=2");
        assert!(!long.text.contains("warning"));
        assert!(told.text.contains(" instructions:u in each call"));
    })
}

/// Each unit of work takes the same instructions, whatever the compiler has made of it. So equal
/// steps in the work are equal steps in the count, to the instruction, or something else was counted.
fn plain_recursive_and_library_functions() -> Check {
    let run = |units: u64| {
        let steps = format!(
            "plain:{units} threads:3 forks:9 recursive:{} shelved:{units} chosen:{units} plugin:{units}",
            units / 1000
        );
        stat(
            INSTRUCTIONS,
            "plain,recursive,libshelf:shelved,chosen,plugged",
            &steps,
        )
    };
    Check::new([run(10_000), run(20_000), run(30_000)], |runs| {
        for function in [
            "plain",
            "recursive",
            "libshelf:shelved",
            "chosen",
            "plugged",
        ] {
            let [first, second, third] = runs
                .each_ref()
                .map(|run| count(run, INSTRUCTIONS, function));
            assert_eq!(third - second, second - first, "{function}");
            let units = if function == "recursive" { 10 } else { 10_000 };
            assert!(
                second > first && (second - first) % units == 0,
                "{function}"
            );
        }
        let calls = "chosen=2 libshelf:shelved=1 plain=5 plugged=2 recursive=1";
        assert_eq!(summary(&runs[0].text, "calls"), calls);
    })
}

/// A thread that is on a CPU as another loads a library must count its first call like any other.
fn running_thread() -> Check {
    let command = stat(INSTRUCTIONS, "plain,plugged", "plain:1 plugin:50000");
    Check::new([command], |[printed]| {
        assert!(count(printed, INSTRUCTIONS, "plugged") > 100_000);
        assert_eq!(summary(&printed.text, "calls"), "plain=1 plugged=2");
        assert!(!printed.text.contains("warning"));
    })
}

/// Pairing these rests on how each kernel and architecture replaces a return address.
fn jumps() -> Check {
    let command = stat(
        INSTRUCTIONS,
        "ping,pong,leaps,recursive",
        "ping:100 leaps:4 recursive:100",
    );
    Check::new([command], |[printed]| {
        assert_eq!(
            summary(&printed.text, "calls"),
            "leaps=2 ping=1 pong=1 recursive=1"
        );
        assert!(
            printed
                .text
                .contains("some calls of `leaps` never returned")
        );
    })
}

/// These calls fill the ring several times, and every one must count the same.
fn many_calls() -> Check {
    let command = stat(INSTRUCTIONS, "idle", "idle:20000");
    Check::new([command], |[printed]| {
        assert_eq!(summary(&printed.text, "calls"), "idle=20000");
        assert_eq!(count(printed, INSTRUCTIONS, "idle") % 20_000, 0);
        assert!(!printed.text.contains("warning"));
    })
}

/// `others` are more raw events than there are counters.
fn too_many_events(others: &str) -> Check {
    let run = |flag| {
        stat(
            &format!("{INSTRUCTIONS},{others} {flag}"),
            "spin",
            "spin:100000",
        )
    };
    Check::new([run(""), run("--exact")], |[once, exact]| {
        assert!(once.text.contains("<not counted>") && once.text.contains("--exact"));
        assert!(!exact.text.contains("<not") && !exact.text.contains("incomplete"));
        // On arm64 the other events read 0, and are rightly doubted for that.
        let mut warnings = exact.text.lines().filter(|line| line.contains("warning"));
        assert!(warnings.all(|line| line.contains("nothing confirms")));
        for printed in [once, exact] {
            assert!((200_000..200_020).contains(&count(printed, INSTRUCTIONS, "spin")));
            assert_eq!(summary(&printed.text, "calls"), "spin=1");
        }
    })
}

/// A rival that starts after the plan was made takes every counter, for some of the calls.
fn rival(pinned: &str, event: &'static str) -> Check {
    let steps = format!(
        "app spin:100000; pmuctl stat -a -o /dev/null -e {pinned} -- app spin:1000 plain:1000"
    );
    let command = format!("pmuctl stat -x, -e {event} --function spin,plain -- sh -c '{steps}'");
    Check::new([command], move |[printed]| {
        assert_eq!(values(&printed.text, event)["plain"], "<not counted>");
        assert_eq!(summary(&printed.text, "calls"), "plain=1 spin=2");
        assert!(
            printed.text.contains("# incomplete") && printed.text.contains("for want of a counter")
        );
    })
}

/// Linux 6.12 puts an old probe into a library's new code, which 7.3 does not.
fn overwritten_library() -> Check {
    let turns = ["none", "one", "ten", "shifted", "none", "one"];
    let steps = turns.map(|edition| format!("\"cp $built/{edition}.so plug.so\" ./plug.so"));
    let command = format!(
        "built=$(dirname $(realpath $(which loader))); cd /tmp; \
         pmuctl stat -x, -e {WORK} --function plug.so:hot,loader:call -- loader {}",
        steps.join(" ")
    );
    Check::new([command], |[printed]| {
        assert_eq!(
            summary(&printed.text, WORK),
            "loader:call=112 plug.so:hot=112"
        );
        assert_eq!(
            summary(&printed.text, "calls"),
            "loader:call=6 plug.so:hot=4"
        );
        assert!(!printed.text.contains("warning"));
    })
}

fn on_any_cpu(too_many: &str) -> Vec<Check> {
    vec![
        known_instructions(),
        plain_recursive_and_library_functions(),
        jumps(),
        many_calls(),
        too_many_events(too_many),
    ]
}

/// Builds the programs in `folder`, and gives the options that add them to a guest.
fn add_programs(compiler: &[&str], folder: &Path) -> String {
    probed::build(compiler, folder);
    probed::build_loader(compiler, folder);
    let options = [
        "app",
        "libshelf.so",
        "plugin.so",
        "loader",
        "none.so",
        "one.so",
        "ten.so",
        "shifted.so",
    ]
    .map(|file| format!("--add {}", folder.join(file).display()));
    format!("--icount --timeout 900 {}", options.join(" "))
}

fn on_x86(machine: &str, checks: Vec<Check>) {
    let stage = tempfile::tempdir_in(SCRATCH).unwrap();
    let pmuctl = stage.path().join("pmuctl");
    std::os::unix::fs::symlink(x86::case::pmuctl(), &pmuctl).unwrap();
    let programs = add_programs(&["cc"], stage.path());
    let options = format!("{machine} {programs} --add {}", pmuctl.display());
    let options: Vec<&str> = options.split(' ').collect();
    run_checks(checks, |commands| run_all("x86-guest", &options, commands));
}

#[test]
#[ignore = "needs the x86 guest"]
fn on_skylakex() {
    let mut checks = on_any_cpu(&raw_events(&X86_CODES, "u"));
    checks.push(rival(&raw_events(&X86_CODES[..4], "D"), "r8024:u"));
    on_x86("--cpu skylakex --smp 1", checks);
}

#[test]
#[ignore = "needs the x86 guest"]
fn on_zen4_with_linux_6_12() {
    let mut checks = on_any_cpu(&raw_events(&X86_CODES, "u"));
    checks.push(overwritten_library());
    on_x86("--cpu zen4 --smp 1 --kernel 6.12", checks);
}

/// CPU 0 is a large core and CPU 1 a small one, at 2 and 3 cycles for each instruction.
#[test]
#[ignore = "needs the x86 guest"]
fn on_both_kinds_of_core() {
    let on_small = "cpu_atom/instructions/u";
    let command = stat(
        &format!("cycles:u,{on_small}"),
        "migrates,plain",
        "cpu:0 plain:10 migrates:1000000",
    );
    let moving = Check::new([command], move |[printed]| {
        assert!((10_000_000..10_010_000).contains(&count(printed, "cycles:u", "migrates")));
        assert!((2_000_000..2_001_000).contains(&count(printed, on_small, "migrates")));
        assert_eq!(values(&printed.text, on_small)["plain"], "<not counted>");
        assert!(!printed.text.contains("warning"));
    });
    let group = "'{cpu_core/slots/u,cpu_core/topdown-retiring/u}'";
    let top_down = Check::new(
        [stat(group, "spin", "cpu:0 plain:500000 spin:1000000")],
        |[printed]| {
            let slots = count(printed, "cpu_core/slots/u", "spin");
            let retiring = count(printed, "cpu_core/topdown-retiring/u", "spin");
            // The guest has 12 slots for each instruction, of which 102 in 255 retire.
            assert!((24_000_000..24_001_000).contains(&slots));
            assert!((retiring * 255 / 102 - slots).abs() < 100_000);
        },
    );
    on_x86(
        "--cpu alderlake --smp 2",
        vec![moving, top_down, running_thread()],
    );
}

#[test]
#[ignore = "needs the arm64 guest"]
fn on_arm64() {
    let stage = tempfile::tempdir_in(SCRATCH).unwrap();
    let guest = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/guest/arm64-guest");
    let options = add_programs(&[guest, "cc"], stage.path());
    let mut checks = on_any_cpu(&arm64::fillers(8).join(","));
    checks.push(rival(
        &raw_events(&[0x70, 0x71, 0x72, 0x73, 0x74, 0x75], "D"),
        INSTRUCTIONS,
    ));
    run_checks(checks, |commands| {
        let named: Vec<_> = commands
            .iter()
            .map(|command| (command, command.clone()))
            .collect();
        let mut printed = arm64::boot(&options, &named);
        commands
            .iter()
            .map(|command| printed.remove(command).unwrap())
            .collect()
    });
}
