//! What the read loop costs, and what it makes of a read that fails.

use super::{FOURTEEN, column, stat, zen};
use crate::sys::scripted::{MS, Script};
use crate::testing::Machine;

#[test]
fn sampling_keeps_within_its_share_of_a_cpu() {
    for read_cost in [1_000, 30_000, 300_000] {
        let machine = Machine::new(Script {
            duration: 20_000 * MS,
            read_cost,
            ..zen()
        });
        machine.pmuctl(&format!("stat -e {FOURTEEN} -- true"));
        let (reads, budget) = (machine.kernel.reads(), 20_000 * MS / 200);
        assert!(
            reads > 60 && reads * read_cost <= budget,
            "{reads} reads of {read_cost} ns"
        );
    }
}

#[test]
fn the_read_loop_allocates_nothing_in_any_format() {
    let folder = tempfile::tempdir().unwrap();
    let files = format!(
        "--save {0}/run.json --prometheus {0}/run.prom",
        folder.path().display()
    );
    let formats = [
        "",
        "-x ,",
        "-j",
        "--metric-only",
        "--metric-only -x ,",
        "--metric-only -j",
        &files,
    ];
    for format in formats {
        for target in ["", "-a --per-core --no-scale"] {
            // Counters are taken half way, and some reads need a second try.
            let machine = Machine::new(Script {
                duration: 600 * MS,
                held: (2, 300 * MS),
                unreadable: 40..50,
                ..zen()
            });
            let printed = machine.pmuctl(&format!("stat -I 20 {format} {target} -e {FOURTEEN},task-clock,duration_time,user_time,r1:D --topdown -M cache -- true"));
            assert!(
                printed.code == 0 && printed.stderr.lines().count() > 29,
                "{}",
                printed.stderr
            );
            assert_eq!(
                machine.kernel.allocations_while_counting(),
                Some(0),
                "{format} {target}"
            );
        }
    }
    // Nothing reads this terminal, so each run must print no more than it can hold.
    for screen in [
        "--topdown --td-level 2",
        "-a --per-socket -e cycles,instructions,r20,r21,r22,r23,r24",
        "-a --per-socket --wide -e cycles,instructions,r20,r21,r22,r23,r24",
    ] {
        let machine = Machine::new(Script {
            duration: 60 * MS,
            ..zen()
        });
        let printed = machine.pmuctl(&format!("stat -I 20 {screen} -o /dev/ptmx -- true"));
        assert_eq!(printed.code, 0, "{}", printed.stderr);
        assert_eq!(
            machine.kernel.allocations_while_counting(),
            Some(0),
            "{screen}"
        );
    }
    let before = crate::sys::allocations::so_far();
    drop(std::hint::black_box(Box::new(1)));
    assert_eq!(
        crate::sys::allocations::so_far(),
        before + 1,
        "the allocator does count"
    );
}

#[test]
fn a_read_that_keeps_failing_is_missing_and_never_zero() {
    let retried = stat(
        Script {
            unreadable: 0..100,
            ..zen()
        },
        "-x ';' -e r20,r21",
    );
    assert_eq!(column(&retried, 0), ["1200000"; 2]);
    let hopeless = stat(
        Script {
            unreadable: 0..u64::MAX,
            ..zen()
        },
        "-x ';' -e r20,r21",
    );
    assert_eq!(column(&hopeless, 0), ["<not counted>"; 2]);
    assert!(hopeless.stderr.contains("could not be read"));
}
