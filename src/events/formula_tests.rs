//! Holds every built-in formula to its unit, on made-up counts.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::catalog::TableSet;
use crate::grammar::expr::{
    self, BindError, Binding, Evaluator, Function, Name, Namespace, SlotValues,
};
use crate::table::{CpuId, Table, TableMetric};

/// A sample is a made-up row of results, in which each event counts at a steady rate on each CPU.
#[derive(Clone)]
struct Sample {
    table: Table,
    cpu: CpuId,
    metric: TableMetric,
    seconds: f64,
    /// How many CPUs or sockets the row is summed over.
    sources: f64,
    /// The events that the formula has named so far, in the order of their slots.
    events: Vec<String>,
    /// The rates that are not left to chance.
    rates: &'static [(&'static str, f64)],
}

impl Sample {
    fn new(table: Table, cpu: CpuId, metric: TableMetric) -> Self {
        Self {
            table,
            cpu,
            metric,
            seconds: 1.0,
            sources: 1.0,
            events: Vec::new(),
            rates: &[],
        }
    }

    fn of(model: &str, metric: &str) -> Self {
        let tables = TableSet::new(None).unwrap();
        let cpu = tables.identify(model).unwrap();
        let table = tables.table_for(&cpu).unwrap().unwrap();
        let metric = table.metrics().find(|known| known.name() == metric);
        Self::new(table, cpu, metric.unwrap())
    }

    fn figure(mut self) -> Option<f64> {
        let bound = expr::bind(self.metric.formula(), &mut self).unwrap();
        let value = Evaluator::new(&bound).unwrap().evaluate(&self)?;
        Some(value * self.metric.scale_unit().0)
    }
}

impl Namespace for Sample {
    fn name(&mut self, name: &Name, text: &str) -> Result<Binding, BindError> {
        let name = name.text.to_ascii_lowercase();
        if name == "duration_time" {
            return Ok(Binding::Number(self.seconds));
        }
        if name.ends_with(":r") || name.ends_with("/r") {
            return Ok(Binding::Number(1e9));
        }
        let mut namesakes: Vec<TableMetric> = self.table.metrics().collect();
        namesakes.retain(|other| other.name().eq_ignore_ascii_case(&name));
        namesakes.sort_by_key(|other| other.pmu() != self.metric.pmu());
        if let Some(other) = namesakes.first()
            && other.formula() != text
        {
            return Ok(Binding::Formula(other.formula().to_owned()));
        }
        self.events.push(name);
        Ok(Binding::Slot(self.events.len() - 1))
    }

    /// The machine has four of everything, whatever part of it the row covers.
    fn literal(&mut self, _: &Name, _: &str) -> Result<f64, BindError> {
        Ok(4.0)
    }

    fn query(&mut self, function: Function, name: &Name, _: &str) -> Result<f64, BindError> {
        match function {
            Function::MatchesCpu => Ok(self.cpu.matches(&name.text).into()),
            Function::HasEvent => Ok(0.0),
            _ => Ok(1.0),
        }
    }
}

impl SlotValues for Sample {
    fn value(&self, slot: usize) -> f64 {
        let event = &self.events[slot];
        let rate = match self.rates.iter().find(|(name, _)| name == event) {
            Some((_, rate)) => *rate,
            None => {
                let mut hasher = DefaultHasher::new();
                event.hash(&mut hasher);
                1e6 + (hasher.finish() % 9_000_000) as f64
            }
        };
        rate * self.seconds * self.sources
    }

    fn aggregated(&self, _: usize) -> f64 {
        self.sources
    }
}

fn are_close(a: Option<f64>, b: Option<f64>) -> bool {
    match (a, b) {
        (Some(a), Some(b)) => (a - b).abs() <= 1e-9 * a.abs().max(1.0),
        _ => a == b,
    }
}

#[test]
fn shares_clock_rates_and_latencies_grow_with_neither_time_nor_cpus() {
    let tables = TableSet::new(None).unwrap();
    let mut checked = 0;
    let mut wrong = Vec::new();
    for model in tables.models() {
        let table = tables.table_of(&model).unwrap().unwrap();
        let cpu = model.example().unwrap();
        for metric in table.metrics() {
            let (_, unit) = metric.scale_unit();
            let is_a_mean = ["%", "percent", "GHz", "ns"]
                .iter()
                .any(|start| unit.starts_with(start));
            if !is_a_mean && !unit.ends_with("/s") {
                continue;
            }
            let sample = Sample::new(table, cpu.clone(), metric);
            // A rate is a sum over the CPUs, so only a mean must stay the same with more of them.
            let larger = Sample {
                seconds: 3.0,
                sources: if is_a_mean { 2.0 } else { 1.0 },
                ..sample.clone()
            };
            if !are_close(sample.figure(), larger.figure()) {
                wrong.push(format!("{}: {}", model.name(), metric.name()));
            }
            checked += 1;
        }
    }
    assert!(checked > 3000, "{checked}");
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn clocks_that_are_summed_over_a_row_give_the_true_figures() {
    // The cores are busy for half of the time at 3 GHz, and the uncore runs at 2.5 GHz.
    let rates = &[
        ("msr/tsc/", 2e9),
        ("cpu-clock", 1e9),
        ("cpu_clk_unhalted.ref_tsc", 1e9),
        ("cpu_clk_unhalted.thread", 1.5e9),
        ("cstate_core/c6-residency/", 0.5e9),
        ("uncore_cha_0/event=0x1/", 2.5e9),
        ("unc_cha_tor_occupancy.ia_miss_drd", 250e6),
        ("unc_cha_tor_inserts.ia_miss_drd", 1e6),
    ];
    for (metric, truth) in [
        ("tma_info_system_core_frequency", 3.0),
        ("tma_info_system_cpus_utilized", 2.0),
        ("tma_info_system_cpu_utilization", 0.5),
        ("cpu_utilization", 50.0),
        ("C6_Core_Residency", 25.0),
        ("tma_info_system_uncore_frequency", 2.5),
        ("UNCORE_FREQ", 2.5),
        ("tma_info_system_mem_read_latency", 100.0),
    ] {
        let sample = Sample {
            seconds: 7.0,
            sources: 4.0,
            rates,
            ..Sample::of("sapphirerapids", metric)
        };
        let figure = sample.figure();
        assert!(are_close(figure, Some(truth)), "{metric}: {figure:?}");
    }
}

/// Before r0p3, Neoverse N2 counts one stalled slot too many in each cycle. Cobalt 100 is an r0p0.
#[test]
fn cobalt_100_takes_the_erratum_of_an_early_neoverse_n2() {
    let rates = &[
        ("cpu_cycles", 1000.0),
        ("stall_slot", 3000.0),
        ("stall_slot_frontend", 2000.0),
        ("op_retired", 800.0),
        ("op_spec", 1000.0),
        ("br_mis_pred", 0.0),
    ];
    for (metric, with_erratum, without) in [
        ("frontend_bound", 25.0, 50.0),
        ("retiring", 40.0, 20.0),
        ("bad_speculation", 10.0, 5.0),
    ] {
        for (model, truth) in [
            ("cobalt100", with_erratum),
            ("0x410fd490", with_erratum),
            ("0x410fd493", without),
            ("graviton4", without),
        ] {
            let sample = Sample {
                rates,
                ..Sample::of(model, metric)
            };
            let figure = sample.figure();
            assert!(
                are_close(figure, Some(truth)),
                "{model} {metric}: {figure:?}"
            );
        }
    }
}
