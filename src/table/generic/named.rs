//! The generic events that have a fixed list of names.

use super::{CONTEXT_SWITCHES, CPU_CLOCK, Code, DUMMY, TASK_CLOCK, Tool};

/// A generic event, with what users call it.
pub(super) struct Named {
    pub code: Code,
    /// The usual name comes first.
    pub names: &'static [&'static str],
    pub description: &'static str,
}

pub(super) static NAMED: [Named; 25] = [
    Named {
        code: Code::Hardware(0),
        names: &["cycles", "cpu-cycles"],
        description: "Core clock cycles while not halted. The rate follows frequency scaling.",
    },
    Named {
        code: Code::Hardware(1),
        names: &["instructions"],
        description: "Instructions that completed (retired); wrongly speculated ones are left \
            out.",
    },
    Named {
        code: Code::Hardware(2),
        names: &["cache-references"],
        description: "Accesses to a cache of the kernel's choosing: L2 on AMD Zen, the last level \
            on Intel, L1 data on Arm.",
    },
    Named {
        code: Code::Hardware(3),
        names: &["cache-misses"],
        description: "Misses in a cache of the kernel's choosing: L2 on AMD Zen, the last level \
            on Intel, L1 data on Arm.",
    },
    Named {
        code: Code::Hardware(4),
        names: &["branches", "branch-instructions"],
        description: "Branch instructions that completed, taken or not.",
    },
    Named {
        code: Code::Hardware(5),
        names: &["branch-misses"],
        description: "Branches whose direction or target was mispredicted.",
    },
    Named {
        code: Code::Hardware(6),
        names: &["bus-cycles"],
        description: "Cycles of the bus clock, which may be much slower than the core's.",
    },
    Named {
        code: Code::Hardware(7),
        names: &["stalled-cycles-frontend", "idle-cycles-frontend"],
        description: "Cycles in which fetch and decode supplied no work.",
    },
    Named {
        code: Code::Hardware(8),
        names: &["stalled-cycles-backend", "idle-cycles-backend"],
        description: "Cycles in which execution or memory held up the pipeline.",
    },
    Named {
        code: Code::Hardware(9),
        names: &["ref-cycles"],
        description: "Cycles while not halted, at a fixed reference rate that ignores frequency \
            scaling.",
    },
    Named {
        code: Code::Software(CPU_CLOCK),
        names: &["cpu-clock"],
        description: "Time on a CPU, by that CPU's timer. For a whole CPU it includes idle time.",
    },
    Named {
        code: Code::Software(TASK_CLOCK),
        names: &["task-clock"],
        description: "Time for which the task was on a CPU, in user mode and in the kernel.",
    },
    Named {
        code: Code::Software(2),
        names: &["page-faults", "faults"],
        description: "Page faults of every kind.",
    },
    Named {
        code: Code::Software(CONTEXT_SWITCHES),
        names: &["context-switches", "cs"],
        description: "Times that the scheduler took a task off a CPU, because it slept or was \
            preempted.",
    },
    Named {
        code: Code::Software(4),
        names: &["cpu-migrations", "migrations"],
        description: "Times that a task resumed on a different CPU.",
    },
    Named {
        code: Code::Software(5),
        names: &["minor-faults"],
        description: "Page faults that were served from memory, with no wait for a disk.",
    },
    Named {
        code: Code::Software(6),
        names: &["major-faults"],
        description: "Page faults that had to wait for a disk.",
    },
    Named {
        code: Code::Software(7),
        names: &["alignment-faults"],
        description: "Unaligned accesses that trapped and were mended by the kernel. x86 has \
            none.",
    },
    Named {
        code: Code::Software(8),
        names: &["emulation-faults"],
        description: "Instructions that the CPU lacks and the kernel emulated.",
    },
    Named {
        code: Code::Software(DUMMY),
        names: &["dummy"],
        description: "A placeholder that never counts anything.",
    },
    Named {
        code: Code::Software(10),
        names: &["bpf-output"],
        description: "A channel for BPF programs' data; it counts nothing by itself.",
    },
    Named {
        code: Code::Software(11),
        names: &["cgroup-switches"],
        description: "Context switches to a task of a different cgroup.",
    },
    Named {
        code: Code::Tool(Tool::Duration),
        names: &["duration_time"],
        description: "Wall time for which counting was on, in nanoseconds (seconds in a \
            formula).",
    },
    Named {
        code: Code::Tool(Tool::User),
        names: &["user_time"],
        description: "The command's CPU time in user mode, in nanoseconds (seconds in a \
            formula).",
    },
    Named {
        code: Code::Tool(Tool::System),
        names: &["system_time"],
        description: "The command's CPU time in the kernel, in nanoseconds (seconds in a \
            formula).",
    },
];
