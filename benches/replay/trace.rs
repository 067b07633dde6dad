//! Recorded counts, and the runs that are cut from them.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;

/// The first two columns of a trace.
pub const INSTRUCTIONS: usize = 0;
pub const CYCLES: usize = 1;

/// The mean length in ticks of a half idle CPU's spells of work, and of those without.
const SPELL: usize = 3;

/// A load says what is counted, and whether it has pauses.
#[derive(Clone, Copy, PartialEq)]
pub enum Load {
    /// A task, whose time passes only while it runs.
    Busy,
    /// A whole CPU that has nothing to do for half of the time.
    HalfIdle,
    /// The same where work starts and stops only at ticks, so that more turns see none of it.
    HalfIdleInTicks,
    /// A whole CPU that is never idle.
    BusyCpu,
}

impl Load {
    pub const ALL: [Self; 4] = [
        Self::Busy,
        Self::HalfIdle,
        Self::HalfIdleInTicks,
        Self::BusyCpu,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Busy => "busy task",
            Self::HalfIdle => "half idle CPU",
            Self::HalfIdleInTicks => "half idle CPU, in whole ticks",
            Self::BusyCpu => "busy CPU",
        }
    }

    /// At how many moments in a tick work can start or stop, if it ever does.
    fn slices(self) -> Option<usize> {
        match self {
            Self::HalfIdle => Some(8),
            Self::HalfIdleInTicks => Some(1),
            Self::Busy | Self::BusyCpu => None,
        }
    }
}

/// A trace has a row of counts for each tick of one program, with nothing multiplexed.
pub struct Trace {
    rows: Vec<Vec<u64>>,
}

impl Trace {
    /// The CSV files whose names start with `prefix`, in the order of their names.
    pub fn read_all(folder: &Path, prefix: &str) -> Result<Vec<Self>> {
        let mut paths = Vec::new();
        for entry in folder.read_dir().context(folder.display().to_string())? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with(prefix) && name.ends_with(".csv") {
                paths.push(entry.path());
            }
        }
        paths.sort();
        paths
            .iter()
            .map(|path| Self::read(path).context(path.display().to_string()))
            .collect()
    }

    fn read(path: &Path) -> Result<Self> {
        let mut reader = csv::Reader::from_path(path)?;
        let columns = reader.headers()?.len();
        ensure!(
            columns > CYCLES + 1,
            "a trace needs instructions, cycles and at least one more event"
        );
        let mut rows = Vec::new();
        for record in reader.records() {
            let row: Result<Vec<u64>, _> = record?.iter().map(str::parse).collect();
            rows.push(row.with_context(|| format!("row {}", rows.len() + 1))?);
        }
        Ok(Self { rows })
    }

    pub fn ticks(&self) -> usize {
        self.rows.len()
    }

    /// A run of `ticks` rows from a random place. The program waits while its CPU is idle.
    pub fn stretch(&self, ticks: usize, load: Load, random: &mut Rng) -> Vec<Vec<u64>> {
        let start = random.usize(..=self.rows.len() - ticks);
        let rows = &self.rows[start..start + ticks];
        let Some(slices) = load.slices() else {
            return rows.to_vec();
        };
        let mut run = vec![vec![0; rows[0].len()]; ticks];
        let mut is_idle = random.bool();
        let mut done = 0;
        for slice in 0..ticks * slices {
            if !is_idle {
                for (count, &in_row) in run[slice / slices].iter_mut().zip(&rows[done / slices]) {
                    *count += share(in_row, done % slices, slices);
                }
                done += 1;
            }
            if random.usize(..SPELL * slices) == 0 {
                is_idle = !is_idle;
            }
        }
        run
    }
}

/// One of `slices` even shares of `count`, which add up to all of it.
fn share(count: u64, slice: usize, slices: usize) -> u64 {
    (count + slice as u64) / slices as u64
}
