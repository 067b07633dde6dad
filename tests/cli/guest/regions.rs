//! Regions with hardware events, read directly and by system calls, on the x86 and arm64 drivers.

use std::path::Path;

use super::driver::{Printed, SCRATCH, arm64, run_all, script};
use super::x86;
use crate::support::marked::{self, in_place, summary, values};

const FOUR: &str = "instructions:u,cycles:u,branches:u,branch-misses:u";
pub(super) const INSTRUCTIONS: &str = "instructions:u";

type Test = Box<dyn Fn(&[Printed])>;

/// A check is some commands, with a test of what each of them printed.
pub(super) struct Check {
    commands: Vec<String>,
    test: Test,
}

impl Check {
    pub fn new<const N: usize>(
        commands: [String; N],
        test: impl Fn(&[Printed; N]) + 'static,
    ) -> Self {
        Self {
            commands: commands.into(),
            test: Box::new(move |printed| test(printed.try_into().unwrap())),
        }
    }
}

pub(super) fn run_checks(checks: Vec<Check>, boot: impl FnOnce(&[String]) -> Vec<Printed>) {
    // With addresses fixed, two runs of a program take the same page faults.
    let mut commands = vec!["echo 0 >/proc/sys/kernel/randomize_va_space".to_owned()];
    commands.extend(checks.iter().flat_map(|check| check.commands.clone()));
    let printed = boot(&commands);
    let mut rest = &printed[1..];
    for check in &checks {
        let (own, later) = rest.split_at(check.commands.len());
        for (command, printed) in check.commands.iter().zip(own) {
            println!("$ {command}\n{}", printed.text);
        }
        (check.test)(own);
        rest = later;
    }
}

/// A real-time program is not preempted in a reading, which would make it read again.
fn stat(events: &str, program: &str) -> String {
    format!("pmuctl stat --regions -x, -e {events} -- marked-c realtime {program}")
}

#[track_caller]
pub(super) fn count(printed: &Printed, event: &str, region: &str) -> i64 {
    values(&printed.text, event)[region].parse().unwrap()
}

/// `known:N` retires 2N instructions in `inner` and as many more in `outer`. Markers add the same
/// to each call whatever N is, so the difference between two runs is exact.
fn exact_counts(setting: &str, events: &str, program: &str) -> Check {
    let run = |turns| {
        let steps = format!("known:{turns} threads:3 known:{turns} . forks:2 known:{turns} .");
        format!("{setting}; {}", stat(events, &format!("{program} {steps}")))
    };
    Check::new([run(10_000), run(60_000)], |[short, long]| {
        let added = |region| count(long, INSTRUCTIONS, region) - count(short, INSTRUCTIONS, region);
        assert_eq!([added("inner"), added("outer")], [600_000, 1_200_000]);
        assert_eq!(summary(&long.text, "calls"), "inner=6 outer=6");
    })
}

/// An empty region has no instructions in the kernel, unless its counters are read there.
fn way_of_reading(setting: &str, program: &str, is_direct: bool) -> Check {
    let command = stat("instructions:k", &format!("{program} pairs:1000"));
    Check::new([format!("{setting}; {command}")], move |[printed]| {
        let for_each_call = count(printed, "instructions:k", "solve") / 1000;
        assert_eq!(for_each_call < 200, is_direct, "{for_each_call}");
    })
}

/// `switch` is the file that allows direct reads. It is left on.
fn both_ways(switch: &str, events: &str, programs: &[&str]) -> Vec<Check> {
    let mut checks = Vec::new();
    for is_direct in [false, true] {
        let setting = format!("echo {} >{switch}", u8::from(is_direct));
        for program in programs {
            checks.push(exact_counts(&setting, events, program));
            checks.push(way_of_reading(&setting, program, is_direct));
        }
    }
    checks
}

/// Threads that take turns on one CPU each keep their own counts.
fn preempted_threads() -> Check {
    let command = "pmuctl stat --regions -x, -e instructions:u -- taskset 1 marked-c threads:4 known:5000000 .";
    Check::new([command.to_owned()], |[printed]| {
        let extra = count(printed, INSTRUCTIONS, "inner") - 40_000_000;
        assert!((0..2000).contains(&extra), "{extra}");
    })
}

