//! AMD's uncore on two sockets. Each has two L3s, a data fabric and two memory controllers.
//! L3 number N serves CPUs 2N and 2N+1.

use crate::guest::x86::case::Case;
use crate::guest::x86::model::{Model, ZEN3};
use crate::guest::x86::output::Row;
use crate::guest::x86::vendor::{self, Record};

pub fn cases(model: &Model) -> Vec<Case> {
    let mut cases = vec![
        every_event_by_socket(model),
        every_l3_event_by_cache(model),
        on_cpus(model, "1", &[0], &[0]),
        on_cpus(model, "0,3", &[0, 1], &[0]),
        on_cpus(model, "7", &[3], &[1]),
        user_mode_only(model),
    ];
    if *model != ZEN3 {
        cases.extend([oversized_group(), user_mode_metrics()]);
    }
    cases
}

fn records(model: &Model, units: &[&str]) -> Vec<Record> {
    let mut records = vendor::records(model);
    records.retain(|record| units.contains(&record.unit()));
    records
}

fn list(records: &[Record]) -> String {
    records
        .iter()
        .map(Record::name)
        .collect::<Vec<_>>()
        .join(",")
}

/// The row is the sum of these L3s, sockets or controllers. Its time is the sum of theirs.
#[track_caller]
fn assert_covers(row: &Row, record: &Record, instances: &[u64]) {
    let total_rate: u64 = instances
        .iter()
        .map(|&instance| record.uncore_rate(instance))
        .sum();
    assert!(row.running_ms > 0.0, "{} did not run", row.event);
    row.assert_near(
        total_rate as f64 * row.running_ms / instances.len() as f64,
        0.2,
    );
}

fn instances_in(record: &Record, socket: u64) -> Vec<u64> {
    if record.unit() == "DFPMC" {
        vec![socket]
    } else {
        vec![2 * socket, 2 * socket + 1]
    }
}

fn every_event_by_socket(model: &Model) -> Case {
    let records = records(model, &["L3PMC", "DFPMC", "UMCPMC"]);
    let commands = format!(
        "count -a --exact --per-socket -e {} -- sleep 0.5",
        list(&records)
    );
    Case::new(
        "every uncore event reaches its socket's row",
        &commands,
        move |output| {
            output.assert_succeeded();
            assert!(records.len() >= 20);
            for record in &records {
                let rows = output.stat.rows_of(&record.name());
                assert_eq!(rows.len(), 2, "{}", record.name());
                for (socket, row) in (0..).zip(rows) {
                    assert_eq!(row.json["socket"], format!("S{socket}"));
                    assert_covers(row, record, &instances_in(record, socket));
                }
            }
        },
    )
}

fn every_l3_event_by_cache(model: &Model) -> Case {
    let records = records(model, &["L3PMC"]);
    let commands = format!(
        "count -a --exact --per-cache -e {} -- sleep 0.5",
        list(&records)
    );
    Case::new(
        "every L3 event reaches its cache's row",
        &commands,
        move |output| {
            output.assert_succeeded();
            for record in &records {
                let rows = output.stat.rows_of(&record.name());
                assert_eq!(rows.len(), 4, "{}", record.name());
                for (cache, row) in (0..).zip(rows) {
                    assert!(
                        row.json["cache"]
                            .as_str()
                            .unwrap()
                            .starts_with(&format!("S{}-", cache / 2))
                    );
                    assert_covers(row, record, &[cache]);
                }
            }
        },
    )
}

/// Any CPU stands for its L3 and its socket, not only the one in the PMU's `cpumask`.
fn on_cpus(model: &Model, cpus: &str, caches: &'static [u64], sockets: &'static [u64]) -> Case {
    let mut chosen = Vec::new();
    for unit in ["L3PMC", "DFPMC", "UMCPMC"] {
        chosen.extend(records(model, &[unit]).into_iter().next());
    }
    let commands = format!("count -C {cpus} -e {},cycles -- sleep 0.5", list(&chosen));
    Case::new(
        &format!("-C {cpus} counts the uncore of those CPUs"),
        &commands,
        move |output| {
            output.assert_succeeded();
            for record in &chosen {
                let instances = match record.unit() {
                    "L3PMC" => caches.to_vec(),
                    _ => sockets
                        .iter()
                        .flat_map(|&socket| instances_in(record, socket))
                        .collect(),
                };
                assert_covers(output.stat.row(&record.name()), record, &instances);
            }
        },
    )
}

fn user_mode_only(model: &Model) -> Case {
    let event = records(model, &["L3PMC"])[0].name();
    let commands = format!("count -a --all-user -e instructions,{event} -- x86-probe u50");
    Case::new(
        "an uncore event with --all-user costs only its own row",
        &commands,
        move |output| {
            output.assert_succeeded();
            output.stat.row("instructions").assert_near(50e6, 3.0);
            assert_eq!(output.stat.row(&event).printed, "<not supported>");
            output.says("privilege levels");
        },
    )
}

fn user_mode_metrics() -> Case {
    let commands = "count -a --all-user -M memory -- true";
    Case::new(
        "uncore metrics with --all-user say why they fail",
        commands,
        |output| {
            output.says("privilege levels");
        },
    )
}

fn oversized_group() -> Case {
    let commands = "count -a -e '{umc_mem_clk,umc_cas_cmd.rd,umc_cas_cmd.wr,umc_cas_cmd.all,\
                    umc_act_cmd.all}' -- true";
    Case::new(
        "an oversized group is reported once for all controllers",
        commands,
        |output| {
            assert_eq!(
                output.said.matches("can never run").count(),
                1,
                "{}",
                output.said
            );
        },
    )
}
