//! Notices the execs at which the kernel detaches a task's counters.
//!
//! It does so when the new program may not be inspected: one that changes its user or group, gains
//! capabilities or cannot be read. The counters then look as if the task had ended. The file does
//! not tell, since its bits may have no effect. The kernel's records do: the task leaves between
//! its exec and the mapping of its first code.

use arrayvec::ArrayVec;

use crate::measure::counters::{ShortName, Trouble};
use crate::results::RowId;
use crate::sys::{GroupOptions, Happening, Kernel, Pid, Site, TaskLog};
use crate::time::Nanos;

/// Descendants take a log for each CPU, and each log adds about a microsecond to every fork.
const MOST_CPUS: usize = 16;
/// Each log takes a descriptor and locked memory.
const MOST_LOGS: usize = 64;
/// This is more than all the logs can hold, so only a storm that outruns the reader reaches it.
const MOST_HAPPENINGS_AT_ONCE: usize = 100_000;

/// The logs are read by the clock. Waiting on them would wake pmuctl at the end of every task.
const SHORTEST_PERIOD: Nanos = Nanos::from_millis(5);
const LONGEST_PERIOD: Nanos = Nanos::from_millis(100);
/// An exec takes about this long, and a new program longer still to start its first thread.
const PERIOD_FOR_FIRST_EXEC: Nanos = Nanos::from_micros(100);

/// A reach says which execs a log is kept for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Reach {
    /// Those of a thread and all of its descendants, on one CPU.
    Family,
    /// Those of one thread.
    Thread,
    /// Only a command's first. While a task has an event that is not inherited, the children that
    /// it starts cannot trade counters at a context switch, which would slow their switches.
    FirstExec,
}

struct Log {
    happenings: TaskLog,
    row: RowId,
    reach: Reach,
    /// The happening that was last taken out.
    previous: Happening,
}

/// This follows the execs of a run's tasks.
pub(super) struct Execs {
    logs: Vec<Log>,
    /// The threads that have begun an exec and mapped no code yet, each with its program's name.
    loading: ArrayVec<(Pid, [u8; 16]), 256>,
    /// Whether some tasks are counted that no log follows.
    has_unwatched_tasks: bool,
    has_overflowed: bool,
    period: Nanos,
    due: Nanos,
}

/// This is a task whose counters the kernel has detached.
pub(super) struct Detached {
    pub row: RowId,
    pub trouble: Trouble,
}

/// These are the tasks to be followed.
pub(super) struct Tasks<'a> {
    pub threads: &'a [(Pid, RowId)],
    pub is_held_command: bool,
    pub inherit: bool,
}

impl Execs {
    pub fn new() -> Self {
        Self {
            logs: Vec::new(),
            loading: ArrayVec::new(),
            has_unwatched_tasks: false,
            has_overflowed: false,
            period: LONGEST_PERIOD,
            due: Nanos::ZERO,
        }
    }

    /// Follows as many of the tasks as it cheaply can. Counting is worth more than this, so a log
    /// that cannot be opened is done without.
    pub fn follow(&mut self, kernel: &dyn Kernel, cpus: &[u32], tasks: &Tasks) {
        let room = MOST_LOGS - self.logs.len();
        let can_follow_all =
            (1..=MOST_CPUS).contains(&cpus.len()) && tasks.threads.len() * cpus.len() <= room;
        let reach = if tasks.inherit && can_follow_all {
            Reach::Family
        } else if tasks.inherit && tasks.is_held_command {
            Reach::FirstExec
        } else {
            Reach::Thread
        };
        self.has_unwatched_tasks |= tasks.inherit && !can_follow_all || tasks.threads.len() > room;
        self.period = match reach {
            Reach::FirstExec => PERIOD_FOR_FIRST_EXEC,
            Reach::Family | Reach::Thread => SHORTEST_PERIOD,
        };
        for &(tid, row) in tasks.threads.iter().take(room) {
            if reach != Reach::Family {
                self.open(kernel, Site::Task(tid), row, reach);
                continue;
            }
            for &cpu in cpus {
                self.open(kernel, Site::TaskOnCpu(tid, cpu), row, reach);
            }
        }
        self.due = kernel.now() + self.period;
    }

    fn open(&mut self, kernel: &dyn Kernel, site: Site, row: RowId, reach: Reach) {
        let options = GroupOptions {
            inherit: reach == Reach::Family,
            ..GroupOptions::at(site)
        };
        match kernel.log_tasks(&options) {
            Ok(happenings) => self.logs.push(Log {
                happenings,
                row,
                reach,
                previous: Happening::Other,
            }),
            Err(_) => self.has_unwatched_tasks = true,
        }
    }

    /// Whether every exec so far has been seen.
    pub fn has_seen_all(&self) -> bool {
        !self.has_unwatched_tasks && !self.has_overflowed
    }

    /// When the logs should next be read, if there are any.
    pub fn due(&self) -> Option<Nanos> {
        (!self.logs.is_empty()).then_some(self.due)
    }

    /// Reads the logs, and calls `found` for each task that has been detached since the last time.
    pub fn read(&mut self, now: Nanos, mut found: impl FnMut(Detached)) {
        self.period = if self.logs.iter().any(|log| log.happenings.is_filling()) {
            SHORTEST_PERIOD
        } else {
            LONGEST_PERIOD.min(self.period * 2)
        };
        self.due = now + self.period;
        for _ in 0..MOST_HAPPENINGS_AT_ONCE {
            let Some((index, happening)) = self.next_happening() else {
                return;
            };
            if let Some(detached) = self.take(index, happening) {
                found(detached);
            }
        }
    }

    /// The earliest happening in any log, with that log's index.
    fn next_happening(&mut self) -> Option<(usize, Happening)> {
        match self.earliest()? {
            // What a task did before it left may have reached a log just after that log was looked
            // at. It is sure to be there now.
            (_, Happening::Left { .. }) => self.earliest(),
            other => Some(other),
        }
    }

    fn earliest(&mut self) -> Option<(usize, Happening)> {
        let mut earliest = None;
        let mut earliest_time = Nanos(u64::MAX);
        for (index, log) in self.logs.iter().enumerate() {
            self.has_overflowed |= log.happenings.is_full();
            if let Some((time, happening)) = log.happenings.peek()
                && time < earliest_time
            {
                earliest = Some((index, happening));
                earliest_time = time;
            }
        }
        earliest
    }

    fn take(&mut self, index: usize, happening: Happening) -> Option<Detached> {
        let log = &mut self.logs[index];
        log.happenings.pop();
        let previous = std::mem::replace(&mut log.previous, happening);
        match happening {
            Happening::Exec { tid, name } => {
                self.has_overflowed |= self.loading.try_push((tid, name)).is_err();
            }
            Happening::Mapped { tid } => {
                self.loading.retain(|(loading, _)| *loading != tid);
                if log.reach == Reach::FirstExec {
                    self.logs.remove(index);
                }
            }
            Happening::Left { tid } => {
                let place = self.loading.iter().position(|(own, _)| *own == tid)?;
                let (_, name) = self.loading.swap_remove(place);
                // Where records are missing, the mapping may be among them.
                if !self.has_overflowed || previous == (Happening::Exec { tid, name }) {
                    let program = ShortName::new(&name);
                    return Some(Detached {
                        row: log.row,
                        trouble: Trouble::Detached { program },
                    });
                }
            }
            Happening::Lost => {
                self.has_overflowed = true;
                self.loading.clear();
            }
            Happening::Other => {}
        }
        None
    }
}
