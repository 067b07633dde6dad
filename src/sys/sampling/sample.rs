//! What a sample is asked to hold, and how it is read back.

use perf_event_open_sys::bindings;

use crate::time::Nanos;

/// A group's counts come after their number, the enabled time and the running time.
pub(super) const GROUP_HEADER: usize = 3;

/// On x86 a call leaves its return address on the stack, and on arm64 in a register.
const IS_X86: bool = cfg!(target_arch = "x86_64");

/// The kernel's numbers for the registers that are sampled, which it writes in this order.
const REGISTERS: &[u32] = if IS_X86 {
    // ax, sp and ip.
    &[0, 7, 8]
} else {
    // x0, lr, sp and pc.
    &[0, 30, 31, 32]
};

pub(super) fn ask_for(raw: &mut bindings::perf_event_attr) {
    let fields = bindings::PERF_SAMPLE_IDENTIFIER
        | bindings::PERF_SAMPLE_TIME
        | bindings::PERF_SAMPLE_READ
        | bindings::PERF_SAMPLE_REGS_USER;
    raw.sample_type = fields.into();
    raw.sample_regs_user = REGISTERS.iter().map(|number| 1 << number).sum();
    if IS_X86 {
        raw.sample_type |= u64::from(bindings::PERF_SAMPLE_STACK_USER);
        raw.sample_stack_user = size_of::<u64>() as u32;
    }
}

/// A record is one of the things that the kernel puts in a ring.
pub enum Record<'a> {
    Sample(Sample<'a>),
    /// Some samples are missing here.
    Loss,
    Other,
}

/// A sample is the state of a group and of its thread, at the instant when one member fired.
pub struct Sample<'a> {
    /// The id of the member that fired.
    pub id: u64,
    pub time: Nanos,
    /// For how long that member has been enabled but off the counters.
    pub missed: Nanos,
    pub counts: &'a [u64],
    pub registers: Registers,
}

/// These are the registers of a thread that is entering a function, or has just returned from one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Registers {
    pub instruction: u64,
    pub stack: u64,
    /// At an entry, where the function will return to.
    pub return_address: u64,
    /// After a return, what the function gave.
    pub result: u64,
}

impl Registers {
    /// After a return, what the stack pointer was at the function's entry.
    pub fn stack_at_entry(&self) -> u64 {
        let popped = if IS_X86 { size_of::<u64>() } else { 0 };
        self.stack.wrapping_sub(popped as u64)
    }

    /// `words` starts with the kind of program, and ends soon after it if there are no registers.
    fn parse(words: &[u64]) -> Self {
        match *words {
            [_, result, stack, instruction, _, return_address, ..] if IS_X86 => Self {
                instruction,
                stack,
                return_address,
                result,
            },
            [_, result, return_address, stack, instruction] if !IS_X86 => Self {
                instruction,
                stack,
                return_address,
                result,
            },
            _ => Self::default(),
        }
    }
}

impl<'a> Record<'a> {
    /// Takes the first record off the front of `words`.
    pub fn take(words: &mut &'a [u64]) -> Option<Self> {
        let header = words.first()?.to_ne_bytes();
        let kind = u32::from_ne_bytes([header[0], header[1], header[2], header[3]]);
        let bytes = u16::from_ne_bytes([header[6], header[7]]);
        let (record, rest) = words.split_at_checked(usize::from(bytes) / size_of::<u64>())?;
        let body = record.get(1..)?;
        *words = rest;
        Some(match kind {
            bindings::PERF_RECORD_SAMPLE => Sample::parse(body).map_or(Self::Loss, Self::Sample),
            bindings::PERF_RECORD_LOST | bindings::PERF_RECORD_THROTTLE => Self::Loss,
            _ => Self::Other,
        })
    }
}

impl<'a> Sample<'a> {
    /// The most bytes that a sample takes in a ring, for a group of this many members.
    pub fn size(members: usize) -> usize {
        // A header, an id and a time come first. The registers have one word before them, and the
        // top of the stack has one on each side.
        (3 + GROUP_HEADER + members + 1 + REGISTERS.len() + 3) * size_of::<u64>()
    }

    fn parse(body: &'a [u64]) -> Option<Self> {
        let &[id, time, members, enabled, running, ref rest @ ..] = body else {
            return None;
        };
        let (counts, rest) = rest.split_at_checked(members as usize)?;
        Some(Self {
            id,
            time: Nanos(time),
            missed: Nanos(enabled) - Nanos(running),
            counts,
            registers: Registers::parse(rest),
        })
    }
}