fn text_markers() -> Check {
    let mark = r#"m() { echo "$*" >$PMUCTL_MARKERS; read _ <$PMUCTL_ACKS; }"#;
    let steps =
        "m begin a; marked-c spin:1000000; m end a; m begin b; marked-c spin:9000000; m end b";
    let command = format!("pmuctl stat --regions -x, -e instructions:u -- sh -c '{mark}; {steps}'");
    Check::new([command], |[printed]| {
        let added = count(printed, INSTRUCTIONS, "b") - count(printed, INSTRUCTIONS, "a");
        assert!((added - 16_000_000).abs() < 20_000, "{added}");
    })
}

/// `others` are more raw events than there are counters.
fn too_many_events(others: &str) -> Check {
    let events = format!("{INSTRUCTIONS},{others}");
    let program = "marked-c known:100000";
    let commands = [
        stat(&events, program),
        stat(&format!("{events} --exact"), program),
    ];
    Check::new(commands, |[once, exact]| {
        assert!(once.text.contains("<not counted>") && once.text.contains("--exact"));
        assert!(!exact.text.contains("<not") && !exact.text.contains("passes"));
        for printed in [once, exact] {
            assert!((200_000..201_000).contains(&count(printed, INSTRUCTIONS, "inner")));
        }
        assert_eq!(summary(&exact.text, "calls"), "inner=1 outer=1");
    })
}

/// A rival that starts after the plan was made takes every counter, but only for the second region.
fn rival(pinned: &str, event: &'static str) -> Check {
    let steps = format!(
        "marked-c +calm spin:1000 -calm; pmuctl stat -a -o /dev/null -e {pinned} -- marked-c +robbed spin:1000 -robbed"
    );
    let command = format!("pmuctl stat --regions -x, -e {event} -- sh -c '{steps}'");
    Check::new([command], move |[printed]| {
        let values = values(&printed.text, event);
        assert!(values["calm"].parse::<u64>().is_ok());
        assert_eq!(values["robbed"], "<not counted>");
        assert!(printed.text.contains("off the counters"));
    })
}

/// PAPI 7.0's region pair takes 3,871 instructions on the same guest.
fn cost_of_a_pair() -> Check {
    let pairs = |count| format!("marked-c pairs:1 +all pairs:{count} -all");
    let unmarked = |count| format!("pmuctl stat -x, -e instructions:u -- {}", pairs(count));
    let commands = [
        stat(FOUR, &pairs(1000)),
        stat(FOUR, &pairs(9000)),
        unmarked(1000),
        unmarked(9000),
    ];
    Check::new(commands, |[few, many, few_unmarked, many_unmarked]| {
        let each = |region| {
            (count(many, INSTRUCTIONS, region) - count(few, INSTRUCTIONS, region)) as f64 / 8000.0
        };
        let whole = |printed: &Printed| {
            printed
                .text
                .split(',')
                .next()
                .unwrap()
                .parse::<f64>()
                .unwrap()
        };
        let off = (whole(many_unmarked) - whole(few_unmarked)) / 8000.0;
        println!(
            "A pair: {:.0}, of which {:.0} inside; {off:.0} when off",
            each("all"),
            each("solve")
        );
        assert!(each("all") <= 390.0 && off <= 12.0);
    })
}

pub(super) fn raw_events(codes: &[u32], modifiers: &str) -> String {
    let events: Vec<String> = codes
        .iter()
        .map(|code| format!("r{code:x}:{modifiers}"))
        .collect();
    events.join(",")
}

fn on_x86(options: &str, checks: Vec<Check>) {
    let stage = tempfile::tempdir_in(SCRATCH).unwrap();
    let pmuctl = stage.path().join("pmuctl");
    std::os::unix::fs::symlink(x86::case::pmuctl(), &pmuctl).unwrap();
    let mut options: Vec<&str> = options.split(' ').collect();
    options.extend(["--icount", "--timeout", "900"]);
    for program in [
        pmuctl.to_str().unwrap(),
        marked::in_c(),
        marked::in_cpp(),
        marked::in_rust(),
    ] {
        options.extend(["--add", program]);
    }
    run_checks(checks, |commands| run_all("x86-guest", &options, commands));
}

const X86_SWITCH: &str = "/sys/bus/event_source/devices/cpu/rdpmc";
/// Both vendors' drivers put these on any general counter.
pub(super) const X86_CODES: [u32; 8] = [0x124, 0x224, 0x424, 0x824, 0x1024, 0x2024, 0x4024, 0x8024];

