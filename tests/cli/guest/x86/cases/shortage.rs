//! When counters are missing, `stat`, `plan` and `doctor` agree on how many and name the true cause.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Kind, Model, ZEN4, list};
use crate::guest::x86::output::{Output, pmu_in};

const WATCHDOG: &str = "NMI watchdog";
const RIVAL: &str = "another program";

pub fn cases(model: &Model) -> Vec<Case> {
    let all = format!("-e {}", list(&model.plain(model.counters)));
    // On Intel the watchdog takes the fixed counter for cycles, and no general one.
    let watchdog_holds = usize::from(model.is_amd());
    let mut cases = vec![
        short_of(model, "nothing", &all, None, 0),
        short_of(model, "nothing", &all, None, watchdog_holds).with_watchdog(),
        short_of(model, "a monitor", &all, Some(""), 0),
        short_of(model, "a pinned rival", &all, Some("D"), watchdog_holds).with_watchdog(),
    ];
    if *model == ZEN4 {
        // Each of these takes a pair of counters, so one of the five is of no use to them.
        let flops =
            "-e fp_ret_sse_avx_ops.all,fp_ret_sse_avx_ops.mac_flops,fp_ret_sse_avx_ops.div_flops";
        cases.push(short_of(model, "nothing, for FLOP events", flops, None, 1).with_watchdog());
    }
    cases
}

/// `rival` is the modifiers of a rival that takes two counters, if there is one.
fn short_of(
    model: &Model,
    what: &str,
    events: &str,
    rival: Option<&str>,
    watchdog_holds: usize,
) -> Case {
    let options = format!("{} {events}", model.only(Kind::Core));
    let mut commands = format!("doctor; plan {options}; count {options} -- x86-probe u150");
    let mut free = model.counters - watchdog_holds;
    if let Some(modifiers) = rival {
        commands = format!(
            "start_rival -a {}; {commands}; stop_rival",
            model.rival_events(2, modifiers)
        );
        free -= 2;
    }
    let (model, has_rival) = (*model, rival.is_some());
    let check = move |output: &Output| {
        output.assert_plan_held();
        assert_eq!(
            pmu_in(&output.doctor, model.pmu())["free_counters"],
            free,
            "doctor"
        );
        let is_short = free < model.counters;
        assert_eq!(output.plan["multiplexed"], is_short);
        if is_short {
            assert_eq!(pmu_in(&output.plan, model.pmu())["counters"], free, "plan");
        }
        let number = format!("{free} of the {} general counters", model.counters);
        for notes in [&output.said, &output.plan["notes"].to_string()] {
            assert_eq!(notes.contains(&number), is_short, "`{number}` in: {notes}");
            assert_eq!(
                notes.contains(WATCHDOG),
                watchdog_holds > 0,
                "`{WATCHDOG}` in: {notes}"
            );
            assert_eq!(notes.contains(RIVAL), has_rival, "`{RIVAL}` in: {notes}");
        }
    };
    Case::new(
        &format!("the free counters are told truly beside {what}"),
        &commands,
        check,
    )
}
