//! pmuctl on Linux's AMD and Intel drivers, in the guest that `tests/guest/x86.md` describes.
//!
//! A boot is slow, so each test here is one boot that runs many cases, and reports all that fail.
//! The cases are in `cases/`, by topic. What they expect comes from the guest's rules, the vendors'
//! JSON and perf in the same guest, and never from pmuctl.

pub mod case;
mod cases;
mod library;
mod model;
mod output;
mod vendor;

use case::{Case, run};
use cases::{
    access, anchors, as_perf, cgroups, events, hybrid, limits, plans, rivals, shortage, stopped,
    topdown, uncore,
};
use model::Model;

/// Two sockets of two dies of one core. Each die has an L3 and two threads.
const TWO_SOCKETS: &str = "--smp 8,sockets=2,dies=2,cores=1,threads=2";

/// The cases that have to hold on every kernel.
fn main_cases(model: &Model) -> Vec<Case> {
    let mut cases = events::basics(model);
    cases.extend(topdown::shares(model));
    cases.extend(rivals::from_the_start(model));
    cases.extend(rivals::in_mid_run(model));
    cases.extend(cgroups::cases(model));
    cases.extend(stopped::cases(model));
    cases.extend(anchors::exact(model));
    cases.extend(hybrid::shares(model));
    cases
}

fn on_linux_7_3(model: &Model) {
    let mut cases = main_cases(model);
    cases.extend(events::every_core_event(model));
    cases.extend(events::generic_mappings(model));
    cases.extend(plans::random_sets(model));
    cases.extend(anchors::on_jittering_rates(model));
    cases.extend(limits::cases(model));
    cases.extend(topdown::groups(model));
    cases.extend(topdown::every_level(model));
    cases.extend(topdown::without_a_table(model));
    cases.extend(rivals::beside_a_full_monitor(model));
    cases.extend(rivals::undisturbed(model));
    cases.extend(shortage::cases(model));
    cases.extend(access::cases(model));
    cases.extend(hybrid::lacking(model));
    run(model, "--smp 2", cases);
}

fn on_linux_6_12(model: &Model) {
    run(model, "--smp 2 --kernel 6.12", main_cases(model));
}

fn on_two_sockets(model: &Model) {
    run(model, TWO_SOCKETS, uncore::cases(model));
}

fn with_smt(model: &Model) {
    let mut cases = access::any_thread(model);
    cases.extend(limits::shared_by_siblings(model));
    run(model, "--smp 2,threads=2", cases);
}

fn linked_as_perf(model: &Model) {
    let toplev = as_perf::Toplev::install();
    let mut cases = toplev.cases();
    cases.extend(as_perf::cases());
    let options = format!("--smp 2,threads=2 {}", toplev.options());
    run(model, &options, cases);
}

fn with_tasks(model: &Model) {
    let folder = tempfile::tempdir_in(super::driver::SCRATCH).unwrap();
    let program = super::tasks::add_program(folder.path(), &mut std::process::Command::new("cc"));
    for kernel in ["", "--kernel 6.12"] {
        let options = format!("--smp 2 {program} {kernel}");
        run(model, &options, cases::tasks::cases(model));
    }
}

/// Makes a module for each model, with a test for each of its boots.
macro_rules! boots {
    ($($module:ident, $model:ident: $($boot:ident),+;)+) => {$(
        mod $module {$(
            #[test]
            #[ignore = "needs the x86 guest"]
            fn $boot() {
                super::$boot(&super::model::$model);
            }
        )+}
    )+};
}

boots! {
    zen3, ZEN3: on_linux_7_3, on_linux_6_12, on_two_sockets;
    zen4, ZEN4: on_linux_7_3, on_linux_6_12, on_two_sockets, with_tasks;
    zen5, ZEN5: on_linux_7_3, on_linux_6_12, on_two_sockets;
    westmere, WESTMERE: on_linux_7_3, on_linux_6_12, with_smt;
    skylakex, SKYLAKE: on_linux_7_3, on_linux_6_12, with_smt;
    icelakex, ICE_LAKE: on_linux_7_3, on_linux_6_12, linked_as_perf, with_tasks;
    sapphirerapids, SAPPHIRE_RAPIDS: on_linux_7_3, on_linux_6_12;
    alderlake, ALDER_LAKE: on_linux_7_3, on_linux_6_12;
}
