//! The instructions that read a CPU's clock and counters without a system call.

pub use machine::{fence, hardware_counter, ticks};

#[cfg(target_arch = "x86_64")]
mod machine {
    use std::arch::asm;
    use std::arch::x86_64::{_mm_lfence, _rdtsc};

    /// The CPU's own clock, whose rate is to be found by comparing it with another.
    pub fn ticks() -> u64 {
        // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
        unsafe { _rdtsc() }
    }

    /// Waits for the instructions before it, which a read of a counter does not do.
    pub fn fence() {
        // SAFETY: every x86-64 CPU has the instruction, and it touches no memory.
        unsafe { _mm_lfence() }
    }

    /// # Safety
    /// `number` must come from the page of one of this thread's events, which allows such reads.
    pub unsafe fn hardware_counter(number: u32) -> Option<u64> {
        let low: u64;
        let high: u64;
        // SAFETY: the caller has the kernel's leave to read this counter.
        unsafe {
            asm!("rdpmc", in("ecx") number, out("rax") low, out("rdx") high, options(nostack))
        };
        Some(high << 32 | low)
    }
}

#[cfg(target_arch = "aarch64")]
mod machine {
    use std::arch::asm;

    /// The CPU's own clock, whose rate is to be found by comparing it with another.
    pub fn ticks() -> u64 {
        let ticks;
        // SAFETY: Linux lets every program read the virtual counter.
        unsafe { asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nostack)) };
        ticks
    }

    /// Waits for the instructions before it, which a read of a counter does not do.
    pub fn fence() {
        // SAFETY: the instruction touches no memory and no register.
        unsafe { asm!("isb", options(nostack)) };
    }

    /// # Safety
    /// `number` must come from the page of one of this thread's events, which allows such reads.
    pub unsafe fn hardware_counter(number: u32) -> Option<u64> {
        let value;
        // Each counter is a register of its own, and an instruction cannot compute which it reads.
        macro_rules! read_one_of {
            ($($n:literal)*) => {
                match number {
                    $($n => asm!(concat!("mrs {}, pmevcntr", $n, "_el0"), out(reg) value, options(nostack)),)*
                    31 => asm!("mrs {}, pmccntr_el0", out(reg) value, options(nostack)),
                    _ => return None,
                }
            };
        }
        // SAFETY: the caller has the kernel's leave to read this counter.
        unsafe {
            read_one_of!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30);
        }
        Some(value)
    }
}

/// Any other CPU leaves it all to the kernel.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
mod machine {
    use crate::sys::{Kernel, Linux};

    pub fn ticks() -> u64 {
        Linux.now().0
    }

    pub fn fence() {}

    /// # Safety
    /// It reads nothing, and is unsafe only to be like the others.
    pub unsafe fn hardware_counter(_number: u32) -> Option<u64> {
        None
    }
}
