//! What a scripted kernel is to do, and its own account of each chip's counters.

use arrayvec::ArrayVec;

use crate::sys::{Attr, Errno};

/// A millisecond. A script's times are nanoseconds.
pub const MS: u64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Chip {
    Zen4,
    Westmere,
    Monaka,
    /// Two kinds of core: type 4 on CPUs 0 and 1, and type 10 on the rest. A task spends the first
    /// quarter of its run on CPU 2, and the rest on CPU 0.
    Hybrid,
}

#[derive(Clone)]
pub struct Script {
    pub chip: Chip,
    /// How long the command runs.
    pub duration: u64,
    /// Events in each millisecond, given the attr and the time since counting began.
    pub rate: fn(&Attr, u64) -> u64,
    /// The core's general counters that someone else holds, and from when.
    pub held: (u32, u64),
    /// Whether a watchdog holds Intel's fixed cycle counter.
    pub watchdog: bool,
    /// Whether the CPUs spend half their time in a guest, which stops the clocks of events that exclude it.
    pub runs_guests: bool,
    pub refuse: fn(&Attr) -> Option<Errno>,
    /// Of the reads that follow the start of counting, these fail as in a fork storm.
    pub unreadable: std::ops::Range<u64>,
    /// The CPU time that a read takes.
    pub read_cost: u64,
}

/// Fixed counters have the bits from here up in a set of counters.
const FIXED: u32 = 32;

impl Script {
    pub fn new(chip: Chip) -> Self {
        Self {
            chip,
            duration: 1200 * MS,
            rate: |_, _| 1000,
            held: (0, 0),
            watchdog: false,
            runs_guests: false,
            refuse: |_| None,
            unreadable: 0..0,
            read_cost: 1000,
        }
    }

    /// The type of the PMU whose counters the event takes, if it takes any.
    pub(super) fn pmu(&self, attr: &Attr) -> Option<u32> {
        let core = if self.chip == Chip::Monaka { 10 } else { 4 };
        match attr.kind {
            Attr::SOFTWARE | Attr::TRACEPOINT => None,
            Attr::HARDWARE | Attr::CACHE if attr.config[0] >> 32 != 0 => {
                Some((attr.config[0] >> 32) as u32)
            }
            Attr::HARDWARE | Attr::CACHE | Attr::RAW => Some(core),
            other => Some(other),
        }
    }

    /// The CPU that the command is on.
    pub(super) fn cpu_at(&self, elapsed: u64) -> u32 {
        if self.chip == Chip::Hybrid && elapsed < self.duration / 4 {
            2
        } else {
            0
        }
    }

    /// Whether a PMU counts on a CPU.
    pub(super) fn covers(&self, pmu: u32, cpu: u32) -> bool {
        self.chip != Chip::Hybrid || (pmu == 10) == (cpu >= 2)
    }

    fn general_counters(&self) -> u32 {
        match self.chip {
            Chip::Zen4 | Chip::Hybrid => 6,
            Chip::Westmere => 4,
            Chip::Monaka => 8,
        }
    }

    /// Each set of counters that would do for the event.
    fn choices(&self, attr: &Attr) -> ArrayVec<u64, 17> {
        let general = |count: u32| (0..count).map(|counter| 1 << counter);
        let fixed = |counter: u32, count: u32| {
            [1 << (FIXED + counter)]
                .into_iter()
                .chain(general(count))
                .collect()
        };
        match (self.chip, attr.kind, attr.config[0]) {
            (_, 12, _) => general(16).collect(),
            (_, Attr::BREAKPOINT | 14 | 15, _) => general(4).collect(),
            (Chip::Zen4, Attr::RAW, config) if config & 0xf_0000_00ff == 3 => {
                [0b11, 0b1100, 0b11_0000].into_iter().collect()
            }
            (Chip::Zen4 | Chip::Hybrid, ..) => general(6).collect(),
            (Chip::Monaka, Attr::HARDWARE, 0) | (Chip::Monaka, 10 | Attr::RAW, 0x11) => fixed(0, 8),
            (Chip::Monaka, ..) => general(8).collect(),
            (_, Attr::HARDWARE, 1) | (_, Attr::RAW, 0xc0) => fixed(0, 4),
            (_, Attr::HARDWARE, 0) | (_, Attr::RAW, 0x3c) => fixed(1, 4),
            (_, Attr::HARDWARE, 9) | (_, Attr::RAW, 0x300) => fixed(2, 0),
            (_, Attr::RAW, config) if matches!(config & 0xff, 0x51 | 0x63) => general(2).collect(),
            (_, Attr::RAW, config) if matches!(config & 0xff, 0x60 | 0xb3) => general(1).collect(),
            _ => general(4).collect(),
        }
    }

    /// Whether each of `attrs` can have counters that are not `taken`.
    fn assign(&self, attrs: &[Attr], taken: u64) -> bool {
        let Some((first, rest)) = attrs.split_first() else {
            return true;
        };
        self.choices(first)
            .iter()
            .any(|choice| choice & taken == 0 && self.assign(rest, taken | choice))
    }

    /// How many different values Westmere's events of this code want in their extra register.
    fn register_values(&self, attrs: &[Attr], code: u64) -> usize {
        let mut values: ArrayVec<u64, 64> = ArrayVec::new();
        for attr in attrs
            .iter()
            .filter(|attr| self.chip == Chip::Westmere && attr.config[0] & 0xffff == code)
        {
            if !values.contains(&attr.config[1]) {
                values.push(attr.config[1]);
            }
        }
        values.len()
    }

    /// Whether all of one PMU's `attrs` can run at once: on an idle PMU, or beside users who hold `held`.
    pub fn can_schedule(&self, attrs: &[Attr], held: Option<u32>) -> bool {
        let Some(first) = attrs.first() else {
            return true;
        };
        let mut taken = 0u64;
        if let Some(held) = held.filter(|_| matches!(self.pmu(first), Some(4 | 10))) {
            // Others' events can be moved too, so they get the counters that the fewest of ours can use.
            for counter in self.general_counters() - held..self.general_counters() {
                taken |= 1 << counter;
            }
            taken |= u64::from(self.watchdog) << (FIXED + 1);
        }
        let usable = attrs
            .iter()
            .flat_map(|attr| self.choices(attr))
            .fold(0, |all, choice| all | choice)
            & !taken;
        self.register_values(attrs, 0x1b7) <= 2
            && self.register_values(attrs, 0x100b) <= 1
            && attrs.len() <= usable.count_ones() as usize
            && self.assign(attrs, taken)
    }
}
