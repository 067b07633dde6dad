//! Whole command lines on scripted kernels. Expected counts follow from each script's rates.

mod estimates;
mod exact;
mod hybrid;
mod metrics;
mod opening;
mod perfs_options;
mod plans;
mod read_loop;
mod rotation;

use crate::sys::scripted::{Chip, Script};
use crate::testing::{Machine, Printed};

const FOURTEEN: &str = "r20,r21,r22,r23,r24,r25,r26,r27,r28,r29,r2a,r2b,r2c,r2d";

fn zen() -> Script {
    Script::new(Chip::Zen4)
}

fn stat(script: Script, flags: &str) -> Printed {
    Machine::new(script).pmuctl(&format!("stat {flags} -- true"))
}

fn rows(printed: &Printed) -> Vec<Vec<&str>> {
    printed
        .stderr
        .lines()
        .filter(|line| !line.starts_with("# "))
        .map(|line| line.split(';').collect())
        .collect()
}

fn column(printed: &Printed, index: usize) -> Vec<&str> {
    rows(printed).iter().map(|row| row[index]).collect()
}

fn metric(printed: &Printed, name: &str) -> f64 {
    let all = rows(printed);
    let row = all
        .iter()
        .find(|row| row[row.len() - 1].split(' ').next_back() == Some(name));
    let row = row.unwrap_or_else(|| panic!("no {name} in {}", printed.stderr));
    row[row.len() - 2].parse().unwrap()
}
