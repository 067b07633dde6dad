//! Whether the CPU's own clock is fit to measure time.

use super::Host;

impl Host {
    /// Whether that clock runs at one rate and agrees between CPUs. Arm's architecture demands it.
    /// On x86, Linux withdraws the TSC from its clock sources when it finds otherwise.
    pub fn has_steady_ticks(&self) -> bool {
        if !cfg!(target_arch = "x86_64") {
            return true;
        }
        let sources = self.read("devices/system/clocksource/clocksource0/available_clocksource");
        sources.is_some_and(|sources| sources.split(' ').any(|source| source.starts_with("tsc")))
    }
}