#[test]
#[ignore = "needs the x86 guest"]
fn on_skylakex() {
    let mut checks = vec![cost_of_a_pair()];
    checks.extend(both_ways(
        X86_SWITCH,
        FOUR,
        &["marked-c", "marked-c++", "marked-rust"],
    ));
    checks.push(preempted_threads());
    checks.push(text_markers());
    checks.push(too_many_events(&raw_events(&X86_CODES, "u")));
    checks.push(rival(&raw_events(&X86_CODES[..4], "D"), "r8024:u"));
    on_x86("--cpu skylakex --smp 1", checks);
}

#[test]
#[ignore = "needs the x86 guest"]
fn on_zen4_with_linux_6_12() {
    let mut checks = both_ways(X86_SWITCH, &format!("{FOUR},task-clock"), &["marked-c"]);
    checks.push(too_many_events(&raw_events(&X86_CODES, "u")));
    on_x86("--cpu zen4 --smp 1 --kernel 6.12", checks);
}

/// CPU 0 is a large core and CPU 1 a small one, at 2 and 3 cycles for each instruction.
#[test]
#[ignore = "needs the x86 guest"]
fn on_both_kinds_of_core() {
    let steps = "pin:0 +big spin:1000000 -big +both spin:1000000 pin:1 spin:1000000 -both +small spin:1000000 -small";
    let command = stat(
        "cycles:u,cpu_atom/instructions/u",
        &format!("marked-c {steps}"),
    );
    let moving = Check::new([command], |[printed]| {
        for (region, cycles) in [
            ("big", 4_000_000),
            ("both", 10_000_000),
            ("small", 6_000_000),
        ] {
            assert!((0..50_000).contains(&(count(printed, "cycles:u", region) - cycles)));
        }
        let on_small = "cpu_atom/instructions/u";
        assert_eq!(values(&printed.text, on_small)["big"], "<not counted>");
        assert!((2_000_000..2_020_000).contains(&count(printed, on_small, "both")));
        assert!(!printed.text.contains("warning"));
    });
    let slots = "cpu_core/slots/u,cpu_core/topdown-retiring/u";
    let command = stat(
        &format!("'{{{slots}}}'"),
        "marked-c pin:0 spin:5000000 known:1000000",
    );
    let top_down = Check::new([command], |[printed]| {
        let slots = count(printed, "cpu_core/slots/u", "inner");
        let retiring = count(printed, "cpu_core/topdown-retiring/u", "inner");
        // The guest has 12 slots for each instruction, of which 102 in 255 retire.
        assert!((24_000_000..24_100_000).contains(&slots));
        assert!((retiring * 255 / 102 - slots).abs() < 100_000);
    });
    on_x86("--cpu alderlake --smp 2", vec![moving, top_down]);
}

#[test]
#[ignore = "needs the arm64 guest"]
fn on_arm64() {
    const GUEST: &str = "arm64-guest";
    std::fs::create_dir_all(format!("{SCRATCH}/arm64")).unwrap();
    let in_c = in_place(&format!("{SCRATCH}/arm64/marked-c"), |path| {
        let files = [
            "-static",
            "-I",
            marked::header_folder(),
            "-o",
            path,
            marked::SOURCE,
        ];
        script(GUEST, &[&["cc"], &marked::FLAGS[..], &files].concat());
    });
    let target = Path::new(SCRATCH).parent().unwrap().to_str().unwrap();
    script(
        GUEST,
        &[
            "cargo",
            "build",
            "--no-default-features",
            "--example",
            "marked-rust",
            "--target-dir",
            target,
        ],
    );
    let in_rust = format!("{target}/aarch64-unknown-linux-gnu/debug/examples/marked-rust");

    let events = "instructions:u,cycles:u,r40:u,r41:u";
    let mut checks = both_ways(
        "/proc/sys/kernel/perf_user_access",
        events,
        &["marked-c", "marked-rust"],
    );
    checks.push(preempted_threads());
    checks.push(text_markers());
    checks.push(too_many_events(&arm64::fillers(8).join(",")));
    checks.push(rival(
        &raw_events(&[0x70, 0x71, 0x72, 0x73, 0x74, 0x75], "D"),
        INSTRUCTIONS,
    ));
    run_checks(checks, |commands| {
        let named: Vec<_> = commands
            .iter()
            .enumerate()
            .map(|(at, command)| (at.to_string(), command.clone()))
            .collect();
        let mut printed = arm64::boot(
            &format!("--icount --timeout 900 --add {in_c} --add {in_rust}"),
            &named,
        );
        named
            .iter()
            .map(|(name, _)| printed.remove(name).unwrap())
            .collect()
    });
}
