//! The events of the `tool` PMU: times, and facts about the machine.

use std::fs;

use super::{ICE_LAKE_SP, ToyMachine};
use crate::support::script::{rows, sh};
use crate::support::{Run, csv_rows};

#[test]
fn times_answer_to_the_names_that_perf_prints() {
    let printed = rows(
        "pmuctl stat -x, -e tool/duration_time/,duration_time,tool/user_time,name=mine/ sleep 0.05",
    );
    assert_eq!(
        [&printed[0][2], &printed[2][2]],
        ["tool/duration_time/", "mine"]
    );
    assert!(
        printed[0][0] == printed[1][0] && printed[0][0].parse::<u64>().unwrap() >= 50_000_000,
        "{printed:?}"
    );
    assert!(
        sh("pmuctl stat -e tool/cycles/ true")
            .stderr
            .contains("tool has no event `cycles`")
    );
}

/// Two sockets, each with two dies of one core with two threads. A ninth CPU is offline.
fn two_sockets() -> ToyMachine {
    let machine = ToyMachine::new(ICE_LAKE_SP);
    machine.write("devices/system/cpu/online", "0-7\n");
    machine.write("devices/system/cpu/present", "0-8\n");
    machine.write("devices/system/cpu/smt/active", "1\n");
    for cpu in 0..8 {
        let core = cpu / 2;
        let topology = format!("devices/system/cpu/cpu{cpu}/topology");
        machine.write(
            &format!("{topology}/physical_package_id"),
            &(core / 2).to_string(),
        );
        machine.write(&format!("{topology}/die_id"), &(core % 2).to_string());
        machine.write(&format!("{topology}/core_id"), &core.to_string());
        machine.write(
            &format!("{topology}/thread_siblings_list"),
            &format!("{}-{}", 2 * core, 2 * core + 1),
        );
    }
    machine
}

#[test]
fn facts_are_events_with_the_machines_values() {
    let machine = two_sockets();
    let values = |flags: &str| -> Vec<String> {
        let ran = machine.command(&format!("stat -x, {flags} true")).succeed();
        csv_rows(&ran.stderr)
            .into_iter()
            .map(|row| row[0].clone())
            .collect()
    };
    let facts = "num_cpus,num_cpus_online,num_cores,num_dies,tool/num_packages/,smt_on,has_pmem";
    for repeats in [1, 3] {
        assert_eq!(
            values(&format!("-r {repeats} -e {facts}")),
            ["9", "8", "4", "4", "2", "1", "0"]
        );
    }
    assert_eq!(values("-e target_cpu,core_wide"), ["0", "0"]);
    assert_eq!(values("-C 0 -e target_cpu,core_wide"), ["1", "0"]);
    assert_eq!(values("-a -e target_cpu,core_wide"), ["1", "1"]);
    assert_eq!(values("-e tool/slots/"), ["<not counted>"]);
    // On x86 the bare name is a counter, which this machine hides.
    let hidden = machine.command("stat -e slots true").run();
    assert_eq!(hidden.code, 125, "{hidden:#?}");
    assert!(hidden.stderr.contains("has no cpu PMU"), "{hidden:#?}");

    let ran = machine
        .command("stat -M x=num_cpus*tool@num_packages@ true")
        .succeed();
    assert!(ran.stderr.contains("18.00 x"), "{ran:#?}");
}

#[test]
fn facts_are_not_summed_over_time_or_ranks() {
    let machine = two_sockets();
    let in_root = |line: &str, rank: &str| {
        machine
            .command(line)
            .current_dir(machine.root.path())
            .env("PMI_RANK", rank)
            .succeed()
    };
    let ran = in_root(
        "stat -x, -I 10 --summary --prometheus out.prom -e num_cpus sleep 0.1",
        "0",
    );
    assert!(
        csv_rows(&ran.stderr).iter().all(|row| row[1] == "9"),
        "{ran:#?}"
    );
    let exported = fs::read_to_string(machine.root.path().join("out.prom")).unwrap();
    assert!(
        exported.contains("level{event=\"num_cpus\"} 9\n"),
        "{exported}"
    );

    let save = "stat -r 2 -e num_cores,num_cpus --save %r.json true";
    in_root(save, "0");
    machine.write("devices/system/cpu/present", "0-15\n");
    in_root(save, "1");
    let ran = in_root("report -x, 0.json 1.json", "0");
    let merged = csv_rows(&ran.stdout);
    assert_eq!(
        [&merged[0][0], &merged[1][0], &merged[1][7], &merged[1][8]],
        ["4", "<not counted>", "9", "16"]
    );
    assert!(
        ran.stderr.contains("the ranks differ in num_cpus"),
        "{ran:#?}"
    );
}
