//! What reaches the kernel when a counter is opened, and what its refusals become.

use super::{column, stat, zen};
use crate::sys::scripted::{Chip, Script};
use crate::sys::{Attr, Errno, Site};
use crate::testing::Machine;

#[test]
fn a_vendor_name_reaches_the_kernel_as_its_code_and_its_count_comes_back() {
    let machine = Machine::new(Script {
        rate: |attr, _| attr.config[0],
        ..zen()
    });
    let printed = machine.pmuctl("stat -x ';' -e ls_ret_cpuid -- true");
    assert_eq!(
        printed.stderr,
        format!("{};;ls_ret_cpuid;1200000000;100.00;;\n", 0x27 * 1200)
    );
    let [_clock, (attr, open)] = &machine.kernel.counting_opens()[..] else {
        panic!("two opens")
    };
    assert_eq!(
        (*attr, open.inherit, open.enable_on_exec),
        (Attr::new(4, 0x27), true, true)
    );
    assert_eq!(
        machine.kernel.reads(),
        2,
        "an unmultiplexed run is not sampled"
    );
}

#[test]
fn an_unsupported_event_does_not_take_the_others_down() {
    let script = || Script {
        refuse: |attr| (attr.kind == Attr::CACHE).then_some(Errno::NOENT),
        ..zen()
    };
    let printed = stat(script(), "-x ';' -e '{r20,LLC-loads,r21}'");
    assert_eq!(
        (printed.code, column(&printed, 0)),
        (0, vec!["1200000", "<not supported>", "1200000"])
    );
    let alone = stat(script(), "-e LLC-loads");
    assert!(
        alone.code == 125 && alone.stderr.starts_with("No supported events found."),
        "{}",
        alone.stderr
    );
}

#[test]
fn a_denial_falls_back_to_user_mode_unless_the_user_chose_the_levels() {
    let script = || Script {
        refuse: |attr| (!attr.flags.exclude_kernel).then_some(Errno::ACCESS),
        ..zen()
    };
    let printed = stat(script(), "-x ';' -e r20,cpu/event=0x21/,cs");
    assert_eq!(column(&printed, 2), ["r20:u", "cpu/event=0x21/u", "cs:u"]);
    assert_eq!(
        column(&printed, 0),
        ["1200000", "1200000", "<not supported>"]
    );
    let chosen = stat(script(), "-e r20:k");
    assert!(
        chosen.code == 125 && chosen.stderr.contains("no permission to count r20:k"),
        "{}",
        chosen.stderr
    );
}

#[test]
fn uncore_events_open_once_for_each_domain_and_sum_over_instances() {
    let machine = Machine::new(zen());
    let printed = machine.pmuctl("stat -x ';' -e umc_cas_cmd.rd -- true");
    assert!(printed.stderr.contains("not per process"));
    // Two controllers in each of two sockets.
    assert_eq!(column(&printed, 0), ["4800000"]);
    assert!(
        machine
            .kernel
            .counting_opens()
            .iter()
            .all(|(_, open)| matches!(open.site, Site::Cpu(0 | 2)))
    );
    let per_socket = stat(zen(), "-x ';' -a --per-socket --no-merge -e umc_cas_cmd.rd");
    assert_eq!(
        (column(&per_socket, 0), column(&per_socket, 2)),
        (vec!["S0", "S0", "S1", "S1"], vec!["1200000"; 4])
    );
}

#[test]
fn an_event_that_fujitsu_lists_as_miscounting_is_warned_of_under_any_name() {
    for name in ["fp_scale_ops_spec", "r80c0"] {
        assert!(
            stat(Script::new(Chip::Monaka), &format!("-j -e {name}"))
                .stderr
                .contains("miscounting"),
            "{name}"
        );
    }
}

#[test]
fn a_host_that_lends_its_pmu_to_guests_says_so_and_sees_no_cpu_go_offline() {
    let refuse = |attr: &Attr| {
        (attr.kind == Attr::RAW && !attr.flags.exclude_guest).then_some(Errno::OPNOTSUPP)
    };
    let printed = stat(
        Script {
            refuse,
            runs_guests: true,
            ..zen()
        },
        "-x ';' -a -e r20",
    );
    assert!(
        printed.stderr.contains("virtual machines left out"),
        "{}",
        printed.stderr
    );
    assert!(!printed.stderr.contains("offline"), "{}", printed.stderr);
    assert_eq!(
        (column(&printed, 0), column(&printed, 4)),
        (vec!["2400000"], vec!["100.00"])
    );
}

#[test]
fn a_driver_that_cannot_be_named_in_a_generic_event_is_given_its_own_code() {
    let refuse = |attr: &Attr| (attr.kind == Attr::HARDWARE).then_some(Errno::NOENT);
    let machine = Machine::new(Script {
        refuse,
        ..Script::new(Chip::Hybrid)
    });
    assert_eq!(
        column(&machine.pmuctl("stat -x ';' -e instructions -- true"), 0),
        ["1200000"]
    );
    let opened = machine
        .kernel
        .counting_opens()
        .into_iter()
        .filter(|(attr, _)| attr.kind != Attr::SOFTWARE);
    assert_eq!(
        opened
            .map(|(attr, _)| (attr.kind, attr.config[0]))
            .collect::<Vec<_>>(),
        [(10, 0xc0), (4, 0xc0)]
    );
}

#[test]
fn an_unsupported_row_sums_no_counters() {
    let refuse = |attr: &Attr| (attr.kind == Attr::CACHE).then_some(Errno::NOENT);
    let printed = stat(
        Script { refuse, ..zen() },
        "-x ';' -a --per-socket -e r20,LLC-loads",
    );
    assert_eq!(column(&printed, 1), ["2", "0", "2", "0"]);
}
